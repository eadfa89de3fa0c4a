package output

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/internal/present"
	"benchmatrix/matrix"
)

// soak is a cell with intervals.
type soak struct {
	*matrix.Row
	// repeats holds the windows of each, and of each attempt that was cut off, in the order of time.
	repeats [][]matrix.Interval
}

func soaksOf(rows []matrix.Row) []soak {
	var soaks []soak
	for i := range rows {
		if rows[i].Detail == nil || len(rows[i].Detail.Intervals) == 0 {
			continue
		}
		s := soak{Row: &rows[i]}
		for _, window := range s.Detail.Intervals {
			if n := len(s.repeats); n == 0 || window.Start == 0 || s.repeats[n-1][0].Repeat != window.Repeat {
				s.repeats = append(s.repeats, nil)
			}
			s.repeats[len(s.repeats)-1] = append(s.repeats[len(s.repeats)-1], window)
		}
		soaks = append(soaks, s)
	}
	return soaks
}

// isCutOff reports whether a window is from an attempt that --resume made again.
func isCutOff(w matrix.Interval) bool { return w.Repeat == 0 }

func repeatName(windows []matrix.Interval) string {
	if isCutOff(windows[0]) {
		return "the attempt cut off after " + human.Duration(spanOf(windows).length)
	}
	return fmt.Sprint("repeat ", windows[0].Repeat)
}

// whole leaves out the windows that cannot be compared with the first: a short
// last one, and those in which the load had ended and replies only trickled in.
func (s soak) whole(windows []matrix.Interval) []matrix.Interval {
	slack := windows[0].Length / 10
	return slices.DeleteFunc(slices.Clone(windows), func(w matrix.Interval) bool {
		return w.Length < windows[0].Length-slack || s.Duration > 0 && w.Start > 0 && w.Start+w.Length > s.Duration+slack
	})
}

// span is a run of windows, added up.
type span struct {
	length            time.Duration
	ok, bytes, errors int64
}

func spanOf(windows []matrix.Interval) span {
	var sum span
	for _, w := range windows {
		sum = span{sum.length + w.Length, sum.ok + w.OK.Value, sum.bytes + w.Bytes.Value, sum.errors + windowErrors(w)}
	}
	return sum
}

func windowErrors(w matrix.Interval) int64 {
	return present.ErrorCount(&matrix.Row{Outcome: w.Outcome}).Value
}

func (s span) per(unit time.Duration, amount int64) float64 {
	return float64(amount) * unit.Seconds() / max(s.length, 1).Seconds()
}

func soakItems(soaks []soak, names present.Naming) []doc.Item {
	items := make([]doc.Item, len(soaks))
	for i, s := range soaks {
		items[i] = s.item()
		items[i].Text = subject(names, s.Identity) + ": " + strings.ToLower(items[i].Text[:1]) + items[i].Text[1:]
	}
	return items
}

func (s soak) item() doc.Item {
	const day = 24 * time.Hour
	sum := spanOf(slices.DeleteFunc(slices.Clone(s.Detail.Intervals), isCutOff))
	// More digits than three would pass a guess off as a count.
	daily := func(amount int64) int64 {
		value := min(sum.per(day, amount), math.MaxInt64/2)
		unit := math.Pow(10, max(math.Floor(math.Log10(value))-2, 0))
		return int64(math.Round(value/unit) * unit)
	}
	item := doc.Item{Text: fmt.Sprintf("About %s and %s per 24 hours, extrapolated from %s.",
		human.Plural(daily(sum.ok), "good request"), human.Bytes(daily(sum.bytes)), human.Duration(sum.length))}
	if sum.errors > 0 {
		item.Text += " That time had " + human.Plural(sum.errors, "error") + "."
	}
	switch s.Status {
	case matrix.StatusFailed:
		item.Text, item.Tone = item.Text+" The cell failed"+because(causeOf(s.Row))+".", doc.Bad
	case matrix.StatusPending:
		item.Text, item.Tone = item.Text+" The cell has not reached its end.", doc.Warning
	}
	for _, windows := range s.repeats {
		lead := "Drift"
		if len(s.repeats) > 1 {
			lead += " in " + repeatName(windows)
		}
		item.Details = append(item.Details, lead+drift(s.whole(windows)))
	}
	return item
}

// A drift is held against this many windows at each end. By chance alone, four
// keep apart from four others once in 35 times, and five once in 126.
const leastEndWindows, mostEndWindows = 4, 5

func drift(windows []matrix.Interval) string {
	if len(windows) < 2 {
		return " is not known: it needs two whole windows."
	}
	first, last := windows[0], windows[len(windows)-1]
	ends := min(len(windows)/2, mostEndWindows)
	var parts, unsteady []string
	for _, m := range []windowMetric{windowRate, windowP50, windowP99, windowMemory, windowFiles} {
		from, to := m.value(first), m.value(last)
		if math.IsNaN(from) || math.IsNaN(to) {
			continue
		}
		part := fmt.Sprintf("%s %s to %s", m.name, m.text(from), m.text(to))
		if change := math.Round((to/from - 1) * 100); from > 0 && change != 0 {
			part += fmt.Sprintf(" (%+.0f%%)", change)
			if !m.keepsApart(windows[:ends], windows[len(windows)-ends:], change > 0) {
				unsteady = append(unsteady, m.name)
			}
		}
		parts = append(parts, part)
	}
	text := " from the first to the last whole window: " + strings.Join(parts, ", ") + "."
	switch {
	case ends < leastEndWindows:
		text += fmt.Sprintf(" It takes %d windows to tell drift from chance.", 2*leastEndWindows)
	case len(unsteady) > 0:
		text += fmt.Sprintf(" That may be chance for %s, where the first %d and the last %[2]d windows overlap.", strings.Join(unsteady, ", "), ends)
	}
	return text
}

// keepsApart reports whether all late windows are above all early ones, or all below.
func (m windowMetric) keepsApart(early, late []matrix.Interval, rising bool) bool {
	if !rising {
		early, late = late, early
	}
	return !slices.ContainsFunc(early, func(low matrix.Interval) bool {
		return slices.ContainsFunc(late, func(high matrix.Interval) bool { return m.value(high) <= m.value(low) })
	})
}

// windowMetric is one figure of a window. Its value is NaN where it was not measured.
type windowMetric struct {
	name  string
	value func(matrix.Interval) float64
	text  func(float64) string
}

var (
	windowRate   = windowMetric{"rps", func(w matrix.Interval) float64 { return orNaN(w.RPS) }, present.Figure}
	windowBytes  = windowMetric{"MB/s", func(w matrix.Interval) float64 { return orNaN(w.MBPerS) }, present.Figure}
	windowFailed = windowMetric{"errors", func(w matrix.Interval) float64 { return float64(windowErrors(w)) }, human.Number}
	windowP50    = windowMetric{"p50", func(w matrix.Interval) float64 { return orNaN(w.P50MS) }, milliseconds}
	windowP99    = windowMetric{"p99", func(w matrix.Interval) float64 { return orNaN(w.P99MS) }, milliseconds}
	windowFiles  = windowMetric{"server descriptors", func(w matrix.Interval) float64 { return orNaN(w.ServerFiles) }, human.Number}
	windowMemory = windowMetric{"server memory", func(w matrix.Interval) float64 { return orNaN(w.ServerMemory) / 1e6 },
		func(mb float64) string { return present.Figure(mb) + " MB" }}
)

func milliseconds(value float64) string { return present.Figure(value) + " ms" }

func orNaN[T int64 | float64](m matrix.Measured[T]) float64 {
	if !m.Known {
		return math.NaN()
	}
	return float64(m.Value)
}
