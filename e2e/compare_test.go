package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// sideBySideFile compares capacities that its goal dictates, so no verdict rests on timing:
// 1 for /x/b, and 3 for the rest.
const sideBySideFile = `
target "x" { url = "/x/${axis.side}" }
target "y" { url = "/y/${axis.side}" }
matrix "m" {
  axis "side" { values = ["a", "b"] }
  requests = 4
  repeats  = 5
  cooldown = "0s"
  compare  = "side"
  search "concurrency" {
    from = 1
    to   = 4
    goal = cell.concurrency <= (cell.target == "x" && axis.side == "b" ? 1 : 3)
  }
}`

// timedSideBySideFile compares speeds, with one request in a measurement.
const timedSideBySideFile = `
target "x" { url = "/x/${axis.side}" }
target "y" { url = "/y/${axis.side}" }
matrix "m" {
  axis "side" { values = ["a", "b"] }
  requests    = 1
  concurrency = 1
  repeats     = 5
  cooldown    = "0s"
  compare     = "side"
}`

const plannedRounds, allRounds = 5, 15

// requestsPerSearch has 4 for each probe: 1, 2 and 1 for /x/b, and 1, 2, 4, 3 and 3 for the rest.
var requestsPerSearch = map[string]int{"/x/a": 20, "/x/b": 12, "/y/a": 20, "/y/b": 20}

// wantConfirmedLoser allows for extra requests to /x/b.
func wantConfirmedLoser(t *testing.T, w workspace, o outcome, server *recorder, extra int) {
	t.Helper()
	requests := map[string]int{"/x/b": extra}
	for target, rounds := range map[string]int{"x": allRounds, "y": plannedRounds} {
		for _, side := range []string{"a", "b"} {
			findRow(t, w.results("out"), "target="+target, "axis.side="+side).want(fmt.Sprint("repeats=", rounds))
			path := "/" + target + "/" + side
			requests[path] += rounds * requestsPerSearch[path]
		}
	}
	server.wantCounts(t, requests)
	stored := w.run("diff", "out/results.csv", "--by", "side").wantStatus(1)
	verdicts, _, _ := strings.Cut(stored.stdout, "Compared:")
	o.wantStdout(verdicts)
	changes := w.run("diff", "out/results.csv", "--by", "side", "--format", "csv").rows()
	findRow(t, changes, "target=x", "metric=capacity").want("axis.side=b", "old=3", "new=1", "verdict=worse")
}

func TestCompareMeasuresSideBySideAndConfirmsADifference(t *testing.T) {
	t.Parallel()
	server := startRecorder(t, nil)
	w := benchWorkspace(t, server.URL, sideBySideFile)
	wantConfirmedLoser(t, w, w.run("run", "bench.hcl", "--out", "out").wantStatus(0), server, 0)

	var searches []string
	for log, i := server.log(), 0; i < len(log); i += requestsPerSearch[log[i].path] {
		searches = append(searches, log[i].path)
	}
	firsts := map[string]int{}
	for i, pair := range slices.Collect(slices.Chunk(searches, 2)) {
		first, second := pair[0], pair[1]
		if first[:3] != second[:3] || first == second || i < 2*plannedRounds && first[1] != "xy"[i%2] {
			t.Fatalf("pair %d is %s and %s", i+1, first, second)
		}
		firsts[first[3:]]++
	}
	// Twenty pairs fall the same way once in 500,000 runs.
	if firsts["a"] == 0 || firsts["b"] == 0 {
		t.Errorf("the order is fixed: %v", firsts)
	}
}

func TestCompareResumesAmidTheFurtherRounds(t *testing.T) {
	t.Parallel()
	held := (plannedRounds+3)*requestsPerSearch["/x/b"] + 1
	server := startRecorder(t, func(_ http.ResponseWriter, r *http.Request, n int) {
		if r.URL.Path == "/x/b" && n == held {
			<-r.Context().Done()
		}
	})
	w := benchWorkspace(t, server.URL, sideBySideFile)
	run := w.start("run", "bench.hcl", "--out", "out").until("a further round", func() bool { return server.count("/x/b") == held })
	run.signal(syscall.SIGKILL).wait()
	// Only the request that was cut off is sent twice.
	wantConfirmedLoser(t, w, w.run("run", "bench.hcl", "--out", "out", "--resume").wantStatus(0), server, 1)
}

func TestPlanAnnouncesTheFurtherRounds(t *testing.T) {
	t.Parallel()
	benchWorkspace(t, startRecorder(t, nil).URL, timedSideBySideFile).run("plan", "bench.hcl").wantStatus(0).
		wantStdout("further rounds of compare", "at least 20 requests").wantStderr("up to 4 cells for 10 further rounds")
}

func TestCompareWithOneRepeatTakesNoFurtherRounds(t *testing.T) {
	t.Parallel()
	server := startRecorder(t, func(_ http.ResponseWriter, r *http.Request, _ int) {
		if r.URL.Path == "/x/b" {
			time.Sleep(300 * time.Millisecond)
		}
	})
	w := benchWorkspace(t, server.URL, strings.Replace(timedSideBySideFile, "repeats     = 5", "", 1))
	w.run("plan", "bench.hcl").wantStatus(0).wantStdout("4 cells, 4 requests")
	w.measure(0)
	server.wantCounts(t, map[string]int{"/x/a": 1, "/x/b": 1, "/y/a": 1, "/y/b": 1})
}
