package compare

import (
	"math"
	"slices"

	"benchmatrix/matrix"
)

// The drift test compares this many windows at each end of a soak. By chance alone,
// four lie apart from four others once in 35 times, and five once in 126.
const minEndWindows, maxEndWindows = 4, 5

// MinWindowsForDrift is the number of windows that it takes to tell drift from chance.
const MinWindowsForDrift = 2 * minEndWindows

// Soak is a cell that was measured in windows of time.
type Soak struct {
	*matrix.Row
	// Attempts has the windows of each repeat, and of each attempt that was cut off, oldest first.
	Attempts [][]matrix.Interval
}

// Soaks returns the rows that have windows.
func Soaks(rows []matrix.Row) []Soak {
	var soaks []Soak
	for i := range rows {
		if rows[i].Detail == nil || len(rows[i].Detail.Intervals) == 0 {
			continue
		}
		s := Soak{Row: &rows[i]}
		windows, first := s.Detail.Intervals, 0
		for end := 1; end <= len(windows); end++ {
			if end == len(windows) || windows[end].Start == 0 || windows[end].Repeat != windows[first].Repeat {
				s.Attempts, first = append(s.Attempts, windows[first:end:end]), end
			}
		}
		soaks = append(soaks, s)
	}
	return soaks
}

// FullWindows returns the windows of an attempt that can be compared with its first.
// It leaves out a short last one, and those in which only late replies arrived.
func (s Soak) FullWindows(windows []matrix.Interval) []matrix.Interval {
	slack := windows[0].Length / 10
	partial := func(w matrix.Interval) bool {
		return w.Length < windows[0].Length-slack || s.Duration > 0 && w.Start > 0 && w.Start+w.Length > s.Duration+slack
	}
	// Those are the last ones as a rule, which spares a copy of a long soak.
	full := len(windows) - countFunc(windows, partial)
	if !slices.ContainsFunc(windows[:full], partial) {
		return windows[:full:full]
	}
	return slices.DeleteFunc(slices.Clone(windows), partial)
}

// SoakDrift is the change in one figure from the first window to the last.
type SoakDrift struct {
	From, To float64
	// Pct is a whole number. It is 0 if From is.
	Pct float64
	// Overlaps says that the change may be chance: of the EndWindows at each end,
	// not all late ones lie beyond all early ones.
	Overlaps   bool
	EndWindows int
}

// NewSoakDrift tests a figure of two or more windows, which is NaN where it was not measured.
// It reports false if the first or the last window lacks the figure.
func NewSoakDrift(values []float64) (SoakDrift, bool) {
	d := SoakDrift{From: values[0], To: values[len(values)-1], EndWindows: min(len(values)/2, maxEndWindows)}
	if math.IsNaN(d.From) || math.IsNaN(d.To) {
		return d, false
	}
	if d.From > 0 {
		d.Pct = math.Round((d.To/d.From - 1) * 100)
	}
	lower, higher := values[:d.EndWindows], values[len(values)-d.EndWindows:]
	if d.Pct < 0 {
		lower, higher = higher, lower
	}
	d.Overlaps = d.Pct != 0 && slices.ContainsFunc(lower, func(low float64) bool {
		return slices.ContainsFunc(higher, func(high float64) bool { return high <= low })
	})
	return d, true
}
