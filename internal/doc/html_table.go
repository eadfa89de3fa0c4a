package doc

import (
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"benchmatrix/internal/human"
)

// maxVisibleRows of a table are shown at first, since a browser takes seconds to
// lay out many more. page.css and page.tmpl have the number too.
const maxVisibleRows = 500

// shadeClasses are the shades of a heat map in page.css, the palest first.
var shadeClasses = []string{"h0", "h1", "h2", "h3", "h4", "h5", "h6", "h7"}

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
func newHTMLTable(t Table, shades *shadeScale) *htmlTable {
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

// heat returns the number by which a heat map shades the cell, if it does.
func (c Column) heat(cell Cell) (float64, bool) {
	value, ok := cell.number()
	return value, ok && c.Role == Series && cell.Style != Bad
}

// shadeScale maps the numbers of a heat map to its shades.
type shadeScale struct {
	scale
	// Low and High label the ends of the legend.
	Low, High string
	Classes   []string
}

// newShadeScale returns nil if the table has no number to shade.
func newShadeScale(t Table) *shadeScale {
	var values []float64
	for _, row := range t.Rows {
		for i, cell := range row {
			if value, ok := t.Columns[i].heat(cell); ok {
				values = append(values, value)
			}
		}
	}
	if len(values) == 0 {
		return nil
	}
	low, high := slices.Min(values), slices.Max(values)
	// Starting at 0 keeps similar cells alike, but would leave most of a wide range pale.
	if low > 0 && high > 30*low {
		return &shadeScale{scale{log: true, min: math.Log10(low), max: math.Log10(high)}, human.Figure(low), human.Figure(high) + " (logarithmic)", shadeClasses}
	}
	return &shadeScale{scale{min: min(low, 0), max: high}, human.Figure(min(low, 0)), human.Figure(high), shadeClasses}
}

func (s *shadeScale) class(value float64) string {
	return s.Classes[min(int(s.share(value)*float64(len(s.Classes))), len(s.Classes)-1)]
}
