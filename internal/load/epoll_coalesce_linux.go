package load

import (
	"time"

	"golang.org/x/sys/unix"
)

const (
	// timerSlack is what the kernel adds to a sleep, and so the shortest doze.
	timerSlack = 50 * time.Microsecond

	// A server has a queue if its replies take queueing times as long as its quickest.
	queueing = 4
	// Then the loop may look only every dozeShare'th of that time, and at least every longestQueueDoze.
	dozeShare        = 25
	longestQueueDoze = 250 * time.Microsecond
)

// dozer lets replies gather in their sockets, as a network card holds back its
// interrupts: waking up costs as much as a request. The kernel notes when each
// reply came, so its latency stays true. What waits is the user's next request,
// so a loop dozes only where that would wait anyway: for the user to think, or
// in the server's queue. It does not while a fresh connect, a handshake, an
// upload or a page's assets need it.
type dozer struct {
	allowed bool
	// thinking is how long a doze may be thanks to the users' pauses.
	thinking time.Duration
	// quickest and recent are latencies.
	quickest, recent time.Duration
	// settingUp counts the connections that cannot take a request yet, the last of which began at dialled.
	settingUp int
	dialled   instant
	// stamped says that the last reply had the kernel's time on it.
	stamped bool
}

func newDozer(l *loop) dozer {
	return dozer{
		allowed:  l.job.Rate == 0 && len(l.script.assets) == 0 && len(l.job.Target.Body) <= oneSegment,
		thinking: l.job.wakeGrain(), quickest: never,
	}
}

func (d *dozer) replied(bytes int64, latency time.Duration, stamped bool) {
	d.stamped, d.quickest, d.recent = stamped, min(d.quickest, latency), d.recent+(latency-d.recent)/32
	// A body that does not fit a socket's buffer would stall for the whole doze.
	if bytes >= worthDropping {
		d.thinking = 0
	}
}

// period returns the least time between two looks at so many users' sockets, or 0.
func (d *dozer) period(users int, now instant) time.Duration {
	if !d.allowed || !d.stamped {
		return 0
	}
	period := d.thinking
	// With fewer users, no second reply would come during the doze.
	if d.recent/queueing >= d.quickest && users >= 2*dozeShare {
		period = max(period, min(d.recent/dozeShare, longestQueueDoze))
	}
	// A connect has no timestamp. One that has long waited for a full accept
	// queue can be noticed late and still be timed to within 1%.
	if period < timerSlack || d.settingUp > 0 && now-d.dialled < 100*period {
		return 0
	}
	return period
}

// doze sleeps through a part of the wait, if it may, and returns what is left of that.
func (t *epollTransport) doze(wait time.Duration) time.Duration {
	period := t.dozer.period(len(t.loop.users), t.polledAt)
	if period == 0 || wait < timerSlack || t.loop.inFlight.first == nil {
		return wait
	}
	length := min(wait, t.polledAt+period-t.loop.now())
	if length < timerSlack/2 {
		return wait
	}
	pause := unix.NsecToTimespec(int64(max(length-timerSlack, time.Microsecond)))
	_ = unix.Nanosleep(&pause, nil) // A signal only shortens it.
	return wait - length
}
