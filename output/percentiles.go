package output

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"benchmatrix/internal/human"
	"benchmatrix/internal/present"
	"benchmatrix/internal/table"
	"benchmatrix/matrix"
)

const lastPercentile = 100

// percentileColumns are the percentiles that results.csv has too.
var percentileColumns = map[int]string{0: "min_ms", 50: "p50_ms", 90: "p90_ms", 95: "p95_ms", 99: "p99_ms", 100: "max_ms"}

func percentileCell(row *matrix.Row, p int) table.Cell {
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
		Data: func() table.Table { return percentilesData(result) },
		Document: func() table.Document {
			return append(percentilePlot(result, present.NewNaming(result.Axes, result.Rows)),
				perCell(result, "only the percentiles 0, 50, 90, 95, 99 and 100 are known", percentilesSection)...)
		},
	}
}

func percentilesData(result *matrix.Result) table.Table {
	columns := append(matrix.IdentityColumns(result.Axes), present.OutcomeColumn("status"))
	t := table.Table{Columns: present.DataColumns(columns, "percentile", "latency_ms")}
	for i := range result.Rows {
		row := &result.Rows[i]
		lead := present.DataCells(columns, row)
		for p := range lastPercentile + 1 {
			if cell := percentileCell(row, p); cell.Kind != table.Null {
				t.Rows = append(t.Rows, slices.Concat(lead, []table.Cell{present.CountCell(int64(p)), cell}))
			}
		}
	}
	return t
}

// percentilesSection sets the 101 values in lines of ten.
func percentilesSection(row *matrix.Row) table.Document {
	if row.Detail == nil || len(row.Detail.Percentiles) == 0 {
		return percentileLine(row, 0, 50, 90, 95, 99, 100)
	}
	const across = 10
	t := table.Table{Columns: []table.Column{{Name: "ms at", Role: table.Key}}}
	for offset := range across {
		t.Columns = append(t.Columns, table.Column{Name: "+" + strconv.Itoa(offset), Align: table.Right, Role: table.Series})
	}
	for start := 0; start <= lastPercentile; start += across {
		cells := make([]table.Cell, len(t.Columns))
		cells[0] = table.TextCell("p" + strconv.Itoa(start))
		for p := start; p < start+across && p <= lastPercentile; p++ {
			cells[1+p-start] = percentileCell(row, p)
		}
		t.Rows = append(t.Rows, cells)
	}
	return table.Document{t}
}

// percentileLine is a table of those of the percentiles that are known.
func percentileLine(row *matrix.Row, percentiles ...int) table.Document {
	t := table.Table{Columns: []table.Column{{Name: "percentile", Role: table.Key}}}
	cells := []table.Cell{table.TextCell("ms")}
	for _, p := range percentiles {
		if cell := percentileCell(row, p); cell.Kind != table.Null {
			t.Columns = append(t.Columns, table.Column{Name: strconv.Itoa(p) + "%", Align: table.Right, Role: table.Series})
			cells = append(cells, cell)
		}
	}
	if len(cells) == 1 {
		return nil
	}
	t.Rows = [][]table.Cell{cells}
	return table.Document{t}
}

// perCell is a document with a section for each cell. It says what is lacking
// when the journal is not at hand.
func perCell(result *matrix.Result, lacking string, section func(*matrix.Row) table.Document) table.Document {
	names := present.NewNaming(result.Axes, result.Rows)
	document := names.Preface()
	bare := 0
	for i := range result.Rows {
		row := &result.Rows[i]
		title := cmp.Or(names.Name(row), row.String())
		if outcome := verdict(row); outcome != "" {
			title += ": " + outcome
		}
		document = append(document, table.Heading{Level: 2, Text: title})
		if row.Note != "" {
			document = append(document, table.Paragraph{Text: row.Note})
		}
		document = append(document, section(row)...)
		if row.Detail == nil && row.Status != matrix.StatusSkipped && row.Status != matrix.StatusPending {
			bare++
		}
	}
	if bare > 0 {
		document = append(document, table.Paragraph{Tone: table.Warning, Text: fmt.Sprintf(
			"For %s %s. A results.csv alone has no more: the rest comes from the journal.jsonl of a run folder.",
			human.Plural(bare, "cell"), lacking)})
	}
	return append(document, closing(result)...)
}
