package compare

import (
	"math"
	"slices"

	"benchmatrix/matrix"
)

const (
	// falseStepRate is the chance that one metric of an unchanged history gets any
	// change point in a cell. The table as a whole has as much again.
	falseStepRate = 0.005
	// fewestForTable cells make a table that can change as a whole.
	fewestForTable = 3
	// fewestForJitter cells tell a run's own luck from that of each of them.
	fewestForJitter = 8
	// wholeShare of the cells have to move for the table to have moved.
	wholeShare = 0.75
	// borrowedRuns is the weight of the other cells' noise in that of one cell.
	borrowedRuns = 4
)

// findSteps fills in one metric's change points, and returns those of the whole table.
//
// Whole runs are fast or slow together. That jitter is taken out of each cell,
// but not the table's lasting changes: a cell that stays put while most others
// move must not seem to have moved the other way.
func findSteps(trends []*matrix.Trend, m yardstick, thresholdPct float64) []matrix.TableChangePoint {
	logs := mapped(trends, func(t *matrix.Trend) []float64 { return mapped(t.Values, logOrGap) })
	shifts := runShifts(logs)
	table := newSeries(shifts)
	table.fit(stepRules{rate: falseStepRate * m.share})

	cells, jitter := make([]*series, len(trends)), table.residuals()
	for i := range logs {
		cells[i] = newSeries(logs[i])
		if len(trends) >= fewestForJitter {
			// A cell that waits on a timer does not share the machine's luck.
			if steadied := newSeries(differences(logs[i], jitter)); steadied.noise <= cells[i].noise {
				cells[i] = steadied
			}
		}
	}
	rules := rulesFor(cells, falseStepRate*m.share)
	rules.expected = table.firstRuns()
	rules.matters = func(change float64) bool { return isPastThreshold(100*math.Expm1(change), thresholdPct) }
	for i, cell := range cells {
		cell.fit(rules)
		trends[i].ChangePoints = cell.steps(trends[i].Values, thresholdPct)
	}

	var whole []matrix.TableChangePoint
	for i, step := range table.allSteps(mapped(shifts, math.Exp)) {
		from, to := table.span(i)
		if isPastThreshold(step.Pct, thresholdPct) && mostMoved(logs, from, step.Run, to, math.Log1p(step.Pct/100)) {
			whole = append(whole, matrix.TableChangePoint{Metric: m.Metric, Run: step.Run, Pct: step.Pct, Gradual: step.Gradual})
			markWithTable(trends, step)
		}
	}
	return whole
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
		levels := mapped(logs, func(cell []float64) float64 { return MedianOf(differences(cell, shifts)) })
		column := make([]float64, len(logs))
		for run := range shifts {
			for cell := range logs {
				column[cell] = logs[cell][run] - levels[cell]
			}
			if present := withoutGaps(column); len(present) >= fewestForTable {
				shifts[run] = middle(present)
			} else {
				shifts[run] = math.NaN()
			}
		}
	}
	return shifts
}

// rulesFor shares the error rate among the cells, and lets each learn from the others.
func rulesFor(cells []*series, rate float64) stepRules {
	rules := stepRules{rate: rate / float64(len(cells)), oddRate: oddRate(cells...)}
	var noises []float64
	for _, cell := range cells {
		if len(cell.values) >= MinRunsForChangePoint {
			noises = append(noises, cell.noise*cell.noise)
		}
	}
	if len(noises) > borrowedRuns {
		rules.usual = variance{middle(noises), borrowedRuns}
	}
	return rules
}

// mostMoved reports whether most cells made at least a third of the table's change.
func mostMoved(logs [][]float64, from, at, to int, change float64) bool {
	moved, measured := 0, 0
	for _, cell := range logs {
		if own := MedianOf(cell[at:to]) - MedianOf(cell[from:at]); !math.IsNaN(own) {
			if measured++; own/change > 1.0/3 {
				moved++
			}
		}
	}
	return measured >= fewestForTable && float64(moved) >= wholeShare*float64(measured)
}

// markWithTable leaves a cell its own news if it moved over twice as far as the table.
func markWithTable(trends []*matrix.Trend, whole matrix.ChangePoint) {
	for _, trend := range trends {
		// A cell that missed the run shows the change in its next one.
		first := whole.Run + max(0, slices.IndexFunc(trend.Values[whole.Run:], func(v float64) bool { return v > 0 }))
		for i := range trend.ChangePoints {
			step := &trend.ChangePoints[i]
			share := math.Log1p(step.Pct/100) / math.Log1p(whole.Pct/100)
			together := step.Run == first || step.Earliest <= whole.Run && whole.Run <= step.Latest || step.Gradual && whole.Gradual
			step.TableWide = step.TableWide || together && share > 0 && share <= 2
		}
	}
}
