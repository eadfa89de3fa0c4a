package output

import (
	"slices"
	"strings"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/internal/present"
	"benchmatrix/matrix"
)

// closing ends each view: what was measured, and the summary.
func closing(result *matrix.Result) doc.Document {
	return append(caveats(result), summary(result))
}

// caveats says what a reader must know before trusting the figures.
func caveats(result *matrix.Result) doc.Document {
	run := result.Run
	if run == nil {
		return nil
	}
	var document doc.Document
	say := func(text string) { document = append(document, doc.Paragraph{Text: text, Tone: doc.Warning}) }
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

// summary is one line: "90 cells: 87 ok, 3 failed. 996,357 requests, 12 errors."
func summary(result *matrix.Result) doc.Paragraph {
	text, tone := human.Plural(len(result.Rows), "cell"), doc.Plain
	var counts []string
	for _, status := range []matrix.Status{matrix.StatusOK, matrix.StatusFailed, matrix.StatusSkipped, matrix.StatusPending} {
		if n := result.Count(status); n > 0 {
			counts = append(counts, human.Count(n)+" "+string(status))
			if tone != doc.Bad {
				tone = present.StatusTones[status]
			}
		}
	}
	if len(counts) > 0 {
		text += ": " + strings.Join(counts, ", ")
	}
	return doc.Paragraph{Text: text + "." + totals(result.Rows), Tone: tone}
}

// totals is empty unless every measured row has its count.
func totals(rows []matrix.Row) string {
	var sent, errors int64
	for i := range rows {
		if rows[i].RPS.Known && !rows[i].Sent.Known {
			return ""
		}
		sent += rows[i].Sent.Value
		errors += present.ErrorCount(&rows[i]).Value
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

func lowerBoundLegend(rows []matrix.Row, metrics ...matrix.Column) doc.Document {
	var client, search string
	for i := range rows {
		for _, metric := range metrics {
			switch row := &rows[i]; {
			case !present.IsLowerBound(metric, row):
			case slices.Contains(row.Causes, matrix.CauseClientCPU):
				client = "the client ran out of CPU, so the server may be faster"
			default:
				search = "the search ended before its goal failed"
			}
		}
	}
	if client == "" && search == "" {
		return nil
	}
	return doc.Document{doc.Paragraph{Text: present.AtLeast + " marks a lower bound: " + present.JoinKnown(", or ", client, search) + "."}}
}
