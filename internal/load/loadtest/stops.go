package loadtest

import (
	"context"
	"errors"
	"net/http"
	"time"

	"benchmatrix/internal/load"
)

var stopTests = []test{
	{"timeouts", over(allWires, timeouts)},
	{"a trickle does not put off the timeout", trickle},
	{"every connection refused", over(allWires, refused)},
	{"gives up after 1,000 attempts", givesUpByCount},
	{"gives up after two timeouts", givesUpByTime},
	{"error pages are answers", errorPagesAreAnswers},
	{"deadline", over(allWires, deadline)},
	{"cancellation", over(allWires, cancellation)},
	{"cancellation in a pause", cancellationInPause},
}

func timeouts(c *check, w wire) {
	_, job := w.handle(c, 2, 2, func(s *server, w http.ResponseWriter, r *http.Request) {
		if s.requests.Load() == 1 {
			flush(w)
		}
		<-r.Context().Done()
	})
	job.Timeout = 150 * time.Millisecond
	sample := c.measure(job)
	c.ended(sample, ended{timeouts: 2})
	c.failedWith(sample, load.FaultTimeout, "timed out")
	c.between("the least latency", latency(sample, 0), job.Timeout, testTimeout)
}

func trickle(c *check) {
	s := c.serve(func(p *peer) {
		answerOnce(okLine + "\r\n")(p)
		for err := error(nil); err == nil; c.pause(time.Millisecond) {
			_, err = p.conn.Write([]byte("x"))
		}
	})
	job := get(s.url, 1, 1)
	job.Timeout = 150 * time.Millisecond
	c.ended(c.measure(job), ended{timeouts: 1})
}

func refused(c *check, w wire) {
	dead := c.deadAddress
	if w == h3 {
		dead = c.deadUDPAddress
	}
	job := get(w.scheme()+"://"+dead(), 50, 5)
	job.Protocol = w.protocol
	sample := c.measure(job)
	c.ended(sample, ended{connErrors: 50})
	c.failedWith(sample, load.FaultRefused, "refused")
	c.equal("connections", sample.Connections, 0)
}

func givesUpByCount(c *check) {
	sample := c.measure(get("http://"+c.deadAddress(), 100_000, 4))
	c.stopped(sample, load.StopNoAnswer)
	c.within("attempts", sample.ConnErrors, 1000, 10_000)
}

func givesUpByTime(c *check) {
	job := get(c.serve(silence).url, 900, 2)
	job.Timeout = 100 * time.Millisecond
	sample := c.measure(job)
	c.stopped(sample, load.StopNoAnswer)
	c.within("timeouts", sample.Timeouts, 2, 100)
	c.between("elapsed", sample.Elapsed, 2*job.Timeout, testTimeout)
}

func errorPagesAreAnswers(c *check) {
	sample := c.measure(get(c.serve(answer(sized(503, "busy"))).url, 1200, 2))
	c.ended(sample, ended{badStatus: 1200})
	c.stopped(sample, "")
	c.failedWith(sample, load.FaultStatus, "503")
	c.equal("bytes", sample.Bytes, 0)
}

func hang(_ *server, _ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func deadline(c *check, w wire) {
	_, job := w.handle(c, 100, 3, hang)
	job.Deadline = time.Second
	sample := c.measure(job)
	c.stopped(sample, load.StopDeadline)
	c.ended(sample, ended{timeouts: 3})
	c.between("elapsed", sample.Elapsed, job.Deadline/10, testTimeout/2)
}

func cancellation(c *check, w wire) {
	s, job := w.handle(c, 100, 3, func(s *server, w http.ResponseWriter, r *http.Request) {
		hang(s, w, r)
		s.note("closed")
	})
	c.cancelWhen(job, func() bool { return s.requests.Load() == 3 })
	c.await(func() bool { return s.noted()["closed"] == 3 })
	c.noted(s, map[string]int64{"closed": 3})
	c.saw(s, 3, 3)
}

func cancellationInPause(c *check) {
	s := c.serve(answer(hello))
	job := get(s.url, 100, 1)
	job.Think = time.Hour
	c.cancelWhen(job, func() bool { return s.requests.Load() == 1 })
	job.Think, job.Rate = 0, 0.001
	c.cancelWhen(job, func() bool { return s.requests.Load() == 2 })
}

func (c *check) cancelWhen(job load.Job, condition func() bool) {
	c.Helper()
	ctx, cancel := context.WithCancel(c.Context())
	go func() {
		c.await(condition)
		cancel()
	}()
	start := time.Now()
	if _, err := c.engine.Run(ctx, job, load.Watch{}); !errors.Is(err, context.Canceled) {
		c.Errorf("Run returned the error %v, want the context's", err)
	}
	c.between("the time to stop", time.Since(start), 0, testTimeout/2)
}
