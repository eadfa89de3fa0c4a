package exec

import (
	"fmt"
	"iter"
	"slices"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/human"
	"benchmatrix/internal/load"
	"benchmatrix/internal/measure"
	"benchmatrix/matrix"
)

// search schedules the probes of each round that another scheduler asks of a
// cell with a search block. Other cells' rounds pass through.
type search struct{ scheduler }

func (s search) steps(j journal) iter.Seq[step] {
	return func(yield func(step) bool) {
		for round := range s.scheduler.steps(j) {
			if round.cell.Search == nil {
				if !yield(round) {
					return
				}
				continue
			}
			// A probe that loses its worker ends the round too.
			for !j.isDone(round) {
				b, next, more := newBisection(round.cell), round, false
				b.probes = withoutSpoiled(j.probes(round))
				if next.probe, more = b.next(); !more {
					next.probe, next.answer = 0, b.answer(round.cell)
				}
				if !yield(next) {
					return
				}
			}
		}
	}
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

// firstProbe is the least that a cell sends: itself, or the first probe of its search.
func firstProbe(c *matrix.Cell) *matrix.Cell {
	if c.Search == nil {
		return c
	}
	return probeCell(c, c.Search.From)
}

// judgeProbe lets the goal hold only where the load itself went well.
func judgeProbe(s step, m *measure.Measurement) *measure.Probe {
	probe := &measure.Probe{Value: s.probe, Measurement: *m}
	_, ownTimeouts := diagnose.ClientDelay(m.Findings)
	if row := m.Row(s.load()); row.Status == matrix.StatusOK && ownTimeouts == 0 {
		var err error
		probe.Terms = s.cell.GoalTerms(row)
		if probe.Held, err = s.cell.Goal(row); err != nil {
			probe.Findings = append(probe.Findings, diagnose.Finding{Topic: topicGoal, Note: err.Error()})
		}
	}
	return probe
}

// isSpoiled reports whether a probe missed its goal while the client was delayed, with no error of the server's.
func isSpoiled(p *measure.Probe) bool {
	delayed, _ := diagnose.ClientDelay(p.Findings)
	return delayed && !p.Held && !p.Failed && diagnose.ServersPart(p.Sample, p.Findings).Failed() == 0
}

// withoutSpoiled leaves out the first spoiled probes at each value, so that the search asks for them again.
func withoutSpoiled(probes []measure.Probe) []measure.Probe {
	const maxRetries = 2
	retries := map[float64]int{}
	return slices.DeleteFunc(slices.Clone(probes), func(p measure.Probe) bool {
		if !isSpoiled(&p) {
			return false
		}
		retries[p.Value]++
		return retries[p.Value] <= maxRetries
	})
}

// answer has the figures of the confirming probe, and the causes of the lowest that failed.
func (b *bisection) answer(c *matrix.Cell) *measure.Measurement {
	held, failed := b.bounds()
	if held == nil {
		m := failed.Measurement
		if isSpoiled(failed) {
			note := "the capacity is unknown, as the client was held up in each try at " + searchValue(c.Search, b.from)
			m.Findings = append([]diagnose.Finding{{Topic: topicCapacity, Note: note}}, m.Findings...)
		} else if !m.Skipped {
			note := "the goal fails already at " + searchValue(c.Search, b.from) + ", where the search starts" + evidence(failed.Sample)
			m.Failed, m.Findings = true, append([]diagnose.Finding{{Cause: matrix.CauseGoalMissed, Note: note}}, m.Findings...)
		}
		return &m
	}
	m := held.Measurement
	m.Capacity, m.LowerBound = &held.Value, true
	var note string
	switch {
	case failed == nil:
		note = "the goal still holds at " + searchValue(c.Search, b.to) + ", where the search ends, so the capacity is at least that"
	case failed.Skipped || failed.Sample != nil && failed.Sample.Stop == load.StopClientLimit:
		m.Findings, note = failed.Findings, "the capacity is a lower bound, as the client has no room for "+searchValue(c.Search, failed.Value)
	case isSpoiled(failed):
		m.Findings, note = failed.Findings, "the capacity is a lower bound, as the client was held up in each try at "+searchValue(c.Search, failed.Value)
	default:
		m.LowerBound = false
		m.Findings, note = failed.Findings, "the goal fails at "+searchValue(c.Search, failed.Value)+evidence(failed.Sample)
	}
	m.Findings = append([]diagnose.Finding{{Topic: topicCapacity, Note: note}}, m.Findings...)
	return &m
}

// evidence continues a sentence with what a probe that failed had measured.
func evidence(sample *load.Sample) string {
	switch {
	case sample == nil || sample.Sent() == 0:
		return ""
	case len(sample.Failures) > 0:
		return fmt.Sprintf(", with errors in %s of %s (%s)",
			human.Count(sample.Failed()), human.Plural(sample.Sent(), "request"), diagnose.Reason(sample.Failures[0]))
	}
	o := measure.OfTally(&sample.Tally, sample.Elapsed)
	return fmt.Sprintf(", with %s rps, p50 %s ms and p99 %s ms", human.Number(o.RPS.Value), human.Number(o.P50MS.Value), human.Number(o.P99MS.Value))
}

func searchValue(s *matrix.Search, value float64) string { return s.Column + " " + human.Number(value) }
