package exec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/figures"
	"benchmatrix/internal/human"
	"benchmatrix/internal/load"
	"benchmatrix/internal/resultcsv"
	"benchmatrix/internal/store"
	"benchmatrix/matrix"
)

func inOrder(rounds map[int]*store.Measurement) []*store.Measurement {
	var measurements []*store.Measurement
	for _, round := range slices.Sorted(maps.Keys(rounds)) {
		measurements = append(measurements, rounds[round])
	}
	return measurements
}

// judge turns a cell's measurements into its row. Checks are about the whole
// cell, so they are left out of the row of a single repeat or probe.
func judge(c *matrix.Cell, measurements []*store.Measurement, withChecks bool) matrix.Row {
	var samples []*load.Sample
	var stopped string
	skipped, failed := 0, false
	for _, m := range measurements {
		failed = failed || m.Failed
		if m.Skipped {
			skipped++
		}
		if m.Sample != nil {
			samples = append(samples, m.Sample)
			if m.Sample.Stop != "" {
				failed, stopped = true, diagnose.Stopped(m.Sample)
			}
		}
	}
	sum := figures.Merge(samples)
	row := matrix.Row{Identity: c.ID, Outcome: figures.OfRepeats(samples)}
	addServerCPU(&row, measurements)
	addCapacity(&row, measurements)
	// Dividing rounds as the file's own number was rounded: 29 of 10,000 is exactly 0.29.
	failed = failed || skipped > 0 || 100*float64(sum.Failed())/float64(max(sum.Sent(), 1)) > c.MaxErrorPct

	notes := addCauses(&row, measurements, failed, diagnose.Errors(&sum.Tally))
	notes = append(notes, stopped)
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
	}
	// Where the load itself failed, a check of its figures would only add noise.
	if withChecks && row.Status == matrix.StatusOK {
		if messages := c.Check(row); len(messages) > 0 {
			row.Status = matrix.StatusFailed
			row.Causes, notes = append([]matrix.Cause{matrix.CauseCheckFailed}, row.Causes...), append(messages, notes...)
		}
	}
	row.Note = joinNotes(notes)
	row.LowerBound = resultcsv.WasLowerBound(&row.Outcome)
	return row
}

// addCauses gathers the repeats' findings, and returns their notes with the
// breakdown of the errors. In a cell that is well, a cause has to show in half
// of the repeats: one that came once does not explain its figures.
func addCauses(row *matrix.Row, measurements []*store.Measurement, failed bool, errors string) []string {
	var findings []store.Finding
	seen := map[matrix.Cause]int{}
	for _, m := range mostTellingFirst(measurements, row.Capacity) {
		inRepeat := map[matrix.Cause]bool{}
		for _, finding := range m.Findings {
			if seen[finding.Cause] == 0 {
				findings = append(findings, finding)
			}
			inRepeat[finding.Cause] = true
		}
		for cause := range inRepeat {
			seen[cause]++
		}
	}
	var notes []string
	for _, finding := range findings {
		switch {
		case finding.Cause == matrix.CauseErrorResponses && errors != "":
			finding.Note, errors = errors, ""
		case finding.Cause != "" && !failed && 2*seen[finding.Cause] < len(measurements):
			continue
		}
		if finding.Cause != "" && !slices.Contains(row.Causes, finding.Cause) {
			row.Causes = append(row.Causes, finding.Cause)
		}
		notes = append(notes, finding.Note)
	}
	return append(notes, errors)
}

// mostTellingFirst starts with the repeats that explain a failure, and then the
// one that found the capacity which the row shows.
func mostTellingFirst(measurements []*store.Measurement, capacity matrix.Measured[float64]) []*store.Measurement {
	rank := func(m *store.Measurement) int {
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
	return slices.SortedStableFunc(slices.Values(measurements), func(a, b *store.Measurement) int { return rank(a) - rank(b) })
}

func addServerCPU(row *matrix.Row, measurements []*store.Measurement) {
	var used, seconds float64
	for _, m := range measurements {
		if m.ServerCPU != nil && m.Sample != nil {
			used, seconds = used+*m.ServerCPU*m.Sample.Elapsed.Seconds(), seconds+m.Sample.Elapsed.Seconds()
		}
	}
	if seconds > 0 {
		row.ServerCPUPct = figures.Percent(used / seconds)
	}
}

// addCapacity takes the lower median, which is an answer that some repeat confirmed.
func addCapacity(row *matrix.Row, measurements []*store.Measurement) {
	for _, m := range measurements {
		if m.Capacity != nil {
			row.CapacityRuns = append(row.CapacityRuns, *m.Capacity)
		}
	}
	if n := len(row.CapacityRuns); n > 0 {
		row.Capacity = matrix.Known(slices.Sorted(slices.Values(row.CapacityRuns))[(n-1)/2])
	}
}

// joinNotes makes one text of notes, each of which starts in lower case and may lack its full stop.
func joinNotes(notes []string) string {
	var parts []string
	for _, note := range notes {
		if note == "" {
			continue
		}
		if len(parts) > 0 {
			note = human.Sentence(note)
		}
		parts = append(parts, human.WithStop(note))
	}
	return strings.Join(parts, " ")
}
