package output

import (
	"fmt"
	"slices"
	"time"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/internal/present"
	"benchmatrix/matrix"
)

func forecastOf(forecast *matrix.Forecast) present.Content {
	rows := forecast.Rows
	return present.Content{
		Data: func() doc.Table {
			return present.DataTable(append(matrix.IdentityColumns(forecast.Axes), present.OutcomeColumns("status", "cause", "note")...), rows)
		},
		Document: func() doc.Document {
			names, notes := present.NewNaming(forecast.Axes, rows), groupNotes(rows)
			fields := append(names.KeyFields(rows), present.Field{Column: doc.Column{Name: "verdict"}, Cell: verdictCell}, causeField(), notes.field())
			return slices.Concat(
				names.Preface(),
				doc.Document{present.FieldTable(fields, rows), notes.list(names)},
				workerList(forecast.Workers),
				forecastRemarks(forecast),
				doc.Document{forecastSummary(forecast)},
			)
		},
	}
}

func verdictCell(row *matrix.Row) doc.Cell {
	cell := present.StatusCell(row)
	if row.Status == matrix.StatusPending {
		cell.Display, cell.Tone = "will run", doc.Good
	}
	return cell
}

func forecastRemarks(forecast *matrix.Forecast) doc.Document {
	var document doc.Document
	say := func(tone doc.Tone, format string, values ...any) {
		document = append(document, doc.Paragraph{Text: fmt.Sprintf(format, values...), Tone: tone})
	}
	if forecast.Dropped > 0 {
		say(doc.Plain, "Dropped %s with more concurrency than requests.", human.Plural(forecast.Dropped, "cell"))
	}
	if forecast.Uncounted > 0 {
		say(doc.Plain, "The number of requests depends on the server in %s with a duration, a warm-up, a search or the further rounds of compare.",
			human.Plural(forecast.Uncounted, "cell"))
	}
	if forecast.BuiltIn {
		say(doc.Warning, "This would measure benchmatrix's built-in server. Set base_url or --base-url to measure your own.")
	}
	return document
}

func forecastSummary(forecast *matrix.Forecast) doc.Paragraph {
	cells, tone := human.Plural(len(forecast.Rows), "cell"), doc.Strong
	skipped := forecast.Count(matrix.StatusSkipped)
	if skipped > 0 {
		cells += fmt.Sprintf(" (%s to run, %s skipped)", human.Count(len(forecast.Rows)-skipped), human.Count(skipped))
		tone = doc.Warning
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
	return doc.Paragraph{Text: present.JoinKnown(", ", cells, requests, estimate) + ".", Tone: tone}
}

func roughly(d time.Duration) string { return human.Duration(max(d.Round(time.Second), time.Second)) }
