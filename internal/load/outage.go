package load

import "time"

// minOutage is how late a loop has to be for an outage. Less is the jitter of a busy machine.
const minOutage = 250 * time.Millisecond

// outage is the last time in which a loop did not run, as when its process is stopped or its
// machine suspended. That time is not the server's, so it counts in no timeout and no latency.
type outage struct {
	from, to instant
	// seenAt is when the loop last ran. If it next does after dueBy, it has had an outage.
	seenAt, dueBy instant
}

func (o *outage) length() time.Duration { return o.to - o.from }

// expect notes that the loop runs now, and will again after at most wait.
func (o *outage) expect(now instant, wait time.Duration) { o.seenAt, o.dueBy = now, now+wait+minOutage }

// within returns how much of the time to a reply's end may be due to outages. The last has no
// part in it if the kernel got the reply well before the loop was back.
func (o *outage) within(u *user, r *reply) time.Duration {
	if u.outage > 0 && (r.end <= o.from || r.stamped && r.end < o.to-minOutage/4) {
		return u.outage - o.length()
	}
	return u.outage
}

// checkedNow returns the time, after making up for any outage since the loop last asked.
func (l *loop) checkedNow() instant {
	now, o := l.now(), &l.outage
	if now > max(o.dueBy, minOutage) {
		o.from, o.to = o.seenAt, now
		for u := l.inFlight.first; u != nil; u = u.next {
			u.outage += o.length()
		}
		l.pacer.postpone(o.from, o.to)
	}
	o.expect(now, 0)
	if l.ramping && now >= 0 {
		l.endRamp()
	}
	return now
}
