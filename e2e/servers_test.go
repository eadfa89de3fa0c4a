package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"benchmatrix/internal/testbed"
)

// wantLogged checks that the rows' good requests and bytes are all that the server logged.
func wantLogged(t *testing.T, server *testbed.Server, rows ...row) testbed.Log {
	t.Helper()
	requests, bytes := 0, 0
	for _, r := range rows {
		requests, bytes = requests+r.count("ok"), bytes+r.count("bytes")
	}
	log := server.AccessLog(t, requests)
	if len(log) != requests || log.Bytes() != int64(bytes) {
		t.Errorf("the server logged %d requests and %d bytes, and the table has %d and %d", len(log), log.Bytes(), requests, bytes)
	}
	return log
}

func TestFullExampleEqualsNginxLog(t *testing.T) {
	testbed.NeedFiles(t, 10_100)
	w, example := newWorkspace(t, nil), repositoryFile(t, "examples/full.hcl")
	w.run("fixtures", example, "www").wantStatus(0)
	// One accept queue holds 4,096 by default, and a busy machine's would overflow
	// until the kernel resets connections. Four have room for all.
	address := fmt.Sprint("127.0.0.1:", testbed.FreePort(t))
	nginx := testbed.StartNginx(t, testbed.NginxOptions{
		Root: w.path("www"), Workers: 4, Server: "listen " + address + " reuseport backlog=4096;",
	})
	sizes := map[string]int{"small": 1500, "medium": 140_000, "large": 670_000}
	for out, slice := range map[string]struct {
		only  []string
		cells int
	}{
		"sizes": {[]string{"--only", "concurrency=1025"}, 3},
		"c10k":  {[]string{"--only", "concurrency=10000", "--only", "target=small"}, 1},
	} {
		w.run(append([]string{"run", example, "--base-url", "http://" + address, "--out", out}, slice.only...)...).wantStatus(0)
		rows, connections := w.results(out), 0
		if len(rows) != slice.cells {
			t.Fatalf("%v gave %d cells, want %d", slice.only, len(rows), slice.cells)
		}
		for _, r := range rows {
			n := r.text("requests")
			r.want("status=ok", "sent="+n, "ok="+n, "connections="+n, fmt.Sprint("bytes=", r.count("requests")*sizes[r.text("target")]))
			connections += r.count("connections")
		}
		if log := wantLogged(t, nginx.Server, rows...); log.Connections() != connections {
			t.Errorf("nginx saw %d connections, and the table has %d", log.Connections(), connections)
		}
		wantText(t, "run.json", w.read(out+"/run.json"), `"software": "nginx`, address)
		nginx.ClearAccessLog(t)
	}
}

func TestApacheFailsOneCellAndTheRunGoesOn(t *testing.T) {
	t.Parallel()
	apache := testbed.StartApache(t, testbed.ApacheOptions{
		Files: map[string]int64{"/small": 1500}, Workers: 4, Backlog: 8, Directives: "KeepAliveTimeout 60",
	})
	// Four users who think keep all of prefork's workers, so the others time out.
	w := benchWorkspace(t, apache.URL, `
		target "small" { size = 1500 }
		matrix "crowd" {
		  duration    = "1500ms"
		  concurrency = 60
		  think       = "100ms"
		  timeout     = "1s"
		  cooldown    = "0s"
		}
		matrix "few" {
		  requests    = 100
		  concurrency = 2
		  cooldown    = "100ms"
		}`)
	rows := w.measure(1)
	crowd := findRow(t, rows, "matrix=crowd").want("status=failed").wantNote("timed out")
	if crowd.count("timeouts") == 0 {
		t.Errorf("no timeouts in %v", crowd.values)
	}
	if runtime.GOOS == "linux" {
		wantText(t, "the cause", crowd.text("cause"), "listen_overflow")
	}
	findRow(t, rows, "matrix=few").want("status=ok", "ok=100")
	wantText(t, "results.md", w.read("out/results.md"), "timed out")
}

const aroundTheFileLimit = `
	variable "on_limit" { default = "skip" }
	target "small" { size = 1500 }
	matrix "m" {
	  requests    = 2000
	  concurrency = [1025, 500]
	  cooldown    = "0s"
	  on_limit    = var.on_limit
	}`

func TestHardFileLimit(t *testing.T) {
	t.Parallel()
	setUp := func(t *testing.T, limit string) (workspace, *testbed.Nginx) {
		t.Parallel()
		testbed.NeedFiles(t, 2048)
		nginx := testbed.StartNginx(t, testbed.NginxOptions{Files: map[string]int64{"/small": 1500}})
		return benchWorkspace(t, nginx.URL, aroundTheFileLimit).withLimit(limit), nginx
	}
	t.Run("skip", func(t *testing.T) {
		w, nginx := setUp(t, "-n 1024")
		planned := w.run("plan", "bench.hcl", "--format", "csv").wantStatus(1).rows()
		findRow(t, planned, "concurrency=500").want("status=pending")
		findRow(t, planned, "concurrency=1025").want("status=skipped", "cause=client_nofile")
		rows := w.measure(1)
		findRow(t, rows, "concurrency=1025").want("status=skipped", "cause=client_nofile", "sent=", "rps=").
			wantNote("1,057", "1,024", "LimitNOFILE")
		wantLogged(t, nginx.Server, findRow(t, rows, "concurrency=500").want("status=ok", "ok=2000", "connections=500"))
	})
	t.Run("abort", func(t *testing.T) {
		w, nginx := setUp(t, "-n 1024")
		w.run("run", "bench.hcl", "--var", "on_limit=abort").wantStatus(3).wantStderr("abort", "1,025 connections", "1,024")
		wantLogged(t, nginx.Server)
		if w.exists("results") {
			t.Error("it left a run folder")
		}
	})
	t.Run("try", func(t *testing.T) {
		w, _ := setUp(t, "-n 1024")
		// In a short cell, the first users may be done before the last have connected.
		w.write("bench.hcl", strings.Replace(w.read("bench.hcl"), "= 2000", "= 30000", 1))
		w.run("plan", "bench.hcl", "--var", "on_limit=try").wantStatus(0)
		rows := w.measure(1, "--var", "on_limit=try")
		findRow(t, rows, "concurrency=1025").want("status=failed", "cause=client_nofile").wantNote("not of the server")
		findRow(t, rows, "concurrency=500").want("status=ok")
	})
	t.Run("a soft limit is raised", func(t *testing.T) {
		w, nginx := setUp(t, "-S -n 256")
		wantLogged(t, nginx.Server, w.measure(0)...)
	})
}

func TestErrorPagesNeverScore(t *testing.T) {
	t.Parallel()
	nginx := testbed.StartNginx(t, testbed.NginxOptions{Files: map[string]int64{"/short": 10}})
	rows := benchWorkspace(t, nginx.URL, `
		target "missing" {}
		target "short" { size = 11 }
		target "expected" { expect_status = [404] }
		matrix "m" {
		  requests    = 50
		  concurrency = 5
		  cooldown    = "0s"
		}`).measure(1)
	failed := []string{"status=failed", "cause=error_responses", "sent=50", "ok=0", "rps=0", "bytes=0", "p50_ms="}
	findRow(t, rows, "target=missing").want(failed...).want("bad_status=50").wantNote("404")
	findRow(t, rows, "target=short").want(failed...).want("bad_body=50")
	findRow(t, rows, "target=expected").want("status=ok", "ok=50")
	if log := nginx.AccessLog(t, 150); len(log) != 150 {
		t.Errorf("nginx logged %d requests, want 150", len(log))
	}
}

func TestDeadServerIsNamedWithoutSendingAll(t *testing.T) {
	t.Parallel()
	address := fmt.Sprint("127.0.0.1:", testbed.FreePort(t))
	rows := benchWorkspace(t, "http://"+address, `
		target "a" {}
		matrix "m" {
		  requests    = 100000000
		  concurrency = 10
		  warmup      = "1h"
		}`).measure(1)
	rows[0].want("status=failed", "cause=server_down", "ok=0", "rps=0").wantNote(address)
	if sent := rows[0].count("sent"); sent > 100_000 {
		t.Errorf("it made %d attempts", sent)
	}
}

func TestServerThatDiesInMidCell(t *testing.T) {
	t.Parallel()
	nginx := testbed.StartNginx(t, testbed.NginxOptions{Files: map[string]int64{"/a": 10}})
	w := benchWorkspace(t, nginx.URL, `
		target "a" {}
		matrix "m" {
		  duration    = "1h"
		  concurrency = 4
		  think       = "1ms"
		}`)
	run := w.start("run", "bench.hcl", "--out", "out")
	run.until("the first replies", func() bool { return len(nginx.AccessLog(t, 0)) > 10 })
	nginx.Stop()
	run.wait().wantStatus(1)
	w.results("out")[0].want("status=failed", "cause=server_down").wantNote("went away")
}

func TestBuiltInServerHoldsTenThousandConnections(t *testing.T) {
	testbed.NeedFiles(t, 10_100)
	w := newWorkspace(t, files{"bench.hcl": `
		target "small" { size = "1.5kB" }
		matrix "m" {
		  requests    = 20000
		  concurrency = 10000
		  timeout     = "90s"
		}`})
	w.run("run", "bench.hcl", "--out", "out").wantStatus(0).wantStdout("built-in server")
	w.results("out")[0].want("ok=20000", "connections=10000", "bytes=30000000")
	wantText(t, "results.md", w.read("out/results.md"), "built-in server")
}

func TestBuiltInServerNeverOutlivesTheRun(t *testing.T) {
	t.Parallel()
	testbed.NeedLinux(t)
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		w := newWorkspace(t, files{"bench.hcl": `
			target "small" { size = 10 }
			matrix "m" {
			  requests    = [10, 20]
			  concurrency = 1
			  cooldown    = "1h"
			}`})
		run := w.start("run", "bench.hcl").untilStderr("[1/2]")
		if n := processesIn(t, w.dir); n != 2 {
			t.Fatalf("%d processes run, want the client and the server", n)
		}
		run.signal(signal).wait()
		eventually(t, "the server to end after "+signal.String(), func() bool { return processesIn(t, w.dir) == 0 })
	}
}

// processesIn counts the live processes that have the working directory.
func processesIn(t *testing.T, dir string) (n int) {
	links, err := filepath.Glob("/proc/[0-9]*/cwd")
	must(t, err)
	for _, link := range links {
		if cwd, _ := os.Readlink(link); cwd == dir {
			n++
		}
	}
	return n
}
