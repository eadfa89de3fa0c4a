package e2e

import (
	"cmp"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"benchmatrix/internal/testbed"
)

// limitedConf is an nginx whose rate is set by a timer, so that a verdict does not rest on the machine.
const limitedConf = `
pid nginx.pid;
error_log error.log;
daemon off;
events {}
http {
  %{for kind in ["client_body", "fastcgi", "proxy", "scgi", "uwsgi"]}${kind}_temp_path ${kind};%{endfor}
  log_format side "RATE ${port} $connection";
  access_log HERE/access.log side;
  limit_req_zone $server_port zone=all:1m rate=RATEr/s;
  server {
    listen 127.0.0.1:${port};
    limit_req zone=all burst=100;
    root ${dir}/www;
  }
}`

const limitedFile = `
base_url = "http://127.0.0.1:${PORT}"
target "page" {}
server "web" {
  files = {
    "www/page"   = "hello"
    "nginx.conf" = templatefile("nginx.conf", { port = PORT, dir = server.dir })
  }
  command = ["sh", "-c", "echo >>HERE/starts; PATH=$PATH:/usr/sbin exec nginx -p $0 -e error.log -c nginx.conf", server.dir]
}
matrix "m" {
  server      = "web"
  requests    = 60
  concurrency = 2
  slice       = "50ms"
}`

// slowedSinceHEAD is a repository in which nginx has gone from 400 to 100 requests per second.
func slowedSinceHEAD(t *testing.T, port string) managing {
	t.Helper()
	testbed.Need(t, "nginx")
	testbed.Need(t, "git")
	m := newManaging(t, "")
	fill := func(text, rate string) string {
		return strings.NewReplacer("HERE", m.dir, "PORT", cmp.Or(port, strings.TrimPrefix(m.address, "127.0.0.1:")), "RATE", rate).Replace(text)
	}
	m.write("site/bench.hcl", fill(limitedFile, ""))
	m.write("site/nginx.conf", fill(limitedConf, "400"))
	m.git("init")
	m.git("add", ".")
	m.git("commit", "-m", "first")
	m.write("site/nginx.conf", fill(limitedConf, "100"))
	return m
}

func (m managing) git(args ...string) string {
	m.t.Helper()
	out, err := exec.Command("git", append([]string{"-C", m.path("site"), "-c", "user.name=test", "-c", "user.email=test@example.invalid"}, args...)...).CombinedOutput()
	if err != nil {
		m.t.Fatalf("git %s: %v: %s", args, err, out)
	}
	return string(out)
}

var againstHEAD = []string{"run", "site/bench.hcl", "--against", "HEAD", "--out", "out", "--threshold", "20", "--budget", "2m"}

// wantSlower returns the rates in nginx's log, each run of one side once, and the number of rounds.
func (m managing) wantSlower(o outcome, extra int) (turns []string, rounds int) {
	m.t.Helper()
	if first, _, _ := strings.Cut(o.wantStatus(1).stdout, "\n\n"); !strings.Contains(first, "HEAD") || !strings.Contains(first, "worse") {
		m.t.Errorf("the output opens with %q", first)
	}
	o.wantStdout("rate=400r/s", "rate=100r/s")
	logged := map[string]int{}
	for _, line := range m.lines("access.log") {
		rate := strings.Fields(line)[0]
		logged[rate], turns = logged[rate]+1, append(turns, rate)
	}
	for side, rate := range map[string]string{"old": "400", "new": "100"} {
		r := findRow(m.t, m.results("out"), "axis.side="+side).want("status=ok", "instance=fresh")
		rounds = r.count("repeats")
		if sent := r.count("sent"); sent != 60*rounds || logged[rate] < sent || logged[rate] > sent+extra || r.number("server_cpu_us") <= 0 {
			m.t.Errorf("the %s side sent %d in %d rounds, at %s µs each, and nginx logged %d", side, sent, rounds, r.text("server_cpu_us"), logged[rate])
		}
	}
	later := m.run("diff", "out/results.csv", "--by", "side", "--threshold", "20", "--format", "csv").wantStatus(1).rows()
	findRow(m.t, later, "metric=rps").want("verdict=worse")
	m.wantNothingLeft()
	return slices.Compact(turns), rounds
}

func TestAgainstARevisionAlternatesBetweenFreshInstances(t *testing.T) {
	m := slowedSinceHEAD(t, "server.port")
	before := m.git("status", "--porcelain", "--ignored")
	turns, rounds := m.wantSlower(m.run(againstHEAD...), 0)
	if len(turns) < 3*rounds {
		t.Errorf("the load changed sides %d times in %d rounds", len(turns), rounds)
	}
	if starts, connections := len(m.read("starts")), len(slices.Compact(slices.Sorted(slices.Values(m.lines("access.log"))))); starts != 2*rounds || connections > 4*rounds {
		t.Errorf("%d rounds had %d starts and %d connections", rounds, starts, connections)
	}
	if after := m.git("status", "--porcelain", "--ignored"); after != before {
		t.Errorf("the working tree went from %q to %q", before, after)
	}
}

func TestSidesOnOnePortTakeTurns(t *testing.T) {
	m := slowedSinceHEAD(t, "")
	m.run("plan", "site/bench.hcl", "--against", "HEAD").wantStatus(0).wantStdout("old", "new").wantStderr("server.port")
	if turns, rounds := m.wantSlower(m.run(againstHEAD...).wantStderr("same port", "server.port"), 0); len(turns) > 2*rounds {
		t.Errorf("the load changed sides %d times in %d rounds", len(turns), rounds)
	}
}

func TestAComparisonResumes(t *testing.T) {
	m := slowedSinceHEAD(t, "server.port")
	m.start(againstHEAD...).until("a third round", func() bool { return len(m.lines("access.log")) > 2*120+10 }).signal(syscall.SIGKILL).wait()
	m.run("run", "site/bench.hcl", "--out", "out", "--resume").wantStatus(2).wantStderr("--against was HEAD")
	// Only the round that was cut off is sent twice.
	m.wantSlower(m.run(append(againstHEAD, "--resume")...), 60)
}

func TestAQuietComparisonSpeaksOnlyOfALoss(t *testing.T) {
	m := slowedSinceHEAD(t, "server.port")
	quiet := []string{"run", "site/bench.hcl", "--quiet", "--threshold", "20", "--budget", "2m"}
	m.git("commit", "-a", "-m", "slower")
	m.run(append(quiet, "--against", "HEAD~")...).wantStatus(1).wantStdout("worse", "--against 'HEAD~'", "--by side")
	m.git("revert", "--no-edit", "HEAD")
	if o := m.run(append(quiet, "--against", "HEAD~")...).wantStatus(0); o.stdout+o.stderr != "" {
		t.Errorf("a gain is no news, but got %s", o)
	}
	m.run("history", "results/bench").wantStatus(0).wantStdout("2 runs")
}

func TestAgainstRefusesBeforeAnyLoad(t *testing.T) {
	m := slowedSinceHEAD(t, "server.port")
	m.write("loose/bench.hcl", m.read("site/bench.hcl"))
	m.write("loose/nginx.conf", m.read("site/nginx.conf"))
	m.run("run", "site/bench.hcl", "--against", "no-such-branch").wantStatus(2).wantStderr("no-such-branch")
	m.run("run", "site/bench.hcl", "--against", "").wantStatus(2).wantStderr("--against is empty")
	m.run("run", "site/bench.hcl", "--against", "HEAD", "--budget", "30").wantStatus(2).wantStderr("unit")
	m.withEnv("GIT_CEILING_DIRECTORIES="+m.dir).run("run", "loose/bench.hcl", "--against", "HEAD").wantStatus(2).wantStderr("repository")
	m.write("site/bench.hcl", strings.Replace(m.read("site/bench.hcl"), "= 60", "= 70", 1))
	m.run("run", "site/bench.hcl", "--against", "HEAD").wantStatus(2).wantStderr("in common")
	if m.exists("starts") || m.exists("results") {
		t.Error("a server was started, or a run folder made")
	}
}

func TestASpentBudgetSaysWhatIsKnown(t *testing.T) {
	t.Parallel()
	server := startRecorder(t, nil)
	w := benchWorkspace(t, server.URL, `
		variable "path" { default = "/new" }
		target "page" { url = var.path }
		matrix "m" {
		  duration    = "1h"
		  concurrency = 2
		}`)
	// No interval fits in a threshold of next to nothing, unless the sides differ by chance.
	o := w.run("run", "bench.hcl", "--against", "path=/old", "--out", "out", "--budget", "2s", "--threshold", "0.0001")
	rows := w.results("out")
	old := findRow(t, rows, "axis.side=old").want("status=ok", "instance=shared").wantNote("cut short")
	server.wantCounts(t, map[string]int{"/old": old.count("sent"), "/new": findRow(t, rows, "axis.side=new").count("sent")})
	verdict := findRow(t, w.run("diff", "out", "--by", "side", "--threshold", "0.0001", "--format", "csv").rows(), "metric=rps").text("verdict")
	if ranOut := strings.Contains(o.stderr, "The budget of 2 s"); ranOut != (verdict == "unsure") {
		t.Errorf("the verdict is %s, but the run said: %s", verdict, o)
	}
}

func TestACellThatBreaksEndsItsComparison(t *testing.T) {
	t.Parallel()
	good := startRecorder(t, nil)
	bad := startRecorder(t, func(w http.ResponseWriter, _ *http.Request, _ int) { w.WriteHeader(http.StatusBadGateway) })
	const file = `
		target "page" {}
		matrix "m" {
		  requests    = 10
		  concurrency = 1
		  keepalive   = false
		}`
	benchWorkspace(t, bad.URL, file).run("run", "bench.hcl", "--against", good.URL).wantStatus(1).wantStdout("broke", "502")
	benchWorkspace(t, good.URL, file).run("run", "bench.hcl", "--against", bad.URL).wantStatus(0).wantStdout("fixed")
	bad.wantCounts(t, map[string]int{"/page": 20})
}

func TestWorkersMeasureUntilSure(t *testing.T) {
	t.Parallel()
	s, _ := startSite(t, 2, tagged+matrixOf("count", `requests = 100; concurrency = [2, 4]; compare = "concurrency"; repeats = "auto"; budget = "3s"`))
	s.control("run", "--out", "out").wait().wantStatus(0)
	rows, sent := s.results("out"), 0
	for _, r := range rows {
		sent += r.want("status=ok", "instance=shared", "repeats="+rows[0].text("repeats")).count("sent")
	}
	if logged := len(s.hits().to("/page?count")); logged != sent {
		t.Errorf("nginx logged %d of %d requests", logged, sent)
	}
}
