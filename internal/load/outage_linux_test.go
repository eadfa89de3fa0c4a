package load_test

import (
	"bytes"
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"benchmatrix/internal/load"
)

// stoppedFor is how long a client is stopped, which is longer than its timeout.
const stoppedFor = 3 * time.Second

// measureStopped runs the job in a child process, and stops that as the server gets the first request.
// In the child, it is that job.
func measureStopped(t *testing.T, engine load.Engine, job load.Job, reply func(net.Conn)) load.Sample {
	t.Helper()
	const variable = "LOAD_TEST_URL"
	if url := os.Getenv(variable); url != "" {
		job.Target.URLs, job.Timeout = []string{url}, stoppedFor*2/3
		if err := json.NewEncoder(os.Stdout).Encode(measure(t, engine, job)); err != nil {
			t.Fatal(err)
		}
		syscall.Exit(0)
	}
	var output bytes.Buffer
	var stopped atomic.Bool
	started := make(chan *os.Process, 1)
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Stdout, child.Env = &output, append(os.Environ(), variable+"="+serve(t, func(conn net.Conn) {
		if stopped.CompareAndSwap(false, true) {
			client := <-started
			_ = client.Signal(syscall.SIGSTOP)
			time.AfterFunc(stoppedFor, func() { _ = client.Signal(syscall.SIGCONT) })
			time.Sleep(100 * time.Millisecond)
		}
		reply(conn)
	}))
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	started <- child.Process
	var sample load.Sample
	if err := child.Wait(); err != nil || json.Unmarshal(output.Bytes(), &sample) != nil {
		t.Fatalf("%v:\n%s", err, &output)
	}
	return sample
}

func TestAStoppedClientIsNotASlowServer(t *testing.T) {
	paced := get("", 50, 4)
	paced.Rate = 100
	large := "HTTP/1.1 200 OK\r\nContent-Length: 20000000\r\n\r\n"
	for name, c := range map[string]struct {
		engine load.Engine
		job    load.Job
		reply  func(net.Conn)
		// timed says that the kernel's timestamps give every latency.
		timed bool
	}{
		"epoll":         {load.Epoll{}, get("", 1, 1), send(hello), true},
		"portable":      {load.Portable{}, get("", 20, 4), send(hello), false},
		"epoll_rate":    {load.Epoll{}, paced, send(hello), false},
		"portable_rate": {load.Portable{}, paced, send(hello), false},
		"large_body": {load.Epoll{}, get("", 2, 1), func(conn net.Conn) {
			send(large)(conn)
			_, _ = conn.Write(make([]byte, 20e6))
		}, false},
		"later_FIN": {load.Epoll{}, get("", 1, 1), func(conn net.Conn) {
			send(hello)(conn)
			time.Sleep(stoppedFor / 2)
			conn.Close()
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sample := measureStopped(t, c.engine, c.job, c.reply)
			total, _, _ := sample.Latencies()
			if slowest := total.Percentile(100); sample.OK != c.job.Requests || slowest >= stoppedFor/2 {
				t.Errorf("%d good replies of %d, in up to %v: %+v", sample.OK, c.job.Requests, slowest, sample.Failures)
			}
			if c.timed && sample.Total.Min < 100*time.Millisecond {
				t.Errorf("a reply that took 100 ms was timed at %v", sample.Total.Min)
			}
		})
	}
}
