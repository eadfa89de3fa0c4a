package doc

import (
	"iter"
	"strconv"
	"strings"
)

// maxVisibleRows of a table are shown at first, since a browser takes seconds to
// lay out many more. page.css and page.tmpl have the number too.
const maxVisibleRows = 500

type htmlTable struct {
	Header []htmlCell
	// Rows are made as they are written, and Count is their number.
	Rows  iter.Seq[[]htmlCell]
	Count int
	Long  bool
}

type htmlCell struct {
	Class, Text string
	// Key is the exact number by which sort.js sorts. An empty key sorts last.
	Key    string
	HasKey bool
}

// newHTMLTable makes a sortable table, which is a heat map if shades is set.
func newHTMLTable(t Table, shades *HeatMap) *htmlTable {
	table := &htmlTable{Count: len(t.Rows), Long: len(t.Rows) > maxVisibleRows}
	for _, column := range t.Columns {
		// Right needs no class: most cells of a large table are numbers.
		table.Header = append(table.Header, htmlCell{Class: [...]string{Left: "l", Right: ""}[column.Align], Text: Clean(column.Name)})
	}
	table.Rows = func(yield func([]htmlCell) bool) {
		for _, row := range t.Rows {
			cells := make([]htmlCell, len(row))
			for i, cell := range row {
				class := cell.Style.Class()
				if value, ok := t.Columns[i].heat(cell); ok && shades != nil {
					class = shades.class(value)
				}
				cells[i] = htmlCell{Class: strings.TrimSpace(table.Header[i].Class + " " + class), Text: Clean(cell.Shown())}
				if _, ok := cell.number(); ok || cell.Kind == Null && cell.Display != "" {
					cells[i].Key, cells[i].HasKey = cell.Value, true
				}
			}
			if !yield(cells) {
				return
			}
		}
	}
	return table
}

func (c Cell) number() (float64, bool) {
	if c.Kind != Number {
		return 0, false
	}
	value, err := strconv.ParseFloat(c.Value, 64)
	return value, err == nil && drawable(value)
}
