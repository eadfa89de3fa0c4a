package output

import (
	"slices"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// raceCaveat stands with any table that has a tuning's rows.
func raceCaveat(result *matrix.Result) doc.Document {
	if !compare.IsTuned(result) {
		return nil
	}
	text := "A tuned matrix's rows come from different rounds, those of the race included, so their differences are no measure of a gain."
	if result.Run == nil {
		text += " The run folder has the answer."
	}
	return doc.Document{doc.Paragraph{Text: text, Style: doc.Muted}}
}

// finalistCells has the cells of today's settings and the winner's, named by that in place of their axes.
func finalistCells(result *matrix.Result) doc.Document {
	const axis = "settings"
	finalists, title := &matrix.Result{Axes: []string{axis}}, "Today's cells"
	add := func(rows []*matrix.Row, name string) {
		for _, row := range copyRows(rows) {
			row.Axes = []matrix.AxisValue{{Name: axis, Value: name}}
			finalists.Rows = append(finalists.Rows, row)
		}
	}
	for _, a := range answers(result, "") {
		if add(a.rowsWith(a.Today()), "today"); a.hasWinner() {
			add(a.rowsWith(a.Winner()), "winner")
			title = "Today's and the winner's cells"
		}
	}
	if len(finalists.Rows) == 0 {
		return nil
	}
	return cellsSection(3, title, finalists)
}

func cellsSection(level int, title string, result *matrix.Result) doc.Document {
	names := newNaming(result.Axes, result.Rows)
	return slices.Concat(doc.Document{doc.Heading{Level: level, Text: title}}, names.preface(), cellsTable(result, names))
}

// racedCells has every combination that was measured. It is empty for nil.
func racedCells(raced *matrix.Result) doc.Document {
	if raced == nil {
		return nil
	}
	return cellsSection(2, "Combinations that were tried", raced)
}

// briefRacedCells leaves out the dropped candidates, and says where they are.
func briefRacedCells(raced *matrix.Result) doc.Document {
	if len(compare.Tunings(raced)) == 0 {
		return racedCells(raced)
	}
	return append(finalistCells(raced), doc.Paragraph{Style: doc.Muted,
		Text: "report --view cells lists the " + human.Plural(len(raced.Rows), "cell") + " of all combinations that were tried."})
}

// ordinaryHeading sets the other matrices of a file apart from the tuned ones above.
func ordinaryHeading(ordinary, raced *matrix.Result) doc.Document {
	if raced == nil || len(ordinary.Rows) == 0 {
		return nil
	}
	return doc.Document{doc.Heading{Level: 2, Text: "Matrices that were not tuned"}}
}
