package compare

import (
	"slices"

	"benchmatrix/internal/xslices"
	"benchmatrix/matrix"
)

// ClientLimited reports whether the client was starved or paused while it measured the row.
func ClientLimited(row *matrix.Row) bool {
	if row.Capacity.Known {
		// A search that ended early is a lower bound too, so only the causes tell.
		return row.ClientWasLimit()
	}
	return row.IsLowerBound()
}

// FailedByClient reports whether a cell failed only by timeouts while the client was starved or paused.
func FailedByClient(row *matrix.Row) bool {
	return row.Status == matrix.StatusFailed && ClientLimited(row) && row.Timeouts.Value > 0 &&
		!hasServerErrors(row) && !slices.Contains(row.Causes, matrix.CauseCheckFailed)
}

// hasServerErrors reports whether a row has failures that a slow client does not explain.
func hasServerErrors(row *matrix.Row) bool {
	return row.BadStatus.Value > 0 || row.BadBody.Value > 0 || row.ConnErrors.Value > 0 || slices.Contains(row.Causes, matrix.CauseServerDown)
}

// Unreached reports whether a cell that should keep all its connections busy kept under half of them so.
func Unreached(row *matrix.Row) bool {
	return row.Users() > 1 && !IsPaced(row) && (row.OK.Value > 0 || row.RPS.Value > 0) &&
		row.InFlight.Known && 2*row.InFlight.Value < float64(row.Users())
}

// boundExplains reports whether a change may be only that one side is a lower bound.
func (m metricSpec) boundExplains(change float64, oldBound, newBound bool) bool {
	if change > 0 == m.HigherIsBetter() {
		return oldBound
	}
	return newBound
}

// proven returns the change, or 0 if a lower bound explains it.
func (m metricSpec) proven(change float64, oldBound, newBound bool) float64 {
	if m.boundExplains(change, oldBound, newBound) {
		return 0
	}
	return change
}

// proven returns the table's change without the cells' changes that lower bounds explain.
func (w tableChange) proven(m metricSpec) tableChange {
	measured := w.shifts
	if measured == nil {
		measured = xslices.Map(w.cells, (*contrast).shift)
	}
	w.shifts = make([]float64, len(measured))
	for i, c := range w.cells {
		w.shifts[i] = m.proven(measured[i], c.old.lowerBound, c.now.lowerBound)
	}
	by := commonShift(w.shifts) - commonShift(measured)
	w.shift, w.bounds = w.shift+by, interval{w.bounds.low + by, w.bounds.high + by}
	return w
}
