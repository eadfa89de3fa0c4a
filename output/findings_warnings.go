package output

import (
	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/group"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// warningsOf returns the reasons to doubt a good cell's figures.
func warningsOf(row *matrix.Row) []matrix.Warning {
	if !isOK(row) {
		return nil
	}
	var warnings []matrix.Warning
	if row.Detail != nil {
		warnings = row.Detail.Warnings
	} else if row.Note != "" && len(row.Causes) == 0 && !row.Capacity.Known && errorCount(row).Value == 0 && !compare.Unreached(row) {
		// Without the journal, only a note that explains nothing else is known to be a warning.
		return []matrix.Warning{{Text: row.Note}}
	}
	if _, found := compare.FindSpeedUp(row); found && row.Note != "" && len(warnings) == 0 {
		return []matrix.Warning{{Topic: "speed_up", Text: row.Note}}
	}
	return warnings
}

// warningItems has each kind of warning once, in the words of the last cell that has it.
func warningItems(rows []matrix.Row, names naming) []doc.Item {
	type warned struct {
		matrix.Warning
		row *matrix.Row
	}
	var all []warned
	for i := range rows {
		for _, warning := range warningsOf(&rows[i]) {
			all = append(all, warned{warning, &rows[i]})
		}
	}
	var items []doc.Item
	for _, alike := range group.By(all, func(w warned) matrix.Warning {
		if w.Topic != "" {
			w.Text = ""
		}
		return w.Warning
	}) {
		last := alike[len(alike)-1]
		cells := subject(names, last.row.Identity)
		if len(alike) > 1 {
			cells = human.Plural(len(alike), "cell") + ", such as " + cells
		}
		items = append(items, doc.Item{Text: "Warning for " + cells + ": " + human.WithStop(last.Text), Style: doc.Warning})
	}
	return items
}

func runWarningItems(run *matrix.RunInfo) []doc.Item {
	if run == nil {
		return nil
	}
	var items []doc.Item
	for _, warning := range run.Warnings {
		items = append(items, doc.Item{Text: warning, Style: doc.Warning})
	}
	return items
}
