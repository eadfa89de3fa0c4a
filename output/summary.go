package output

import (
	"slices"
	"strings"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// noMatch stands in for a diff or a history that a filter has left empty.
var noMatch = doc.Paragraph{Text: "No cell matches the filter.", Style: doc.Strong}

// closing ends each view: what was measured, and the counts.
func closing(result *matrix.Result) doc.Document {
	return slices.Concat(raceCaveat(result), caveats(result), doc.Document{countsLine(result)})
}

// caveats says what a reader must know before trusting the figures.
func caveats(result *matrix.Result) doc.Document {
	run := result.Run
	if run == nil {
		return nil
	}
	var document doc.Document
	say := func(text string) { document = append(document, doc.Paragraph{Text: text, Style: doc.Warning}) }
	if slices.ContainsFunc(run.Servers, func(server matrix.ServerInfo) bool { return server.BuiltIn }) {
		if slices.ContainsFunc(run.Servers, func(server matrix.ServerInfo) bool { return !server.BuiltIn }) {
			say("Targets with no address of their own measured benchmatrix's built-in server.")
		} else {
			say("This measured benchmatrix's built-in server. Set base_url or --base-url to measure your own.")
		}
	}
	if run.Finished.IsZero() && !run.Started.IsZero() {
		say("The run has not reached its end: run --resume measures the rest.")
	}
	if len(run.Only) > 0 {
		say("This run measured a part of its file: --only " + strings.Join(run.Only, " --only ") + ".")
	}
	return document
}

// countsLine sums a result up: "90 cells: 87 ok, 3 failed. 996,357 requests, 12 errors."
func countsLine(result *matrix.Result) doc.Paragraph {
	counts, style := statusCounts(result, matrix.StatusOK, matrix.StatusFailed, matrix.StatusSkipped, matrix.StatusPending)
	text := joinKnown(": ", human.Plural(len(result.Rows), "cell"), strings.Join(counts, ", "))
	if ordinary, raced := compare.SplitRaced(result); raced != nil {
		_, style = statusCounts(ordinary, matrix.StatusFailed, matrix.StatusSkipped)
		if raced.Count(matrix.StatusFailed) > 0 {
			text += " (a tuning's candidates may fail)"
		}
	}
	return doc.Paragraph{Text: text + "." + totals(result.Rows), Style: style}
}

// statusCounts counts the statuses that occur. The style is that of a failure, or else of the last.
func statusCounts(result *matrix.Result, statuses ...matrix.Status) (counts []string, style doc.Style) {
	for _, status := range statuses {
		if n := result.Count(status); n > 0 {
			counts = append(counts, human.Count(n)+" "+string(status))
			if style != doc.Bad {
				style = statusStyles[status]
			}
		}
	}
	return counts, style
}

// totals is empty unless every measured row has its count.
func totals(rows []matrix.Row) string {
	var sent, errors int64
	for i := range rows {
		if rows[i].RPS.Known && !rows[i].Sent.Known {
			return ""
		}
		sent += rows[i].Sent.Value
		errors += errorCount(&rows[i]).Value
	}
	switch {
	case sent == 0:
		return ""
	case errors == 0:
		return " " + human.Plural(sent, "request") + "."
	default:
		return " " + human.Plural(sent, "request") + ", " + human.Plural(errors, "error") + "."
	}
}

// lowerBoundLegend explains the mark, if any of the rows has it in one of the metrics.
func lowerBoundLegend(rows []*matrix.Row, metrics ...matrix.Column) doc.Document {
	var client, search string
	for _, row := range rows {
		for _, metric := range metrics {
			switch {
			case !isLowerBound(metric, row):
			case compare.ClientLimited(row):
				client = "the client ran out of CPU or was paused, so the server may be faster"
			default:
				search = "the search ended before its goal failed"
			}
		}
	}
	if client == "" && search == "" {
		return nil
	}
	return doc.Document{doc.Paragraph{Text: atLeast + " marks a lower bound: " + joinKnown(", or ", client, search) + "."}}
}
