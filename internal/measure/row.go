package measure

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/human"
	"benchmatrix/internal/load"
	"benchmatrix/matrix"
)

// Row judges a cell by all its rounds so far, and by its checks.
func Row(c *matrix.Cell, rounds Rounds) matrix.Row {
	row, notes := judge(c, rounds.InOrder())
	for round, m := range rounds {
		if round > c.Repeats && !c.AutoRepeats && m.Sample != nil {
			row.ConfirmRepeats = matrix.Known(row.ConfirmRepeats.Value + 1)
		}
	}
	// Where the load itself failed, a check of its figures would only add noise.
	if row.Status == matrix.StatusOK {
		if messages := c.Check(row); len(messages) > 0 {
			row.Status, row.Tier = matrix.StatusFailed, ""
			row.Causes, notes = append([]matrix.Cause{matrix.CauseCheckFailed}, row.Causes...), append(messages, notes...)
		}
	}
	row.Note = joinNotes(notes)
	return row
}

// Row judges a single repeat or probe. It leaves out the checks, which are about a cell as a whole.
func (m *Measurement) Row(c *matrix.Cell) matrix.Row {
	row, notes := judge(c, []*Measurement{m})
	row.Note = joinNotes(notes)
	return row
}

func judge(c *matrix.Cell, measurements []*Measurement) (row matrix.Row, notes []string) {
	var stopped, setup string
	var failures int64
	setupFailures := load.Sample{Stop: load.StopSetup}
	skipped, failed := 0, false
	for _, m := range measurements {
		failed = failed || m.Failed
		if m.Skipped {
			skipped++
		}
		if m.Sample == nil {
			continue
		}
		sample := diagnose.ServersPart(m.Sample, m.Findings)
		if failures += sample.Failed(); sample.Stop == load.StopSetup {
			setupFailures.Add(&m.Sample.Tally)
			failed, setup = true, diagnose.Stopped(&setupFailures)
		} else if sample.Stop != "" {
			failed, stopped = true, diagnose.Stopped(m.Sample)
		}
	}
	samples := samplesOf(measurements)
	sum := merge(samples)
	row = matrix.Row{Identity: c.ID, Outcome: ofRepeats(samples)}
	addServerCPU(&row, measurements)
	addCapacity(&row, measurements)
	if isReplay(c) {
		row.ReplaySpeed = matrix.Known(c.Target.Replay.Speed)
	}
	row.Instance = measurements[len(measurements)-1].Instance
	// Dividing rounds as the file's own number was rounded: 29 of 10,000 is exactly 0.29.
	failed = failed || skipped > 0 || 100*float64(failures)/float64(max(sum.Sent(), 1)) > c.MaxErrorPct

	// The note on a failed setup has those failures.
	loaded := slices.DeleteFunc(slices.Clone(samples), func(s *load.Sample) bool { return s.Stop == load.StopSetup })
	if setups := len(samples) - len(loaded); setups > 0 {
		if sum = merge(loaded); len(loaded) > 0 {
			setup = fmt.Sprintf("in %d of %d repeats, %s", setups, len(samples), setup)
		}
	}
	notes = append(addCauses(&row, measurements, failed, diagnose.Errors(&sum.Tally)), setup, stopped, diagnose.EarlyReplies(&sum.Tally), streamLimit(c, sum.StreamLimit))
	row.LowerBound = row.IsLowerBound()
	switch {
	case skipped == len(measurements):
		row.Status = matrix.StatusSkipped
	case failed:
		row.Status = matrix.StatusFailed
		if skipped > 0 {
			notes = append(notes, fmt.Sprintf("%d of %d repeats had to be skipped", skipped, len(measurements)))
		}
	default:
		row.Status = matrix.StatusOK
		notes = append(notes, unreachedConcurrency(c, &row), warmingCache(c, &row, measurements))
	}
	return row, notes
}

// addCauses gathers the repeats' findings, each kind once, and returns their notes
// with the breakdown of the errors. In a cell that is ok, a cause has to show in
// half of the repeats: one that came once does not explain its figures. The exception
// is a delay of the client that moved them.
func addCauses(row *matrix.Row, measurements []*Measurement, failed bool, errors string) []string {
	kindOf := func(f diagnose.Finding) diagnose.Finding {
		return diagnose.Finding{Cause: f.Cause, Topic: f.Topic, Tier: f.Tier}
	}
	var findings []diagnose.Finding
	var delays []matrix.Cause
	repeatsWith := map[diagnose.Finding]int{}
	for _, m := range byRelevance(measurements, row.Capacity) {
		inRepeat := map[diagnose.Finding]bool{}
		for _, finding := range m.Findings {
			if repeatsWith[kindOf(finding)] == 0 {
				findings = append(findings, finding)
			}
			inRepeat[kindOf(finding)] = true
			if finding.Delayed {
				delays = append(delays, finding.Cause)
			}
		}
		for kind := range inRepeat {
			repeatsWith[kind]++
		}
	}
	var notes []string
	moved := delaysMoved(row, measurements)
	for _, finding := range findings {
		switch {
		case finding.Cause == matrix.CauseErrorResponses && errors != "":
			finding.Note, errors = errors, ""
		case moved && slices.Contains(delays, finding.Cause):
		case finding.Cause != "" && !failed && 2*repeatsWith[kindOf(finding)] < len(measurements):
			continue
		}
		if finding.Cause != "" && len(row.Causes) == 0 {
			row.Tier = finding.Tier
		}
		if finding.Cause != "" && !slices.Contains(row.Causes, finding.Cause) {
			row.Causes = append(row.Causes, finding.Cause)
		}
		notes = append(notes, finding.Note)
	}
	return append(notes, errors)
}

// delaysMoved reports whether the row would be noticeably better without the repeats in which the client was delayed.
func delaysMoved(row *matrix.Row, measurements []*Measurement) bool {
	// The first is half of the change that a diff reports by default. A tail varies far more by itself.
	const maxRPSRatio, maxP99Ratio = 1.025, 1.25
	calm := slices.DeleteFunc(slices.Clone(measurements), func(m *Measurement) bool {
		delayed, _ := diagnose.ClientDelay(m.Findings)
		return delayed
	})
	// A search's repeats end at different loads, and addCapacity allows for those that ended early.
	if len(calm) == len(measurements) || row.Capacity.Known {
		return false
	}
	without := ofRepeats(samplesOf(calm))
	return without.Timeouts.Value < row.Timeouts.Value ||
		without.RPS.Value > maxRPSRatio*row.RPS.Value || row.P99MS.Value > maxP99Ratio*without.P99MS.Value
}

// byRelevance starts with the repeats that explain a failure, and then the one
// that found the capacity which the row shows.
func byRelevance(measurements []*Measurement, capacity matrix.Measured[float64]) []*Measurement {
	rank := func(m *Measurement) int {
		switch {
		case m.Failed || m.Sample == nil || m.Sample.Stop != "":
			return 0
		case m.Capacity != nil && *m.Capacity == capacity.Value:
			return 1
		case m.Sample.Failed() > 0:
			return 2
		}
		return 3
	}
	return slices.SortedStableFunc(slices.Values(measurements), func(a, b *Measurement) int { return rank(a) - rank(b) })
}

// addCapacity takes the lower median, which is an answer that some repeat confirmed.
// It is a lower bound if the searches that ended early could have raised it.
func addCapacity(row *matrix.Row, measurements []*Measurement) {
	var upper []float64
	for _, m := range measurements {
		if m.Capacity == nil {
			continue
		}
		row.CapacityRuns, upper = append(row.CapacityRuns, *m.Capacity), append(upper, *m.Capacity)
		if m.LowerBound {
			upper[len(upper)-1] = math.Inf(1)
		}
	}
	lowerMedian := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[(len(values)-1)/2] }
	if len(upper) > 0 {
		row.Capacity = matrix.Known(lowerMedian(row.CapacityRuns))
		row.LowerBound = lowerMedian(upper) > row.Capacity.Value
	}
}

// joinNotes makes the note column of clauses, which start in lower case.
func joinNotes(notes []string) string {
	var parts []string
	for _, note := range notes {
		switch {
		case note == "":
		case len(parts) == 0:
			parts = append(parts, human.WithStop(note))
		default:
			parts = append(parts, human.Sentence(note))
		}
	}
	return strings.Join(parts, " ")
}
