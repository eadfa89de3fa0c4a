package output_test

import (
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"benchmatrix/exec"
	"benchmatrix/internal/compare"
	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

var tunedAxes = []string{"children", "gzip", "keep_conn", "log"}

func racedRow(rps float64, values ...string) matrix.Row {
	id := matrix.Identity{Matrix: "site", Target: "page", Duration: time.Second, Concurrency: 50, Keepalive: true, Protocol: matrix.HTTP11}
	for i, value := range values {
		id.Axes = append(id.Axes, matrix.AxisValue{Name: tunedAxes[i], Value: value})
	}
	row := measured(id, rps, 1500)
	row.Instance = matrix.InstanceRaced
	return row
}

func effect(axis, old, now string, pct, low, high float64) matrix.Effect {
	return matrix.Effect{Axis: axis, Old: old, New: now, Pct: &pct, LowPct: &low, HighPct: &high, Verdict: matrix.VerdictBetter, Rounds: 8}
}

// tunedResult has today's row, the winner's, a candidate that was lucky in the race, and three that lost.
func tunedResult() *matrix.Result {
	today, winner := racedRow(160, "5", "6", "false", "on"), racedRow(520, "40", "1", "false", "on")
	today.Causes, today.Note = []matrix.Cause{matrix.CauseServerWorkers}, "All 5 workers were busy: raise pm.max_children."
	winner.Causes, winner.Note = []matrix.Cause{matrix.CauseServerCPU}, "The server used 98% of its 2 cores."
	today.Tier, winner.Tier = "php-fpm", "php-fpm"
	winner.TierCPU = []matrix.TierCPU{{Tier: "nginx", Pct: 7}, {Tier: "php-fpm", Pct: 91}}
	const timedOut = "page, 1 s, 50 connections failed (server_workers)"
	return &matrix.Result{
		Path: "results/site/1", Axes: tunedAxes,
		Rows: []matrix.Row{
			today, racedRow(777, "20", "3", "true", "off"), failed(racedRow(90, "5", "9", "true", "on"), 9),
			winner, failed(racedRow(80, "10", "9", "true", "on"), 8), racedRow(400, "80", "6", "false", "on"),
		},
		Run: &matrix.RunInfo{Tunings: []matrix.Tuning{{
			Matrix: "site", Goal: "result.rps", Require: "result.p99_ms < 500", Finding: matrix.FindingGain,
			Gain: effect(matrix.AllAxes, "", "", 212.27, 190.1, 235.4), OldGoal: new(163.0), NewGoal: new(509.0),
			Effects: []matrix.Effect{
				effect("children", "5", "40", 180.5, 161, 201.25), effect("gzip", "6", "1", 61.2, 48.7, 74.9),
				{Axis: "keep_conn", Old: "false", New: "false", Verdict: matrix.VerdictSame}, {Axis: "log", Old: "on", New: "on", Verdict: matrix.VerdictSame},
			},
			Tried: 6, Combinations: 80,
			Lost: []matrix.Loss{
				{Values: []string{"80", "6", "false", "on"}, Reason: "require does not hold for page, 1 s, 50 connections"},
				{Values: []string{"5", "9", "true", "on"}, Reason: timedOut}, {Values: []string{"10", "9", "true", "on"}, Reason: timedOut},
			},
			Differences: []matrix.TextDiff{{Name: "fpm.conf of server fpm", Lines: []matrix.DiffLine{
				{Side: matrix.SideOld, Number: 7, Text: "pm.max_children = 5"}, {Side: matrix.SideNew, Number: 7, Text: "pm.max_children = 40"},
			}}},
		}}},
	}
}

func tunedWith(change func(*matrix.Tuning)) *matrix.Result {
	result := tunedResult()
	change(&result.Run.Tunings[0])
	return result
}

// withoutWinner has the finding, and every setting as it is today.
func withoutWinner(finding matrix.TuningFinding, gain matrix.Effect) *matrix.Result {
	return tunedWith(func(t *matrix.Tuning) {
		t.Finding, t.Gain, t.Differences, t.OldGoal, t.NewGoal = finding, gain, nil, nil, nil
		for i, e := range t.Effects {
			t.Effects[i] = matrix.Effect{Axis: e.Axis, Old: e.Old, New: e.Old, Verdict: matrix.VerdictSame}
		}
		if finding == matrix.FindingAllLost {
			t.TodayLost = "require does not hold for page, 1 s, 50 connections"
		}
	})
}

// tunedAndOrdinary adds a matrix with one sweep.
func tunedAndOrdinary() *matrix.Result {
	result := tunedResult()
	result.Rows = append(result.Rows, measured(identity("small", 100000, 10), 9000, 1500), measured(identity("small", 100000, 100), 9100, 1500))
	return result
}

func TestTuningGolden(t *testing.T) {
	type options = output.Options
	forecast := &matrix.Forecast{
		Result:   matrix.Result{Axes: tunedAxes, Rows: []matrix.Row{{Identity: tunedResult().Rows[0].Identity, Outcome: matrix.Outcome{Status: matrix.StatusPending}}}},
		Tuned:    []matrix.TuningForecast{{Matrix: "site", Settings: 4, Combinations: 80, Budget: 10 * time.Minute}},
		Estimate: 10 * time.Minute,
	}
	for name, write := range map[string]writer{
		"tuned-run.txt":      view(tunedResult(), options{}),
		"tuned-cells.txt":    view(tunedResult(), options{View: "cells"}),
		"tuned-bare.txt":     view(csvOnly(tunedResult()), options{}),
		"tuned-findings.txt": view(tunedAndOrdinary(), options{View: "findings"}),
		"tuned-view.csv":     view(tunedResult(), options{View: "tuning", Format: "csv"}),
		"tuned-view.json":    view(tunedResult(), options{View: "tuning", Format: "json"}),
		"tuned-view.html":    view(tunedResult(), options{View: "tuning", Format: "html"}),
		"tuned-mixed.md":     report(tunedAndOrdinary(), "md"),
		"tuned-plan.txt":     plan(forecast, options{}),
		"tuned-mail.txt":     output.Mail{Result: withoutWinner(matrix.FindingAllLost, matrix.Effect{})}.Write,
	} {
		t.Run(name, func(t *testing.T) { testbed.Golden(t, filepath.Join("testdata", name), render(t, write)) })
	}
}

func TestEachFindingHasItsSentenceAndExitStatus(t *testing.T) {
	judged := func(verdict matrix.Verdict, pct, low, high float64) matrix.Effect {
		e := effect(matrix.AllAxes, "", "", pct, low, high)
		e.Verdict = verdict
		return e
	}
	cutShort := withoutWinner(matrix.FindingNoGain, matrix.Effect{})
	cutShort.Run.Tunings[0].OutOfBudget = true
	var sentences strings.Builder
	for _, c := range []struct {
		result *matrix.Result
		passes bool
	}{
		{tunedResult(), true},
		{tunedWith(func(t *matrix.Tuning) { t.OutOfBudget, t.Gain.HighPct = true, nil }), true},
		{tunedWith(func(t *matrix.Tuning) {
			t.Goal, t.Minimize, t.Gain, t.OldGoal, t.NewGoal = "result.p99_ms / 2", true, judged(matrix.VerdictBetter, -40, -45, -35), new(10.0), new(6.0)
		}), true},
		{tunedWith(func(t *matrix.Tuning) {
			t.Finding, t.TodayLost, t.Gain, t.OldGoal = matrix.FindingRepair, "the server did not start", matrix.Effect{Verdict: matrix.VerdictFixed}, nil
		}), true},
		{tunedWith(func(t *matrix.Tuning) {
			t.Finding, t.TodayLost, t.Gain, t.NewGoal = matrix.FindingRepair, "require does not hold", judged(matrix.VerdictFixed, -3.1, -9, 3), new(158.0)
		}), true},
		{withoutWinner(matrix.FindingNoGain, matrix.Effect{}), true},
		{cutShort, true},
		{withoutWinner(matrix.FindingNoGain, judged(matrix.VerdictUnsure, 4, -2, 11)), true},
		{withoutWinner(matrix.FindingNoGain, judged(matrix.VerdictSame, 1, 0.2, 1.8)), true},
		{withoutWinner(matrix.FindingNoGain, judged(matrix.VerdictWorse, -12, -18, -6)), true},
		{withoutWinner(matrix.FindingAllLost, matrix.Effect{}), false},
		{tunedWith(func(t *matrix.Tuning) { t.Finding = matrix.FindingUnfinished }), false},
	} {
		sentence, rest, _ := strings.Cut(render(t, view(c.result, output.Options{Width: 1000})), "\n")
		sentences.WriteString(sentence + "\n")
		if exec.Passed(c.result, nil) != c.passes {
			t.Errorf("Passed is %v for %q", !c.passes, sentence)
		}
		if !c.passes && strings.Contains(rest, "interval") {
			t.Errorf("effects follow %q:\n%s", sentence, rest)
		}
	}
	testbed.Golden(t, filepath.Join("testdata", "tuned-sentences.txt"), sentences.String())
}

func TestOrdinaryFailuresStillCountBesideATuning(t *testing.T) {
	result := tunedAndOrdinary()
	result.Rows[len(result.Rows)-1] = failed(result.Rows[len(result.Rows)-1], 5)
	mail := render(t, output.Mail{Result: result}.Write)
	if exec.Passed(result, nil) || !strings.Contains(mail, "1 failed of 2 cells") || strings.Contains(mail, "children") {
		t.Errorf("it passed, or the mail is about candidates:\n%s", mail)
	}
}

func TestTuningViewNeedsATuning(t *testing.T) {
	filtered, _ := tunedAndOrdinary().Filter([]string{"matrix=full"})
	for want, result := range map[string]*matrix.Result{"no matrix with a tune block": fullResult(), "a table on its own": csvOnly(tunedResult()), "the filter": filtered} {
		err := view(result, output.Options{View: "tuning", Format: "csv"})(io.Discard)
		if !errors.Is(err, output.ErrNoTuning) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCandidatesMakeNoSweepOrHeatMap(t *testing.T) {
	result := tunedResult()
	for _, row := range result.Rows {
		row.Concurrency = 500
		result.Rows = append(result.Rows, row)
	}
	page := render(t, report(result, "html"))
	for _, unwanted := range []string{"knee", `class="heat"`, "Best of"} {
		if strings.Contains(page, unwanted) {
			t.Errorf("the page has %q", unwanted)
		}
	}
	if plots := strings.Count(page, "<svg"); plots != 1 {
		t.Errorf("the page has %d plots, want only that of the effects", plots)
	}
}

func TestUsersTextInATuningStaysText(t *testing.T) {
	const text = "=<img src=x>[a](b)\x1b[2J\n# c"
	result := tunedWith(func(t *matrix.Tuning) {
		t.Goal, t.Require, t.Effects[0].New, t.Effects[3].Old, t.Effects[3].New, t.Lost[0].Reason = text, text, text, text, text, text
	})
	for format, markup := range map[output.Format][]string{
		"table": {"\x1b", "\n# c"}, "md": {"\x1b", "\n# c", "=<img", "[a](b)"}, "html": {"\x1b", "<img"}, "csv": {`,"=`}, "json": {"\x1b"},
	} {
		got := render(t, view(result, output.Options{View: "tuning", Format: format}))
		if !strings.Contains(got, "img") || slices.ContainsFunc(markup, func(m string) bool { return strings.Contains(got, m) }) {
			t.Errorf("%s lacks the text, or has it as markup:\n%s", format, got)
		}
	}
}

func TestLossesWhoseReasonsDifferOnlyInFiguresShareAnEntry(t *testing.T) {
	result := tunedWith(func(t *matrix.Tuning) {
		for i := range 300 {
			t.Lost = append(t.Lost, matrix.Loss{Values: t.Lost[i%2].Values, Reason: strings.Repeat("long ", 500) + strconv.Itoa(i)})
		}
	})
	got := render(t, view(result, output.Options{View: "tuning"}))
	if lines := strings.Count(got, "\n"); lines > 90 || !strings.Contains(got, "- 151 combinations with children=80") || !strings.Contains(got, "- 152 combinations with gzip=9") {
		t.Errorf("%d lines:\n%s", lines, got)
	}
}

func TestDiffsAndHistoriesOfTuningsGoByTodaysSettings(t *testing.T) {
	for _, form := range []func(*matrix.Result) *matrix.Result{func(r *matrix.Result) *matrix.Result { return r }, csvOnly} {
		old, now := form(tunedResult()), form(tunedResult())
		now.Rows[1].Status = matrix.StatusFailed
		now.Rows[5] = racedRow(300, "80", "1", "true", "off")
		changes := func() (got []string) {
			diff, err := compare.Diff([]*matrix.Result{old}, now, compare.Options{ThresholdPct: 5})
			if err != nil {
				t.Fatal(err)
			}
			for _, c := range diff.Changes {
				if c.Significant() || c.Axis("children") != "5" {
					got = append(got, string(c.Verdict)+" "+c.Target+" "+c.Axis("children"))
				}
			}
			return got
		}
		if got := changes(); got != nil {
			t.Errorf("other candidates made the changes %q", got)
		}
		if cells := compare.NewHistory([]*matrix.Result{old, now}, 5).Cells; len(cells) != 1 || cells[0].Newest.Axis("children") != "5" {
			t.Errorf("the history has %d cells, want today's", len(cells))
		}
		now.Rows[0].Status = matrix.StatusFailed
		for _, row := range old.Rows {
			row.Target = "gone"
			old.Rows = append(old.Rows, row)
		}
		if got, want := changes(), []string{"broke page 5", "removed gone 5"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestRacedRowsAreNoPairedRounds(t *testing.T) {
	// Round by round the second is 6% ahead, which would be a clear gain if the rounds were shared.
	a, b := racedRow(100, "5"), racedRow(106, "40")
	a.RPSRuns, b.RPSRuns = nil, nil
	for i := range 12 {
		rps := 80 + 20*float64(i%3)
		a.RPSRuns, b.RPSRuns = append(a.RPSRuns, rps), append(b.RPSRuns, 1.06*rps)
	}
	for instance, want := range map[matrix.Instance]matrix.Verdict{matrix.InstanceRaced: matrix.VerdictUnsure, matrix.InstanceFresh: matrix.VerdictBetter} {
		a.Instance, b.Instance = instance, instance
		diff, err := compare.DiffBy(&matrix.Result{Axes: tunedAxes[:1], Rows: []matrix.Row{a, b}}, "children", compare.Options{ThresholdPct: 5})
		if err != nil {
			t.Fatal(err)
		}
		if got := diff.Changes[slices.IndexFunc(diff.Changes, func(c matrix.Change) bool { return c.Metric == matrix.MetricRPS })]; got.Verdict != want {
			t.Errorf("%s: got %s, want %s", instance, got.Verdict, want)
		}
	}
}
