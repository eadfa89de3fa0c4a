package compare

import (
	"cmp"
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
	// Bound is a level that the client limited, and that is still so fast that there is no Knee.
	Bound *matrix.Row
	// Trend is what the rate does at the last level, coming from Base.
	Trend Trend
	Base  *matrix.Row
	// Collapse is the level after the peak from which all are failed or under collapseShare of it.
	Collapse      *matrix.Row
	CollapseCause matrix.Cause
	// Dip is a level that would be the collapse, but that noise can explain.
	Dip *matrix.Row
	// Failed holds the failed levels that are no part of the collapse.
	Failed []*matrix.Row
}

// Trend is what the rate does at the end of a sweep.
type Trend int

// The trends.
const (
	// TrendLevel is a sweep that reached its knee before its last level.
	TrendLevel Trend = iota
	// TrendSaturated is a gain that is small for the added connections and latency.
	TrendSaturated
	// TrendUnsure is a gain that noise can explain.
	TrendUnsure
	TrendRising
)

// Judged reports whether the sweep has a shape. One that follows a schedule has none.
func (s Sweep) Judged() bool { return !s.Scheduled && len(s.Levels) > 1 }

// Shape finds the knee and the collapse. A failed cell counts as broken, whatever its rate.
func (s Sweep) Shape() Shape {
	var shape Shape
	if s.Scheduled {
		return shape
	}
	levels, end := s.Levels, len(s.Levels)
	if peak := fastest(levels); s.Judged() && peak != nil {
		best, at := rateOf(peak), slices.Index(levels, peak)
		knee := slices.IndexFunc(levels, func(row *matrix.Row) bool { return reaches(row, kneeShare*best) })
		end = shape.findCollapse(s, at)
		shape.Peak, shape.Knee = peak, levels[knee]
		if at == len(levels)-1 {
			shape.Trend, shape.Base = trendOf(levels, knee)
		}
		// A ceiling shows at the knee or just past it. A cause far above belongs to the
		// collapse.
		near := slices.Clone(levels[knee:min(max(knee+2, at+1), end)])
		shape.Ceiling = firstCause(slices.DeleteFunc(near, func(row *matrix.Row) bool { return !reaches(row, collapseShare*best) }))
	}
	if bound := fastest(slices.Concat(levels, s.Limited)); bound != nil && bound.IsLowerBound() &&
		(shape.Knee == nil || !reaches(shape.Knee, kneeShare*rateOf(bound))) {
		shape.Bound, shape.Knee, shape.Ceiling, shape.Trend, shape.Base = bound, nil, "", TrendLevel, nil
		if shape.Peak == nil {
			// Failures at the end are a collapse from any rate.
			for held := lastReaching(s.Limited, 0); end > 0 && !hasRate(levels[end-1]) && levels[end-1].Concurrency > held; {
				end--
			}
			if end < len(levels) {
				shape.Collapse, shape.CollapseCause = levels[end], firstCause(levels[end:])
			}
		}
	}
	shape.Failed = slices.DeleteFunc(slices.Clone(levels[:end]), hasRate)
	return shape
}

// fastest returns the first of the rows with the highest rate, or nil if none has a rate.
func fastest(rows []*matrix.Row) (best *matrix.Row) {
	for _, row := range rows {
		if rateOf(row) > 0 && (best == nil || rateOf(row) > rateOf(best)) {
			best = row
		}
	}
	return best
}

// lastReaching returns the highest concurrency at which a good row has the rate, or 0.
func lastReaching(rows []*matrix.Row, rate float64) int {
	for _, row := range slices.Backward(rows) {
		if hasRate(row) && reaches(row, rate) {
			return row.Concurrency
		}
	}
	return 0
}

// findCollapse sets Collapse or Dip, and returns the number of levels before a collapse.
func (shape *Shape) findCollapse(s Sweep, peak int) int {
	levels, low := s.Levels, collapseShare*rateOf(s.Levels[peak])
	// A level that kept up the rate in spite of the client shows that there was no collapse up to it.
	held, start := lastReaching(s.Limited, low), len(levels)
	for start > peak+1 && !reaches(levels[start-1], low) && levels[start-1].Concurrency > held {
		start--
	}
	// The first low level may be noise while a later one is not.
	relative, support := relativeVariance(levels[:start]), countFunc(levels[start:], hasRate)
	for i := start; i < len(levels); i++ {
		if !hasRate(levels[i]) || exceeds(levels[peak], levels[i], relative, support, collapseAlpha) {
			shape.Collapse, shape.CollapseCause = levels[i], firstCause(levels[i:])
			return i
		}
		relative, support = relative.pooled(relativeVariance(levels[i:i+1])), support-1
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

// trendOf says whether a sweep that peaks at its last level would go on growing, and from which level it judges that.
func trendOf(levels []*matrix.Row, knee int) (Trend, *matrix.Row) {
	// Latency is concurrency over rate, so from the exponent 0.5 on the rate grows more than the latency does.
	const minExponent, nearlyProportional = 0.5, 0.7
	last := levels[len(levels)-1]
	growsFrom := func(from *matrix.Row, exponent float64) bool {
		return rateOf(last) >= rateOf(from)*math.Pow(float64(last.Concurrency)/float64(from.Concurrency), exponent)
	}
	// Close levels can put the knee earlier, although the rate grows almost in proportion.
	if levels[knee] != last && (knee == 0 || !growsFrom(levels[knee], nearlyProportional) || !growsFrom(levels[knee-1], nearlyProportional)) {
		return TrendLevel, nil
	}
	// Between close levels noise outweighs growth, so the base has half the connections if a level does.
	var base, previous *matrix.Row
	for _, row := range slices.Backward(levels[:len(levels)-1]) {
		if rateOf(row) > 0 {
			if base, previous = row, cmp.Or(previous, row); 2*row.Concurrency <= last.Concurrency {
				break
			}
		}
	}
	switch {
	case base == nil:
		return TrendLevel, nil
	case levels[knee] == last && !growsFrom(previous, minExponent):
		return TrendSaturated, previous
	case !growsFrom(base, minExponent) || last.Think == 0 && LatencyRatio(base, last) > rateOf(last)/rateOf(base):
		return TrendSaturated, base
	case !exceeds(last, base, relativeVariance(levels), 1, risingAlpha):
		return TrendUnsure, base
	}
	return TrendRising, base
}

// LatencyRatio is how many times longer the median request took in one row than in another, or 0 if that is not known.
func LatencyRatio(from, to *matrix.Row) float64 {
	if from.P50MS.Value <= 0 {
		return 0
	}
	return to.P50MS.Value / from.P50MS.Value
}

func firstCause(rows []*matrix.Row) matrix.Cause {
	for _, row := range rows {
		if len(row.Causes) > 0 {
			return row.Causes[0]
		}
	}
	return ""
}
