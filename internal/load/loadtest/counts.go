package loadtest

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"benchmatrix/internal/load"
)

var countTests = []test{
	{"a body past 4 GB", hugeBody},
	{"many requests", manyRequests},
	{"12 requests over 5 connections", over(allWires, twelveOverFive)},
	{"a connection per request", over(allWires, connectionPerRequest)},
	{"all connections are in flight at once", allInFlight},
	{"an idle connection is closed at once", idleConnectionCloses},
	{"duration awaits requests in flight", over(allWires, durationAwaits)},
	{"statuses", over(allWires, statuses)},
	{"times", over(allWires, times)},
	{"progress", progress},
	{"ready", ready},
	{"the server's name is made printable", printableSoftware},
}

func twelveOverFive(c *check, w wire) {
	s, job := w.handle(c, 12, 5, func(s *server, w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Server", "test/1.0")
		sayHello(s, w, r)
	})
	sample := c.measure(job)
	c.ended(sample, ended{ok: 12})
	c.saw(s, 12, 5)
	c.stopped(sample, "")
	c.equal("connections", sample.Connections, 5)
	c.equal("retries", sample.Retries, 0)
	c.equal("bytes", sample.Bytes, 60)
	c.same("address", sample.Address, s.address)
	c.same("software", sample.Software, "test/1.0")
}

func connectionPerRequest(c *check, w wire) {
	s, job := w.handle(c, 20, 3, sayHello)
	job.Keepalive = false
	sample := c.measure(job)
	c.ended(sample, ended{ok: 20})
	c.saw(s, 20, 20)
	c.equal("connections", sample.Connections, 20)
}

// scaled shrinks an amount of work that the race detector makes too slow.
func scaled(n int64) int64 {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return n / 16
	}
	return n
}

func manyRequests(c *check) {
	requests := scaled(70_001) // More than 16 bits can count.
	s := c.serve(answer(hello))
	sample := c.measure(get(s.url, requests, 100))
	c.ended(sample, ended{ok: requests})
	c.saw(s, requests, 100)
	c.equal("bytes", sample.Bytes, 5*requests)
	c.equal("replies with status 200", sample.Statuses[200], requests)
}

func hugeBody(c *check) {
	// A file goes out by sendfile, which spares the server a copy.
	const piece = 1 << 22
	pieces := scaled(1<<10 + 1)
	path := filepath.Join(c.TempDir(), "piece")
	c.must(os.WriteFile(path, make([]byte, piece), 0o600))
	file, err := os.Open(filepath.Clean(path))
	c.must(err)
	c.Cleanup(func() { _ = file.Close() })

	size := piece * pieces
	s := c.serve(func(p *peer) {
		p.next()
		p.send(fmt.Sprintf("%sContent-Length: %d\r\n\r\n", okLine, size))
		for range pieces {
			_, _ = file.Seek(0, io.SeekStart)
			_, _ = io.CopyN(p.conn, file, piece)
		}
	})
	job := get(s.url, 1, 1)
	job.Target.Size, job.Timeout, job.Interval = &size, 3*testTimeout, time.Second
	sample, _ := c.measureWindows(job)
	c.ended(sample, ended{ok: 1})
	c.equal("bytes", sample.Bytes, size)
}

func allInFlight(c *check) {
	const users = 300
	s := c.serve(func(p *peer) {
		for p.next() && c.await(func() bool { return p.server.requests.Load() >= users }) {
			p.send(hello)
		}
	})
	c.ended(c.measure(get(s.url, users+1, users)), ended{ok: users + 1})
	c.saw(s, users+1, users)
}

// The server has one worker, as a full prefork server has none to spare.
func idleConnectionCloses(c *check) {
	worker := make(chan struct{}, 1)
	s := c.serve(func(p *peer) {
		worker <- struct{}{}
		answer(hello)(p)
		<-worker
	})
	c.ended(c.measure(get(s.url, 20, 4)), ended{ok: 20})
	c.saw(s, 20, 4)
}

func durationAwaits(c *check, w wire) {
	const delay = 250 * time.Millisecond
	s, job := w.handle(c, 0, 3, func(s *server, w http.ResponseWriter, r *http.Request) {
		c.pause(delay)
		sayHello(s, w, r)
	})
	job.Duration = 200 * time.Millisecond
	sample := c.measure(job)
	c.ended(sample, ended{ok: 3})
	c.saw(s, 3, 3)
	c.between("elapsed", sample.Elapsed, delay, testTimeout)
}

func statuses(c *check, w wire) {
	s, job := w.handle(c, 9, 1, func(s *server, w http.ResponseWriter, r *http.Request) {
		s.note(r.URL.Path)
		w.Header().Set("Location", "/moved")
		w.WriteHeader([]int{201, 302, 503}[s.requests.Load()%3])
		sayHello(s, w, r)
	})
	sample := c.measure(job)
	c.ended(sample, ended{ok: 3, badStatus: 6})
	c.saw(s, 9, 1)
	c.noted(s, map[string]int64{"/": 9})
	c.equal("bytes", sample.Bytes, 15)
	c.same("statuses", fmt.Sprint(sample.Statuses), "map[201:3 302:3 503:3]")
	if reasons := fmt.Sprint(sample.Failures); !strings.Contains(reasons, "302") || !strings.Contains(reasons, "503") {
		c.Errorf("the failures %s leave out a status", reasons)
	}

	job.Target.ExpectStatus = []int{302, 503}
	sample = c.measure(job)
	c.ended(sample, ended{ok: 6, badStatus: 3})
	c.failedWith(sample, load.FaultStatus, "201")
}

func times(c *check, w wire) {
	const toHeader, toEnd = 20 * time.Millisecond, 30 * time.Millisecond
	_, job := w.handle(c, 4, 2, func(s *server, w http.ResponseWriter, r *http.Request) {
		c.pause(toHeader)
		flush(w)
		c.pause(toEnd)
		sayHello(s, w, r)
	})
	sample := c.measure(job)
	c.ended(sample, ended{ok: 4})
	c.between("the least latency", sample.Total.Min, toHeader+toEnd, sample.Elapsed)
	c.between("the most latency", sample.Total.Max, sample.Processing.Max, sample.Elapsed)
	c.between("the mean wait", sample.Waiting.Mean(), 1, sample.Total.Mean())
	c.between("the longest connect", sample.Connect.Max, 1, sample.Total.Max-toHeader-toEnd)
	c.between("elapsed", sample.Elapsed, 2*(toHeader+toEnd), testTimeout)
	busy := time.Duration(sample.BusySeconds * float64(time.Second))
	c.between("the time in flight", busy, 4*(toHeader+toEnd), 2*sample.Elapsed+time.Microsecond)
}

func flush(w http.ResponseWriter) { _ = http.NewResponseController(w).Flush() }

func progress(c *check) {
	reported := make(chan struct{})
	s := c.serve(func(p *peer) {
		for p.next() {
			if p.number == 4 {
				select {
				case <-reported:
				case <-c.Context().Done():
				}
			}
			p.send(sized([]int{200, 500}[p.number%2], ""))
		}
	})
	seen := false
	sample := c.watch(get(s.url, 4, 1), load.Watch{Progress: func(p load.Progress) {
		if p.Finished == 3 && p.Good == 1 && !seen {
			seen = true
			close(reported)
		}
	}})
	c.ended(sample, ended{ok: 2, badStatus: 2})
}

func ready(c *check) {
	s := c.serve(answer(hello))
	refusal := errors.New("not now")
	_, err := c.engine.Run(c.Context(), get(s.url, 2, 2), load.Watch{Ready: func() error { return refusal }})
	if !errors.Is(err, refusal) {
		c.Errorf("Run returned the error %v, want that of Ready", err)
	}
	c.watch(get(s.url, 2, 2), load.Watch{Ready: func() error {
		c.pause(20 * time.Millisecond)
		c.saw(s, 0, 0)
		return nil
	}})
	c.saw(s, 2, 2)
}

func printableSoftware(c *check) {
	s := c.serve(answer(okLine + "Server: a\x1b[2J\xff" + strings.Repeat("b", 9000) + "\r\nContent-Length: 0\r\n\r\n"))
	c.same("software", c.measure(get(s.url, 1, 1)).Software, "a [2J\uFFFD"+strings.Repeat("b", 194))
}
