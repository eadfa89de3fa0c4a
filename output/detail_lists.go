package output

import (
	"fmt"
	"strconv"
	"strings"

	"benchmatrix/internal/human"
	"benchmatrix/internal/present"
	"benchmatrix/internal/table"
	"benchmatrix/matrix"
)

// maxFailedURLs are listed for people.
const maxFailedURLs = 20

func failedURLs(row *matrix.Row) table.Document {
	if row.Detail == nil || len(row.Detail.FailedURLs) == 0 {
		return nil
	}
	var list table.List
	urls := row.Detail.FailedURLs
	for _, url := range urls[:min(len(urls), maxFailedURLs)] {
		list.Items = append(list.Items, table.Item{Text: url.What + " (" + human.Count(url.Count) + ")"})
	}
	if more := len(urls) - maxFailedURLs; more > 0 {
		list.Items = append(list.Items, table.Item{Text: human.Count(more) + " more, which --format csv lists", Tone: table.Muted})
	}
	return table.Document{table.Heading{Level: 3, Text: "URLs that failed"}, list}
}

func failedURLsCell(row *matrix.Row) table.Cell {
	var urls []string
	if row.Detail != nil {
		for _, url := range row.Detail.FailedURLs {
			urls = append(urls, fmt.Sprintf("%s=%d", url.What, url.Count))
		}
	}
	return table.TextCell(strings.Join(urls, "; "))
}

func probes(row *matrix.Row) table.Document {
	if row.Detail == nil || len(row.Detail.Probes) == 0 {
		return nil
	}
	searched := "concurrency"
	if row.Concurrency > 0 {
		searched = "rate"
	}
	t := table.Table{Columns: []table.Column{
		{Name: "probe", Align: table.Right, Role: table.Key}, {Name: "repeat", Align: table.Right},
		{Name: searched, Align: table.Right}, {Name: "goal"}, {Name: "rps", Align: table.Right},
		{Name: "p50 ms", Align: table.Right}, {Name: "p99 ms", Align: table.Right}, {Name: "errors", Align: table.Right}, {Name: "cause"},
	}}
	all := row.Detail.Probes
	for i, probe := range all {
		measured := &matrix.Row{Outcome: probe.Outcome}
		repeat, value := table.Cell{}, present.FigureCell(probe.Value)
		if value.Display = human.Number(probe.Value); all[0].Repeat != all[len(all)-1].Repeat {
			repeat = present.CountCell(int64(probe.Repeat))
		}
		cells := []table.Cell{present.CountCell(int64(i + 1)), repeat, value, goalCell(probe)}
		for _, column := range present.OutcomeColumns("rps", "p50_ms", "p99_ms") {
			cells = append(cells, present.MetricCell(column, measured))
		}
		t.Rows = append(t.Rows, append(cells, errorsCell(measured), causeField().Cell(measured)))
	}
	return table.Document{table.Heading{Level: 3, Text: "Probes"}, t.WithoutBlankColumns()}
}

func goalCell(probe matrix.Probe) table.Cell {
	switch {
	case probe.Held:
		return table.Cell{Kind: table.Text, Value: "held", Tone: table.Good}
	case probe.Status == matrix.StatusSkipped:
		return table.Cell{Kind: table.Text, Value: "skipped", Tone: table.Warning}
	default:
		return table.Cell{Kind: table.Text, Value: "missed", Tone: table.Bad}
	}
}

func probesCell(row *matrix.Row) table.Cell {
	var words []string
	if row.Detail != nil {
		for _, probe := range row.Detail.Probes {
			words = append(words, strconv.FormatFloat(probe.Value, 'f', -1, 64)+"="+goalCell(probe).Value)
		}
	}
	return table.TextCell(strings.Join(words, " "))
}
