package compare

import (
	"cmp"
	"math"
	"slices"

	"benchmatrix/matrix"
)

// FewestRunsForStep is the length of the shortest history that can have a change point.
const FewestRunsForStep = 2 * fewestRuns

// History is what became of each cell over a series of runs.
type History struct {
	Runs         []*matrix.Result
	Axes         []string
	ThresholdPct float64
	// Cells has those of the newest run first, in its order.
	Cells []CellHistory
	// Whole has the changes of the table as a whole, the oldest first.
	Whole []WholeStep
}

// CellHistory is one cell over all runs.
type CellHistory struct {
	// Newest is its row in the last run that had it.
	Newest *matrix.Row
	// Rows has an entry for each run: nil where the cell was absent.
	Rows []*matrix.Row
	// Trends has the metrics that were ever measured, throughput first.
	Trends []Trend
}

// Trend is one metric of one cell over all runs.
type Trend struct {
	Metric Metric
	// Values has an entry for each run: NaN unless the cell was ok and measured.
	Values []float64
	// Steps are its change points, the oldest first.
	Steps []Step
}

// Step is a change point.
type Step struct {
	// Run is the index of the first run at the new level.
	Run int
	// Earliest and Latest are the runs between which the noise leaves that open.
	Earliest, Latest int
	// Before and After are the medians of the runs at the two levels.
	Before, After float64
	Pct           float64
	// Gradual says that a slope fits the runs better than a step does.
	Gradual bool
	// WithTable says that it is the cell's part in a change of the whole table.
	WithTable bool
}

// WholeStep is a change point of the table as a whole.
type WholeStep struct {
	Metric  Metric
	Run     int
	Pct     float64
	Gradual bool
}

// Over follows the cells through runs, which has the oldest first.
func Over(runs []*matrix.Result, thresholdPct float64) *History {
	newestFirst := slices.Clone(runs)
	slices.Reverse(newestFirst)
	h := &History{Runs: runs, Axes: axesOf(newestFirst...), ThresholdPct: thresholdPct}
	places := map[string]int{}
	for run, result := range slices.Backward(runs) {
		for i := range result.Rows {
			row := &result.Rows[i]
			key := row.Key()
			place, known := places[key]
			if !known {
				place, places[key] = len(h.Cells), len(h.Cells)
				h.Cells = append(h.Cells, CellHistory{Newest: row, Rows: make([]*matrix.Row, len(runs))})
			}
			h.Cells[place].Rows[run] = row
		}
	}
	for _, m := range yardsticks {
		h.follow(m)
	}
	slices.SortStableFunc(h.Whole, func(a, b WholeStep) int { return cmp.Compare(a.Run, b.Run) })
	return h
}

// Filter keeps the cells whose newest row matches. It comes after the
// analysis, so that a cell's change points don't depend on which others are shown.
func (h *History) Filter(only []string) (*History, error) {
	matching, err := (&matrix.Result{Axes: h.Axes, Rows: h.NewestRows()}).Filter(only)
	if err != nil {
		return nil, err
	}
	kept := map[string]bool{}
	for i := range matching.Rows {
		kept[matching.Rows[i].Key()] = true
	}
	narrowed := *h
	narrowed.Cells = slices.DeleteFunc(slices.Clone(h.Cells), func(cell CellHistory) bool { return !kept[cell.Newest.Key()] })
	return &narrowed, nil
}

// NewestRows returns a row for each cell.
func (h *History) NewestRows() []matrix.Row {
	return mapped(h.Cells, func(cell CellHistory) matrix.Row { return *cell.Newest })
}

func (h *History) follow(m yardstick) {
	var trends []*Trend
	for i := range h.Cells {
		cell := &h.Cells[i]
		if values := mapped(cell.Rows, m.trendValue); len(withoutGaps(values)) > 0 {
			cell.Trends = append(cell.Trends, Trend{Metric: m.Metric, Values: values})
			trends = append(trends, &cell.Trends[len(cell.Trends)-1])
		}
	}
	if len(trends) > 0 {
		h.Whole = append(h.Whole, findSteps(trends, m, h.ThresholdPct)...)
	}
}

// trendValue leaves out a failed cell, whose figures are part of its failure.
func (m yardstick) trendValue(row *matrix.Row) float64 {
	if row == nil || StatusOf(row) != matrix.StatusOK {
		return math.NaN()
	}
	if r, measured := m.of(row); measured {
		return r.value
	}
	return math.NaN()
}

func withoutGaps(values []float64) []float64 {
	return slices.DeleteFunc(slices.Clone(values), math.IsNaN)
}

// MedianOf returns NaN if there are only gaps.
func MedianOf(values []float64) float64 {
	if present := withoutGaps(values); len(present) > 0 {
		return middle(present)
	}
	return math.NaN()
}
