package output

import (
	"errors"
	"strings"

	"benchmatrix/internal/present"
	"benchmatrix/matrix"
)

// Format is the language in which a table is written. Letter case does not matter.
type Format string

// The formats. CSV and JSON are for programs, and the others for people.
const (
	FormatTable Format = "table"
	// FormatMarkdown may also be spelt "md".
	FormatMarkdown Format = "markdown"
	FormatCSV      Format = "csv"
	FormatJSON     Format = "json"
	// FormatHTML is one page with plots, which works offline.
	FormatHTML Format = "html"
)

// View is one way to look at a result. Letter case does not matter.
type View string

// The views.
const (
	// ViewCells has one row for each cell. As CSV it is results.csv.
	ViewCells View = "cells"
	// ViewGrid has one metric, with concurrency across.
	ViewGrid View = "grid"
	// ViewDetail has all that is known of each cell.
	ViewDetail View = "detail"
	// ViewPercentiles has each cell's latency at the percentiles from 0 to 100.
	ViewPercentiles View = "percentiles"
	// ViewFindings has each concurrency sweep's knee and collapse, and each search's capacity.
	ViewFindings View = "findings"
	// ViewIntervals has the windows of the cells that set an interval.
	ViewIntervals View = "intervals"
)

var views = []View{ViewCells, ViewGrid, ViewDetail, ViewPercentiles, ViewFindings, ViewIntervals}

// Options says what to write. The zero value is the cells as a table of 100 columns.
type Options struct {
	Format Format
	View   View
	// Metric is the outcome column that a grid shows: "rps" if it is empty.
	// A latency may lack its "_ms".
	Metric string
	// Width and Color apply to FormatTable only.
	Width int
	Color bool
}

// Validate reports an unknown format, view or metric, with the choices.
func (o Options) Validate() error {
	_, err := o.resolve()
	return err
}

// resolve returns the options with their defaults, and each name in its one spelling.
func (o Options) resolve() (Options, error) {
	var viewErr, metricErr error
	format, formatErr := present.ParseFormat(string(o.Format))
	o.Format = Format(format)
	o.View, viewErr = present.Choose("view", o.View, ViewCells, views, func(v View) View { return v })
	o.Metric, metricErr = present.Choose("metric", o.Metric, "rps", metricNames(), func(name string) string {
		return strings.TrimSuffix(name, "_ms")
	})
	return o, errors.Join(formatErr, viewErr, metricErr)
}

func metricNames() []string {
	var names []string
	for _, column := range matrix.Columns(nil) {
		if !column.IsIdentity() && (column.Kind == matrix.KindInteger || column.Kind == matrix.KindNumber) {
			names = append(names, column.Name)
		}
	}
	return names
}
