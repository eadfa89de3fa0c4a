package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/hclsafe"
	"benchmatrix/matrix"
)

// selection is Options.Columns and Options.Sort, looked up among the columns of a result.
type selection struct {
	// outcomes is nil if no column was named.
	outcomes []matrix.Column
	// sortBy is nil for the result's own order.
	sortBy     *matrix.Column
	descending bool
}

func (s settings) selection(axes []string) (selection, error) {
	var chosen selection
	columns := matrix.Columns(axes)
	if s.columns != "" {
		for name := range strings.SplitSeq(s.columns, ",") {
			column, err := findColumn(columns, name)
			if err != nil {
				return chosen, fmt.Errorf("--columns: %w", err)
			}
			if !column.IsIdentity() && !slices.ContainsFunc(chosen.outcomes, sameColumn(column)) {
				chosen.outcomes = append(chosen.outcomes, column)
			}
		}
		// A table with no outcome could not be read back.
		if chosen.outcomes == nil {
			chosen.outcomes = []matrix.Column{colStatus}
		}
	}
	if s.sort != "" {
		name, descending := strings.CutPrefix(strings.TrimSpace(s.sort), "-")
		column, err := findColumn(columns, name)
		if err != nil {
			return chosen, fmt.Errorf("--sort: %w", err)
		} else if column.Kind == matrix.KindNumbers {
			return chosen, fmt.Errorf("--sort: %s is a list; sort by %s", column.Name, strings.TrimSuffix(column.Name, "_runs"))
		}
		chosen.sortBy, chosen.descending = &column, descending
	}
	return chosen, nil
}

// findColumn takes a time without its unit too, as Options.Metric does.
func findColumn(columns []matrix.Column, name string) (matrix.Column, error) {
	name = strings.TrimSpace(name)
	for _, unit := range []string{"", "_ms", "_s"} {
		if column, err := matrix.FindColumn(columns, name+unit); err == nil {
			return column, nil
		}
	}
	var names []string
	for _, column := range columns {
		names = append(names, strings.TrimPrefix(column.Name, "axis."))
	}
	return matrix.Column{}, fmt.Errorf("there is no column %q.%s", name, cmp.Or(hclsafe.DidYouMean(name, names), " Choose from "+strings.Join(names, ", ")+"."))
}

// shows reports whether an outcome is asked for, as all are if none was named.
func (s selection) shows(column matrix.Column) bool {
	return s.outcomes == nil || slices.ContainsFunc(s.outcomes, sameColumn(column))
}

// sorted puts numbers before text, and rows without a value last, in either direction.
func (s selection) sorted(rows []matrix.Row) []matrix.Row {
	if s.sortBy == nil {
		return rows
	}
	type key struct {
		row    *matrix.Row
		rank   int
		number float64
		text   string
	}
	keys := make([]key, len(rows))
	for i := range rows {
		k := key{row: &rows[i]}
		var isNumber bool
		if k.number, isNumber = s.sortBy.Number(k.row); !isNumber {
			k = key{row: k.row, rank: 1, text: s.sortBy.Text(k.row)}
			if k.text == "" {
				k.rank = 2
			}
		}
		keys[i] = k
	}
	slices.SortStableFunc(keys, func(a, b key) int {
		order := cmp.Or(cmp.Compare(a.number, b.number), cmp.Compare(a.text, b.text))
		if s.descending {
			order = -order
		}
		return cmp.Or(a.rank-b.rank, order)
	})
	return slices.Collect(forEach(keys, func(k *key) matrix.Row { return *k.row }))
}

// withQualifiers adds to the chosen outcomes those without which a row's figures would
// mislead a reader, or a diff of the table.
func (s selection) withQualifiers(rows []matrix.Row) []matrix.Column {
	columns := slices.Clone(s.outcomes)
	add := func(needed func(*matrix.Row) bool, qualifiers ...matrix.Column) {
		for _, column := range qualifiers {
			if !slices.ContainsFunc(columns, sameColumn(column)) && anyRow(rows, needed) {
				columns = append(columns, column)
			}
		}
	}
	hasRuns := slices.ContainsFunc(columns, func(c matrix.Column) bool { return c.Kind == matrix.KindNumbers })
	// A reader takes errors or a cause without a status for a failure.
	add(func(row *matrix.Row) bool { return !isOK(row) || errorCount(row).Value > 0 || s.shows(colCause) }, colStatus)
	add((*matrix.Row).IsLowerBound, colLowerBound)
	// A search's other figures are those at its capacity, and a replay's rate is its log's.
	add(func(row *matrix.Row) bool { return row.Capacity.Known }, colCapacity)
	add(func(row *matrix.Row) bool { return row.ReplaySpeed.Known }, colReplaySpeed)
	// These tell the client's failures from the server's.
	add(func(row *matrix.Row) bool {
		return row.ClientWasLimit() && (row.Capacity.Known || row.Status == matrix.StatusFailed)
	}, colCause, colStatus)
	add(compare.FailedByClient, errorColumns...)
	// These say how the repeats came about, which decides the statistics.
	add(func(row *matrix.Row) bool {
		return row.Instance == matrix.InstanceRaced || hasRuns && row.Instance != ""
	}, colInstance)
	add(func(row *matrix.Row) bool { return hasRuns && row.ConfirmRepeats.Value > 0 }, colConfirmRepeats)
	add(func(row *matrix.Row) bool { return hasRuns && row.DeferredPct.Value > 0 }, colDeferred)
	return columns
}

// selectedView is the cells in the chosen columns and order.
func selectedView(result *matrix.Result, chosen selection, format Format) content {
	sorted := new(*result)
	sorted.Rows = chosen.sorted(result.Rows)
	return content{
		data: func() doc.Data {
			columns, rows := matrix.Columns(result.Axes), sorted.Rows
			if chosen.outcomes != nil {
				columns = append(matrix.IdentityColumns(result.Axes), chosen.withQualifiers(rows)...)
			}
			if format == FormatCSV {
				rows = todayFirst(rows, result)
			}
			return dataTable(columns, rows)
		},
		document: func() doc.Document {
			var title doc.Document
			if format == FormatHTML {
				title = append(resultHead(result), verdict(result)...)
			}
			names := newNaming(result.Axes, result.Rows)
			return slices.Concat(title, tuningSections(result, format), names.preface(), chosen.table(sorted.Rows, names), closing(result))
		},
	}
}

// todayFirst keeps a row of today's settings at the head of each tuned matrix, which is
// all that marks them in a table that is read back.
func todayFirst(rows []matrix.Row, result *matrix.Result) []matrix.Row {
	_, raced := compare.SplitRaced(result)
	if raced == nil {
		return rows
	}
	rows = slices.Clone(rows)
	for _, today := range groupRows(compare.WithoutCandidates(raced).Rows, everyRow, func(row *matrix.Row) string { return row.Matrix }) {
		first := slices.IndexFunc(rows, func(row matrix.Row) bool { return row.Matrix == today[0].Matrix })
		at := slices.IndexFunc(rows, func(row matrix.Row) bool {
			return row.Matrix == today[0].Matrix && compare.HasSettings(row.Identity, today[0].Axes)
		})
		row := rows[at]
		rows = slices.Insert(slices.Delete(rows, at, at+1), first, row)
	}
	return rows
}

// table is for people, who see a lower bound by its mark and a failure by its status.
func (s selection) table(rows []matrix.Row, names naming) doc.Document {
	var fields []field
	var notes notes
	shown := s.outcomes
	if shown == nil {
		notes, shown = groupNotes(rows), []matrix.Column{colRPS, colCapacity}
		fields = append(outcomeFields(rows), notes.field())
	} else if !s.shows(colStatus) && anyRow(rows, func(row *matrix.Row) bool { return !isOK(row) }) {
		fields = []field{outcomeField(colStatus)}
	}
	for _, column := range s.outcomes {
		fields = append(fields, outcomeField(column))
	}
	// A latency has no mark of its own for a client that was the limit.
	if !s.shows(colLowerBound) && anyRow(rows, func(row *matrix.Row) bool {
		return row.IsLowerBound() && !slices.ContainsFunc(shown, func(c matrix.Column) bool { return isLowerBound(c, row) })
	}) {
		fields = append(fields, outcomeField(colLowerBound))
	}
	table := fieldTable(append(names.keyFields(rows), fields...), rows)
	table.Sorted = s.sortBy != nil
	return slices.Concat(doc.Document{table}, lowerBoundLegend(rowsWhere(rows, (*matrix.Row).IsLowerBound), shown...), doc.Document{notes.list(names)})
}

// outcomeField shows any outcome under its name in results.csv. It stays even if no row has a value.
func outcomeField(column matrix.Column) field {
	f := field{Column: doc.Column{Name: column.Name}}
	isFigure := column.Kind == matrix.KindInteger || column.Kind == matrix.KindNumber
	if isFigure {
		f.Align = doc.Right
	}
	f.cell = func(row *matrix.Row) doc.Cell {
		switch {
		case column.Text(row) == "":
			return doc.Cell{Kind: doc.Text, Display: unmeasured.Display, Style: unmeasured.Style}
		case isFigure:
			return metricCell(column, row)
		case column.Name == colStatus.Name:
			return statusCell(row)
		}
		return doc.TextCell(column.Text(row))
	}
	return f
}
