package output

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/group"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// gridReserve holds "≥99,999", "999,999" and "skipped".
const gridReserve = 7

// A grid has a place for each line at each level. Where it has more than maxPlacesPerCell for each
// cell, people get a list beyond maxShownPlaces, and programs an error beyond maxDataPlaces.
const (
	maxPlacesPerCell = 20
	maxShownPlaces   = 2_000
	maxDataPlaces    = 1_000_000
	// maxShownLevels is the widest grid for people.
	maxShownLevels = 200
)

var metricTitles = map[string]string{
	colRPS.Name:      "Requests per second",
	colMBPerS.Name:   "MB per second",
	colP50.Name:      "Median latency (p50) in ms",
	colP99.Name:      "Tail latency (p99) in ms",
	colCapacity.Name: "Capacity",
}

// gridLine is one row of a grid: cells that differ only in their concurrency.
type gridLine struct {
	first *matrix.Row
	// each is the number of requests per connection, if that is what the cells
	// share. Otherwise it is 0, and they share their total.
	each  int64
	cells map[int]*matrix.Row
}

func gridView(result *matrix.Result, metric matrix.Column, format Format) content {
	return content{
		data: func() doc.Data { return gridData(result, metric) },
		checkData: func() error {
			lines, levels := len(gridLines(result.Rows, nil)), len(concurrencyLevels(result.Rows))
			if lines*levels > max(maxDataPlaces, maxPlacesPerCell*len(result.Rows)) {
				return fmt.Errorf("a grid of %s and %s would be nearly all blanks: use --view cells, or pick fewer cells with --only",
					human.Plural(lines, "row"), human.Plural(levels, "level"))
			}
			return nil
		},
		document: func() doc.Document {
			names := newNaming(result.Axes, result.Rows)
			grids := gridSection(result.Rows, names, metric)
			if format == FormatHTML && !compare.IsTuned(result) {
				grids = shaded(grids, metric)
			}
			return slices.Concat(names.preface(), grids, closing(result))
		},
	}
}

func gridData(result *matrix.Result, metric matrix.Column) doc.Rows {
	keys := without(matrix.IdentityColumns(result.Axes), colConcurrency)
	levels := concurrencyLevels(result.Rows)
	t := doc.Rows{Columns: dataColumns(keys)}
	for _, level := range levels {
		name := strconv.Itoa(level)
		if level == 0 {
			name = "unset"
		}
		t.Columns = append(t.Columns, doc.Column{Name: name})
	}
	t.All = forEach(gridLines(result.Rows, nil), func(line *gridLine) []doc.Cell {
		return append(dataCells(keys, line.first), line.values(levels, metric)...)
	})
	return t
}

// gridSection has a grid for each matrix, since each has levels of its own.
func gridSection(rows []matrix.Row, names naming, metric matrix.Column) doc.Document {
	title := cmp.Or(metricTitles[metric.Name], metric.Name)
	document := doc.Document{doc.Heading{Level: 2, Text: title + ", by concurrency"}}
	for _, ofMatrix := range groupRows(rows, everyRow, func(row *matrix.Row) string { return row.Matrix }) {
		own := rows
		if len(ofMatrix) < len(rows) {
			own = copyRows(ofMatrix)
		}
		ownNames := names.within(own)
		if len(ownNames.common) > 0 {
			document = append(document, doc.Heading{Level: 3, Text: strings.Join(ownNames.common, ", ")})
		}
		document = append(document, gridTable(own, ownNames, metric))
	}
	document = append(document, lowerBoundLegend(rowsWhere(rows, isOK), metric)...)
	if anyRow(rows, func(row *matrix.Row) bool { return isDoubtful(row, metric) }) {
		document = append(document, doc.Paragraph{Text: doubtful + " marks a figure that does not show the server at that concurrency: " +
			"under half of the connections had a request in flight, or the client was the limit."})
	}
	return document
}

func gridTable(rows []matrix.Row, names naming, metric matrix.Column) doc.Table {
	lines := gridLines(rows, nil)
	if swept := gridLines(rows, perConnection(rows)); 2*len(swept) <= len(lines) {
		lines = sortSweeps(swept)
	}
	levels := concurrencyLevels(rows)
	if len(levels) > maxShownLevels || len(lines)*len(levels) > max(maxShownPlaces, maxPlacesPerCell*len(rows)) {
		return gridList(rows, names, metric)
	}
	names.varying = without(names.varying, colConcurrency)
	keys := names.keyFields(rows)

	t := doc.Table{Columns: fieldColumns(keys)}
	for _, level := range levels {
		t.Columns = append(t.Columns, doc.Column{
			Name: levelName(level, rows), Align: doc.Right, Role: doc.Series, Reserve: gridReserve,
		})
	}
	for _, line := range lines {
		cells := fieldCells(keys, line.first, line.values(levels, metric)...)
		for i, key := range keys {
			if key.Name == colRequests.Name && line.each > 0 {
				cells[i] = doc.TextCell(human.Count(line.each) + " per connection")
			}
		}
		t.Rows = append(t.Rows, cells)
	}
	return t
}

// gridList has a row for each cell, in place of a grid that would be too wide or too empty to read.
func gridList(rows []matrix.Row, names naming, metric matrix.Column) doc.Table {
	keys := names.keyFields(rows)
	t := doc.Table{Columns: fieldColumns(keys, doc.Column{Name: metric.Name, Align: doc.Right, Role: doc.Series, Reserve: gridReserve})}
	for i := range rows {
		t.Rows = append(t.Rows, fieldCells(keys, &rows[i], gridCell(&rows[i], metric)))
	}
	return t
}

func levelName(level int, rows []matrix.Row) string {
	switch {
	case level > 0:
		return human.Count(level)
	case anyRow(rows, func(row *matrix.Row) bool { return row.Concurrency == 0 && row.Capacity.Known }):
		return "at capacity"
	default:
		return "unset"
	}
}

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
		key := row.Key(colConcurrency.Name)
		if n > 0 {
			key = strconv.FormatInt(n, 10) + row.Key(colConcurrency.Name, colRequests.Name)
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
	groups := group.By(lines, func(line gridLine) string { return line.first.Key(colConcurrency.Name, colRequests.Name) })
	for _, lines := range groups {
		slices.SortStableFunc(lines, func(a, b gridLine) int {
			return cmp.Or(
				cmp.Compare(min(b.each, 1), min(a.each, 1)),
				cmp.Compare(a.each, b.each),
				cmp.Compare(a.first.Requests, b.first.Requests),
			)
		})
	}
	return slices.Concat(groups...)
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

// gridCell returns the figure, or the status of a cell that is not ok, since a grid
// has no status column. Error counts stay: they cannot make a failed cell look good.
func gridCell(row *matrix.Row, metric matrix.Column) doc.Cell {
	cell := metricCell(metric, row)
	switch {
	case isDoubtful(row, metric):
		cell.Display, cell.Style = doubtful+cell.Display, doc.Warning
		return cell
	case isOK(row):
		return cell
	case cell.Kind != doc.Null && slices.ContainsFunc(errorColumns, sameColumn(metric)):
		cell.Style = statusStyles[row.Status]
		return cell
	default:
		return doc.Cell{Display: string(row.Status), Style: statusStyles[row.Status]}
	}
}

// doubtful marks what a grid has no column to explain.
const doubtful = "†"

// isDoubtful reports whether a good cell's figure misleads under its concurrency, and is not marked as a lower bound.
func isDoubtful(row *matrix.Row, metric matrix.Column) bool {
	_, known := metric.Number(row)
	isLatency := strings.HasSuffix(metric.Name, "_ms")
	return known && isOK(row) && !isLowerBound(metric, row) && (compare.Unreached(row) || isLatency && compare.ClientLimited(row))
}
