package exec

import (
	"context"
	"fmt"
	"math"
	"slices"

	"benchmatrix/internal/figures"
	"benchmatrix/internal/human"
	"benchmatrix/internal/load"
	"benchmatrix/internal/store"
	"benchmatrix/matrix"
)

const (
	// precision is how far above its answer a search may have seen the goal fail.
	precision = 1.05
	// After mostProbes a search takes the best value that it can confirm.
	mostProbes = 20
	// A failure that this many probes have closed in on without another may have been a fluke.
	holdsToDoubt = 3
	// lastStride is how far below the top of the range a search goes straight to it.
	lastStride = 2
)

// searcher finds the highest value at which a goal holds, by halving the ratio
// between the highest that held and the lowest that failed. It tries the top of
// the range last, so that a server is not flattened to learn nothing.
type searcher struct {
	from, to float64
	whole    bool
	probes   []store.Probe
}

func newSearcher(c *matrix.Cell) *searcher {
	s := &searcher{from: c.Search.From, to: c.Search.To, whole: c.Search.Column == "concurrency"}
	if s.whole && c.ID.Requests > 0 {
		s.to = max(s.from, min(s.to, float64(c.ID.Requests)))
	}
	return s
}

// bounds returns the last probe at the highest value that held below any
// failure, and the lowest that failed and has not held since. Each may be nil.
func (s *searcher) bounds() (held, failed *store.Probe) {
	for i := range s.probes {
		p := &s.probes[i]
		retried := slices.ContainsFunc(s.probes[i+1:], func(later store.Probe) bool { return later.Value == p.Value })
		if !p.Held && !retried && (failed == nil || p.Value < failed.Value) {
			failed = p
		}
	}
	for i := range s.probes {
		if p := &s.probes[i]; p.Held && (failed == nil || p.Value < failed.Value) && (held == nil || p.Value >= held.Value) {
			held = p
		}
	}
	return held, failed
}

// next returns the value to try, or false if the search is over.
func (s *searcher) next() (float64, bool) {
	held, failed := s.bounds()
	if held == nil {
		return s.from, failed == nil
	}
	high := s.to
	if failed != nil {
		high = failed.Value
	}
	middle := s.round(math.Sqrt(held.Value * high))
	// Just after a confirmation has failed, the answer is most likely close below it.
	if last := s.probes[len(s.probes)-1]; !last.Held && s.timesHeld(last.Value) > 0 {
		middle = max(middle, s.round(high/(precision-0.01)))
	}
	if s.whole {
		middle = min(max(middle, held.Value+1), high-1)
	}
	switch searching := len(s.probes) < mostProbes; {
	case searching && failed == nil && held.Value < s.to && held.Value*lastStride >= s.to:
		return s.to, true
	case searching && high > held.Value*precision && middle > held.Value && middle < high:
		return middle, true
	case searching && failed != nil && s.inDoubt(failed):
		return failed.Value, true
	}
	return held.Value, s.timesHeld(held.Value) < 2
}

// inDoubt keeps one bad moment early in a search from capping its answer.
func (s *searcher) inDoubt(failed *store.Probe) bool {
	first := slices.IndexFunc(s.probes, func(p store.Probe) bool { return p.Value == failed.Value })
	return &s.probes[first] == failed && !failed.Skipped && len(s.probes)-first > holdsToDoubt
}

func (s *searcher) round(value float64) float64 {
	if s.whole {
		return math.Round(value)
	}
	return human.Round(value, 3)
}

func (s *searcher) timesHeld(value float64) int {
	n := 0
	for i := range s.probes {
		if s.probes[i].Held && s.probes[i].Value == value {
			n++
		}
	}
	return n
}

func expectedProbes(s *matrix.Search) int {
	const fromAndConfirmation = 2
	return fromAndConfirmation + int(math.Ceil(math.Log2(max(1, math.Log(s.To/s.From)/math.Log(precision)))))
}

// probeCell is the ordinary cell that a search measures at one value.
func probeCell(c *matrix.Cell, value float64) *matrix.Cell {
	probe := *c
	probe.Interval = 0
	if c.Search.Column == "rate" {
		probe.ID.Rate = value
	} else {
		probe.ID.Concurrency = int(value)
	}
	return &probe
}

// search makes a step's measurement from its probes, going on from those in the journal.
func (r *runner) search(ctx context.Context, s step) error {
	searcher := newSearcher(s.Cell)
	searcher.probes = slices.DeleteFunc(slices.Clone(r.folder.Probes(s.index, s.round)), func(p store.Probe) bool { return p.Skipped })
	var void *store.Measurement
	for value, more := searcher.next(); more; value, more = searcher.next() {
		t := &trial{step: s, cell: probeCell(s.Cell, value), label: "trying " + searchValue(s.Search, value)}
		err := r.try(ctx, t, func(measurement *store.Measurement) error {
			if measurement.Again {
				void = measurement
				return nil
			}
			probe, outcome := judgeProbe(t.cell, value, measurement)
			searcher.probes = append(searcher.probes, probe)
			return r.folder.Append(store.Entry{Cell: s.index, Round: s.round, Probe: &probe, Outcome: store.OutcomeColumns(outcome)})
		})
		if err != nil {
			return err
		} else if void != nil {
			return r.record(s, void)
		}
	}
	return r.record(s, searcher.answer(s.Cell))
}

// judgeProbe lets the goal hold only where the load itself went well.
func judgeProbe(c *matrix.Cell, value float64, measurement *store.Measurement) (store.Probe, matrix.Outcome) {
	probe := store.Probe{Value: value, Measurement: *measurement}
	row := judge(c, []*store.Measurement{measurement}, false)
	if row.Status == matrix.StatusOK {
		var err error
		if probe.Held, err = c.Goal(row); err != nil {
			probe.Findings = append(probe.Findings, store.Finding{Note: err.Error()})
			row = judge(c, []*store.Measurement{&probe.Measurement}, false)
		}
	}
	return probe, row.Outcome
}

// answer has the figures of the confirming probe, and the causes of the lowest that failed.
func (s *searcher) answer(c *matrix.Cell) *store.Measurement {
	held, failed := s.bounds()
	if held == nil {
		m := failed.Measurement
		if !m.Skipped {
			note := "the goal fails already at " + searchValue(c.Search, s.from) + ", where the search starts" + evidence(failed.Sample)
			missed := store.Finding{Cause: matrix.CauseGoalMissed, Note: note}
			m.Failed, m.Findings = true, append([]store.Finding{missed}, m.Findings...)
		}
		return &m
	}
	m := held.Measurement
	m.Capacity = &held.Value
	if failed == nil {
		note := "the " + figures.GoalStillHolds + " at " + searchValue(c.Search, s.to) + ", where the search ends, so the capacity is at least that"
		m.Findings = append([]store.Finding{{Note: note}}, m.Findings...)
		return &m
	}
	m.Findings = append([]store.Finding{{Note: limitNote(c, failed)}}, failed.Findings...)
	return &m
}

// limitNote says what happened at the lowest value that failed.
func limitNote(c *matrix.Cell, failed *store.Probe) string {
	at := searchValue(c.Search, failed.Value)
	if failed.Skipped || failed.Sample != nil && failed.Sample.Stop == load.StopClientLimit {
		return "the capacity is a lower bound, as the " + figures.ClientHasNoRoom + " for " + at
	}
	return "the goal fails at " + at + evidence(failed.Sample)
}

// evidence continues a sentence with what a probe that failed had measured.
func evidence(sample *load.Sample) string {
	switch {
	case sample == nil || sample.Sent() == 0:
		return ""
	case len(sample.Failures) > 0:
		return fmt.Sprintf(", with errors in %s of %s (%s)",
			human.Count(sample.Failed()), human.Plural(sample.Sent(), "request"), sample.Failures[0].Reason)
	}
	o := figures.OfTally(&sample.Tally, sample.Elapsed)
	return fmt.Sprintf(", with %s rps, p50 %s ms and p99 %s ms", human.Number(o.RPS.Value), human.Number(o.P50MS.Value), human.Number(o.P99MS.Value))
}

func searchValue(s *matrix.Search, value float64) string { return s.Column + " " + human.Number(value) }
