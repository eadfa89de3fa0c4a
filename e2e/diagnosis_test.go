package e2e

import (
	"encoding/binary"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mdlayher/netlink"

	"benchmatrix/internal/testbed"
)

var smallPage = map[string]int64{"/page": 1000}

// oneCell is a matrix of one cell.
type oneCell struct {
	url string
	// load has the matrix's attributes, target further ones of the target, and observe those of a server block.
	load, target, observe string
}

func (p oneCell) text() string {
	if p.observe != "" {
		p.load += "\nserver = \"watched\""
		p.observe = "server \"watched\" {\n" + p.observe + "\n}\n"
	}
	return fmt.Sprintf("target \"page\" {\nurl = %q\n%s\n}\n%smatrix \"m\" {\ncooldown = \"0s\"\nmax_error_pct = 100\n%s\n}\n", p.url, p.target, p.observe, p.load)
}

func lasting(duration string, concurrency int, keepalive bool) string {
	return fmt.Sprintf("duration = %q\nconcurrency = %d\nkeepalive = %t\ntimeout = \"5s\"\n", duration, concurrency, keepalive)
}

// diagnose runs the cell, which may fail, and returns its rows.
func (w workspace) diagnose(p oneCell) ([]row, outcome) {
	w.t.Helper()
	w.write("bench.hcl", p.text())
	result := w.run("run", "bench.hcl", "--format", "csv")
	if result.status > 1 {
		w.t.Fatal(result)
	}
	return result.rows(), result
}

func diagnosed(t *testing.T, p oneCell) row {
	t.Helper()
	rows, _ := newWorkspace(t, nil).diagnose(p)
	return rows[0]
}

// wantRoot checks the first cause, which is "" for none.
func (r row) wantRoot(cause string, note ...string) row {
	r.t.Helper()
	if first, _, _ := strings.Cut(r.causes(cause), " "); first != cause {
		r.t.Errorf("the first cause is %q, want %q: %v", first, cause, r.values)
	}
	return r.wantNote(note...)
}

// slowApache also serves /slow, which takes 50 ms and no CPU, and its status at /status.
func slowApache(t *testing.T, options testbed.ApacheOptions) *testbed.Server {
	t.Helper()
	testbed.NeedLinux(t)
	backend := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(50 * time.Millisecond) }))
	t.Cleanup(backend.Close)
	options.Files, options.Modules = smallPage, []string{"proxy", "proxy_http", "status"}
	options.Directives += "\nProxyPass /slow " + backend.URL + "/\n<Location /status>\nSetHandler server-status\n</Location>"
	return testbed.StartApache(t, options)
}

func quietNginx(t *testing.T, options testbed.NginxOptions) *testbed.Nginx {
	t.Helper()
	testbed.NeedLinux(t)
	options.NoAccessLog = true
	if options.Files == nil {
		options.Files = smallPage
	}
	return testbed.StartNginx(t, options)
}

func TestApacheIsShortOfWorkers(t *testing.T) {
	apache := slowApache(t, testbed.ApacheOptions{Workers: 8})
	diagnosed(t, oneCell{url: apache.URL + "/slow", load: lasting("1500ms", 100, false)}).
		wantRoot("server_workers", "of 100 connections waited", "8 workers", "MaxRequestWorkers").want("status=ok")
	diagnosed(t, oneCell{url: apache.URL + "/page", load: lasting("1500ms", 50, true)}).
		wantRoot("server_workers", "42 of 50 connections waited", "KeepAlive")
}

func TestTheWorkersComeBeforeTheOverflowThatTheyCause(t *testing.T) {
	apache := slowApache(t, testbed.ApacheOptions{Workers: 4, Backlog: 16})
	r := diagnosed(t, oneCell{url: apache.URL + "/slow", load: lasting("1500ms", 30, false)})
	r.want("cause=server_workers listen_overflow").wantNote("4 workers", "queue of 16", "a larger ListenBacklog would serve no more")
}

func TestHealthyServersHaveNoCause(t *testing.T) {
	// With every worker busy and none to spare, Apache logs that it has reached MaxRequestWorkers.
	apache := slowApache(t, testbed.ApacheOptions{Workers: 20})
	status := fmt.Sprintf("status_url = %q", apache.URL+"/status")
	diagnosed(t, oneCell{url: apache.URL + "/slow", load: lasting("1500ms", 20, true), observe: status}).wantRoot("").want("connections=20")
	diagnosed(t, oneCell{url: apache.URL + "/slow", load: lasting("1200ms", 10, false)}).wantRoot("")

	nginx := quietNginx(t, testbed.NginxOptions{})
	r := diagnosed(t, oneCell{url: nginx.URL + "/page", load: lasting("1s", 300, true) + `think = "200ms"`}).wantRoot("")
	if r.matches("cause=") {
		r.want("note=")
	}
	if cpu := r.number("server_cpu_pct"); cpu <= 0 || cpu > 50 {
		t.Errorf("server_cpu_pct = %v", cpu)
	}
	diagnosed(t, oneCell{url: nginx.URL + "/page", load: "requests = 1\nconcurrency = 1"}).wantRoot("")
}

func TestAColdPoolIsANoteAndNoCause(t *testing.T) {
	apache := slowApache(t, testbed.ApacheOptions{Workers: 150, Directives: "StartServers 4\nMinSpareServers 4"})
	diagnosed(t, oneCell{url: apache.URL + "/slow", load: lasting("2500ms", 40, false)}).wantRoot("", "pool grew from", `warmup = "auto"`)
}

// ownUser is an id that no other process has, so that only the test's own count against its limits.
func ownUser() string { return strconv.Itoa(200_000 + os.Getpid()) }

func asUser(t *testing.T, id string) []string {
	t.Helper()
	testbed.NeedRoot(t)
	return []string{testbed.Need(t, "setpriv"), "--reuid", id, "--regid", id, "--clear-groups"}
}

func TestApacheMeetsItsProcessLimit(t *testing.T) {
	// Apache writes to the folder of its configuration.
	handOver := []string{"/bin/sh", "-c", `for word do case $word in *.conf) chown -R "$0" "${word%/*}";; esac; done; exec "$@"`, ownUser()}
	apache := slowApache(t, testbed.ApacheOptions{
		Workers: 150, Directives: "StartServers 11",
		Wrap: slices.Concat(handOver, asUser(t, ownUser()), []string{testbed.Need(t, "prlimit"), "--nproc=12"}),
	})
	w := newWorkspace(t, nil)
	rows, _ := w.diagnose(oneCell{url: apache.URL + "/slow", load: lasting("1500ms", 60, false)})
	rows[0].want("cause=server_nproc").wantNote("11 workers", "the limit is 12", "LimitNPROC=")
	w.run("plan", "bench.hcl").wantStatus(0).wantStderr("more workers than Apache can start", "limited to 12")
	// The client's threads count too if it has the same user.
	same := newWorkspace(t, nil)
	must(t, os.Chmod(same.dir, 0o777))
	same.wrap = asUser(t, ownUser())
	rows, _ = same.diagnose(oneCell{url: apache.URL + "/slow", load: lasting("1500ms", 60, false)})
	rows[0].wantRoot("server_nproc", "were benchmatrix's own")
	// The same limit does no harm to a load that fits under it.
	diagnosed(t, oneCell{url: apache.URL + "/slow", load: lasting("1s", 5, true)}).wantRoot("")
}

// nginxWorker returns the pid of nginx's first worker.
func nginxWorker(t *testing.T, nginx *testbed.Nginx) string {
	t.Helper()
	_, rest, found := strings.Cut(nginx.Errors(t), "start worker process ")
	if !found {
		t.Fatalf("no worker in the log:\n%s", nginx.Errors(t))
	}
	return strings.Fields(rest)[0]
}

// limitWorkerFiles lowers the limit of nginx's running worker.
func limitWorkerFiles(t *testing.T, nginx *testbed.Nginx, limit int) {
	t.Helper()
	worker := nginxWorker(t, nginx)
	// The worker sets its own limit before it takes its title.
	eventually(t, "the worker's title", func() bool {
		title, _ := os.ReadFile("/proc/" + worker + "/cmdline")
		return strings.Contains(string(title), "worker process")
	})
	line := []string{testbed.Need(t, "prlimit"), "--pid", worker, fmt.Sprintf("--nofile=%d", limit)}
	// Root in a container may not set another user's limits, and that user may.
	if status, _ := os.ReadFile("/proc/" + worker + "/status"); os.Geteuid() == 0 {
		id := func(label string) string {
			_, ids, _ := strings.Cut(string(status), label)
			return strings.Fields(ids)[0]
		}
		line = append([]string{testbed.Need(t, "setpriv"), "--reuid", id("Uid:"), "--regid", id("Gid:"), "--clear-groups"}, line...)
	}
	execute(t, line...)
}

func execute(t *testing.T, line ...string) string {
	t.Helper()
	output, err := exec.Command(line[0], line[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", line, err, output)
	}
	return string(output)
}

func TestNginxRunsOutOfFiles(t *testing.T) {
	nginx := quietNginx(t, testbed.NginxOptions{})
	limitWorkerFiles(t, nginx, 40)
	w := newWorkspace(t, nil)
	full := oneCell{url: nginx.URL + "/page", load: lasting("1s", 100, true)}
	w.write("bench.hcl", full.text())
	w.run("plan", "bench.hcl").wantStatus(0).wantStderr("out of open files", "is 40", "worker_rlimit_nofile")
	// The old lines in the log are no evidence about the second cell.
	rows, _ := w.diagnose(full)
	rows[0].wantRoot("server_nofile", "limit is 40", "worker_rlimit_nofile")
	diagnosed(t, oneCell{url: nginx.URL + "/missing", load: lasting("500ms", 5, true)}).want("cause=error_responses")
}

func TestNginxIsShortOfWorkerConnections(t *testing.T) {
	nginx := quietNginx(t, testbed.NginxOptions{Connections: 32, Server: "location /status { stub_status; }"})
	full := oneCell{url: nginx.URL + "/page", load: lasting("1s", 100, true)}
	diagnosed(t, full).wantRoot("server_workers", "32 worker_connections are not enough", "Raise worker_connections")

	full.observe = fmt.Sprintf("error_log = \"no-such-log\"\nstatus_url = %q", nginx.URL+"/status")
	rows, result := newWorkspace(t, nil).diagnose(full)
	rows[0].wantRoot("server_workers", "Raise worker_connections")
	result.wantStderr("error_log cannot be read")
}

func TestASmallBacklogOverflows(t *testing.T) {
	nginx := quietNginx(t, testbed.NginxOptions{Backlog: 2})
	diagnosed(t, oneCell{url: nginx.URL + "/page", load: "requests = 2000\nconcurrency = 200\nkeepalive = false\ntimeout = \"1500ms\""}).
		wantRoot("listen_overflow", "queue of 2 overflowed", "backlog= on nginx's listen")

	apache := slowApache(t, testbed.ApacheOptions{Workers: 60, Backlog: 2})
	diagnosed(t, oneCell{url: apache.URL + "/page", load: "duration = \"1200ms\"\nconcurrency = 200\nkeepalive = false\ntimeout = \"1500ms\""}).
		wantRoot("listen_overflow", "ListenBacklog")
}

// onCore returns a command that holds another to the first or the last core, ahead of other work where it may.
func onCore(t *testing.T, first bool) []string {
	t.Helper()
	testbed.NeedLinux(t)
	_, list, _ := strings.Cut(execute(t, testbed.Need(t, "taskset"), "-pc", strconv.Itoa(os.Getpid())), ": ")
	cores := strings.FieldsFunc(list, func(r rune) bool { return r < '0' || r > '9' })
	if len(cores) < 2 {
		testbed.Missing(t, "the client and the server need a core each")
	}
	if !first {
		slices.Reverse(cores)
	}
	if os.Geteuid() == 0 {
		return []string{"nice", "-n", "-20", "taskset", "-c", cores[0]}
	}
	return []string{"taskset", "-c", cores[0]}
}

// wantSaturated holds one side's CPU figure against what /proc says of the process
// in the file "pid", and wants that side named. It tries again if other work took the core.
func wantSaturated(t *testing.T, w workspace, p oneCell, side string, note ...string) {
	t.Helper()
	for _, hook := range []string{"before_cell", "after_cell"} {
		p.load += fmt.Sprintf("\n%s = [\"sh\", \"-c\", \"cat /proc/$(cat pid)/stat >%[1]s\"]", hook)
	}
	cpuSeconds := func(file string) float64 {
		_, stat, _ := strings.Cut(w.read(file), ") ")
		var user, system float64
		_, err := fmt.Sscan(strings.Join(strings.Fields(stat)[11:], " "), &user, &system)
		must(t, err)
		const ticksPerSecond = 100
		return (user + system) / ticksPerSecond
	}
	// /proc counts in ticks, and also the work just before and after the load.
	const tolerance = 5
	var truth float64
	for range 5 {
		rows, _ := w.diagnose(p)
		truth = 100 * (cpuSeconds("after_cell") - cpuSeconds("before_cell")) / rows[0].number("elapsed_s")
		cpu := rows[0].number(side + "_cpu_pct")
		t.Logf("the %s used %.1f%% of a core by /proc, and %.1f%% by its row", side, truth, cpu)
		switch {
		case math.Abs(cpu-truth) > tolerance:
			t.Fatalf("the row is wrong: %v", rows[0].values)
		case cpu > 90.5:
			rows[0].wantRoot(side+"_cpu", note...)
			return
		case cpu < 89.5 && strings.Contains(rows[0].causes(""), side+"_cpu"):
			t.Fatalf("saturated at %v%%: %v", cpu, rows[0].values)
		}
	}
	testbed.Missing(t, fmt.Sprintf("the machine is too busy to give the %s a core: by /proc it got %.0f%%", side, truth))
}

func TestASaturatedServerIsNamed(t *testing.T) {
	nginx := quietNginx(t, testbed.NginxOptions{
		Files: map[string]int64{"/page": 1_000_000}, Wrap: onCore(t, true), Server: "gzip on; gzip_types *; gzip_comp_level 9;",
	})
	p := oneCell{url: nginx.URL + "/page", load: lasting("2s", 8, true), target: `headers = { Accept-Encoding = "gzip" }`}
	wantSaturated(t, newWorkspace(t, files{"pid": nginxWorker(t, nginx)}), p, "server", "of its one core")
}

func TestASaturatedClientIsNamed(t *testing.T) {
	// Without the processor's AES instructions the client is many times slower than nginx, and never waits for it.
	nginx := quietNginx(t, testbed.NginxOptions{
		Files: map[string]int64{"/page": 1_000_000}, Wrap: onCore(t, true), TLS: true, HTTP: "ssl_conf_command Ciphersuites TLS_AES_256_GCM_SHA384;",
	})
	w := newWorkspace(t, nil).withEnv("GODEBUG=cpu.aes=off")
	w.wrap = append(onCore(t, false), "/bin/sh", "-c", `echo $$ >pid && exec "$@"`, "sh")
	p := oneCell{url: nginx.TLSURL + "/page", load: lasting("2s", 4, true), target: "tls { insecure = true }"}
	wantSaturated(t, w, p, "client", "lower bound")
}

func TestConcurrencyThatCapsARateIsANote(t *testing.T) {
	apache := slowApache(t, testbed.ApacheOptions{})
	diagnosed(t, oneCell{url: apache.URL + "/slow", load: lasting("500ms", 2, true) + "rate = 100"}).wantRoot("", "all of 2 connections", "Raise concurrency")
}

func TestTheClientRunsOutOfFiles(t *testing.T) {
	nginx := quietNginx(t, testbed.NginxOptions{})
	rows, _ := newWorkspace(t, nil).withLimit("-n 64").diagnose(oneCell{url: nginx.URL + "/page", load: lasting("1s", 100, true) + `on_limit = "try"`})
	rows[0].wantRoot("client_nofile", "the hard limit is 64")
}

func TestASocketFileIsWatchedToo(t *testing.T) {
	nginx := quietNginx(t, testbed.NginxOptions{Unix: true, Connections: 32})
	diagnosed(t, oneCell{url: "http://localhost/page", target: fmt.Sprintf("connect_to = %q", "unix:"+nginx.Socket), load: lasting("600ms", 100, true)}).
		wantRoot("server_workers", "worker_connections").number("server_cpu_pct")
}

func TestAnOrdinaryUserIsToldWhatCannotBeRead(t *testing.T) {
	w := newWorkspace(t, nil)
	w.wrap = asUser(t, "65533")
	must(t, os.Chmod(w.dir, 0o777))
	apache := slowApache(t, testbed.ApacheOptions{Workers: 8})
	p := oneCell{url: apache.URL + "/page", load: lasting("1200ms", 50, true) + "repeats = 2"}
	rows, result := w.diagnose(p)
	rows[0].wantRoot("", "42 of 50 connections waited", "could not be read").want("server_cpu_pct=")
	if n := strings.Count(result.stderr, "Set pid_file"); n != 1 {
		t.Errorf("told %d times of pid_file: %s", n, result)
	}

	p.load, p.observe = lasting("1500ms", 50, true), fmt.Sprintf("pid_file = %q", apache.PIDFile)
	rows, _ = w.diagnose(p)
	rows[0].wantRoot("server_workers", "8 workers").number("server_cpu_pct")
}

// network is a network namespace of the test's own, with loopback up.
type network struct {
	t   *testing.T
	pid string
}

func newNetwork(t *testing.T) network {
	t.Helper()
	ip := testbed.NeedNamespaces(t)
	holder := exec.Command(testbed.Need(t, "unshare"), "--net", "sleep", "600")
	testbed.Start(t, holder)
	n := network{t, strconv.Itoa(holder.Process.Pid)}
	// Nothing may run "inside" before the holder has left the machine's own namespace.
	eventually(t, "a namespace", func() bool {
		own, _ := os.Readlink("/proc/self/ns/net")
		made, err := os.Readlink(n.path())
		return err == nil && made != own
	})
	n.run(ip, "link", "set", "lo", "up")
	return n
}

func (n network) path() string { return "/proc/" + n.pid + "/ns/net" }

func (n network) enter() []string { return []string{testbed.Need(n.t, "nsenter"), "--net=" + n.path()} }

func (n network) run(line ...string) string {
	n.t.Helper()
	return execute(n.t, append(n.enter(), line...)...)
}

// set changes a setting under net/ that each namespace has for itself.
func (n network) set(name, value string) {
	n.t.Helper()
	n.run("/bin/sh", "-c", `echo "$1" >"/proc/sys/net/$0"`, name, value)
}

func (n network) workspace() workspace {
	w := newWorkspace(n.t, nil)
	w.wrap = n.enter()
	return w
}

func TestTheClientRunsOutOfPorts(t *testing.T) {
	n := newNetwork(t)
	n.set("ipv4/ip_local_port_range", "40000 40019")
	nginx := quietNginx(t, testbed.NginxOptions{Wrap: n.enter()})
	rows, _ := n.workspace().diagnose(oneCell{url: nginx.URL + "/page", load: lasting("1s", 50, true) + `on_limit = "try"`})
	rows[0].wantRoot("client_ports", "it has 20", "ip_local_port_range")
}

func TestABacklogThatTheKernelCutsIsSaid(t *testing.T) {
	n := newNetwork(t)
	n.set("core/somaxconn", "2")
	nginx := quietNginx(t, testbed.NginxOptions{Wrap: n.enter(), Backlog: 8192})
	rows, result := n.workspace().diagnose(oneCell{url: nginx.URL + "/page", load: "requests = 2000\nconcurrency = 200\nkeepalive = false\ntimeout = \"1500ms\""})
	rows[0].wantRoot("listen_overflow", "silently cuts any larger backlog to 2", "net.core.somaxconn")
	result.wantStderr("may overflow", "silently cuts")
}

func TestAFullTrackingTableIsNamed(t *testing.T) {
	n := newNetwork(t)
	// A rule that asks about connections turns tracking on, in this namespace alone.
	n.run(testbed.Need(t, "nft"), "add table ip t; add chain ip t c { type filter hook output priority 0; }; add rule ip t c ct state new counter")
	size, err := strconv.Atoi(strings.TrimSpace(n.run("cat", "/proc/sys/net/netfilter/nf_conntrack_max")))
	if err != nil || size == 0 || size > 1<<18 {
		testbed.Missing(t, fmt.Sprintf("this test fills the connection tracking table, and cannot with nf_conntrack_max = %d", size))
	}
	n.track(size - 20)
	nginx := quietNginx(t, testbed.NginxOptions{Wrap: n.enter()})
	rows, _ := n.workspace().diagnose(oneCell{url: nginx.URL + "/page", load: "duration = \"500ms\"\nconcurrency = 100\ntimeout = \"1s\""})
	rows[0].wantRoot("conntrack", "was full", "nf_conntrack_max")
}

// track enters made-up UDP flows that the kernel may not evict. No packet is sent.
// The numbers are those of linux/netfilter/nfnetlink_conntrack.h.
func (n network) track(flows int) {
	const netfilter, newEntry, assured, batch = 12, 1 << 8, 0b1110, 256
	namespace, err := os.Open(n.path())
	must(n.t, err)
	defer namespace.Close()
	conn, err := netlink.Dial(netfilter, &netlink.Config{NetNS: int(namespace.Fd())})
	must(n.t, err)
	defer conn.Close()
	attribute := func(kind uint16, parts ...[]byte) []byte {
		data, err := netlink.MarshalAttributes([]netlink.Attribute{{Type: kind, Data: slices.Concat(parts...)}})
		must(n.t, err)
		return data
	}
	word := func(value int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(value)) }
	udp := attribute(netlink.Nested|2, attribute(1, []byte{17}), attribute(2, []byte{0, 9}), attribute(3, []byte{0, 9}))
	tuple := func(kind uint16, from, to int) []byte {
		return attribute(netlink.Nested|kind, attribute(netlink.Nested|1, attribute(1, word(from)), attribute(2, word(to))), udp)
	}
	const here, there = 127<<24 | 1, 127<<24 | 1<<20
	rest := slices.Concat(attribute(3, word(assured)), attribute(7, word(120)))
	var messages []netlink.Message
	for flow := range flows {
		messages = append(messages, netlink.Message{
			Header: netlink.Header{Type: newEntry, Flags: netlink.Request | netlink.Create},
			Data:   slices.Concat([]byte{2, 0, 0, 0}, tuple(1, here, there+flow), tuple(2, there+flow, here), rest),
		})
		if len(messages) == batch || flow == flows-1 {
			_, err := conn.SendMessages(messages)
			must(n.t, err)
			messages = nil
		}
	}
}
