package output

import (
	"slices"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/matrix"
)

func cellsView(result *matrix.Result, s settings) content {
	return content{
		data: func() doc.Data { return dataTable(matrix.Columns(result.Axes), result.Rows) },
		document: func() doc.Document {
			ordinary, raced := compare.SplitRaced(result)
			tuned := racedCells
			if s.brief && raced != nil {
				tuned = briefRacedCells
			}
			names := newNaming(ordinary.Axes, ordinary.Rows)
			return slices.Concat(tuningSections(result, s.format), tuned(raced), ordinaryHeading(ordinary, raced), againstSection(ordinary, s.format), names.preface(),
				doc.Document{doc.List{Items: headlines(ordinary, names)}}, cellsTable(ordinary, names), closing(result))
		},
	}
}

// cellsTable is the table for people, with its legend and notes.
func cellsTable(result *matrix.Result, names naming) doc.Document {
	notes := groupNotes(result.Rows)
	fields := slices.Concat(names.keyFields(result.Rows), outcomeFields(result.Rows), []field{notes.field()})
	return slices.Concat(
		doc.Document{fieldTable(fields, result.Rows)},
		lowerBoundLegend(rowsWhere(result.Rows, (*matrix.Row).IsLowerBound), colRPS, colCapacity),
		doc.Document{notes.list(names)},
	)
}

// The priorities of the optional columns. A narrow terminal leaves out the lowest first.
const (
	priorityP90 = iota
	priorityClientCPU
	priorityServerCPU
	priorityMax
	priorityBandwidth
	prioritySpread
	priorityInFlight
	priorityCause
)

func outcomeFields(rows []matrix.Row) []field {
	fields := []field{
		{Column: doc.Column{Name: "status"}, cell: statusCell},
		metricField("capacity", colCapacity),
		metricField("rps", colRPS),
		field{Column: doc.Column{Name: "spread", Align: doc.Right}, cell: spreadCell}.optional(prioritySpread),
		metricField("MB/s", colMBPerS).optional(priorityBandwidth),
		metricField("p50 ms", colP50),
		metricField("p90 ms", colP90).optional(priorityP90),
		metricField("p99 ms", colP99),
		metricField("max ms", colMax).optional(priorityMax),
		percentField("client CPU", colClientCPU).optional(priorityClientCPU),
		percentField("server CPU", colServerCPU).optional(priorityServerCPU),
	}
	if anyRow(rows, compare.Unreached) {
		fields = slices.Insert(fields, 1, metricField("in flight", colInFlight).optional(priorityInFlight))
	}
	if anyRow(rows, func(row *matrix.Row) bool { return errorCount(row).Value > 0 }) {
		fields = append(fields, field{Column: doc.Column{Name: "errors", Align: doc.Right}, cell: errorsCell})
	}
	return append(fields, causeField())
}

func percentField(header string, column matrix.Column) field {
	return field{Column: doc.Column{Name: header, Align: doc.Right}, cell: func(row *matrix.Row) doc.Cell {
		if value, known := column.Number(row); known {
			return percentCell(value)
		}
		return unmeasured
	}}
}

// causeField shows the main cause, with its tier if there are several. The notes have the others.
func causeField() field {
	return field{Column: doc.Column{Name: "cause"}, cell: func(row *matrix.Row) doc.Cell {
		if len(row.Causes) == 0 {
			return doc.Cell{}
		}
		if hasTiers(row) {
			return doc.TextCell(causeInTier(row))
		}
		return doc.TextCell(string(row.Causes[0]))
	}}.optional(priorityCause)
}

// spreadCell is the range of the repeats' rates, as a share of the cell's rate.
func spreadCell(row *matrix.Row) doc.Cell {
	if len(row.RPSRuns) < 2 || row.RPS.Value <= 0 {
		return unmeasured
	}
	return percentCell((slices.Max(row.RPSRuns) - slices.Min(row.RPSRuns)) / row.RPS.Value * 100)
}

func errorsCell(row *matrix.Row) doc.Cell {
	errors := errorCount(row)
	cell := knownCount(errors)
	if errors.Value > 0 {
		cell.Style = doc.Bad
	}
	return cell
}
