package compare

import (
	"cmp"
	"math"
	"slices"

	"benchmatrix/matrix"
)

// MinRunsForChangePoint is the length of the shortest history that can have a change point.
const MinRunsForChangePoint = 2 * minLevelRuns

// NewHistory follows the cells through runs, which has the oldest first.
func NewHistory(runs []*matrix.Result, thresholdPct float64) *matrix.History {
	newestFirst := slices.Clone(runs)
	slices.Reverse(newestFirst)
	h := &matrix.History{Runs: runs, Axes: axesOf(newestFirst...), ThresholdPct: thresholdPct}
	places := map[string]int{}
	for run, result := range slices.Backward(runs) {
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
	for _, m := range speedSpecs {
		addTrends(h, m)
	}
	slices.SortStableFunc(h.TableWide, func(a, b matrix.TableChangePoint) int { return cmp.Compare(a.Run, b.Run) })
	return h
}

// addTrends gives each cell its trend of one metric, with the change points.
func addTrends(h *matrix.History, m metricSpec) {
	var trends []*matrix.Trend
	for i := range h.Cells {
		cell := &h.Cells[i]
		if values := mapped(cell.Rows, m.trendValue); len(withoutGaps(values)) > 0 {
			cell.Trends = append(cell.Trends, matrix.Trend{Metric: m.Metric, Values: values})
			trends = append(trends, &cell.Trends[len(cell.Trends)-1])
		}
	}
	if len(trends) > 0 {
		h.TableWide = append(h.TableWide, findChangePoints(trends, m, h.ThresholdPct)...)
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
