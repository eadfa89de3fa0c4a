package output

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"benchmatrix/internal/human"
	"benchmatrix/internal/table"
	"benchmatrix/matrix"
)

const (
	// atLeast marks a figure that the client's own CPU held down.
	atLeast = "≥"
	// exactDigits is as many as results.csv keeps.
	exactDigits = 6
)

var (
	unmeasured  = table.Cell{Display: "-", Tone: table.Muted}
	statusTones = map[matrix.Status]table.Tone{
		matrix.StatusOK: table.Good, matrix.StatusFailed: table.Bad,
		matrix.StatusSkipped: table.Warning, matrix.StatusPending: table.Muted,
	}
	errorColumns = []string{"bad_status", "bad_body", "timeouts", "conn_errors"}
	fixedColumns = matrix.Columns(nil)
)

// outcomeColumn returns a column whose name is known to be right.
func outcomeColumn(name string) matrix.Column {
	return fixedColumns[slices.IndexFunc(fixedColumns, func(c matrix.Column) bool { return c.Name == name })]
}

func outcomeColumns(names ...string) []matrix.Column {
	columns := make([]matrix.Column, len(names))
	for i, name := range names {
		columns[i] = outcomeColumn(name)
	}
	return columns
}

// dataTable returns the columns as results.csv has them.
func dataTable(columns []matrix.Column, rows []matrix.Row) table.Table {
	t := table.Table{Columns: dataColumns(columns)}
	for i := range rows {
		t.Rows = append(t.Rows, dataCells(columns, &rows[i]))
	}
	return t
}

// dataColumns returns the headers of the columns, and then the further ones.
func dataColumns(columns []matrix.Column, further ...string) []table.Column {
	var headers []table.Column
	for _, column := range columns {
		headers = append(headers, table.Column{Name: column.Name})
	}
	for _, name := range further {
		headers = append(headers, table.Column{Name: name})
	}
	return headers
}

func dataCells(columns []matrix.Column, row *matrix.Row) []table.Cell {
	cells := make([]table.Cell, len(columns))
	for i, column := range columns {
		cells[i] = dataCell(column, row)
	}
	return cells
}

func dataCell(column matrix.Column, row *matrix.Row) table.Cell {
	cell := table.TextCell(column.Text(row))
	_, isNumber := column.Number(row)
	switch {
	case cell.Value == "" && column.Kind != matrix.KindText:
		cell.Kind = table.Null
	case isNumber:
		cell.Kind = table.Number
	case column.Kind == matrix.KindNumbers:
		cell.Kind = table.Numbers
	case column.Kind != matrix.KindText && (cell.Value == "true" || cell.Value == "false"):
		cell.Kind = table.Bool
	}
	return cell
}

// metricCell returns an outcome column's number, for people and for programs.
func metricCell(column matrix.Column, row *matrix.Row) table.Cell {
	value, known := column.Number(row)
	if !known {
		return unmeasured
	}
	cell := dataCell(column, row)
	cell.Display = figure(value)
	if column.Kind == matrix.KindInteger || column.Name == "capacity" && value == math.Trunc(value) {
		cell.Display = human.Count(int64(value))
	}
	if isLowerBound(column, row) {
		cell.Display, cell.Tone = atLeast+cell.Display, table.Warning
	}
	return cell
}

func isLowerBound(column matrix.Column, row *matrix.Row) bool {
	_, known := column.Number(row)
	isRate := column.Name == "rps" || column.Name == "mb_per_s" || column.Name == "capacity"
	return known && isRate && slices.Contains(row.Causes, matrix.CauseClientCPU)
}

func figureCell(value float64) table.Cell {
	exact := strconv.FormatFloat(human.Round(value, exactDigits), 'f', -1, 64)
	return table.Cell{Kind: table.Number, Value: exact, Display: figure(value)}
}

func countCell(n int64) table.Cell {
	return table.Cell{Kind: table.Number, Value: strconv.FormatInt(n, 10), Display: human.Count(n)}
}

func millisecondsCell(d time.Duration) table.Cell {
	return figureCell(float64(d) / float64(time.Millisecond))
}

func statusCell(row *matrix.Row) table.Cell {
	if row.Status == "" {
		return unmeasured
	}
	return table.Cell{Kind: table.Text, Value: string(row.Status), Tone: statusTones[row.Status]}
}

// figure writes three digits, with trailing zeros so that a column reads evenly,
// and all digits before the point. It never rounds a value to 0.
func figure(value float64) string {
	switch size := math.Abs(human.Round(value, 3)); {
	case size == 0 || size >= 100:
		return human.Number(value)
	case size >= 10:
		return strconv.FormatFloat(value, 'f', 1, 64)
	case size >= 1:
		return strconv.FormatFloat(value, 'f', 2, 64)
	case size >= 0.001:
		return strconv.FormatFloat(value, 'f', 3, 64)
	default:
		return human.Number(human.Round(value, 1))
	}
}

// errorCount is not known if none of the error columns is.
func errorCount(row *matrix.Row) matrix.Measured[int64] {
	var total matrix.Measured[int64]
	for _, count := range []matrix.Measured[int64]{row.BadStatus, row.BadBody, row.Timeouts, row.ConnErrors} {
		if count.Known {
			total = matrix.Known(total.Value + count.Value)
		}
	}
	if !total.Known && row.Sent.Known && row.OK.Known {
		return matrix.Known(row.Sent.Value - row.OK.Value)
	}
	return total
}

func causesText(row *matrix.Row) string {
	return strings.ReplaceAll(outcomeColumn("cause").Text(row), " ", ", ")
}

func anyRow(rows []matrix.Row, test func(*matrix.Row) bool) bool {
	for i := range rows {
		if test(&rows[i]) {
			return true
		}
	}
	return false
}

func anyKnown(rows []matrix.Row, column matrix.Column) bool {
	return anyRow(rows, func(row *matrix.Row) bool {
		_, known := column.Number(row)
		return known
	})
}
