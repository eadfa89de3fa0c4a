package e2e

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"benchmatrix/internal/testbed"
)

func TestRoundsKeepTheirOrderAndTheirCooldown(t *testing.T) {
	t.Parallel()
	server := startRecorder(t, func(w http.ResponseWriter, _ *http.Request, _ int) { fmt.Fprint(w, "12345") })
	rows := benchWorkspace(t, server.URL, `
		target "a" {}
		target "b" {}
		matrix "m" {
		  requests    = 20
		  concurrency = 2
		  repeats     = 3
		  cooldown    = "200ms"
		}`).measure(0)
	if got, want := server.order(), []string{"/a", "/b", "/a", "/b", "/a", "/b"}; !slices.Equal(got, want) {
		t.Errorf("the order is %v, want %v", got, want)
	}
	log := server.log()
	for i := 1; i < len(log); i++ {
		if pause := log[i].at.Sub(log[i-1].at); log[i].path != log[i-1].path && pause < 200*time.Millisecond {
			t.Errorf("the server had a pause of only %s before request %d", pause, i+1)
		}
	}
	server.wantCounts(t, map[string]int{"/a": 60, "/b": 60})
	for _, r := range rows {
		r.want("repeats=3", "sent=60", "ok=60", "bytes=300", "connections=6")
		if len(strings.Fields(r.text("rps_runs"))) != 3 || math.Abs(r.number("rps")*r.number("elapsed_s")/60-1) > 0.01 {
			t.Errorf("the repeats do not add up in %v", r.values)
		}
	}
}

func TestWarmupIsSentAndNotCounted(t *testing.T) {
	t.Parallel()
	for _, warmup := range []string{"500ms", "auto"} {
		t.Run(warmup, func(t *testing.T) {
			t.Parallel()
			server := startRecorder(t, func(w http.ResponseWriter, _ *http.Request, n int) {
				if n == 1 {
					w.WriteHeader(http.StatusServiceUnavailable)
				}
			})
			rows := benchWorkspace(t, server.URL, `
				target "a" {}
				matrix "m" {
				  requests    = 5
				  concurrency = 1
				  rate        = 20
				  warmup      = "`+warmup+`"
				}`).measure(0)
			rows[0].want("status=ok", "sent=5", "ok=5", "connections=1")
			if n := server.count("/a"); n <= 5 {
				t.Errorf("the server saw %d requests, so none of a warm-up", n)
			}
		})
	}
}

func TestSettle(t *testing.T) {
	t.Parallel()
	testbed.NeedLinux(t)
	const file = `
		variable "below" { default = 1 }
		variable "timeout" { default = "600ms" }
		target "a" {}
		target "b" {}
		matrix "m" {
		  requests    = 20
		  concurrency = 1
		  keepalive   = false
		  cooldown    = "0s"
		  settle {
		    time_wait_below = var.below
		    timeout         = var.timeout
		  }
		}`
	t.Run("waits until its timeout, and says so", func(t *testing.T) {
		server := startRecorder(t, nil)
		rows := benchWorkspace(t, server.URL, file).measure(0)
		rows[1].want("status=ok").wantNote("without settling", "TIME_WAIT")
		if log := server.log(); log[20].at.Sub(log[19].at) < 600*time.Millisecond {
			t.Errorf("it waited only %s", log[20].at.Sub(log[19].at))
		}
	})
	t.Run("does not wait for what holds", func(t *testing.T) {
		rows := benchWorkspace(t, startRecorder(t, nil).URL, file).measure(0, "--var", "below=100000000", "--var", "timeout=1h")
		if rows[1].want("status=ok"); strings.Contains(rows[1].text("note"), "settling") {
			t.Errorf("it did not settle: %v", rows[1].values)
		}
	})
}

func TestChecksJudgeTheWholeCell(t *testing.T) {
	t.Parallel()
	w := benchWorkspace(t, startRecorder(t, nil).URL, `
		target "a" {}
		matrix "m" {
		  requests    = 10
		  concurrency = [1, 2]
		  repeats     = 2
		  cooldown    = "0s"
		  check "whole" { condition = result.ok == 20 }
		  check "instant" {
		    when      = cell.concurrency == 2
		    condition = result.p99_ms < 0
		    message   = "too slow for ${cell.concurrency} users"
		  }
		}`)
	run := w.run("run", "bench.hcl", "--out", "out").wantStatus(1).wantStdout("too slow for 2 users")
	if strings.Contains(run.stderr, "whole") {
		t.Errorf("a check of the cell failed one repeat: %s", run)
	}
	rows := w.results("out")
	rows[0].want("status=ok", "cause=")
	rows[1].want("status=failed", "cause=check_failed", "ok=20").wantNote("too slow for 2 users")
}

func TestMaxErrorPct(t *testing.T) {
	t.Parallel()
	server := startRecorder(t, func(w http.ResponseWriter, _ *http.Request, n int) {
		if n%10 == 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	rows := benchWorkspace(t, server.URL, `
		target "lenient" {}
		target "strict" {}
		matrix "m" {
		  requests      = 100
		  concurrency   = 4
		  cooldown      = "0s"
		  max_error_pct = cell.target == "lenient" ? 10 : 9.9
		}`).measure(1)
	rows[0].want("status=ok", "ok=90", "bad_status=10").wantNote("10 of 100", "503")
	rows[1].want("status=failed", "ok=90", "bad_status=10", "cause=error_responses")
}

func TestDeadlineEndsOneCell(t *testing.T) {
	t.Parallel()
	server := startRecorder(t, nil)
	server.stall("/stuck")
	rows := benchWorkspace(t, server.URL, `
		target "stuck" {}
		target "next" {}
		matrix "m" {
		  requests      = 100
		  concurrency   = 2
		  cooldown      = "0s"
		  timeout       = "1h"
		  max_error_pct = 100
		  deadline      = cell.target == "stuck" ? "1s" : "1h"
		}`).measure(1)
	rows[0].want("status=failed", "sent=2", "timeouts=2").wantNote("deadline")
	rows[1].want("status=ok", "ok=100")
}

func TestFlagsChooseWhatIsSent(t *testing.T) {
	t.Parallel()
	unused, server := startRecorder(t, nil), startRecorder(t, nil)
	w := benchWorkspace(t, unused.URL, `
		variable "n" { default = 1 }
		variable "levels" { default = [1] }
		variable "path" { default = "default" }
		target "a" { url = "/${var.path}" }
		target "b" {}
		matrix "m" {
		  requests    = var.n
		  concurrency = var.levels
		  cooldown    = "0s"
		}`).withEnv("BENCHMATRIX_VAR_PATH=environment", "BENCHMATRIX_VAR_n=2")
	w.write("site.vars", "n = 7\nlevels = [1]\n")
	rows := w.measure(0, "--base-url", server.URL, "--var-file", "site.vars", "--var", "levels=2,3,4",
		"--only", "target=a", "--only", "concurrency=2,4")
	if len(rows) != 2 {
		t.Fatalf("%d rows, want 2", len(rows))
	}
	rows[0].want("concurrency=2", "ok=7")
	rows[1].want("concurrency=4", "ok=7")
	server.wantCounts(t, map[string]int{"/environment": 14})
	unused.wantCounts(t, nil)
}
