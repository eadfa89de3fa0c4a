package output

import (
	"slices"
	"strconv"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/group"
	"benchmatrix/matrix"
)

// field is a column for people, with the way to fill it.
type field struct {
	doc.Column
	cell func(*matrix.Row) doc.Cell
}

// fieldTable makes a table of the rows. It leaves out the fields that no row has a value for.
func fieldTable(fields []field, rows []matrix.Row) doc.Table {
	fields = slices.DeleteFunc(slices.Clone(fields), func(f field) bool {
		return !anyRow(rows, func(row *matrix.Row) bool { return f.cell(row).Kind != doc.Null })
	})
	t := doc.Table{Columns: fieldColumns(fields)}
	for i := range rows {
		t.Rows = append(t.Rows, fieldCells(fields, &rows[i]))
	}
	return t
}

func (f field) optional(priority int) field {
	f.Role, f.Priority = doc.Optional, priority
	return f
}

func metricField(header string, column matrix.Column) field {
	return field{
		Column: doc.Column{Name: header, Align: doc.Right},
		cell:   func(row *matrix.Row) doc.Cell { return metricCell(column, row) },
	}
}

func percentCell(value float64) doc.Cell {
	cell := figureCell(value)
	if cell.Display = strconv.FormatFloat(value, 'f', 0, 64) + "%"; value > 0 && value < 1 {
		cell.Display = "<1%"
	}
	return cell
}

// groupRows gathers the wanted rows by key, in the order of first appearance.
func groupRows[K comparable](rows []matrix.Row, want func(*matrix.Row) bool, key func(*matrix.Row) K) [][]*matrix.Row {
	return group.By(rowsWhere(rows, want), key)
}

func rowsWhere(rows []matrix.Row, want func(*matrix.Row) bool) (wanted []*matrix.Row) {
	for i := range rows {
		if want(&rows[i]) {
			wanted = append(wanted, &rows[i])
		}
	}
	return wanted
}

// fieldColumns returns the columns of the fields, and then the further ones.
func fieldColumns(fields []field, further ...doc.Column) []doc.Column {
	var columns []doc.Column
	for _, f := range fields {
		columns = append(columns, f.Column)
	}
	return append(columns, further...)
}

// fieldCells returns the row's cells in the fields, and then the further ones.
func fieldCells(fields []field, row *matrix.Row, further ...doc.Cell) []doc.Cell {
	cells := make([]doc.Cell, 0, len(fields)+len(further))
	for _, f := range fields {
		cells = append(cells, f.cell(row))
	}
	return append(cells, further...)
}

func copyRows(rows []*matrix.Row) []matrix.Row {
	copies := make([]matrix.Row, len(rows))
	for i, row := range rows {
		copies[i] = *row
	}
	return copies
}

func everyRow(*matrix.Row) bool { return true }
