package compare

import (
	"math"
	"slices"

	"benchmatrix/internal/xslices"
	"benchmatrix/matrix"
)

const (
	// changePointAlpha is the chance that one metric of an unchanged history gets a change
	// point in any cell. Table-wide change points have the same chance again.
	changePointAlpha = 0.005
	// minTableCells is the number of cells that a table-wide change needs.
	minTableCells = 3
	// minRunEffectCells is the number of cells needed to estimate the run effect.
	minRunEffectCells = 8
	// tableWideShare of the cells have to move for a change to be table-wide.
	tableWideShare = 0.75
	// borrowedRuns is the weight of the other cells' noise in that of one cell.
	borrowedRuns = 4
)

// findChangePoints fills in one metric's change points, and returns the table-wide ones.
// The cells of a run are fast or slow together. This run effect is subtracted from each
// cell, but the table's lasting changes are not: a cell that stays put while most others
// move must not seem to have moved the other way.
func findChangePoints(trends []cellTrend, m metricSpec, thresholdPct float64) []matrix.TableChangePoint {
	logs := xslices.Map(trends, func(t cellTrend) []float64 { return t.logs(m, thresholdPct) })
	shifts := runShifts(logs)
	table := newSeries(shifts)
	table.fit(cutRules{alpha: changePointAlpha * m.alphaShare})

	cells, runEffects := make([]*series, len(trends)), table.residuals()
	for i := range logs {
		cells[i] = newSeries(logs[i])
		if len(trends) >= minRunEffectCells {
			// A cell that waits on a timer has no run effect to subtract.
			if adjusted := newSeries(differences(logs[i], runEffects)); adjusted.noise <= cells[i].noise {
				cells[i] = adjusted
			}
		}
	}
	rules := rulesFor(cells, changePointAlpha*m.alphaShare)
	rules.expected = table.firstRuns()
	rules.matters = func(change float64) bool { return isPastThreshold(100*math.Expm1(change), thresholdPct) }
	for i, cell := range cells {
		cell.fit(rules)
		trends[i].ChangePoints = slices.DeleteFunc(cell.changePoints(trends[i].Values, thresholdPct), func(point matrix.ChangePoint) bool {
			return trends[i].proven(m, logs[i], point.Run, point.Pct) == 0
		})
	}

	var tableWide []matrix.TableChangePoint
	for i, point := range table.allChangePoints(xslices.Map(shifts, math.Exp)) {
		from, to := table.span(i)
		if isPastThreshold(point.Pct, thresholdPct) && mostMoved(trends, logs, m, from, point.Run, to, math.Log1p(point.Pct/100)) {
			tableWide = append(tableWide, matrix.TableChangePoint{Metric: m.Metric, Run: point.Run, Pct: point.Pct, Gradual: point.Gradual})
			markTableWide(trends, point)
		}
	}
	return tableWide
}

func logOrGap(value float64) float64 {
	if value > 0 {
		return math.Log(value)
	}
	return math.NaN()
}

func isPastThreshold(pct, thresholdPct float64) bool {
	const rounding = 1e-9
	return math.Abs(pct) > thresholdPct+rounding
}

// runShifts returns how far each run lies from the cells' usual levels, by median polish.
func runShifts(logs [][]float64) []float64 {
	shifts := make([]float64, len(logs[0]))
	for range 3 {
		levels := xslices.Map(logs, func(cell []float64) float64 { return MedianOf(differences(cell, shifts)) })
		column := make([]float64, len(logs))
		for run := range shifts {
			for cell := range logs {
				column[cell] = logs[cell][run] - levels[cell]
			}
			if present := withoutGaps(column); len(present) >= minTableCells {
				shifts[run] = median(present)
			} else {
				shifts[run] = math.NaN()
			}
		}
	}
	return shifts
}

// rulesFor divides the error rate among the cells, and pools their noise.
func rulesFor(cells []*series, alpha float64) cutRules {
	rules := cutRules{alpha: alpha / float64(len(cells)), outlierRate: outlierRate(cells...)}
	var noises []float64
	for _, cell := range cells {
		if len(cell.values) >= MinRunsForChangePoint {
			noises = append(noises, cell.noise*cell.noise)
		}
	}
	if len(noises) > borrowedRuns {
		rules.typical = variance{median(noises), borrowedRuns}
	}
	return rules
}

// mostMoved reports whether most cells made at least a third of the table's change,
// and most targets moved.
func mostMoved(trends []cellTrend, logs [][]float64, m metricSpec, from, at, to int, change float64) bool {
	var cells []targetShift
	for i, cell := range logs {
		if own := MedianOf(cell[at:to]) - MedianOf(cell[from:at]); !math.IsNaN(own) {
			cells = append(cells, targetShift{trends[i].cell.Newest.Target, trends[i].proven(m, cell, at, own)})
		}
	}
	moved := countFunc(cells, func(c targetShift) bool { return c.shift/change > 1.0/3 })
	_, mostTargets := movedTargets(cells, change)
	return mostTargets && len(cells) >= minTableCells && float64(moved) >= tableWideShare*float64(len(cells))
}

// markTableWide marks the cells' change points that are part of a table-wide one. One that
// is over twice as large stays the cell's own.
func markTableWide(trends []cellTrend, tableWide matrix.ChangePoint) {
	for _, trend := range trends {
		// A cell that missed the run shows the change in its next one.
		first := tableWide.Run + max(0, slices.IndexFunc(trend.Values[tableWide.Run:], func(v float64) bool { return v > 0 }))
		for i := range trend.ChangePoints {
			point := &trend.ChangePoints[i]
			share := math.Log1p(point.Pct/100) / math.Log1p(tableWide.Pct/100)
			together := point.Run == first || point.Earliest <= tableWide.Run && tableWide.Run <= point.Latest || point.Gradual && tableWide.Gradual
			point.TableWide = point.TableWide || together && share > 0 && share <= 2
		}
	}
}
