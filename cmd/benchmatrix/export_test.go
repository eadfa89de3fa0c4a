package main

import (
	"encoding/xml"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

// junitOutcomes returns "failure", "skipped" or "passed" for each case, by its class and name.
func junitOutcomes(t *testing.T, text string) (outcomes map[string]string, failures int) {
	t.Helper()
	var report struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
		Cases    []struct {
			Name    string    `xml:"name,attr"`
			Class   string    `xml:"classname,attr"`
			Failure *struct{} `xml:"failure"`
			Skipped *struct{} `xml:"skipped"`
		} `xml:"testsuite>testcase"`
	}
	testbed.Must(t, xml.Unmarshal([]byte(text), &report))
	outcomes = map[string]string{}
	for _, c := range report.Cases {
		outcome := "passed"
		if c.Failure != nil {
			outcome, failures = "failure", failures+1
		} else if c.Skipped != nil {
			outcome = "skipped"
		}
		outcomes[c.Class+" "+c.Name] = outcome
	}
	if len(outcomes) != report.Tests || failures != report.Failures {
		t.Errorf("%d distinct cases and %d failures do not match the counts of\n%s", len(outcomes), failures, text)
	}
	return outcomes, failures
}

// checkMetrics asks promtool, and checks what the textfile collector needs besides.
func checkMetrics(t *testing.T, text string) {
	t.Helper()
	promtool := exec.Command(testbed.Need(t, "promtool"), "check", "metrics")
	promtool.Stdin = strings.NewReader(text)
	if said, err := promtool.CombinedOutput(); err != nil {
		t.Errorf("promtool: %v: %s", err, said)
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	testbed.Must(t, err)
	for name, family := range families {
		var first []string
		seen := map[string]bool{}
		for i, m := range family.Metric {
			var names []string
			series := ""
			for _, label := range m.Label {
				names, series = append(names, label.GetName()), series+label.GetValue()+"\xff"
			}
			if i == 0 {
				first = names
			}
			if !strings.HasPrefix(name, "benchmatrix_") || m.TimestampMs != nil || seen[series] || !slices.Equal(names, first) {
				t.Errorf("%s has a bad or repeated series: %v", name, m)
			}
			seen[series] = true
		}
	}
}

func TestDiffAsJUnitAndMetrics(t *testing.T) {
	amongNights(t)
	var metrics strings.Builder
	for line, status := range map[string]int{night(1) + " " + night(2): exitOK, "nights " + night(lastNight): exitNotWell, "sides.csv --by gzip": exitNotWell} {
		outcomes, failures := junitOutcomes(t, printed(t, status, "diff --format junit "+line))
		csv := printed(t, status, "diff --format csv "+line)
		if len(outcomes) != strings.Count(csv, "\n")-1 || failures != strings.Count(csv, ",worse\n")+strings.Count(csv, ",broke\n") {
			t.Errorf("%s: the cases %v do not match\n%s", line, outcomes, csv)
		}
		text := printed(t, status, "diff --format prometheus "+line)
		checkMetrics(t, text)
		metrics.WriteString(text)
	}
	for _, want := range []string{`regressed{file="bench.hcl",by=""} 0`, `regressed{file="",by="axis.gzip"} 1`, `metric="status",verdict="broke"} 1`, `metric="capacity"} -0.5`} {
		if !strings.Contains(metrics.String(), want+"\n") {
			t.Errorf("no series ends in %s", want)
		}
	}
	wantCommand(t, "history nights --format junit", exitBadInput, "only run, report and diff")
	wantCommand(t, "report sides.csv --format prometheus --view detail", exitBadInput, "only the view cells")
}

func written(t *testing.T, result *matrix.Result, format output.Format) string {
	t.Helper()
	var text strings.Builder
	testbed.Must(t, output.Write(&text, result, output.Options{Format: format}))
	return text.String()
}

func TestJUnitFailsWhereARunDoes(t *testing.T) {
	for _, c := range []struct {
		side     string
		status   matrix.Status
		outcome  string
		failures int
	}{
		{"new", matrix.StatusOK, "passed", 0}, {"new", matrix.StatusFailed, "failure", 1},
		{"new", matrix.StatusSkipped, "skipped", 1}, {"new", matrix.StatusPending, "skipped", 1},
		{"old", matrix.StatusFailed, "skipped", 0}, {"old", matrix.StatusSkipped, "skipped", 0},
	} {
		row := matrix.Row{Identity: matrix.Identity{Matrix: "m", Keepalive: true, Axes: []matrix.AxisValue{{Name: "side", Value: c.side}}}, Outcome: matrix.Outcome{Status: c.status}}
		result := &matrix.Result{Run: &matrix.RunInfo{Against: &matrix.Against{}}, Axes: []string{"side"}, Rows: []matrix.Row{row}}
		outcomes, failures := junitOutcomes(t, written(t, result, output.FormatJUnit))
		if outcomes["benchmatrix.cells.m keep-alive, side="+c.side] != c.outcome || failures != c.failures {
			t.Errorf("%+v: got %v", c, outcomes)
		}
	}
}

func TestExportsKeepTextAndFigures(t *testing.T) {
	result := &matrix.Result{Axes: []string{"Max-Age", "max_age", "größe"}}
	for _, text := range []string{"\xff", "\xfe", "a\"} 1\nup 1\\", "]]></failure>&\x00\x1b\r"} {
		result.Rows = append(result.Rows, matrix.Row{
			Identity: matrix.Identity{Matrix: text, Target: text, Axes: []matrix.AxisValue{{Name: "Max-Age", Value: text}, {Name: "max_age", Value: "own"}}},
			Outcome:  matrix.Outcome{Status: matrix.StatusFailed, Note: text},
		})
	}
	full := &result.Rows[0]
	for _, column := range matrix.Columns(nil) {
		if !column.IsIdentity() && (column.Kind == matrix.KindNumber || column.Kind == matrix.KindInteger) {
			testbed.Must(t, column.Set(full, "7"))
		}
	}
	full.LowerBound = true
	if outcomes, failures := junitOutcomes(t, written(t, result, output.FormatJUnit)); len(outcomes) != 4 || failures != 4 {
		t.Errorf("want four failures, got %v", outcomes)
	}
	text := written(t, result, output.FormatPrometheus)
	checkMetrics(t, text)
	for name, want := range map[string]string{
		"requests_per_second": "7", "received_bytes_per_second": "7e+06", "latency_mean_seconds": "0.007",
		"server_cpu_per_request_seconds": "7e-06", "client_cpu_ratio": "0.07", "lower_bound": "1",
	} {
		// Only the first cell was measured.
		series := strings.Split(text, "\nbenchmatrix_"+name+"{")
		if line, _, _ := strings.Cut(series[len(series)-1], "\n"); len(series) != 2 || !strings.HasSuffix(line, "} "+want) {
			t.Errorf("%s has %d series, and the last is %s", name, len(series)-1, line)
		}
	}
	if want := `axis_max_age="own",axis_max_age_2="a\"} 1\nup 1\\",axis_gr__e=""`; !strings.Contains(text, want) {
		t.Errorf("no series has %s:\n%s", want, text)
	}
}
