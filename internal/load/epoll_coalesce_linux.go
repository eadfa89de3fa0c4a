package load

import (
	"time"

	"golang.org/x/sys/unix"
)

const (
	// timerSlack is what the kernel adds to a sleep, and so the shortest delay.
	timerSlack = 50 * time.Microsecond

	// A server has a queue if its replies take queueFactor times as long as its fastest.
	queueFactor = 4
	// The delay is then the latency divided by latencyPerDelay, up to maxQueueDelay.
	latencyPerDelay = 25
	maxQueueDelay   = 250 * time.Microsecond
)

// coalescer delays polls, so that one wake-up handles several replies: waking up
// costs as much as a request. Latencies stay exact, as they use the kernel's receive
// timestamps. What is delayed is the user's next request, so a poll is delayed only
// if that request would wait anyway, during think time or in the server's queue.
// It is not delayed during a recent connect or handshake, nor for uploads and pages.
type coalescer struct {
	allowed bool
	// thinkDelay is the delay that the users' think time allows.
	thinkDelay time.Duration
	// recentLatency is a moving average.
	minLatency, recentLatency time.Duration
	// settingUp counts the connections that cannot take a request yet, the last of which began at dialled.
	settingUp int
	dialled   instant
	// stamped says that the last reply had a kernel timestamp.
	stamped bool
}

func newCoalescer(l *loop) coalescer {
	return coalescer{
		allowed:    l.job.Rate == 0 && len(l.script.assets) == 0 && len(l.job.Target.Body) <= oneSegment,
		thinkDelay: l.job.wakeResolution(), minLatency: never,
	}
}

func (c *coalescer) replied(bytes int64, latency time.Duration, stamped bool) {
	c.stamped, c.minLatency, c.recentLatency = stamped, min(c.minLatency, latency), c.recentLatency+(latency-c.recentLatency)/32
	// A body that does not fit a socket's buffer would stall for the whole delay.
	if bytes >= minDiscard {
		c.thinkDelay = 0
	}
}

// period returns the minimum time between two polls, or 0 for no delay.
func (c *coalescer) period(users int, now instant) time.Duration {
	if !c.allowed || !c.stamped {
		return 0
	}
	period := c.thinkDelay
	// With fewer users, no second reply would come during the delay.
	if c.recentLatency/queueFactor >= c.minLatency && users >= 2*latencyPerDelay {
		period = max(period, min(c.recentLatency/latencyPerDelay, maxQueueDelay))
	}
	// A connect has no timestamp. One that has long waited for a full accept
	// queue can be noticed late and still be timed to within 1%.
	if period < timerSlack || c.settingUp > 0 && now-c.dialled < 100*period {
		return 0
	}
	return period
}

// delayPoll sleeps for as much of the wait as the coalescer allows, and returns the rest.
func (t *epollTransport) delayPoll(wait time.Duration) time.Duration {
	period := t.coalescer.period(len(t.loop.users), t.polledAt)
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
