package output

import (
	"slices"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/present"
	"benchmatrix/matrix"
)

func cellsView(result *matrix.Result) present.Content {
	return present.Content{
		Data: func() doc.Table { return present.DataTable(matrix.Columns(result.Axes), result.Rows) },
		Document: func() doc.Document {
			names := present.NewNaming(result.Axes, result.Rows)
			return slices.Concat(names.Preface(), doc.Document{doc.List{Items: headlines(result, names)}}, cellsTable(result, names), closing(result))
		},
	}
}

// cellsTable is the table for people, with its legend and notes.
func cellsTable(result *matrix.Result, names present.Naming) doc.Document {
	notes := groupNotes(result.Rows)
	fields := slices.Concat(names.KeyFields(result.Rows), outcomeFields(result.Rows), []present.Field{notes.field()})
	return slices.Concat(
		doc.Document{present.FieldTable(fields, result.Rows)},
		lowerBoundLegend(result.Rows, present.OutcomeColumns("rps", "capacity")...),
		doc.Document{notes.list(names)},
	)
}

// The worth of the optional columns, from the least telling to the most.
const (
	worthP90 = iota
	worthClientCPU
	worthServerCPU
	worthMax
	worthBandwidth
	worthSpread
	worthInFlight
	worthCause
)

func outcomeFields(rows []matrix.Row) []present.Field {
	fields := []present.Field{
		{Column: doc.Column{Name: "status"}, Cell: present.StatusCell},
		present.MetricField("capacity", "capacity"),
		present.MetricField("rps", "rps"),
		present.Field{Column: doc.Column{Name: "spread", Align: doc.Right}, Cell: spreadCell}.Optional(worthSpread),
		present.MetricField("MB/s", "mb_per_s").Optional(worthBandwidth),
		present.MetricField("p50 ms", "p50_ms"),
		present.MetricField("p90 ms", "p90_ms").Optional(worthP90),
		present.MetricField("p99 ms", "p99_ms"),
		present.MetricField("max ms", "max_ms").Optional(worthMax),
		percentField("client CPU", "client_cpu_pct").Optional(worthClientCPU),
		percentField("server CPU", "server_cpu_pct").Optional(worthServerCPU),
	}
	if present.AnyRow(rows, fellShort) {
		fields = slices.Insert(fields, 1, present.MetricField("in flight", "in_flight").Optional(worthInFlight))
	}
	if present.AnyRow(rows, func(row *matrix.Row) bool { return present.ErrorCount(row).Value > 0 }) {
		fields = append(fields, present.Field{Column: doc.Column{Name: "errors", Align: doc.Right}, Cell: errorsCell})
	}
	return append(fields, causeField())
}

// fellShort reports whether a cell that should keep all its connections busy kept under half of them so.
func fellShort(row *matrix.Row) bool {
	return row.Rate == 0 && row.Think == 0 && row.OK.Value > 0 && row.InFlight.Known && 2*row.InFlight.Value < float64(row.Concurrency)
}

func percentField(header, name string) present.Field {
	column := present.OutcomeColumn(name)
	return present.Field{Column: doc.Column{Name: header, Align: doc.Right}, Cell: func(row *matrix.Row) doc.Cell {
		if value, known := column.Number(row); known {
			return present.PercentCell(value)
		}
		return present.Unmeasured
	}}
}

// causeField shows the most telling cause. The notes have the others.
func causeField() present.Field {
	return present.Field{Column: doc.Column{Name: "cause"}, Cell: func(row *matrix.Row) doc.Cell {
		if len(row.Causes) == 0 {
			return doc.Cell{}
		}
		return doc.TextCell(string(row.Causes[0]))
	}}.Optional(worthCause)
}

// spreadCell is the range of the repeats' rates, as a share of the cell's rate.
func spreadCell(row *matrix.Row) doc.Cell {
	if len(row.RPSRuns) < 2 || row.RPS.Value <= 0 {
		return present.Unmeasured
	}
	return present.PercentCell((slices.Max(row.RPSRuns) - slices.Min(row.RPSRuns)) / row.RPS.Value * 100)
}

func errorsCell(row *matrix.Row) doc.Cell {
	errors := present.ErrorCount(row)
	if !errors.Known {
		return present.Unmeasured
	}
	cell := present.CountCell(errors.Value)
	if errors.Value > 0 {
		cell.Tone = doc.Bad
	}
	return cell
}
