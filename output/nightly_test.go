package output_test

import (
	"fmt"
	"io"
	"testing"

	"benchmatrix/internal/compare"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

func nightlyRow(target string, concurrency int, rps float64) matrix.Row {
	row := matrix.Row{Identity: matrix.Identity{Matrix: "m", Target: target, Concurrency: concurrency, Keepalive: true, Protocol: matrix.HTTP11}}
	row.Status, row.RPS, row.RPSRuns = matrix.StatusOK, matrix.Known(rps), []float64{rps, 1.01 * rps, 0.99 * rps, rps, rps}
	if rps == 0 {
		row.Outcome = matrix.Outcome{Status: matrix.StatusFailed}
	}
	return row
}

// nightlySides adds a cell with two sides to a run. A side with 0 rps has failed.
func nightlySides(run *matrix.Result, target string, oldRPS, newRPS float64) {
	old, now := nightlyRow(target, 10, oldRPS), nightlyRow(target, 10, newRPS)
	old.Axes, now.Axes = []matrix.AxisValue{{Name: matrix.SideAxis, Value: matrix.SideOld}}, []matrix.AxisValue{{Name: matrix.SideAxis, Value: matrix.SideNew}}
	run.Axes, run.Rows = []string{matrix.SideAxis}, append(run.Rows, old, now)
}

func TestAMailBlamesTheTableOnlyForSeveralTargets(t *testing.T) {
	mail := func(speeds map[string]float64) string {
		old, now := &matrix.Result{}, &matrix.Result{}
		for _, target := range []string{"php", "css", "img", "api"} {
			for cell := 1; speeds[target] > 0 && (cell == 1 || target == "php" && cell <= 8); cell++ {
				old.Rows, now.Rows = append(old.Rows, nightlyRow(target, cell, 1000)), append(now.Rows, nightlyRow(target, cell, speeds[target]))
			}
		}
		diff, err := compare.Diff([]*matrix.Result{old}, now, compare.Options{ThresholdPct: 5})
		if err != nil {
			t.Fatal(err)
		}
		return render(t, output.Mail{Result: now, Diff: diff}.Write)
	}
	for _, speeds := range []map[string]float64{{"php": 600}, {"php": 600, "css": 1000}} {
		text := mail(speeds)
		contains(t, text, "8 got worse", "Targets that got worse: php.", "worse: most cells of target php: rps -40.0%")
		lacks(t, text, "as a whole", "machine", "css")
	}
	contains(t, mail(map[string]float64{"php": 600, "css": 700, "img": 1500}),
		"worse: the table as a whole: rps -40.0%", "its machine", "Targets that got worse: php, css. Targets that got better: img.", "worse: css, 1 connection")
}

func TestADiffNamesTheTargetWhoseCellsChangedTogether(t *testing.T) {
	table := func(rps float64) *matrix.Result {
		return &matrix.Result{Rows: []matrix.Row{nightlyRow("php", 1, rps), nightlyRow("php", 2, rps), nightlyRow("css", 1, 1000)}}
	}
	diff, err := compare.Diff([]*matrix.Result{table(1000)}, table(600), compare.Options{ThresholdPct: 5})
	if err != nil {
		t.Fatal(err)
	}
	text := func(format output.Format) string {
		return render(t, func(w io.Writer) error { return output.WriteDiff(w, diff, output.Options{Format: format}) })
	}
	contains(t, text(output.FormatTable), "target php as a whole got worse (rps -40.0%)", "php (all) rps")
	contains(t, text(output.FormatCSV), "*,php,,")
}

func TestAMailAgainstAnOldSide(t *testing.T) {
	run := &matrix.Result{Run: &matrix.RunInfo{Against: &matrix.Against{
		Name: "v1.0", Differences: []matrix.TextDiff{{Name: "nginx.conf of server nginx", Lines: make([]matrix.DiffLine, 2)}},
	}}}
	nightlySides(run, "slower", 1000, 800)
	nightlySides(run, "costlier", 1000, 1000)
	nightlySides(run, "broken", 1000, 0)
	nightlySides(run, "mended", 0, 1000)
	nightlySides(run, "hopeless", 0, 0)
	for i, cost := range []float64{50, 100, 50, 100} {
		run.Rows[i].ServerCPUUS, run.Rows[i].ServerCPUUSRuns = matrix.Known(cost), []float64{cost, cost, cost, cost, cost}
	}
	against, err := compare.DiffBy(run, matrix.SideAxis, compare.Options{ThresholdPct: 5})
	if err != nil {
		t.Fatal(err)
	}
	text := render(t, output.Mail{Result: run, Against: against}.Write)
	contains(t, text, "2 failed of 5 cells. 1 cell not ok on the old side only. Against v1.0, 1 of 5 cells got worse (rps -20.0%). Targets that got worse: slower.",
		"worse than v1.0: slower, 10 connections: server_cpu_us +100%", "rps -20.0% (1,000 to 800; interval -2",
		"failed: broken, 10 connections (broke: it is ok on the old side)", "failed: hopeless, 10 connections (the old side too: failed)",
		"on the old side only, failed: mended, 10 connections", "Differs from v1.0:", "nginx.conf of server nginx (2 lines)")
	lacks(t, text, "costlier", "side=", "only, failed: hopeless")
}

func TestAHistorySaysWhereTheOldSideChanged(t *testing.T) {
	history := func(format output.Format, commit func(night int) string) string {
		var runs []*matrix.Result
		for night := range 12 {
			run := &matrix.Result{Path: fmt.Sprintf("night%02d", night)}
			if commit != nil {
				run.Run = &matrix.RunInfo{Against: &matrix.Against{Name: "stable", Commit: commit(night)}}
			}
			nightlySides(run, "page", 1000, []float64{1000, 800}[night/6])
			runs = append(runs, run)
		}
		return render(t, func(w io.Writer) error {
			return output.WriteHistory(w, compare.NewHistory(runs, 5), output.Options{Format: format})
		})
	}
	fixed, moved := func(int) string { return "abc" }, func(night int) string { return []string{"abc", "def"}[night/6] }
	text := history(output.FormatMarkdown, fixed)
	contains(t, text, "1 of 1 cell changed level.", "relative to the old side", "The old side is stable (abc).", "-20.0%")
	lacks(t, text, "old side changed")
	contains(t, history(output.FormatMarkdown, nil), "-20.0%", "do not record the old side")
	contains(t, history(output.FormatMarkdown, moved), "but the old side changed too.", "night06 (old side changed)", "night06: stable (abc) → stable (def)")
	contains(t, history(output.FormatCSV, fixed), "change_pct,old_side_changed", "night06,1000,800,-20,false")
	contains(t, history(output.FormatJSON, moved), `"change_pct": -20, "old_side_changed": true`)
}
