package load_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"benchmatrix/internal/load"
)

// These tests count what the whole process holds, so none of them is parallel.

// serve calls reply for each read, which is each request unless it is large. It allocates nothing for one.
func serve(t *testing.T, reply func(net.Conn)) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				for request := make([]byte, 4096); ; reply(conn) {
					if _, err := conn.Read(request); err != nil {
						return
					}
				}
			}()
		}
	}()
	return "http://" + listener.Addr().String()
}

func send(text string) func(net.Conn) {
	reply := []byte(text)
	return func(conn net.Conn) { _, _ = conn.Write(reply) }
}

const hello = "HTTP/1.1 200 OK\r\nServer: test\r\nContent-Length: 5\r\n\r\nhello"

func get(url string, requests int64, concurrency int) load.Job {
	return load.Job{
		Target:   load.Target{URLs: []string{url}, TLS: load.TLS{Insecure: true}},
		Requests: requests, Concurrency: concurrency, Keepalive: true, Protocol: load.HTTP11, Timeout: time.Minute,
	}
}

func measure(t *testing.T, engine load.Engine, job load.Job) load.Sample {
	t.Helper()
	sample, err := engine.Run(t.Context(), job, load.Watch{})
	if err != nil {
		t.Fatal(err)
	}
	return sample
}

// allocated returns the number and the size of the allocations during a job that has to succeed.
func allocated(t *testing.T, engine load.Engine, job load.Job) (count, size int64) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	sample := measure(t, engine, job)
	runtime.ReadMemStats(&after)
	if sample.OK != job.Requests {
		t.Fatalf("%d good replies of %d: %+v", sample.OK, job.Requests, sample.Failures)
	}
	return int64(after.Mallocs - before.Mallocs), int64(after.TotalAlloc - before.TotalAlloc)
}

func TestLargeBodyTakesNoMemory(t *testing.T) {
	piece := make([]byte, 1<<20)
	url := serve(t, func(conn net.Conn) {
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n", 100*len(piece)+3)
		for range 100 {
			_, _ = conn.Write(piece)
		}
		fmt.Fprint(conn, "end")
	})
	for name, engine := range engines {
		job := get(url, 1, 1)
		job.Target.ExpectBody = []byte("end")
		if _, size := allocated(t, engine, job); size > 10<<20 {
			t.Errorf("%s allocated %d bytes for a body of 100 MiB", name, size)
		}
	}
}

func openFiles() (count int) {
	var status syscall.Stat_t
	for fd := range 4096 {
		if syscall.Fstat(fd, &status) == nil {
			count++
		}
	}
	return count
}

func TestNothingLeaks(t *testing.T) {
	secure := httptest.NewUnstartedServer(http.NotFoundHandler())
	secure.EnableHTTP2, secure.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	secure.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	secure.StartTLS()
	defer secure.Close()
	good, junk, silent := serve(t, send(hello)), serve(t, send("junk")), serve(t, func(net.Conn) {})
	urls := []string{good, junk, silent, secure.URL, strings.Replace(silent, "http", "https", 1)}

	for name, engine := range engines {
		files, goroutines := openFiles(), runtime.NumGoroutine()
		// A finalizer would close what the engine forgot.
		restore := debug.SetGCPercent(-1)
		var running sync.WaitGroup
		for _, url := range urls {
			for _, protocol := range []load.Protocol{load.HTTP11, load.H2} {
				running.Go(func() { endInEveryWay(t.Context(), engine, url, protocol) })
			}
		}
		running.Wait()
		leaks := func() bool { return openFiles() > files || runtime.NumGoroutine() > goroutines }
		for start := time.Now(); leaks() && time.Since(start) < 20*time.Second; {
			time.Sleep(10 * time.Millisecond)
		}
		if leaks() {
			t.Errorf("%s: %d descriptors and %d goroutines became %d and %d", name, files, goroutines, openFiles(), runtime.NumGoroutine())
		}
		debug.SetGCPercent(restore)
	}
}

func endInEveryWay(ctx context.Context, engine load.Engine, url string, protocol load.Protocol) {
	job := get(url, 6, 3)
	job.Protocol, job.Timeout = protocol, 100*time.Millisecond
	for _, job.Keepalive = range []bool{false, true} {
		_, _ = engine.Run(ctx, job, load.Watch{})
	}
	job.Requests, job.Timeout = 1e6, time.Minute
	ctx, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	_, _ = engine.Run(ctx, job, load.Watch{})
}

// The job runs in a child process, so that the lower limit binds neither the server nor other tests.
func TestOutOfFilesIsTheClientsFault(t *testing.T) {
	const variable = "LOAD_TEST_URL"
	url := os.Getenv(variable)
	if url == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), variable+"="+serve(t, send(hello)), "GORACE=atexit_sleep_ms=0")
		if output, err := child.CombinedOutput(); err != nil || !bytes.Contains(output, []byte("--- PASS")) {
			t.Fatalf("%v:\n%s", err, output)
		}
		return
	}
	const limit = 100
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: limit, Max: limit}); err != nil {
		t.Fatal(err)
	}
	for name, engine := range engines {
		sample := measure(t, engine, get(url, 1e5, 2*limit))
		if sample.Stop != load.StopClientLimit || sample.Failed() == 0 || sample.Faults(load.FaultOpenFiles) != sample.Failed() {
			t.Errorf("%s stopped for %q with the failures %+v", name, sample.Stop, sample.Failures)
		}
		// What is said to fit must fit, with connections that wait for the server's FIN.
		job := get(url, 500, limit-load.ReservedFiles)
		job.Keepalive = false
		if sample := measure(t, engine, job); sample.OK != job.Requests {
			t.Errorf("%s failed within its reserve: %+v", name, sample.Failures)
		}
	}
}

func TestCPUInAPauseIsNotTheJobs(t *testing.T) {
	for name, engine := range engines {
		job := get(serve(t, send(hello)), 4, 1)
		job.Rate = 20
		sample, err := engine.Run(t.Context(), job, load.Watch{Slice: func(load.SoFar) time.Duration {
			for start := time.Now(); time.Since(start) < 200*time.Millisecond; {
				runtime.Gosched()
			}
			return 80 * time.Millisecond
		}})
		if err != nil || sample.OK != 4 || sample.CPU > 0.2 {
			t.Errorf("%s: %d good replies took %.2f of the CPU, with error %v", name, sample.OK, sample.CPU, err)
		}
	}
}
