package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"benchmatrix/internal/testbed"
)

const tinyMatrix = "target \"a\" {}\nmatrix \"m\" {\n  requests = 5\n  concurrency = 1\n  repeats = 1\n}\n"

// script runs lines in a shell that has benchmatrix, and git without the user's settings.
func (w workspace) script(lines string) string {
	w.t.Helper()
	bin := w.t.TempDir()
	must(w.t, os.Symlink(testbed.Binary(w.t), filepath.Join(bin, "benchmatrix")))
	testbed.Need(w.t, "git")
	shell := exec.Command("/bin/sh", "-ec", lines)
	shell.Dir, shell.Env = w.dir, []string{
		"PATH=" + bin + ":" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
	out, err := shell.CombinedOutput()
	if err != nil {
		w.t.Fatalf("%s: %v\n%s", lines, err, out)
	}
	return string(out)
}

func TestTheManualsTableInGit(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/nightly.md")
	must(t, err)
	_, section, _ := strings.Cut(string(page), "\n## A table in git\n")
	blocks := strings.Split(strings.ReplaceAll(section, "```sh", "```"), "```")
	export, driver := blocks[1], blocks[3]
	const latest, header = "results/nightly/latest/results.csv", "concurrency,status,rps,p99_ms,rps_runs\n"
	w := newWorkspace(t, files{latest: header + "10,ok,1000,5,990 1000 1010\n", "bench/notes.txt": ""})

	wantText(t, "an added table", w.script("git init -q\n"+export+driver+"git add bench .gitattributes; git diff --cached"), "bench/results.csv\n", "1,000", "1 cell.")
	w.write(latest, header+"10,ok,500,5,495 500 505\n")
	wantText(t, "a worse table", w.script("git commit -qm first\n"+export+"git diff"), "1 got worse (rps -50.0%)")
	w.run("diff", "HEAD:bench/results.csv", "results/nightly/latest").wantStatus(1).wantStdout("1 got worse")
	wantText(t, "a damaged table", w.script("echo nonsense > bench/results.csv; git diff"), "not a table of results")
	wantText(t, "a deleted table", w.script("rm bench/results.csv; git diff"), "bench/results.csv\ndeleted\n")
}

func TestResultsFromGit(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, files{"bench.hcl": tinyMatrix, "sub/t.csv": "concurrency,rps\n1,111\n", "sub/bad.csv": "concurrency,rps\n1,x\n"})
	w.run("report", "HEAD:sub/t.csv").wantStatus(2).wantStderr("is no file", "not a git repository")
	w.run("run", "bench.hcl").wantStatus(0)
	want := w.run("report", "results/bench/latest", "--view", "detail", "--format", "json").stdout
	w.script("git init -q; git add .; git commit -qm first; rm -r results; echo 2,222 >> sub/t.csv; git add sub")

	for _, name := range []string{"HEAD:results/bench/latest", "HEAD@{0}:results/bench/latest/"} {
		if got := w.run("report", name, "--view", "detail", "--format", "json").wantStatus(0); got.stdout != want || got.stderr != "" {
			t.Errorf("the run reads differently from git: %s", got)
		}
	}
	w.run("run", "bench.hcl", "--baseline", "HEAD:results/bench/latest", "--threshold", "1e9").wantStatus(0).wantStdout("1 cell compared")
	w.run("diff", "HEAD:sub/t.csv", ":sub/t.csv").wantStatus(0).wantStdout("1 added")
	for name, message := range map[string]string{
		"nope:sub/t.csv":    `there is no revision "nope"`,
		"--output=x:sub":    `there is no revision "--output=x"`,
		"HEAD:t.csv":        `HEAD has no file or folder "t.csv"`,
		"HEAD:results":      "neither results.csv nor run.json",
		"HEAD:sub/bad.csv":  "HEAD:sub/bad.csv: line 2",
		"HEAD:../above.csv": "outside repository",
	} {
		w.run("report", "--", name).wantStatus(2).wantStderr(message)
	}
	w.dir = w.path("sub")
	w.run("report", "HEAD:./t.csv").wantStatus(0).wantStdout("111", "1 cell")
	w.run("report", "HEAD:t.csv").wantStatus(2).wantStderr(`Did you mean "HEAD:./t.csv"?`)
	w.write("HEAD:t.csv", "concurrency,rps\n1,333\n")
	w.run("report", "HEAD:t.csv").wantStatus(0).wantStdout("333")
}

func TestRunFailsItsJUnitAgainstABaseline(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, files{"bench.hcl": tinyMatrix})
	w.run("run", "bench.hcl", "--columns", "rpss").wantStatus(2).wantStderr(`Did you mean "rps"?`)
	if w.exists("results") {
		t.Error("a run started in spite of the unknown column")
	}
	// A lower bound could explain a lower rate, so the cell breaks instead.
	w.write("bench.hcl", strings.Replace(tinyMatrix, "{}", "{\n  url = \"/missing\"\n  expect_status = 418\n}", 1))
	w.write("base.csv", "matrix,target,requests,concurrency,status,rps\nm,a,5,1,ok,100\n")
	w.run("run", "bench.hcl", "--baseline", "base.csv", "--format", "junit").wantStatus(1).
		wantStdout(`<testsuites name="benchmatrix" tests="2" failures="2"`, `classname="benchmatrix.diff.m"`, `message="broke: ok → failed`)
}

func TestKeepLeavesRunsThatStillOpen(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, files{"bench.hcl": tinyMatrix})
	w.run("run", "bench.hcl", "--keep", "0").wantStatus(2).wantStderr("from 1 up")
	w.run("run", "bench.hcl", "--out", "runs/1").wantStatus(0)
	w.run("run", "bench.hcl", "--out", "runs/2").wantStatus(0)
	w.run("run", "bench.hcl", "--out", "runs/3", "--keep", "1", "--baseline", "runs/latest", "--threshold", "1e9").wantStatus(0)
	w.run("run", "bench.hcl", "--out", "runs/1", "--resume").wantStatus(2).wantStderr("has finished")
	for name, want := range map[string]bool{"1": false, "2": true, "3": true} {
		if w.exists("runs/"+name+"/journal.jsonl") != want || w.exists("runs/"+name+"/report.html") != want {
			t.Errorf("run %s: want its journal and report to exist: %v", name, want)
		}
	}
	w.run("report", "runs/1", "--view", "percentiles", "--format", "csv").wantStatus(0).wantStderr("has no journal.jsonl")
	w.run("diff", "runs/1", "runs/3", "--threshold", "1e9").wantStatus(0).wantStdout("1 cell compared")
	w.run("history", "runs").wantStatus(0).wantStdout("3 runs")
	w.run("run", "bench.hcl", "--baseline", "runs/1", "--threshold", "1e9").wantStatus(0).wantStdout("1 cell compared")
}
