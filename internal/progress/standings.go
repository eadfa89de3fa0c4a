package progress

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

const (
	// maxStandingLines is how many lines a terminal gets below the bar.
	maxStandingLines = 6
	// A log gets a line every logInterval, which names up to maxLogged open comparisons.
	logInterval = 10 * time.Second
	maxLogged   = 3
)

// standingLines shows the comparisons, the open ones first, in lines of at most width columns:
//
//	small, 10 connections  rps  -13.0%  -14.7% to -11.2%  8 rounds  open
func standingLines(standings []matrix.Standing, width int) []string {
	names := standingNames(standings)
	var open, settled [][]string
	for i := range standings {
		s := &standings[i]
		figures := []string{names[i], string(s.Metric), "", compare.IntervalText(&s.Change), human.Plural(s.Rounds, "round")}
		if s.Pct.Known {
			figures[2] = human.SignedPct(s.Pct.Value)
		}
		if s.Settled {
			settled = append(settled, append(figures, verdictText(s)))
		} else {
			open = append(open, append(figures, "open"))
		}
	}
	rows := slices.Concat(open, settled)
	if len(rows) <= maxStandingLines {
		return align(rows, width)
	}
	shown := maxStandingLines - 1
	rest, _ := doc.Cut(fmt.Sprintf("%sand %s more, %s of them open", separator, human.Count(len(rows)-shown), human.Count(max(len(open)-shown, 0))), width)
	return append(align(rows[:shown], width), rest)
}

// align lays out the rows of standingLines. A narrow terminal shortens the names, and
// then loses whole columns, so that no number is cut.
func align(rows [][]string, width int) []string {
	const name, metric, change, interval, rounds, verdict = 0, 1, 2, 3, 4, 5
	widths := make([]int, verdict+1)
	for _, row := range rows {
		for i, text := range row {
			widths[i] = max(widths[i], doc.Width(text))
		}
	}
	excess := func() int {
		total := -width
		for _, w := range widths {
			if w > 0 {
				total += len(separator) + w
			}
		}
		return total
	}
	fullName := widths[name]
	widths[name] = min(fullName, 3*minNameWidth)
	for _, column := range []int{rounds, change, metric, name, verdict, interval} {
		if excess() > 0 {
			widths[column] = 0
		}
	}
	if room := -excess(); widths[name] > 0 {
		widths[name] = min(fullName, widths[name]+room)
	} else if room-len(separator) >= minNameWidth {
		widths[name] = min(fullName, room-len(separator))
	}
	lines := make([]string, len(rows))
	for i, row := range rows {
		for column, text := range row {
			if widths[column] == 0 {
				continue
			}
			text = shortName(text, widths[column])
			padding := strings.Repeat(" ", widths[column]-doc.Width(text))
			if column == name || column == metric || column == verdict {
				lines[i] += separator + text + padding
			} else {
				lines[i] += separator + padding + text
			}
		}
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return lines
}

// standingNames leaves out what all comparisons share, so that short names still differ.
func standingNames(standings []matrix.Standing) []string {
	ids := make([]matrix.Identity, len(standings))
	for i := range standings {
		ids[i] = standings[i].Identity
	}
	resetIfShared(ids, 0, func(id *matrix.Identity) *int64 { return &id.Requests })
	resetIfShared(ids, 0, func(id *matrix.Identity) *time.Duration { return &id.Duration })
	resetIfShared(ids, 0, func(id *matrix.Identity) *int { return &id.Concurrency })
	resetIfShared(ids, 0, func(id *matrix.Identity) *int { return &id.Streams })
	resetIfShared(ids, true, func(id *matrix.Identity) *bool { return &id.Keepalive })
	resetIfShared(ids, matrix.HTTP11, func(id *matrix.Identity) *matrix.Protocol { return &id.Protocol })
	resetIfShared(ids, 0, func(id *matrix.Identity) *float64 { return &id.Rate })
	resetIfShared(ids, 0, func(id *matrix.Identity) *time.Duration { return &id.Think })
	names := make([]string, len(ids))
	for i, id := range ids {
		id.Axes = slices.DeleteFunc(slices.Clone(id.Axes), func(axis matrix.AxisValue) bool {
			return axis == matrix.AxisValue{Name: matrix.SideAxis, Value: matrix.SideNew}
		})
		names[i] = doc.Clean(id.String())
	}
	return names
}

func resetIfShared[T comparable](ids []matrix.Identity, unset T, field func(*matrix.Identity) *T) {
	for i := range ids {
		if *field(&ids[i]) != *field(&ids[0]) {
			return
		}
	}
	for i := range ids {
		*field(&ids[i]) = unset
	}
}

// verdictText keeps a cell that failed on both sides from passing for one that stayed the same.
func verdictText(s *matrix.Standing) string {
	if s.Metric == matrix.MetricStatus && !s.Significant() {
		return "not ok"
	}
	return string(s.Verdict)
}

// standingText is such as "rps -13.0% (-14.7% to -11.2%) after 8 rounds".
func standingText(s *matrix.Standing) string {
	after := "after " + human.Plural(s.Rounds, "round")
	if !s.Pct.Known {
		return after
	}
	return fmt.Sprintf("%s %s (%s) %s", s.Metric, human.SignedPct(s.Pct.Value), cmp.Or(compare.IntervalText(&s.Change), "no interval"), after)
}

// standingsLog decides which lines a log gets of the comparisons.
type standingsLog struct {
	// settled holds the keys of the comparisons that have had their line.
	settled  map[string]bool
	lastLine time.Time
}

func (l *standingsLog) lines(p matrix.Progress) string {
	if l.settled == nil {
		l.settled, l.lastLine = map[string]bool{}, time.Now()
	}
	var lines strings.Builder
	var open []string
	due := time.Since(l.lastLine) >= logInterval
	for i, name := range standingNames(p.Standings) {
		switch s := &p.Standings[i]; {
		case !s.Settled && due:
			open = append(open, name+": "+standingText(s))
		case s.Settled && !l.settled[s.Key()]:
			l.settled[s.Key()] = true
			fmt.Fprintf(&lines, "[%s] %s: %s, %s\n", counter(p), name, verdictText(s), standingText(s))
		}
	}
	if len(open) == 0 {
		return lines.String()
	}
	if l.lastLine = time.Now(); len(open) > maxLogged {
		open = append(open[:maxLogged], "and "+human.Count(len(open)-maxLogged)+" more")
	}
	state := "still open"
	if p.Left > 0 {
		state += ", with at most " + timeLeft(p.Left)
	}
	return lines.String() + fmt.Sprintf("[%s] %s: %s\n", counter(p), state, strings.Join(open, "; "))
}
