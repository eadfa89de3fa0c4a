package output

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

const (
	sparkWidth = 31
	// minSparkRatio is the minimum ratio from the lowest bar to the highest, so that noise looks flat.
	minSparkRatio = 1.5
	// The marks of runs in which a cell has no figure.
	sparkNotOK, sparkAbsent = '×', '·'

	// maxPlottedCells keeps a page small enough to open.
	maxPlottedCells = 100
	// Up to fewCells, each latency gets a plot even if it did not change.
	fewCells = 12
)

var sparkBars = []rune("▁▂▃▄▅▆▇█")

func trendOf(cell *matrix.CellHistory, metric matrix.Metric) *matrix.Trend {
	if i := slices.IndexFunc(cell.Trends, func(t matrix.Trend) bool { return t.Metric == metric }); i >= 0 {
		return &cell.Trends[i]
	}
	return nil
}

func isNotOK(row *matrix.Row) bool { return row != nil && !isOK(row) }

// trends has a row for each cell, with the trend of its first metric.
func (v historyView) trends() doc.Document {
	var metrics []matrix.Metric
	columns := []doc.Column{{Name: "trend"}}
	for _, metric := range figureMetrics {
		if slices.ContainsFunc(v.Cells, func(cell matrix.CellHistory) bool { return trendOf(&cell, metric) != nil }) {
			metrics = append(metrics, metric)
			columns = append(columns, doc.Column{Name: strings.ReplaceAll(string(metric), "_", " "), Align: doc.Right})
		}
	}
	anyNotOK := slices.ContainsFunc(v.Cells, func(cell matrix.CellHistory) bool { return slices.ContainsFunc(cell.Rows, isNotOK) })
	if anyNotOK {
		columns = append(columns, doc.Column{Name: "not ok"})
	}
	t, last := doc.Table{Columns: fieldColumns(v.keys, columns...)}, len(v.Runs)-1
	for i := range v.Cells {
		cell := &v.Cells[i]
		row := fieldCells(v.keys, cell.Newest, doc.TextCell(sparkline(cell)))
		for _, metric := range metrics {
			value := math.NaN()
			if trend := trendOf(cell, metric); trend != nil {
				value = trend.Values[last]
			}
			row = append(row, levelCell(metric, value, cell.Rows[last]))
		}
		if anyNotOK {
			row = append(row, notOKCell(cell))
		}
		t.Rows = append(t.Rows, row)
	}
	return doc.Document{doc.Heading{Level: 2, Text: "Trends"}, t, doc.Paragraph{Text: v.legend(metrics), Style: doc.Muted}}
}

func (v historyView) legend(metrics []matrix.Metric) string {
	bar := "one run"
	if runs := runsPerBar(len(v.Runs)); runs > 1 {
		bar = "the median of " + human.Plural(runs, "run")
	}
	subject := "the row's first figure"
	if len(metrics) > 0 && !slices.ContainsFunc(v.Cells, func(cell matrix.CellHistory) bool {
		return len(cell.Trends) > 0 && cell.Trends[0].Metric != metrics[0]
	}) {
		subject = string(metrics[0])
	}
	return fmt.Sprintf("The trend is of %s, oldest first, and each bar is %s; %c is not ok and %c is not measured. The figures are those of the newest run.",
		subject, bar, sparkNotOK, sparkAbsent)
}

func notOKCell(cell *matrix.CellHistory) doc.Cell {
	count := 0
	for _, row := range cell.Rows {
		if isNotOK(row) {
			count++
		}
	}
	switch newest := cell.Rows[len(cell.Rows)-1]; {
	case count == 0:
		return doc.Cell{}
	case isNotOK(newest):
		return doc.Cell{Kind: doc.Text, Value: human.Plural(count, "run") + ", now " + string(newest.Status), Style: doc.Bad}
	}
	return doc.TextCell(human.Plural(count, "run"))
}

func runsPerBar(runs int) int { return (runs + sparkWidth - 1) / sparkWidth }

// sparkline fills its bars from the newest run, so that only the oldest may hold fewer.
func sparkline(cell *matrix.CellHistory) string {
	var bars []rune
	var heights []float64
	size := runsPerBar(len(cell.Rows))
	for to := (len(cell.Rows)-1)%size + 1; to <= len(cell.Rows); to += size {
		from, bar, height := max(to-size, 0), sparkAbsent, math.NaN()
		if len(cell.Trends) > 0 {
			height = math.Log(compare.MedianOf(cell.Trends[0].Values[from:to]))
		}
		if math.IsInf(height, -1) {
			bar, height = sparkBars[0], math.NaN()
		} else if slices.ContainsFunc(cell.Rows[from:to], isNotOK) {
			bar = sparkNotOK
		}
		bars, heights = append(bars, bar), append(heights, height)
	}
	drawBars(bars, heights)
	return string(bars)
}

// drawBars replaces the marks that have a height.
func drawBars(bars []rune, heights []float64) {
	known := slices.DeleteFunc(slices.Clone(heights), math.IsNaN)
	if len(known) == 0 {
		return
	}
	low, high, usual := slices.Min(known), slices.Max(known), compare.MedianOf(known)
	top := float64(len(sparkBars) - 1)
	scale := top / max(high-low, math.Log(minSparkRatio))
	// The usual level lies in the middle of a bar's range, or noise would flicker between two.
	usualBar := math.Round(top/2 + scale*(usual-(low+high)/2))
	for i, height := range heights {
		if !math.IsNaN(height) {
			bars[i] = sparkBars[int(min(max(math.Round(usualBar+scale*(height-usual)), 0), top))]
		}
	}
}

// charts plots the trends, first those of cells with a change point of their own.
func (v historyView) charts() doc.Document {
	if !v.complete {
		return nil
	}
	rank := func(cell matrix.CellHistory) int {
		if slices.ContainsFunc(cell.Trends, hasOwnStep) {
			return 0
		}
		return 1
	}
	cells := slices.SortedStableFunc(slices.Values(v.Cells), func(a, b matrix.CellHistory) int { return cmp.Compare(rank(a), rank(b)) })
	note := "Dashed lines are the levels, rings the change points, crosses the runs that were not ok, and triangles lower bounds."
	if len(cells) > maxPlottedCells {
		note += fmt.Sprintf(" Of %s, %d are plotted: choose others with --only.", human.Plural(len(cells), "cell"), maxPlottedCells)
	}
	document := doc.Document{doc.Heading{Level: 2, Text: "Plots"}, doc.Paragraph{Text: note, Style: doc.Muted}}
	names := v.tickNames()
	for _, cell := range cells[:min(len(cells), maxPlottedCells)] {
		for i, trend := range cell.Trends {
			if i == 0 || hasOwnStep(trend) || len(cells) <= fewCells {
				document = append(document, doc.LineChart{
					Title: v.naming.title(cell.Newest.Identity),
					X:     doc.Axis{Label: "run", Names: names}, Y: doc.Axis{Label: string(trend.Metric)},
					Lines: []doc.Line{v.trendLine(&cell, trend), levelLine(trend)},
				})
			}
		}
	}
	return document
}

// tickNames are the runs' dates if those tell them apart, as more of them fit under a chart.
func (v historyView) tickNames() []string {
	folders, dates := make([]string, len(v.Runs)), make([]string, len(v.Runs))
	dated := true
	for run := range v.Runs {
		folders[run] = v.folder(run)
		dates[run], _, _ = strings.Cut(folders[run], "T")
		_, err := time.Parse(time.DateOnly, dates[run])
		dated = dated && err == nil && (run == 0 || dates[run] != dates[run-1])
	}
	if dated {
		return dates
	}
	return folders
}

func hasOwnStep(trend matrix.Trend) bool {
	return slices.ContainsFunc(trend.ChangePoints, func(step matrix.ChangePoint) bool { return !step.TableWide })
}

func (v historyView) trendLine(cell *matrix.CellHistory, trend matrix.Trend) doc.Line {
	points := make([]doc.Point, len(trend.Values))
	for run, value := range trend.Values {
		points[run] = doc.Point{X: float64(run), Y: value}
		switch row := cell.Rows[run]; {
		case isNotOK(row):
			points[run].Mark, points[run].Hint = doc.Broken, joinKnown(": ", v.folder(run), string(row.Status), human.Codes(row.Causes))
		case row != nil && row.IsLowerBound():
			points[run].Mark = doc.LowerBound
		}
	}
	for _, step := range trend.ChangePoints {
		points[step.Run].Mark, points[step.Run].Hint = doc.Notable, v.folder(step.Run)+": "+human.SignedPct(step.Pct)
	}
	return doc.Line{Points: points}
}

func levelLine(trend matrix.Trend) doc.Line {
	line, from := doc.Line{Dashed: true}, 0
	for _, step := range append(slices.Clone(trend.ChangePoints), matrix.ChangePoint{Run: len(trend.Values)}) {
		level := compare.MedianOf(trend.Values[from:step.Run])
		line.Points = append(line.Points, doc.Point{X: float64(from), Y: level}, doc.Point{X: float64(step.Run - 1), Y: level})
		from = step.Run
	}
	return line
}
