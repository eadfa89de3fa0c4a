package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"benchmatrix/internal/testbed"
)

const (
	endlessLoad = `duration = "5m"; concurrency = 6; rate = 60`
	endlessURI  = "/page?endless"
)

func wantLost(r row, words ...string) {
	r.t.Helper()
	r.want("status=failed", "cause=worker_lost", "sent=", "rps=", "p99_ms=").wantNote(append(words, "--resume")...)
}

func TestAKilledWorkerFailsItsCellAndResumeMeasuresIt(t *testing.T) {
	t.Parallel()
	s, workers := startSite(t, 3, tagged+
		matrixOf("first", `duration = "3s"; concurrency = 3; rate = 20; interval = "750ms"`)+matrixOf("second", `requests = 30; concurrency = 3`))
	run := s.underLoad("/page?first")
	workers[1].signal(syscall.SIGKILL).wait()
	s.startWorker(1)
	run.wait().wantStatus(1)
	rows := s.results("out")
	wantLost(rows[0], "b has not answered")
	s.wantShares(rows[1], "/page?second", "a=10 b=10 c=10", "")

	s.clearLog()
	s.control("run", "--out", "out", "--resume", "--workers", "2").wait().wantStatus(2).wantStderr("3 workers")
	s.control("run", "--out", "out", "--resume").wait().wantStatus(0)
	s.wantShares(s.results("out")[0], "/page?first", "a=20 b=20 c=20", "")
	if n := len(s.hits()); n != 60 {
		t.Errorf("the resumed run sent %d requests, want only the 60 of the lost cell", n)
	}
	if n := len(s.run("report", "out", "--view", "intervals", "--format", "csv").rows()); n != 4 {
		t.Errorf("%d intervals, want only the 4 of the second try", n)
	}
}

func TestAKilledControllersLoadStops(t *testing.T) {
	t.Parallel()
	s, workers := startSite(t, 2, tagged+matrixOf("endless", endlessLoad)+matrixOf("short", `requests = 2; concurrency = 2`))
	s.underLoad(endlessURI).signal(syscall.SIGKILL).wait()
	s.wantStopped(workers...)
	s.control("run", "--only", "matrix=short").wait().wantStatus(0)
}

func TestAKilledHubsLoadStops(t *testing.T) {
	t.Parallel()
	s, workers := startSite(t, 2, tagged+matrixOf("endless", endlessLoad)+matrixOf("short", `requests = 2; concurrency = 2`))
	run := s.underLoad(endlessURI)
	s.hub.signal(syscall.SIGKILL).wait()
	s.wantStopped(workers...)
	run.wait().wantStatus(3).wantStderr("is gone", "--resume")
	wantLost(s.results("out")[0], "the hub is gone")
	s.startHub()
	s.control("run", "--only", "matrix=short").wait().wantStatus(0)
}

// The worker that is cut off from the hub still reaches nginx, so only its own lease can stop it.
func TestAPartitionFailsTheCell(t *testing.T) {
	t.Parallel()
	s, workers := startSite(t, 2, tagged+matrixOf("endless", endlessLoad)+matrixOf("short", `requests = 2; concurrency = 2`))
	run, ip := s.underLoad(endlessURI), testbed.Need(t, "ip")
	s.machines[1].run(ip, "route", "add", "blackhole", hubAddress)
	workers[1].untilStderr("Free of")
	run.untilStderr("worker_lost")
	logged := len(s.hits().to(endlessURI))
	s.machines[1].run(ip, "route", "delete", "blackhole", hubAddress)
	run.wait().wantStatus(1)
	rows := s.results("out")
	wantLost(rows[0], "b has not answered")
	s.wantShares(rows[1], "/page?short", "a=1 b=1", "")
	wantText(t, "the worker's log", workers[1].stderr.String(), "for 4 s")
	s.wantOnlyInFlightSince(logged)
}

func TestAStandInIsNamed(t *testing.T) {
	t.Parallel()
	server := startRecorder(t, nil)
	server.stall("/first")
	w := newWorkspace(t, files{"bench.hcl": fmt.Sprintf("target \"tagged\" { url = \"%s/${cell.matrix}\" }\n", server.URL) +
		matrixOf("first", `requests = 1; concurrency = 1`) + matrixOf("second", `requests = 1; concurrency = 1`)})
	hub := w.startHub()
	first := w.startWorker(hub)
	run := w.start("run", "bench.hcl", "--hub", hub, "--workers", "1", "--out", "out").until("load", func() bool { return server.count("/first") > 0 })
	w.startWorker(hub, "--name", "spare")
	first.signal(syscall.SIGTERM).wait().wantStatus(0)
	run.wait().wantStatus(1).wantStderr("Worker spare took the place")
	rows := w.results("out")
	wantLost(rows[0])
	rows[1].want("status=ok")
}

const natsConfigVariable = "BENCHMATRIX_TEST_NATS_CONFIG"

// init turns the test binary into a plain NATS server, which can then run in a namespace and be killed.
func init() {
	path := os.Getenv(natsConfigVariable)
	if path == "" {
		return
	}
	options, err := server.ProcessConfigFile(path)
	if err != nil {
		panic(err)
	}
	node, err := server.NewServer(options)
	if err != nil {
		panic(err)
	}
	node.ConfigureLogger()
	node.Start()
	node.WaitForShutdown()
	os.Exit(0)
}

// startCluster starts three nodes with the users of the example, and has all clients begin at the first.
func (s *site) startCluster() (nodes []*process) {
	self, err := os.Executable()
	must(s.t, err)
	users := s.read(repositoryFile(s.t, "examples/fleet/nats-users.conf"))
	for i := range 3 {
		name := fmt.Sprint("node", i, ".conf")
		s.write(name, fmt.Sprintf("listen: \"%s:%d\"\n%s\n", hubAddress, 4222+i, users)+fmt.Sprintf(`cluster {
			name: test, pool_size: -1, listen: "%[1]s:%[2]d"
			routes: ["nats://%[1]s:6222", "nats://%[1]s:6223", "nats://%[1]s:6224"]
		}`, hubAddress, 6222+i))
		w := s.withEnv(natsConfigVariable+"="+name, "BENCHMATRIX_CONTROLLER_PASSWORD=hush-c", "BENCHMATRIX_WORKER_PASSWORD=hush-w")
		w.wrap = append(s.core.enter(), self)
		nodes = append(nodes, w.start().untilStderr("Server is ready"))
	}
	for _, node := range nodes {
		node.until("its routes", func() bool { return strings.Count(node.stderr.String(), "Route connection created") >= 2 })
	}
	s.controllerFlags = []string{"--hub", "nats://controller:hush-c@" + hubAddress}
	s.workerFlags = []string{"--hub", "nats://worker:hush-w@" + hubAddress}
	return nodes
}

func TestAClusterLosesTheNodeInUse(t *testing.T) {
	t.Parallel()
	// A stopped node closes no connection, like a machine that loses power.
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "silent": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, 3, tagged+
				matrixOf("during", `duration = "5s"; concurrency = 6; rate = 60; interval = "500ms"`)+matrixOf("after", `requests = 30; concurrency = 3`))
			nodes, workers := s.startCluster(), s.startWorkers()
			run := s.underLoad("/page?during")
			nodes[0].signal(signal)
			result := run.wait().wantStatus(0).wantStderr("has no TLS")
			_ = nodes[0].command.Process.Kill() // It may have ended.
			rows := s.results("out")
			s.wantShares(rows[0], "/page?during", "a=100 b=100 c=100", "")
			s.wantShares(rows[1], "/page?after", "a=10 b=10 c=10", "")
			if n := len(s.run("report", "out", "--view", "intervals", "--format", "csv").rows()); n != 10 {
				t.Errorf("%d intervals, want 10", n)
			}
			for _, worker := range workers {
				worker.untilStderr("Reached the hub again")
			}
			wantNoSecret(s.workspace, "out", result.stdout, result.stderr, workers[0].stderr.String())
		})
	}
}
