package output

import (
	"slices"
	"strconv"

	"benchmatrix/internal/table"
	"benchmatrix/matrix"
)

// field is a column for people, with the way to fill it.
type field struct {
	table.Column
	cell func(*matrix.Row) table.Cell
}

// fieldTable leaves out the fields that no row has a value for.
func fieldTable(fields []field, rows []matrix.Row) table.Table {
	t := table.Table{Rows: make([][]table.Cell, len(rows))}
	for _, f := range fields {
		if !anyRow(rows, func(row *matrix.Row) bool { return f.cell(row).Kind != table.Null }) {
			continue
		}
		t.Columns = append(t.Columns, f.Column)
		for i := range rows {
			t.Rows[i] = append(t.Rows[i], f.cell(&rows[i]))
		}
	}
	return t
}

func cellsView(result *matrix.Result) content {
	return content{
		data: func() table.Table { return dataTable(matrix.Columns(result.Axes), result.Rows) },
		document: func() table.Document {
			names := newNaming(result.Axes, result.Rows)
			notes := groupNotes(result.Rows)
			fields := slices.Concat(names.keyFields(result.Rows), outcomeFields(result.Rows), []field{notes.field()})
			return slices.Concat(
				names.preface(),
				table.Document{fieldTable(fields, result.Rows)},
				lowerBoundLegend(result.Rows, outcomeColumn("rps")),
				table.Document{notes.list(names)},
				closing(result),
			)
		},
	}
}

// The worth of the optional columns, from the least telling to the most.
const (
	worthP90 = iota
	worthClientCPU
	worthServerCPU
	worthMax
	worthBandwidth
	worthSpread
	worthCause
)

func outcomeFields(rows []matrix.Row) []field {
	fields := []field{
		{table.Column{Name: "status"}, statusCell},
		metricField("capacity", "capacity"),
		metricField("rps", "rps"),
		field{table.Column{Name: "spread", Align: table.Right}, spreadCell}.optional(worthSpread),
		metricField("MB/s", "mb_per_s").optional(worthBandwidth),
		metricField("p50 ms", "p50_ms"),
		metricField("p90 ms", "p90_ms").optional(worthP90),
		metricField("p99 ms", "p99_ms"),
		metricField("max ms", "max_ms").optional(worthMax),
		percentField("client CPU", "client_cpu_pct").optional(worthClientCPU),
		percentField("server CPU", "server_cpu_pct").optional(worthServerCPU),
	}
	if anyRow(rows, func(row *matrix.Row) bool { return errorCount(row).Value > 0 }) {
		fields = append(fields, field{table.Column{Name: "errors", Align: table.Right}, errorsCell})
	}
	return append(fields, causeField())
}

func (f field) optional(worth int) field {
	f.Role, f.Worth = table.Optional, worth
	return f
}

func metricField(header, name string) field {
	column := outcomeColumn(name)
	return field{
		table.Column{Name: header, Align: table.Right},
		func(row *matrix.Row) table.Cell { return metricCell(column, row) },
	}
}

func percentField(header, name string) field {
	column := outcomeColumn(name)
	return field{table.Column{Name: header, Align: table.Right}, func(row *matrix.Row) table.Cell {
		if value, known := column.Number(row); known {
			return percentCell(value)
		}
		return unmeasured
	}}
}

func percentCell(value float64) table.Cell {
	cell := figureCell(value)
	if cell.Display = strconv.FormatFloat(value, 'f', 0, 64) + "%"; value > 0 && value < 1 {
		cell.Display = "<1%"
	}
	return cell
}

// causeField shows the most telling cause. The notes have the others.
func causeField() field {
	return field{table.Column{Name: "cause"}, func(row *matrix.Row) table.Cell {
		if len(row.Causes) == 0 {
			return table.Cell{}
		}
		return table.TextCell(string(row.Causes[0]))
	}}.optional(worthCause)
}

// spreadCell is the range of the repeats' rates, as a share of the cell's rate.
func spreadCell(row *matrix.Row) table.Cell {
	if len(row.RPSRuns) < 2 || row.RPS.Value <= 0 {
		return unmeasured
	}
	return percentCell((slices.Max(row.RPSRuns) - slices.Min(row.RPSRuns)) / row.RPS.Value * 100)
}

func errorsCell(row *matrix.Row) table.Cell {
	errors := errorCount(row)
	if !errors.Known {
		return unmeasured
	}
	cell := countCell(errors.Value)
	if errors.Value > 0 {
		cell.Tone = table.Bad
	}
	return cell
}
