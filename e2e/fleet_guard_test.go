package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"benchmatrix/internal/testbed"
)

// startHub starts a hub on loopback, and returns its URL.
func (w workspace) startHub(flags ...string) string {
	w.t.Helper()
	address := fmt.Sprint("127.0.0.1:", testbed.FreePort(w.t))
	w.start(append([]string{"hub", "--listen", address}, flags...)...).untilStderr("listens")
	return "nats://" + address
}

func (w workspace) startWorker(hub string, flags ...string) *process {
	w.t.Helper()
	return w.start(append([]string{"worker", "--hub", hub, "--name", "a", "--allow", "127.0.0.1"}, flags...)...).untilStderr("is ready")
}

// wantNoSecret looks for "hush" in the texts and in a run folder.
func wantNoSecret(w workspace, folder string, texts ...string) {
	w.t.Helper()
	entries, err := os.ReadDir(w.path(folder))
	must(w.t, err)
	for _, entry := range entries {
		texts = append(texts, w.read(folder+"/"+entry.Name()))
	}
	for line := range strings.Lines(strings.Join(texts, "\n")) {
		if strings.Contains(line, "hush") {
			w.t.Errorf("a secret in: %s", line)
		}
	}
}

var oneRequest = matrixOf("m", `requests = 1; concurrency = 1`)

func TestAWorkerDialsOnlyWhatIsAllowed(t *testing.T) {
	t.Parallel()
	server, w := startRecorder(t, nil), newWorkspace(t, nil)
	hub := w.startHub()
	w.run("worker", "--hub", hub).wantStatus(2).wantStderr("needs --allow")
	w.run("worker", "--hub", hub, "--allow", "localhost").wantStatus(2).wantStderr("neither an address nor a block")
	w.run("worker", "--hub", hub, "--allow", "127.0.0.1/8").wantStatus(2).wantStderr("ambiguous")
	worker := w.start("worker", "--hub", hub, "--name", "a", "--allow", "127.0.0.2").untilStderr("is ready")
	port := server.URL[strings.LastIndex(server.URL, ":"):]
	allowed := fmt.Sprintf("url = \"http://127.0.0.2%s/\"\n", port)
	for target, words := range map[string]string{
		`url = "` + server.URL + `/"`:                       "127.0.0.1 is outside its --allow 127.0.0.2/32",
		`url = "http://localhost` + port + `/"`:             "is outside",
		`url = "http://[::ffff:127.0.0.1]` + port + `/"`:    "127.0.0.1 is outside",
		allowed + `connect_to = "127.0.0.1` + port + `"`:    "127.0.0.1 is outside",
		allowed + `proxy = "` + server.URL + `"`:            "127.0.0.1 is outside",
		allowed + `assets = ["` + server.URL + `/"]`:        "127.0.0.1 is outside",
		allowed + `connect_to = "unix:` + w.path("s") + `"`: "no Unix socket",
	} {
		w.write("bench.hcl", "target \"tagged\" {\n"+target+"\n}\n"+oneRequest)
		for _, command := range []string{"plan", "run"} {
			w.run(command, "bench.hcl", "--hub", hub, "--workers", "1").wantStatus(3).wantStderr("worker a refuses", words)
		}
	}
	worker.untilStderr("Refused: 127.0.0.1 is outside")
	if n := server.count("/"); n > 0 || w.exists("results") {
		t.Errorf("the server got %d requests, or a run folder was made", n)
	}
}

func TestCapsSkipCellsInPlanAndRun(t *testing.T) {
	t.Parallel()
	server := startRecorder(t, nil)
	server.stall("/stalled")
	text := fmt.Sprintf("base_url = %q\n", server.URL) + `target "tagged" { url = "/${cell.matrix}" }` + "\n"
	refused := map[string][2]string{
		"wide":    {`requests = 5; concurrency = 5; rate = 10; on_limit = "try"`, "--max-connections is 4"},
		"fast":    {`requests = 5; concurrency = 1; rate = 101`, "--max-rate is 100"},
		"unpaced": {`requests = 5; concurrency = 1`, "no rate or think"},
		"long":    {`duration = "3s"; concurrency = 1; rate = 10`, "--max-duration is 2 s"},
		"many":    {`requests = 50; concurrency = 1; rate = 10`, "--max-duration is 2 s"},
		"warm":    {`requests = 5; concurrency = 1; rate = 10; warmup = "3s"`, "the warm-up needs 3 s"},
		"auto":    {`requests = 5; concurrency = 1; rate = 10; warmup = "auto"`, "the warm-up needs 30 s"},
	}
	var matrices []string
	for name, c := range refused {
		matrices = append(matrices, matrixOf(name, c[0]))
	}
	w := newWorkspace(t, files{"bench.hcl": text + strings.Join(matrices, "") +
		matrixOf("within", `requests = 5; concurrency = 4; rate = 100`) + matrixOf("stalled", `requests = 1; concurrency = 1; rate = 1`)})
	hub := w.startHub()
	w.startWorker(hub, "--max-connections", "4", "--max-rate", "100", "--max-duration", "2s")
	for _, command := range []string{"plan", "run"} {
		rows := w.run(command, "bench.hcl", "--hub", hub, "--format", "csv").wantStatus(1).rows()
		for name, c := range refused {
			findRow(t, rows, "matrix="+name).want("status=skipped").wantNote("worker a: ", c[1])
			if n := server.count("/" + name); n > 0 {
				t.Errorf("%s sent %d requests", name, n)
			}
		}
		if command == "run" {
			findRow(t, rows, "matrix=within").want("status=ok", "ok=5")
			findRow(t, rows, "matrix=stalled").want("status=failed").wantNote("worker a: the deadline was its --max-duration of 2 s")
		}
	}
}

func TestTooFewBusyAndOtherVersionsAreExit3(t *testing.T) {
	t.Parallel()
	server := startRecorder(t, nil)
	server.stall("/held")
	text := func(path string) string {
		return fmt.Sprintf("target \"tagged\" { url = %q }\n", server.URL+path) + oneRequest
	}
	w := newWorkspace(t, files{"held.hcl": text("/held"), "bench.hcl": text("/"), "other.hcl": text("/")})
	w.run("run", "bench.hcl", "--hub", fmt.Sprint("127.0.0.1:", testbed.FreePort(t))).wantStatus(3).wantStderr("cannot connect to the hub")
	w.run("run", "bench.hcl", "--workers", "2").wantStatus(2).wantStderr("need --hub")
	hub := w.startHub()
	w.startWorker(hub)
	holder := w.start("run", "held.hcl", "--hub", hub, "--out", "held").until("its request", func() bool { return server.count("/held") > 0 })
	w.run("plan", "bench.hcl", "--hub", hub).wantStatus(0).wantStdout(fmt.Sprint("busy with process ", holder.pid()))
	tooFew := w.start("plan", "other.hcl", "--hub", hub, "--workers", "2")
	w.run("run", "bench.hcl", "--hub", hub).wantStatus(3).wantStderr("too few workers", fmt.Sprint("a is busy with process ", holder.pid()))
	tooFew.wait().wantStatus(3).wantStderr("needs 2, and found 1 (a)")
	holder.signal(syscall.SIGINT).wait().wantStatus(130)

	conn, err := nats.Connect(hub)
	must(t, err)
	defer conn.Close()
	_, err = micro.AddService(conn, micro.Config{Name: "benchmatrix-worker", Version: "1.0.0",
		Metadata: map[string]string{"name": "old", "version": "v0.0.1", "subject": "benchmatrix.worker.old"}})
	must(t, err)
	must(t, conn.Flush())
	w.run("run", "bench.hcl", "--hub", hub, "--workers", "2").wantStatus(3).wantStderr("worker old is benchmatrix v0.0.1", "same version")
	if n := server.count("/"); n > 0 {
		t.Errorf("the refused runs sent %d requests", n)
	}
}

func TestTheHubNeedsCredentialsBeyondLoopback(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1, tagged+oneRequest)
	for _, address := range []string{hubAddress + ":4222", "0.0.0.0:4222", ":4222"} {
		s.run("hub", "--listen", address).wantStatus(2).wantStderr("beyond loopback", "hub init")
	}
	s.startHub()
	s.startWorkers()
	s.run("hub", "init", "keys").wantStatus(2).wantStderr("never overwritten")
	s.run("hub", "init", "foreign").wantStatus(0)
	s.run("hub", "--credentials", "keys/worker.pem").wantStatus(2).wantStderr("is not the hub.pem")
	if info, err := os.Stat(s.path("keys/worker.pem")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("worker.pem is %v, %v", info, err)
	}
	own := s.read("keys/worker.pem")
	s.write("authority.pem", own[strings.LastIndex(own, "-----BEGIN CERTIFICATE"):])
	for file, words := range map[string]string{
		"":                       "Give --credentials",
		"authority.pem":          "cannot connect",
		"foreign/controller.pem": "another fleet",
		"keys/hub.pem":           "cannot connect",
		"keys/worker.pem":        "takes no orders with these credentials",
	} {
		line := []string{"run", "bench.hcl", "--hub", hubAddress}
		if file != "" {
			line = append(line, "--credentials", file)
		}
		s.run(line...).wantStatus(3).wantStderr(words)
	}
	worker := []string{"worker", "--hub", hubAddress, "--allow", webAddress}
	s.run(worker...).wantStatus(3).wantStderr("Give --credentials")
	s.run(slices.Concat(worker, []string{"--credentials", "keys/controller.pem"})...).wantStatus(3).wantStderr("worker.pem")
	if log := s.hits(); len(log) > 0 {
		t.Errorf("nginx got %v", log)
	}
	// As Windows saves it.
	s.write("keys/controller.pem", "\ufeff"+strings.ReplaceAll(s.read("keys/controller.pem"), "\n", "\r\n"))
	s.control("run").wait().wantStatus(0)
}

func TestAFleetShowsNoSecret(t *testing.T) {
	t.Parallel()
	server := startRecorder(t, func(w http.ResponseWriter, r *http.Request, _ int) {
		_, password, _ := r.BasicAuth()
		w.Header().Set("Server", r.Header.Get("X-Key")+" "+password)
		if r.Header.Get("X-Key") != "header-hush" || password != "url-hush" || r.URL.Query().Get("key") != "query-hush" {
			w.WriteHeader(http.StatusTeapot)
		} else if r.URL.Path == "/bad" {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	w := newWorkspace(t, files{"bench.hcl": fmt.Sprintf(`
		base_url = %q
		variable "key" {
		  default   = "query-hush"
		  sensitive = true
		}
		target "tagged" {
		  urls    = ["/good?key=${var.key}", "/bad?key=${var.key}"]
		  headers = { X-Key = "header-hush" }
		}
	`, strings.Replace(server.URL, "://", "://ann:url-hush@", 1)) + matrixOf("m", `requests = 20; concurrency = 1; interval = "1s"`)})
	hub := strings.Replace(w.startHub(), "://", "://ann:hub-hush@", 1)
	worker := w.startWorker(hub)
	run := w.run("run", "bench.hcl", "--hub", hub, "--out", "out", "--quiet").wantStatus(1)
	w.results("out")[0].want(fmt.Sprint("ok=", server.count("/good"))).wantNote("403")
	viaEnvironment := w.withEnv("BENCHMATRIX_HUB="+hub).run("plan", "bench.hcl", "--workers", "1").wantStatus(0)
	absent := w.run("plan", "bench.hcl", "--hub", fmt.Sprint("nats://hub-hush@127.0.0.1:", testbed.FreePort(t))).wantStatus(3)
	wantText(t, "the command that measures it again", run.stdout+run.stderr, `--hub "${BENCHMATRIX_HUB:?}"`)
	wantNoSecret(w, "out", run.stdout, run.stderr, viaEnvironment.stdout, viaEnvironment.stderr, absent.stderr, worker.stderr.String())
}
