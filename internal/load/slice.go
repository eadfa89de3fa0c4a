package load

import (
	"context"
	"sync"
	"time"
)

const (
	minSlice = time.Millisecond
	// extension is how many times longer a slice gets when its drain stalls.
	extension = 4
	// drainPoll is how soon a loop learns what the others decided at a slice's end.
	drainPoll = time.Millisecond

	// Under a rate, the server has kept up if its backlog is within backlogSlack of the slice's
	// mean. An overload of 1% shows in that after these many requests and mean latencies.
	backlogSlack       = 1.05
	minJudgedRequests  = 100
	minJudgedLatencies = 10
)

// slice is the time in which a sliced job starts requests.
type slice struct {
	// end is when the slice is due to end. From holdFrom on, requests wait for the next one while
	// those in flight drain. Under a rate, holdFrom is never until the server has caught up.
	end, holdFrom instant
	// stalled is how long a rate's schedule has stood still, so far, in drains that were given up.
	stalled time.Duration
}

var endlessSlice = slice{end: never, holdFrom: never}

// slicer pauses a job's loops together. Each parks when its requests have drained, and when
// all have, Run's goroutine asks for the next slice. Loops take the mutex only at a slice's end.
type slicer struct {
	run   *run
	loops []*loop
	// paused gets a value when all loops that have not ended are parked.
	paused chan struct{}

	mutex sync.Mutex
	slice
	start instant
	// length is that of the slice's last extension. maxDrain is how long its drain may take.
	length, maxDrain time.Duration
	extended         bool
	// firstRequest is the run's sequence at the slice's start.
	firstRequest int64

	running, parked int
	// wake closes when the parked loops are to go on. After a pause, the first to be
	// ready finds clockStopped and sets the clock, so that waking up takes no time.
	wake         chan struct{}
	clockStopped bool
}

// newSlicer makes the loops begin with a pause.
func newSlicer(r *run, loops []*loop) *slicer {
	for _, l := range loops {
		l.slice = slice{}
	}
	return &slicer{run: r, loops: loops, paused: make(chan struct{}, 1), running: len(loops), wake: make(chan struct{})}
}

// endSlice is called by a loop that is past its slice's end. It parks the loop if that has
// drained, and reports whether the loop has a new slice or an extension to go on with.
func (s *slicer) endSlice(l *loop) bool {
	now := l.now()
	s.mutex.Lock()
	if now >= s.end {
		s.decide(l, now)
	}
	changed := l.slice != s.slice
	l.slice = s.slice
	wake := s.wake
	s.mutex.Unlock()
	if changed || l.slice.holdFrom == never || l.inFlight.first != nil || !l.pacer.isHeld(now) {
		return changed
	}
	s.park(l, wake)
	return true
}

// decide begins the drain of a slice that is due to end, or extends the slice.
func (s *slicer) decide(l *loop, now instant) {
	switch {
	case s.holdFrom == never:
		if s.keptUp(l, now) {
			s.holdFrom = now
		}
	case l.inFlight.first == nil:
	// A slice that was asked for before any reply may be far shorter than the latency.
	case now-s.holdFrom >= max(s.maxDrain, 2*l.counters.timed.total.exact.Mean()),
		l.job.Rate == 0 && now >= l.lastStart:
		s.maxDrain *= 2
		s.extend(now)
	// Another stall is not worth trying while its likely reason lasts.
	case s.extended && l.job.Rate == 0 && l.awaitsWorker():
		s.extend(now)
	}
}

// keptUp reports whether a rate's schedule can pause. The drain is off the clock, so it would be
// free time for a server that is falling behind. That one has more requests open than it had on
// average, which by Little's law is the rate times the mean latency.
func (s *slicer) keptUp(l *loop, now instant) bool {
	backlog := min(l.job.scheduledBefore(now-s.stalled-l.postponed()), l.requests)
	for _, other := range s.loops {
		backlog -= other.good.Load() + other.failed.Load()
	}
	if backlog <= 0 {
		return true
	}
	timed := &l.counters.timed.total.exact
	mean := time.Duration((timed.Sum - l.timed.Sum) / float64(max(timed.Count-l.timed.Count, 1)))
	rate := l.job.Rate / float64(max(l.job.Part.Count, 1))
	return l.sequence.Load()-s.firstRequest >= minJudgedRequests && now-s.start >= minJudgedLatencies*mean &&
		float64(backlog) <= backlogSlack*rate*mean.Seconds()
}

// awaitsWorker reports whether a connection still waits for its first reply, on a server that
// keeps connections open. With a worker for each, that wait lasts until another connection closes.
func (l *loop) awaitsWorker() bool {
	if !l.job.Keepalive || l.counters.tally.Connections > int64(l.slots())+l.counters.finished/2 {
		return false
	}
	for u := l.inFlight.first; u != nil; u = u.next {
		for i := range u.slots {
			if s := &u.slots[i]; s.resource != nil && !s.reused {
				return true
			}
		}
	}
	return false
}

// extend gives up a drain, and lets the users go on.
func (s *slicer) extend(now instant) {
	if s.run.job.Rate > 0 {
		// Otherwise the requests that were held would all be late, and leave at once.
		s.stalled += now - s.holdFrom
	}
	s.extended = true
	s.open(now, extension*s.length)
}

// open lets the loops start requests for some time from now.
func (s *slicer) open(now instant, length time.Duration) {
	s.length = min(length, maxTime)
	s.end, s.holdFrom = now+s.length, now+s.length
	if s.end-s.stalled >= s.run.lastStart {
		s.end, s.holdFrom = never, never
	} else if s.run.job.Rate > 0 {
		s.holdFrom = never
	}
	close(s.wake)
	s.parked, s.wake = 0, make(chan struct{})
}

// park stops the loop until wake closes.
func (s *slicer) park(l *loop, wake chan struct{}) {
	l.transport.pause()
	s.mutex.Lock()
	if wake == s.wake {
		s.parked++
		s.noteStopped(l)
	}
	s.mutex.Unlock()
	<-wake

	l.transport.resume()
	s.mutex.Lock()
	if s.clockStopped {
		s.clockStopped = false
		s.run.setClock(s.start)
	}
	l.slice = s.slice
	s.mutex.Unlock()
	l.outage.expect(l.now(), 0)
	l.pacer.resume()
}

// leave is called by a loop that has ended.
func (s *slicer) leave(l *loop) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.running--
	s.noteStopped(l)
}

func (s *slicer) noteStopped(l *loop) {
	l.timed = l.counters.timed.total.exact
	if s.running > 0 && s.parked == s.running {
		s.paused <- struct{}{}
	}
}

// nextSlice is the pause: it asks for the next slice, and wakes the loops.
func (s *slicer) nextSlice(ctx context.Context, ask func(SoFar) time.Duration) {
	r := s.run
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var timed Distribution
	var finished int64
	now := s.start
	for _, l := range s.loops {
		timed.add(&l.timed)
		finished, now = finished+l.counters.finished, max(now, l.counters.last)
	}
	over := now >= r.lastStart
	if r.job.Rate > 0 {
		// The schedule goes on where it was held, as if the drain had overlapped the next slice.
		now, over = s.holdFrom, r.sequence.Load() >= r.requests
	}
	length := maxTime
	if !over && !r.stopped() && !r.aborted.Load() {
		r.usage.stop()
		length = max(ask(SoFar{Finished: finished, Elapsed: now - s.stalled, Mean: timed.Mean(), Max: timed.Max}), minSlice)
		r.usage.start()
	}
	// The loops must not start a request before the run's own watch on ctx has woken up.
	if ctx.Err() != nil {
		r.aborted.Store(true)
	}
	s.open(now, length)
	s.start, s.maxDrain, s.extended, s.firstRequest, s.clockStopped = now, s.length, false, r.sequence.Load(), true
}

// nextInDrain returns when a loop that is past its slice's end has to look again.
func (l *loop) nextInDrain(now instant) instant {
	if l.stopped() || l.pacer.isHeld(now) {
		return now + drainPoll
	}
	return min(l.pacer.next(), now+drainPoll)
}
