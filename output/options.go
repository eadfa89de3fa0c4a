package output

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"benchmatrix/internal/doc"
	"benchmatrix/matrix"
)

// Format is the language in which a table is written. Letter case does not matter.
type Format string

// The formats. The table, Markdown and HTML are for people, and the others for programs.
const (
	FormatTable Format = "table"
	// FormatMarkdown may also be spelt "md".
	FormatMarkdown Format = "markdown"
	FormatCSV      Format = "csv"
	FormatJSON     Format = "json"
	// FormatHTML is one page with plots, which works offline.
	FormatHTML Format = "html"
	// FormatJUnit is a test report for CI, and FormatPrometheus the text format of
	// metrics. Only a result's cells and a diff have these two.
	FormatJUnit      Format = "junit"
	FormatPrometheus Format = "prometheus"
)

func (f Format) isExport() bool { return f == FormatJUnit || f == FormatPrometheus }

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
	// ViewFindings has each concurrency sweep's knee and collapse, each search's capacity, and the best combination of axes.
	ViewFindings View = "findings"
	// ViewIntervals has the windows of the cells that set an interval.
	ViewIntervals View = "intervals"
	// ViewRequests has a row for each request block, step or busy path of each cell.
	ViewRequests View = "requests"
	// ViewTuning has what each matrix with a tune block found. Without one it is ErrNoTuning.
	ViewTuning View = "tuning"
)

var views = []View{ViewCells, ViewGrid, ViewDetail, ViewPercentiles, ViewFindings, ViewIntervals, ViewRequests, ViewTuning}

// Options says what to write. The zero value is the cells as a table of 100 columns.
type Options struct {
	Format Format
	// View is ViewCells if it is empty, but then people are spared a tuning's dropped candidates.
	View View
	// Metric is the outcome column that a grid shows: "rps" if it is empty.
	// A latency may lack its "_ms".
	Metric string
	// Width and Color apply to FormatTable only.
	Width int
	Color bool
	// Columns names the outcomes that ViewCells shows after the identity columns, as in
	// "rps,p99_ms". One such as status is added where a figure would mislead without it.
	Columns string
	// Sort names the column that orders ViewCells, downward after a "-".
	Sort string
}

// Validate reports an unknown format, view or metric, with the choices.
func (o Options) Validate() error {
	_, err := o.resolve()
	return err
}

// ValidateFor is Validate that also looks up Columns and Sort, for a plan or a result with these axes.
func (o Options) ValidateFor(axes []string) error {
	s, err := o.resolve()
	if err == nil {
		_, err = s.selection(axes)
	}
	return err
}

// ParseFormat reads a format's name as a user types it. No name means FormatTable.
func ParseFormat(name string) (Format, error) {
	formats := []Format{FormatTable, FormatMarkdown, FormatCSV, FormatJSON, FormatHTML, FormatJUnit, FormatPrometheus}
	return choose("format", name, FormatTable, formats, func(f Format) []string {
		if f == FormatMarkdown {
			return []string{string(f), "md"}
		}
		return []string{string(f)}
	})
}

const defaultWidth = 100

// settings are Options that have been checked and given their defaults.
type settings struct {
	format   Format
	view     View
	metric   matrix.Column
	terminal doc.Terminal
	// brief says that no view was named.
	brief bool
	// columns and sort can be looked up only once the axes are known.
	columns, sort string
}

func (o Options) resolve() (settings, error) {
	metrics := slices.DeleteFunc(slices.Clone(fixedColumns), func(c matrix.Column) bool {
		return c.IsIdentity() || c.Kind != matrix.KindInteger && c.Kind != matrix.KindNumber
	})
	format, formatErr := ParseFormat(string(o.Format))
	view, viewErr := choose("view", string(o.View), ViewCells, views, func(v View) []string { return []string{string(v)} })
	metric, metricErr := choose("metric", o.Metric, colRPS, metrics, func(c matrix.Column) []string {
		return []string{c.Name, strings.TrimSuffix(c.Name, "_ms")}
	})
	terminal := doc.Terminal{Width: cmp.Or(max(o.Width, 0), defaultWidth), Color: o.Color}
	if viewErr == nil && view != ViewCells {
		if format.isExport() {
			viewErr = fmt.Errorf("the format %s has only the view cells, not %s", format, view)
		} else if o.Columns != "" || o.Sort != "" {
			viewErr = fmt.Errorf("--columns and --sort apply to the view cells, not to %s", view)
		}
	}
	return settings{format, view, metric, terminal, o.View == "", o.Columns, o.Sort}, errors.Join(formatErr, viewErr, metricErr)
}

// choose finds what was typed among the choices, in any letter case. names returns
// the name of a choice, and then its aliases.
func choose[T any](what, typed string, fallback T, choices []T, names func(T) []string) (none T, _ error) {
	name := strings.ToLower(strings.TrimSpace(typed))
	if name == "" {
		return fallback, nil
	}
	var known []string
	for _, choice := range choices {
		if slices.Contains(names(choice), name) {
			return choice, nil
		}
		known = append(known, names(choice)[0])
	}
	return none, fmt.Errorf("there is no %s %q; choose from %s", what, typed, strings.Join(known, ", "))
}
