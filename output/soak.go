package output

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// isCutOff reports whether a window is from an attempt that --resume made again.
func isCutOff(w matrix.Interval) bool { return w.Repeat == 0 }

// attemptName starts with one of the two nouns, which differ in a heading and in a sentence.
func attemptName(windows []matrix.Interval, repeat, attempt string) string {
	if isCutOff(windows[0]) {
		return attempt + " cut off after " + human.Duration(spanOf(windows).length)
	}
	return fmt.Sprint(repeat, " ", windows[0].Repeat)
}

// span is a run of windows, added up.
type span struct {
	length            time.Duration
	ok, bytes, errors int64
}

func spanOf(attempts ...[]matrix.Interval) span {
	var sum span
	for _, windows := range attempts {
		for _, w := range windows {
			sum = span{sum.length + w.Length, sum.ok + w.OK.Value, sum.bytes + w.Bytes.Value, sum.errors + windowErrors(w)}
		}
	}
	return sum
}

func windowErrors(w matrix.Interval) int64 {
	return errorCount(&matrix.Row{Outcome: w.Outcome}).Value
}

func (s span) per(unit time.Duration, amount int64) float64 {
	return float64(amount) * unit.Seconds() / max(s.length, 1).Seconds()
}

func soakItems(soaks []compare.Soak, names naming) []doc.Item {
	items := make([]doc.Item, len(soaks))
	for i, s := range soaks {
		items[i] = soakItem(s, subject(names, s.Identity)+": about")
	}
	return items
}

// soakItem gives the daily totals and the drift. Its first sentence starts with opening.
func soakItem(s compare.Soak, opening string) doc.Item {
	const day = 24 * time.Hour
	sum := spanOf(slices.DeleteFunc(slices.Clone(s.Attempts), func(windows []matrix.Interval) bool { return isCutOff(windows[0]) })...)
	// Three digits, so that an estimate does not look like a count.
	daily := func(amount int64) int64 {
		value := min(sum.per(day, amount), math.MaxInt64/2)
		unit := math.Pow(10, max(math.Floor(math.Log10(value))-2, 0))
		return int64(math.Round(value/unit) * unit)
	}
	item := doc.Item{Text: fmt.Sprintf("%s %s and %s per 24 hours, extrapolated from %s.",
		opening, human.Plural(daily(sum.ok), "good request"), human.Bytes(daily(sum.bytes)), human.Duration(sum.length))}
	if sum.errors > 0 {
		item.Text += " That time had " + human.Plural(sum.errors, "error") + "."
	}
	if s.ReplaySpeed.Known {
		item.Text += " The rate is the log's, and so is its drift."
	}
	if compare.ClientLimited(s.Row) {
		item.Text, item.Style = item.Text+" The client was the limit, so the server may do more, and a drift may be the client's.", doc.Warning
	}
	switch s.Status {
	case matrix.StatusFailed:
		item.Text, item.Style = item.Text+" The cell failed"+because(causeOf(s.Row), s.Row)+".", doc.Bad
	case matrix.StatusPending:
		item.Text, item.Style = item.Text+" The cell has not reached its end.", doc.Warning
	}
	for _, windows := range s.Attempts {
		lead := "Drift"
		if len(s.Attempts) > 1 {
			lead += " in " + attemptName(windows, "repeat", "the attempt")
		}
		item.Details = append(item.Details, lead+driftText(s.FullWindows(windows)))
	}
	return item
}

// driftText continues a sentence that starts with "Drift".
func driftText(windows []matrix.Interval) string {
	if len(windows) < 2 {
		return " is not known: it needs two whole windows."
	}
	var parts, overlapping []string
	ends := 0
	for _, m := range []windowMetric{windowRate, windowP50, windowP99, windowMemory, windowFiles} {
		drift, known := compare.NewSoakDrift(m.values(windows))
		if !known {
			continue
		}
		part := fmt.Sprintf("%s %s to %s", m.name, m.text(drift.From), m.text(drift.To))
		if drift.Pct != 0 {
			part += fmt.Sprintf(" (%+.0f%%)", drift.Pct)
		}
		if parts = append(parts, part); drift.Overlaps {
			overlapping, ends = append(overlapping, m.name), drift.EndWindows
		}
	}
	text := " from the first to the last whole window: " + strings.Join(parts, ", ") + "."
	switch {
	case len(windows) < compare.MinWindowsForDrift:
		text += fmt.Sprintf(" It takes %d windows to tell drift from chance.", compare.MinWindowsForDrift)
	case len(overlapping) > 0:
		text += fmt.Sprintf(" That may be chance for %s, where the first %d and the last %[2]d windows overlap.", strings.Join(overlapping, ", "), ends)
	}
	return text
}

// windowMetric is one figure of a window. Its value is NaN where it was not measured.
type windowMetric struct {
	name  string
	value func(matrix.Interval) float64
	text  func(float64) string
}

var (
	windowRate   = windowMetric{"rps", func(w matrix.Interval) float64 { return orNaN(w.RPS) }, human.Figure}
	windowBytes  = windowMetric{"MB/s", func(w matrix.Interval) float64 { return orNaN(w.MBPerS) }, human.Figure}
	windowFailed = windowMetric{"errors", func(w matrix.Interval) float64 { return float64(windowErrors(w)) }, human.Number}
	windowP50    = windowMetric{"p50", func(w matrix.Interval) float64 { return orNaN(w.P50MS) }, milliseconds}
	windowP99    = windowMetric{"p99", func(w matrix.Interval) float64 { return orNaN(w.P99MS) }, milliseconds}
	windowFiles  = windowMetric{"server descriptors", func(w matrix.Interval) float64 { return orNaN(w.ServerFiles) }, human.Number}
	windowMemory = windowMetric{"server memory", func(w matrix.Interval) float64 { return orNaN(w.ServerMemory) / 1e6 },
		func(mb float64) string { return human.Figure(mb) + " MB" }}
)

func milliseconds(value float64) string { return human.Figure(value) + " ms" }

func (m windowMetric) values(windows []matrix.Interval) []float64 {
	values := make([]float64, len(windows))
	for i, w := range windows {
		values[i] = m.value(w)
	}
	return values
}
