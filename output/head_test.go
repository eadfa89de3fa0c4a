package output_test

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

func TestEveryPageStartsWithSiteDateCommitAndVerdict(t *testing.T) {
	result := fullResult()
	result.Run.GitCommit = "0dac335" + strings.Repeat("f", 33) + matrix.ModifiedSuffix
	head := regexp.MustCompile(`<body>\n<h1>Benchmark of http://127.0.0.1:8080</h1>\n` +
		`<p class="muted">2026-03-01 02:00:00 UTC · commit 0dac335 \(modified\) · prefork</p>\n<p class="bad">\d+ of 90 cells failed`)
	for _, name := range []output.View{"cells", "grid", "detail", "percentiles", "findings", "intervals", "requests"} {
		if !head.MatchString(render(t, view(result, output.Options{View: name, Format: "html"}))) {
			t.Errorf("%s has no head", name)
		}
	}
}

func TestAVerdictKeepsToWhatWasShown(t *testing.T) {
	short, starved := measured(identity("small", 100, 1), 90000, 1), measured(identity("small", 50000, 10), 3000, 1)
	starved.Causes = []matrix.Cause{matrix.CauseClientCPU}
	contains(t, render(t, report(&matrix.Result{Rows: []matrix.Row{short}}, "md")), "so short a cell cannot be trusted.")
	contains(t, render(t, report(&matrix.Result{Rows: []matrix.Row{short, starved}}, "md")),
		"Both cells are ok; the highest rate of a cell that is long enough is at least 3,000 rps (50,000 requests, 10 connections).")
}

func TestADiffLeadsWithRPS(t *testing.T) {
	run := func(path string, p50 float64, rates ...float64) *matrix.Result {
		result := &matrix.Result{Path: path, Run: fullResult().Run, Rows: typed("small", rates...)}
		result.Rows[0].P50MS = matrix.Known(p50)
		return result
	}
	for want, now := range map[string]*matrix.Result{
		"1 got worse (rps -1.0%, same; p50_ms +200%)": run("results/b", 3, 99, 100),
		"2 got worse (up to rps -20.0%)":              run("results/b", 3, 100, 80),
	} {
		diff, err := compare.Diff([]*matrix.Result{run("results/a", 1, 100, 100)}, now, compare.Options{ThresholdPct: 5, Raw: true})
		testbed.Must(t, err)
		contains(t, render(t, func(w io.Writer) error { return output.WriteDiff(w, diff, output.Options{Format: "html"}) }),
			want, "<h1>Diff of http://127.0.0.1:8080</h1>", "Old: 2026-03-01 02:00:00 UTC · commit 0dac335")
	}
}

func TestAColdPoolReachesTheFindings(t *testing.T) {
	result := &matrix.Result{Rows: typed("small", 100, 110)}
	for i, text := range []string{"the pool grew to 10 workers.", "the pool grew to 20 workers."} {
		result.Rows[i].Causes = []matrix.Cause{matrix.CauseServerCPU}
		result.Rows[i].Detail = &matrix.Detail{Warnings: []matrix.Warning{{Topic: "pool", Text: text}}}
	}
	const want = "Warning for 2 cells, such as 20 connections: the pool grew to 20 workers."
	contains(t, render(t, view(result, output.Options{View: "findings"})), want)
	contains(t, render(t, report(result, "md")), want, "; 2 cells have a warning.")
}

func TestASearchIsPlottedAgainstItsGoal(t *testing.T) {
	row := measured(identity("small", 1000, 0), 900, 1)
	row.Capacity, row.Detail = matrix.Known(10.0), &matrix.Detail{}
	for _, users := range []float64{5, 10, 20} {
		row.Detail.Probes = append(row.Detail.Probes, matrix.Probe{
			Value: users, Held: users <= 10, Outcome: row.Outcome, Terms: []matrix.GoalTerm{{Figure: "p99_ms", Value: 4 * users, Limit: 50}},
		})
	}
	page := render(t, report(&matrix.Result{Run: &matrix.RunInfo{Goals: map[string]string{row.Matrix: "result.p99_ms < 50"}}, Rows: []matrix.Row{row}}, "html"))
	checkPage(t, page)
	contains(t, page, "The goal is result.p99_ms &lt; 50.", `class="line dashed"`, "limit, 50</span>", "20 connections: missed, with p99_ms 80.0", `class="ring `)
}

func TestAHeatMapsColourMeansTheSameInEveryMap(t *testing.T) {
	result := &matrix.Result{Rows: append(typed("small", 1000, 500), typed("small", 500, 250)...)}
	for i, p99 := range []float64{1, 2, 2, 4} {
		result.Rows[i].Matrix, result.Rows[i].P99MS = []string{"a", "b"}[i/2], matrix.Known(p99)
	}
	var shades []string
	for _, match := range regexp.MustCompile(`<td class="(h\d)"`).FindAllStringSubmatch(render(t, report(result, "html")), -1) {
		shades = append(shades, match[1])
	}
	// Half the rate and twice the latency are equally bad, in either matrix.
	if got := strings.Join(shades, " "); got != "h0 h4 h4 h5 h0 h4 h4 h5" {
		t.Errorf("got %s", got)
	}
}
