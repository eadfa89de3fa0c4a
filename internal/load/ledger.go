package load

import (
	"slices"
	"strconv"
	"time"

	"benchmatrix/internal/human"
)

const (
	// A server can fail in endless ways, and memory has to stay flat.
	maxReasons    = 32
	maxFailedURLs = 1000
	statusCodes   = 1000
)

// ledger does one loop's counting. A good reply allocates nothing.
type ledger struct {
	tally                                    Tally
	total, connect, processing, waiting, lag recorder
	statuses                                 [statusCodes]int64
	failures                                 map[problem]int64
	wrongSizes                               map[int64]problem

	// These four run on when a window is taken.
	finished, good int64
	first, last    instant
}

var statusReasons = func() (reasons [statusCodes]string) {
	for code := range reasons {
		reasons[code] = "status " + strconv.Itoa(code)
	}
	return reasons
}()

// judge returns what is wrong with a reply, if anything is.
func (g *ledger) judge(fetched *resource, r *reply) problem {
	if r.problem.failed() {
		return r.problem
	}
	if r.status < 0 || r.status >= statusCodes {
		return problem{FaultMalformed, "malformed reply: the status code does not have three digits"}
	}
	g.statuses[r.status]++
	expected := r.status/100 == 2
	if len(fetched.statuses) > 0 {
		expected = slices.Contains(fetched.statuses, r.status)
	}
	size := r.bytes
	if fetched.isHead {
		size = r.declared
	}
	switch {
	case !expected:
		return problem{FaultStatus, statusReasons[r.status]}
	case fetched.size != nil && size >= 0 && size != *fetched.size:
		return g.wrongSize(size, *fetched.size)
	case fetched.text != nil && !r.found:
		return missingText
	}
	return problem{}
}

func (g *ledger) wrongSize(got, want int64) problem {
	if known, ok := g.wrongSizes[got]; ok {
		return known
	}
	if len(g.wrongSizes) >= 3 {
		return problem{FaultBody, "body of another wrong size"}
	}
	if g.wrongSizes == nil {
		g.wrongSizes = map[int64]problem{}
	}
	g.wrongSizes[got] = problem{FaultBody, "body of " + human.Plural(got, "byte") + ", not " + human.Count(want)}
	return g.wrongSizes[got]
}

func (g *ledger) connected(took time.Duration) {
	g.tally.Connections++
	g.connect.record(took, 1)
}

// complete counts the user's request or page.
func (g *ledger) complete(u *user) {
	g.last = max(g.last, u.end)
	g.tally.BusySeconds += float64(u.end-u.began) / float64(time.Second)
	if !u.problem.failed() || u.problem.fault == FaultTimeout {
		g.total.record(u.end-u.scheduled, 1)
		g.processing.record(u.end-u.scheduled-u.connect, 1)
	}
	if u.problem.failed() {
		g.fail(u.problem, 1)
		return
	}
	g.finished++
	g.good++
	g.tally.OK++
	g.tally.Bytes += u.bytes
	g.waiting.record(u.wait, 1)
}

// overdue counts requests whose time ran out before a user was free to send them.
func (g *ledger) overdue(n int64, timeout time.Duration) {
	g.total.record(timeout, n)
	g.processing.record(timeout, n)
	g.tally.Queued += n
	g.fail(overdue, n)
}

func (g *ledger) paced(lag time.Duration, queued bool) {
	g.lag.record(lag, 1)
	if queued {
		g.tally.Queued++
	}
}

func (g *ledger) fail(p problem, n int64) {
	g.finished += n
	switch p.fault {
	case FaultStatus:
		g.tally.BadStatus += n
	case FaultBody:
		g.tally.BadBody += n
	case FaultTimeout:
		g.tally.Timeouts += n
	default:
		g.tally.ConnErrors += n
	}
	if g.failures == nil {
		g.failures = map[problem]int64{}
	}
	if len(g.failures) >= maxReasons && g.failures[p] == 0 {
		p.reason = "for other reasons"
	}
	g.failures[p] += n
}

func (g *ledger) failedURL(name string) {
	if g.tally.FailedURLs == nil {
		g.tally.FailedURLs = map[string]int64{}
	}
	if len(g.tally.FailedURLs) < maxFailedURLs || g.tally.FailedURLs[name] > 0 {
		g.tally.FailedURLs[name]++
	}
}

// take returns the tally so far and starts a new one.
func (g *ledger) take() Tally {
	t := g.tally
	t.Total, t.Connect, t.Processing = g.total.take(), g.connect.take(), g.processing.take()
	t.Waiting, t.Lag = g.waiting.take(), g.lag.take()
	t.Failures = listFailures(g.failures)
	for code, n := range g.statuses {
		if n > 0 {
			t.Statuses = addCounts(t.Statuses, map[int]int64{code: n})
		}
	}
	g.tally, g.statuses, g.failures = Tally{}, [statusCodes]int64{}, nil
	return t
}
