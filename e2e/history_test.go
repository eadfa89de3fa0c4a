package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
)

// thirtyNights has ten cells, whose speed each night is 1000 rps times the factor. At 0 a cell fails.
func thirtyNights(t *testing.T, factor func(night, concurrency int) float64) workspace {
	t.Helper()
	w, random := newWorkspace(t, nil), rand.New(rand.NewPCG(1, 2))
	for night := 1; night <= 30; night++ {
		var text strings.Builder
		text.WriteString("matrix,target,concurrency,status,rps,p99_ms\n")
		for concurrency := 1; concurrency <= 10; concurrency++ {
			if speed := factor(night, concurrency) * (1 + 0.01*random.NormFloat64()); speed > 0 {
				fmt.Fprintf(&text, "m,<b>,%d,ok,%.1f,%.3f\n", concurrency, 1000*speed, 10/speed)
			} else {
				fmt.Fprintf(&text, "m,<b>,%d,failed,3,9000\n", concurrency)
			}
		}
		w.write(fmt.Sprintf("nights/may-%02d/results.csv", night), text.String())
	}
	must(t, os.Symlink("may-30", w.path("nights/latest")))
	return w
}

func TestHistoryNamesTheNight(t *testing.T) {
	t.Parallel()
	w := thirtyNights(t, func(night, concurrency int) float64 {
		switch {
		case concurrency == 3 && night >= 19:
			return 0.8
		case concurrency == 4 && night == 9, concurrency == 5 && night == 30:
			return 0.4
		case concurrency == 6 && night > 26:
			return 0
		}
		return 1
	})
	w.write("nights/may-31/results.csv", "matrix,target,rps\nm")
	got := w.run("history", "nights", "--format", "csv").wantStatus(0).wantStderr("may-31 is left out", "line 2").
		wantStdout("think_s,metric,run,before,after,change_pct\n")
	rows := got.rows()
	step := findRow(t, rows, "concurrency=3", "metric=rps", "run=may-19")
	findRow(t, rows, "concurrency=3", "metric=p99_ms", "run=may-19")
	if pct := step.number("change_pct"); len(rows) != 2 || pct < -22 || pct > -18 || step.count("before")/100 < 9 || step.count("after") > 820 {
		t.Errorf("want a fall from 1000 to 800 rps alone, from %s", got)
	}

	w.run("history", "nights").wantStatus(0).wantStdout("30 runs, may-01 to may-30: 1 of 10 cells changed level; 1 cell is not ok", "may-19", "▃▃", "××××", "4 runs, now failed")
	if page := w.run("history", "nights", "--format", "html").wantStatus(0).wantStdout("<svg", "may-19", "&lt;b&gt;"); strings.Contains(page.stdout, "<b>,") {
		t.Error("a target's name became markup")
	}
	for _, flags := range [][]string{{"--threshold", "30"}, {"--only", "concurrency=4,5,6"}} {
		if got := w.run(append([]string{"history", "nights", "--format", "csv"}, flags...)...).wantStatus(0); len(got.rows()) > 0 {
			t.Errorf("want no change point from %s", got)
		}
	}
	w.run("history", "nights/latest").wantStatus(2).wantStderr("is one run")
	w.run("history", ".").wantStatus(2).wantStderr("such as nights")
	w.run("history", t.TempDir()).wantStatus(2).wantStderr("holds no whole run")
	w.run("history", "nights", "--only", "target=none").wantStatus(2).wantStderr("no cell matches")
}

func TestHistorySaysOnceThatTheTableChanged(t *testing.T) {
	t.Parallel()
	w := thirtyNights(t, func(night, _ int) float64 {
		if night >= 12 {
			return 1.25
		}
		return 1
	})
	got := w.run("history", "nights").wantStatus(0).wantStdout("the table changed as a whole.", "From may-12, the whole table: rps +2")
	if strings.Count(got.stdout, "may-12") != 1 {
		t.Errorf("want the night once in %s", got)
	}
	rows := w.run("history", "nights", "--format", "csv").wantStatus(0).rows()
	for concurrency := 1; concurrency <= 10; concurrency++ {
		findRow(t, rows, fmt.Sprint("concurrency=", concurrency), "metric=rps", "run=may-12")
	}
}
