package output

import (
	"fmt"
	"slices"
	"strings"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// pageDocument is report.html.
func pageDocument(whole *matrix.Result) doc.Document {
	result, raced := compare.SplitRaced(whole)
	names := newNaming(result.Axes, result.Rows)
	plots := slices.Concat(searchSections(result, names), concurrencyPlots(result, names), ratePlots(result, names), soakSections(result, names))
	if len(plots) == 0 {
		plots = percentilePlot(result, names)
	}
	var cells doc.Document
	if raced == nil || len(result.Rows) > 0 {
		cells = append(doc.Document{doc.Heading{Level: 2, Text: "Cells"}}, cellsTable(result, names)...)
	}
	return slices.Concat(
		reportHead(whole, names, FormatHTML),
		plots,
		heatMaps(result, names),
		cells,
		hiddenNotes(result, names),
		racedCells(raced),
		requestFolds(whole),
		runSections(result.Run),
	)
}

// hiddenNotes has every note, if the table's own list shows only a sample of them.
func hiddenNotes(result *matrix.Result, names naming) doc.Document {
	for _, group := range groupNotes(result.Rows) {
		if slices.ContainsFunc(group, func(row *matrix.Row) bool { return row.Note != group[0].Note }) {
			return noteSections(result, names)
		}
	}
	return nil
}

func soakSections(result *matrix.Result, names naming) doc.Document {
	var document doc.Document
	soaks := compare.Soaks(result.Rows)
	for _, s := range soaks[:min(len(soaks), maxPlotRows)] {
		document = append(document, doc.Heading{Level: 2, Text: "Over time: " + subject(names, s.Identity)})
		document = append(document, soakPlots(s)...)
	}
	if len(soaks) > maxPlotRows {
		document = append(document, doc.Paragraph{Style: doc.Warning, Text: fmt.Sprintf(
			"These are %d of %s. report --view intervals has them all.", maxPlotRows, human.Plural(len(soaks), "soak"))})
	}
	return document
}

func heatMaps(result *matrix.Result, names naming) doc.Document {
	return doc.Document{doc.Sections(forEach([]matrix.Column{colCapacity, colRPS, colP99}, func(metric *matrix.Column) doc.Document {
		if rows := rowsFor(*metric, result.Rows); len(rows) > 1 && anyKnown(rows, *metric) {
			return shaded(gridSection(rows, names, *metric), *metric)
		}
		return nil
	}))}
}

// shaded turns a document's grids into heat maps, which share the best figure. It leaves those of a
// metric that is neither good nor bad.
func shaded(document doc.Document, metric matrix.Column) doc.Document {
	lowerIsBetter := strings.HasSuffix(metric.Name, "_ms") || metric.Name == colServerCPUUS.Name || slices.ContainsFunc(errorColumns, sameColumn(metric))
	if !lowerIsBetter && !slices.ContainsFunc([]matrix.Column{colRPS, colMBPerS, colCapacity}, sameColumn(metric)) {
		return document
	}
	var all []float64
	for _, block := range document {
		if grid, ok := block.(doc.Table); ok {
			all = append(all, grid.Heat()...)
		}
	}
	for i, block := range document {
		grid, _ := block.(doc.Table)
		values := grid.Heat()
		if len(values) == 0 {
			continue
		}
		// Each matrix may search for something else.
		if metric.Name != colCapacity.Name {
			values = all
		}
		best := slices.Max(values)
		if lowerIsBetter {
			best = slices.Min(values)
		}
		document[i] = doc.HeatMap{Table: grid, Best: best, LowerIsBetter: lowerIsBetter, Caption: "worse than the best, " + human.Number(best)}
	}
	return document
}
