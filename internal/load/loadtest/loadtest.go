// Package loadtest is the one suite that every load.Engine must pass.
//
// Its servers listen on loopback, and their own counts are the truth. It asserts
// counts and lower bounds of time, so that a busy machine cannot fail it.
package loadtest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"benchmatrix/internal/load"
)

// testTimeout bounds whatever should take no time at all.
const testTimeout = 30 * time.Second

type test struct {
	name string
	run  func(*check)
}

// Run tests engine in parallel subtests of t, but for the tests and the wires that except names.
func Run(t *testing.T, engine load.Engine, except ...string) {
	t.Helper()
	run(t, engine, slices.Concat(shapeTests, figureTests, stopTests, countTests, replyTests, reuseTests,
		requestTests, routeTests, tlsTests, h2Tests, h3Tests, pageTests, valueTests, stepTests, redirectTests, codingTests, replayTests, arrivalTests), except...)
}

// RunSliced is the part of the suite for an engine that honours Watch.Slice.
func RunSliced(t *testing.T, engine load.Engine, except ...string) {
	t.Helper()
	run(t, engine, sliceTests, except...)
}

func run(t *testing.T, engine load.Engine, tests []test, except ...string) {
	t.Helper()
	for _, test := range tests {
		if slices.Contains(except, test.name) {
			continue
		}
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			test.run(&check{t, engine, except})
		})
	}
}

// check is a test of one engine.
type check struct {
	*testing.T
	engine load.Engine
	except []string
}

func (c *check) sub(name string, run func(*check)) {
	c.Run(name, func(t *testing.T) { run(&check{t, c.engine, c.except}) })
}

// get returns a plain keep-alive job.
func get(url string, requests int64, concurrency int) load.Job {
	return load.Job{
		Target:   load.Target{URLs: []string{url}},
		Requests: requests, Concurrency: concurrency, Keepalive: true,
		Protocol: load.HTTP11, Timeout: testTimeout, ConnectionsPerUser: 6, Seed: 1,
	}
}

func (c *check) measure(job load.Job) *load.Sample {
	c.Helper()
	return c.watch(job, load.Watch{})
}

// watch runs a job and checks what must hold for every sample.
func (c *check) watch(job load.Job, watch load.Watch) *load.Sample {
	c.Helper()
	ctx, cancel := context.WithTimeout(c.Context(), 4*testTimeout)
	defer cancel()
	start := time.Now()
	sample, err := c.engine.Run(ctx, job, watch)
	if err != nil {
		c.Fatalf("Run: %v", err)
	}
	c.between("elapsed", sample.Elapsed, 0, time.Since(start)+lastGap(&job))
	for _, r := range sample.Requests {
		c.equal("timed requests of "+r.Name, r.Total.Count+r.Other.Total.Count, r.Sent())
	}
	c.consistent(&sample.Tally)
	return &sample
}

// lastGap returns the time that a paced job's last request takes up, until the next would be due.
func lastGap(job *load.Job) time.Duration {
	if replay := job.Target.Replay; replay != nil {
		return replay.AtSpeed(time.Second)
	} else if job.Poisson {
		return testTimeout
	} else if job.Rate > 0 {
		return time.Duration(float64(max(job.Part.Count, 1)) * float64(time.Second) / job.Rate)
	}
	return job.Think / time.Duration(job.Concurrency)
}

func (c *check) consistent(tally *load.Tally) {
	c.Helper()
	var failures, inBuckets int64
	for _, failure := range tally.Failures {
		failures += failure.Count
		if failure.Fault == load.FaultStatus {
			c.same("the reason of a status", failure.Reason, fmt.Sprint("status ", failure.Status))
		}
	}
	for _, bucket := range tally.Total.Buckets {
		inBuckets += bucket[1]
	}
	c.equal("failures with a reason", failures, tally.Failed())
	c.equal("bad bodies", tally.Faults(load.FaultBody, load.FaultContent), tally.BadBody)
	c.equal("timed requests", tally.Total.Count+tally.Other.Total.Count, tally.Sent())
	c.equal("requests in the histogram", inBuckets, tally.Total.Count)
	c.equal("timed connects", tally.Connect.Count, tally.Connections)
}

// ended is how the requests of a job ended.
type ended struct {
	ok, badStatus, badBody, timeouts, connErrors int64
}

func (c *check) ended(sample *load.Sample, want ended) {
	c.Helper()
	got := ended{sample.OK, sample.BadStatus, sample.BadBody, sample.Timeouts, sample.ConnErrors}
	if got != want {
		c.Errorf("requests ended as %+v, want %+v; stop %q, failures %+v", got, want, sample.Stop, sample.Failures)
	}
}

// failedWith checks that there were failures, all of one fault and with words in their reason.
func (c *check) failedWith(sample *load.Sample, fault load.Fault, words string) {
	c.Helper()
	differs := func(f load.Failure) bool { return f.Fault != fault || !strings.Contains(f.Reason, words) }
	if len(sample.Failures) == 0 || slices.ContainsFunc(sample.Failures, differs) {
		c.Errorf("failures are %+v, want only %q with %q", sample.Failures, fault, words)
	}
}

func (c *check) stopped(sample *load.Sample, want load.Stop) {
	c.Helper()
	c.same("the reason to stop", string(sample.Stop), string(want))
}

func (c *check) equal(what string, got, want int64) {
	c.Helper()
	if got != want {
		c.Errorf("%s: got %d, want %d", what, got, want)
	}
}

func (c *check) within(what string, got, low, high int64) {
	c.Helper()
	if got < low || got > high {
		c.Errorf("%s: got %d, want %d to %d", what, got, low, high)
	}
}

func (c *check) between(what string, got, low, high time.Duration) {
	c.Helper()
	if got < low || got > high {
		c.Errorf("%s: got %v, want %v to %v", what, got, low, high)
	}
}

func (c *check) same(what, got, want string) {
	c.Helper()
	if got != want {
		c.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func (c *check) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// await reports whether the condition came to hold within testTimeout, and before the test ended.
func (c *check) await(condition func() bool) bool {
	for start := time.Now(); !condition(); time.Sleep(time.Millisecond) {
		if time.Since(start) > testTimeout || c.Context().Err() != nil {
			return false
		}
	}
	return true
}

// pause sleeps, but not past the end of the test.
func (c *check) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-c.Context().Done():
	}
}
