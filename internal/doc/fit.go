package doc

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"benchmatrix/internal/group"
)

// seriesInView is how many columns of a series must fit. Keys move into captions until they do.
const seriesInView = 4

// panel is a part of a table that fits the terminal.
type panel struct {
	Table
	// captions has, for each row, the keys that are not among the columns.
	captions []string
}

// fitter decides where the columns of a table go. It never shortens a value,
// so no number is cut and no two rows come to look alike.
type fitter struct {
	Table
	widths []int
	limit  int
}

func fit(t Table, limit int) iter.Seq[panel] {
	return func(yield func(panel) bool) {
		if t.empty() {
			return
		}
		f := fitter{Table: t, widths: t.widths(), limit: limit}
		keys, lifted := f.chooseKeys()
		for _, band := range f.bands(keys, f.addOptional(keys, t.having(Essential, Series))) {
			if !yield(f.panel(keys, lifted, band)) {
				return
			}
		}
	}
}

func (t Table) widths() []int {
	widths := make([]int, len(t.Columns))
	for i, column := range t.Columns {
		widths[i] = max(Width(Clean(column.Name)), 1)
		for _, row := range t.Rows {
			widths[i] = max(widths[i], Width(Clean(row[i].Shown())))
		}
	}
	return widths
}

func (f fitter) fits(columns ...[]int) bool {
	width := -len(gap)
	for _, i := range slices.Concat(columns...) {
		width += f.widths[i] + len(gap)
	}
	return width <= f.limit
}

// chooseKeys lifts keys out into captions until the rest leave room for the values.
func (f fitter) chooseKeys() (keys, lifted []int) {
	series := f.having(Series)
	slices.SortStableFunc(series, func(a, b int) int { return cmp.Compare(f.widths[b], f.widths[a]) })
	needed := append(f.having(Essential), series[:min(len(series), seriesInView)]...)

	keys = f.having(Key)
	// The best key to lift frees much room and needs few captions.
	gain := make([]float64, len(f.Columns))
	for _, key := range keys {
		values := map[string]bool{}
		for _, row := range f.Rows {
			values[row[key].Shown()] = true
		}
		gain[key] = float64(f.widths[key]+len(gap)) / float64(len(values))
	}
	for len(keys) > 0 && !f.fits(keys, needed) {
		best := slices.MaxFunc(keys, func(a, b int) int { return cmp.Compare(gain[a], gain[b]) })
		keys = slices.DeleteFunc(keys, func(key int) bool { return key == best })
		lifted = append(lifted, best)
	}
	slices.Sort(lifted)
	return keys, lifted
}

func (f fitter) addOptional(keys, values []int) []int {
	optional := f.having(Optional)
	slices.SortStableFunc(optional, func(a, b int) int { return cmp.Compare(f.Columns[b].Priority, f.Columns[a].Priority) })
	for _, i := range optional {
		if f.fits(keys, values, []int{i}) {
			values = append(values, i)
		}
	}
	slices.Sort(values)
	return values
}

// bands splits the values into as few runs as fit beside the keys, of like length.
func (f fitter) bands(keys, values []int) [][]int {
	split := func(maxColumns int) [][]int {
		bands := [][]int{nil}
		for _, i := range values {
			if last := bands[len(bands)-1]; len(last) > 0 && (len(last) == maxColumns || !f.fits(keys, last, []int{i})) {
				bands = append(bands, nil)
			}
			bands[len(bands)-1] = append(bands[len(bands)-1], i)
		}
		return bands
	}
	greedy := split(len(values))
	if even := split((len(values) + len(greedy) - 1) / len(greedy)); len(even) == len(greedy) {
		return even
	}
	return greedy
}

// panel gathers the rows under their captions. It leaves out a row that has
// nothing in this band but has something in another.
func (f fitter) panel(keys, lifted, band []int) panel {
	blank := func(row []Cell, columns []int) bool {
		return !slices.ContainsFunc(columns, func(i int) bool { return row[i].Shown() != "" })
	}
	values := f.having(Essential, Series)
	rows := slices.DeleteFunc(slices.Clone(f.Rows), func(row []Cell) bool { return blank(row, band) && !blank(row, values) })
	caption := func(row []Cell) string { return f.caption(row, lifted) }
	p := panel{Table: Table{Columns: f.Columns}}
	if !f.Sorted {
		rows = slices.Concat(group.By(rows, caption)...)
	}
	for _, row := range rows {
		p.Rows, p.captions = append(p.Rows, row), append(p.captions, caption(row))
	}
	p.Table = p.pick(slices.Sorted(slices.Values(slices.Concat(keys, band))))
	return p
}

func (f fitter) caption(row []Cell, lifted []int) string {
	parts := make([]string, len(lifted))
	for i, key := range lifted {
		parts[i] = f.Columns[key].Name + ": " + row[key].Shown()
	}
	return strings.Join(parts, ", ")
}
