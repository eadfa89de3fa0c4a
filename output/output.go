// Package output writes results, forecasts, diffs and histories: for a terminal or
// as Markdown or HTML for people, and as CSV or JSON for programs.
//
// Each function writes as it renders, through a buffer. A write that fails or
// falls short is an error.
package output

import (
	"bufio"
	"bytes"
	"cmp"
	"io"

	"benchmatrix/internal/doc"
	"benchmatrix/matrix"
)

// Write writes one view of a result. As HTML, ViewCells is the whole report.
func Write(w io.Writer, result *matrix.Result, options Options) error {
	return write(w, result, options, resultView)
}

// WriteReport writes all that a reader needs of a run; as Markdown it is
// results.md, and as HTML report.html. CSV and JSON hold one table only, and get the cells.
func WriteReport(w io.Writer, result *matrix.Result, format Format) error {
	return write(w, result, Options{Format: format}, reportView)
}

// WriteForecast writes what a plan would do, without its warnings. View and Metric have no effect.
func WriteForecast(w io.Writer, forecast *matrix.Forecast, options Options) error {
	return write(w, forecast, options, forecastView)
}

// WriteDiff writes what changed between results. View and Metric have no effect.
func WriteDiff(w io.Writer, diff *matrix.Diff, options Options) error {
	return write(w, diff, options, diffContent)
}

// WriteHistory writes the trends and change points of a series of runs. View and Metric have no effect.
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
	switch s.format {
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
		if s.format == FormatHTML {
			return reportView(result, s)
		}
		return cellsView(result, s)
	}
}
