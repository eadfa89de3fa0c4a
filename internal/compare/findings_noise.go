package compare

import (
	"math"
	"slices"

	"benchmatrix/matrix"
)

const (
	// sweepSigmas is strict, because the peak is the luckiest of several levels.
	sweepSigmas = 3
	// sweepUsualNoise stands in for the variation of a cell that was measured once.
	sweepUsualNoise = 0.12
)

// sweepDropIsReal reports whether the first of the low levels, which end a
// sweep, lies below the peak by more than noise explains. The good levels that
// follow it support it as if they were no lower.
func sweepDropIsReal(before []*matrix.Row, peak *matrix.Row, low []*matrix.Row) bool {
	first := low[0]
	if !sweepScores(first) {
		return true
	}
	support := 0.0
	for _, row := range low {
		if sweepScores(row) {
			support++
		}
	}
	if len(peak.RPSRuns) < 2 || len(first.RPSRuns) < 2 {
		// A figure that was typed without a time is taken at its word.
		return !first.ElapsedS.Known ||
			math.Log(sweepRate(peak)/sweepRate(first)) > sweepSigmas*sweepUsualNoise*math.Sqrt(1+1/support)
	}
	top, topVariance := sweepMoments(peak.RPSRuns)
	bottom, bottomVariance := sweepMoments(first.RPSRuns)
	// A few repeats can agree by luck, so no level counts as steadier than the sweep.
	relative, freedom := sweepNoise(before)
	least := relative * top * top
	variance := max(topVariance, least)/float64(len(peak.RPSRuns)) +
		max(bottomVariance, relative*bottom*bottom)/float64(len(first.RPSRuns))/support
	return top-bottom > sweepCritical(freedom+float64(len(first.RPSRuns)-1))*math.Sqrt(variance)
}

// sweepNoise pools the levels' variances, each relative to its squared mean.
func sweepNoise(levels []*matrix.Row) (relative, freedom float64) {
	for _, row := range levels {
		if sweepScores(row) && len(row.RPSRuns) > 1 && slices.Max(row.RPSRuns) > 0 {
			mean, variance := sweepMoments(row.RPSRuns)
			weight := float64(len(row.RPSRuns) - 1)
			relative, freedom = relative+weight*variance/(mean*mean), freedom+weight
		}
	}
	return relative / max(freedom, 1), freedom
}

func sweepMoments(values []float64) (mean, variance float64) {
	for _, value := range values {
		mean += value / float64(len(values))
	}
	for _, value := range values {
		variance += (value - mean) * (value - mean) / float64(len(values)-1)
	}
	return mean, variance
}

// sweepCritical widens sweepSigmas to Student's t, by Fisher's expansion.
func sweepCritical(freedom float64) float64 {
	const z, square = sweepSigmas, sweepSigmas * sweepSigmas
	return z * (1 + (square+1)/(4*freedom) + (5*square*square+16*square+3)/(96*freedom*freedom))
}
