package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"benchmatrix/internal/testbed"
)

const threeCells = `
	variable "n" { default = 10 }
	target "a" {}
	target "b" {}
	target "c" {}
	matrix "m" {
	  requests    = var.n
	  concurrency = 1
	  cooldown    = "0s"
	}`

// startStalled returns a run of threeCells that is stuck in its second cell.
func startStalled(t *testing.T, flags ...string) (workspace, *recorder, *process) {
	t.Helper()
	server := startRecorder(t, nil)
	server.stall("/b")
	w := benchWorkspace(t, server.URL, threeCells)
	run := w.start(append([]string{"run", "bench.hcl"}, flags...)...)
	run.until("the second cell", func() bool { return server.count("/b") > 0 })
	server.stall("")
	return w, server, run
}

func wantStatuses(t *testing.T, rows []row, want string) {
	t.Helper()
	var got []string
	for _, r := range rows {
		got = append(got, r.text("status"))
	}
	if strings.Join(got, " ") != want {
		t.Errorf("the statuses are %v, want %s", got, want)
	}
}

func TestResumeAfterKillSendsOnlyTheRest(t *testing.T) {
	t.Parallel()
	for name, tail := range map[string]string{
		"whole lines": "", "a torn line": `{"cell":1,"round":1,"measurem`, "zeros": strings.Repeat("\x00", 4096), "a torn line that ends": "{\"cell\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, server, run := startStalled(t, "--out", "out")
			run.signal(syscall.SIGKILL).wait()
			w.write("out/journal.jsonl", w.read("out/journal.jsonl")+tail)
			wantStatuses(t, w.run("report", "out", "--format", "csv").wantStatus(0).rows(), "ok pending pending")

			for _, r := range w.measure(0, "--resume") {
				r.want("status=ok", "sent=10", "repeats=1")
			}
			server.wantCounts(t, map[string]int{"/a": 10, "/b": 11, "/c": 10})
			if report := w.run("report", "out", "--format", "csv").wantStatus(0); report.stdout != w.read("out/results.csv") {
				t.Errorf("the report differs from results.csv: %s", report)
			}
			w.run("run", "bench.hcl", "--out", "out", "--resume").wantStatus(2).wantStderr("has finished")
		})
	}
}

func TestResumeKeepsFinishedRounds(t *testing.T) {
	t.Parallel()
	server := startRecorder(t, func(_ http.ResponseWriter, r *http.Request, n int) {
		if r.URL.Path == "/b" && n == 11 {
			<-r.Context().Done()
		}
	})
	w := benchWorkspace(t, server.URL, strings.Replace(threeCells, "cooldown", "repeats = 3\ncooldown", 1))
	w.run("run", "bench.hcl", "--resume").wantStatus(2).wantStderr("no unfinished run")
	w.start("run", "bench.hcl").until("the second round", func() bool { return server.count("/b") == 11 }).signal(syscall.SIGKILL).wait()
	if w.exists("results/bench/latest") {
		t.Error("latest points at a killed run")
	}
	w.run("run", "bench.hcl", "--resume").wantStatus(0)
	for _, r := range w.results("results/bench/latest") {
		r.want("repeats=3", "ok=30")
	}
	server.wantCounts(t, map[string]int{"/a": 30, "/b": 31, "/c": 30})
}

func TestResumeRefusesAChangedPlan(t *testing.T) {
	t.Parallel()
	w, server, run := startStalled(t, "--out", "out")
	run.signal(syscall.SIGKILL).wait()
	original, journal := w.read("bench.hcl"), w.read("out/journal.jsonl")
	for _, c := range []struct {
		old, edited, says string
		flags             []string
	}{
		{old: `"0s"`, edited: `"1ms"`, says: "cooldown was 0s and is 1ms"},
		{old: `target "c" {}`, says: "1 cell was removed: c"},
		{old: `"c" {}`, edited: `"c" { method = "HEAD" }`, says: "method was GET and is HEAD"},
		{old: `"c" {}`, edited: `"c" { expect_body = "x" }`, says: "the matrix file was edited"},
		{flags: []string{"--var", "n=11"}, says: "variable n was 10 and is 11"},
		{flags: []string{"--only", "target=b"}, says: "--only"},
		{flags: []string{"--base-url", server.URL + "/v2/"}, says: "url was"},
	} {
		w.write("bench.hcl", strings.Replace(original, c.old, c.edited, 1))
		w.run(append([]string{"run", "bench.hcl", "--out", "out", "--resume"}, c.flags...)...).wantStatus(2).wantStderr(c.says)
	}
	if w.read("out/journal.jsonl") != journal {
		t.Error("a refusal changed the journal")
	}
	w.write("bench.hcl", "# Comments and layout are no change.\r\n"+strings.ReplaceAll(original, "\n", "\r\n"))
	wantStatuses(t, w.measure(0, "--resume"), "ok ok ok")
	server.wantCounts(t, map[string]int{"/a": 10, "/b": 11, "/c": 10})
}

const fortyCells = `
	target "a" { url = "/${cell.requests}" }
	matrix "m" {
	  requests    = range(1, 41)
	  concurrency = 1
	  cooldown    = "0s"
	}`

// wantResumed checks that, of fortyCells, only the one that could not be saved is sent twice.
func wantResumed(t *testing.T, w workspace, server *recorder, out string) {
	t.Helper()
	want, saved := map[string]int{}, 0
	for i, r := range w.run("report", out, "--format", "csv").wantStatus(0).rows() {
		want[fmt.Sprint("/", i+1)] = i + 1
		if r.matches("status=ok") {
			saved++
		}
	}
	if saved == 0 || saved == 40 {
		t.Fatalf("%d cells were saved, so the disk did not fill in mid-run", saved)
	}
	want[fmt.Sprint("/", saved+1)] *= 2
	w.run("run", "bench.hcl", "--out", out, "--resume").wantStatus(0)
	wantStatuses(t, w.results(out), strings.TrimSpace(strings.Repeat("ok ", 40)))
	server.wantCounts(t, want)
}

func TestResumeAfterAFileSizeLimit(t *testing.T) {
	t.Parallel()
	server := startRecorder(t, nil)
	w := benchWorkspace(t, server.URL, fortyCells)
	// 64 blocks of 512 bytes hold run.json and not the journal.
	w.withLimit("-f 64").run("run", "bench.hcl", "--out", "out").wantStatus(3).wantStderr("journal.jsonl", "--resume")
	wantResumed(t, w, server, "out")
}

func TestResumeAfterAFullDisk(t *testing.T) {
	t.Parallel()
	unshare := testbed.Need(t, "unshare")
	server := startRecorder(t, nil)
	w := benchWorkspace(t, server.URL, fortyCells)
	must(t, os.Mkdir(w.path("small"), 0o755))
	if exec.Command(unshare, "--mount", "mount", "-t", "tmpfs", "tmpfs", w.path("small")).Run() != nil {
		testbed.Missing(t, "this test needs the right to mount in a namespace of its own")
	}
	full := w
	full.wrap = []string{unshare, "--mount", "/bin/sh", "-c",
		`mount -t tmpfs -o size=48k tmpfs small && "$@"; status=$?; cp -R small/out out; exit $status`, "sh"}
	full.run("run", "bench.hcl", "--out", "small/out").wantStatus(3).wantStderr("no space left", "--resume")
	if leftovers, _ := filepath.Glob(w.path("out/.*")); len(leftovers) > 0 {
		t.Errorf("it left %v", leftovers)
	}
	wantResumed(t, w, server, "out")
}

func TestSignalsSaveAndExit(t *testing.T) {
	t.Parallel()
	// Each of these would take an hour.
	for name, setting := range map[string]string{
		"cooldown":  `cooldown = "1h"`,
		"long cell": `timeout = "1h"`,
		"warm-up":   `warmup = cell.target == "b" ? "1h" : "1ms"`,
	} {
		for signal, status := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 143} {
			t.Run(fmt.Sprint(name, " ", status), func(t *testing.T) {
				t.Parallel()
				server := startRecorder(t, nil)
				server.stall("/b")
				w := benchWorkspace(t, server.URL, strings.Replace(threeCells, `cooldown    = "0s"`, setting, 1))
				run := w.start("run", "bench.hcl", "--out", "runs/out").untilStderr("[1/3]")
				run.until("the second cell", func() bool { return name == "cooldown" || server.count("/b") > 0 })
				sent := time.Now()
				run.signal(signal).wait().wantStatus(status).wantStdout("pending").wantStderr("--resume")
				if took := time.Since(sent); took > 15*time.Second {
					t.Errorf("it took %s to end", took)
				}
				wantStatuses(t, w.results("runs/out"), "ok pending pending")
				if w.exists("runs/latest") {
					t.Error("latest points at an interrupted run")
				}
			})
		}
	}
}

func TestOneRunAtATime(t *testing.T) {
	t.Parallel()
	w, server, holder := startStalled(t, "--lock", "rig.lock", "--out", "held")
	named := "process " + strconv.Itoa(holder.pid())
	w.write("other.hcl", w.read("bench.hcl"))
	must(t, os.Symlink("bench.hcl", w.path("link.hcl")))
	w.run("run", "bench.hcl").wantStatus(3).wantStderr(named, "bench.hcl")
	w.run("run", "link.hcl").wantStatus(3).wantStderr(named)
	w.run("run", "other.hcl", "--lock", "rig.lock").wantStatus(3).wantStderr(named)
	w.run("run", "other.hcl", "--out", "held", "--resume").wantStatus(3).wantStderr("held")
	newWorkspace(t, nil).withEnv("TMPDIR=.").run("run", w.path("bench.hcl")).wantStatus(3).wantStderr(named)

	// Editors save by putting a new file in the old one's place.
	w.write("saved", w.read("bench.hcl"))
	must(t, os.Rename(w.path("saved"), w.path("bench.hcl")))
	w.run("run", "bench.hcl").wantStatus(3).wantStderr(named)
	server.wantCounts(t, map[string]int{"/a": 10, "/b": 1})

	w.run("plan", "bench.hcl").wantStatus(0)
	w.run("run", "other.hcl").wantStatus(0)
	holder.signal(syscall.SIGKILL).wait()
	w.run("run", "bench.hcl", "--lock", "rig.lock").wantStatus(0)
}

func TestAResultIsNeverOverwritten(t *testing.T) {
	t.Parallel()
	server := startRecorder(t, nil)
	w := benchWorkspace(t, server.URL, threeCells)
	w.measure(0)
	first := w.read("out/results.csv")
	w.write("committed/results.csv", first)
	for _, out := range []string{"out", "committed", "latest"} {
		w.run("run", "bench.hcl", "--out", out).wantStatus(2).wantStderr("never overwritten")
		if w.read(out+"/results.csv") != first {
			t.Errorf("%s has changed", out)
		}
	}
	server.wantCounts(t, map[string]int{"/a": 10, "/b": 10, "/c": 10})
}

func TestLatestIsTheNewestWholeRun(t *testing.T) {
	t.Parallel()
	w := benchWorkspace(t, startRecorder(t, nil).URL, threeCells)
	w.run("run", "bench.hcl", "--label", "first").wantStatus(0)
	w.run("run", "bench.hcl", "--label", "../after tuning").wantStatus(0)
	w.run("run", "bench.hcl", "--label", "part", "--only", "target=a").wantStatus(0)
	runs, err := filepath.Glob(w.path("results/bench/2*"))
	must(t, err)
	latest, err := os.Readlink(w.path("results/bench/latest"))
	must(t, err)
	if len(runs) != 3 || latest != filepath.Base(runs[1]) || !strings.HasSuffix(latest, "Z-after-tuning") {
		t.Errorf("latest is %s among %v", latest, runs)
	}
}

func TestEmptyEnvironment(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, files{"bench.hcl": threeCells})
	w.env = nil
	wantStatuses(t, w.measure(0), "ok ok ok")
}

func TestQuietHoldsBackASmallChangeAfterABusyNight(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, files{"bench.hcl": `
		target "a" {}
		matrix "m" {
		  duration    = "200ms"
		  rate        = 400
		  concurrency = 1
		  repeats     = 3
		  cooldown    = "0s"
		}`})
	w.measure(0)
	var info map[string]any
	must(t, json.Unmarshal([]byte(w.read("out/run.json")), &info))
	if _, recorded := info["other_cpu_pct"]; !recorded && runtime.GOOS == "linux" {
		t.Error("run.json lacks other_cpu_pct")
	}
	info["other_cpu_pct"] = 60
	text, err := json.Marshal(info)
	must(t, err)
	w.write("out/run.json", string(text))
	// Any reply is slower than these, and on loopback by less than a millisecond.
	w.write("out/results.csv", "matrix,target,duration_s,concurrency,rate,status,p50_ms,p50_ms_runs\nm,a,0.2,1,400,ok,0.0001,0.0001 0.0001 0.0001\n")
	run := w.run("run", "bench.hcl", "--quiet", "--baseline", "out", "--out", "next")
	if p50 := w.results("next")[0].number("p50_ms"); p50 >= 1.01 {
		run.wantStatus(1).wantStdout("60% of the CPU in the baseline")
	} else if p50 < 1 && run.wantStatus(0).stdout != "" {
		t.Errorf("a mail with exit status 0: %s", run)
	}
}
