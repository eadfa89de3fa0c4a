package compare

import (
	"cmp"
	"math"
	"slices"

	"benchmatrix/matrix"
)

// MinRunsForChangePoint is the length of the shortest history that can have a change point.
const MinRunsForChangePoint = 2 * minLevelRuns

// NewHistory follows the cells through runs, which has the oldest first. A cell of a run
// with two sides is followed once, as its new side relative to its old one.
func NewHistory(runs []*matrix.Result, thresholdPct float64) *matrix.History {
	tables, oldSides := make([]*matrix.Result, len(runs)), make([]map[string]*matrix.Row, len(runs))
	for i, run := range runs {
		tables[i], oldSides[i] = SplitSides(run)
	}
	newestFirst := slices.Clone(tables)
	slices.Reverse(newestFirst)
	h := &matrix.History{Runs: runs, Axes: axesOf(newestFirst...), ThresholdPct: thresholdPct}
	places := map[string]int{}
	for run, result := range slices.Backward(tables) {
		for i := range result.Rows {
			row := &result.Rows[i]
			key := row.Key()
			place, known := places[key]
			if !known {
				place, places[key] = len(h.Cells), len(h.Cells)
				h.Cells = append(h.Cells, matrix.CellHistory{Newest: row, Rows: make([]*matrix.Row, len(runs))})
			}
			h.Cells[place].Rows[run] = row
		}
	}
	oldRows := make([][]*matrix.Row, len(h.Cells))
	for key, place := range places {
		oldRows[place] = mapped(oldSides, func(rows map[string]*matrix.Row) *matrix.Row { return rows[key] })
	}
	for _, m := range speedSpecs {
		addTrends(h, m, oldRows)
	}
	slices.SortStableFunc(h.TableWide, func(a, b matrix.TableChangePoint) int { return cmp.Compare(a.Run, b.Run) })
	return h
}

// addTrends gives each cell its trend of one metric, with the change points. oldRows has
// each cell's old side in each run, or nil.
func addTrends(h *matrix.History, m metricSpec, oldRows [][]*matrix.Row) {
	var trends []*matrix.Trend
	var targets []string
	sides := OldSides(h.Runs)
	for i := range h.Cells {
		cell := &h.Cells[i]
		values := mapped(cell.Rows, m.trendValue)
		if scaleToOldSide(values, oldRows[i], sides, m); len(withoutGaps(values)) > 0 {
			cell.Trends = append(cell.Trends, matrix.Trend{Metric: m.Metric, Values: values})
			trends, targets = append(trends, &cell.Trends[len(cell.Trends)-1]), append(targets, cell.Newest.Target)
		}
	}
	if len(trends) > 0 {
		h.TableWide = append(h.TableWide, findChangePoints(trends, targets, m, h.ThresholdPct)...)
	}
}

// trendValue is a row's figure in a trend, or NaN if the cell was absent or not ok.
func (m metricSpec) trendValue(row *matrix.Row) float64 {
	if row == nil || StatusOf(row) != matrix.StatusOK {
		return math.NaN()
	}
	if r, measured := m.read(row); measured {
		return r.value
	}
	return math.NaN()
}
