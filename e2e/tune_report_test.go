package e2e

import (
	"strings"
	"testing"
)

func TestNightlyTuningIsQuietAboutLostCandidates(t *testing.T) {
	w, _ := tuningDelay(t, `
axis "delay" { values = ["0s"] }
axis "other" { values = [1, 2, 3] }
check "pick" { condition = axis.other == parseint(env("GOOD"), 10) }
tune { minimize = result.p50_ms }`)
	night := func(good, out string) outcome {
		return w.withEnv("GOOD="+good).run("run", "bench.hcl", "--quiet", "--out", "nights/"+out, "--baseline", "nights", "--threshold", "1e9", "--budget", "30s")
	}
	for _, out := range []string{"1", "2"} {
		if got := night("1", out).wantStatus(0); got.stdout+got.stderr != "" {
			t.Errorf("a quiet run printed %s", got)
		}
	}
	w.run("diff", "nights/1/results.csv", "nights/2", "--threshold", "1e9").wantStatus(0).wantStdout("Of 2 cells compared", "today's")
	if got := w.run("report", "nights/2").wantStatus(0).wantStdout("Nothing", "Lost candidates"); strings.Contains(got.stdout, "Combinations that were tried") {
		t.Errorf("the answer is buried in %s", got)
	}
	w.run("report", "nights/2", "--view", "cells").wantStatus(0).wantStdout("Nothing", "Combinations that were tried")
	w.run("report", "nights/2/results.csv", "--view", "tuning").wantStatus(2).wantStderr("run folder")
	night("0", "3").wantStatus(1).wantStdout("1 tuning found no settings", "No combination passes", "Rerun: ")
}
