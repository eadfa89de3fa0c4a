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
	// risingAlpha is the chance that noise alone passes for growth at the end of a sweep.
	risingAlpha = 0.05
	// singleRepeatNoise is the relative noise assumed for a cell that was measured once.
	singleRepeatNoise = 0.12
)

// exceeds reports whether one level is faster than another by more than noise explains. relative is
// the sweep's noise, and support the number of levels that count as measurements of the slower one.
func exceeds(fast, slow *matrix.Row, relative variance, support int, alpha float64) bool {
	if len(fast.RPSRuns) < 2 || len(slow.RPSRuns) < 2 {
		// A figure without elapsed_s was typed in, and is taken as exact.
		noise := assumed(singleRepeatNoise * singleRepeatNoise).times(1 + 1/float64(support))
		return !slow.ElapsedS.Known || math.Log(rateOf(fast)/rateOf(slow)) > noise.margin(alpha)
	}
	// A few repeats can agree by chance, so no level counts as steadier than the sweep.
	ofMean := func(runs []float64) float64 {
		return max(varianceOf(runs).value, relative.value*mean(runs)*mean(runs)) / float64(len(runs))
	}
	noise := variance{ofMean(fast.RPSRuns) + ofMean(slow.RPSRuns)/float64(support), relative.df + float64(len(slow.RPSRuns)-1)}
	return mean(fast.RPSRuns)-mean(slow.RPSRuns) > noise.margin(alpha)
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
