package output

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/internal/xslices"
	"benchmatrix/matrix"
)

// goalOf returns the goal of a row's search, or "" if the run did not keep it.
func goalOf(result *matrix.Result, row *matrix.Row) string {
	if result.Run == nil {
		return ""
	}
	return result.Run.Goals[row.Matrix]
}

func searchSections(result *matrix.Result, names naming) doc.Document {
	var document doc.Document
	searches := rowsWhere(result.Rows, func(row *matrix.Row) bool { return row.Detail != nil && len(row.Detail.Probes) > 0 })
	for _, row := range searches[:min(len(searches), maxPlotRows)] {
		document = append(document, doc.Heading{Level: 2, Text: "Search: " + subject(names, row.Identity)})
		if goal := goalOf(result, row); goal != "" {
			document = append(document, doc.Paragraph{Text: "Goal: " + goal})
		}
		document = append(document, probePlots(row)...)
	}
	if len(searches) > maxPlotRows {
		document = append(document, doc.Paragraph{Style: doc.Warning, Text: fmt.Sprintf(
			"These are %d of %s searches. report --view detail has them all.", maxPlotRows, human.Count(len(searches)))})
	}
	return document
}

// probePlots has a plot for each figure that the goal limits, and for rps and p99 in any case.
func probePlots(row *matrix.Row) doc.Document {
	probes := slices.SortedStableFunc(slices.Values(row.Detail.Probes), func(a, b matrix.Probe) int { return cmp.Compare(a.Value, b.Value) })
	var figures []string
	for _, probe := range probes {
		for _, term := range probe.Terms {
			figures = append(figures, term.Figure)
		}
	}
	var document doc.Document
	for _, figure := range xslices.Distinct(append(figures, colP99.Name, colRPS.Name)) {
		document = append(document, probePlot(row, probes, figure))
	}
	return document
}

func probePlot(row *matrix.Row, probes []matrix.Probe, figure string) doc.LineChart {
	plot := doc.LineChart{
		Title: cmp.Or(metricTitles[figure], figure), Caption: "● the goal held · × it did not",
		X: doc.Axis{Label: "connections", Log: true}, Y: doc.Axis{Log: true},
	}
	if row.Concurrency > 0 {
		plot.X.Label = "scheduled requests per second"
	} else if row.Think > 0 {
		plot.X.Label = "users"
	}
	if row.Capacity.Known {
		plot.Caption += " · ○ capacity"
	}
	measured := doc.Line{Scatter: true}
	var limits []doc.Line
	for _, probe := range probes {
		point := doc.Point{X: probe.Value, Y: math.NaN()}
		if at := slices.IndexFunc(fixedColumns, func(c matrix.Column) bool { return c.Name == figure }); at >= 0 {
			value, known := fixedColumns[at].Number(&matrix.Row{Outcome: probe.Outcome})
			point.Y = orNaN(matrix.Measured[float64]{Value: value, Known: known})
		}
		// A goal may limit one figure twice.
		for i, term := range slices.DeleteFunc(slices.Clone(probe.Terms), func(t matrix.GoalTerm) bool { return t.Figure != figure }) {
			if point.Y = term.Value; i == len(limits) {
				limits = append(limits, doc.Line{Name: "the goal's limit", Dashed: true})
			}
			limits[i].Points = append(limits[i].Points, doc.Point{X: probe.Value, Y: term.Limit})
		}
		point.Hint = searchAmount(row, probe.Value) + ": " + goalCell(probe).Value
		switch {
		case math.IsNaN(point.Y):
			point.Mark = doc.Broken
		case !probe.Held:
			point.Mark = doc.Missed
		case row.Capacity.Known && probe.Value == row.Capacity.Value:
			point.Mark = doc.Notable
		}
		if point.Mark != doc.Broken {
			point.Hint += ", with " + figure + " " + human.Figure(point.Y)
		}
		measured.Points = append(measured.Points, point)
	}
	for i, limit := range limits {
		if first := limit.Points[0].Y; !slices.ContainsFunc(limit.Points, func(p doc.Point) bool { return p.Y != first }) {
			limits[i].Name += ", " + human.Number(first)
		}
	}
	plot.Lines = append([]doc.Line{measured}, limits...)
	return plot
}
