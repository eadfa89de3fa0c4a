package compare

import (
	"math"
	"slices"

	"benchmatrix/matrix"
)

const (
	// collapseAlpha is the chance of about three standard deviations. It is this strict
	// because the peak is the highest of several noisy levels.
	collapseAlpha = 0.0015
	// singleRepeatNoise is the relative noise assumed for a cell that was measured once.
	singleRepeatNoise = 0.12
)

// isRealDrop reports whether the first of the low levels, which end a sweep, lies
// below the peak by more than noise explains. Each later low level that is ok
// counts as one more measurement of the first.
func isRealDrop(before []*matrix.Row, peak *matrix.Row, low []*matrix.Row) bool {
	first := low[0]
	if !hasRate(first) {
		return true
	}
	support := float64(countFunc(low, hasRate))
	if len(peak.RPSRuns) < 2 || len(first.RPSRuns) < 2 {
		// A figure without elapsed_s was typed in, and is taken as exact.
		noise := assumed(singleRepeatNoise * singleRepeatNoise).times(1 + 1/support)
		return !first.ElapsedS.Known || math.Log(rateOf(peak)/rateOf(first)) > noise.margin(collapseAlpha)
	}
	// A few repeats can agree by chance, so no level counts as steadier than the sweep.
	relative := relativeVariance(before)
	ofMean := func(runs []float64) float64 {
		return max(varianceOf(runs).value, relative.value*mean(runs)*mean(runs)) / float64(len(runs))
	}
	noise := variance{ofMean(peak.RPSRuns) + ofMean(first.RPSRuns)/support, relative.df + float64(len(first.RPSRuns)-1)}
	return mean(peak.RPSRuns)-mean(first.RPSRuns) > noise.margin(collapseAlpha)
}

// relativeVariance pools the levels' variances, each divided by its squared mean.
func relativeVariance(levels []*matrix.Row) (pooled variance) {
	for _, row := range levels {
		if runs := row.RPSRuns; hasRate(row) && len(runs) > 1 && slices.Max(runs) > 0 {
			pooled = pooled.pooled(varianceOf(runs).times(1 / (mean(runs) * mean(runs))))
		}
	}
	return pooled
}
