package output

import (
	"slices"

	"benchmatrix/internal/doc"
	"benchmatrix/matrix"
)

// maxOpenRequestTables is how many cells the HTML report shows by request without folding them.
const maxOpenRequestTables = 3

func requestsView(result *matrix.Result) content {
	return content{
		data: func() doc.Data { return requestsData(result) },
		document: func() doc.Document {
			rows := rowsWhere(result.Rows, hasRequests)
			if len(rows) == 0 {
				return append(doc.Document{doc.Paragraph{Style: doc.Warning, Text: WhyNoRequests(result)}}, closing(result)...)
			}
			names := newNaming(result.Axes, result.Rows)
			sections := forEach(rows, func(row **matrix.Row) doc.Document {
				return doc.Document{doc.Heading{Level: 2, Text: requestsTitle(*row, names)}, requestsTable(*row)}
			})
			return slices.Concat(names.preface(), doc.Document{doc.Sections(sections)}, requestsLegend(rows), closing(result))
		},
	}
}

func hasRequests(row *matrix.Row) bool { return row.Detail != nil && len(row.Detail.Requests) > 0 }

// WhyNoRequests says why ViewRequests has no rows for the result, which CSV and JSON have no
// place for. It returns "" if there are rows.
func WhyNoRequests(result *matrix.Result) string {
	switch {
	case anyRow(result.Rows, hasRequests):
		return ""
	case anyRow(result.Rows, func(row *matrix.Row) bool { return row.Detail == nil && (row.Sent.Known || row.RPS.Known) }):
		return "No figures by request. They are kept in the journal.jsonl of a run folder, not in results.csv."
	}
	return "No figures by request. They come from a measured target with request or step blocks, urls, assets or a replay."
}

// requestRow gives a request its cell's bounds, since a client that held back the cell held back each part of it.
func requestRow(cell *matrix.Row, request *matrix.RequestOutcome) *matrix.Row {
	row := &matrix.Row{Outcome: request.Outcome}
	row.Causes, row.LowerBound, row.Capacity = cell.Causes, cell.LowerBound, cell.Capacity
	return row
}

func requestsData(result *matrix.Result) doc.Rows {
	identity := matrix.IdentityColumns(result.Axes)
	outcome := []matrix.Column{colSent, colOK, colBadStatus, colBadBody, colTimeouts, colConnErrors,
		colBytes, colRPS, colMBPerS, colMean, colSD, colMin, colP50, colP90, colP95, colP99, colP999, colMax}
	t := doc.Rows{Columns: append(dataColumns(identity, "request"), dataColumns(outcome, "once", colStatus.Name, "lower_bound")...)}
	t.All = func(yield func([]doc.Cell) bool) {
		for _, cell := range rowsWhere(result.Rows, hasRequests) {
			lead := dataCells(identity, cell)
			for i := range cell.Detail.Requests {
				request := &cell.Detail.Requests[i]
				row := requestRow(cell, request)
				if !yield(slices.Concat(
					lead, []doc.Cell{doc.TextCell(request.Name)}, dataCells(outcome, row),
					[]doc.Cell{boolCell(request.Once), dataCell(colStatus, cell), boolCell(isLowerBound(colRPS, row))},
				)) {
					return
				}
			}
		}
	}
	return t
}

func requestsTitle(row *matrix.Row, names naming) string {
	return joinKnown(": ", names.title(row.Identity), statusText(row))
}

func requestsTable(cell *matrix.Row) doc.Table {
	fields := []field{
		metricField("sent", colSent),
		{Column: doc.Column{Name: "errors", Align: doc.Right}, cell: errorsCell},
		metricField("rps", colRPS),
		metricField("MB/s", colMBPerS).optional(priorityBandwidth),
		metricField("p50 ms", colP50),
		metricField("p90 ms", colP90).optional(priorityP90),
		metricField("p99 ms", colP99),
		metricField("max ms", colMax).optional(priorityMax),
	}
	t := doc.Table{Columns: append([]doc.Column{{Name: "request", Role: doc.Key}}, fieldColumns(fields)...)}
	for i := range cell.Detail.Requests {
		request := &cell.Detail.Requests[i]
		name := doc.TextCell(request.Name)
		if request.Name == "" {
			name.Display = "(other paths)"
		} else if request.Once {
			name.Display = request.Name + " (once)"
		}
		t.Rows = append(t.Rows, append([]doc.Cell{name}, fieldCells(fields, requestRow(cell, request))...))
	}
	return t.WithoutBlankColumns()
}

func requestsLegend(rows []*matrix.Row) doc.Document {
	legend := lowerBoundLegend(rows, colRPS)
	if slices.ContainsFunc(rows, func(row *matrix.Row) bool {
		return slices.ContainsFunc(row.Detail.Requests, func(r matrix.RequestOutcome) bool { return r.Once })
	}) {
		legend = append(legend, doc.Paragraph{Text: "(once) marks a step that each user took before the measurement. It has no rate."})
	}
	return legend
}

// requestFolds is the view as a part of the HTML report.
func requestFolds(result *matrix.Result) doc.Document {
	rows := rowsWhere(result.Rows, hasRequests)
	if len(rows) == 0 {
		return nil
	}
	names := newNaming(result.Axes, result.Rows)
	folds := forEach(rows, func(row **matrix.Row) doc.Document {
		return doc.Document{doc.Fold{Title: requestsTitle(*row, names), Open: len(rows) <= maxOpenRequestTables, Table: requestsTable(*row)}}
	})
	return append(doc.Document{doc.Heading{Level: 2, Text: "By request"}, doc.Sections(folds)}, requestsLegend(rows)...)
}
