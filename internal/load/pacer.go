package load

import (
	"math"
	"time"
)

// pacer decides when a loop's users start their requests.
type pacer interface {
	// step does one thing that is due, and reports whether there was one.
	step() bool
	// next returns when something is due, or never if that depends on a reply.
	next() instant
	// free takes back a user whose request has ended. It starts nothing.
	free(*user)
	// isHeld reports whether all that is left to start has to wait for the next slice.
	isHeld(now instant) bool
	// resume follows a pause, which may have set the clock back.
	resume()
	// postpone follows an outage of the loop.
	postpone(from, to instant)
}

func newPacer(l *loop) pacer {
	if l.job.Rate > 0 {
		p := &openLoop{loop: l}
		for i := range l.users {
			p.idle = append(p.idle, &l.users[i])
		}
		return p
	}
	// Each user's first request is reserved, or the early connections would use
	// them all up before the late ones opened.
	p := &closedLoop{loop: l}
	for i := range l.users {
		u := &l.users[i]
		position := float64(l.job.Part.global(u.seq)) / float64(l.job.Concurrency)
		p.pause(u, instant(position*float64(l.job.Think)))
	}
	return p
}

// wakeResolution is the maximum by which a pause may run over. Waking costs more than a
// request, so users who think for long wake together.
func (j *Job) wakeResolution() time.Duration { return min(j.Think/1000, 4*time.Millisecond) }

// closedLoop starts a user's next request when the last has ended and the user has thought.
type closedLoop struct {
	*loop
	// waiting is in the order of its times, as all users think equally long.
	waiting queue[pause]
}

type pause struct {
	user  *user
	until instant
}

// pause queues a user for its next request. One whose pause outlasts the job keeps its
// connections until the end, so that the last requests meet as full a server as any.
func (p *closedLoop) pause(u *user, until instant) {
	p.waiting.push(pause{u, min(until, p.lastStart)})
}

func (p *closedLoop) step() bool {
	if p.waiting.size == 0 {
		return false
	}
	now := p.checkedNow()
	if p.waiting.front().until > now || now >= p.slice.holdFrom {
		return false
	}
	next := p.waiting.pop()
	// A first request is sent however late, so that the job reaches its concurrency.
	if isFirst := !next.user.hasDocument; next.until >= p.lastStart || now >= p.lastStart && !isFirst {
		p.closeConnections(next.user)
	} else {
		p.begin(next.user, now, now)
	}
	return true
}

func (p *closedLoop) next() instant {
	if p.waiting.size == 0 {
		return never
	}
	until := p.waiting.front().until
	if resolution := p.job.wakeResolution(); resolution > 0 {
		return (until + resolution - 1) / resolution * resolution
	}
	return until
}

func (p *closedLoop) free(u *user) {
	if u.seq = int64(p.run.users) + p.sequence.Add(1) - 1; u.seq >= p.requests || p.stopped() {
		p.closeConnections(u)
		return
	}
	p.pause(u, u.end+p.job.Think)
}

func (p *closedLoop) isHeld(now instant) bool { return now >= p.slice.holdFrom }

func (p *closedLoop) resume() {}

func (p *closedLoop) postpone(_, _ instant) {}

// openLoop starts requests on a fixed schedule. The backlog is only the
// distance between the clock and the next request's due time,
// so it takes no memory.
type openLoop struct {
	*loop
	// idle is a stack, so that a low rate keeps few connections busy.
	idle []*user
	// freeSince is when idle last ceased to be empty.
	freeSince instant
}

func (p *openLoop) due(seq int64) instant {
	return p.slice.stalled + p.postponed() + p.job.dueAfter(p.job.Part.global(seq))
}

func (p *openLoop) step() bool {
	seq := p.sequence.Load()
	if len(p.idle) == 0 || seq >= p.requests {
		return false
	}
	now := p.checkedNow()
	due := p.due(seq)
	if due > now || due >= p.slice.holdFrom {
		return false
	}
	if now-due >= p.job.Timeout {
		late := min(max(p.job.scheduledBefore(now-p.slice.stalled-p.postponed()-p.job.Timeout), seq+1), p.requests)
		if p.sequence.CompareAndSwap(seq, late) {
			p.counters.overdue(late-seq, p.job.Timeout)
		}
		return true
	}
	if p.sequence.CompareAndSwap(seq, seq+1) {
		u := p.idle[len(p.idle)-1]
		p.idle = p.idle[:len(p.idle)-1]
		p.counters.paced(now-max(due, p.freeSince), p.freeSince > due)
		u.seq = seq
		p.begin(u, due, now)
	}
	return true
}

func (p *openLoop) next() instant {
	seq := p.sequence.Load()
	if seq >= p.requests {
		for _, u := range p.idle {
			p.closeConnections(u)
		}
		p.idle = p.idle[:0]
	}
	if len(p.idle) == 0 {
		return never
	}
	return p.due(seq)
}

func (p *openLoop) free(u *user) {
	if len(p.idle) == 0 {
		p.freeSince = u.end
	}
	p.idle = append(p.idle, u)
}

func (p *openLoop) isHeld(instant) bool { return p.next() >= p.slice.holdFrom }

func (p *openLoop) resume() { p.freeSince = min(p.freeSince, p.now()) }

// postpone moves the schedule by what it lost in an outage. Otherwise the requests that fell due
// would leave at once, with the outage in their latency, or time out unsent.
func (p *openLoop) postpone(from, to instant) {
	p.postponing.Lock()
	defer p.postponing.Unlock()
	if seq := p.sequence.Load(); seq < p.requests {
		// Another loop may have had the same outage, or have kept the schedule.
		p.postponement.Add(int64(max(to-max(from, p.postponedAt, p.due(seq)), 0)))
		p.postponedAt = max(p.postponedAt, to)
	}
}

// scheduledBefore returns how many of this part's requests a rate makes due before t.
func (j *Job) scheduledBefore(t instant) int64 {
	// The margin keeps 0.1 s at 30 per second from rounding up to 4 requests.
	return j.Part.Of(int64(math.Min(math.Ceil(t.Seconds()*j.Rate-1e-9), math.MaxInt64/2)))
}
