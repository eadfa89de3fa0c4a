package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"benchmatrix/internal/testbed"
)

// tunedNginx has a rate that a timer sets, so that the answer does not rest on the machine.
// nginx refuses a rate of 0, answers 503 without a burst, and ignores the comment.
const tunedNginx = `
base_url = "http://127.0.0.1:${server.port}"
target "page" {}
server "web" {
  files = {
    "www/page"   = "hello"
    "nginx.conf" = <<-EOT
      pid nginx.pid;
      daemon off;
      events {}
      http {
        %{for kind in ["client_body", "fastcgi", "proxy", "scgi", "uwsgi"]}${kind}_temp_path ${kind};%{endfor}
        log_format settings "${axis.rate} ${axis.burst} ${axis.comment}";
        access_log HERE/access.log settings;
        limit_req_zone $server_port zone=all:1m rate=${axis.rate}r/s;
        server {
          listen 127.0.0.1:${server.port};
          limit_req zone=all burst=${axis.burst};
          root www; # ${axis.comment}
        }
      }
    EOT
  }
  command = ["sh", "-c", "PATH=$PATH:/usr/sbin exec nginx -p $0 -e error.log -c nginx.conf", server.dir]
}
matrix "m" {
  server      = "web"
  requests    = 20
  concurrency = 4
  axis "rate" { values = [100, 0, 200, 50] }
  axis "burst" { values = [100, 1] }
  axis "comment" { values = ["a", "b"] }
  tune { maximize = result.rps }
}`

func tuningNginx(t *testing.T) (m managing, run []string) {
	t.Helper()
	testbed.Need(t, "nginx")
	m = newManaging(t, "")
	m.write("bench.hcl", strings.ReplaceAll(tunedNginx, "HERE", m.dir))
	return m, []string{"run", "bench.hcl", "--out", "out", "--threshold", "20", "--budget", "2m"}
}

func (w workspace) tuning() []row {
	return w.run("report", "out", "--view", "tuning", "--format", "csv").wantStatus(0).rows()
}

// wantTuned allows for extra lines in the log, of a heat that was cut off.
func (m managing) wantTuned(o outcome, extra int) {
	m.t.Helper()
	if first, _, _ := strings.Cut(o.wantStatus(0).stdout, "\n\n"); !strings.Contains(first, "rate=200") {
		m.t.Errorf("the output opens with %q", first)
	}
	o.wantStdout("would not start", "invalid rate", "server.dir/nginx.conf", "tuned.patch")
	answer := m.tuning()
	findRow(m.t, answer, "axis=rate").want("old=100", "new=200", "verdict=better")
	findRow(m.t, answer, "axis=burst").want("new=100")
	findRow(m.t, answer, "axis=comment").want("new=a")
	if gain := findRow(m.t, answer, "axis=*").want("verdict=better"); gain.number("low_pct") > 110 || gain.number("high_pct") < 70 {
		m.t.Errorf("twice the rate reads as %s%% to %s%%", gain.text("low_pct"), gain.text("high_pct"))
	}
	wantText(m.t, "the patch", m.read("out/tuned.patch"), "+++ b/web/nginx.conf", "\n-  limit_req_zone $server_port zone=all:1m rate=100r/s;\n+  limit_req_zone $server_port zone=all:1m rate=200r/s;\n ")

	logged, rounds := map[string]int{}, map[string]int{}
	for _, line := range m.lines("access.log") {
		logged[line]++
	}
	for _, r := range m.results("out") {
		if r.want("instance=raced").text("axis.rate") == "0" {
			r.want("status=failed", "cause=server_down")
			continue
		}
		settings := fmt.Sprint(r.text("axis.rate"), " ", r.text("axis.burst"), " ", r.text("axis.comment"))
		if rounds[settings] = r.count("repeats"); logged[settings] < r.count("sent") || logged[settings] > r.count("sent")+extra {
			m.t.Errorf("%s: %d requests were sent, and nginx logged %d", settings, r.count("sent"), logged[settings])
		}
	}
	if slow := max(rounds["50 100 a"], rounds["50 100 b"]); slow > 4 || rounds["200 100 a"] < 6 {
		m.t.Errorf("losers are not dropped early, or the winner is not confirmed: %v", rounds)
	}
	m.wantNothingLeft()
}

func TestTuneFindsTheSettingThatMatters(t *testing.T) {
	m, run := tuningNginx(t)
	m.run("plan", "bench.hcl").wantStatus(0).wantStdout("16 combinations", "10 min")
	m.wantTuned(m.run(run...).wantStderr("best so far"), 0)
}

func TestATuningResumes(t *testing.T) {
	m, run := tuningNginx(t)
	m.start(run...).until("a third heat", func() bool { return len(m.lines("out/journal.jsonl")) > 8 }).signal(syscall.SIGKILL).wait()
	findRow(t, m.tuning(), "axis=*").want("change_pct=", "verdict=unsure")
	m.wantTuned(m.run(append(run, "--resume")...), 20)
}

// tuningDelay tunes the delay that a running server is asked for, in two targets.
func tuningDelay(t *testing.T, inMatrix string) (workspace, *recorder) {
	t.Helper()
	t.Parallel()
	server := startRecorder(t, func(_ http.ResponseWriter, r *http.Request, _ int) {
		delay, _ := time.ParseDuration(r.URL.Query().Get("delay"))
		time.Sleep(delay)
	})
	return newWorkspace(t, files{"bench.hcl": fmt.Sprintf(`
base_url = %q
target "a" { url = "/a${axis.other}?delay=${axis.delay}" }
target "b" { url = "/b${axis.other}?delay=${axis.delay}" }
matrix "m" {
  requests    = 1
  concurrency = 1
  %s
}`, server.URL, inMatrix)}), server
}

var tuneBriefly = []string{"run", "bench.hcl", "--out", "out", "--threshold", "30", "--budget", "30s"}

func TestTuneSaysWhenNothingIsBetter(t *testing.T) {
	w, _ := tuningDelay(t, `
axis "delay" { values = ["20ms", "90ms"] }
axis "other" { values = [1] }
tune { minimize = result.p50_ms }`)
	w.run(tuneBriefly...).wantStatus(0).wantStdout("Nothing")
	findRow(t, w.tuning(), "axis=delay").want("old=20ms", "new=20ms")
	if w.exists("out/tuned.patch") {
		t.Error("there is a patch")
	}
}

func TestTuneRepairsWhatBreaksRequire(t *testing.T) {
	w, _ := tuningDelay(t, `
axis "delay" { values = ["5ms", "40ms"] }
axis "other" { values = [1] }
tune {
  minimize = result.p50_ms
  require  = cell.target == "a" || axis.delay != "5ms"
}`)
	w.run(tuneBriefly...).wantStatus(0).wantStdout("b, 1 request, 1 connection: require does not hold")
	findRow(t, w.tuning(), "axis=delay").want("new=40ms", "verdict=fixed").wantAtLeast("change_pct", 0)
}

func TestATuningWithNoCandidateFailsAndFollowsItsSeed(t *testing.T) {
	w, server := tuningDelay(t, `
axis "delay" { values = ["0s"] }
axis "other" { values = range(100) }
seed = env("SEED")
tune { maximize = result.capacity }`)
	tried := func(seed string) (values []string) {
		out := fmt.Sprint("out", len(server.log()))
		w.withEnv("SEED="+seed).run("run", "bench.hcl", "--out", out).wantStatus(1).wantStdout("result.capacity")
		for _, r := range w.results(out) {
			values = append(values, r.text("axis.other"))
		}
		return slices.Sorted(slices.Values(values))
	}
	if first := tried("1"); !slices.Equal(first, tried("1")) || slices.Equal(first, tried("2")) {
		t.Errorf("the seed does not decide what is tried: %v", first)
	}
}
