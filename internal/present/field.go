package present

import (
	"slices"
	"strconv"
	"strings"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/group"
	"benchmatrix/matrix"
)

// Field is a column for people, with the way to fill it.
type Field struct {
	doc.Column
	Cell func(*matrix.Row) doc.Cell
}

// FieldTable leaves out the fields that no row has a value for.
func FieldTable(fields []Field, rows []matrix.Row) doc.Table {
	t := doc.Table{Rows: make([][]doc.Cell, len(rows))}
	for _, f := range fields {
		if !AnyRow(rows, func(row *matrix.Row) bool { return f.Cell(row).Kind != doc.Null }) {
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
	f.Role, f.Worth = doc.Optional, worth
	return f
}

func MetricField(header, name string) Field {
	column := OutcomeColumn(name)
	return Field{
		Column: doc.Column{Name: header, Align: doc.Right},
		Cell:   func(row *matrix.Row) doc.Cell { return MetricCell(column, row) },
	}
}

func PercentCell(value float64) doc.Cell {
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
