package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"benchmatrix/internal/testbed"
)

// requests returns the rows of the requests view.
func (w workspace) requests(folder string) []row {
	w.t.Helper()
	return w.run("report", folder, "--view", "requests", "--format", "csv").wantStatus(0).rows()
}

func TestFreshValuesPassACacheThatAListWarms(t *testing.T) {
	t.Parallel()
	var cached sync.Map
	server := startRecorder(t, func(_ http.ResponseWriter, r *http.Request, _ int) {
		if _, isHit := cached.LoadOrStore(r.RequestURI, true); !isHit {
			time.Sleep(25 * time.Millisecond)
		}
	})
	w := benchWorkspace(t, server.URL, `
		target "list" { url = "/list?${each.n}" }
		target "fresh" { url = "/fresh?${each.id}" }`+"\n"+matrixOf("m", `targets = ["list", "fresh"]; requests = 12; concurrency = 1; repeats = 3`))
	rows := w.measure(0)
	rows[0].wantNote("a cache may be warming")
	if fresh := rows[1]; fresh.number("min_ms") < 25 || strings.Contains(fresh.text("note"), "cache") {
		t.Errorf("a fresh URL was answered from the cache: %v", fresh)
	}
}

const shop = `
	target "shop" {
	  data             = csvdecode(file("users.csv"))
	  cookies          = true
	  follow_redirects = true
	  headers          = { Authorization = "Bearer ${captured.token}" }
	  step "login" {
	    once   = true
	    method = "POST"
	    url    = "/login"
	    body   = jsonencode({ name = each.row.name, password = each.row.password, user = each.user })
	    capture "token" { json = "auth.token" }
	  }
	  step "item" { url = "/item?name=${each.row.name}&token=${captured.token}" }
	}
`

// startShop lets two users in, and sends the requests of each on to a page of that user's own.
func startShop(t *testing.T) *recorder {
	return startRecorder(t, func(w http.ResponseWriter, r *http.Request, _ int) {
		var login struct {
			Name, Password string
			User           int
		}
		name := r.FormValue("name")
		switch cookie, _ := r.Cookie("session"); {
		case r.URL.Path == "/login" && json.NewDecoder(r.Body).Decode(&login) == nil && login.Password == `hush"`+fmt.Sprint(login.User):
			http.SetCookie(w, &http.Cookie{Name: "session", Value: "hush-cookie-" + login.Name})
			fmt.Fprintf(w, `{"auth": {"token": "hush-token-%s"}}`, login.Name)
		case r.URL.Path == "/item" && cookie != nil && cookie.Value == "hush-cookie-"+name && r.Header.Get("Authorization") == "Bearer hush-token-"+name:
			http.Redirect(w, r, "/of/"+cookie.Value+"?token="+r.FormValue("token"), http.StatusFound)
		case !strings.HasPrefix(r.URL.Path, "/of/"):
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
}

func TestUsersLogIn(t *testing.T) {
	t.Parallel()
	const users = "name,password\nann,\"hush\"\"0\"\nb&b,\"hush\"\"1\"\n"
	cell := matrixOf("m", `targets = ["shop"]; requests = 10; concurrency = 2`)
	run := func(w workspace, status int, flags ...string) row {
		t.Helper()
		o := w.run(append([]string{"run", "bench.hcl", "--out", "out"}, flags...)...).wantStatus(status)
		wantNoSecret(w, "out", o.String())
		return w.results("out")[0]
	}
	for _, withWorker := range []bool{false, true} {
		server := startShop(t)
		w := benchWorkspace(t, server.URL, shop+cell)
		w.write("users.csv", users)
		var flags []string
		if withWorker {
			flags = []string{"--hub", w.startHub(), "--workers", "1"}
			w.startWorker(flags[1])
		}
		run(w, 0, flags...).want("sent=10", "ok=10")
		if ann, b := server.count("/of/hush-cookie-ann"), server.count("/of/hush-cookie-b&b"); server.count("/login") != 2 || ann*b == 0 || ann+b != 10 {
			t.Errorf("the server saw %v", server.order())
		}
		findRow(t, w.requests("out"), "request=login", "once=true", "ok=2", "rps=")
		findRow(t, w.requests("out"), "request=item", "once=false", "ok=10")
	}

	server := startShop(t)
	w := benchWorkspace(t, server.URL, strings.Replace(shop, "follow_redirects = true", "", 1)+cell)
	w.write("users.csv", users)
	run(w, 1).want("bad_status=10").wantNote(`status 302 in step "item"`, "/of/(sensitive)?...", "follow_redirects")

	w = benchWorkspace(t, server.URL, shop+cell)
	w.write("users.csv", "name,password\nann,hush-wrong\n")
	run(w, 1).want("status=failed", "ok=0", "rps=", "p50_ms=").wantNote(`status 401 in step "login"`)
}

func TestARedirectKeepsToAWorkersAllow(t *testing.T) {
	t.Parallel()
	other := testbed.StartNginx(t, testbed.NginxOptions{IPv6: true, Files: map[string]int64{"/page": 10}})
	server := startRecorder(t, func(w http.ResponseWriter, r *http.Request, _ int) {
		http.Redirect(w, r, other.IPv6URL+"/page", http.StatusFound)
	})
	w := benchWorkspace(t, server.URL, fmt.Sprintf(`
		target "moved" { follow_redirects = true }
		target "other" { url = %q }`, other.IPv6URL)+"\n"+matrixOf("m", `targets = ["moved"]; requests = 3; concurrency = 1`))
	hub := w.startHub()
	w.startWorker(hub)
	w.measure(1, "--hub", hub, "--workers", "1")[0].want("bad_status=3").wantNote("no address that may get load")
	must(t, os.RemoveAll(w.path("out")))
	w.measure(0)[0].want("ok=3", "connections=2")
}

func logOf(requests ...string) string {
	var log strings.Builder
	for i, request := range requests {
		fmt.Fprintf(&log, "192.0.2.1 - - [02/Mar/2026:09:00:%02d +0000] \"%s HTTP/1.1\" 200 5\n", i/2, request)
	}
	return log.String()
}

var replayFile = `
	target "log" {
	  replay {
	    file  = "access.log"
	    speed = 20
	  }
	}
` + matrixOf("m", `targets = ["log"]; concurrency = 1`)

func TestReplay(t *testing.T) {
	t.Parallel()
	server := startRecorder(t, nil)
	w := benchWorkspace(t, server.URL, replayFile)
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	fmt.Fprint(writer, logOf("GET /a?token=hush", "POST /form", "HEAD /b", "GET /a")+"cut off\n")
	must(t, writer.Close())
	w.write("access.log", packed.String())
	w.run("plan", "bench.hcl").wantStatus(0).wantStdout("3 requests")
	o := w.run("run", "bench.hcl", "--out", "out").wantStatus(0).wantStderr("2 lines are left out", "1 POST request (line 2)")
	wantNoSecret(w, "out", o.String())
	w.results("out")[0].want("requests=", "ok=3", "replay_speed=20").wantAtLeast("elapsed_s", 0.1)
	findRow(t, w.requests("out"), "request=/a", "ok=2")
	if got := strings.Join(server.order(), " "); got != "/a /b /a" {
		t.Errorf("the server saw %s", got)
	}

	w.write("few.hcl", strings.Replace(w.read("bench.hcl"), "concurrency = 1", "concurrency = 200\nrequests = 2", 1))
	w.run("plan", "few.hcl").wantStatus(0).wantStdout("2 requests")

	w.write("access.log", "name,password\nann,hush\n")
	if o := w.run("run", "bench.hcl").wantStatus(2).wantStderr("cannot replay", "access.log"); strings.Contains(o.String(), "hush") || len(server.log()) != 3 {
		t.Errorf("a file that is no log was quoted or sent: %v", o)
	}
}

func TestABudgetDoesNotCutAReplayShort(t *testing.T) {
	t.Parallel()
	old, server := startRecorder(t, nil), startRecorder(t, nil)
	w := benchWorkspace(t, server.URL, replayFile)
	w.write("access.log", logOf("GET /a", "GET /a", "GET /a", "GET /a", "GET /a", "GET /last"))
	w.run("run", "bench.hcl", "--against", old.URL, "--budget", "100ms").wantStderr("A replay is not cut short")
	old.wantCounts(t, map[string]int{"/a": 5, "/last": 1})
	server.wantCounts(t, map[string]int{"/a": 5, "/last": 1})
}

func TestAReplayResumesOnlyWithItsLog(t *testing.T) {
	t.Parallel()
	server := startRecorder(t, nil)
	server.stall("/b")
	w := benchWorkspace(t, server.URL, replayFile)
	w.write("access.log", logOf("GET /a", "GET /b"))
	w.start("run", "bench.hcl", "--out", "out").until("the replay stalls", func() bool { return server.count("/b") > 0 }).signal(syscall.SIGKILL).wait()
	server.stall("")
	w.write("access.log", logOf("GET /a", "GET /c"))
	w.run("run", "bench.hcl", "--out", "out", "--resume").wantStatus(2).wantStderr("replay")
	w.write("access.log", logOf("GET /a", "GET /b"))
	w.run("run", "bench.hcl", "--out", "out", "--resume").wantStatus(0)
	server.wantCounts(t, map[string]int{"/a": 2, "/b": 2})
}

func TestTrafficExamplesRun(t *testing.T) {
	t.Parallel()
	testbed.Need(t, "nginx")
	for example, variable := range map[string]string{"login": "duration=100ms", "replay": "speed=100"} {
		w := newWorkspace(t, nil)
		w.run("run", repositoryFile(t, "examples/"+example+".hcl"), "--out", "out", "--var", variable, "--only", "concurrency=10,20").wantStatus(0)
		if rows := w.requests("out"); len(rows) < 3 {
			t.Errorf("%s has the requests %v", example, rows)
		}
	}
}
