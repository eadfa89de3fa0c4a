package output

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/group"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// maxPlotRows keeps the page of a very large matrix light.
const maxPlotRows = 8

// curve is the cells of one line, in the order of the X axis.
type curve struct {
	id   matrix.Identity
	rows []*matrix.Row
	knee *matrix.Row
	// broken curves are drawn first when not all can be.
	broken bool
}

func concurrencyPlots(result *matrix.Result, names naming) doc.Document {
	var curves []curve
	var short, unreached, unsure, mixed bool
	for _, sweep := range compare.Sweeps(result.Rows) {
		if sweep.Partial {
			continue
		}
		shape := sweep.Shape()
		c := curve{id: sweep.Identity, rows: slices.Concat(sweep.Levels, sweep.Limited), broken: shape.Collapse != nil || len(shape.Failed) > 0}
		if shape.Trend == compare.TrendLevel {
			c.knee = shape.Knee
		}
		if len(c.rows) > 1 {
			short, unreached = short || len(sweep.Short) > 0, unreached || len(sweep.Unreached) > 0
		} else {
			c.rows, unsure = slices.Concat(c.rows, sweep.Short, sweep.Unreached), true
		}
		slices.SortFunc(c.rows, func(a, b *matrix.Row) int { return cmp.Compare(a.Concurrency, b.Concurrency) })
		curves, mixed = append(curves, c), mixed || sweep.Mixed
	}
	document := curvePlots(curves, names, colConcurrency, doc.Axis{Label: "connections", Log: true})
	var remarks []string
	if mixed {
		remarks = append(remarks, "Where the number of requests changes with the concurrency, each level's longest cell is drawn.")
	}
	if short {
		remarks = append(remarks, "Cells that are too short to trust are left out where longer ones make a line.")
	}
	if unreached {
		remarks = append(remarks, "Cells with under half of their concurrency in flight are left out where others make a line.")
	}
	if unsure {
		remarks = append(remarks, "At least one line rests on cells that are too short to trust or did not reach their concurrency, and has no knee.")
	}
	if len(remarks) > 0 && document != nil {
		document = append(document, doc.Paragraph{Text: joinKnown(" ", remarks...), Style: doc.Muted})
	}
	return document
}

func ratePlots(result *matrix.Result, names naming) doc.Document {
	paced := func(row *matrix.Row) bool {
		return row.Rate > 0 && !row.Capacity.Known && (isOK(row) || row.Status == matrix.StatusFailed)
	}
	var curves []curve
	for _, rows := range groupRows(result.Rows, paced, func(row *matrix.Row) string { return row.Key(colRate.Name) }) {
		slices.SortStableFunc(rows, func(a, b *matrix.Row) int { return cmp.Compare(a.Rate, b.Rate) })
		c := curve{id: rows[0].Identity, rows: rows, broken: !isOK(rows[len(rows)-1])}
		if c.id.Rate = 0; len(rows) > 1 {
			curves = append(curves, c)
		}
	}
	return curvePlots(curves, names, colRate, doc.Axis{Label: "scheduled requests per second", Log: true})
}

// curvePlots has a row of plots for each few curves, against an identity column.
func curvePlots(curves []curve, names naming, across matrix.Column, x doc.Axis) doc.Document {
	// Failures alone would leave the plots empty.
	if !slices.ContainsFunc(curves, func(c curve) bool { return slices.ContainsFunc(c.rows, isOK) }) {
		return nil
	}
	document := doc.Document{doc.Heading{Level: 2, Text: "Throughput and latency against " + across.Name}}
	groups, drawn := plotGroups(curves), 0
	for _, group := range groups {
		identities := make([]matrix.Row, len(group))
		for i, c := range group {
			identities[i].Identity = c.id
		}
		own := names.within(identities)
		if len(groups) > 1 && len(own.common) > 0 {
			document = append(document, doc.Heading{Level: 3, Text: joinKnown(", ", own.common...)})
		}
		for _, metric := range []matrix.Column{colRPS, colP50, colP99} {
			document = append(document, curvePlot(group, own, metric, across, x))
		}
		drawn += len(group)
	}
	if drawn < len(curves) {
		document = append(document, doc.Paragraph{Style: doc.Warning, Text: fmt.Sprintf(
			"These are %d of %s sweeps, those that break first. --only picks others.", drawn, human.Count(len(curves)))})
	}
	return document
}

// plotGroups keeps matrices apart, and targets too where one plot cannot hold them all.
func plotGroups(curves []curve) [][]curve {
	if maxCurves := maxPlotRows * doc.Colors; len(curves) > maxCurves {
		broken := slices.DeleteFunc(slices.Clone(curves), func(c curve) bool { return !c.broken })
		curves = append(broken, slices.DeleteFunc(slices.Clone(curves), func(c curve) bool { return c.broken })...)[:maxCurves]
	}
	var groups [][]curve
	for _, ofMatrix := range group.By(curves, func(c curve) string { return c.id.Matrix }) {
		parts := group.By(ofMatrix, func(c curve) string { return c.id.Target })
		if len(ofMatrix) <= doc.Colors || 2*len(parts) > len(ofMatrix) || len(parts) > maxPlotRows {
			parts = [][]curve{ofMatrix}
		}
		for _, part := range parts {
			plots := (len(part) + doc.Colors - 1) / doc.Colors
			groups = slices.AppendSeq(groups, slices.Chunk(part, (len(part)+plots-1)/plots))
		}
	}
	return groups
}

func curvePlot(curves []curve, names naming, metric, across matrix.Column, x doc.Axis) doc.LineChart {
	plot := doc.LineChart{Title: metricTitles[metric.Name], X: x, Y: doc.Axis{Log: metric.Name != colRPS.Name}}
	marks, measured := map[doc.Mark]bool{}, false
	for _, c := range curves {
		line := doc.Line{Name: names.name(&matrix.Row{Identity: c.id})}
		for _, row := range c.rows {
			point := rowPoint(row, metric, across)
			if row == c.knee && metric.Name == colRPS.Name && point.Mark == doc.Unmarked {
				point.Mark = doc.Notable
			}
			_, known := metric.Number(row)
			line.Points, marks[point.Mark], measured = append(line.Points, point), true, measured || known
		}
		plot.Lines = append(plot.Lines, line)
	}
	if !measured {
		return doc.LineChart{}
	}
	for mark, words := range []string{doc.Notable: "○ knee", doc.LowerBound: "△ the client was the limit", doc.Broken: "× failed"} {
		if marks[doc.Mark(mark)] {
			plot.Caption = joinKnown(" · ", plot.Caption, words)
		}
	}
	return plot
}

func rowPoint(row *matrix.Row, metric, across matrix.Column) doc.Point {
	x, _ := across.Number(row)
	y, known := metric.Number(row)
	point := doc.Point{X: x, Y: orNaN(matrix.Measured[float64]{Value: y, Known: known})}
	point.Hint = row.String() + ": " + metricCell(metric, row).Shown()
	if !isOK(row) {
		point.Mark, point.Hint = doc.Broken, row.String()+": "+statusText(row)
	} else if compare.ClientLimited(row) {
		point.Mark = doc.LowerBound
	}
	return point
}

// percentilePlot is for a result of a few cells.
func percentilePlot(result *matrix.Result, names naming) doc.Document {
	plot := doc.LineChart{Title: "Latency in ms", X: doc.Axis{Label: "percentile"}, Y: doc.Axis{Log: true}}
	for i := range result.Rows {
		if row := &result.Rows[i]; isOK(row) && row.Detail != nil && len(row.Detail.Percentiles) > 0 {
			line := doc.Line{Name: names.name(row)}
			for p, latency := range row.Detail.Percentiles {
				line.Points = append(line.Points, doc.Point{X: float64(p), Y: latency.Seconds() * 1000})
			}
			if compare.ClientLimited(row) {
				line.Name = joinKnown(" ", line.Name, "(the client was the limit)")
			}
			if plot.Lines = append(plot.Lines, line); len(plot.Lines) > doc.Colors {
				return nil
			}
		}
	}
	if len(plot.Lines) == 0 {
		return nil
	}
	return doc.Document{plot}
}

func soakPlots(s compare.Soak) doc.Document {
	var document doc.Document
	x, unit := timeAxis(s)
	add := func(title string, fullOnly bool, metrics ...windowMetric) {
		plot := doc.LineChart{Title: title, X: x}
		for _, windows := range s.Attempts {
			repeat := ""
			if len(s.Attempts) > 1 {
				repeat = attemptName(windows, "repeat", "the attempt")
			}
			if fullOnly {
				windows = s.FullWindows(windows)
			}
			for _, m := range metrics {
				line := windowLine(windows, m, unit)
				if line.Name = repeat; len(metrics) > 1 {
					line.Name = m.name
				}
				plot.Lines = append(plot.Lines, line)
			}
		}
		document = append(document, plot)
	}
	add(metricTitles[colRPS.Name], true, windowRate)
	add(metricTitles[colMBPerS.Name], true, windowBytes)
	add("Errors in each window", false, windowFailed)
	if len(s.Attempts) == 1 {
		add("Latency in ms", false, windowP50, windowP99)
	} else {
		add(metricTitles[colP50.Name], false, windowP50)
		add(metricTitles[colP99.Name], false, windowP99)
	}
	add("Server memory in MB", true, windowMemory)
	add("Server descriptors", true, windowFiles)
	return document
}

func timeAxis(s compare.Soak) (doc.Axis, time.Duration) {
	switch length := spanOf(s.Attempts[0]).length; {
	case length >= 3*time.Hour:
		return doc.Axis{Label: "hours"}, time.Hour
	case length >= 5*time.Minute:
		return doc.Axis{Label: "minutes"}, time.Minute
	default:
		return doc.Axis{Label: "seconds"}, time.Second
	}
}

// windowLine sets each window at its end.
func windowLine(windows []matrix.Interval, m windowMetric, unit time.Duration) doc.Line {
	line := doc.Line{Points: make([]doc.Point, 0, len(windows))}
	for _, w := range windows {
		point := doc.Point{X: float64(w.Start+w.Length) / float64(unit), Y: m.value(w)}
		if len(windows) <= doc.MaxDots {
			point.Hint = fmt.Sprintf("from %s: %s %s", exactDuration(w.Start), m.name, m.text(point.Y))
		}
		line.Points = append(line.Points, point)
	}
	return line
}
