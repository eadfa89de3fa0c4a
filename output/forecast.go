package output

import (
	"fmt"
	"slices"
	"time"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

func forecastView(forecast *matrix.Forecast, s settings) content {
	rows := forecast.Rows
	return content{
		data: func() doc.Data {
			return dataTable(append(matrix.IdentityColumns(forecast.Axes), colStatus, colCause, colNote), rows)
		},
		document: func() doc.Document {
			names, notes := newNaming(forecast.Axes, rows), groupNotes(rows)
			fields := append(names.keyFields(rows), field{Column: doc.Column{Name: "verdict"}, cell: verdictCell}, causeField(), notes.field())
			return slices.Concat(
				names.preface(),
				doc.Document{fieldTable(fields, rows), notes.list(names), doc.List{Items: workerItems(forecast.Workers)}},
				forecastSides(forecast.Against, s.format),
				forecastRemarks(forecast),
				doc.Document{forecastSummary(forecast)},
			)
		},
	}
}

func verdictCell(row *matrix.Row) doc.Cell {
	cell := statusCell(row)
	if row.Status == matrix.StatusPending {
		cell.Display, cell.Style = "will run", doc.Good
	}
	return cell
}

func forecastSides(against *matrix.Against, format Format) doc.Document {
	if against == nil {
		return nil
	}
	sides := doc.Paragraph{Text: "The old side is " + oldSideName(against) + ", and the new side is the file as it stands."}
	return append(doc.Document{sides}, differencesSection(against, format == FormatHTML)...)
}

func forecastRemarks(forecast *matrix.Forecast) doc.Document {
	var document doc.Document
	say := func(style doc.Style, format string, values ...any) {
		document = append(document, doc.Paragraph{Text: fmt.Sprintf(format, values...), Style: style})
	}
	if forecast.Dropped > 0 {
		users := "concurrency"
		if slices.Contains(forecast.Axes, matrix.StreamsAxis) {
			users += " × streams"
		}
		say(doc.Plain, "Dropped %s with more %s than requests.", human.Plural(forecast.Dropped, "cell"), users)
	}
	if forecast.Collapsed > 0 {
		say(doc.Plain, "Set streams to 1 in %s with HTTP/1 or without keep-alive, and listed equal cells once.", human.Plural(forecast.Collapsed, "combination"))
	}
	for _, t := range forecast.Tuned {
		say(doc.Plain, "Matrix %s is tuned: its %s %s %s, of which it tries as many as fit a budget of %s. Its rows above are today's settings.",
			t.Matrix, human.Plural(t.Settings, "setting"), byCount(t.Settings, "makes", "make"), combinationsText(t.Combinations), human.Duration(t.Budget))
	}
	if forecast.Budget > 0 {
		say(doc.Plain, "Each comparison gets rounds until it has a verdict or the budget is spent, so the run may end sooner.")
	} else if len(forecast.Tuned) == 0 && forecast.Uncounted > 0 {
		say(doc.Plain, "The number of requests is not known beforehand in %s with a duration, a warm-up or ramp, a search or the further rounds of compare.",
			human.Plural(forecast.Uncounted, "cell"))
	}
	if forecast.BuiltIn {
		say(doc.Warning, "This would measure benchmatrix's built-in server. Set base_url or --base-url to measure your own.")
	}
	return document
}

func forecastSummary(forecast *matrix.Forecast) doc.Paragraph {
	cells, style := human.Plural(len(forecast.Rows), "cell"), doc.Strong
	skipped := forecast.Count(matrix.StatusSkipped)
	if skipped > 0 {
		cells += fmt.Sprintf(" (%s to run, %s skipped)", human.Count(len(forecast.Rows)-skipped), human.Count(skipped))
		style = doc.Warning
	}
	var requests, estimate string
	budget := forecast.Budget
	for _, t := range forecast.Tuned {
		budget += t.Budget
	}
	switch {
	case budget > 0:
		requests = "a budget of " + human.Duration(budget)
	case forecast.Uncounted == 0:
		requests = human.Plural(forecast.Requests, "request")
	case forecast.Requests > 0:
		requests = "at least " + human.Plural(forecast.Requests, "request")
	}
	if forecast.Estimate > 0 {
		estimate = "about " + roughly(forecast.Estimate)
		if budget > 0 {
			estimate = "up to " + estimate + " in all"
		}
		if forecast.Pauses > 0 {
			estimate += " with " + roughly(forecast.Pauses) + " of pauses"
		}
		estimate = joinKnown(" ", estimate, forecast.Assumption)
	}
	return doc.Paragraph{Text: joinKnown(", ", cells, requests, estimate) + ".", Style: style}
}

func roughly(d time.Duration) string { return human.Duration(max(d.Round(time.Second), time.Second)) }
