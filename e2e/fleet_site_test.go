package e2e

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"benchmatrix/internal/testbed"
)

// These addresses exist only in a site's own namespaces.
const (
	webAddress = "198.18.0.1"
	hubAddress = "198.18.0.2"
)

// site is one network namespace with nginx, the hub and the controller, and one more for each worker.
type site struct {
	// workspace is the controller's.
	workspace
	core     network
	hub      *process
	machines []machine
	// controllerFlags and workerFlags lead to the hub.
	controllerFlags, workerFlags []string
}

// machine is where one worker runs.
type machine struct {
	network
	name, address string
}

// newSite has no hub and no worker yet.
func newSite(t *testing.T, machines int, matrices string) *site {
	t.Helper()
	ip := testbed.NeedNamespaces(t)
	s := &site{core: newNetwork(t)}
	s.workspace = s.core.workspace()
	s.write("bench.hcl", fmt.Sprintf("base_url = \"http://%s\"\ntarget \"page\" { size = 100 }\n%s", webAddress, matrices))
	for _, address := range []string{webAddress, hubAddress} {
		s.core.run(ip, "address", "add", address, "dev", "lo")
	}
	for i := range machines {
		m := machine{newNetwork(t), string(rune('a' + i)), fmt.Sprintf("198.18.%d.2", i+1)}
		wire, gateway := "to-"+m.name, fmt.Sprintf("198.18.%d.1", i+1)
		s.core.run(ip, "link", "add", wire, "up", "type", "veth", "peer", "name", "wire", "netns", m.pid)
		s.core.run(ip, "address", "add", gateway+"/30", "dev", wire)
		m.run(ip, "address", "add", m.address+"/30", "dev", "wire")
		m.run(ip, "link", "set", "wire", "up")
		m.run(ip, "route", "add", "198.18.0.0/24", "via", gateway)
		s.machines = append(s.machines, m)
	}
	testbed.StartNginx(t, testbed.NginxOptions{
		Files: map[string]int64{"/page": 100, "/asset": 10}, Wrap: s.core.enter(), Connections: 2048,
		HTTP:   `log_format fleet '$remote_addr $connection $request_uri';`,
		Server: fmt.Sprintf("listen %s:80 backlog=4096; listen %[1]s:81 http2; access_log %s fleet;", webAddress, s.path("nginx.log")),
	})
	return s
}

// startSite has the embedded hub, with TLS and credentials, and a worker on each machine.
func startSite(t *testing.T, machines int, matrices string) (*site, []*process) {
	t.Helper()
	s := newSite(t, machines, matrices)
	s.startHub()
	return s, s.startWorkers()
}

func (s *site) startHub() {
	s.t.Helper()
	if !s.exists("keys") {
		s.run("hub", "init", "keys").wantStatus(0)
	}
	s.hub = s.start("hub", "--listen", hubAddress+":4222", "--credentials", "keys/hub.pem").untilStderr("listens")
	s.controllerFlags = []string{"--hub", "tls://" + hubAddress, "--credentials", "keys/controller.pem"}
	s.workerFlags = []string{"--hub", "tls://" + hubAddress, "--credentials", "keys/worker.pem"}
}

func (s *site) startWorkers() (workers []*process) {
	s.t.Helper()
	for i := range s.machines {
		workers = append(workers, s.startWorker(i))
	}
	return workers
}

// startWorker runs the worker of a machine, through the command in wrap if there is one.
func (s *site) startWorker(index int, wrap ...string) *process {
	s.t.Helper()
	m, w := s.machines[index], s.workspace
	w.wrap = slices.Concat(m.enter(), wrap)
	return w.start(slices.Concat([]string{"worker", "--name", m.name, "--allow", webAddress}, s.workerFlags)...).untilStderr("is ready")
}

// control starts plan or run with all the machines' workers. Later flags override that.
func (s *site) control(command string, flags ...string) *process {
	s.t.Helper()
	return s.start(slices.Concat([]string{command, "bench.hcl", "--workers", strconv.Itoa(len(s.machines))}, s.controllerFlags, flags)...)
}

// underLoad starts a run into "out", and waits until every worker has been heard for a URI.
func (s *site) underLoad(uri string) *process {
	s.t.Helper()
	return s.control("run", "--out", "out").until("load from all", func() bool { return len(s.hits().to(uri).byWorker()) == len(s.machines) })
}

// hit is one line of nginx's log.
type hit struct {
	worker, connection, uri string
}

type hits []hit

func (s *site) hits() (log hits) {
	s.t.Helper()
	for line := range strings.Lines(s.read("nginx.log")) {
		if fields := strings.Fields(line); strings.HasSuffix(line, "\n") {
			worker := fields[0]
			if i := slices.IndexFunc(s.machines, func(m machine) bool { return m.address == worker }); i >= 0 {
				worker = s.machines[i].name
			}
			log = append(log, hit{worker, fields[1], fields[2]})
		}
	}
	return log
}

func (s *site) clearLog() { must(s.t, os.Truncate(s.path("nginx.log"), 0)) }

func (h hits) to(uri string) hits {
	return slices.DeleteFunc(slices.Clone(h), func(one hit) bool { return one.uri != uri })
}

func (h hits) byWorker() map[string]hits {
	groups := map[string]hits{}
	for _, one := range h {
		groups[one.worker] = append(groups[one.worker], one)
	}
	return groups
}

func (h hits) requests() int { return len(h) }

func (h hits) connections() int {
	seen := map[string]bool{}
	for _, one := range h {
		seen[one.connection] = true
	}
	return len(seen)
}

// shares reads "a=4 b=3", with what count makes of each worker's hits.
func (h hits) shares(count func(hits) int) string {
	var words []string
	groups := h.byWorker()
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		words = append(words, fmt.Sprintf("%s=%d", name, count(groups[name])))
	}
	return strings.Join(words, " ")
}

// wantShares compares a row with nginx's log. An empty text is not compared.
func (s *site) wantShares(r row, uri, requests, connections string) {
	s.t.Helper()
	r.want("status=ok")
	// nginx logs a request after its reply.
	eventually(s.t, "nginx's log", func() bool { return len(s.hits().to(uri)) >= r.count("ok") })
	log := s.hits().to(uri)
	if len(log) != r.count("sent") {
		s.t.Errorf("nginx logged %d requests for %s, and the row is %v", len(log), uri, r.values)
	}
	if got := log.shares(hits.requests); requests != "" && got != requests {
		s.t.Errorf("requests for %s: %s, want %s", uri, got, requests)
	}
	if got := log.shares(hits.connections); connections != "" && got != connections {
		s.t.Errorf("connections for %s: %s, want %s", uri, got, connections)
	}
}

// wantStopped checks that the workers give an endless load up when their lease ends, and send no more.
func (s *site) wantStopped(workers ...*process) {
	s.t.Helper()
	for _, worker := range workers {
		worker.untilStderr("Free of")
		wantText(s.t, "the worker's log", worker.stderr.String(), "for 4 s")
	}
	logged := len(s.hits().to(endlessURI))
	// A worker that went on would send 30 requests in this time.
	time.Sleep(time.Second)
	s.wantOnlyInFlightSince(logged)
}

// wantOnlyInFlightSince allows for the requests that were under way when the log had this many of an endless load.
func (s *site) wantOnlyInFlightSince(logged int) {
	s.t.Helper()
	const concurrency = 6
	if late := s.hits().to(endlessURI)[logged:]; len(late) > concurrency {
		s.t.Errorf("requests after the load was given up: %s", late.shares(hits.requests))
	}
}
