package loadtest

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"benchmatrix/internal/load"
)

var sliceTests = []test{
	{"slices keep their count and connections", over(allWires, slicedCount)},
	{"slices without keep-alive", over(allWires, slicedWithoutKeepalive)},
	{"slices of pages", over(allWires, slicedPages)},
	{"the clock stands still between slices", slicedClock},
	{"a deadline ends a sliced job", slicedDeadline},
	{"a connection closes between slices", over(http1Wires, closedInPause)},
	{"an HTTP/2 connection closes between slices", over(h2Wires, closedInPauseH2)},
	{"a slice with too few workers is extended", slicedSmallPool},
	{"a slice shorter than the latency", slicedSlowServer},
	{"a rate pauses between slices", slicedRate},
	{"a rate with overlapping requests pauses", slicedOverlappingRate},
	{"slices do not hide an overload", slicedOverload},
	{"a stalled drain does not delay a rate", slicedRateWithStall},
	{"a sliced job is cancelled in a pause", cancelledInPause},
	{"slices refuse think and interval", slicedRefusals},
}

// sliced is a measurement in slices.
type sliced struct {
	*load.Sample
	pauses []load.SoFar
	// unpaused is the time that Run took outside the pauses.
	unpaused time.Duration
}

// measureSliced runs a job in slices of one length, and calls inPause before each. It checks that
// the server, which gets perRequest fetches for each request, has none under way in a pause.
func (c *check) measureSliced(s *server, perRequest int64, job load.Job, length time.Duration, inPause func()) sliced {
	c.Helper()
	var result sliced
	var paused time.Duration
	start := time.Now()
	result.Sample = c.watch(job, load.Watch{Slice: func(soFar load.SoFar) time.Duration {
		pausedAt := time.Now()
		inPause()
		c.equal("requests at the server in a pause", s.requests.Load(), perRequest*soFar.Finished)
		c.between("the job's clock", soFar.Elapsed, 0, pausedAt.Sub(start)-paused)
		c.between("the mean latency", soFar.Mean, min(1, time.Duration(soFar.Finished)), soFar.Max)
		result.pauses, paused = append(result.pauses, soFar), paused+time.Since(pausedAt)
		return length
	}})
	result.unpaused = time.Since(start) - paused
	c.equal("requests at the server", s.requests.Load(), perRequest*result.Sent())
	c.between("elapsed", result.Elapsed, 1, result.unpaused+lastGap(&job))
	if len(result.pauses) == 0 || result.pauses[0] != (load.SoFar{}) {
		c.Fatalf("the job did not begin with a pause: %+v", result.pauses)
	}
	return result
}

func (c *check) sleeper(d time.Duration) func() { return func() { c.pause(d) } }

func (c *check) pausedAtLeast(result sliced, times int64) {
	c.Helper()
	c.within("pauses", int64(len(result.pauses)), times, 1e6)
}

// helloAfter answers after a delay, so that a job lasts several slices on any machine.
func (c *check) helloAfter(delay time.Duration) handler {
	return func(s *server, w http.ResponseWriter, r *http.Request) {
		c.pause(delay)
		sayHello(s, w, r)
	}
}

func slicedCount(c *check, w wire) {
	s, job := w.handle(c, 1501, 5, c.helloAfter(2*time.Millisecond))
	result := c.measureSliced(s, 1, job, 30*time.Millisecond, c.sleeper(3*time.Millisecond))
	c.ended(result.Sample, ended{ok: 1501})
	c.saw(s, 1501, 5)
	c.pausedAtLeast(result, 2)
	c.between("elapsed", result.Elapsed, 600*time.Millisecond, testTimeout)
}

func slicedWithoutKeepalive(c *check, w wire) {
	s, job := w.handle(c, 120, 3, c.helloAfter(10*time.Millisecond))
	job.Keepalive = false
	result := c.measureSliced(s, 1, job, 50*time.Millisecond, c.sleeper(3*time.Millisecond))
	c.ended(result.Sample, ended{ok: 120})
	c.saw(s, 120, 120)
	c.pausedAtLeast(result, 2)
}

func slicedPages(c *check, w wire) {
	s, job := w.handle(c, 180, 3, c.helloAfter(5*time.Millisecond))
	job.Target.Assets = []string{s.url + "a", s.url + "b", s.url + "c"}
	result := c.measureSliced(s, 4, job, 50*time.Millisecond, c.sleeper(3*time.Millisecond))
	c.ended(result.Sample, ended{ok: 180})
	c.within("connections at the server", s.connections.Load(), 3, 9)
	c.pausedAtLeast(result, 2)
}

// The first pause that follows a slice outlasts the duration, the timeout and the deadline.
func slicedClock(c *check) {
	const latency, long = 2 * time.Millisecond, 1500 * time.Millisecond
	s, job := plain.handle(c, 0, 4, c.helloAfter(latency))
	job.Duration, job.Timeout, job.Deadline = 500*time.Millisecond, long, long
	var calls int
	result := c.measureSliced(s, 1, job, 40*time.Millisecond, func() {
		if calls++; calls == 2 {
			c.pause(long)
		}
	})
	c.ended(result.Sample, ended{ok: s.requests.Load()})
	c.stopped(result.Sample, "")
	c.pausedAtLeast(result, 2)
	c.between("elapsed", result.Delay+result.Elapsed, job.Duration/2, long)
	c.between("the time outside the pauses", result.unpaused, job.Duration, testTimeout)
	c.between("the lowest latency", result.Total.Min, latency, long)
	c.between("the clock at the last pause", result.pauses[len(result.pauses)-1].Elapsed, 1, job.Duration-1)
}

func slicedDeadline(c *check) {
	job := get(c.serve(answer(hello)).url, 1e12, 4)
	job.Deadline = 100 * time.Millisecond
	c.stopped(c.watch(job, load.Watch{Slice: func(load.SoFar) time.Duration { return 15 * time.Millisecond }}), load.StopDeadline)
}

// closers closes a server's connections from outside.
type closers struct {
	mutex sync.Mutex
	all   []func() error
}

func (l *closers) add(closer func() error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.all = append(l.all, closer)
}

func (l *closers) close() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, closer := range l.all {
		_ = closer() // It may be closed already.
	}
	l.all = nil
}

// A POST is never retried, so a closed connection that was used would fail it.
func (c *check) closeInEveryPause(s *server, job load.Job, open *closers) {
	job.Target.Method = http.MethodPost
	result := c.measureSliced(s, 1, job, 100*time.Millisecond, func() {
		open.close()
		c.pause(200 * time.Millisecond)
	})
	c.ended(result.Sample, ended{ok: job.Requests})
	c.equal("retries", result.Retries, 0)
	c.within("connections at the server", s.connections.Load(), int64(job.Concurrency)+1, job.Requests)
}

func closedInPause(c *check, w wire) {
	var open closers
	s, job := w.play(c, 200, 4, func(p *peer) {
		for open.add(p.conn.Close); p.next(); p.send(hello) {
			c.pause(10 * time.Millisecond)
		}
	})
	c.closeInEveryPause(s, job, &open)
}

func closedInPauseH2(c *check, w wire) {
	var open closers
	s, job := w.handle(c, 200, 4, func(s *server, writer http.ResponseWriter, r *http.Request) {
		open.add(r.Context().Value(connKey{}).(net.Conn).Close)
		c.helloAfter(10*time.Millisecond)(s, writer, r)
	})
	c.closeInEveryPause(s, job, &open)
}

// Each of two workers serves one connection until it closes, as in Apache's prefork.
func slicedSmallPool(c *check) {
	for name, shape := range map[string]load.Job{
		"count":    {Requests: 400},
		"duration": {Duration: 400 * time.Millisecond},
	} {
		c.sub(name, func(c *check) {
			workers := make(chan struct{}, 2)
			s := c.serve(func(p *peer) {
				workers <- struct{}{}
				defer func() { <-workers }()
				for p.next() {
					c.pause(time.Millisecond)
					p.send(hello)
				}
			})
			job := get(s.url, shape.Requests, 6)
			job.Duration = shape.Duration
			result := c.measureSliced(s, 1, job, 10*time.Millisecond, func() {})
			c.ended(result.Sample, ended{ok: max(shape.Requests, s.requests.Load())})
			c.equal("connections at the server", s.connections.Load(), 6)
		})
	}
}

func slicedSlowServer(c *check) {
	s, job := plain.handle(c, 100, 4, c.helloAfter(40*time.Millisecond))
	result := c.measureSliced(s, 1, job, 5*time.Millisecond, func() {})
	c.ended(result.Sample, ended{ok: 100})
	c.pausedAtLeast(result, 3)
}

// Requests that fell due during a pause would be late by its length.
func slicedRate(c *check) {
	const pause = 200 * time.Millisecond
	for _, keepalive := range []bool{true, false} {
		s := c.serve(answer(hello))
		job := get(s.url, 0, 4)
		job.Rate, job.Duration, job.Keepalive = 100, 400*time.Millisecond, keepalive
		result := c.measureSliced(s, 1, job, 95*time.Millisecond, c.sleeper(pause))
		c.ended(result.Sample, ended{ok: 40})
		c.pausedAtLeast(result, 2)
		c.between("elapsed", result.Elapsed, 390*time.Millisecond, testTimeout)
		c.between("the median", result.Total.Percentile(50), 1, pause/2)
		c.keptSchedule(result, job.Rate)
	}
}

// keptSchedule checks that each pause came after just those requests that were due by then.
func (c *check) keptSchedule(result sliced, rate float64) {
	c.Helper()
	for _, soFar := range result.pauses {
		due := int64(soFar.Elapsed.Seconds() * rate)
		c.within("requests before a pause", soFar.Finished, due, due+2)
	}
}

// Some request is always in flight, so every pause takes a drain.
func slicedOverlappingRate(c *check) {
	s, job := plain.handle(c, 1000, 100, c.helloAfter(20*time.Millisecond))
	job.Rate = 500
	result := c.measureSliced(s, 1, job, 250*time.Millisecond, c.sleeper(time.Millisecond))
	c.ended(result.Sample, ended{ok: 1000})
	c.pausedAtLeast(result, 2)
	c.keptSchedule(result, job.Rate)
}

// The server answers 400 a second of the 500 that fall due, and could catch up in each drain.
func slicedOverload(c *check) {
	const service = 2500 * time.Microsecond
	var worker sync.Mutex
	s, job := plain.handle(c, 400, 200, func(s *server, w http.ResponseWriter, r *http.Request) {
		worker.Lock()
		defer worker.Unlock()
		c.helloAfter(service)(s, w, r)
	})
	job.Rate = 500
	result := c.measureSliced(s, 1, job, 40*time.Millisecond, func() {})
	c.ended(result.Sample, ended{ok: 400})
	c.between("elapsed", result.Elapsed, 390*service, testTimeout)
	c.between("p90", result.Total.Percentile(90), 150*time.Millisecond, testTimeout)
}

// One reply waits for a request that is due only after the first slice.
func slicedRateWithStall(c *check) {
	const length = 500 * time.Millisecond
	var first atomic.Bool
	s, job := plain.handle(c, 500, 100, func(s *server, w http.ResponseWriter, r *http.Request) {
		if s.requests.Load() >= 240 && first.CompareAndSwap(false, true) {
			c.await(func() bool { return s.requests.Load() >= 450 })
		}
		c.helloAfter(20*time.Millisecond)(s, w, r)
	})
	job.Rate = 500
	result := c.measureSliced(s, 1, job, length, func() {})
	c.ended(result.Sample, ended{ok: 500})
	c.between("p75", result.Total.Percentile(75), 1, length/2)
	c.between("elapsed", result.Elapsed, 998*time.Millisecond, 998*time.Millisecond+length)
}

func cancelledInPause(c *check) {
	s := c.serve(answer(hello))
	ctx, cancel := context.WithCancel(c.Context())
	defer cancel()
	var sent int64
	_, err := c.engine.Run(ctx, get(s.url, 1e12, 4), load.Watch{Slice: func(soFar load.SoFar) time.Duration {
		if sent = soFar.Finished; sent > 0 {
			cancel()
			return 0
		}
		return 50 * time.Millisecond
	}})
	if !errors.Is(err, context.Canceled) {
		c.Errorf("Run: got %v, want it cancelled", err)
	}
	c.equal("requests at the server", s.requests.Load(), sent)
}

func slicedRefusals(c *check) {
	s := c.serve(answer(hello))
	thinking, windowed := get(s.url, 1, 1), get(s.url, 1, 1)
	thinking.Think, windowed.Interval = time.Millisecond, time.Second
	for _, job := range []load.Job{thinking, windowed} {
		if _, err := c.engine.Run(c.Context(), job, load.Watch{Slice: func(load.SoFar) time.Duration { return time.Second }}); err == nil {
			c.Errorf("a job with think %v and interval %v ran in slices", job.Think, job.Interval)
		}
	}
}
