package output

import (
	"fmt"
	"strconv"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

const lastPercentile = 100

// percentileColumns are the percentiles that results.csv has too.
var percentileColumns = map[int]matrix.Column{0: colMin, 50: colP50, 90: colP90, 95: colP95, 99: colP99, 100: colMax}

func percentileCell(row *matrix.Row, p int) doc.Cell {
	if row.Detail != nil && p < len(row.Detail.Percentiles) {
		return millisecondsCell(row.Detail.Percentiles[p])
	}
	if column, found := percentileColumns[p]; found {
		return metricCell(column, row)
	}
	return unmeasured
}

func percentilesView(result *matrix.Result) content {
	return content{
		data: func() doc.Data { return percentilesData(result) },
		document: func() doc.Document {
			return append(percentilePlot(result, newNaming(result.Axes, result.Rows)),
				perCell(result, "only the percentiles 0, 50, 90, 95, 99 and 100 are known", percentilesSection)...)
		},
	}
}

// percentileRecord is a line of the CSV, after the identity columns and the status.
type percentileRecord struct {
	Percentile doc.Cell `csv:"percentile" json:"percentile"`
	Latency    doc.Cell `csv:"latency_ms" json:"latency_ms"`
}

func percentilesData(result *matrix.Result) doc.Data {
	columns := append(matrix.IdentityColumns(result.Axes), colStatus)
	return doc.Records[percentileRecord]{Lead: dataColumns(columns), All: func(yield func([]doc.Cell, percentileRecord) bool) {
		for i := range result.Rows {
			row := &result.Rows[i]
			lead := dataCells(columns, row)
			for p := range lastPercentile + 1 {
				if cell := percentileCell(row, p); cell.Kind != doc.Null && !yield(lead, percentileRecord{countCell(int64(p)), cell}) {
					return
				}
			}
		}
	}}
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
	names := newNaming(result.Axes, result.Rows)
	document := append(names.preface(), doc.Sections(forEach(result.Rows, func(row *matrix.Row) doc.Document {
		head := doc.Document{doc.Heading{Level: 2, Text: joinKnown(": ", names.title(row.Identity), statusText(row))}}
		if row.Note != "" {
			head = append(head, doc.Paragraph{Text: row.Note})
		}
		return append(head, section(row)...)
	})))
	bare := len(rowsWhere(result.Rows, func(row *matrix.Row) bool {
		return row.Detail == nil && row.Status != matrix.StatusSkipped && row.Status != matrix.StatusPending
	}))
	if bare > 0 {
		document = append(document, doc.Paragraph{Style: doc.Warning, Text: fmt.Sprintf(
			"For %s %s. A results.csv alone has no more: the rest comes from the journal.jsonl of a run folder.",
			human.Plural(bare, "cell"), lacking)})
	}
	return append(document, closing(result)...)
}
