package output

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"benchmatrix/matrix"
)

// Format is the language in which a table is written. Letter case does not matter.
type Format string

// The formats. The first two are for people, and the others for programs.
const (
	FormatTable Format = "table"
	// FormatMarkdown may also be spelt "md".
	FormatMarkdown Format = "markdown"
	FormatCSV      Format = "csv"
	FormatJSON     Format = "json"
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
)

var (
	formats = []Format{FormatTable, FormatMarkdown, FormatCSV, FormatJSON}
	views   = []View{ViewCells, ViewGrid, ViewDetail, ViewPercentiles}
)

const defaultWidth = 100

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
	var formatErr, viewErr, metricErr error
	o.Format, formatErr = choose("format", o.Format, FormatTable, formats, func(f Format) Format {
		return map[Format]Format{FormatMarkdown: "md"}[f]
	})
	o.View, viewErr = choose("view", o.View, ViewCells, views, func(v View) View { return v })
	o.Metric, metricErr = choose("metric", o.Metric, "rps", metricNames(), func(name string) string {
		return strings.TrimSuffix(name, "_ms")
	})
	if o.Width <= 0 {
		o.Width = defaultWidth
	}
	return o, errors.Join(formatErr, viewErr, metricErr)
}

func choose[T ~string](what string, typed, fallback T, choices []T, alias func(T) T) (T, error) {
	name := cmp.Or(T(strings.ToLower(strings.TrimSpace(string(typed)))), fallback)
	if i := slices.IndexFunc(choices, func(choice T) bool { return name == choice || name == alias(choice) }); i >= 0 {
		return choices[i], nil
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return "", fmt.Errorf("there is no %s %q; choose from %s", what, typed, strings.Join(names, ", "))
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
