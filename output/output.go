// Package output writes results, forecasts, diffs and histories: for a terminal or
// as Markdown or HTML for people, and as CSV, JSON, JUnit or Prometheus text for programs.
//
// Each function writes as it renders, through a buffer. A write that fails or
// falls short is an error.
package output

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"

	"benchmatrix/internal/doc"
	"benchmatrix/matrix"
)

// Write writes one view of a result. As HTML, ViewCells is the whole report.
func Write(w io.Writer, result *matrix.Result, options Options) error {
	return write(w, result, options, headedView)
}

// WriteWithDiffs is Write for a run that was compared, such as with its baseline. JUnit and
// Prometheus text hold the verdicts of the diffs too. Other formats leave those to [WriteDiff].
// A nil diff is left out.
func WriteWithDiffs(w io.Writer, result *matrix.Result, diffs []*matrix.Diff, options Options) error {
	return write(w, result, options, func(result *matrix.Result, s settings) content {
		c := headedView(result, s)
		c.export.diffs = slices.DeleteFunc(slices.Clone(diffs), func(d *matrix.Diff) bool { return d == nil })
		return c
	})
}

// WriteReport writes all that a reader needs of a run; as Markdown it is
// results.md, and as HTML report.html. CSV and JSON hold one table only, and get the cells.
func WriteReport(w io.Writer, result *matrix.Result, format Format) error {
	return write(w, result, Options{Format: format}, func(result *matrix.Result, s settings) content {
		c := reportView(result, s)
		c.export.result = result
		return c
	})
}

// WriteForecast writes what a plan would do, without its warnings. View, Metric, Columns and Sort have no effect.
func WriteForecast(w io.Writer, forecast *matrix.Forecast, options Options) error {
	return write(w, forecast, options, forecastView)
}

// WriteDiff writes what changed between results. View, Metric, Columns and Sort have no effect.
func WriteDiff(w io.Writer, diff *matrix.Diff, options Options) error {
	return write(w, diff, options, func(diff *matrix.Diff, s settings) content {
		c := diffContent(diff, s)
		c.export.diffs = []*matrix.Diff{diff}
		return c
	})
}

// WriteHistory writes the trends and change points of a series of runs. View, Metric, Columns and Sort have no effect.
func WriteHistory(w io.Writer, history *matrix.History, options Options) error {
	return write(w, history, options, historyContent)
}

// content is a view in its two forms. Only the one that the format needs is built.
type content struct {
	// document is for people: rounded, explained, and without empty parts.
	document func() doc.Document
	// data is for programs: one exact table, whose columns do not depend on the values.
	data func() doc.Data
	// checkData, if set, refuses a table that would be too large.
	checkData func() error
	// err says that the subject has no such view.
	err error
	// export is empty unless the subject has JUnit and Prometheus text.
	export export
}

// export is what JUnit and Prometheus text are made of: a result's cells, diffs, or both.
type export struct {
	result *matrix.Result
	chosen selection
	diffs  []*matrix.Diff
}

func (e export) newest() *matrix.Result {
	if e.result != nil {
		return e.result
	}
	return cmp.Or(e.diffs[0].New, &matrix.Result{})
}

func write[T any](w io.Writer, subject T, options Options, view func(T, settings) content) error {
	s, err := options.resolve()
	if err != nil {
		return err
	}
	c, out := view(subject, s), bufio.NewWriterSize(wholeWriter{w}, 64<<10)
	if c.err != nil {
		return c.err
	}
	if c.checkData != nil && (s.format == FormatCSV || s.format == FormatJSON) {
		if err := c.checkData(); err != nil {
			return err
		}
	}
	if s.format.isExport() && c.export.result == nil && c.export.diffs == nil {
		return fmt.Errorf("only a result and a diff have the format %s", s.format)
	}
	switch s.format {
	case FormatJUnit:
		err = writeJUnit(out, c.export)
	case FormatPrometheus:
		err = writePrometheus(out, c.export)
	case FormatCSV:
		err = c.data().WriteCSV(out)
	case FormatJSON:
		err = c.data().WriteJSON(out)
	case FormatMarkdown:
		err = doc.WriteMarkdown(out, c.document())
	case FormatHTML:
		err = doc.WriteHTML(out, c.document())
	default:
		err = s.terminal.Write(out, c.document())
	}
	return cmp.Or(err, out.Flush())
}

// wholeWriter makes a short write an error, where bufio would try again without end.
type wholeWriter struct{ io.Writer }

func (w wholeWriter) Write(p []byte) (int, error) {
	n, err := bytes.NewReader(p).WriteTo(w.Writer)
	return int(n), err
}

func resultView(result *matrix.Result, s settings) content {
	switch s.view {
	case ViewGrid:
		return gridView(result, s.metric, s.format)
	case ViewDetail:
		return detailView(result)
	case ViewPercentiles:
		return percentilesView(result)
	case ViewFindings:
		return findingsView(result)
	case ViewIntervals:
		return intervalsView(result)
	case ViewRequests:
		return requestsView(result)
	case ViewTuning:
		return tuningView(result, s.format)
	default:
		chosen, err := s.selection(result.Axes)
		switch {
		case err != nil:
			return content{err: err}
		case s.format.isExport():
			return content{export: export{result: result, chosen: chosen}}
		case s.columns != "" || s.sort != "":
			return selectedView(result, chosen, s.format)
		case s.format == FormatHTML:
			return reportView(result, s)
		}
		return cellsView(result, s)
	}
}
