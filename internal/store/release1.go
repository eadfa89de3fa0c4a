package store

import (
	"strconv"

	"benchmatrix/internal/resultcsv"
	"benchmatrix/matrix"
)

// upgrade gives a measurement that release 1 journalled, and its row, the facts
// that were only in notes or in the number of rounds then.
func (j *journal) upgrade(entry *Entry, row *matrix.Row) {
	m := entry.Measurement
	if m == nil || entry.Outcome["lower_bound"] != "" {
		return
	}
	row.LowerBound = resultcsv.WasLowerBound(&row.Outcome)
	if m.Capacity != nil && len(m.Findings) > 0 {
		m.LowerBound = resultcsv.WasLowerBound(&matrix.Outcome{Capacity: matrix.Known(*m.Capacity), Note: m.Findings[0].Note})
	}
	if len(j.plan.Settings) > 0 {
		planned, err := strconv.ParseInt(j.plan.Settings[j.plan.Cells[entry.Cell].Settings]["repeats"], 10, 64)
		if err == nil && row.Repeats.Value > planned {
			row.ConfirmRepeats = matrix.Known(row.Repeats.Value - planned)
		}
	}
}
