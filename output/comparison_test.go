package output_test

import (
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/human"
	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

// trial describes a made-up cell: how its new side differs, and how noisy its rounds are, in percent.
type trial struct {
	target        string
	concurrency   int
	rounds        int
	rps, p99, cpu float64
	noise         float64
	edit          func(old, now *matrix.Row)
}

func (s trial) rows() []matrix.Row {
	side := func(name string, rps, p99, cpu, noise float64) matrix.Row {
		id := identity(s.target, 0, max(s.concurrency, 10))
		id.Matrix, id.Duration, id.Keepalive = "site", time.Second, true
		id.Axes = []matrix.AxisValue{{Name: matrix.SideAxis, Value: name}}
		row := measured(id, 20000*(1+rps/100), 1500)
		runs := func(value, noise float64) (matrix.Measured[float64], []float64) {
			values := make([]float64, s.rounds)
			for i := range values {
				values[i] = human.Round(value*(1+noise/100*[]float64{1, -1, 0.5, -0.5}[i%4]), 6)
			}
			return matrix.Known(human.Round(value, 6)), values
		}
		row.Instance, row.Repeats, row.ElapsedS = matrix.InstanceFresh, matrix.Known(int64(s.rounds)), matrix.Known(float64(s.rounds))
		row.RPS, row.RPSRuns = runs(20000*(1+rps/100), noise)
		row.P50MS, row.P50MSRuns = runs(0.5/(1+rps/100), noise)
		row.P99MS, row.P99MSRuns = runs(2*(1+p99/100), 6*noise)
		row.ServerCPUUS, row.ServerCPUUSRuns = runs(40*(1+cpu/100), noise)
		return row
	}
	rows := []matrix.Row{side(matrix.SideOld, 0, 0, 0, 0), side(matrix.SideNew, s.rps, s.p99, s.cpu, math.Max(s.noise, 1))}
	if s.edit != nil {
		s.edit(&rows[0], &rows[1])
	}
	return rows
}

func gzipAgainst() *matrix.Against {
	return &matrix.Against{Name: "HEAD", Commit: "3f2a1bc9d8e7f6a5b4c3d2e1f0a9b8c7d6e5f4a3", Differences: []matrix.TextDiff{
		{Name: "nginx.conf of server nginx", Lines: []matrix.DiffLine{
			{Side: matrix.SideOld, Number: 9, Text: "  gzip_comp_level 1;"},
			{Side: matrix.SideNew, Number: 9, Text: "  gzip_comp_level 6;"},
			{Side: matrix.SideNew, Number: 10, Text: "  gzip_vary on;"},
		}},
		{Name: "logo.png"},
	}}
}

func againstResult(trials ...trial) *matrix.Result {
	started := time.Date(2026, 3, 1, 2, 0, 0, 0, time.UTC)
	result := &matrix.Result{Path: "/home/ann/results/latest", Axes: []string{matrix.SideAxis},
		Run: &matrix.RunInfo{Started: started, Finished: started, Against: gzipAgainst()}}
	for _, s := range trials {
		result.Rows = append(result.Rows, s.rows()...)
		result.Run.Finished = result.Run.Finished.Add(time.Duration(s.rounds) * 2500 * time.Millisecond)
	}
	return result
}

func diffBy(result *matrix.Result, column string, options output.Options) writer {
	return func(w io.Writer) error {
		diff, err := compare.DiffBy(result, column, compare.Options{ThresholdPct: compare.DefaultThresholdPct})
		if err != nil {
			return err
		}
		return output.WriteDiff(w, diff, options)
	}
}

var (
	slower = trial{target: "small", rounds: 12, rps: -13, p99: 9, cpu: 15, noise: 1.5}
	noisy  = trial{target: "large", rounds: 12, rps: 3, noise: 4}
)

func breaks(_, now *matrix.Row) { *now = failed(*now, 120) }
func kept(old, now *matrix.Row) {
	old.Instance, now.Instance = matrix.InstanceKept, matrix.InstanceKept
}
func defers(old, now *matrix.Row) {
	old.DeferredPct, now.DeferredPct = matrix.Known(0.0), matrix.Known(40.0)
}
func bound(_, now *matrix.Row) {
	now.Causes, now.Note = []matrix.Cause{matrix.CauseClientCPU}, "The client used 99% of its CPU."
}

func mixedTrials() *matrix.Result {
	result := againstResult(slower, noisy,
		trial{target: "small", concurrency: 100, rounds: 10, rps: 0.4, cpu: 20},
		trial{target: "small", concurrency: 1000, rounds: 2, edit: breaks},
		trial{target: "medium", rounds: 9, rps: 24, p99: -30, cpu: -20},
		trial{target: "medium", concurrency: 100, rounds: 14, rps: -1, p99: 60},
		trial{target: "large", concurrency: 100, rounds: 8, rps: -2, edit: bound},
		trial{target: "api", rounds: 12, rps: 30, edit: defers},
	)
	result.Rows = append(result.Rows, trial{target: "search", rounds: 1}.rows()[1])
	return result
}

func manyTrials() *matrix.Result {
	var trials []trial
	for i := range 90 {
		trials = append(trials, trial{target: []string{"small", "medium", "large"}[i%3], concurrency: 10 + i/3*10, rounds: 40, rps: float64(i%5) / 4})
	}
	trials[7].rps, trials[40].rps, trials[50].noise = -10, -21, 9
	return againstResult(trials...)
}

func againstForecast() *matrix.Forecast {
	forecast := &matrix.Forecast{Result: matrix.Result{Axes: []string{matrix.SideAxis}}, Against: gzipAgainst(), Budget: time.Minute, Estimate: 62 * time.Second, Uncounted: 4}
	for _, row := range againstResult(slower, noisy).Rows {
		forecast.Rows = append(forecast.Rows, matrix.Row{Identity: row.Identity, Outcome: matrix.Outcome{Status: matrix.StatusPending}})
	}
	return forecast
}

// alongGzip compares three values of an axis of the user's own.
func alongGzip() *matrix.Result {
	result := againstResult(slower, trial{target: "small", rounds: 12, rps: 3, noise: 4})
	result.Axes, result.Run.Against, result.Rows = []string{"gzip"}, nil, slices.Delete(result.Rows, 2, 3)
	for i, level := range []string{"1", "9", "2"} {
		result.Rows[i].Axes = []matrix.AxisValue{{Name: "gzip", Value: level}}
	}
	return result
}

func TestGoldenComparisons(t *testing.T) {
	markdown := output.Options{Format: "md"}
	for name, write := range map[string]writer{
		"against-one.txt":     diffBy(againstResult(slower), "side", output.Options{}),
		"against-two.md":      diffBy(againstResult(slower, noisy), "side", markdown),
		"against-mixed.txt":   diffBy(mixedTrials(), "side", output.Options{}),
		"against-many.md":     diffBy(manyTrials(), "side", markdown),
		"against-report.md":   report(againstResult(slower, trial{target: "small", concurrency: 100, rounds: 10, rps: 40}), "md"),
		"against-plan.txt":    plan(againstForecast(), output.Options{}),
		"auto-along-axis.txt": diffBy(alongGzip(), "gzip", output.Options{}),
	} {
		t.Run(name, func(t *testing.T) { testbed.Golden(t, filepath.Join("testdata", name), render(t, write)) })
	}
}

func TestGoldenSentences(t *testing.T) {
	one := func(s trial) *matrix.Result {
		s.target = "small"
		return againstResult(s)
	}
	estimated := one(noisy)
	estimated.Run.TimeNeeded = 7 * time.Minute
	var out strings.Builder
	for _, c := range []struct {
		name   string
		result *matrix.Result
	}{
		{"better", one(trial{rounds: 8, rps: 25})},
		{"same", one(trial{rounds: 8, rps: 0.5})},
		{"only the CPU time is worse", one(trial{rounds: 8, cpu: 30})},
		{"only p99 is worse", one(trial{rounds: 12, p99: 60})},
		{"better, but p99 is worse", one(trial{rounds: 12, rps: 20, p99: 60})},
		{"open", one(noisy)},
		{"open, with the run's estimate", estimated},
		{"open, from results.csv", csvOnly(one(noisy))},
		{"hopeless", one(trial{rounds: 40, rps: 4.9, noise: 16, edit: func(_, now *matrix.Row) { now.RPS = matrix.Known(20990.0) }})},
		{"worse, but wide", one(trial{rounds: 8, rps: -40, noise: 9})},
		{"two rounds", one(trial{rounds: 2, rps: -13})},
		{"at a rate", one(trial{rounds: 10, rps: -20, edit: func(old, now *matrix.Row) {
			old.Rate, now.Rate, now.RPS, now.RPSRuns = 20000, 20000, old.RPS, old.RPSRuns
		}})},
		{"not restarted, worse", one(trial{rounds: 12, rps: -13, edit: kept})},
		{"not restarted, unsure", one(trial{rounds: 20, rps: 3, edit: kept})},
		{"work put off", one(trial{rounds: 12, rps: 30, edit: defers})},
		{"a lower bound, better", one(trial{rounds: 12, rps: 30, edit: bound})},
		{"a lower bound, unsure", one(trial{rounds: 12, rps: -13, edit: bound})},
		{"two lower bounds", one(trial{rounds: 12, rps: -13, edit: func(old, now *matrix.Row) { bound(old, now); bound(now, old) }})},
		{"broke", one(trial{rounds: 2, edit: breaks})},
		{"fixed", one(trial{rounds: 2, edit: func(old, now *matrix.Row) { breaks(now, old) }})},
		{"failed on both sides", one(trial{rounds: 8, edit: func(old, now *matrix.Row) { breaks(now, old); breaks(old, now) }})},
		{"skipped", one(trial{rounds: 2, edit: func(old, now *matrix.Row) { *old, *now = skipped(old.Identity), skipped(now.Identity) }})},
		{"all the same", againstResult(trial{target: "a", rounds: 9, rps: 1}, trial{target: "b", rounds: 9, rps: -1})},
		{"one of two is open", againstResult(trial{target: "a", rounds: 9, rps: 1}, noisy)},
	} {
		text := render(t, diffBy(c.result, "side", output.Options{Width: 1000}))
		sentence, _, _ := strings.Cut(text, "\n")
		fmt.Fprintf(&out, "%s\n  %s\n", c.name, sentence)
		for line := range strings.Lines(text) {
			if strings.HasPrefix(line, "- ") && !strings.Contains(line, "gzip") {
				out.WriteString("  " + line)
			}
		}
	}
	testbed.Golden(t, filepath.Join("testdata", "against-sentences.txt"), out.String())
}

func TestReportsLeadWithTheSentenceOfTheDiff(t *testing.T) {
	result := mixedTrials()
	sentence, _, _ := strings.Cut(render(t, diffBy(result, "side", output.Options{Width: 1000})), "\n")
	if text := render(t, view(result, output.Options{Width: 1000})); !strings.HasPrefix(text, sentence) {
		t.Errorf("the cells start with %.200q", text)
	}
	for _, write := range []writer{report(result, "html"), diffBy(result, "side", output.Options{Format: "html"})} {
		page := render(t, write)
		checkPage(t, page)
		contains(t, page, `UTC</p> <p class="bad">`+sentence[:60], "gzip_comp_level 6;", "white-space: pre-wrap")
		lacks(t, page, result.Path)
	}
	oneSide, err := result.Filter([]string{"side=new"})
	if err != nil {
		t.Fatal(err)
	}
	lacks(t, render(t, report(oneSide, "md")), "Against")
}

func TestLinesThatDifferStayText(t *testing.T) {
	result := againstResult(slower)
	const text = "```\n```\r<script>\x1b[31m @ann"
	result.Run.Against.Differences = []matrix.TextDiff{{Name: text, Lines: []matrix.DiffLine{{Side: matrix.SideNew, Number: 1, Text: text}}}}
	markdown := render(t, diffBy(result, "side", output.Options{Format: "md"}))
	if n := strings.Count(markdown, "\n```"); n != 2 || strings.ContainsAny(markdown, "\r\x1b") {
		t.Errorf("%d fences in:\n%s", n, markdown)
	}
	contains(t, render(t, diffBy(result, "side", output.Options{Format: "html"})), "&lt;script&gt;")
}

func TestLongDifferencesAreCounted(t *testing.T) {
	result := againstResult(slower)
	line := matrix.DiffLine{Side: matrix.SideNew, Number: 1, Text: strings.Repeat("x", 5000)}
	result.Run.Against.Differences = slices.Repeat([]matrix.TextDiff{{Name: "a.conf", Lines: slices.Repeat([]matrix.DiffLine{line}, 50), Omitted: 7}}, 12)
	markdown := render(t, diffBy(result, "side", output.Options{Format: "md"}))
	if contains(t, markdown, "# and 53 more lines", "# and 2 more differences"); len(markdown) > 20_000 {
		t.Errorf("%d bytes", len(markdown))
	}
	for line := range strings.Lines(render(t, diffBy(result, "side", output.Options{Width: 60}))) {
		if len([]rune(line)) > 61 {
			t.Fatalf("too wide: %q", line)
		}
	}
}

func TestSidesThatDoNotDifferGetANote(t *testing.T) {
	result := againstResult(slower)
	result.Run.Against.Differences = nil
	contains(t, render(t, diffBy(result, "side", output.Options{})), "The sides do not differ")
	lacks(t, render(t, diffBy(csvOnly(result), "side", output.Options{})), "differ")
}

func TestServerCPUIsShownAndNeverCounted(t *testing.T) {
	fixed := func(old, now *matrix.Row) { old.Instance, now.Instance = "", "" }
	result := csvOnly(againstResult(trial{target: "a", rounds: 40, cpu: 60, edit: fixed}, trial{target: "b", rounds: 40, cpu: 60, edit: fixed}))
	text := render(t, diffBy(result, "side", output.Options{}))
	contains(t, text, "No value of side wins", "server_cpu_us 40.0 64.0 +60.0%")

	old, now := &matrix.Result{Rows: result.Rows[:1]}, &matrix.Result{Rows: result.Rows[1:2]}
	old.Rows[0].Axes, now.Rows[0].Axes = nil, nil
	for cpu, verdict := range map[float64]string{64: "worse", 42.4: "unsure"} {
		now.Rows[0].ServerCPUUS, now.Rows[0].ServerCPUUSRuns = matrix.Known(cpu), []float64{cpu, cpu * 1.01, cpu * 0.99}
		diff, err := compare.Diff([]*matrix.Result{old}, now, compare.Options{ThresholdPct: 5})
		if err != nil {
			t.Fatal(err)
		}
		diff.Changes = slices.DeleteFunc(diff.Changes, func(c matrix.Change) bool { return c.Metric != matrix.MetricServerCPU })
		text := render(t, func(w io.Writer) error { return output.WriteDiff(w, diff, output.Options{}) })
		contains(t, text, verdict, "never counts as a regression")
		lacks(t, text, "got worse", "Why unsure", "repeats needed")
	}
}

func TestDetailHasTheServersCPUTime(t *testing.T) {
	contains(t, render(t, view(againstResult(trial{target: "a", rounds: 6, edit: defers}), output.Options{View: "detail"})),
		"Server CPU time: 40.0 µs for each good request, 40.0% of its work done after the load had paused")
}
