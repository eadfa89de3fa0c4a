package matrix

import "slices"

// History is what became of each cell over a series of runs.
// docs/history.md explains the rules.
type History struct {
	// Runs has the oldest first.
	Runs         []*Result
	Axes         []string
	ThresholdPct float64
	// Cells has those of the newest run first, in its order.
	Cells []CellHistory
	// TableWide has the change points that the cells share, the oldest first.
	TableWide []TableChangePoint
}

// CellHistory is one cell over all runs.
type CellHistory struct {
	// Newest is its row in the last run that had it.
	Newest *Row
	// Rows has an entry for each run: nil where the cell was absent.
	Rows []*Row
	// Trends has the metrics that were ever measured, throughput first.
	Trends []Trend
}

// Trend is one metric of one cell over all runs.
type Trend struct {
	Metric Metric
	// Values has an entry for each run: NaN unless the cell was ok and measured.
	Values []float64
	// ChangePoints has the oldest first.
	ChangePoints []ChangePoint
}

// ChangePoint is where a trend moved to a new level.
type ChangePoint struct {
	// Run is the index of the first run at the new level.
	Run int
	// Earliest and Latest are the range of runs in which the noise allows it to lie.
	Earliest, Latest int
	// Before and After are the medians of the runs at the two levels.
	Before, After float64
	Pct           float64
	// Gradual says that a slope fits the runs better than a step does.
	Gradual bool
	// TableWide says that it is the cell's part in a TableChangePoint.
	TableWide bool
}

// TableChangePoint is where most cells moved to a new level together.
type TableChangePoint struct {
	Metric  Metric
	Run     int
	Pct     float64
	Gradual bool
}

// Filter keeps the cells whose newest row matches, as in Result.Filter. Their
// change points stay as they are, whichever other cells are left out.
func (h *History) Filter(only []string) (*History, error) {
	matching, err := h.Newest().Filter(only)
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

// Newest returns a table of each cell's newest row.
func (h *History) Newest() *Result {
	newest := &Result{Axes: h.Axes, Rows: make([]Row, len(h.Cells))}
	for i, cell := range h.Cells {
		newest.Rows[i] = *cell.Newest
	}
	return newest
}
