package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"benchmatrix/internal/testbed"
)

// startSeatedServer admits as many connections to each probe as its "seats"
// parameter says, and answers any further one with 503. A probe begins with a
// request for /reset.
func startSeatedServer(t *testing.T) *recorder {
	t.Helper()
	var mutex sync.Mutex
	seated := map[string]bool{}
	return startRecorder(t, func(w http.ResponseWriter, r *http.Request, _ int) {
		mutex.Lock()
		defer mutex.Unlock()
		if r.URL.Path == "/reset" {
			clear(seated)
			return
		}
		if seats, _ := strconv.Atoi(r.FormValue("seats")); len(seated) < seats {
			seated[r.RemoteAddr] = true
		}
		if !seated[r.RemoteAddr] {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
}

func seatedWorkspace(t *testing.T, server *recorder, seats string, repeats int) workspace {
	t.Helper()
	return benchWorkspace(t, server.URL, fmt.Sprintf(`
variable "share" { default = 1 }
target "a" { url = "/a?seats=${axis.seats * var.share}" }
matrix "m" {
  axis "seats" { values = %s }
  requests    = 200
  cooldown    = "0s"
  repeats     = %d
  before_cell = [%q, "-q", "%s/reset"]
  search "concurrency" {
    from = 4
    to   = 200
    goal = result.p99_ms < 60000
  }
}`, seats, repeats, testbed.Need(t, "ab"), server.URL))
}

func (r row) wantCapacity(truth float64) row {
	r.t.Helper()
	if got := r.number("capacity"); got > truth || got*1.05 < truth {
		r.t.Errorf("want a capacity within 5%% below %v in %v", truth, r.values)
	}
	return r
}

func TestSearchFindsEachAxisValuesCapacity(t *testing.T) {
	t.Parallel()
	w := seatedWorkspace(t, startSeatedServer(t), "[2, 17, 90, 500]", 1)
	rows := w.measure(1)
	rows[0].want("status=failed", "capacity=").wantRoot("goal_missed", "fails already at concurrency 4", "status 503")
	rows[1].want("status=ok", "concurrency=", "ok=200", "connections=17").wantCapacity(17).wantNote("fails at concurrency 18", "status 503")
	rows[2].wantCapacity(90)
	rows[3].want("status=ok", "capacity=200").wantNote("still holds")

	for _, r := range w.run("report", "out", "--view", "detail", "--format", "csv").rows()[1:] {
		probes := " " + r.text("probes")
		if strings.Count(probes, " ") > 12 || strings.Count(probes, " "+r.text("capacity")+"=held") != 2 {
			t.Errorf("the answer %s came from the probes%s", r.text("capacity"), probes)
		}
	}
	findings := w.run("report", "out/results.csv", "--view", "findings", "--format", "csv").rows()
	findRow(t, findings, "axis.seats=17", "finding=capacity").want("value=17", "lower_bound=false")
	findRow(t, findings, "axis.seats=500", "finding=capacity").want("value=200", "lower_bound=true")
	findRow(t, findings, "finding=best").want("axis.seats=500", "value=200", "lower_bound=true")
}

func TestDiffComparesCapacities(t *testing.T) {
	t.Parallel()
	w := seatedWorkspace(t, startSeatedServer(t), "[10, 20]", 2)
	w.measure(0)
	along := w.run("diff", "out", "--by", "seats", "--format", "csv").wantStatus(0).rows()
	findRow(t, along, "matrix=m", "metric=capacity").want("axis.seats=20", "old=10", "new=20", "verdict=better")

	w.run("run", "bench.hcl", "--out", "halved", "--var", "share=0.5").wantStatus(0)
	between := w.run("diff", "out", "halved", "--format", "csv").wantStatus(1).rows()
	findRow(t, between, "axis.seats=20", "metric=capacity").want("old=20", "new=10", "verdict=worse")
}

func TestSearchOfARate(t *testing.T) {
	t.Parallel()
	server := startRecorder(t, nil)
	// A quarter of a second at up to 400 per second is up to 100 requests, however busy the machine is.
	w := benchWorkspace(t, server.URL, `
target "a" {}
matrix "m" {
  duration    = "250ms"
  concurrency = 4
  cooldown    = "0s"
  search "rate" {
    from = 20
    to   = 2000
    goal = result.ok <= 100
  }
}`)
	w.measure(0)[0].want("rate=", "concurrency=4").wantCapacity(400)
	w.run("report", "out").wantStdout("requests per second")
}

func TestSearchStopsAtTheClientsLimit(t *testing.T) {
	t.Parallel()
	w := seatedWorkspace(t, startSeatedServer(t), "[500]", 1).withLimit("-n 128")
	w.measure(0)[0].want("status=ok", "cause=client_nofile").wantCapacity(128 - 32).wantNote("lower bound")
	w.run("report", "out/results.csv").wantStdout("at least", "≥")
}

func TestKilledSearchGoesOnFromItsProbes(t *testing.T) {
	t.Parallel()
	uninterrupted := startSeatedServer(t)
	seatedWorkspace(t, uninterrupted, "[17]", 1).measure(0)

	// The fourth probe waits for the kill.
	server := startSeatedServer(t)
	w := seatedWorkspace(t, server, "[17]", 1)
	hook := `before_cell = ["sh", "-c", "echo >>probes; [ $(wc -l <probes) != 4 ] || { touch waiting; exec sleep 1; }; exec \"$@\"", "sh", `
	w.write("bench.hcl", strings.Replace(w.read("bench.hcl"), "before_cell = [", hook, 1))
	w.start("run", "bench.hcl", "--out", "out").until("the fourth probe", func() bool { return w.exists("waiting") }).signal(syscall.SIGKILL).wait()
	w.measure(0, "--resume")[0].wantCapacity(17)
	if got, want := server.count("/a"), uninterrupted.count("/a"); got != want {
		t.Errorf("the search sent %d requests, and one that was not killed %d", got, want)
	}
}
