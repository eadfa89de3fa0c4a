package doc

import (
	"slices"
	"strconv"
)

// HeatMap is a table in which the numbers of the Series columns are shaded by how many times
// worse than Best they are. The steps are the same in every map. A cell that holds no number gets no shade.
type HeatMap struct {
	Table         Table
	Best          float64
	LowerIsBetter bool
	// Caption says what Best is.
	Caption string
}

func (HeatMap) isBlock() {}

// heatSteps are the ratios at which the shades h0 to h7 of page.css begin.
var heatSteps = []float64{1, 1.1, 1.25, 1.5, 2, 4, 10, 100}

// Heat returns the numbers that a heat map of the table would shade.
func (t Table) Heat() []float64 {
	var values []float64
	for _, row := range t.Rows {
		for i, cell := range row {
			if value, ok := t.Columns[i].heat(cell); ok {
				values = append(values, value)
			}
		}
	}
	return values
}

func (c Column) heat(cell Cell) (float64, bool) {
	value, ok := cell.number()
	return value, ok && c.Role == Series && cell.Style != Bad
}

func (m *HeatMap) class(value float64) string {
	larger, smaller := m.Best, value
	if m.LowerIsBetter {
		larger, smaller = value, m.Best
	}
	shade := slices.IndexFunc(heatSteps[1:], func(step float64) bool { return larger <= smaller || larger < step*smaller })
	if shade < 0 {
		shade = len(heatSteps) - 1
	}
	return "h" + strconv.Itoa(shade)
}

func heatLegend() []legendEntry {
	legend := make([]legendEntry, len(heatSteps))
	for i, step := range heatSteps {
		legend[i] = legendEntry{"h" + strconv.Itoa(i), strconv.FormatFloat(step, 'f', -1, 64) + "×"}
	}
	return legend
}
