package output

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/internal/present"
	"benchmatrix/matrix"
)

// gridReserve holds "≥99,999", "999,999" and "skipped".
const gridReserve = 7

var metricTitles = map[string]string{
	"rps":      "Requests per second",
	"mb_per_s": "MB per second",
	"p50_ms":   "Median latency (p50) in ms",
	"p99_ms":   "Tail latency (p99) in ms",
	"capacity": "Capacity",
}

// gridLine is one row of a grid: cells that differ only in their concurrency.
type gridLine struct {
	first *matrix.Row
	// each is the number of requests per connection, if that is what the cells
	// share. Otherwise it is 0, and they share their total.
	each  int64
	cells map[int]*matrix.Row
}

func gridView(result *matrix.Result, metric matrix.Column, format Format) present.Content {
	return present.Content{
		Data: func() doc.Table { return gridData(result, metric) },
		Document: func() doc.Document {
			names := present.NewNaming(result.Axes, result.Rows)
			grids := gridSection(result.Rows, names, metric)
			if format == FormatHTML {
				grids = shaded(grids)
			}
			return slices.Concat(names.Preface(), grids, closing(result))
		},
	}
}

func gridData(result *matrix.Result, metric matrix.Column) doc.Table {
	keys := slices.DeleteFunc(matrix.IdentityColumns(result.Axes), isConcurrency)
	levels := concurrencyLevels(result.Rows)
	t := doc.Table{Columns: present.DataColumns(keys)}
	for _, level := range levels {
		name := strconv.Itoa(level)
		if level == 0 {
			name = "unset"
		}
		t.Columns = append(t.Columns, doc.Column{Name: name})
	}
	for _, line := range gridLines(result.Rows, nil) {
		t.Rows = append(t.Rows, append(present.DataCells(keys, line.first), line.values(levels, metric)...))
	}
	return t
}

// gridSection has a grid for each matrix, since each has levels of its own.
func gridSection(rows []matrix.Row, names present.Naming, metric matrix.Column) doc.Document {
	title := cmp.Or(metricTitles[metric.Name], metric.Name)
	document := doc.Document{doc.Heading{Level: 2, Text: title + ", by concurrency"}}
	matrices := present.GroupRows(rows, func(*matrix.Row) bool { return true }, func(row *matrix.Row) string { return row.Matrix })
	for _, group := range matrices {
		own := make([]matrix.Row, len(group))
		for i, row := range group {
			own[i] = *row
		}
		ownNames := names.Within(own)
		if len(ownNames.Common) > 0 {
			document = append(document, doc.Heading{Level: 3, Text: strings.Join(ownNames.Common, ", ")})
		}
		document = append(document, gridTable(own, ownNames, metric))
	}
	shown := slices.DeleteFunc(slices.Clone(rows), func(row matrix.Row) bool { return !scores(&row) })
	return append(document, lowerBoundLegend(shown, metric)...)
}

func gridTable(rows []matrix.Row, names present.Naming, metric matrix.Column) doc.Table {
	lines := gridLines(rows, nil)
	if swept := gridLines(rows, perConnection(rows)); 2*len(swept) <= len(lines) {
		lines = sortSweeps(swept)
	}
	names.Varying = slices.DeleteFunc(slices.Clone(names.Varying), isConcurrency)
	keys, levels := names.KeyFields(rows), concurrencyLevels(rows)

	var t doc.Table
	for _, key := range keys {
		t.Columns = append(t.Columns, key.Column)
	}
	for _, level := range levels {
		t.Columns = append(t.Columns, doc.Column{
			Name: levelName(level, rows), Align: doc.Right, Role: doc.Series, Reserve: gridReserve,
		})
	}
	for _, line := range lines {
		cells := make([]doc.Cell, len(keys))
		for i, key := range keys {
			if cells[i] = key.Cell(line.first); key.Name == "requests" && line.each > 0 {
				cells[i] = doc.TextCell(human.Count(line.each) + " per connection")
			}
		}
		t.Rows = append(t.Rows, slices.Concat(cells, line.values(levels, metric)))
	}
	return t
}

func levelName(level int, rows []matrix.Row) string {
	switch {
	case level > 0:
		return human.Count(level)
	case present.AnyRow(rows, func(row *matrix.Row) bool { return row.Concurrency == 0 && row.Capacity.Known }):
		return "at capacity"
	default:
		return "unset"
	}
}

func isConcurrency(column matrix.Column) bool { return column.Name == "concurrency" }

func concurrencyLevels(rows []matrix.Row) []int {
	levels := map[int]bool{}
	for i := range rows {
		levels[rows[i].Concurrency] = true
	}
	return slices.Sorted(maps.Keys(levels))
}

// size is a cell's amount of load.
type size struct {
	requests    int64
	concurrency int
}

func sizeOf(row *matrix.Row) size { return size{row.Requests, row.Concurrency} }

// perConnection finds the sizes that have more in common with others by their
// requests per connection than by their total. A sweep in which the total grows
// with the concurrency is then one line, where it would be a diagonal.
func perConnection(rows []matrix.Row) map[size]int64 {
	each := map[size]int64{}
	for i := range rows {
		s := sizeOf(&rows[i])
		if each[s] = 0; s.concurrency > 0 && s.requests%int64(s.concurrency) == 0 {
			each[s] = s.requests / int64(s.concurrency)
		}
	}
	withTotal, withEach := map[int64]int{}, map[int64]int{}
	for s, n := range each {
		withTotal[s.requests]++
		withEach[n]++
	}
	maps.DeleteFunc(each, func(s size, n int64) bool { return withEach[n] <= withTotal[s.requests] })
	return each
}

func gridLines(rows []matrix.Row, each map[size]int64) []gridLine {
	var lines []gridLine
	places := map[string]int{}
	for i := range rows {
		row := &rows[i]
		n := each[sizeOf(row)]
		key := row.Key("concurrency")
		if n > 0 {
			key = strconv.FormatInt(n, 10) + row.Key("concurrency", "requests")
		}
		place, found := places[key]
		// A second row with the same identity gets a line too, and hides nothing.
		if !found || lines[place].cells[row.Concurrency] != nil {
			place, places[key] = len(lines), len(lines)
			lines = append(lines, gridLine{first: row, each: n, cells: map[int]*matrix.Row{}})
		}
		lines[place].cells[row.Concurrency] = row
	}
	return lines
}

// sortSweeps keeps the lines of one target and setting together: first those by
// requests per connection, then those by total.
func sortSweeps(lines []gridLine) []gridLine {
	ranks, order := map[*matrix.Row]int{}, map[string]int{}
	for _, line := range lines {
		key := line.first.Key("concurrency", "requests")
		if _, found := order[key]; !found {
			order[key] = len(order)
		}
		ranks[line.first] = order[key]
	}
	slices.SortStableFunc(lines, func(a, b gridLine) int {
		return cmp.Or(
			cmp.Compare(ranks[a.first], ranks[b.first]),
			cmp.Compare(min(b.each, 1), min(a.each, 1)),
			cmp.Compare(a.each, b.each),
			cmp.Compare(a.first.Requests, b.first.Requests),
		)
	})
	return lines
}

func (l gridLine) values(levels []int, metric matrix.Column) []doc.Cell {
	cells := make([]doc.Cell, len(levels))
	for i, level := range levels {
		if row := l.cells[level]; row != nil {
			cells[i] = gridCell(row, metric)
		}
	}
	return cells
}

// gridCell has no status column beside it, so a cell that is not ok shows its
// status in place of a figure. Error counts flatter nobody, and stay.
func gridCell(row *matrix.Row, metric matrix.Column) doc.Cell {
	cell := present.MetricCell(metric, row)
	switch {
	case scores(row):
		return cell
	case cell.Kind != doc.Null && slices.Contains(present.ErrorColumns, metric.Name):
		cell.Tone = present.StatusTones[row.Status]
		return cell
	default:
		return doc.Cell{Display: string(row.Status), Tone: present.StatusTones[row.Status]}
	}
}

// scores is also true in a table that was typed without a status column.
func scores(row *matrix.Row) bool { return row.Status == matrix.StatusOK || row.Status == "" }
