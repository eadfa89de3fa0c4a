package load

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// timerSlack is what the kernel adds to a sleep, and so the shortest delay.
const timerSlack = 50 * time.Microsecond

// coalescer delays polls while users think, so that one wake-up handles several replies:
// waking up costs as much as a request. Latencies stay exact, as they use the kernel's receive
// timestamps. No poll is delayed if the server could be waiting for it: for a user's next
// request, a handshake, an upload, room for a large body, or the close of a connection.
type coalescer struct {
	// delay is what the users' think time allows.
	delay time.Duration
	// settingUp counts the connections that cannot take a request yet.
	settingUp int
	// stamped says that the last reply had a kernel timestamp.
	stamped bool
}

func newCoalescer(job *Job) coalescer {
	t := &job.Target
	hasUpload := slices.ContainsFunc(t.Requests, func(r Request) bool { return len(r.Body) > oneSegment }) || len(t.Body) > oneSegment
	if !job.Keepalive || job.Streams > 1 || t.Exchanges() > 1 || t.FollowRedirects || hasUpload {
		return coalescer{}
	}
	return coalescer{delay: job.wakeResolution()}
}

func (c *coalescer) replied(stamped bool, bytes int64, keptOpen bool) {
	c.stamped = stamped
	if bytes >= minDiscard || !keptOpen {
		c.delay = 0
	}
}

// period returns the minimum time between two polls, or 0 for no delay.
func (c *coalescer) period() time.Duration {
	if c.delay < timerSlack || !c.stamped || c.settingUp > 0 {
		return 0
	}
	return c.delay
}

// delayPoll sleeps for as much of the wait as the coalescer allows, and returns the rest.
func (t *sockets) delayPoll(wait time.Duration) time.Duration {
	period := t.coalescer.period()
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
