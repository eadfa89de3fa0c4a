package load

import (
	"strconv"
	"time"

	"benchmatrix/internal/human"
)

const (
	// A server can fail in endless ways, and memory has to stay flat.
	maxReasons    = 32
	maxFailedURLs = 1000
	maxWrongSizes = 3

	statusCodes = 1000
)

// counters holds one loop's counts and histograms. A good reply allocates nothing.
type counters struct {
	tally Tally
	// timed has the times of good replies, and other those that go in OtherTimes.
	timed, other phases
	connect, lag recorder
	statuses     [statusCodes]int64
	failures     map[Failure]int64
	// wrongStatuses and wrongSizes are caches, so that a repeated failure allocates nothing.
	wrongStatuses map[int]*Failure
	wrongSizes    map[int64]*Failure

	// kinds has an element for each of the script's.
	kinds []kindCounters

	// These and kinds cover the job, and are not reset with a window. first and lastBegan are when
	// requests started, last is when one ended, and lastGood when a good one did.
	finished, good                   int64
	first, lastBegan, last, lastGood instant
}

// phases records the times of requests.
type phases struct {
	total, processing, waiting recorder
}

func (p *phases) record(u *user) {
	total := u.end - u.scheduled - u.outage
	p.total.record(total, 1)
	p.processing.record(total-u.connect, 1)
	if u.failure == nil || u.wait > 0 {
		p.waiting.record(u.wait-u.outage, 1)
	}
}

// kindCounters counts the exchanges of one RequestTally.
type kindCounters struct {
	tally        Tally
	timed, other recorder
}

func (k *kindCounters) count(took, outage time.Duration, bytes int64, failure *Failure) {
	if failure == nil && outage == 0 {
		k.timed.record(took, 1)
	} else {
		k.other.record(took-outage, 1)
	}
	if failure != nil {
		k.tally.countFailed(failure.Fault, 1)
		return
	}
	k.tally.OK++
	k.tally.Bytes += bytes
}

// takeKinds returns the tallies of the script's kinds.
func (c *counters) takeKinds(s *script) []RequestTally {
	var tallies []RequestTally
	for i := range c.kinds {
		k := &c.kinds[i]
		k.tally.Total, k.tally.Other.Total = k.timed.take(), k.other.take()
		tallies = append(tallies, RequestTally{Name: s.kinds[i], Once: s.isSetup, Tally: k.tally})
	}
	return tallies
}

func newCounters(kinds int) counters {
	return counters{
		failures: map[Failure]int64{}, wrongStatuses: map[int]*Failure{}, wrongSizes: map[int64]*Failure{},
		kinds: make([]kindCounters, kinds), first: never,
	}
}

func (c *counters) wrongStatus(status int) *Failure {
	if c.wrongStatuses[status] == nil {
		c.wrongStatuses[status] = &Failure{Fault: FaultStatus, Status: status, Reason: "status " + strconv.Itoa(status)}
	}
	return c.wrongStatuses[status]
}

func (c *counters) wrongSize(got, want int64) *Failure {
	if c.wrongSizes[got] == nil {
		if len(c.wrongSizes) >= maxWrongSizes {
			return otherWrongSize
		}
		c.wrongSizes[got] = newFailure(FaultBody, "body of "+human.Plural(got, "byte")+", not "+human.Count(want))
	}
	return c.wrongSizes[got]
}

func (c *counters) connected(took time.Duration) {
	c.tally.Connections++
	c.connect.record(took, 1)
}

// complete counts the user's request or page.
func (c *counters) complete(u *user) {
	c.last = max(c.last, u.end)
	c.tally.BusySeconds += float64(u.end-u.began) / float64(time.Second)
	if u.failure == nil && u.outage == 0 {
		c.timed.record(u)
	} else {
		c.other.record(u)
	}
	if u.failure != nil {
		c.fail(u.failure, u.failedStep, 1)
		return
	}
	c.finished++
	c.good++
	c.tally.OK++
	c.tally.Bytes += u.bytes
	c.lastGood = max(c.lastGood, u.end)
}

// overdue counts requests whose time ran out before a user was free to send them.
func (c *counters) overdue(n int64, timeout time.Duration) {
	c.other.total.record(timeout, n)
	c.other.processing.record(timeout, n)
	c.tally.Queued += n
	c.fail(queueTimedOut, "", n)
}

func (c *counters) paced(lag time.Duration, queued bool) {
	c.lag.record(lag, 1)
	if queued {
		c.tally.Queued++
	}
}

func (c *counters) fail(f *Failure, step string, n int64) {
	c.finished += n
	c.tally.countFailed(f.Fault, n)
	key := *f
	key.Step = step
	if len(c.failures) >= maxReasons && c.failures[key] == 0 {
		key = Failure{Fault: f.Fault, Reason: "for other reasons"}
	}
	c.failures[key] += n
}

func (t *Tally) countFailed(fault Fault, n int64) {
	switch fault {
	case FaultStatus, FaultRedirect:
		t.BadStatus += n
	case FaultBody, FaultContent:
		t.BadBody += n
	case FaultTimeout:
		t.Timeouts += n
	default:
		t.ConnErrors += n
	}
}

func (c *counters) failedURL(name string) {
	if c.tally.FailedURLs == nil {
		c.tally.FailedURLs = map[string]int64{}
	}
	if len(c.tally.FailedURLs) < maxFailedURLs || c.tally.FailedURLs[name] > 0 {
		c.tally.FailedURLs[name]++
	}
}

// take returns the tally so far and starts a new one.
func (c *counters) take() Tally {
	t := c.tally
	t.Total, t.Processing, t.Waiting = c.timed.total.take(), c.timed.processing.take(), c.timed.waiting.take()
	t.Other = OtherTimes{c.other.total.take(), c.other.processing.take(), c.other.waiting.take()}
	t.Connect, t.Lag = c.connect.take(), c.lag.take()
	t.Failures = listFailures(c.failures)
	for code, n := range c.statuses {
		if n > 0 {
			t.Statuses = addCounts(t.Statuses, map[int]int64{code: n})
		}
	}
	c.tally, c.statuses = Tally{}, [statusCodes]int64{}
	clear(c.failures)
	return t
}
