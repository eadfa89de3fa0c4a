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
	// Dip is a level that would be the collapse, but that noise can explain.
	Dip *matrix.Row
	// Failed holds the failed levels that are no part of the collapse.
	Failed []*matrix.Row
}

// Judged reports whether the sweep has a shape. One at a fixed rate has none.
func (s Sweep) Judged() bool { return s.Rate == 0 && len(s.Levels) > 1 }

// Shape finds the knee and the collapse. A failed cell counts as broken, whatever its rate.
func (s Sweep) Shape() Shape {
	var shape Shape
	if !s.Judged() {
		return shape
	}
	levels, peak := s.Levels, 0
	for i, row := range levels {
		if rateOf(row) > rateOf(levels[peak]) {
			peak = i
		}
	}
	end := len(levels)
	if best := rateOf(levels[peak]); best > 0 {
		knee := slices.IndexFunc(levels, func(row *matrix.Row) bool { return reaches(row, kneeShare*best) })
		end = shape.findCollapse(levels, peak)
		shape.Peak, shape.Knee = levels[peak], levels[knee]
		shape.Rising = peak == len(levels)-1 && stillRises(levels, knee)
		// A ceiling shows at the knee or just past it. A cause far above belongs to the
		// collapse.
		near := slices.Clone(levels[knee:min(max(knee+2, peak+1), end)])
		shape.Ceiling = firstCause(slices.DeleteFunc(near, func(row *matrix.Row) bool { return !reaches(row, collapseShare*best) }))
		if slices.Contains(slices.Concat(shape.Knee.Causes, shape.Peak.Causes), matrix.CauseClientCPU) {
			shape.Ceiling = matrix.CauseClientCPU
		}
	}
	shape.Failed = slices.DeleteFunc(slices.Clone(levels[:end]), hasRate)
	return shape
}

// findCollapse sets Collapse or Dip, and returns the number of levels before a collapse.
func (shape *Shape) findCollapse(levels []*matrix.Row, peak int) int {
	start := len(levels)
	for start > peak+1 && !reaches(levels[start-1], collapseShare*rateOf(levels[peak])) {
		start--
	}
	// The first low level may be noise while a later one is not.
	for i := start; i < len(levels); i++ {
		if isRealDrop(levels[:i], levels[peak], levels[i:]) {
			shape.Collapse, shape.CollapseCause = levels[i], firstCause(levels[i:])
			return i
		}
	}
	if start < len(levels) {
		shape.Dip = levels[start]
	}
	return len(levels)
}

// rateOf is the rps of a level, or 0 if it failed.
func rateOf(row *matrix.Row) float64 {
	if !hasRate(row) {
		return 0
	}
	return row.RPS.Value
}

// reaches reports whether a level has the rate, also after rounding.
func reaches(row *matrix.Row, rate float64) bool { return rateOf(row) >= rate*(1-1e-12) }

// stillRises reports whether a sweep that peaks at its last level would go on growing.
// Close levels can put the knee earlier, although the rate grows almost in proportion.
func stillRises(levels []*matrix.Row, knee int) bool {
	const minExponent = 0.7
	last := levels[len(levels)-1]
	growsFrom := func(from *matrix.Row) bool {
		return rateOf(last) >= rateOf(from)*math.Pow(float64(last.Concurrency)/float64(from.Concurrency), minExponent)
	}
	return levels[knee] == last || knee > 0 && growsFrom(levels[knee]) && growsFrom(levels[knee-1])
}

func firstCause(rows []*matrix.Row) matrix.Cause {
	for _, row := range rows {
		if len(row.Causes) > 0 {
			return row.Causes[0]
		}
	}
	return ""
}
