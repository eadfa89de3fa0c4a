package present

import (
	"slices"
	"strconv"
	"strings"

	"benchmatrix/internal/group"
	"benchmatrix/internal/table"
	"benchmatrix/matrix"
)

// Field is a column for people, with the way to fill it.
type Field struct {
	table.Column
	Cell func(*matrix.Row) table.Cell
}

// FieldTable leaves out the fields that no row has a value for.
func FieldTable(fields []Field, rows []matrix.Row) table.Table {
	t := table.Table{Rows: make([][]table.Cell, len(rows))}
	for _, f := range fields {
		if !AnyRow(rows, func(row *matrix.Row) bool { return f.Cell(row).Kind != table.Null }) {
			continue
		}
		t.Columns = append(t.Columns, f.Column)
		for i := range rows {
			t.Rows[i] = append(t.Rows[i], f.Cell(&rows[i]))
		}
	}
	return t
}

func (f Field) Optional(worth int) Field {
	f.Role, f.Worth = table.Optional, worth
	return f
}

func MetricField(header, name string) Field {
	column := OutcomeColumn(name)
	return Field{
		Column: table.Column{Name: header, Align: table.Right},
		Cell:   func(row *matrix.Row) table.Cell { return MetricCell(column, row) },
	}
}

func PercentCell(value float64) table.Cell {
	cell := FigureCell(value)
	if cell.Display = strconv.FormatFloat(value, 'f', 0, 64) + "%"; value > 0 && value < 1 {
		cell.Display = "<1%"
	}
	return cell
}

// GroupRows gathers the wanted rows by key, in the order of first appearance.
func GroupRows(rows []matrix.Row, want func(*matrix.Row) bool, key func(*matrix.Row) string) [][]*matrix.Row {
	var wanted []*matrix.Row
	for i := range rows {
		if want(&rows[i]) {
			wanted = append(wanted, &rows[i])
		}
	}
	return group.By(wanted, key)
}

// JoinKnown joins the parts that are not empty.
func JoinKnown(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
