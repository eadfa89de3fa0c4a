package compare

import (
	"math"
	"slices"

	"benchmatrix/matrix"
)

// The shares of the peak rate that define a knee and a collapse.
const (
	kneeShare     = 0.9
	collapseShare = 0.7
)

// Shape is what a sweep's rates show. Its rows are nil where there is no such level.
type Shape struct {
	// Peak is the fastest good level, and Knee the lowest that reaches kneeShare of it.
	Peak, Knee *matrix.Row
	// Ceiling is what held the rate down from the knee on, if that is known.
	Ceiling matrix.Cause
	// Rising says that the rate still grows at the last level.
	Rising bool
	// Collapse is the level after the peak from which all are failed or under collapseShare of it.
	Collapse      *matrix.Row
	CollapseCause matrix.Cause
	// Dip would be the collapse, but noise could have made it.
	Dip *matrix.Row
	// Failed holds the failed levels that are no part of the collapse.
	Failed []*matrix.Row
}

// Judged reports whether the sweep has a shape. A paced one has none: its
// schedule sets the rate.
func (s Sweep) Judged() bool { return s.Rate == 0 && len(s.Levels) > 1 }

// Shape finds the knee and the collapse. A failed cell counts as broken, whatever its rate.
func (s Sweep) Shape() Shape {
	var shape Shape
	if !s.Judged() {
		return shape
	}
	levels, peak := s.Levels, 0
	for i, row := range levels {
		if sweepRate(row) > sweepRate(levels[peak]) {
			peak = i
		}
	}
	end := len(levels)
	if best := sweepRate(levels[peak]); best > 0 {
		knee := slices.IndexFunc(levels, func(row *matrix.Row) bool { return sweepReaches(row, kneeShare*best) })
		end = shape.findCollapse(levels, peak)
		shape.Peak, shape.Knee = levels[peak], levels[knee]
		shape.Rising = peak == len(levels)-1 && sweepRises(levels, knee)
		// A ceiling shows at the knee or just past it. Trouble far above is another story.
		near := slices.Clone(levels[knee:min(max(knee+2, peak+1), end)])
		shape.Ceiling = sweepCause(slices.DeleteFunc(near, func(row *matrix.Row) bool { return !sweepReaches(row, collapseShare*best) }))
		if slices.Contains(slices.Concat(shape.Knee.Causes, shape.Peak.Causes), matrix.CauseClientCPU) {
			shape.Ceiling = matrix.CauseClientCPU
		}
	}
	shape.Failed = slices.DeleteFunc(slices.Clone(levels[:end]), sweepScores)
	return shape
}

// findCollapse returns the number of levels before the collapse.
func (shape *Shape) findCollapse(levels []*matrix.Row, peak int) int {
	start := len(levels)
	for start > peak+1 && !sweepReaches(levels[start-1], collapseShare*sweepRate(levels[peak])) {
		start--
	}
	// Where the first low level may be noise, a later one may still be sure.
	for i := start; i < len(levels); i++ {
		if sweepDropIsReal(levels[:i], levels[peak], levels[i:]) {
			shape.Collapse, shape.CollapseCause = levels[i], sweepCause(levels[i:])
			return i
		}
	}
	if start < len(levels) {
		shape.Dip = levels[start]
	}
	return len(levels)
}

func sweepRate(row *matrix.Row) float64 {
	if !sweepScores(row) {
		return 0
	}
	return row.RPS.Value
}

// sweepReaches allows for rounding, so that exactly 90% of a peak counts.
func sweepReaches(row *matrix.Row, rate float64) bool { return sweepRate(row) >= rate*(1-1e-12) }

// sweepRises is for a sweep that peaks at its end. Levels that lie close
// together can put the knee before that, while the rate still keeps step with them.
func sweepRises(levels []*matrix.Row, knee int) bool {
	const inStep = 0.7
	last := levels[len(levels)-1]
	keepsStep := func(from *matrix.Row) bool {
		return sweepRate(last) >= sweepRate(from)*math.Pow(float64(last.Concurrency)/float64(from.Concurrency), inStep)
	}
	return levels[knee] == last || knee > 0 && keepsStep(levels[knee]) && keepsStep(levels[knee-1])
}

func sweepCause(rows []*matrix.Row) matrix.Cause {
	for _, row := range rows {
		if len(row.Causes) > 0 {
			return row.Causes[0]
		}
	}
	return ""
}
