package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"benchmatrix/internal/testbed"
)

func (w workspace) windows() []row {
	w.t.Helper()
	return w.run("report", "out", "--view", "intervals", "--format", "csv").wantStatus(0).rows()
}

func wantWindowsAddUp(t *testing.T, windows []row, cell row) {
	t.Helper()
	for _, column := range []string{"sent", "ok", "bad_status", "timeouts", "connections", "bytes"} {
		sum := 0
		for _, window := range windows {
			sum += window.count(column)
		}
		cell.want(fmt.Sprint(column, "=", sum))
	}
}

func TestWindowsAddUpPast4GB(t *testing.T) {
	t.Parallel()
	testbed.NeedLinux(t)
	nginx := testbed.StartNginx(t, testbed.NginxOptions{Files: map[string]int64{"/large": 10_000_000}})
	w := benchWorkspace(t, nginx.URL, fmt.Sprintf(`
target "large" { size = "10MB" }
server "nginx" { pid_file = %q }
matrix "m" {
  server      = "nginx"
  requests    = 450
  rate        = 300
  concurrency = 4
  interval    = "200ms"
  timeout     = "2m"
}`, nginx.PIDFile))
	cell, windows := w.measure(0)[0].want("bytes=4500000000"), w.windows()
	wantWindowsAddUp(t, windows, cell)
	windows[len(windows)-1].wantAtLeast("start_s", 1.4).wantAtLeast("server_memory_bytes", 500_000).wantAtLeast("server_files", 5)

	w.run("report", "out").wantStdout("per 24 hours", "extrapolated", "Drift", "descriptors")
	wantText(t, "report.html", w.read("out/report.html"), "Server memory in MB", "Server descriptors", "Errors in each window")
}

func TestKilledSoakKeepsItsWindows(t *testing.T) {
	t.Parallel()
	server := startRecorder(t, func(w http.ResponseWriter, r *http.Request, n int) {
		switch {
		case n == 100:
			// The first attempt cannot end.
			<-r.Context().Done()
		case n%10 == 0:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	w := benchWorkspace(t, server.URL, `
target "a" {}
matrix "m" {
  requests      = 100
  rate          = 100
  concurrency   = 4
  interval      = "100ms"
  timeout       = "2m"
  max_error_pct = 20
}`)
	w.start("run", "bench.hcl", "--out", "out").until("five windows and the last request", func() bool {
		journal, _ := os.ReadFile(w.path("out/journal.jsonl"))
		return strings.Count(string(journal), "\n") >= 5 && server.count("/a") == 100
	}).signal(syscall.SIGKILL).wait()
	kept := w.windows()
	if len(kept) < 5 {
		t.Fatalf("%d windows are left", len(kept))
	}
	w.run("report", "out").wantStatus(0).wantStdout("pending", "extrapolated")

	cell := w.measure(0, "--resume")[0].want("sent=100", "bad_status=10")
	windows := w.windows()
	for i, window := range kept {
		windows[i].want("repeat=0", "start_s="+window.text("start_s"), "ok="+window.text("ok"), "p99_ms="+window.text("p99_ms"))
	}
	wantWindowsAddUp(t, slices.DeleteFunc(windows, func(window row) bool { return window.matches("repeat=0") }), cell)
	w.run("report", "out", "--view", "intervals").wantStdout("The attempt cut off after", "Repeat 1")
}
