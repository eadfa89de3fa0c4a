package store

import (
	"slices"
	"strconv"

	"benchmatrix/internal/resultcsv"
	"benchmatrix/matrix"
)

// upgrade gives a measurement that release 1 journalled, and its row, the facts
// that were only in notes then.
func upgrade(entry *Entry, row *matrix.Row) {
	m := entry.Measurement
	if m == nil || entry.Outcome["lower_bound"] != "" {
		return
	}
	row.LowerBound = resultcsv.WasLowerBound(&row.Outcome)
	if m.Capacity != nil && len(m.Findings) > 0 {
		m.LowerBound = resultcsv.WasLowerBound(&matrix.Outcome{Capacity: matrix.Known(*m.Capacity), Note: m.Findings[0].Note})
	}
}

// countConfirmRepeats takes the repeats beyond the planned ones for confirming
// ones. Release 1 did not record those, and from its table they can only be guessed.
func countConfirmRepeats(rows []matrix.Row, plan *Plan) {
	repeats := make([]int64, len(plan.Settings))
	for i, settings := range plan.Settings {
		repeats[i], _ = strconv.ParseInt(settings["repeats"], 10, 64) // 0 stands for not known.
	}
	// Most runs have nothing to count, and a history reads hundreds.
	if len(repeats) == 0 || !slices.ContainsFunc(rows, func(row matrix.Row) bool {
		return row.ConfirmRepeats.Value > 0 || row.Repeats.Value > slices.Min(repeats)
	}) {
		return
	}
	cells, _ := plan.pendingRows() // A damaged plan has none, and leaves the table as it is.
	planned := map[string]int64{}
	for i := range cells {
		planned[cells[i].Key()] = repeats[plan.Cells[i].Settings]
	}
	for i := range rows {
		switch row, count := &rows[i], planned[rows[i].Key()]; {
		case count <= 0 || !row.Repeats.Known:
		case row.Repeats.Value > count:
			row.ConfirmRepeats = matrix.Known(row.Repeats.Value - count)
		case row.ConfirmRepeats.Value > 0:
			row.ConfirmRepeats = matrix.Measured[int64]{}
		}
	}
}
