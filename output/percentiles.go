package output

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/internal/present"
	"benchmatrix/matrix"
)

const lastPercentile = 100

// percentileColumns are the percentiles that results.csv has too.
var percentileColumns = map[int]string{0: "min_ms", 50: "p50_ms", 90: "p90_ms", 95: "p95_ms", 99: "p99_ms", 100: "max_ms"}

func percentileCell(row *matrix.Row, p int) doc.Cell {
	if row.Detail != nil && p < len(row.Detail.Percentiles) {
		return present.MillisecondsCell(row.Detail.Percentiles[p])
	}
	if name, found := percentileColumns[p]; found {
		return present.MetricCell(present.OutcomeColumn(name), row)
	}
	return present.Unmeasured
}

func percentilesView(result *matrix.Result) present.Content {
	return present.Content{
		Data: func() doc.Table { return percentilesData(result) },
		Document: func() doc.Document {
			return append(percentilePlot(result, present.NewNaming(result.Axes, result.Rows)),
				perCell(result, "only the percentiles 0, 50, 90, 95, 99 and 100 are known", percentilesSection)...)
		},
	}
}

func percentilesData(result *matrix.Result) doc.Table {
	columns := append(matrix.IdentityColumns(result.Axes), present.OutcomeColumn("status"))
	t := doc.Table{Columns: present.DataColumns(columns, "percentile", "latency_ms")}
	for i := range result.Rows {
		row := &result.Rows[i]
		lead := present.DataCells(columns, row)
		for p := range lastPercentile + 1 {
			if cell := percentileCell(row, p); cell.Kind != doc.Null {
				t.Rows = append(t.Rows, slices.Concat(lead, []doc.Cell{present.CountCell(int64(p)), cell}))
			}
		}
	}
	return t
}

// percentilesSection sets the 101 values in lines of ten.
func percentilesSection(row *matrix.Row) doc.Document {
	if row.Detail == nil || len(row.Detail.Percentiles) == 0 {
		return percentileLine(row, 0, 50, 90, 95, 99, 100)
	}
	const across = 10
	t := doc.Table{Columns: []doc.Column{{Name: "ms at", Role: doc.Key}}}
	for offset := range across {
		t.Columns = append(t.Columns, doc.Column{Name: "+" + strconv.Itoa(offset), Align: doc.Right, Role: doc.Series})
	}
	for start := 0; start <= lastPercentile; start += across {
		cells := make([]doc.Cell, len(t.Columns))
		cells[0] = doc.TextCell("p" + strconv.Itoa(start))
		for p := start; p < start+across && p <= lastPercentile; p++ {
			cells[1+p-start] = percentileCell(row, p)
		}
		t.Rows = append(t.Rows, cells)
	}
	return doc.Document{t}
}

// percentileLine is a table of those of the percentiles that are known.
func percentileLine(row *matrix.Row, percentiles ...int) doc.Document {
	t := doc.Table{Columns: []doc.Column{{Name: "percentile", Role: doc.Key}}}
	cells := []doc.Cell{doc.TextCell("ms")}
	for _, p := range percentiles {
		if cell := percentileCell(row, p); cell.Kind != doc.Null {
			t.Columns = append(t.Columns, doc.Column{Name: strconv.Itoa(p) + "%", Align: doc.Right, Role: doc.Series})
			cells = append(cells, cell)
		}
	}
	if len(cells) == 1 {
		return nil
	}
	t.Rows = [][]doc.Cell{cells}
	return doc.Document{t}
}

// perCell is a document with a section for each cell. It says what is lacking
// when the journal is not at hand.
func perCell(result *matrix.Result, lacking string, section func(*matrix.Row) doc.Document) doc.Document {
	names := present.NewNaming(result.Axes, result.Rows)
	document := names.Preface()
	bare := 0
	for i := range result.Rows {
		row := &result.Rows[i]
		title := cmp.Or(names.Name(row), row.String())
		if outcome := verdict(row); outcome != "" {
			title += ": " + outcome
		}
		document = append(document, doc.Heading{Level: 2, Text: title})
		if row.Note != "" {
			document = append(document, doc.Paragraph{Text: row.Note})
		}
		document = append(document, section(row)...)
		if row.Detail == nil && row.Status != matrix.StatusSkipped && row.Status != matrix.StatusPending {
			bare++
		}
	}
	if bare > 0 {
		document = append(document, doc.Paragraph{Tone: doc.Warning, Text: fmt.Sprintf(
			"For %s %s. A results.csv alone has no more: the rest comes from the journal.jsonl of a run folder.",
			human.Plural(bare, "cell"), lacking)})
	}
	return append(document, closing(result)...)
}
