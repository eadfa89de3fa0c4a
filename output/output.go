// Package output writes results and forecasts: for a terminal or as Markdown or
// HTML for people, and as CSV or JSON for programs.
//
// Each function renders in memory and then writes once. A write that fails or
// falls short is an error.
package output

import (
	"io"

	"benchmatrix/internal/present"
	"benchmatrix/matrix"
)

// Write writes one view of a result. As HTML, ViewCells is the whole report.
func Write(w io.Writer, result *matrix.Result, options Options) error {
	options, err := options.resolve()
	if err != nil {
		return err
	}
	return viewOf(result, options).Write(w, present.Format(options.Format), options.Width, options.Color)
}

// WriteReport writes all that a reader needs of a run; as Markdown it is
// results.md, and as HTML report.html. CSV and JSON hold one table only, and get the cells.
func WriteReport(w io.Writer, result *matrix.Result, format Format) error {
	options, err := Options{Format: format}.resolve()
	if err != nil {
		return err
	}
	return reportOf(result, options.Format).Write(w, present.Format(options.Format), options.Width, options.Color)
}

// WriteForecast writes what a plan would do, without its warnings. It has one
// view only, so View and Metric have no effect.
func WriteForecast(w io.Writer, forecast *matrix.Forecast, options Options) error {
	options, err := options.resolve()
	if err != nil {
		return err
	}
	return forecastOf(forecast).Write(w, present.Format(options.Format), options.Width, options.Color)
}

func viewOf(result *matrix.Result, options Options) present.Content {
	switch options.View {
	case ViewGrid:
		return gridView(result, present.OutcomeColumn(options.Metric), options.Format)
	case ViewDetail:
		return detailView(result)
	case ViewPercentiles:
		return percentilesView(result)
	case ViewFindings:
		return findingsView(result)
	case ViewIntervals:
		return intervalsView(result)
	default:
		if options.Format == FormatHTML {
			return reportOf(result, FormatHTML)
		}
		return cellsView(result)
	}
}
