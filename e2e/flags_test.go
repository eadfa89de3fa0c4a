package e2e

import (
	"strings"
	"testing"
)

func TestAnEmptyFlagIsNotTakenForAMissingOne(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, files{"bench.hcl": "target \"a\" {}\nmatrix \"m\" {\n  requests = 1\n  concurrency = 1\n}\n"})
	for _, flag := range []string{"--base-url", "--baseline", "--out", "--lock"} {
		w.run("run", "bench.hcl", "--quiet", flag, "").wantStatus(2).wantStderr(flag + " is empty")
	}
}

func TestAskingAHealthyRunForItsFailedCells(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, files{"results.csv": "concurrency,status,rps,p99_ms\n10,ok,500,7\n20,ok,900,8\n"})
	for _, format := range []string{"table", "markdown", "json", "html"} {
		w.run("report", "results.csv", "--only", "status=failed", "--format", format).wantStatus(0)
	}
	if csv := w.run("report", "results.csv", "--only", "status=failed", "--format", "csv").wantStatus(0).stdout; strings.Count(csv, "\n") != 1 {
		t.Errorf("want the header alone, got %q", csv)
	}
	w.run("report", "results.csv", "--only", "status=faild").wantStatus(2)
}

func TestAMetricAloneAsksForItsGrid(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, files{"results.csv": "concurrency,status,rps,p99_ms\n10,ok,500,7\n20,ok,900,8\n"})
	wantText(t, "the grid", w.run("report", "results.csv", "--metric", "p99", "--format", "csv").wantStatus(0).stdout, ",10,20\n", ",7,8\n")
}
