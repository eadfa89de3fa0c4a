package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"benchmatrix/internal/testbed"
)

// ownNginx is bench.hcl's head for an nginx that serves local.page and logs to access.log.
const ownNginx = `
target "page" {}
locals {
  files = {
    "www/page"   = local.page
    "nginx.conf" = <<-EOT
      pid nginx.pid;
      error_log error.log;
      events {}
      http {
        %{for kind in ["client_body", "fastcgi", "proxy", "scgi", "uwsgi"]}${kind}_temp_path ${kind};%{endfor}
        access_log HERE/access.log;
        server { listen ADDRESS; root ${server.dir}/www; }
      }
    EOT
  }
  daemon     = ["nginx", "-p", server.dir, "-e", "error.log", "-c", "nginx.conf"]
  foreground = concat(local.daemon, ["-g", "daemon off;"])
  # It notes the server's process and its group, and then becomes the server.
  noting = ["sh", "-c", "cut -d' ' -f1,5 /proc/$$/stat >>starts; PATH=$PATH:/usr/sbin exec \"$@\"", "sh"]
}
`

// managing is a workspace whose run starts a server at address.
type managing struct {
	workspace
	address string
}

func loopbackAddress(t *testing.T) string { return "127.0.0.1:" + strconv.Itoa(testbed.FreePort(t)) }

// newManaging puts the address and the folder in place of ADDRESS and HERE.
func newManaging(t *testing.T, text string) managing {
	t.Helper()
	t.Parallel()
	testbed.NeedLinux(t)
	m := managing{newWorkspace(t, nil), loopbackAddress(t)}
	m.workspace = m.withEnv("TMPDIR=" + m.dir)
	m.write("bench.hcl", strings.NewReplacer("ADDRESS", m.address, "HERE", m.dir).Replace("base_url = \"http://ADDRESS\"\n"+text))
	return m
}

// managingNginx takes the page's text as an expression, and the rest of the server and matrix blocks.
func managingNginx(t *testing.T, page, inServer, inMatrix string) managing {
	t.Helper()
	testbed.Need(t, "nginx")
	return newManaging(t, ownNginx+fmt.Sprintf(`
variable "text" { default = "one" }
locals { page = %s }
server "web" {
  files = local.files
  %s
}
matrix "m" {
  server   = "web"
  cooldown = "0s"
  %s
}`, page, inServer, inMatrix))
}

const (
	notedNginx = "command = concat(local.noting, local.foreground)\nready = \"http://ADDRESS/ready\""
	twoPages   = "axis \"page\" { values = [\"a\", \"bb\"] }\nrequests = 10\nconcurrency = [1, 2]\n"
	endless    = "duration = \"1m\"\nconcurrency = 1\nrate = 50\n"
)

func (w workspace) lines(name string) []string {
	if !w.exists(name) {
		return nil
	}
	return strings.FieldsFunc(w.read(name), func(r rune) bool { return r == '\n' })
}

func (w workspace) wantLines(name string, want ...string) {
	w.t.Helper()
	if got := w.lines(name); !slices.Equal(got, want) {
		w.t.Errorf("%s has %q, want %q", name, got, want)
	}
}

func (m managing) served() int {
	return strings.Count(strings.Join(m.lines("access.log"), "\n"), "GET /page ")
}

func (m managing) startLoaded() *process {
	return m.start("run", "bench.hcl", "--out", "out").until("load", func() bool { return m.served() > 0 })
}

func (m managing) wantStarts(want int) {
	m.t.Helper()
	if starts := m.lines("starts"); len(starts) != want {
		m.t.Errorf("the server started %d times, want %d", len(starts), want)
	}
}

func (m managing) leftovers() []string {
	left, err := filepath.Glob(m.path("benchmatrix-server-*"))
	must(m.t, err)
	if n := processesIn(m.t, m.dir); n > 0 {
		left = append(left, strconv.Itoa(n)+" processes")
	}
	if conn, err := net.Dial("tcp", m.address); err == nil {
		conn.Close()
		left = append(left, "a listener")
	}
	return left
}

func (m managing) wantNothingLeft() {
	m.t.Helper()
	if left := m.leftovers(); len(left) > 0 {
		m.t.Errorf("the run left %q", left)
	}
}

func (m managing) occupy() {
	listener, err := net.Listen("tcp", m.address)
	must(m.t, err)
	m.t.Cleanup(func() { listener.Close() })
}

func TestAServerRestartsOnlyWhenItsBlockChanges(t *testing.T) {
	m := managingNginx(t, "axis.page", notedNginx, twoPages+"repeats = 2")
	m.run("plan", "bench.hcl").wantStatus(0)
	m.wantStarts(0)

	m.env = []string{"TMPDIR=."}
	for _, r := range m.measure(0) {
		r.want("ok=20", "bytes="+strconv.Itoa(20*len(r.text("axis.page"))))
	}
	m.wantStarts(4)
	for _, start := range m.lines("starts") {
		if pid, group, _ := strings.Cut(start, " "); pid != group {
			t.Errorf("process %s is in the group %s", pid, group)
		}
	}
	if served := m.served(); served != 80 {
		t.Errorf("nginx logged %d requests, want 80", served)
	}
	m.wantNothingLeft()
}

func TestAnOrdinaryUserManagesAServer(t *testing.T) {
	m := managingNginx(t, "axis.page", notedNginx, twoPages)
	m.env = []string{"PATH=/usr/bin:/bin", "TMPDIR=" + m.dir}
	if os.Geteuid() == 0 {
		must(t, os.Chown(m.dir, 65534, 65534))
		m.wrap = []string{testbed.Need(t, "setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"}
	}
	m.measure(0)
	m.wantStarts(2)
	m.wantNothingLeft()
}

func TestDiffNamesTheRenderedFileThatChanged(t *testing.T) {
	m := managingNginx(t, "var.text", notedNginx, "requests = 10\nconcurrency = 1")
	hashes := func(out string, flags ...string) map[string][]string {
		m.run(append([]string{"run", "bench.hcl", "--out", out}, flags...)...).wantStatus(0)
		var info struct {
			Files map[string][]string `json:"server_files"`
		}
		must(t, json.Unmarshal([]byte(m.read(out+"/run.json")), &info))
		return info.Files
	}
	hash := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	first, second := hashes("first"), hashes("second", "--var", "text=two")
	// This file has the name of server.dir in it.
	if config := first["web nginx.conf"]; len(config) != 1 || !slices.Equal(config, second["web nginx.conf"]) {
		t.Errorf("the same configuration has the hashes %v and %v", first, second)
	}
	if !slices.Equal(first["web www/page"], []string{hash("one")}) {
		t.Errorf("the page's hash is not its SHA-256: %v", first)
	}
	diff := m.run("diff", "first", "second").wantStdout("web www/page: " + hash("one")[:12] + " → " + hash("two")[:12] + "\n")
	if strings.Contains(diff.stdout, "nginx.conf") {
		t.Errorf("an unchanged file is named: %s", diff)
	}
}

func TestAServerThatWillNotStartShowsItsOutputAndNoSecret(t *testing.T) {
	testbed.Need(t, "nginx")
	m := newManaging(t, `
variable "key" {
  default   = "hunter2-key"
  sensitive = true
}
target "page" {}
server "web" {
  files   = { "nginx.conf" = "${var.key} on;" }
  env     = { TOKEN = "swordfish-token" }
  command = ["sh", "-c", "echo token is $TOKEN; PATH=$PATH:/usr/sbin exec nginx -p ${server.dir} -e stderr -c nginx.conf"]
}
matrix "m" {
  server      = "web"
  requests    = 1
  concurrency = 1
}`)
	o := m.run("run", "bench.hcl", "--out", "out").wantStatus(3).
		wantStderr(`server "web" would not start`, "exited with status 1", "token is (sensitive)", `unknown directive "(sensitive)"`)
	stored, err := filepath.Glob(m.path("out/*"))
	must(t, err)
	all := []string{o.String()}
	for _, file := range stored {
		all = append(all, m.read(file))
	}
	if secret := regexp.MustCompile("hunter2|swordfish").FindString(strings.Join(all, "\n")); secret != "" {
		t.Errorf("%s was printed or stored: %s", secret, o)
	}
	m.wantNothingLeft()
}

func TestACommandThatBecomesADaemonFails(t *testing.T) {
	m := managingNginx(t, `"a"`, "command = local.daemon", "duration = \"500ms\"\nconcurrency = 1\nrate = 50")
	// It may answer before its first process has ended, and then it is the cell that fails.
	o := m.run("run", "bench.hcl", "--format", "csv")
	if o.status == 0 || !strings.Contains(o.String(), "exited with status 0") {
		t.Errorf("a daemon passed for a command: %s", o)
	}
	m.wantNothingLeft()
}

func TestADeathInACellIsServerDownAndTheRunGoesOn(t *testing.T) {
	m := managingNginx(t, `"a"`, notedNginx+"\nerror_log = \"${server.dir}/error.log\"", "duration = \"2s\"\nconcurrency = [1, 2]\nrate = 50\nmax_error_pct = 100")
	run := m.startLoaded()
	// Its worker lives on, and must not be measured as the next server.
	master, err := strconv.Atoi(strings.Fields(m.read("starts"))[0])
	must(t, err)
	logs, err := filepath.Glob(m.path("benchmatrix-server-*/error.log"))
	must(t, err)
	m.write(logs[0], "out of cheese\n")
	must(t, syscall.Kill(master, syscall.SIGKILL))
	run.wait().wantStatus(1)
	rows := m.results("out")
	rows[0].want("status=failed", "cause=server_down").wantNote("signal 9", "out of cheese")
	rows[1].want("status=ok", "conn_errors=0")
	m.wantStarts(2)
	m.wantNothingLeft()
}

func TestAnotherListenerIsNeverMeasured(t *testing.T) {
	t.Parallel()
	for name, inServer := range map[string]string{
		"with no ready URL":     "command = concat(local.noting, local.foreground)",
		"ready on another port": "command = concat(local.noting, local.foreground)\nready = \"http://" + loopbackAddress(t) + "/\"",
		"a service":             "start = concat(local.noting, local.daemon)\nstop = [\"false\"]",
	} {
		t.Run(name, func(t *testing.T) {
			m := managingNginx(t, `"a"`, inServer, twoPages)
			m.occupy()
			m.run("run", "bench.hcl").wantStatus(3).wantStderr("something else already listens at " + m.address)
			m.wantStarts(0)
		})
	}
	t.Run("on the port of a later cell", func(t *testing.T) {
		other := startRecorder(t, nil)
		m := managingNginx(t, `"a"`, notedNginx, "requests = 1\nconcurrency = 1")
		m.write("bench.hcl", m.read("bench.hcl")+"\ntarget \"second\" { url = \""+other.URL+"/\" }\n")
		m.run("run", "bench.hcl").wantStatus(3).wantStderr("already listens at " + strings.TrimPrefix(other.URL, "http://"))
		other.wantCounts(t, nil)
	})
	t.Run("between two starts", func(t *testing.T) {
		// The wrapper holds the restart back until the port has a new owner.
		lingering := `command = concat(["sh", "-c", "trap : TERM; PATH=$PATH:/usr/sbin; \"$@\"; touch stopped; until [ -e taken ]; do sleep 0.02; done", "sh"], local.foreground)`
		m := managingNginx(t, "axis.page", lingering, twoPages)
		run := m.start("run", "bench.hcl", "--out", "out").until("the first stop", func() bool { return m.exists("stopped") })
		m.occupy()
		m.write("taken", "")
		run.wait().wantStatus(3).wantStderr("already listens", "--resume")
		wantStatuses(t, m.results("out"), "ok ok pending pending")
	})
}

func TestNothingOutlivesTheRun(t *testing.T) {
	t.Parallel()
	const withDaemon = `command = concat(["sh", "-c", "(setsid sleep 300 &); PATH=$PATH:/usr/sbin exec \"$@\"", "sh"], local.foreground)`
	const service = "start = local.daemon\nstop = concat(local.daemon, [\"-s\", \"stop\"])"
	for kind, inServer := range map[string]string{"command": withDaemon, "service": service} {
		for signal, status := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 143, syscall.SIGKILL: -1} {
			t.Run(kind+" "+signal.String(), func(t *testing.T) {
				testbed.Need(t, "setsid")
				m := managingNginx(t, `"a"`, inServer, endless)
				run := m.startLoaded()
				if left := m.leftovers(); len(left) != 3 {
					t.Errorf("a folder, processes and a listener should show, and %q do", left)
				}
				run.signal(signal).wait().wantStatus(status)
				// Nobody waits for these two.
				if signal == syscall.SIGKILL || kind == "service" {
					eventually(t, "all to end", func() bool { return len(m.leftovers()) == 0 })
				}
				m.wantNothingLeft()
			})
		}
	}
}

func TestAServerIsAskedToStopAndThenKilled(t *testing.T) {
	stubborn := `command = concat(["sh", "-c", "trap 'echo asked >>signals' TERM; PATH=$PATH:/usr/sbin; \"$@\"; while :; do sleep 1; done", "sh"], local.foreground)`
	m := managingNginx(t, `"a"`, stubborn, "requests = 1\nconcurrency = 1")
	m.measure(0)
	m.wantLines("signals", "asked")
	m.wantNothingLeft()
}

func TestAServiceIsStoppedAndStartedForEachChange(t *testing.T) {
	m := managingNginx(t, "axis.page", `
  start = concat(["sh", "-c", "echo start ${axis.page} >>events; PATH=$PATH:/usr/sbin exec \"$@\"", "sh"], local.daemon)
  stop  = ["sh", "-c", "echo stop ${axis.page} >>events; kill $(cat ${server.dir}/nginx.pid)"]
  ready = "http://ADDRESS/ready"`, twoPages)
	for _, r := range m.measure(0) {
		r.want("bytes=" + strconv.Itoa(10*len(r.text("axis.page"))))
	}
	m.wantLines("events", "start a", "stop a", "start bb", "stop bb")
	eventually(t, "the service to end", func() bool { return len(m.leftovers()) == 0 })
}

func TestAServiceThatRunsAlreadyIsStoppedFirst(t *testing.T) {
	m := managingNginx(t, "var.text", `
  start = concat(["sh", "-c", "PATH=$PATH:/usr/sbin \"$@\" && echo ${server.dir} >dir", "sh"], local.daemon)
  stop  = ["sh", "-c", "kill $(cat $(cat dir)/nginx.pid)"]`, endless)
	// The first run's service stands in for one that was running all along.
	first := m.startLoaded()
	m.write("again.hcl", strings.Replace(m.read("bench.hcl"), endless, "requests = 10\nconcurrency = 1\n", 1))
	first.signal(syscall.SIGSTOP)
	m.run("run", "again.hcl", "--var", "text=seven", "--format", "csv").wantStatus(0).rows()[0].want("bytes=50")
	first.signal(syscall.SIGKILL).wait()
	eventually(t, "all to end", func() bool { return len(m.leftovers()) == 0 })
}

func TestAFailedStopIsToldAlsoAfterAnInterrupt(t *testing.T) {
	m := managingNginx(t, `"a"`, `
  start = local.daemon
  stop  = ["sh", "-c", "kill $(cat ${server.dir}/nginx.pid); echo unit is stuck; exit 4"]`, endless)
	m.startLoaded().signal(syscall.SIGINT).wait().wantStatus(130).wantStderr("would not stop", "status 4", "unit is stuck")
}

func TestABlockThatOnlyObservesLeavesItsServerRunning(t *testing.T) {
	t.Parallel()
	nginx := testbed.StartNginx(t, testbed.NginxOptions{Files: map[string]int64{"/page": 10}})
	w := benchWorkspace(t, "http://"+nginx.Address, fmt.Sprintf(`
target "page" {}
server "web" { pid_file = %q }
matrix "m" {
  server      = "web"
  requests    = 10
  concurrency = 1
}`, nginx.PIDFile))
	w.measure(0)
	w.run("run", "bench.hcl").wantStatus(0)
	if logged := nginx.AccessLog(t, 20); len(logged) != 20 {
		t.Errorf("nginx logged %d requests, want 20", len(logged))
	}
}

func TestAServerBlockOnABuiltInTargetIsRefused(t *testing.T) {
	t.Parallel()
	const text = `
target "page" { size = 1 }
server "web" { command = ["touch", "started"] }
matrix "m" {
  server      = %s
  requests    = 1
  concurrency = 1
}`
	w := newWorkspace(t, files{"bench.hcl": fmt.Sprintf(text, `"web"`), "apart.hcl": fmt.Sprintf(text, `cell.target == "page" ? null : "web"`)})
	for _, command := range []string{"plan", "run"} {
		w.run(command, "bench.hcl").wantStatus(2).wantStderr(`target "page" would measure the built-in server`, "base_url")
	}
	w.run("run", "apart.hcl").wantStatus(0)
	if w.exists("started") {
		t.Error("the server was started")
	}
}

func TestAutoWarmupWaitsForAColdPreforkPool(t *testing.T) {
	testbed.Need(t, "apache2")
	m := newManaging(t, `
target "page" {}
server "apache" {
  files = {
    "page"       = format("%1500s", "")
    "httpd.conf" = <<-EOT
      ServerRoot ${server.dir}
      DefaultRuntimeDir ${server.dir}
      DocumentRoot ${server.dir}
      PidFile httpd.pid
      ErrorLog error.log
      ServerName localhost
      Listen ADDRESS
      %{for name in ["mpm_prefork", "authz_core", "env", "ratelimit"]}
      LoadModule ${name}_module `+testbed.ApacheModules+`/mod_${name}.so
      %{endfor}
      User #65534
      Group #65534
      StartServers 1
      MinSpareServers 8
      MaxSpareServers 30
      MaxRequestWorkers 30
      KeepAlive Off
      CustomLog HERE/workers.log "%P" "expr=%%{HTTP_USER_AGENT} !~ /internal dummy connection/"
      # A reply takes 200 ms and no CPU.
      SetOutputFilter RATE_LIMIT
      SetEnv rate-limit 5
    EOT
  }
  command = ["apache2", "-f", "${server.dir}/httpd.conf", "-DFOREGROUND"]
}
matrix "m" {
  server      = "apache"
  duration    = "1s"
  concurrency = 16
  keepalive   = false
  cooldown    = "0s"
  warmup      = "auto"
}`)
	measured := m.run("run", "bench.hcl", "--format", "csv").wantStatus(0).rows()[0].count("sent")
	// The pool starts with one worker, and has at most 8 for the first 3 s.
	pids := strings.Fields(m.read("workers.log"))
	warmup := slices.Sorted(slices.Values(pids[:len(pids)-measured]))
	if workers := len(slices.Compact(warmup)); workers < 16 {
		t.Errorf("the warm-up ended when %d workers had answered its 16 connections", workers)
	}
	m.wantNothingLeft()
}
