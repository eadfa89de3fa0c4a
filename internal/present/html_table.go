package present

import (
	"math"
	"slices"
	"strconv"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
)

// page.css has both numbers too.
const (
	shades = 8
	// firstRows of a long table are shown at first, since laying out all takes a browser seconds.
	firstRows = 500
)

// table writes a sortable table. shade, if set, gives the class of each number in a series.
func (p *page) table(t doc.Table, shade func(float64) string) {
	if len(t.Rows) == 0 || len(t.Columns) == 0 {
		return
	}
	class := "scroll"
	if len(t.Rows) > firstRows {
		class += " long"
		p.printf("<p class=\"caption\">The first %d rows are shown; sorting takes in all. <button class=\"all\">Show all %s</button></p>\n",
			firstRows, human.Count(len(t.Rows)))
	}
	p.printf("<div class=%q tabindex=\"0\"><table>\n<thead><tr>", class)
	for _, column := range t.Columns {
		name := escape(column.Name)
		if len(t.Rows) > 1 {
			name = "<button>" + name + "</button>"
		}
		p.printf("<th%s>%s</th>", classes(alignName(column)), name)
	}
	p.WriteString("</tr></thead>\n<tbody>\n")
	for _, row := range t.Rows {
		p.WriteString("<tr>")
		for i, cell := range row {
			p.cell(t.Columns[i], cell, shade)
		}
		p.WriteString("</tr>\n")
	}
	p.WriteString("</tbody></table></div>\n")
}

// alignName is empty for the right, where most cells of a large table are.
func alignName(column doc.Column) string {
	if column.Align == doc.Left {
		return "l"
	}
	return ""
}

// cell has the exact number in data-v, by which sort.js sorts. It is empty for no value.
func (p *page) cell(column doc.Column, cell doc.Cell, shade func(float64) string) {
	look, key := toneName(cell.Tone), ""
	if value, ok := cellNumber(cell); ok {
		key = ` data-v="` + escape(cell.Value) + `"`
		if shade != nil && column.Role == doc.Series && cell.Tone != doc.Bad {
			look = shade(value)
		}
	} else if cell.Kind == doc.Null && cell.Display != "" {
		key = " data-v"
	}
	p.printf("<td%s%s>%s</td>", classes(alignName(column), look), key, escape(cell.Shown()))
}

func cellNumber(cell doc.Cell) (float64, bool) {
	if cell.Kind != doc.Number {
		return 0, false
	}
	value, err := strconv.ParseFloat(cell.Value, 64)
	return value, err == nil && !math.IsNaN(value) && !math.IsInf(value, 0)
}

func (p *page) heatMap(heat doc.HeatMap) {
	var values []float64
	for _, row := range heat.Table.Rows {
		for i, cell := range row {
			if value, ok := cellNumber(cell); ok && heat.Table.Columns[i].Role == doc.Series && cell.Tone != doc.Bad {
				values = append(values, value)
			}
		}
	}
	var inner page
	if len(values) == 0 {
		inner.table(heat.Table, nil)
		p.figure("heat", heat.Title, "", inner.String(), "", heat.Caption)
		return
	}
	low, high := slices.Min(values), slices.Max(values)
	// From 0, so that cells which hardly differ look alike; by ratio where that would leave most of them pale.
	from, spacing, position := min(low, 0), "", func(value float64) float64 { return value }
	if low > 0 && high > 30*low {
		from, spacing, position = low, " (logarithmic)", math.Log
	}
	inner.table(heat.Table, func(value float64) string {
		if high == from {
			return "h0"
		}
		share := (position(value) - position(from)) / (position(high) - position(from))
		return "h" + strconv.Itoa(min(max(int(share*shades), 0), shades-1))
	})
	p.figure("heat", heat.Title, "", inner.String(), shadeLegend(Figure(from), Figure(high)+spacing), heat.Caption)
}

func shadeLegend(low, high string) string {
	var p page
	p.printf(`<p class="legend shades">%s `, escape(low))
	for shade := range shades {
		p.printf(`<i class="h%d"></i>`, shade)
	}
	p.printf(" %s</p>\n", escape(high))
	return p.String()
}
