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
	matrix.CauseClientPaused:   "the client, not the server, was paused",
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
// It adds the tier of the first of the rows that has this cause in a stack of several.
func because(cause matrix.Cause, rows ...*matrix.Row) string {
	code := string(cause)
	if at := slices.IndexFunc(rows, func(row *matrix.Row) bool { return causeOf(row) == cause && hasTiers(row) }); at >= 0 {
		code = causeInTier(rows[at])
	}
	if words, found := causeWords[cause]; found {
		return fmt.Sprintf("; %s (%s)", words, code)
	}
	if cause == "" {
		return ""
	}
	return " (" + code + ")"
}

func hasTiers(row *matrix.Row) bool { return len(row.TierCPU) > 0 }

// causeInTier is such as "server_workers in php-fpm".
func causeInTier(row *matrix.Row) string { return joinKnown(" in ", string(causeOf(row)), row.Tier) }

func sweepSummary(sweep compare.Sweep) summary {
	s, shape := summary{id: sweep.Identity, minor: sweep.Partial}, sweep.Shape()
	leftOut := joinKnown(" ", leftOutSentence("the client was the limit", sweep.Limited),
		leftOutSentence("under half of the connections had a request in flight", sweep.Unreached))
	switch {
	case shape.Bound != nil:
	case !sweep.Judged() && leftOut != "":
		s.text, s.style = joinKnown(" ", "too few levels count to show a knee.", leftOut, shortSentence(sweep)), doc.Warning
		return s
	case !sweep.Judged():
		s.text, s.minor = "too few cells are long enough to show a knee. Give each level 1,000 requests or more, and 5 per connection.", true
		return s
	case shape.Peak == nil:
		s.text, s.style = "no level has a good rate.", doc.Bad
		if len(shape.Failed) == len(sweep.Levels) {
			s.text = "every level failed"
			if leftOut != "" {
				s.text = "every level that counts failed"
			}
			s.text += because(causeOf(shape.Failed[0]), shape.Failed[0]) + "."
		}
		s.text = joinKnown(" ", s.text, leftOut)
		return s
	}
	bound := shape.Bound != nil || shape.Trend == compare.TrendRising || shape.Trend == compare.TrendUnsure
	s.text = joinKnown(" ", kneeSentence(sweep, shape), trendSentence(shape), hiddenLimitSentence(sweep, shape), collapseSentence(shape), failedSentence(shape.Failed), shortSentence(sweep), leftOut)
	if shape.Bound != nil {
		s.record("knee", doc.Cell{}, bound, causeOf(shape.Bound))
	} else {
		s.record("knee", countCell(int64(shape.Knee.Concurrency)), bound, shape.Ceiling)
	}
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

func leftOutSentence(reason string, rows []*matrix.Row) string {
	if len(rows) == 0 {
		return ""
	}
	return "Left out, as " + reason + ": " + levelList(rows) + "."
}

// trendSentence says why a sweep that peaks at its last level is not called rising.
func trendSentence(shape compare.Shape) string {
	if shape.Trend != compare.TrendSaturated && shape.Trend != compare.TrendUnsure {
		return ""
	}
	from, to := shape.Base, shape.Peak
	gain := fmt.Sprintf("%s gave %.0f%% more requests than %s", connections(to), 100*(to.RPS.Value/from.RPS.Value-1), human.Count(from.Concurrency))
	if shape.Trend == compare.TrendUnsure {
		return gain + ", which may be noise. More repeats would tell whether the knee lies higher."
	}
	if ratio := compare.LatencyRatio(from, to); ratio > 1 {
		gain += ", at " + human.Number(human.Round(ratio, 2)) + " times the latency"
	}
	return "The server is saturated: " + gain + "."
}

// hiddenLimitSentence says what the figures prove of a limit that has no cause.
func hiddenLimitSentence(sweep compare.Sweep, shape compare.Shape) string {
	limit, found := sweep.HiddenLimit(shape)
	if !found {
		return ""
	}
	text := "Latency grows with the load while the rate does not, so the server or something behind it is limited to "
	if limit.Idle && hasTiers(shape.Peak) {
		text = "The tiers that were found are idle and latency grows with the load, so the limit is behind them, at "
	} else if limit.Idle {
		text = "The front end is idle and latency grows with the load, so the limit is behind it, at "
	}
	if limit.Low < limit.High {
		text += human.Count(limit.Low) + " to "
	} else {
		text += "about "
	}
	if text += human.Plural(limit.High, "request") + " at a time"; limit.MayBeNetwork {
		text += ", unless the network is full"
	}
	return text + "."
}

func connections(row *matrix.Row) string { return human.Plural(row.Concurrency, "connection") }

func kneeSentence(sweep compare.Sweep, shape compare.Shape) string {
	if row := shape.Bound; row != nil {
		return "the knee is not known, and the peak is " + metricCell(colRPS, row).Shown() + " rps" + because(causeOf(row)) + "."
	}
	peak := metricCell(colRPS, shape.Peak).Shown() + " rps"
	if slices.ContainsFunc(slices.Concat(sweep.Short, sweep.Unreached), func(row *matrix.Row) bool { return row.RPS.Value > shape.Peak.RPS.Value }) {
		peak += " among the levels that count"
	}
	var text string
	switch {
	case shape.Trend == compare.TrendRising:
		text = fmt.Sprintf("still rising at %s, with %s, so the knee may lie higher", connections(shape.Peak), peak)
	case shape.Trend == compare.TrendSaturated, shape.Knee == sweep.Levels[0] && shape.Knee.Concurrency > 1:
		text = fmt.Sprintf("the knee is at %s or below, and the peak is %s", connections(shape.Knee), peak)
	default:
		text = fmt.Sprintf("the knee is at %s, and the peak is %s", connections(shape.Knee), peak)
	}
	return text + because(shape.Ceiling, sweep.Levels[slices.Index(sweep.Levels, shape.Knee):]...) + "."
}

func collapseSentence(shape compare.Shape) string {
	share := func(row *matrix.Row) string {
		// Rounded down, so that what is under 70% never reads as 70%.
		return percentCell(float64(int(row.RPS.Value/shape.Peak.RPS.Value*100+1e-9))).Shown() + " of the peak"
	}
	switch row := shape.Collapse; {
	case shape.Dip != nil:
		return fmt.Sprintf("The drop to %s at %s may be noise, which more repeats would tell%s.",
			share(shape.Dip), connections(shape.Dip), because(causeOf(shape.Dip), shape.Dip))
	case row == nil:
		return ""
	case row.Status == matrix.StatusFailed:
		return fmt.Sprintf("It collapses at %s, where the cell failed%s.", connections(row), because(shape.CollapseCause, row))
	default:
		return fmt.Sprintf("It collapses at %s, to %s%s.", connections(row), share(row), because(shape.CollapseCause, row))
	}
}

func failedSentence(failed []*matrix.Row) string {
	if len(failed) == 0 {
		return ""
	}
	return fmt.Sprintf("It failed at %s, but not at every higher level%s.", levelList(failed), because(causeOf(failed[0]), failed[0]))
}

// shortSentence names the levels that were too short to count, if they lie at an end of the sweep.
func shortSentence(sweep compare.Sweep) string {
	levels := sweep.Levels
	outside := slices.DeleteFunc(slices.Clone(sweep.Short), func(row *matrix.Row) bool {
		return len(levels) > 0 && row.Concurrency > levels[0].Concurrency && row.Concurrency < levels[len(levels)-1].Concurrency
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
