package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

const reportedMatrix = `
target "small" { size = "1.5kB" }
matrix "m" {
  requests    = 50
  concurrency = [1, 2]
  repeats     = 2
  cooldown    = "0s"
  axis "ratio" { values = [1.5] }
  check "never" {
    when      = cell.concurrency == 2
    condition = result.ok < 0
  }
}
`

func TestReportOfRun(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, files{"bench.hcl": reportedMatrix})
	ran := w.run("run", "bench.hcl").wantStatus(1)
	const latest = "results/bench/latest"
	saved := w.read(latest + "/results.csv")

	if got := w.run("report", latest).wantStatus(0); got.stdout != ran.stdout || got.stderr != "" {
		t.Errorf("want what run printed:\n%s\nfrom %s", ran.stdout, got)
	}
	germanise := strings.NewReplacer("axis.", "axis.", "http/1.1", "http/1.1", "true", "WAHR", ",", ";", ".", ",", "\n", "\r\n")
	w.write("german.csv", "\uFEFFsep=;\r\nNacht\r\n"+germanise.Replace(w.run("report", latest, "--only", "status=ok", "--format", "csv").stdout))
	first := w.results(latest)[0]
	w.run("report", "german.csv", "--format", "csv").wantStatus(0).rows()[0].
		want("axis.ratio=1.5", "keepalive=true", "rps="+first.text("rps"), "p99_ms_runs="+first.text("p99_ms_runs"))

	grid := w.run("report", latest, "--view", "grid", "--metric", "p99", "--format", "csv").wantStatus(0).rows()
	findRow(t, grid, "1="+first.text("p99_ms"), "2=")
	findRow(t, w.run("report", latest, "--view", "detail", "--only", "concurrency=1", "--format", "csv").wantStatus(0).rows(), "status_codes=200=100")
	if rows := w.run("report", latest, "--view", "percentiles", "--format", "csv").wantStatus(0).rows(); len(rows) != 2*101 {
		t.Errorf("%d percentiles of two cells", len(rows))
	}
	for _, view := range []string{"grid", "percentiles"} {
		w.write("view.csv", w.run("report", latest, "--view", view, "--format", "csv").stdout)
		w.run("report", "view.csv").wantStatus(2).wantStderr("view.csv: line 1", view)
	}
	w.run("report", "results/bench").wantStatus(2).wantStderr("a folder of 1 run", latest)
	w.run("report", "results").wantStatus(2).wantStderr(latest)
	w.run("report", latest+"/run.json").wantStatus(2).wantStderr("give its folder")
	w.run("report", latest, "--only", "concurrency=3").wantStatus(2).wantStderr("no cell matches")

	must(t, os.Remove(w.path(latest+"/results.csv")))
	if got := w.run("report", latest, "--format", "csv").wantStatus(0); got.stdout != saved || w.exists(latest+"/results.csv") {
		t.Errorf("want, and no new file:\n%s\nfrom %s", saved, got)
	}
}

func TestReportOfKilledRun(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, files{"bench.hcl": strings.Replace(reportedMatrix, `"0s"`, `"5m"`, 1)})
	running := w.start("run", "bench.hcl", "--out", "run").until("a measurement", func() bool {
		return w.exists("run/journal.jsonl") && strings.HasSuffix(w.read("run/journal.jsonl"), "\n")
	})
	check := func() {
		t.Helper()
		rows := w.run("report", "run", "--format", "csv").wantStatus(0).wantStderr("unfinished").rows()
		findRow(t, rows, "ok=50", "repeats=1")
		findRow(t, rows, "status=pending", "ok=")
	}
	check()
	running.signal(syscall.SIGKILL).wait()
	w.write("run/journal.jsonl", w.read("run/journal.jsonl")+`{"cell":1,"round":1,"measu`)
	check()
}

func TestReportRefusesWhatIsNoResult(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, files{
		"empty.csv": "", "huge.csv": "", "people.csv": "name,age\nAl,3\n", "book.xlsx": "PK\x03\x04",
		"cut.csv": "target,rps,p50_ms\na,1,2\nb,1", "folder/notes.txt": "",
	})
	must(t, os.Truncate(w.path("huge.csv"), 1_100_000_000))
	must(t, syscall.Mkfifo(w.path("pipe.csv"), 0o644))
	for path, cause := range map[string]string{
		"empty.csv": "empty", "huge.csv": "at most 1 GB", "people.csv": "line 1: this is not a table of results",
		"book.xlsx": "save the sheet as CSV", "cut.csv": "line 3: the row has 2 fields", "pipe.csv": "empty",
		os.DevNull: "not a regular file", "folder": "holds no result", "gone.csv": "no such file",
	} {
		if got := w.run("report", path).wantStatus(2).wantStderr(path, cause); got.stdout != "" {
			t.Errorf("want no table from %s", got)
		}
	}
}
