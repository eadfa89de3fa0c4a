package load

// schedule says when the requests of an open loop fall due. Each loop has its own, and
// never asks for an earlier request than it did before.
type schedule interface {
	// due returns never if the job's part has no such request.
	due(seq int64) instant
	// dueBefore returns a number of requests that are all due before t. It need not be the highest.
	dueBefore(t instant) int64
}

// openLoop starts requests on a schedule. The backlog is only the distance between the
// clock and the next request's due time, so it takes no memory.
type openLoop struct {
	*loop
	schedule schedule
	idle     queue[*user]
	// freeSince is when idle last ceased to be empty.
	freeSince instant
}

func newOpenLoop(l *loop) *openLoop {
	p := &openLoop{loop: l, schedule: &rateSchedule{job: l.job, requests: l.requests}, freeSince: -l.job.Ramp}
	if l.replay != nil {
		p.schedule = l.replay
	}
	for i := range l.users {
		p.idle.push(&l.users[i])
	}
	return p
}

func (p *openLoop) due(seq int64) instant {
	due := p.schedule.due(seq)
	if due == never {
		return never
	}
	return due + p.slice.stalled + p.postponed()
}

func (p *openLoop) step() bool {
	if p.idle.size == 0 {
		return false
	}
	seq, now := p.sequence.Load(), p.checkedNow()
	due := p.due(seq)
	if due > now || due >= p.slice.holdFrom {
		return false
	}
	if now-due >= p.job.Timeout {
		late := max(p.schedule.dueBefore(now-p.slice.stalled-p.postponed()-p.job.Timeout), seq+1)
		if p.sequence.CompareAndSwap(seq, late) && late > 0 {
			p.counters.overdue(late-max(seq, 0), p.job.Timeout)
		}
		return true
	}
	if p.sequence.CompareAndSwap(seq, seq+1) {
		u := p.takeUser()
		if u.seq = seq; seq >= 0 {
			p.counters.paced(now-max(due, p.freeSince), p.freeSince > due)
		}
		p.begin(u, due, now)
	}
	return true
}

// takeUser takes the latest, so that a low rate keeps few connections busy. Users who
// differ take turns, or one session would get all of the load.
func (p *openLoop) takeUser() *user {
	if p.job.Target.InOrder || p.sessions != nil {
		return p.idle.pop()
	}
	return p.idle.popLast()
}

func (p *openLoop) next() instant {
	due := p.due(p.sequence.Load())
	for due == never && p.idle.size > 0 {
		p.closeConnections(p.idle.pop())
	}
	if p.idle.size == 0 {
		return never
	}
	return due
}

func (p *openLoop) free(u *user) {
	if p.idle.size == 0 {
		p.freeSince = u.end
	}
	p.idle.push(u)
}

func (p *openLoop) isHeld(instant) bool { return p.next() >= p.slice.holdFrom }

func (p *openLoop) resume() { p.freeSince = min(p.freeSince, p.now()) }

// postpone moves the schedule by what it lost in an outage. Otherwise the requests that fell due
// would leave at once, with the outage in their latency, or time out unsent.
func (p *openLoop) postpone(from, to instant) {
	p.postponing.Lock()
	defer p.postponing.Unlock()
	if due := p.due(p.sequence.Load()); due != never {
		// Another loop may have had the same outage, or have kept the schedule.
		p.postponement.Add(int64(max(to-max(from, p.postponedAt, due), 0)))
		p.postponedAt = max(p.postponedAt, to)
	}
}
