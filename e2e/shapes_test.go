package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"benchmatrix/internal/testbed"
)

func (r row) wantAtLeast(column string, minimum float64) row {
	r.t.Helper()
	if r.number(column) < minimum {
		r.t.Errorf("want %s of at least %v in %v", column, minimum, r.values)
	}
	return r
}

func TestRateCountsAStallFromTheSchedule(t *testing.T) {
	t.Parallel()
	var gate sync.Mutex
	server := startRecorder(t, func(_ http.ResponseWriter, _ *http.Request, n int) {
		gate.Lock()
		defer gate.Unlock()
		if n == 200 {
			time.Sleep(time.Second)
		}
	})
	w := benchWorkspace(t, server.URL, `
target "a" {}
matrix "m" {
  duration    = "3s"
  rate        = 200
  concurrency = 10
}`)
	// 200 requests fall due in the stall and wait from 1 s down to 0. The 61st longest is p90.
	w.measure(0)[0].want("sent=600", "ok=600").wantAtLeast("p90_ms", 680).wantAtLeast("elapsed_s", 2.99).wantNote("waited because all of 10 connections")
	server.wantCounts(t, map[string]int{"/a": 600})
}

func TestRateTimesOutItsBacklog(t *testing.T) {
	t.Parallel()
	server := startRecorder(t, func(http.ResponseWriter, *http.Request, int) { time.Sleep(20 * time.Millisecond) })
	w := benchWorkspace(t, server.URL, `
target "a" {}
matrix "m" {
  duration    = "500ms"
  rate        = 10000000
  concurrency = 1
  timeout     = "3s"
}`)
	// Two timeouts without a reply would end the cell early. It is over after little more than one.
	r := w.measure(1)[0].want("status=failed", "sent=5000000").wantAtLeast("p50_ms", 2990)
	if served := server.count("/a"); r.count("ok") > served || r.count("timeouts") != r.count("sent")-r.count("ok") {
		t.Errorf("the server saw %d of %v", served, r.values)
	}
}

func TestUsersThinkOnOpenConnections(t *testing.T) {
	t.Parallel()
	server := startRecorder(t, nil)
	w := benchWorkspace(t, server.URL, `
target "a" {}
matrix "m" {
  requests    = 30
  concurrency = 10
  think       = "500ms"
}`)
	started := time.Now()
	r := w.measure(0)[0].want("ok=30", "connections=10").wantAtLeast("elapsed_s", 1)
	if r.number("min_ms") >= 500 {
		t.Errorf("the pause counts as latency: %v", r.values)
	}
	if n := server.connections.Load(); n != 10 {
		t.Errorf("the server had %d connections", n)
	}
	for i, visit := range server.log()[:10] {
		if after := visit.at.Sub(started); after < time.Duration(i)*50*time.Millisecond {
			t.Errorf("request %d came after only %s", i+1, after)
		}
	}
}

// pageMatrix has 3 users fetch 12 pages of 20 assets.
func pageMatrix(protocol string) string {
	return fmt.Sprintf(`
target "page" { assets = formatlist("/asset?%%d", range(20)) }
matrix "m" {
  requests             = 12
  concurrency          = 3
  connections_per_user = 4
  protocol             = %q
}`, protocol)
}

func TestPagesAsNginxSeesThem(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		protocol, directives string
		connections          int
	}{
		"HTTP/1.1":            {"http/1.1", "", 12},
		"HTTP/2":              {"h2", "", 3},
		"HTTP/2, two streams": {"h2", "http2_max_concurrent_streams 2;", 3},
	} {
		t.Run(name, func(t *testing.T) {
			nginx := testbed.StartNginx(t, testbed.NginxOptions{Files: map[string]int64{"/page": 5000, "/asset": 300}, H2C: true, Server: c.directives})
			url := map[string]string{"http/1.1": nginx.URL, "h2": nginx.H2CURL}[c.protocol]
			benchWorkspace(t, url, pageMatrix(c.protocol)).measure(0)[0].want("ok=12", "bytes=132000", fmt.Sprint("connections=", c.connections))
			if log := nginx.AccessLog(t, 12*21); len(log) != 12*21 || log.Connections() != c.connections {
				t.Errorf("nginx served %d requests on %d connections", len(log), log.Connections())
			}
		})
	}
}

func TestPagesOutliveAnHTTP2ConnectionThatEnds(t *testing.T) {
	t.Parallel()
	// The end falls among a page's assets, of which some are answered and the rest go again.
	nginx := testbed.StartNginx(t, testbed.NginxOptions{Files: map[string]int64{"/page": 5000, "/asset": 300}, H2C: true, Server: "keepalive_requests 30;"})
	benchWorkspace(t, nginx.H2CURL, pageMatrix("h2")).measure(0)[0].want("ok=12", "bytes=132000").wantAtLeast("connections", 9)
}

func TestPageKeepsAnHTTP2ConnectionToEachOrigin(t *testing.T) {
	t.Parallel()
	options := testbed.NginxOptions{Files: map[string]int64{"/page": 10, "/asset": 10}, H2C: true}
	site, images := testbed.StartNginx(t, options), testbed.StartNginx(t, options)
	text := strings.Replace(pageMatrix("h2"), "/asset", images.H2CURL+"/asset", 1)
	benchWorkspace(t, site.H2CURL, text).measure(0)[0].want("ok=12", "connections=6")
}

func TestOneBadAssetFailsItsPage(t *testing.T) {
	t.Parallel()
	server := startRecorder(t, func(w http.ResponseWriter, r *http.Request, n int) {
		time.Sleep(20 * time.Millisecond)
		if r.URL.Path == "/b" && n == 2 {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	w := benchWorkspace(t, server.URL, `
target "page" { assets = ["/a", "/b", "/c", "/d"] }
matrix "m" {
  requests             = 4
  concurrency          = 1
  connections_per_user = 2
}`)
	w.measure(1)[0].want("ok=3", "bad_status=1").wantAtLeast("min_ms", 60)
	w.run("report", "out", "--view", "detail").wantStdout(server.URL + "/b (1)")
}

func TestLimitsCountEveryConnectionOfAPage(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, files{"bench.hcl": `
target "page" { assets = formatlist("/%d", range(8)) }
matrix "m" {
  requests             = 100
  concurrency          = 100
  connections_per_user = 8
  protocol             = ["http/1.1", "h2"]
}`})
	rows := w.withLimit("-n 512").run("plan", "bench.hcl", "--format", "csv", "--base-url", "http://127.0.0.1:1").wantStatus(1).rows()
	rows[0].want("status=skipped", "cause=client_nofile").wantNote("832")
	rows[1].want("status=pending")
}

func TestURLListGivesOneMixForEachSeed(t *testing.T) {
	t.Parallel()
	var list strings.Builder
	list.WriteString("\uFEFF# from the access log\r\n\r\n")
	for i := range 100_000 {
		fmt.Fprintf(&list, "/%d \r\n", i)
	}
	mix := func(seed, concurrency int) map[string]int {
		server := startRecorder(t, func(w http.ResponseWriter, r *http.Request, _ int) {
			if strings.HasSuffix(r.URL.Path, "00") {
				w.WriteHeader(http.StatusNotFound)
			}
		})
		w := benchWorkspace(t, server.URL, fmt.Sprintf(`
target "mix" { urls = lines(file("urls.txt")) }
matrix "m" {
  requests    = 500
  concurrency = %d
  seed        = %d
}`, concurrency, seed))
		w.write("urls.txt", list.String())
		r := w.measure(1)[0]
		detail, counts, missing := w.run("report", "out", "--view", "detail"), map[string]int{}, 0
		for _, visit := range server.log() {
			if counts[visit.path]++; strings.HasSuffix(visit.path, "00") {
				missing++
				detail.wantStdout(server.URL + visit.path + " (")
			}
		}
		r.want("sent=500", fmt.Sprint("bad_status=", missing))
		return counts
	}
	first := mix(1, 1)
	if len(first) < 490 || !maps.Equal(first, mix(1, 7)) || maps.Equal(first, mix(2, 1)) {
		t.Errorf("the mix of %d URLs does not follow the seed alone", len(first))
	}
}

func TestShapeExamplesRun(t *testing.T) {
	t.Parallel()
	for example, variables := range map[string][]string{
		"rate":     {"--var", "rates=50"},
		"capacity": {"--var", "most=10", "--var", "think=50ms"},
		"soak":     {"--var", "interval=100ms", "--var", "rate=50"},
	} {
		w := newWorkspace(t, nil)
		run := w.run(append([]string{"run", repositoryFile(t, "examples/"+example+".hcl"), "--out", "out", "--var", "duration=200ms"}, variables...)...)
		r := w.results("out")[0].want("bad_status=0", "bad_body=0", "conn_errors=0").wantAtLeast("ok", 10)
		// The rate example checks its own latency, which a busy machine may fail.
		if example == "rate" && r.number("p99_ms") >= 500 {
			run.wantStatus(1)
		} else {
			run.wantStatus(0)
		}
	}
}
