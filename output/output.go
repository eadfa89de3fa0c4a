// Package output writes results and forecasts: as tables for a terminal or
// Markdown for people, and as CSV or JSON for programs.
//
// Each function renders in memory and then writes once. A write that fails or
// falls short is an error.
package output

import (
	"io"

	"benchmatrix/internal/table"
	"benchmatrix/matrix"
)

// content is something to write, in its two forms. Only one of them is built.
type content struct {
	// document is for people: rounded, explained, and without what says nothing.
	document func() table.Document
	// data is for programs: one table, exact, whose columns don't depend on the values.
	data func() table.Table
}

// Write writes one view of a result.
func Write(w io.Writer, result *matrix.Result, options Options) error {
	options, err := options.resolve()
	if err != nil {
		return err
	}
	return viewOf(result, options).write(w, options)
}

// WriteReport writes all that a reader needs of a run; as Markdown it is
// results.md. CSV and JSON hold one table only, and get the cells.
func WriteReport(w io.Writer, result *matrix.Result, format Format) error {
	options, err := Options{Format: format}.resolve()
	if err != nil {
		return err
	}
	return reportOf(result).write(w, options)
}

// WriteForecast writes what a plan would do, without its warnings. It has one
// view only, so View and Metric have no effect.
func WriteForecast(w io.Writer, forecast *matrix.Forecast, options Options) error {
	options, err := options.resolve()
	if err != nil {
		return err
	}
	return forecastOf(forecast).write(w, options)
}

func viewOf(result *matrix.Result, options Options) content {
	switch options.View {
	case ViewGrid:
		return gridView(result, outcomeColumn(options.Metric))
	case ViewDetail:
		return detailView(result)
	case ViewPercentiles:
		return percentilesView(result)
	default:
		return cellsView(result)
	}
}

func (c content) write(w io.Writer, options Options) error {
	switch options.Format {
	case FormatCSV:
		return table.WriteCSV(w, c.data())
	case FormatJSON:
		return table.WriteJSON(w, c.data())
	case FormatMarkdown:
		return table.WriteMarkdown(w, c.document())
	default:
		return table.Terminal{Width: options.Width, Color: options.Color}.Write(w, c.document())
	}
}
