package compare

import (
	"math"

	"benchmatrix/internal/xslices"
	"benchmatrix/matrix"
)

// cellTrend is a trend with the rows behind it.
type cellTrend struct {
	*matrix.Trend
	cell *matrix.CellHistory
	// oldRows is nil unless a run has an old side.
	oldRows []*matrix.Row
}

func isBound(rows []*matrix.Row, run int) bool {
	return rows != nil && rows[run] != nil && rows[run].IsLowerBound()
}

// logs returns the logarithms that may show a change. A lower bound is a gap, unless it
// beats the nearest exact figures by the threshold. A ratio to a lower bound always is.
func (t cellTrend) logs(m metricSpec, thresholdPct float64) []float64 {
	logs, margin := xslices.Map(t.Values, logOrGap), math.Log1p(thresholdPct/100)
	var bounds []int
	before := math.NaN()
	settle := func(after float64) {
		for _, run := range bounds {
			beats := func(exact float64) bool {
				return math.IsNaN(exact) || math.Abs(m.proven(logs[run]-exact, false, true)) > margin
			}
			if math.IsNaN(before) && math.IsNaN(after) || !beats(before) || !beats(after) {
				logs[run] = math.NaN()
			}
		}
		bounds, before = bounds[:0], after
	}
	for run := range logs {
		switch {
		case math.IsNaN(logs[run]):
		case isBound(t.oldRows, run):
			logs[run] = math.NaN()
		case isBound(t.cell.Rows, run):
			bounds = append(bounds, run)
		default:
			settle(logs[run])
		}
	}
	settle(math.NaN())
	return logs
}

// proven returns a change on a run, or 0 if a lower bound on either side of it explains it.
func (t cellTrend) proven(m metricSpec, logs []float64, run int, change float64) float64 {
	before, after := run-1, run
	for before > 0 && math.IsNaN(logs[before]) {
		before--
	}
	for after < len(logs)-1 && math.IsNaN(logs[after]) {
		after++
	}
	return m.proven(change, isBound(t.cell.Rows, before), isBound(t.cell.Rows, after))
}
