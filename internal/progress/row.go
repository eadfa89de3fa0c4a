package progress

import (
	"fmt"
	"slices"
	"strings"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// minWidthForColumns leaves a cell's name room beside the figures.
const minWidthForColumns = 56

// figures are those of a row as text, each empty if the row lacks it.
type figures struct{ capacity, rps, p99, errors string }

// figuresOf puts atLeast before a lower bound.
func figuresOf(row *matrix.Row, atLeast string) (f figures) {
	figure := func(metric matrix.Metric, value float64) string {
		if compare.IsLowerBound(metric, row) {
			return atLeast + human.Number(value)
		}
		return human.Number(value)
	}
	if row.Capacity.Known {
		f.capacity = "capacity " + figure(matrix.MetricCapacity, row.Capacity.Value)
	}
	if row.RPS.Known {
		f.rps = figure(matrix.MetricRPS, row.RPS.Value) + " rps"
	}
	if row.P99MS.Known {
		f.p99 = "p99 " + human.Number(row.P99MS.Value) + " ms"
	}
	if errors := row.Sent.Value - row.OK.Value; row.OK.Known && errors > 0 {
		f.errors = human.Plural(errors, "error")
	}
	return f
}

// list joins the texts that are not empty.
func list(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), ", ")
}

// okRow is a terminal's row for a step that went well. The figures come first, so that they line up:
//
//	ok  12,345 rps  p99 61.2 ms   large, 5,000 requests, 500 connections
func okRow(p matrix.Progress, width int) (columns, rest string) {
	f, name := figuresOf(p.Row, ">="), human.WithCodes(cellName(p), p.Row.Causes)
	if width < minWidthForColumns {
		return string(p.Row.Status), list(f.rps, f.p99, name, f.capacity, f.errors)
	}
	return fmt.Sprintf("%s %*s  %-*s", p.Row.Status, activityWidth+len(">="), f.rps, len("p99 0.0123 ms"), f.p99), list(name, f.capacity, f.errors)
}

// logLine reports a finished step:
//
//	[31/90] large, 5,000 requests, 500 connections: ok, 12,345 rps, p99 61.2 ms
func logLine(p matrix.Progress) string {
	row := p.Row
	line := fmt.Sprintf("[%s] %s: %s", counter(p), cellName(p), human.WithCodes(row.Status, row.Causes))
	if row.Status == matrix.StatusOK {
		f := figuresOf(row, "at least ")
		return list(line, f.capacity, f.rps, f.p99, f.errors)
	}
	if row.Note != "" {
		line += ": " + doc.Clean(row.Note)
	}
	return line
}

// probeLine reports a probe of a search:
//
//	[1/3] small, 5 s, 50 connections: at rate 400 the goal holds, 400 rps, p99 2.1 ms
func probeLine(p matrix.Progress) string {
	verdict := "the goal fails"
	if p.Probe.Held {
		verdict = "the goal holds"
	} else if p.Probe.Status == matrix.StatusSkipped {
		verdict = "the probe is skipped"
	}
	f := figuresOf(&matrix.Row{Outcome: p.Probe.Outcome}, "at least ")
	line := fmt.Sprintf("[%s] %s: at %s %s %s", counter(p), cellName(p), p.SearchColumn, human.Number(p.Probe.Value), human.WithCodes(verdict, p.Probe.Causes))
	return list(line, f.rps, f.p99, f.errors)
}
