package output_test

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

type writer func(io.Writer) error

func view(result *matrix.Result, options output.Options) writer {
	return func(w io.Writer) error { return output.Write(w, result, options) }
}

func report(result *matrix.Result, format output.Format) writer {
	return func(w io.Writer) error { return output.WriteReport(w, result, format) }
}

func plan(forecast *matrix.Forecast, options output.Options) writer {
	return func(w io.Writer) error { return output.WriteForecast(w, forecast, options) }
}

func render(t *testing.T, write writer) string {
	t.Helper()
	var out strings.Builder
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestGolden(t *testing.T) {
	type options = output.Options
	for name, write := range map[string]writer{
		"full-cells.txt":        view(fullResult(), options{}),
		"full-grid.txt":         view(fullResult(), options{View: "grid"}),
		"full-report.md":        report(fullResult(), "markdown"),
		"full-plan.txt":         plan(fullForecast(), options{}),
		"tuning-cells.txt":      view(tuningResult(), options{}),
		"tuning-grid.txt":       view(tuningResult(), options{View: "grid", Metric: "p99", Width: 80}),
		"mixed-cells.txt":       view(mixedResult(), options{}),
		"mixed-cells.md":        view(mixedResult(), options{Format: "md"}),
		"mixed-cells.csv":       view(mixedResult(), options{Format: "csv"}),
		"mixed-cells.json":      view(mixedResult(), options{Format: "json"}),
		"mixed-grid.csv":        view(mixedResult(), options{View: "grid", Format: "csv"}),
		"mixed-detail.txt":      view(mixedResult(), options{View: "detail"}),
		"mixed-detail.json":     view(mixedResult(), options{View: "detail", Format: "json"}),
		"mixed-percentiles.txt": view(mixedResult(), options{View: "percentiles"}),
		"mixed-report.txt":      report(mixedResult(), "table"),
		"full-findings.txt":     view(fullResult(), options{View: "findings"}),
		"mixed-findings.csv":    view(mixedResult(), options{View: "findings", Format: "csv"}),
		"soak-intervals.txt":    view(soakResult(360), options{View: "intervals"}),
		"soak-intervals.csv":    view(soakResult(2), options{View: "intervals", Format: "csv"}),
		"traffic-requests.txt":  view(trafficResult(), options{View: "requests"}),
		"traffic-requests.md":   view(trafficResult(), options{View: "requests", Format: "md"}),
		"traffic-requests.csv":  view(trafficResult(), options{View: "requests", Format: "csv"}),
		"traffic-requests.json": view(trafficResult(), options{View: "requests", Format: "json"}),
		"traffic-cells.txt":     view(trafficResult(), options{}),
		"bare-detail.txt":       view(csvOnly(mixedResult()), options{View: "detail"}),
		"bare-percentiles.csv":  view(csvOnly(mixedResult()), options{View: "percentiles", Format: "csv"}),
	} {
		t.Run(name, func(t *testing.T) {
			testbed.Golden(t, filepath.Join("testdata", name), render(t, write))
		})
	}
}
