package main

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"benchmatrix/matrix"
)

func wantCommand(t *testing.T, line string, status int, text string) {
	t.Helper()
	if got, stdout, stderr := command(t, strings.Fields(line)...); got != status || !strings.Contains(stdout+stderr, text) {
		t.Errorf("%s: want status %d and %q, got %d:\n%s%s", line, status, text, got, stdout, stderr)
	}
}

func TestAskingHealthyRunsForTrouble(t *testing.T) {
	amongNights(t)
	for _, only := range []string{"status=skipped", "cause=server_cpu"} {
		for _, format := range []string{"table", "markdown", "csv", "json", "html"} {
			for _, line := range []string{"diff " + night(1) + " " + night(2), "diff nights " + night(6), "report " + night(1), "history nights"} {
				wantCommand(t, line+" --only "+only+" --format "+format, exitOK, "")
			}
		}
	}
	two := "diff " + night(1) + " " + night(2)
	if _, stdout, _ := command(t, strings.Fields(two+" --only status=failed --format csv")...); strings.Count(stdout, "\n") != 1 {
		t.Errorf("want the header alone, got %q", stdout)
	}
	wantCommand(t, two+" --only status=faild", exitBadInput, "no cell matches")
	wantCommand(t, two+" --only cause=server_cup", exitBadInput, "no cell matches")
	wantCommand(t, "diff "+night(1)+" "+night(lastNight)+" --only target=new", exitBadInput, "no cell in common")
	wantCommand(t, "diff sides.csv "+night(1)+" --only status=failed", exitBadInput, "no cell in common")
}

func TestAnEmptyDiffOrHistorySaysThatNoCellMatches(t *testing.T) {
	amongNights(t)
	const want = "No cell matches the filter.\n"
	for _, line := range []string{"diff " + night(1) + " " + night(2), "diff nights " + night(6), "history nights"} {
		line += " --only status=skipped"
		if _, stdout, _ := command(t, strings.Fields(line)...); stdout != want {
			t.Errorf("%s: want %q, got %q", line, want, stdout)
		}
		wantCommand(t, line+" --format html", exitOK, strings.TrimSpace(want))
	}
}

func TestNotesChangeNoVerdict(t *testing.T) {
	t.Chdir(t.TempDir())
	const holds = "the goal still holds at concurrency 200."
	writeFile(t, "old.csv", "target,capacity,capacity_runs\na,400,396 400 404\n")
	for _, c := range []struct{ columns, values, verdict string }{
		{"lower_bound,note", "true," + holds, "unsure"},
		{"lower_bound,note", "true,checked on Monday", "unsure"},
		{"lower_bound", "true", "unsure"},
		{"lower_bound,note", "false," + holds, "worse"},
		{"lower_bound", "false", "worse"},
		// Release 1 had only the note.
		{"note", holds, "unsure"},
		{"note", "the goal fails at concurrency 210.", "worse"},
	} {
		writeFile(t, "new.csv", "target,capacity,capacity_runs,"+c.columns+"\na,200,198 200 202,"+c.values+"\n")
		status, stdout, stderr := command(t, "diff", "old.csv", "new.csv", "--format", "csv")
		if !strings.Contains(stdout, ","+c.verdict) || (status == exitNotWell) != (c.verdict == "worse") {
			t.Errorf("%+v: status %d with %s%s", c, status, stdout, stderr)
		}
	}
}

// writeRelease1Run has two targets side by side. Target a planned five repeats and
// has them. Target b has the given ones, of which the first five are slower at gzip 6.
func writeRelease1Run(t *testing.T, dir string, planned, measured int) {
	t.Helper()
	table, cells := "matrix,target,axis.gzip,status,repeats,rps,rps_runs\n", ""
	for settings, target := range []string{"a", "b"} {
		for _, gzip := range []int{1, 6} {
			runs, sum, count := "", 0, []int{5, measured}[settings]
			for round := range count {
				rps := 1000 + round%2
				if target == "b" && gzip == 6 && round < 5 {
					rps = 500
				}
				runs, sum = fmt.Sprint(runs, " ", rps), sum+rps
			}
			table += fmt.Sprintf("m,%s,%d,ok,%d,%d,%s\n", target, gzip, count, sum/count, runs[1:])
			cells += fmt.Sprintf(`,{"identity": {"matrix": "m", "target": %q, "axis.gzip": "%d"}, "settings": %d}`, target, gzip, settings)
		}
	}
	writeFile(t, dir+"/results.csv", table)
	writeFile(t, dir+"/run.json", fmt.Sprintf(`{"format_version": 1, "finished": "2026-03-01T02:05:00Z",
		"plan": {"axes": ["gzip"], "cells": [%s], "settings": [{"repeats": "5"}, {"repeats": "%d"}]}}`, cells[1:], planned))
}

func TestConfirmingRoundsOfRelease1(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct {
		planned, measured int
		confirming        string
	}{{5, 15, "10"}, {5, 8, "3"}, {15, 15, ""}} {
		writeRelease1Run(t, "run", c.planned, c.measured)
		_, stdout, _ := command(t, "report", "run", "--format", "json", "--only", "target=b")
		if strings.Count(strings.ReplaceAll(stdout, " ", ""), `"confirm_repeats":`+cmp.Or(c.confirming, "null")) != 2 {
			t.Errorf("%+v: %s", c, stdout)
		}
	}
	// The planned rounds selected b, and the confirming ones show no difference.
	writeRelease1Run(t, "full", 5, 15)
	writeRelease1Run(t, "cut", 5, 7)
	for _, line := range []string{"diff full --by gzip", "diff full --by gzip --only target=b", "diff cut --by gzip"} {
		wantCommand(t, line, exitOK, "")
	}
}

func TestRerunCommandHidesOnlySecrets(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "bench.hcl", `
variable "pin" { sensitive = true }
variable "tag" { default = "" }
target "a" { headers = { Host = "localhost", X-Pin = var.pin } }
matrix "m" {
  requests    = 1
  concurrency = 1
}`)
	var f runFlags
	f.file.options = matrix.Options{Vars: []string{"pin=zq9", "tag=(sensitive)"}, BaseURL: "http://localhost:8080"}
	plan, _, _, err := f.file.load(t.Context(), "bench.hcl")
	if err != nil {
		t.Fatal(err)
	}
	const want = ` --var pin="${PIN:?}" --var tag='(sensitive)' --base-url http://localhost:8080`
	if got := f.rerunCommand(plan, nil); !strings.HasSuffix(got, want) {
		t.Errorf("got %s, want it to end in %s", got, want)
	}
}
