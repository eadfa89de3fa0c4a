package output

import (
	"cmp"
	"fmt"
	"slices"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

var causeWords = map[matrix.Cause]string{
	matrix.CauseClientNofile:   "the client, not the server, ran out of open files",
	matrix.CauseClientPorts:    "the client, not the server, ran out of ports",
	matrix.CauseClientMemory:   "the client, not the server, ran out of memory",
	matrix.CauseClientCPU:      "the client, not the server, ran out of CPU",
	matrix.CauseFileTable:      "the kernel's file table was full",
	matrix.CauseSocketMemory:   "the kernel ran short of socket memory",
	matrix.CauseConntrack:      "the connection tracking table was full",
	matrix.CauseListenOverflow: "the server's accept queue overflowed",
	matrix.CauseServerNofile:   "the server ran out of open files",
	matrix.CauseServerNproc:    "the server could start no more processes",
	matrix.CauseServerWorkers:  "the server ran out of workers",
	matrix.CauseServerCPU:      "the server ran out of CPU",
	matrix.CauseServerDown:     "the server did not answer",
	matrix.CauseWorkerLost:     "a machine that sent load dropped out",
	matrix.CauseErrorResponses: "replies had the wrong status or body",
	matrix.CauseCheckFailed:    "a check failed",
}

// because returns the end of a clause that names the cause, or "" if there is none.
func because(cause matrix.Cause) string {
	if words, found := causeWords[cause]; found {
		return fmt.Sprintf("; %s (%s)", words, cause)
	}
	if cause == "" {
		return ""
	}
	return " (" + string(cause) + ")"
}

func sweepSummary(sweep compare.Sweep) summary {
	s, shape := summary{id: sweep.Identity, minor: sweep.Partial}, sweep.Shape()
	switch {
	case !sweep.Judged():
		s.text, s.minor = "too few cells are long enough to show a knee. Give each level 1,000 requests or more, and 5 per connection.", true
		return s
	case shape.Peak == nil:
		s.text, s.style = "no level has a good rate.", doc.Bad
		if len(shape.Failed) == len(sweep.Levels) {
			s.text = "every level failed" + because(causeOf(shape.Failed[0])) + "."
		}
		return s
	}
	bound := shape.Rising || shape.Ceiling == matrix.CauseClientCPU
	s.text = joinKnown(" ", kneeSentence(sweep, shape), collapseSentence(shape), failedSentence(shape.Failed), shortSentence(sweep))
	s.record("knee", countCell(int64(shape.Knee.Concurrency)), bound, shape.Ceiling)
	if bound || shape.Dip != nil {
		s.style = doc.Warning
	}
	if shape.Collapse != nil {
		s.record("collapse", countCell(int64(shape.Collapse.Concurrency)), false, shape.CollapseCause)
	}
	if shape.Collapse != nil || len(shape.Failed) > 0 {
		s.style = doc.Bad
	}
	return s
}

func connections(row *matrix.Row) string { return human.Plural(row.Concurrency, "connection") }

func kneeSentence(sweep compare.Sweep, shape compare.Shape) string {
	peak := metricCell(colRPS, shape.Peak).Shown() + " rps"
	var text string
	switch {
	case shape.Rising:
		text = fmt.Sprintf("still rising at %s, with %s, so the knee may lie higher", connections(shape.Peak), peak)
	case shape.Knee == sweep.Levels[0] && shape.Knee.Concurrency > 1:
		text = fmt.Sprintf("the knee is at %s or below, and the peak is %s", connections(shape.Knee), peak)
	default:
		text = fmt.Sprintf("the knee is at %s, and the peak is %s", connections(shape.Knee), peak)
	}
	return text + because(shape.Ceiling) + "."
}

func collapseSentence(shape compare.Shape) string {
	share := func(row *matrix.Row) string {
		// Rounded down, so that what is under 70% never reads as 70%.
		return percentCell(float64(int(row.RPS.Value/shape.Peak.RPS.Value*100+1e-9))).Shown() + " of the peak"
	}
	switch row := shape.Collapse; {
	case shape.Dip != nil:
		return fmt.Sprintf("The drop to %s at %s may be noise, which more repeats would tell%s.",
			share(shape.Dip), connections(shape.Dip), because(causeOf(shape.Dip)))
	case row == nil:
		return ""
	case row.Status == matrix.StatusFailed:
		return fmt.Sprintf("It collapses at %s, where the cell failed%s.", connections(row), because(shape.CollapseCause))
	default:
		return fmt.Sprintf("It collapses at %s, to %s%s.", connections(row), share(row), because(shape.CollapseCause))
	}
}

func failedSentence(failed []*matrix.Row) string {
	if len(failed) == 0 {
		return ""
	}
	return fmt.Sprintf("It failed at %s, but not at every higher level%s.", levelList(failed), because(causeOf(failed[0])))
}

// shortSentence names the levels that were too short to count, if they lie at an end of the sweep.
func shortSentence(sweep compare.Sweep) string {
	lowest, highest := sweep.Levels[0].Concurrency, sweep.Levels[len(sweep.Levels)-1].Concurrency
	outside := slices.DeleteFunc(slices.Clone(sweep.Short), func(row *matrix.Row) bool {
		return row.Concurrency > lowest && row.Concurrency < highest
	})
	if len(outside) == 0 {
		return ""
	}
	return "Too short to count: " + levelList(outside) + "."
}

func levelList(rows []*matrix.Row) string {
	const maxNamed = 3
	last := connections(rows[len(rows)-1])
	if len(rows) > maxNamed {
		return fmt.Sprintf("%s from %s to %s", human.Plural(len(rows), "level"), human.Count(rows[0].Concurrency), last)
	}
	var others []string
	for _, row := range rows[:len(rows)-1] {
		others = append(others, human.Count(row.Concurrency))
	}
	return andList(append(others, last))
}

// causeOf returns the row's main cause, or "".
func causeOf(row *matrix.Row) matrix.Cause { return cmp.Or(row.Causes...) }
