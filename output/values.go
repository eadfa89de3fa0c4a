package output

import (
	"math"
	"strconv"
	"time"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

const (
	// atLeast marks a lower bound.
	atLeast = "≥"
	// exactDigits is the number of significant digits in results.csv.
	exactDigits = 6
)

var (
	// unmeasured is empty for programs and a dash for people.
	unmeasured   = doc.Cell{Display: "-", Style: doc.Muted}
	statusStyles = map[matrix.Status]doc.Style{
		matrix.StatusOK: doc.Good, matrix.StatusFailed: doc.Bad,
		matrix.StatusSkipped: doc.Warning, matrix.StatusPending: doc.Muted,
	}
)

// dataTable returns the columns as results.csv has them.
func dataTable(columns []matrix.Column, rows []matrix.Row) doc.Rows {
	return doc.Rows{Columns: dataColumns(columns), All: forEach(rows, func(row *matrix.Row) []doc.Cell { return dataCells(columns, row) })}
}

// forEach yields what convert makes of each item, when it is asked for.
func forEach[T, U any](items []T, convert func(*T) U) func(yield func(U) bool) {
	return func(yield func(U) bool) {
		for i := range items {
			if !yield(convert(&items[i])) {
				return
			}
		}
	}
}

// dataColumns returns the headers of the columns, and then the further ones.
func dataColumns(columns []matrix.Column, further ...string) []doc.Column {
	var headers []doc.Column
	for _, column := range columns {
		headers = append(headers, doc.Column{Name: column.Name})
	}
	for _, name := range further {
		headers = append(headers, doc.Column{Name: name})
	}
	return headers
}

func dataCells(columns []matrix.Column, row *matrix.Row) []doc.Cell {
	cells := make([]doc.Cell, len(columns))
	for i, column := range columns {
		cells[i] = dataCell(column, row)
	}
	return cells
}

func dataCell(column matrix.Column, row *matrix.Row) doc.Cell {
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

// metricCell returns an outcome column's number, for people and for programs.
func metricCell(column matrix.Column, row *matrix.Row) doc.Cell {
	value, known := column.Number(row)
	if !known {
		return unmeasured
	}
	cell := dataCell(column, row)
	cell.Display = human.Figure(value)
	if column.Kind == matrix.KindInteger || column.Name == colCapacity.Name && value == math.Trunc(value) {
		cell.Display = human.Count(int64(value))
	}
	return markBound(cell, isLowerBound(column, row))
}

func markBound(cell doc.Cell, lowerBound bool) doc.Cell {
	if lowerBound {
		cell.Display, cell.Style = atLeast+cell.Display, doc.Warning
	}
	return cell
}

// isLowerBound reports whether the row has a figure in the column, and the true one may be higher.
func isLowerBound(column matrix.Column, row *matrix.Row) bool {
	_, known := column.Number(row)
	if column.Name == colMBPerS.Name {
		column = colRPS
	}
	return known && compare.IsLowerBound(matrix.Metric(column.Name), row)
}

func isOK(row *matrix.Row) bool { return compare.StatusOf(row) == matrix.StatusOK }

// statusText is a row's status with its causes: "failed (server_workers, listen_overflow)".
func statusText(row *matrix.Row) string { return human.WithCodes(row.Status, row.Causes) }

func figureCell(value float64) doc.Cell {
	exact := strconv.FormatFloat(human.Round(value, exactDigits), 'f', -1, 64)
	return doc.Cell{Kind: doc.Number, Value: exact, Display: human.Figure(value)}
}

func countCell(n int64) doc.Cell {
	return doc.Cell{Kind: doc.Number, Value: strconv.FormatInt(n, 10), Display: human.Count(n)}
}

func millisecondsCell(d time.Duration) doc.Cell {
	return figureCell(float64(d) / float64(time.Millisecond))
}

func statusCell(row *matrix.Row) doc.Cell {
	if row.Status == "" {
		return unmeasured
	}
	return doc.Cell{Kind: doc.Text, Value: string(row.Status), Style: statusStyles[row.Status]}
}

// errorCount returns the number of failed requests, if the row tells.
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

func boolCell(value bool) doc.Cell { return doc.Cell{Kind: doc.Bool, Value: strconv.FormatBool(value)} }

func orNaN[T int64 | float64](m matrix.Measured[T]) float64 {
	if !m.Known {
		return math.NaN()
	}
	return float64(m.Value)
}
