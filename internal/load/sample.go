package load

import (
	"cmp"
	"crypto/tls"
	"maps"
	"slices"
	"time"
)

// Sample is what one measurement found.
type Sample struct {
	Tally
	// Elapsed is the time that the good replies are divided by for a rate. See run.span.
	Elapsed time.Duration `json:"elapsed_ns"`
	// Delay is the time from the job's start to its first attempt.
	Delay time.Duration `json:"delay_ns,omitempty"`
	// Stop says why the job ended early, or is empty.
	Stop Stop `json:"stop,omitempty"`
	// Address is what was dialled for the first URL, and Software the Server
	// header of a reply.
	Address  string `json:"address,omitempty"`
	Software string `json:"software,omitempty"`
	// TLS is what a handshake agreed on, or zero.
	TLS Negotiated `json:"tls,omitzero"`
	// CPU is the share, from 0 to 1, of its usable cores that the process took.
	CPU float64 `json:"cpu"`
	// Requests splits the requests that were sent by their kind, if there are several.
	Requests []RequestTally `json:"requests,omitempty"`
}

// Negotiated has the numbers of a TLS version, a cipher suite and a key exchange group, which is 0 if there was none.
type Negotiated struct {
	Version uint16      `json:"version"`
	Cipher  uint16      `json:"cipher"`
	Group   tls.CurveID `json:"group,omitempty"`
}

// RequestTally counts one request of a mix, one step, or the requests for one path. It has
// the counts of how they ended, Bytes, Total and Other.Total.
type RequestTally struct {
	// Name is empty for all paths that have no tally of their own.
	Name string `json:"name"`
	// Once says that it is a step from before the measurement.
	Once bool `json:"once,omitempty"`
	Tally
}

// Merge adds the tallies of other to those of s. Like Add, it changes nothing that s held before.
func (s *Sample) Merge(other *Sample) {
	s.Add(&other.Tally)
	s.TLS = cmp.Or(s.TLS, other.TLS)
	s.Requests = mergeRequests(slices.Concat(s.Requests, other.Requests))
}

// mergeRequests adds up the tallies of each name, and keeps the order.
func mergeRequests(all []RequestTally) (merged []RequestTally) {
	for _, r := range all {
		if i := slices.IndexFunc(merged, func(known RequestTally) bool { return known.Name == r.Name }); i >= 0 {
			merged[i].Add(&r.Tally)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

// Stop is a reason to end a job before its work is done.
type Stop string

// The reasons to stop.
const (
	StopDeadline Stop = "deadline"
	// StopNoAnswer follows 1,000 attempts in a row, or two timeouts' time, with no answer.
	StopNoAnswer Stop = "no_answer"
	// StopClientLimit follows a failure that was the client's own.
	StopClientLimit Stop = "client_limit"
	// StopSetup follows a failed step before the measurement. The tally has only those failures.
	StopSetup Stop = "setup"
)

// Window is one interval of a measurement. The windows add up to its Tally.
type Window struct {
	Tally
	Start  time.Duration `json:"start_ns"`
	Length time.Duration `json:"length_ns"`
}

// Tally counts requests. A page with its assets is one request.
type Tally struct {
	OK          int64 `json:"ok"`
	BadStatus   int64 `json:"bad_status"`
	BadBody     int64 `json:"bad_body"`
	Timeouts    int64 `json:"timeouts"`
	ConnErrors  int64 `json:"conn_errors"`
	Connections int64 `json:"connections"`
	Retries     int64 `json:"retries"`
	Bytes       int64 `json:"bytes"`

	// Resumed counts the connections whose TLS handshake resumed a session.
	Resumed int64 `json:"resumed,omitempty"`

	// BusySeconds is the time that all requests together spent in flight.
	BusySeconds float64 `json:"busy_s"`

	// Total, Processing and Waiting cover good replies, and Connect the connections that were
	// established. Release 1 had no Other, and put timeouts in Total and Processing.
	Total      Distribution `json:"total"`
	Connect    Distribution `json:"connect"`
	Processing Distribution `json:"processing"`
	Waiting    Distribution `json:"waiting"`
	Other      OtherTimes   `json:"other,omitzero"`

	// EarlyReplies counts the replies that were complete before their request's body had been sent.
	EarlyReplies int64 `json:"early_replies,omitempty"`

	// Lag is how late requests started under a rate although a user was free.
	// Queued counts those that had to wait for a free user.
	Lag    Distribution `json:"lag,omitzero"`
	Queued int64        `json:"queued,omitempty"`

	// StreamLimit is the server's limit of streams on a connection, if requests had to wait for it.
	StreamLimit int64 `json:"stream_limit,omitempty"`

	// Statuses counts complete replies by status code.
	Statuses map[int]int64 `json:"statuses,omitempty"`
	// Failures has the most frequent first. Their counts add up to Failed.
	Failures []Failure `json:"failures,omitempty"`
	// FailedURLs is kept for targets with several URLs. It holds no passwords.
	FailedURLs map[string]int64 `json:"failed_urls,omitempty"`
	// Location is that of a redirect which failed its request because redirects are not followed.
	Location string `json:"location,omitempty"`
}

// Failed returns the number of requests that got no good reply.
func (t *Tally) Failed() int64 { return t.BadStatus + t.BadBody + t.Timeouts + t.ConnErrors }

// Sent returns the number of requests attempted.
func (t *Tally) Sent() int64 { return t.OK + t.Failed() }

// Faults returns the number of requests that failed with any of the faults.
func (t *Tally) Faults(faults ...Fault) int64 {
	var n int64
	for _, failure := range t.Failures {
		if slices.Contains(faults, failure.Fault) {
			n += failure.Count
		}
	}
	return n
}

// Add merges other into t exactly. It changes no map or slice that t held
// before, so tallies may be copied by value.
func (t *Tally) Add(other *Tally) {
	t.OK += other.OK
	t.BadStatus += other.BadStatus
	t.BadBody += other.BadBody
	t.Timeouts += other.Timeouts
	t.ConnErrors += other.ConnErrors
	t.Connections += other.Connections
	t.Resumed += other.Resumed
	t.Retries += other.Retries
	t.Bytes += other.Bytes
	t.BusySeconds += other.BusySeconds
	t.Queued += other.Queued
	t.StreamLimit = cmp.Or(t.StreamLimit, other.StreamLimit)
	t.Total.add(&other.Total)
	t.Connect.add(&other.Connect)
	t.Processing.add(&other.Processing)
	t.Waiting.add(&other.Waiting)
	t.Other.Total.add(&other.Other.Total)
	t.Other.Processing.add(&other.Other.Processing)
	t.Other.Waiting.add(&other.Other.Waiting)
	t.EarlyReplies += other.EarlyReplies
	t.Lag.add(&other.Lag)
	t.Location = cmp.Or(t.Location, other.Location)
	t.Statuses = addCounts(t.Statuses, other.Statuses)
	t.FailedURLs = addCounts(t.FailedURLs, other.FailedURLs)

	t.Failures = mergeFailures(slices.Concat(t.Failures, other.Failures))
}

func addCounts[K comparable](a, b map[K]int64) map[K]int64 {
	if len(b) == 0 {
		return a
	}
	sum := maps.Clone(b)
	for key, n := range a {
		sum[key] += n
	}
	return sum
}

// mergeFailures adds up the counts of equal failures, and puts the most frequent first.
func mergeFailures(failures []Failure) []Failure {
	counts := map[Failure]int64{}
	for _, f := range failures {
		count := f.Count
		f.Count = 0
		counts[f] += count
	}
	return listFailures(counts)
}

func listFailures(counts map[Failure]int64) []Failure {
	var list []Failure
	for f, count := range counts {
		f.Count = count
		list = append(list, f)
	}
	slices.SortFunc(list, func(a, b Failure) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Step, b.Step))
	})
	return list
}

// Redact passes the tally's outside text through hide: its URLs, and what its
// failures quote. Copies of the tally are not changed.
func (t *Tally) Redact(hide func(string) string) {
	failures := slices.Clone(t.Failures)
	for i := range failures {
		failures[i].redact(hide)
	}
	t.Failures, t.Location = mergeFailures(failures), hide(t.Location)
	if len(t.FailedURLs) == 0 {
		return
	}
	urls := map[string]int64{}
	for url, count := range t.FailedURLs {
		urls[hide(url)] += count
	}
	t.FailedURLs = urls
}

// Redact is that of the Tally, and also covers the names of the requests, which may be paths.
func (s *Sample) Redact(hide func(string) string) {
	s.Tally.Redact(hide)
	requests := slices.Clone(s.Requests)
	for i := range requests {
		requests[i].Name = hide(requests[i].Name)
	}
	s.Requests = mergeRequests(requests)
}

// onlyFailures makes the sample of a job that stopped before its measurement.
func (s *Sample) onlyFailures(stop Stop) Sample {
	t := &s.Tally
	failures := Tally{
		BadStatus: t.BadStatus, BadBody: t.BadBody, Timeouts: t.Timeouts, ConnErrors: t.ConnErrors,
		Other: t.Other, Failures: t.Failures, FailedURLs: t.FailedURLs, Location: t.Location,
	}
	return Sample{Tally: failures, Stop: stop, Address: s.Address, Software: s.Software, Requests: s.Requests}
}
