package present

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

const (
	// AtLeast marks a lower bound.
	AtLeast = "≥"
	// exactDigits is as many as results.csv keeps.
	exactDigits = 6
)

var (
	Unmeasured  = doc.Cell{Display: "-", Tone: doc.Muted}
	StatusTones = map[matrix.Status]doc.Tone{
		matrix.StatusOK: doc.Good, matrix.StatusFailed: doc.Bad,
		matrix.StatusSkipped: doc.Warning, matrix.StatusPending: doc.Muted,
	}
	ErrorColumns = []string{"bad_status", "bad_body", "timeouts", "conn_errors"}
	fixedColumns = matrix.Columns(nil)
)

// OutcomeColumn returns a column whose name is known to be right.
func OutcomeColumn(name string) matrix.Column {
	return fixedColumns[slices.IndexFunc(fixedColumns, func(c matrix.Column) bool { return c.Name == name })]
}

func OutcomeColumns(names ...string) []matrix.Column {
	columns := make([]matrix.Column, len(names))
	for i, name := range names {
		columns[i] = OutcomeColumn(name)
	}
	return columns
}

// DataTable returns the columns as results.csv has them.
func DataTable(columns []matrix.Column, rows []matrix.Row) doc.Table {
	t := doc.Table{Columns: DataColumns(columns)}
	for i := range rows {
		t.Rows = append(t.Rows, DataCells(columns, &rows[i]))
	}
	return t
}

// DataColumns returns the headers of the columns, and then the further ones.
func DataColumns(columns []matrix.Column, further ...string) []doc.Column {
	var headers []doc.Column
	for _, column := range columns {
		headers = append(headers, doc.Column{Name: column.Name})
	}
	for _, name := range further {
		headers = append(headers, doc.Column{Name: name})
	}
	return headers
}

func DataCells(columns []matrix.Column, row *matrix.Row) []doc.Cell {
	cells := make([]doc.Cell, len(columns))
	for i, column := range columns {
		cells[i] = DataCell(column, row)
	}
	return cells
}

func DataCell(column matrix.Column, row *matrix.Row) doc.Cell {
	cell := doc.TextCell(column.Text(row))
	_, isNumber := column.Number(row)
	switch {
	case cell.Value == "" && column.Kind != matrix.KindText:
		cell.Kind = doc.Null
	case isNumber:
		cell.Kind = doc.Number
	case column.Kind == matrix.KindNumbers:
		cell.Kind = doc.Numbers
	case column.Kind != matrix.KindText && (cell.Value == "true" || cell.Value == "false"):
		cell.Kind = doc.Bool
	}
	return cell
}

// MetricCell returns an outcome column's number, for people and for programs.
func MetricCell(column matrix.Column, row *matrix.Row) doc.Cell {
	value, known := column.Number(row)
	if !known {
		return Unmeasured
	}
	cell := DataCell(column, row)
	cell.Display = Figure(value)
	if column.Kind == matrix.KindInteger || column.Name == "capacity" && value == math.Trunc(value) {
		cell.Display = human.Count(int64(value))
	}
	if IsLowerBound(column, row) {
		cell.Display, cell.Tone = AtLeast+cell.Display, doc.Warning
	}
	return cell
}

// IsLowerBound reports whether the true figure may be higher: the client ran out
// of CPU, or a search ended before its goal failed.
func IsLowerBound(column matrix.Column, row *matrix.Row) bool {
	_, known := column.Number(row)
	isRate := column.Name == "rps" || column.Name == "mb_per_s" || column.Name == "capacity"
	return known && (isRate && slices.Contains(row.Causes, matrix.CauseClientCPU) || column.Name == "capacity" && row.IsLowerBound())
}

func FigureCell(value float64) doc.Cell {
	exact := strconv.FormatFloat(human.Round(value, exactDigits), 'f', -1, 64)
	return doc.Cell{Kind: doc.Number, Value: exact, Display: Figure(value)}
}

func CountCell(n int64) doc.Cell {
	return doc.Cell{Kind: doc.Number, Value: strconv.FormatInt(n, 10), Display: human.Count(n)}
}

func MillisecondsCell(d time.Duration) doc.Cell {
	return FigureCell(float64(d) / float64(time.Millisecond))
}

func StatusCell(row *matrix.Row) doc.Cell {
	if row.Status == "" {
		return Unmeasured
	}
	return doc.Cell{Kind: doc.Text, Value: string(row.Status), Tone: StatusTones[row.Status]}
}

// Figure writes three digits, with trailing zeros so that a column reads evenly,
// and all digits before the point. It never rounds a value to 0.
func Figure(value float64) string {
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

// ErrorCount is not known if none of the error columns is.
func ErrorCount(row *matrix.Row) matrix.Measured[int64] {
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

func CausesText(row *matrix.Row) string {
	return strings.ReplaceAll(OutcomeColumn("cause").Text(row), " ", ", ")
}

func AnyRow(rows []matrix.Row, test func(*matrix.Row) bool) bool {
	for i := range rows {
		if test(&rows[i]) {
			return true
		}
	}
	return false
}

func AnyKnown(rows []matrix.Row, column matrix.Column) bool {
	return AnyRow(rows, func(row *matrix.Row) bool {
		_, known := column.Number(row)
		return known
	})
}
