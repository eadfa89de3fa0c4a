package load

import (
	"crypto/tls"
	"math/rand/v2"
	"net/netip"
	"sync/atomic"
	"time"
)

const (
	// maxPollWait is how soon a loop notices what another goroutine decided.
	maxPollWait = 100 * time.Millisecond
	// minEventsPerPoll is how many events a transport handles before it leaves any for the next poll.
	minEventsPerPoll = 256
	// startsPerPoll keeps a burst of connects from holding up the first replies.
	startsPerPoll = 16
	// spareRefusals is how often a server may refuse a request that is alone on its connection.
	spareRefusals = 10
)

// user makes one pass through the script at a time, which counts as one request.
type user struct {
	slots []slot
	// seq is the number of its current or next request in this part of the job. It
	// is negative for a request of the ramp that is not to be counted when it ends.
	seq int64
	// number is each.n, and id the part of each.id that changes.
	number int64
	id     uint64
	// scheduled is where latency starts. It is before began only under a rate.
	scheduled, began, end instant
	// connect and wait are those of the first exchange.
	connect, wait time.Duration
	// outage is for how long the loop did not run while the request was in flight.
	outage  time.Duration
	bytes   int64
	failure *Failure
	// failedStep names the step that had the failure.
	failedStep string

	// index is the user's own number in this part of the job.
	index int32
	// stage is the script's current one, of which started exchanges have begun and fetching are under way.
	stage, started, fetching int32
	// pastFirst is set once the first exchange has ended.
	pastFirst bool

	previous, next *user
}

// loop drives a share of a job's users, on one goroutine.
type loop struct {
	*run
	transport transport
	pacer     pacer
	counters  counters
	outage    outage
	// ramping is set until the loop has dropped the counts of the ramp.
	ramping bool
	// headStart sums the time that the requests in flight had been so when the ramp ended.
	headStart time.Duration
	values    values
	decoder   decoder

	users    []user
	inFlight userList
	// software is the Server header of the first reply that had one.
	software string
	// negotiated is what the first TLS handshake agreed on.
	negotiated Negotiated
	// dials counts the connects, which take turns among the source addresses.
	dials int

	// slice is the loop's copy of the slicer's. Without one, it never ends.
	slice slice
	// timed sums the latencies as of when the loop last parked or ended.
	timed Distribution

	window int
	// unreported holds the windows that the run has not taken yet, so that the loop never waits for it.
	unreported queue[report]
	// good, failed and snapshot follow the counters, for the run to read.
	good, failed atomic.Int64
	snapshot     snapshot
	nextSnapshot instant
}

// newLoop makes the index'th of count loops, which has every count'th group. The
// users go round the groups, so that a job with few requests opens all its connections.
func newLoop(r *run, index, count int) *loop {
	l := &loop{run: r, counters: newCounters(len(r.script.kinds)), ramping: r.job.Ramp > 0}
	// Each loop goes on among the source addresses where the one before it ends.
	l.dials = (r.groups/count*index + min(index, r.groups%count)) * r.job.connectionsPerUser()
	l.users = make([]user, 0, r.users/count+max(r.job.Streams, 1))
	for number := range r.users {
		if number%r.groups%count == index {
			l.users = append(l.users, user{seq: int64(number), index: int32(number)})
		}
	}
	perUser := r.slotsPerUser
	slots := make([]slot, len(l.users)*perUser)
	for i := range slots {
		u := &l.users[i/perUser]
		u.slots, slots[i] = slots[i/perUser*perUser:][:perUser], slot{user: u, index: i, group: int32(i)}
		if r.multiplexed {
			slots[i].group = u.index % int32(r.groups)
		}
	}
	l.values = values{run: r, idPrefix: rand.Uint32(), nextID: rand.Uint64()}
	l.slice, l.pacer = endlessSlice, newPacer(l)
	return l
}

func (l *loop) slots() int { return len(l.users) * l.slotsPerUser }

// drive runs the loop until its users have no more to do.
func (l *loop) drive() error {
	for !l.aborted.Load() {
		now := l.checkedNow()
		if err := l.expire(now); err != nil {
			return err
		}
		l.reportWindows(now)
		for range startsPerPoll {
			if !l.startNext() {
				break
			}
		}
		l.good.Store(l.counters.good)
		l.failed.Store(l.counters.finished - l.counters.good)
		if now >= l.nextSnapshot {
			l.takeSnapshot(now)
		}

		next := never
		if !l.stopped() {
			next = l.pacer.next()
		}
		if oldest := l.inFlight.first; oldest != nil {
			next = min(next, l.expiry(oldest))
		} else if next == never {
			return nil
		}
		if now < l.slice.end {
			next = min(next, l.slice.end)
		} else if l.slicer.endSlice(l) {
			continue
		} else {
			next = l.nextInDrain(now)
		}
		if next = min(next, l.deadline, l.windowEnd(l.window)); l.ramping && now < 0 {
			next = min(next, 0)
		}
		now = l.checkedNow()
		wait := min(max(next-now, 0), maxPollWait)
		l.outage.expect(now, wait)
		if _, err := l.transport.poll(wait); err != nil {
			return err
		}
	}
	return nil
}

// reportWindows closes the windows that have ended, and hands the run as many as it has room for.
func (l *loop) reportWindows(now instant) {
	for ; now >= l.windowEnd(l.window); l.window++ {
		l.unreported.push(report{loop: l, window: l.window, tally: l.counters.take()})
	}
	for l.unreported.size > 0 {
		select {
		case l.reports <- l.unreported.front():
			l.unreported.pop()
		default:
			return
		}
	}
}

// startNext lets one user go on, if one is due. A transport calls it after each
// event, so that a free connection does not wait for the rest of the batch.
func (l *loop) startNext() bool { return !l.stopped() && l.pacer.step() }

// expiry returns when the user's request times out.
func (l *loop) expiry(u *user) instant { return u.began + u.outage + l.job.Timeout }

// expire fails the requests that are past their timeout or the deadline.
func (l *loop) expire(now instant) error {
	if now >= l.deadline {
		l.stopFor(StopDeadline)
	}
	isOver := func(u *user) bool { return u != nil && now >= min(l.expiry(u), l.deadline) }
	// A reply may have come in time, and lie unread. Events come in turn, so these polls reach each.
	for polls, more := l.slots()/minEventsPerPoll+2, true; polls > 0 && more && isOver(l.inFlight.first); polls-- {
		var err error
		if more, err = l.transport.poll(0); err != nil {
			return err
		}
	}
	for u := l.inFlight.first; isOver(u); u = l.inFlight.first {
		timedOut := now >= l.expiry(u)
		for i := range u.slots {
			if s := &u.slots[i]; s.resource != nil {
				l.abandon(s, timedOut, now)
			}
		}
	}
	return nil
}

func (l *loop) abandon(s *slot, timedOut bool, now instant) {
	failure := pastDeadline
	if timedOut {
		failure = l.transport.timeout(s)
	}
	l.transport.drop(s)
	l.finish(s, reply{failure: failure, answered: failure == replyTimedOut, end: now})
}

// endRamp drops what was counted so far. A job that has stopped keeps it, to show why.
func (l *loop) endRamp() {
	if l.stopped() {
		return
	}
	l.ramping, l.counters = false, newCounters(len(l.script.kinds))
	l.counters.first = 0
	for u := l.inFlight.first; u != nil; u = u.next {
		l.headStart -= u.began
	}
}

// isCounted reports whether the end of the user's request is to be counted.
func (l *loop) isCounted(u *user) bool { return u.seq >= 0 || l.ramping }

func (l *loop) fetch(s *slot, r *resource, now instant) {
	if s.open != nil && s.open != r.endpoint {
		l.transport.drop(s)
	}
	s.resource, s.started, s.dialled = r, now, now
	s.reused, s.resent, s.refusals = s.open != nil, false, 0
	s.user.fetching++
	l.transport.send(s)
}

// freeSlot returns an idle slot. It prefers an open connection to the endpoint, and then a slot with none.
func (u *user) freeSlot(to *endpoint) *slot {
	var best *slot
	for i := range u.slots {
		switch s := &u.slots[i]; {
		case s.resource != nil:
		case s.open == to:
			return s
		case best == nil || best.open != nil && s.open == nil:
			best = s
		}
	}
	return best
}

// source returns the address to connect to the endpoint from, or none to leave that to the kernel.
func (l *loop) source(to *endpoint) netip.Addr {
	if len(to.sources) == 0 {
		return netip.Addr{}
	}
	l.dials++
	return to.sources[(l.dials-1)%len(to.sources)]
}

// shookHands notes a TLS handshake that is complete.
func (l *loop) shookHands(state *tls.ConnectionState) {
	if state.DidResume {
		l.counters.tally.Resumed++
	}
	if l.negotiated == (Negotiated{}) {
		l.negotiated = Negotiated{Version: state.Version, Cipher: state.CipherSuite, Group: state.CurveID}
	}
}

// connected notes that the slot's new connection is ready for a request.
func (l *loop) connected(s *slot, dialled, at instant) {
	l.checkedNow()
	took := at - dialled
	if dialled < l.outage.to && at > l.outage.from {
		took = max(took-l.outage.length(), 0)
	}
	l.counters.connected(took)
	if !s.user.pastFirst {
		s.user.connect = took
	}
}

// finish ends the slot's exchange. It may start others, on this slot too.
func (l *loop) finish(s *slot, r reply) {
	if r.failure != nil && l.mayRetry(s, &r) {
		l.counters.tally.Retries++
		s.reused, s.dialled = false, l.now()
		l.transport.send(s)
		return
	}
	l.checkedNow()
	u, fetched := s.user, s.resource
	outage := l.outage.within(u, &r)
	if !r.failure.is(FaultTimeout) && r.end-u.began-outage > l.job.Timeout {
		r.failure = waitTimedOut
	}
	s.resource = nil
	l.checkLiveness(&r, s.started)
	u.fetching--
	u.end = max(u.end, r.end)
	u.bytes += r.bytes
	if !u.pastFirst {
		u.wait = r.firstByte - r.wrote
	}
	u.pastFirst = true
	l.advance(s, fetched, &r, outage)
}

// mayRetry reports whether a failed exchange is to be sent again, and notes that it is.
func (l *loop) mayRetry(s *slot, r *reply) bool {
	// A server that takes one request on each connection refuses the last of a group once for each of the others.
	if r.unprocessed {
		s.refusals++
		return int(s.refusals) <= spareRefusals+l.slotsPerUser*max(l.job.Streams, 1)
	}
	// The server may have closed an idle connection just as the request left.
	if s.reused && !s.resent && r.failure.is(FaultClosed) && !r.answered && !r.taken && s.resource.idempotent {
		s.resent = true
		return true
	}
	return false
}

// closeConnections closes the connections of a user who has no more work. An idle one
// would hold a prefork worker that the others are waiting for.
func (l *loop) closeConnections(u *user) {
	for i := range u.slots {
		if s := &u.slots[i]; s.open != nil {
			l.transport.drop(s)
		}
	}
}
