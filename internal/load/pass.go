package load

import (
	"slices"
	"strings"
	"time"
)

// begin starts the user's pass through the script.
func (l *loop) begin(u *user, scheduled, now instant) {
	number := u.seq
	if l.job.Ramp > 0 {
		number = l.numbered.Add(1) - 1
	}
	l.values.nextID++
	*u = user{slots: u.slots, index: u.index, seq: u.seq, number: l.job.Part.global(number), id: l.values.nextID, scheduled: scheduled, began: now, end: now}
	l.counters.first = min(l.counters.first, scheduled)
	l.counters.lastBegan = now
	l.inFlight.push(u)
	l.fetchNext(u, now)
}

// fetchNext starts the next resource of the user's stage.
func (l *loop) fetchNext(u *user, now instant) {
	var r *resource
	switch stage := &l.script.stages[u.stage]; {
	case stage.together:
		r = stage.resources[u.started]
	case l.replay != nil:
		r = stage.resources[slices.Index(l.job.Target.Replay.Methods, l.replay.entry.Method)]
	default:
		r = stage.draw(l.job.Seed, u.number)
	}
	u.started++
	s := u.freeSlot(r.endpoint)
	switch {
	case l.replay != nil:
		entry := &l.replay.entry
		r = &l.fill(s, r, &entry.Target).resource
		path, _, _ := strings.Cut(entry.Target, "?")
		r.kind, r.logged = l.script.kindOfPath(path), entry.Status
	case r.form != nil:
		r = &l.fill(s, r, nil).resource
		r.draft.began = now
	}
	l.fetch(s, r, now)
}

// advance judges a reply, and goes on with its user's pass or ends it.
func (l *loop) advance(s *slot, fetched *resource, r *reply, outage time.Duration) {
	u := s.user
	failure := r.failure
	if failure == nil {
		var next *resource
		next, failure = l.judge(u, fetched, r)
		if r.kept.release(); next != nil {
			l.follow(u, fetched.draft, next, r.bytes)
			return
		}
	}
	if len(l.script.kinds) > 0 && l.isCounted(u) {
		l.countKind(s, fetched, r, outage, failure)
	}
	stages := l.script.stages
	last := int32(len(stages) - 1)
	if failure != nil {
		l.fail(u, fetched, failure)
		// A browser goes on past a missing image, but not past a missing page or server.
		if !stages[u.stage].together || r.failure != nil {
			u.stage, u.started = last, stages[last].size()
		}
	}
	if u.fetching == 0 && u.started == stages[u.stage].size() {
		if u.stage == last {
			l.endPass(u, r, outage)
			return
		}
		u.stage, u.started = u.stage+1, 0
	}
	// A fetch that fails at once has ended the pass when it returns.
	for u.started < stages[u.stage].size() && int(u.fetching) < len(u.slots) {
		l.fetchNext(u, l.now())
	}
}

func (l *loop) endPass(u *user, last *reply, outage time.Duration) {
	if last.end == u.end {
		u.outage = outage
	}
	l.inFlight.remove(u)
	if l.isCounted(u) {
		l.counters.complete(u)
	}
	l.pacer.free(u)
}

// countKind counts an exchange with its redirects. The first of a pass starts where the pass's latency does.
func (l *loop) countKind(s *slot, fetched *resource, r *reply, outage time.Duration, failure *Failure) {
	began, bytes := s.started, r.bytes
	if d := fetched.draft; d != nil {
		began, bytes = d.began, bytes+d.bytes
	}
	if s.user.stage == 0 {
		began = s.user.scheduled
	} else if began >= l.outage.to {
		outage = 0
	}
	l.counters.kinds[fetched.kind].count(r.end-began, outage, bytes, failure)
}

// fail records a failed fetch. A pass keeps its first failure, unless a limit of the client follows.
func (l *loop) fail(u *user, fetched *resource, failure *Failure) {
	if u.failure == nil || failure.isClientLimit() {
		u.failure, u.failedStep = failure, fetched.step
	}
	if l.script.hasSeveralURLs && l.isCounted(u) {
		l.counters.failedURL(fetched.name)
	}
	if failure.isClientLimit() {
		l.stopFor(StopClientLimit)
	} else if l.script.isSetup {
		l.stopFor(StopSetup)
	}
}
