package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"benchmatrix/internal/testbed"
)

// typedTable has cells at 1,000 requests a second, with 1 to 6% of noise, and at other levels by concurrency.
func typedTable(cells int, levels map[int]float64) string {
	var text strings.Builder
	text.WriteString("matrix,target,concurrency,status,rps,rps_runs\n")
	for cell := 1; cell <= cells; cell++ {
		level, noise := 1000.0, float64(1+cell%6)/100
		if other, changed := levels[cell]; changed {
			level = other
		}
		runs := []float64{level * (1 - noise), level, level * (1 + noise), level * (1 - noise), level * (1 + noise)}
		runs = append(runs[cell%5:], runs[:cell%5]...)
		fmt.Fprintf(&text, "m,a|<b>,%d,ok,%v,%s\n", cell, level, strings.Trim(fmt.Sprint(runs), "[]"))
	}
	return text.String()
}

func TestDiffShowsTheNewsFirst(t *testing.T) {
	t.Parallel()
	changed := strings.Replace(typedTable(91, map[int]float64{6: 600, 12: 1500}), ",3,ok,", ",3,failed,", 1)
	w := newWorkspace(t, files{"old.csv": typedTable(90, nil), "new.csv": changed})

	rows := w.run("diff", "old.csv", "new.csv", "--format", "csv").wantStatus(1).rows()
	rows[0].want("concurrency=3", "metric=status", "old=ok", "new=failed", "verdict=broke")
	rows[1].want("concurrency=6", "metric=rps", "old=1000", "new=600", "change_pct=-40", "verdict=worse")
	findRow(t, rows, "concurrency=91").want("old=", "new=ok", "verdict=added")
	if len(rows) != 91 || rows[1].number("low_pct") >= -40 || rows[1].number("high_pct") >= 0 {
		t.Errorf("%d rows, the second %v", len(rows), rows[1].values)
	}
	var objects []map[string]any
	must(t, json.Unmarshal([]byte(w.run("diff", "old.csv", "new.csv", "--format", "json").stdout), &objects))
	if len(objects) != len(rows) || objects[1]["change_pct"] != -40.0 {
		t.Errorf("JSON has %d objects, the second %v", len(objects), objects[1])
	}
	for _, format := range []string{"table", "markdown"} {
		out := w.run("diff", "old.csv", "new.csv", "--format", format).wantStatus(1).
			wantStdout("Of 90 cells compared, 1 broke, 1 got worse (rps -40.0%) and 1 got better (rps +50.0%); 1 added.", "3 connections: ok → failed", "91 connections").stdout
		if strings.Count(out, "\n") > 40 || format == "markdown" && strings.Contains(out, "|<b>") {
			t.Errorf("%s is long or unescaped:\n%s", format, out)
		}
	}
	w.run("diff", "old.csv", "new.csv", "--format", "html").wantStatus(1).wantStdout("<svg", "Change in rps", "&lt;b&gt;")
	w.run("diff", "old.csv", "old.csv").wantStatus(0)
	w.run("diff", "old.csv", "new.csv", "--only", "concurrency=12,13").wantStatus(0).wantStdout("Of 2 cells")
	findRow(t, w.run("diff", "old.csv", "new.csv", "--only", "status=failed", "--format", "csv").wantStatus(1).rows(), "verdict=broke")
	w.run("diff", "old.csv", "new.csv", "--only", "concurrency=6", "--threshold", "45%").wantStatus(0)
}

func TestDiffOfAWholeTableAndOfAFolder(t *testing.T) {
	t.Parallel()
	slow := typedTable(4, map[int]float64{1: 600, 2: 600, 3: 600, 4: 600})
	w := newWorkspace(t, files{"runs/6/results.csv": slow, "runs/7/results.csv": slow})
	for night := range 6 {
		w.write(fmt.Sprintf("runs/%d/results.csv", night), typedTable(4, nil))
	}
	w.run("diff", "runs", "runs/6", "--format", "csv").wantStatus(1).rows()[0].want("matrix=*", "keepalive=", "change_pct=-40", "verdict=worse")
	w.run("diff", "runs", "runs/6/results.csv").wantStatus(1).wantStdout("6 earlier runs")
	w.run("diff", "runs", "runs/5").wantStatus(0)
	w.run("diff", "runs", "runs/0").wantStatus(2).wantStderr("no whole run before")
}

func TestDiffOfTypedTables(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, files{
		"old.csv":   "matrix,target,concurrency,rps\nm,a,1,100\nm,a,2,100\n",
		"new.csv":   "matrix,target,concurrency,rps\nm,a,1,80\nm,a,2,100\n",
		"other.csv": "matrix,target,concurrency,rps\nab,a,1,100\n",
		"sides.csv": "matrix,target,axis.gzip,rps,rps_runs\nm,a,off,100,100 101 99\nm,a,on,50,50 51 49\nm,b,off,100,100 99 101\nm,b,on,200,201 200 199\n",
	})
	w.run("diff", "old.csv", "new.csv").wantStatus(0).wantStdout("-20.0%", "unsure", "repeats = 5")
	w.run("diff", "old.csv", "new.csv", "--raw").wantStatus(1)
	w.run("diff", "old.csv", "other.csv").wantStatus(2).wantStderr("no cell in common", "--ignore matrix")
	w.run("diff", "old.csv", "other.csv", "--ignore", "matrix").wantStatus(0).wantStdout("1 removed")
	w.run("diff", "old.csv", "new.csv", "--ignore", "concurrency").wantStatus(2).wantStderr("alike")
	w.run("diff", "old.csv", "new.csv", "--threshold", "-1").wantStatus(2)
	w.run("diff", "old.csv").wantStatus(2)
	w.run("diff", "sides.csv", "--by", "rps").wantStatus(2)
	w.run("diff", "sides.csv", "--by", "gzip").wantStatus(1).wantStdout("Against gzip=off, gzip=on wins at b (rps +100%) and loses at a (rps -50.0%).")
	w.run("diff", "sides.csv", "--by", "gzip", "--format", "csv").rows()[0].want("target=a", "axis.gzip=on", "verdict=worse")
}

// switchableServer answers at once, slowly, or with an error page for /b.
type switchableServer struct {
	url          string
	slow, broken atomic.Bool
	requests     atomic.Int64
}

func startSwitchableServer(t *testing.T) *switchableServer {
	s := &switchableServer{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.requests.Add(1); s.slow.Load() {
			time.Sleep(500 * time.Millisecond)
		}
		if s.broken.Load() && r.URL.Path == "/b" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

const baselineMatrix = `
variable "token" {
  default   = ""
  sensitive = true
}
variable "note" { default = "" }
target "a" { headers = { X-Token = "t ${var.token}" } }
target "b" {}
matrix "m" {
  requests    = 2
  concurrency = 1
  cooldown    = "0s"
}`

// With one repeat, a threshold of 100% lets only a change of status alarm.
var statusOnly = []string{"--threshold", "100"}

func TestQuietRunMailsACommandThatWorks(t *testing.T) {
	t.Parallel()
	server := startSwitchableServer(t)
	w := newWorkspace(t, files{"it's.hcl": baselineMatrix}).withEnv("BENCHMATRIX_VAR_NOTE=a 'b' $c")
	args := append([]string{"run", "it's.hcl", "--quiet", "--baseline", "results/it's", "--var", "token=zq9",
		"--base-url", strings.Replace(server.url, "//", "//me:hunter2@", 1)}, statusOnly...)
	for range 2 {
		if o := w.run(args...).wantStatus(0); o.stdout+o.stderr != "" {
			t.Fatalf("not quiet: %s", o)
		}
	}
	server.broken.Store(true)
	o := w.run(args...).wantStatus(1).wantStdout("1 failed of 2 cells", "2 of 2 requests failed", "ok in the baseline", "error_responses", "503")
	if o.stderr != "" || strings.Contains(o.stdout, "zq9") || strings.Contains(o.stdout, "hunter2") {
		t.Fatalf("noisy or indiscreet: %s", o)
	}
	paste := func(label string) string {
		command := exec.Command("/bin/sh", "-c", regexp.MustCompile(label + `: (.*)`).FindStringSubmatch(o.stdout)[1])
		command.Dir, command.Env = testbed.Dir(t), []string{"PATH=" + os.Getenv("PATH"), "TOKEN=zq9", "BASE_URL=" + server.url}
		out, _ := command.CombinedOutput()
		return string(out)
	}
	before := server.requests.Load()
	wantText(t, "the rerun", paste("Rerun"), "503")
	if sent := server.requests.Load() - before; sent != 2 {
		t.Errorf("the rerun sent %d requests, want the cell's 2", sent)
	}
	wantText(t, "the details", paste("Details"), "1 broke")
}

func TestRunAgainstABaseline(t *testing.T) {
	t.Parallel()
	server, other := startSwitchableServer(t), startSwitchableServer(t)
	w := newWorkspace(t, files{
		"b.hcl": baselineMatrix, "unrelated.csv": "matrix,target,rps\nx,y,1\n",
		"fast.csv": "matrix,target,requests,concurrency,rps\nm,a,2,1,1000\nm,b,2,1,1000\n",
	})
	run := func(s *switchableServer, args ...string) outcome {
		return w.run(append([]string{"run", "b.hcl", "--base-url", s.url}, args...)...)
	}
	run(server, "--baseline", "unrelated.csv").wantStatus(2).wantStderr("no cell in common")
	run(server, "--baseline", "typo").wantStatus(2).wantStderr("typo")
	if server.requests.Load() > 0 || w.exists("results") {
		t.Error("a bad baseline did not stop the run")
	}
	run(server, "--baseline", "runs", "--out", "runs/1").wantStatus(0).wantStderr("no whole run")
	run(server, append(statusOnly, "--baseline", "runs/latest", "--out", "runs/2", "--var", "note=x")...).wantStatus(0).
		wantStdout("Of 2 cells compared", "runs/2 against runs/1", "variable note")
	run(other, "--baseline", "runs", "--out", "runs/3").wantStatus(0).wantStderr("same addresses")
	o := run(server, append(statusOnly, "--baseline", "runs", "--only", "target=a", "--format", "csv")...).wantStatus(0).wantStderr("Of 1 cell compared", "runs/2")
	if len(o.rows()) != 1 || strings.Contains(o.stderr, "removed") {
		t.Errorf("--only did not narrow both sides: %s", o)
	}
	run(server, "--baseline", "runs/2/results.csv", "--out", "runs/2", "--resume").wantStatus(2).wantStderr("being resumed")
	server.slow.Store(true)
	run(server, "--baseline", "fast.csv", "--only", "target=b", "--quiet").wantStatus(1).wantStdout("worse: b, 2 requests", "rps -99.", "--only target=b")
}

func TestRunEndsWithTheDiffAlongCompare(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, files{"b.hcl": `
target "a" { size = 10 }
matrix "m" {
  requests    = 2
  concurrency = 1
  think       = ["1ms", "600ms"]
  compare     = "think_s"
  cooldown    = "0s"
}`})
	w.run("run", "b.hcl").wantStatus(0).wantStdout("by think")
	// The built-in server has another port each time, and still counts as the same.
	o := w.run(append([]string{"run", "b.hcl", "--format", "csv", "--baseline", "results/b"}, statusOnly...)...).wantStatus(0).wantStderr("Of 2 cells compared")
	if len(o.rows()) != 2 {
		t.Errorf("stdout is not one table: %s", o)
	}
}

func TestNightlyExampleIsQuiet(t *testing.T) {
	t.Parallel()
	o := newWorkspace(t, nil).run("run", repositoryFile(t, "examples/nightly.hcl"), "--quiet", "--baseline", "results/nightly",
		"--var", "duration=20ms", "--var", "cooldown=0s", "--only", "concurrency=100", "--only", "target=small").wantStatus(0)
	if o.stdout+o.stderr != "" {
		t.Errorf("not quiet: %s", o)
	}
}
