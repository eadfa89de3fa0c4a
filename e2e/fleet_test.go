package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"benchmatrix/internal/testbed"
)

// tagged is a target whose requests show in the log by the name of their matrix.
const tagged = `target "tagged" { url = "/page?${cell.matrix}" }` + "\n"

// matrixOf returns a matrix of the tagged target. Its settings are separated by semicolons.
func matrixOf(name, settings string) string {
	if !strings.Contains(settings, "targets") {
		settings += `; targets = ["tagged"]`
	}
	return fmt.Sprintf("matrix %q {\ncooldown = \"0s\"\n%s\n}\n", name, strings.ReplaceAll(settings, ";", "\n"))
}

func TestThreeWorkersShareEveryLoadShape(t *testing.T) {
	t.Parallel()
	shapes := []struct{ name, settings, requests, connections string }{
		{"count", `requests = 1000; concurrency = 10`, "a=334 b=333 c=333", "a=4 b=3 c=3"},
		{"few", `requests = 101; concurrency = 2`, "a=51 b=50", "a=1 b=1"},
		{"close", `requests = 50; concurrency = 3; keepalive = false`, "a=17 b=17 c=16", "a=17 b=17 c=16"},
		{"old", `requests = 9; concurrency = 3; protocol = "http/1.0"`, "a=3 b=3 c=3", "a=1 b=1 c=1"},
		{"h2", `requests = 40; concurrency = 4; protocol = "h2"; targets = ["h2"]`, "a=14 b=13 c=13", "a=2 b=1 c=1"},
		{"duration", `duration = "100ms"; concurrency = 3`, "", "a=1 b=1 c=1"},
		{"rate", `duration = "500ms"; concurrency = 6; rate = 200; interval = "100ms"`, "a=34 b=33 c=33", ""},
		{"sparse", `duration = "200ms"; concurrency = 3; rate = 10`, "a=1 b=1", ""},
		{"think", `requests = 12; concurrency = 6; think = "50ms"`, "a=4 b=4 c=4", "a=2 b=2 c=2"},
		{"pages", `requests = 7; concurrency = 3; targets = ["pages"]`, "a=3 b=2 c=2", ""},
	}
	text := tagged + `
		target "h2" { url = "http://` + webAddress + `:81/page?h2" }
		target "drawn" { urls = ["/page?0", "/page?1"] }
		target "pages" {
		  url    = "/page?pages"
		  assets = ["/asset", "/asset?2"]
		}
	` + matrixOf("drawn", `requests = 60; concurrency = 3; targets = ["drawn"]`) +
		matrixOf("warm", `requests = 6; concurrency = 3; rate = 30; warmup = "200ms"`) +
		matrixOf("search", "requests = 30\nsearch \"concurrency\" {\nfrom = 1\nto = 4\ngoal = result.ok == 30\n}")
	var matrices []string
	for _, shape := range shapes {
		matrices = append(matrices, matrixOf(shape.name, shape.settings))
	}
	s, _ := startSite(t, 3, text+strings.Join(matrices, ""))
	s.control("plan").wait().wantStatus(0).wantStdout("3 workers", "a: ", "c: ", "allows "+webAddress)
	s.control("plan", "--format", "json").wait().wantStatus(0).wantStderr("Worker a: ", "Worker c: ")
	if log := s.hits(); len(log) > 0 {
		t.Errorf("plan sent %v", log)
	}
	s.control("run", "--out", "out").wait().wantStatus(0)
	rows := s.results("out")
	for _, shape := range shapes {
		s.wantShares(findRow(t, rows, "matrix="+shape.name), "/page?"+shape.name, shape.requests, shape.connections)
	}
	findRow(t, rows, "matrix=count").want("bytes=100000", "connections=10")
	findRow(t, rows, "matrix=warm").want("sent=6")
	findRow(t, rows, "matrix=search").want("capacity=4")
	log := s.hits()
	if assets, warm := len(log.to("/asset"))+len(log.to("/asset?2")), len(log.to("/page?warm")); assets != 14 || warm != 12 {
		t.Errorf("nginx logged %d assets and %d requests with the warm-up, want 14 and 12", assets, warm)
	}
	intervals, sent := s.run("report", "out", "--view", "intervals", "--format", "csv").wantStatus(0).rows(), 0
	for _, interval := range intervals {
		sent += interval.count("sent")
	}
	if len(intervals) != 5 || sent != 100 {
		t.Errorf("%d intervals have %d requests, want 5 with 100", len(intervals), sent)
	}
	for _, name := range []string{"results.md", "report.html"} {
		wantText(t, name, s.read("out/"+name), "Load from 3 workers", "b: ")
	}

	s.clearLog()
	s.run("run", "bench.hcl", "--only", "matrix=drawn").wantStatus(0)
	eventually(t, "nginx's log", func() bool { return len(s.hits()) == 60 })
	if shared, alone := len(log.to("/page?0")), len(s.hits().to("/page?0")); shared != alone {
		t.Errorf("three workers drew a URL %d times, and one machine %d times", shared, alone)
	}
}

// The workers' clocks are minutes apart, so their loads overlap only if each
// converts the start to its own clock. BenchmarkStartSpread says how closely.
func TestWorkersStartTogetherWhateverTheirClocks(t *testing.T) {
	t.Parallel()
	const clockOffset = 420 // seconds
	s := newSite(t, 3, tagged+matrixOf("m", `duration = "3s"; concurrency = 3; rate = 30`))
	unshare := testbed.Need(t, "unshare")
	if exec.Command(unshare, "--time", "true").Run() != nil {
		testbed.Missing(t, "this kernel has no time namespaces")
	}
	s.startHub()
	for i := range s.machines {
		worker := s.startWorker(i, unshare, "--time", "--fork", "--kill-child", fmt.Sprint("--monotonic=", clockOffset*i))
		defer worker.signal(syscall.SIGKILL) // unshare ignores SIGTERM.
	}
	s.control("run", "--out", "out").wait().wantStatus(0)
	r := s.results("out")[0]
	s.wantShares(r, "/page?m", "a=30 b=30 c=30", "")
	if firstHalf := s.hits()[:45]; len(firstHalf.byWorker()) != 3 {
		t.Errorf("the first half of the log has the requests %s", firstHalf.shares(hits.requests))
	}
	if r.number("elapsed_s") >= clockOffset {
		t.Errorf("the clocks' offsets count as time: %v", r.values)
	}
}

func TestTwoWorkersHoldMoreThanOnesFileLimit(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2, tagged+matrixOf("wide", `duration = "3s"; concurrency = 400; think = "300ms"`))
	s.startHub()
	for i := range s.machines {
		s.startWorker(i, testbed.Need(t, "prlimit"), "--nofile=256")
	}
	alone := s.control("plan", "--workers", "1", "--format", "csv").wait().wantStatus(1).rows()
	alone[0].want("status=skipped", "cause=client_nofile").wantNote("worker a: ", "256")
	run := s.control("run", "--out", "out")
	run.until("400 connections at once", func() bool {
		return strings.Count(s.core.run(testbed.Need(t, "ss"), "-Htn", "state", "established", "sport = :80"), "\n") == 400
	}).wait().wantStatus(0)
	s.wantShares(s.results("out")[0], "/page?wide", "", "a=200 b=200")
}

func TestLimitsAndCausesNameTheWorker(t *testing.T) {
	t.Parallel()
	const settings = `duration = "500ms"; concurrency = 90; think = "100ms"`
	s := newSite(t, 3, tagged+matrixOf("checked", settings)+matrixOf("tried", settings+`; on_limit = "try"`))
	for _, m := range s.machines[1:] {
		m.set("ipv4/ip_local_port_range", "40000 40019")
	}
	s.startHub()
	s.startWorkers()
	s.control("run", "--out", "out").wait().wantStatus(1)
	rows := s.results("out")
	rows[0].want("status=skipped", "cause=client_ports").wantNote("worker b: ")
	rows[1].want("status=failed").wantNote("worker b: the client ran out of ports", "Likewise on c.")
	if !strings.HasPrefix(rows[1].text("cause"), "client_ports") || len(s.hits().to("/page?checked")) > 0 {
		t.Errorf("the skipped cell sent load, or the other's cause is %q", rows[1].text("cause"))
	}

	s.write("bench.hcl", `target "page" { size = 1 }`+"\n"+matrixOf("m", `requests = 3; concurrency = 3; targets = ["page"]`))
	s.control("run").wait().wantStatus(2).wantStderr("cannot reach the built-in server")
}
