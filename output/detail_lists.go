package output

import (
	"fmt"
	"strconv"
	"strings"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// maxFailedURLs are listed for people.
const maxFailedURLs = 20

func failedURLs(row *matrix.Row) doc.Document {
	if row.Detail == nil || len(row.Detail.FailedURLs) == 0 {
		return nil
	}
	var list doc.List
	urls := row.Detail.FailedURLs
	for _, url := range urls[:min(len(urls), maxFailedURLs)] {
		list.Items = append(list.Items, doc.Item{Text: url.What + " (" + human.Count(url.Count) + ")"})
	}
	if more := len(urls) - maxFailedURLs; more > 0 {
		list.Items = append(list.Items, doc.Item{Text: human.Count(more) + " more, which --format csv lists", Style: doc.Muted})
	}
	return doc.Document{doc.Heading{Level: 3, Text: "URLs that failed"}, list}
}

func failedURLsCell(row *matrix.Row) doc.Cell {
	var urls []string
	if row.Detail != nil {
		for _, url := range row.Detail.FailedURLs {
			urls = append(urls, fmt.Sprintf("%s=%d", url.What, url.Count))
		}
	}
	return doc.TextCell(strings.Join(urls, "; "))
}

func probes(row *matrix.Row) doc.Document {
	if row.Detail == nil || len(row.Detail.Probes) == 0 {
		return nil
	}
	searched := "concurrency"
	if row.Concurrency > 0 {
		searched = "rate"
	}
	t := doc.Table{Columns: []doc.Column{
		{Name: "probe", Align: doc.Right, Role: doc.Key}, {Name: "repeat", Align: doc.Right},
		{Name: searched, Align: doc.Right}, {Name: "goal"}, {Name: "rps", Align: doc.Right},
		{Name: "p50 ms", Align: doc.Right}, {Name: "p99 ms", Align: doc.Right}, {Name: "errors", Align: doc.Right}, {Name: "cause"},
	}}
	all := row.Detail.Probes
	for i, probe := range all {
		measured := &matrix.Row{Outcome: probe.Outcome}
		var repeat doc.Cell
		if all[0].Repeat != all[len(all)-1].Repeat {
			repeat = countCell(int64(probe.Repeat))
		}
		cells := []doc.Cell{countCell(int64(i + 1)), repeat, valueCell(matrix.MetricCapacity, probe.Value), goalCell(probe)}
		for _, column := range []matrix.Column{colRPS, colP50, colP99} {
			cells = append(cells, metricCell(column, measured))
		}
		t.Rows = append(t.Rows, append(cells, errorsCell(measured), causeField().cell(measured)))
	}
	return doc.Document{doc.Heading{Level: 3, Text: "Probes"}, t.WithoutBlankColumns()}
}

func goalCell(probe matrix.Probe) doc.Cell {
	switch {
	case probe.Held:
		return doc.Cell{Kind: doc.Text, Value: "held", Style: doc.Good}
	case probe.Status == matrix.StatusSkipped:
		return doc.Cell{Kind: doc.Text, Value: "skipped", Style: doc.Warning}
	default:
		return doc.Cell{Kind: doc.Text, Value: "missed", Style: doc.Bad}
	}
}

func probesCell(row *matrix.Row) doc.Cell {
	var words []string
	if row.Detail != nil {
		for _, probe := range row.Detail.Probes {
			words = append(words, strconv.FormatFloat(probe.Value, 'f', -1, 64)+"="+goalCell(probe).Value)
		}
	}
	return doc.TextCell(strings.Join(words, " "))
}
