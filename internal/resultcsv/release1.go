package resultcsv

import (
	"slices"
	"strings"

	"benchmatrix/internal/group"
	"benchmatrix/matrix"
)

// Release 1 had no columns after note. This file recovers their facts from what
// it did write, and is the only place that looks into a note.

// release1Confirming is the number of rounds that release 1 added to confirm a difference.
const release1Confirming = 10

// WasLowerBound reports whether a row of release 1 was a lower bound.
func WasLowerBound(o *matrix.Outcome) bool {
	note := strings.ToLower(o.Note)
	return o.IsLowerBound() || o.Capacity.Known && (strings.Contains(note, "goal still holds") || strings.Contains(note, "client has no room"))
}

// inferConfirmRepeats marks the rows that have the confirming rounds more than the
// others of their matrix. Only run.json can tell that from repeats that vary by cell.
func inferConfirmRepeats(rows []matrix.Row) {
	var repeated []*matrix.Row
	for i := range rows {
		if len(rows[i].RPSRuns) > 1 {
			repeated = append(repeated, &rows[i])
		}
	}
	for _, ofMatrix := range group.By(repeated, func(row *matrix.Row) string { return row.Matrix }) {
		planned := len(slices.MinFunc(ofMatrix, func(a, b *matrix.Row) int { return len(a.RPSRuns) - len(b.RPSRuns) }).RPSRuns)
		for _, row := range ofMatrix {
			if len(row.RPSRuns) == planned+release1Confirming {
				row.ConfirmRepeats = matrix.Known[int64](release1Confirming)
			}
		}
	}
}

// upgrade fills in the columns that the file lacks.
func (h *header) upgrade(rows []matrix.Row) {
	for i := 0; !h.has("lower_bound") && i < len(rows); i++ {
		rows[i].LowerBound = WasLowerBound(&rows[i].Outcome)
	}
	if !h.has("confirm_repeats") {
		inferConfirmRepeats(rows)
	}
}
