package fleet

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"benchmatrix/internal/load"
	"benchmatrix/internal/sender"
	"benchmatrix/internal/testbed"
)

// startNATS starts a NATS server, and returns its "HOST:PORT".
func startNATS(t testing.TB, options *server.Options) string {
	t.Helper()
	options.Host, options.Port, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, true
	s, err := server.NewServer(options)
	testbed.Must(t, err)
	s.Start()
	t.Cleanup(s.WaitForShutdown)
	t.Cleanup(s.Shutdown)
	return s.Addr().String()
}

// startWorkers starts a hub and workers in this process, which may dial loopback only.
func startWorkers(t testing.TB, count int, caps sender.Caps) Hub {
	t.Helper()
	hub := Hub{URL: startNATS(t, &server.Options{})}
	startWorkersAt(t, hub, count, caps)
	return hub
}

func startWorkersAt(t testing.TB, hub Hub, count int, caps sender.Caps) {
	t.Helper()
	allowed, err := ParseAllowed([]string{"127.0.0.1", "::1"})
	testbed.Must(t, err)
	ctx, stop := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	t.Cleanup(func() {
		stop()
		serving.Wait()
	})
	for i := range count {
		w := &Worker{Name: fmt.Sprintf("w%02d", i), Allowed: allowed, Caps: caps, Log: func(string) {}}
		serving.Go(func() {
			if err := w.Serve(ctx, hub); err != nil {
				t.Error(err)
			}
		})
	}
}

func startFleet(t testing.TB, count int, caps sender.Caps) *Fleet {
	t.Helper()
	f, err := Claim(context.Background(), startWorkers(t, count, caps), count)
	testbed.Must(t, err)
	t.Cleanup(f.Close)
	return f
}

// counter is a web server that counts its requests.
type counter struct {
	*httptest.Server
	requests atomic.Int64
}

func startCounter(t testing.TB) *counter {
	c := &counter{}
	c.Server = httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { c.requests.Add(1) }))
	t.Cleanup(c.Close)
	return c
}

func (c *counter) want(t testing.TB, requests int64) {
	t.Helper()
	if got := c.requests.Load(); got != requests {
		t.Errorf("the server got %d requests, want %d", got, requests)
	}
}

func get(url string, requests int64, concurrency int) load.Job {
	return load.Job{
		Target: load.Target{URLs: []string{url}}, Requests: requests, Concurrency: concurrency,
		Keepalive: true, Protocol: load.HTTP11, Timeout: 30 * time.Second,
	}
}

func wantError(t testing.TB, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

// prepare has one member set a job up, as the only part of a dispatch.
func prepare(t *testing.T, m *member, job load.Job) (*dispatch, error) {
	t.Helper()
	data, err := encodeJob(job)
	testbed.Must(t, err)
	s := &dispatch{parts: make([]part, 1)}
	return s, s.parts[0].prepare(t.Context(), m, data, job.Part)
}
