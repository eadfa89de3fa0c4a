package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"benchmatrix/internal/human"
	"benchmatrix/internal/xslices"
	"benchmatrix/matrix"
)

// MinRunsForChangePoint is the length of the shortest history that can have a change point.
const MinRunsForChangePoint = 2 * minLevelRuns

// A history has a place for each cell in each run. It is refused if it has more than
// maxSparsePlaces, and more than maxPlacesPerRow for each row that was measured.
const maxSparsePlaces, maxPlacesPerRow = 5_000_000, 4

// CheckHistory returns an error if the runs share so few cells that their history would be nearly all gaps.
func CheckHistory(runs []*matrix.Result) error {
	cells, rows := map[string]bool{}, 0
	for _, run := range xslices.Map(runs, WithoutCandidates) {
		for i := range run.Rows {
			cells[run.Rows[i].Key()] = true
		}
		rows += len(run.Rows)
	}
	if len(cells)*len(runs) > max(maxSparsePlaces, maxPlacesPerRow*rows) {
		return fmt.Errorf("the %s have %s, and most are in few of the runs: keep runs of the same matrix in a folder of their own",
			human.Plural(len(runs), "run"), human.Plural(len(cells), "different cell"))
	}
	return nil
}

// NewHistory follows the cells through runs, which has the oldest first. A cell of a run
// with two sides is followed once, as its new side relative to its old one. Of a tuned
// matrix, only today's settings are followed.
func NewHistory(runs []*matrix.Result, thresholdPct float64) *matrix.History {
	tables, oldSides := make([]*matrix.Result, len(runs)), make([]map[string]*matrix.Row, len(runs))
	for i, run := range runs {
		tables[i], oldSides[i] = SplitSides(WithoutCandidates(run))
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
	if slices.ContainsFunc(runs, HasSides) {
		for key, place := range places {
			oldRows[place] = xslices.Map(oldSides, func(rows map[string]*matrix.Row) *matrix.Row { return rows[key] })
		}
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
	var trends []cellTrend
	sides := OldSides(h.Runs)
	for i := range h.Cells {
		cell := &h.Cells[i]
		values := xslices.Map(cell.Rows, m.trendValue)
		if scaleToOldSide(values, oldRows[i], sides, m); len(withoutGaps(values)) > 0 {
			cell.Trends = append(cell.Trends, matrix.Trend{Metric: m.Metric, Values: values})
			trends = append(trends, cellTrend{&cell.Trends[len(cell.Trends)-1], cell, oldRows[i]})
		}
	}
	if len(trends) > 0 {
		h.TableWide = append(h.TableWide, findChangePoints(trends, m, h.ThresholdPct)...)
	}
}

// trendValue is a row's figure in a trend, or NaN if the cell was absent or not ok.
// A replay has no trend of rps, which its log and speed set.
func (m metricSpec) trendValue(row *matrix.Row) float64 {
	if row == nil || StatusOf(row) != matrix.StatusOK || m.Metric == matrix.MetricRPS && row.ReplaySpeed.Known {
		return math.NaN()
	}
	if r, measured := m.read(row); measured {
		return r.value
	}
	return math.NaN()
}
