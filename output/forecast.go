package output

import (
	"fmt"
	"slices"
	"time"

	"benchmatrix/internal/human"
	"benchmatrix/internal/present"
	"benchmatrix/internal/table"
	"benchmatrix/matrix"
)

func forecastOf(forecast *matrix.Forecast) present.Content {
	rows := forecast.Rows
	return present.Content{
		Data: func() table.Table {
			return present.DataTable(append(matrix.IdentityColumns(forecast.Axes), present.OutcomeColumns("status", "cause", "note")...), rows)
		},
		Document: func() table.Document {
			names, notes := present.NewNaming(forecast.Axes, rows), groupNotes(rows)
			fields := append(names.KeyFields(rows), present.Field{Column: table.Column{Name: "verdict"}, Cell: verdictCell}, causeField(), notes.field())
			return slices.Concat(
				names.Preface(),
				table.Document{present.FieldTable(fields, rows), notes.list(names)},
				workerList(forecast.Workers),
				forecastRemarks(forecast),
				table.Document{forecastSummary(forecast)},
			)
		},
	}
}

func verdictCell(row *matrix.Row) table.Cell {
	cell := present.StatusCell(row)
	if row.Status == matrix.StatusPending {
		cell.Display, cell.Tone = "will run", table.Good
	}
	return cell
}

func forecastRemarks(forecast *matrix.Forecast) table.Document {
	var document table.Document
	say := func(tone table.Tone, format string, values ...any) {
		document = append(document, table.Paragraph{Text: fmt.Sprintf(format, values...), Tone: tone})
	}
	if forecast.Dropped > 0 {
		say(table.Plain, "Dropped %s with more concurrency than requests.", human.Plural(forecast.Dropped, "cell"))
	}
	if forecast.Uncounted > 0 {
		say(table.Plain, "The number of requests depends on the server in %s with a duration, a warm-up, a search or the further rounds of compare.",
			human.Plural(forecast.Uncounted, "cell"))
	}
	if forecast.BuiltIn {
		say(table.Warning, "This would measure benchmatrix's built-in server. Set base_url or --base-url to measure your own.")
	}
	return document
}

func forecastSummary(forecast *matrix.Forecast) table.Paragraph {
	cells, tone := human.Plural(len(forecast.Rows), "cell"), table.Strong
	skipped := forecast.Count(matrix.StatusSkipped)
	if skipped > 0 {
		cells += fmt.Sprintf(" (%s to run, %s skipped)", human.Count(len(forecast.Rows)-skipped), human.Count(skipped))
		tone = table.Warning
	}
	var requests, estimate string
	switch {
	case forecast.Uncounted == 0:
		requests = human.Plural(forecast.Requests, "request")
	case forecast.Requests > 0:
		requests = "at least " + human.Plural(forecast.Requests, "request")
	}
	if forecast.Estimate > 0 {
		estimate = "about " + roughly(forecast.Estimate)
		if forecast.Pauses > 0 {
			estimate += " with " + roughly(forecast.Pauses) + " of pauses"
		}
	}
	return table.Paragraph{Text: present.JoinKnown(", ", cells, requests, estimate) + ".", Tone: tone}
}

func roughly(d time.Duration) string { return human.Duration(max(d.Round(time.Second), time.Second)) }
