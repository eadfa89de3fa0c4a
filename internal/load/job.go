// Package load takes one measurement: a Job goes in and a Sample comes out.
//
// A loop owns a share of the users. Its pacer decides when each request starts, and
// its counters record the result. A transport carries the requests: HTTP/1 on epoll
// under Linux, and otherwise the transport that protocol.go lists for the protocol.
package load

import (
	"cmp"
	"context"
	"slices"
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
	// Progress is called a few times a second with the totals so far.
	Progress func(finished, good int64)
	// Window is called as each interval ends, if the job has an Interval.
	Window func(Window)
	// Slice, if set, runs the job in slices, so that other jobs can take turns with it.
	// It is called on Run's goroutine before each slice, with no request in flight, and
	// returns for how long to start requests. Meanwhile the job's clock stands still
	// and its connections stay open. The job must have no Think and no Interval.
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
	// Concurrency is the number of users, each with one request or page in flight.
	Concurrency int
	Keepalive   bool
	Protocol    Protocol
	// Rate, in requests per second, makes the load an open loop.
	Rate  float64
	Think time.Duration

	// Timeout bounds one request or page. Deadline, if set, bounds the whole job.
	Timeout, Deadline time.Duration
	Interval          time.Duration

	// ConnectionsPerUser applies to a target with assets.
	ConnectionsPerUser int
	Seed               int64

	// Part selects this machine's share. The zero value is the whole job.
	Part Part
}

// Part is every Count'th user and request of a job, starting at Index.
type Part struct {
	Index, Count int
}

// Target is what a job asks for and what it takes as a good reply.
type Target struct {
	// URLs are absolute and escaped. Each request draws one.
	URLs []string
	// Assets are fetched after the URL, and count as one request with it.
	Assets []string

	// Method is GET if empty.
	Method  string
	Headers []Header
	Body    []byte

	// Size, if not nil, is the length of a good body.
	Size *int64
	// ExpectStatus is empty for "any 2xx".
	ExpectStatus []int
	ExpectBody   []byte

	// ConnectTo is "HOST:PORT" or "unix:PATH", dialled in place of the URL's host.
	ConnectTo string
	// Proxy is the URL of an HTTP proxy.
	Proxy string
	TLS   TLS

	// Addresses maps each "HOST:PORT" to dial to its "IP:PORT". An engine looks up
	// no names, so only a host that is an IP address may be left out.
	Addresses map[string]string
}

// Header is one header field of a request.
type Header struct {
	Name, Value string
}

// TLS configures https URLs.
type TLS struct {
	CAPEM, CertPEM, KeyPEM string
	ServerName             string
	Insecure, Resume       bool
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
func (j *Job) Connections() int { return j.users() * j.connectionsPerUser() }

func (j *Job) users() int { return int(j.Part.Of(int64(j.Concurrency))) }

func (j *Job) connectionsPerUser() int {
	return cmp.Or(j.multiplexedOrigins(), max(1, min(j.ConnectionsPerUser, len(j.Target.Assets))))
}

// multiplexedOrigins counts the origins of a page that is fetched over one
// multiplexed connection to each. It is 0 for any other job.
func (j *Job) multiplexedOrigins() int {
	if !protocols[j.Protocol].multiplexed || !j.Keepalive || len(j.Target.Assets) == 0 {
		return 0
	}
	origins := map[string]bool{}
	for _, text := range slices.Concat(j.Target.URLs, j.Target.Assets) {
		if u, err := parseURL(text); err == nil {
			origins[originOf(u)] = true
		}
	}
	if len(origins) > max(1, j.ConnectionsPerUser) {
		return 0
	}
	return len(origins)
}

// MaxPerSecond returns the requests that a rate or a think time allows the
// job's part, counting each of a page's assets.
func (j *Job) MaxPerSecond() (rate float64, paced bool) {
	each := float64(1 + len(j.Target.Assets))
	switch {
	case j.Rate > 0:
		return each * j.Rate / float64(max(j.Part.Count, 1)), true
	case j.Think > 0:
		return each * float64(j.users()) / j.Think.Seconds(), true
	}
	return 0, false
}
