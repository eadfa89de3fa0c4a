package e2e

import (
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"benchmatrix/internal/compare"
)

// sideBySideFile has one request in a measurement, so that the server's log is the order of the measurements.
const sideBySideFile = `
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

const plannedRounds = 5

// startLopsided answers /x/b far more slowly than the rest, and holds the nth request for it.
func startLopsided(t *testing.T, held int) *recorder {
	return startRecorder(t, func(_ http.ResponseWriter, r *http.Request, n int) {
		switch {
		case r.URL.Path != "/x/b":
			time.Sleep(20 * time.Millisecond)
		case n == held:
			<-r.Context().Done()
		default:
			time.Sleep(300 * time.Millisecond)
		}
	})
}

func wantConfirmedLoser(t *testing.T, w workspace, o outcome) {
	t.Helper()
	for _, side := range []string{"a", "b"} {
		findRow(t, w.results("out"), "target=x", "axis.side="+side).want("repeats=15", "ok=15")
	}
	stored := w.run("diff", "out/results.csv", "--by", "side").wantStatus(1)
	verdicts, _, _ := strings.Cut(stored.stdout, "Compared:")
	o.wantStdout(verdicts)
	changes := w.run("diff", "out/results.csv", "--by", "side", "--format", "csv").rows()
	if slower := findRow(t, changes, "target=x", "metric=rps").want("axis.side=b", "verdict=worse"); slower.number("change_pct") > -50 {
		t.Errorf("a fifteenth of the speed is %v", slower.values)
	}
}

func TestCompareMeasuresSideBySideAndConfirmsADifference(t *testing.T) {
	t.Parallel()
	server := startLopsided(t, 0)
	w := benchWorkspace(t, server.URL, sideBySideFile)
	w.run("plan", "bench.hcl").wantStatus(0).wantStdout("further rounds of compare", "at least 20 requests").
		wantStderr("up to 4 cells for 10 further rounds")
	wantConfirmedLoser(t, w, w.run("run", "bench.hcl", "--out", "out").wantStatus(0))

	firsts := map[string]int{}
	for i, pair := range slices.Collect(slices.Chunk(server.log(), 2)) {
		first, second := pair[0].path, pair[1].path
		if first[:3] != second[:3] || first == second || i < 2*plannedRounds && first[1] != "xy"[i%2] {
			t.Fatalf("pair %d is %s and %s", i+1, first, second)
		}
		firsts[first[3:]]++
	}
	// Twenty pairs or more fall the same way once in 500,000 runs.
	if firsts["a"] == 0 || firsts["b"] == 0 {
		t.Errorf("the order is fixed: %v", firsts)
	}
}

func TestCompareResumesAmidTheFurtherRounds(t *testing.T) {
	t.Parallel()
	const held = plannedRounds + 4
	server := startLopsided(t, held)
	w := benchWorkspace(t, server.URL, sideBySideFile)
	run := w.start("run", "bench.hcl", "--out", "out").until("a further round", func() bool { return server.count("/x/b") == held })
	run.signal(syscall.SIGKILL).wait()

	wantConfirmedLoser(t, w, w.run("run", "bench.hcl", "--out", "out", "--resume").wantStatus(0))
	const rounds = plannedRounds + compare.ConfirmingRounds
	// Only the measurement that was cut off is taken twice.
	other := findRow(t, w.results("out"), "target=y", "axis.side=a").count("repeats")
	server.wantCounts(t, map[string]int{"/x/a": rounds, "/x/b": rounds + 1, "/y/a": other, "/y/b": other})
}

func TestCompareWithOneRepeatTakesNoFurtherRounds(t *testing.T) {
	t.Parallel()
	server := startLopsided(t, 0)
	w := benchWorkspace(t, server.URL, strings.Replace(sideBySideFile, "repeats     = 5", "", 1))
	w.run("plan", "bench.hcl").wantStatus(0).wantStdout("4 cells, 4 requests")
	w.measure(0)
	server.wantCounts(t, map[string]int{"/x/a": 1, "/x/b": 1, "/y/a": 1, "/y/b": 1})
}
