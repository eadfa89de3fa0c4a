package compare_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"benchmatrix/internal/compare"
	"benchmatrix/matrix"
)

func withCPU(o matrix.Outcome, clientPct, serverPct float64) matrix.Outcome {
	o.ClientCPUPct, o.ServerCPUPct = matrix.Known(clientPct), matrix.Known(serverPct)
	return o
}

func idle(o matrix.Outcome) matrix.Outcome { return withCPU(o, 3, 2) }

func changeOf(t *testing.T, d *matrix.Diff, cell int, metric matrix.Metric) matrix.Change {
	t.Helper()
	at := slices.IndexFunc(d.Changes, func(c matrix.Change) bool { return c.Concurrency == cell+1 && c.Metric == metric })
	if at < 0 {
		t.Fatalf("cell %d has no change of %s", cell, metric)
	}
	return d.Changes[at]
}

func TestOnlyATimerEscapesTheDrift(t *testing.T) {
	for name, c := range map[string]struct {
		kind func(matrix.Outcome) matrix.Outcome
		want matrix.Verdict
	}{
		"idle":                     {idle, matrix.VerdictWorse},
		"busy server":              {func(o matrix.Outcome) matrix.Outcome { return withCPU(o, 3, 60) }, matrix.VerdictUnsure},
		"busy client":              {func(o matrix.Outcome) matrix.Outcome { return withCPU(o, 40, 2) }, matrix.VerdictUnsure},
		"server not observed":      {func(o matrix.Outcome) matrix.Outcome { o.ClientCPUPct = matrix.Known(3.0); return o }, matrix.VerdictUnsure},
		"one busy core among many": {func(o matrix.Outcome) matrix.Outcome { o.ServerCPUUS = matrix.Known(950.0); return idle(o) }, matrix.VerdictUnsure},
		"idle but unsteady": {func(o matrix.Outcome) matrix.Outcome {
			return idle(repeatsOf(0.97*o.RPS.Value, o.RPS.Value, 1.03*o.RPS.Value))
		}, matrix.VerdictUnsure},
	} {
		d := mustDiff(t, defaultOptions, tableOf(c.kind(steadyAt(1000))), tableOf(c.kind(steadyAt(920))))
		if got := changeOf(t, d, 0, matrix.MetricRPS); got.Verdict != c.want {
			t.Errorf("%s: %s from %v to %v, want %s", name, got.Verdict, got.LowPct, got.HighPct, c.want)
		}
	}
}

func TestATimerIsJudgedAlikeBesideANoisyCell(t *testing.T) {
	old, now := idle(repeatsOf(50, 50.4, 49.8)), idle(repeatsOf(40, 40.2, 39.9))
	beside := func(old2, now2 matrix.Outcome) matrix.Change {
		return changeOf(t, mustDiff(t, defaultOptions, tableOf(old, old2), tableOf(now, now2)), 0, matrix.MetricRPS)
	}
	noisy, quiet := beside(idle(repeatsOf(300, 240, 370)), idle(repeatsOf(200, 310, 230))), beside(old, old)
	if noisy.Verdict != matrix.VerdictWorse || noisy.LowPct != quiet.LowPct || noisy.HighPct != quiet.HighPct {
		t.Errorf("%s from %v to %v, but from %v to %v beside a quiet cell", noisy.Verdict, noisy.LowPct, noisy.HighPct, quiet.LowPct, quiet.HighPct)
	}
}

func TestARateSetsRPSButNotTheLatency(t *testing.T) {
	paced := func(p50 float64) *matrix.Result {
		result := tableOf(idle(repeatsOf(500.1, 499.8, 500.3)))
		row := &result.Rows[0]
		row.Rate, row.P50MS, row.P50MSRuns = 500, matrix.Known(p50), steadyAt(p50).RPSRuns
		return result
	}
	if got, want := verdictsOf(mustDiff(t, defaultOptions, paced(0.2), paced(0.216))), "p50_ms unsure, rps same"; got != want {
		t.Errorf("a fast reply: %s, want %s", got, want)
	}
	if got, want := verdictsOf(mustDiff(t, defaultOptions, paced(20), paced(21.6))), "p50_ms worse, rps same"; got != want {
		t.Errorf("a reply that waits: %s, want %s", got, want)
	}
}

func TestTimersDoNotMakeDriftStandOut(t *testing.T) {
	table := func(speed float64) *matrix.Result {
		return tableOf(append(slices.Repeat([]matrix.Outcome{idle(steadyAt(100))}, 8), withCPU(steadyAt(1000*speed), 40, 90))...)
	}
	if d := mustDiff(t, defaultOptions, table(1), table(0.92)); anySignificant(d) {
		t.Error(verdictsOf(d))
	}
}

func TestNightsShowThatAnIdleCellDrifts(t *testing.T) {
	var runs []*matrix.Result
	for _, level := range []float64{1000, 1090, 930, 1060, 950, 1080, 940, 1040, 950} {
		runs = append(runs, tableOf(idle(steadyAt(level))))
	}
	if d := mustDiff(t, defaultOptions, runs...); anySignificant(d) {
		t.Error(verdictsOf(d))
	}
}

// targetOf gives the first twelve of sixteen cells to one target, and two each to two others.
func targetOf(cell int) string { return []string{"php", "css", "img"}[max(0, cell-10)/2] }

func TestOneTargetIsNotTheTable(t *testing.T) {
	for _, c := range []struct {
		slower []string
		// target is that of the shared change, or empty for the whole table.
		target string
	}{{[]string{"php"}, "php"}, {[]string{"php", "css"}, ""}} {
		var runs []*matrix.Result
		for night := range 12 {
			run := tableOf(make([]matrix.Outcome, 16)...)
			for i := range run.Rows {
				level := 1000.0
				if night >= 8 && slices.Contains(c.slower, targetOf(i)) {
					level = 700
				}
				run.Rows[i].Target, run.Rows[i].Outcome = targetOf(i), steadyAt(level)
			}
			runs = append(runs, run)
		}
		for _, compared := range [][]*matrix.Result{runs[7:9], runs[:10]} {
			d := mustDiff(t, defaultOptions, compared...)
			if got := d.Changes[0]; !got.IsTableWide() || got.Target != c.target || got.Pct.Value != -30 || d.Changes[1].IsTableWide() {
				t.Errorf("%v, %d runs: the first change is %+v", c.slower, len(compared), got)
			}
		}
		h := compare.NewHistory(runs, 5)
		if steps, whole := stepsOf(h, 0), c.target == ""; len(h.TableWide) > 0 != whole || len(steps) != 1 || steps[0].TableWide != whole {
			t.Errorf("%v: the table has %+v, and a cell %+v", c.slower, h.TableWide, steps)
		}
	}
}

func TestPoolingCountsBlocksAndNotPairs(t *testing.T) {
	// The same sixteen pairs differ by a fifth. In one block that may be the machine.
	for stride, want := range map[int]bool{1: true, 4: true, 16: false} {
		result := &matrix.Result{}
		for i := range 32 {
			cell := i/(2*stride)*stride + i%stride
			row := simulatedRow(cell)
			if row.Outcome, row.Keepalive = repeatsOf(1000), i/stride%2 == 1; row.Keepalive {
				row.Outcome = repeatsOf(780 + 20*float64(cell%3))
			}
			result.Rows = append(result.Rows, row)
		}
		d, err := compare.DiffBy(result, "keepalive", defaultOptions)
		if err != nil {
			t.Fatal(err)
		}
		if first := d.Changes[0]; d.Regressed() != want || want && (!first.IsTableWide() || !first.Keepalive || first.Pct.Value != -20) {
			t.Errorf("stride %d: the first change is %+v", stride, first)
		}
	}
}

// nightsAgainst makes runs of one cell with two sides, on a machine that drifts by 15%.
func nightsAgainst(old, now []float64) []*matrix.Result {
	random := rand.New(rand.NewPCG(5, 6))
	runs := nightly(noisy(random, 0.005, old), noisy(random, 0.005, now))
	for _, run := range runs {
		run.Axes = []string{matrix.SideAxis}
		machine := math.Exp(0.15 * random.NormFloat64())
		for i, side := range []string{matrix.SideOld, matrix.SideNew} {
			row := &run.Rows[i]
			row.Concurrency, row.Axes, row.RPS.Value = 1, []matrix.AxisValue{{Name: matrix.SideAxis, Value: side}}, machine*row.RPS.Value
		}
	}
	return runs
}

func TestHistoryCancelsDriftByTheOldSide(t *testing.T) {
	runs := nightsAgainst(levels(4, 1000, 1, 0, 25, 1000), levels(18, 1000, 12, 920))
	h := compare.NewHistory(runs, 5)
	steps := stepsOf(h, 0)
	if len(h.Cells) != 1 || len(h.Axes) != 0 || len(steps) != 1 || steps[0].Run != 18 || math.Abs(steps[0].Pct+8) > 1 || math.Abs(steps[0].Before-1000) > 100 {
		t.Errorf("%d cells, the axes %v and the steps %+v", len(h.Cells), h.Axes, steps)
	}
	if value := h.Cells[0].Trends[0].Values[4]; !math.IsNaN(value) {
		t.Errorf("%v on the night on which the old side failed", value)
	}
	// Without --against, an axis of that name is the user's own.
	for _, run := range runs {
		run.Run = &matrix.RunInfo{}
	}
	if h := compare.NewHistory(runs, 5); len(h.Cells) != 2 {
		t.Errorf("%d cells on an axis of the user's", len(h.Cells))
	}
}

func TestAFasterOldSideDoesNotSlowTheServer(t *testing.T) {
	runs := nightsAgainst(levels(100, 1000, 100, 2000), levels(200, 2000))
	for night, run := range runs {
		run.Run = &matrix.RunInfo{Against: &matrix.Against{Name: "stable", Commit: []string{"a", "b"}[night/100]}}
	}
	if steps := stepsOf(compare.NewHistory(runs, 10), 0); steps != nil {
		t.Errorf("got %+v", steps)
	}
}
