package exec

import (
	"math"
	"slices"

	"benchmatrix/internal/human"
	"benchmatrix/internal/measure"
	"benchmatrix/matrix"
)

const (
	// precision is how far above its answer a search may have seen the goal fail.
	precision = 1.05
	// After maxProbes a search takes the best value that it can confirm.
	maxProbes = 20
	// A value that failed is tested again once this many later probes have held.
	probesBeforeRetest = 3
	// maxLastRatio is how far below the top of the range a search goes straight to it.
	maxLastRatio = 2
)

// bisection finds the highest value at which a goal holds, by halving the ratio
// between the highest that held and the lowest that failed. It tries the top of
// the range last, so that a server is not flattened to learn nothing.
type bisection struct {
	from, to float64
	integer  bool
	probes   []measure.Probe
}

func newBisection(c *matrix.Cell) *bisection {
	b := &bisection{from: c.Search.From, to: c.Search.To, integer: c.Search.Column == "concurrency"}
	if b.integer && c.ID.Requests > 0 {
		b.to = max(b.from, min(b.to, float64(c.ID.Requests)))
	}
	return b
}

// bounds returns the last probe at the highest value that held below any
// failure, and the lowest that failed and has not held since. Each may be nil.
func (b *bisection) bounds() (held, failed *measure.Probe) {
	for i := range b.probes {
		p := &b.probes[i]
		retried := slices.ContainsFunc(b.probes[i+1:], func(later measure.Probe) bool { return later.Value == p.Value })
		if !p.Held && !retried && (failed == nil || p.Value < failed.Value) {
			failed = p
		}
	}
	for i := range b.probes {
		if p := &b.probes[i]; p.Held && (failed == nil || p.Value < failed.Value) && (held == nil || p.Value >= held.Value) {
			held = p
		}
	}
	return held, failed
}

// next returns the value to try, or false if the search is over.
func (b *bisection) next() (float64, bool) {
	held, failed := b.bounds()
	if held == nil {
		return b.from, failed == nil
	}
	high := b.to
	if failed != nil {
		high = failed.Value
	}
	midpoint := b.round(math.Sqrt(held.Value * high))
	// Just after a confirmation has failed, the answer is most likely close below it.
	if last := b.probes[len(b.probes)-1]; !last.Held && b.timesHeld(last.Value) > 0 {
		midpoint = max(midpoint, b.round(high/(precision-0.01)))
	}
	if b.integer {
		midpoint = min(max(midpoint, held.Value+1), high-1)
	}
	switch searching := len(b.probes) < maxProbes; {
	case searching && failed == nil && held.Value < b.to && held.Value*maxLastRatio >= b.to:
		return b.to, true
	case searching && high > held.Value*precision && midpoint > held.Value && midpoint < high:
		return midpoint, true
	case searching && failed != nil && b.needsRetest(failed):
		return failed.Value, true
	}
	return held.Value, b.timesHeld(held.Value) < 2
}

// needsRetest reports whether a failure may have been one bad moment, which would cap the answer.
func (b *bisection) needsRetest(failed *measure.Probe) bool {
	first := slices.IndexFunc(b.probes, func(p measure.Probe) bool { return p.Value == failed.Value })
	return &b.probes[first] == failed && !failed.Skipped && len(b.probes)-first > probesBeforeRetest
}

func (b *bisection) round(value float64) float64 {
	if b.integer {
		return math.Round(value)
	}
	return human.Round(value, 3)
}

func (b *bisection) timesHeld(value float64) int {
	n := 0
	for i := range b.probes {
		if b.probes[i].Held && b.probes[i].Value == value {
			n++
		}
	}
	return n
}

func expectedProbes(s *matrix.Search) int {
	const fromAndConfirmation = 2
	return fromAndConfirmation + int(math.Ceil(math.Log2(max(1, math.Log(s.To/s.From)/math.Log(precision)))))
}
