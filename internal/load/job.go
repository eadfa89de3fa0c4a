// Package load takes one measurement: a Job goes in and a Sample comes out.
//
// A loop owns a share of the users. Its pacer decides when each request starts, and
// its counters record the result. A transport carries the requests: HTTP/1 on epoll
// under Linux, and otherwise the transport that protocol.go lists for the protocol.
package load

import (
	"cmp"
	"context"
	"time"
)

// Engine measures jobs.
type Engine interface {
	// Run returns an error only if it could not measure: failed requests are
	// part of the Sample. When ctx ends it stops at once, with ctx's error.
	Run(ctx context.Context, job Job, watch Watch) (Sample, error)
}

// Watch holds the callbacks of a running job. Its functions may be nil, and are
// never called at the same time or after Run returns.
type Watch struct {
	// Ready is called when all is prepared. The load starts as it returns nil.
	Ready func() error
	// Started is called as the measurement starts, which is after Ready and any ramp.
	Started func()
	// Progress is called a few times a second with the totals so far.
	Progress func(Progress)
	// Window is called as each interval ends, if the job has an Interval.
	Window func(Window)
	// Slice, if set, runs the job in slices, so that other jobs can take turns with it.
	// It is called on Run's goroutine before each slice, with no request in flight, and
	// returns for how long to start requests. Meanwhile the job's clock stands still
	// and its connections stay open. The job must be one that CanPause.
	// A slice is longer than was asked for if its replies do not come in while the users
	// wait, or if the server is behind a Rate. It may then last to the job's end.
	Slice func(SoFar) time.Duration
}

// SoFar is what a sliced job has done in its earlier slices.
type SoFar struct {
	// Finished counts the requests that have ended, and Elapsed is the job's own clock.
	Finished int64
	Elapsed  time.Duration
	// Mean and Max are latencies.
	Mean, Max time.Duration
}

// Job describes one measurement. It is plain data, so that it can be sent to a worker.
type Job struct {
	Target Target

	// At least one of Requests and Duration is set. The job ends at whichever comes first.
	Requests int64
	Duration time.Duration
	// Concurrency is the number of users, each with one request or page in flight. Streams,
	// if set, puts that many in the place of each, who share their connections.
	Concurrency, Streams int
	Keepalive            bool
	Protocol             Protocol
	// Rate, in requests per second, makes the load an open loop.
	Rate  float64
	Think time.Duration
	// Poisson makes the gaps of a Rate or the pauses of a Think random, with the same mean.
	Poisson bool
	// Ramp is the time in which the load rises, before the job's clock shows 0.
	Ramp time.Duration
	// SetupRate, if set, bounds the requests per second of the steps that are sent once.
	SetupRate float64

	// Timeout bounds one request or page. Deadline, if set, bounds the whole job.
	Timeout, Deadline time.Duration
	Interval          time.Duration

	// ConnectionsPerUser applies to a target with assets, or with steps or redirects at several origins.
	ConnectionsPerUser int
	Seed               int64

	// Part selects this machine's share. The zero value is the whole job.
	Part Part
}

// Part is every Count'th user and request of a job, starting at Index.
type Part struct {
	Index, Count int
}

// Of returns this part's share of total things.
func (p Part) Of(total int64) int64 {
	count := int64(max(p.Count, 1))
	share := total / count
	if int64(p.Index) < total%count {
		share++
	}
	return share
}

// global turns the number of a user or request in this part into its number in the whole job.
func (p Part) global(n int64) int64 { return n*int64(max(p.Count, 1)) + int64(p.Index) }

// Connections returns the maximum number of connections that the job's part holds at once.
func (j *Job) Connections() int { return j.groups() * j.connectionsPerUser() }

// groups counts the part's sets of users who share their connections.
func (j *Job) groups() int { return int(j.Part.Of(int64(j.Concurrency))) }

// Users counts the part's users.
func (j *Job) Users() int { return j.groups() * max(j.Streams, 1) }

func (j *Job) allUsers() int { return j.Concurrency * max(j.Streams, 1) }

func (j *Job) connectionsPerUser() int {
	wanted := len(j.Target.Assets)
	if t := &j.Target; t.InOrder || len(t.Origins) > 0 {
		wanted = max(wanted, countOrigins(t.urls(), t.Origins))
	}
	return cmp.Or(j.multiplexedOrigins(), max(1, min(j.ConnectionsPerUser, wanted)))
}

// IsOpenLoop reports whether a schedule starts the requests, however soon the replies come.
func (j *Job) IsOpenLoop() bool { return j.Rate > 0 || j.Target.Replay != nil }

// CanPause reports whether the job can run in slices. Each of these needs a clock that does not stop.
func (j *Job) CanPause() bool {
	return j.Think == 0 && j.Interval == 0 && j.Ramp == 0 && !j.Poisson && j.Target.Replay == nil
}

// HasPrelude reports whether the job sends requests before its measurement starts.
func (j *Job) HasPrelude() bool { return j.Ramp > 0 || j.Target.countSteps(true) > 0 }

// multiplexedOrigins counts the origins of a job that has several requests in flight on
// one connection to each. It is 0 for any other job.
func (j *Job) multiplexedOrigins() int {
	if j.Streams > 1 {
		return countOrigins(j.Target.urls(), j.Target.Assets, j.Target.Origins)
	}
	if !protocols[j.Protocol].multiplexed || !j.Keepalive || len(j.Target.Assets) == 0 {
		return 0
	}
	if origins := countOrigins(j.Target.URLs, j.Target.Assets); origins <= max(1, j.ConnectionsPerUser) {
		return origins
	}
	return 0
}

// MaxPerSecond returns the requests that a rate, a think time or a log allows the
// job's part, counting each asset and step but no redirect.
func (j *Job) MaxPerSecond() (rate float64, paced bool) {
	each := float64(j.Target.Exchanges())
	switch replay := j.Target.Replay; {
	case replay != nil:
		return float64(replay.Peak) * replay.Speed / float64(max(j.Part.Count, 1)), true
	case j.Rate > 0:
		return each * j.Rate / float64(max(j.Part.Count, 1)), true
	case j.Think > 0:
		return each * float64(j.Users()) / j.Think.Seconds(), true
	}
	return 0, false
}
