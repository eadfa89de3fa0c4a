package load

import (
	"time"

	"golang.org/x/sys/unix"
)

// arrivalClock turns the kernel's receive timestamps into instants, so that the
// time a reply waits for a busy client does not count as the server's latency.
// The stamps are wall-clock times, and the monotonic clock bounds them.
type arrivalClock struct {
	// offset is the wall clock less the monotonic one, in nanoseconds.
	offset int64
	// steppedAt is when the wall clock was last seen to jump, and synchronisedAt when it was last read.
	steppedAt, synchronisedAt instant
	// drainedAt is when epoll last reported all that was ready. What it reports
	// now became ready at about readySince or later.
	drainedAt, readySince instant
}

const (
	// A larger change of the offset is a step of the wall clock.
	clockStep = 200 * time.Microsecond
	// The two clocks are read one after the other. If that took longer than
	// this, the thread was interrupted and the offset would be wrong.
	maxClockRead = 20 * time.Microsecond
	// syncPeriod saves a busy loop three readings of a clock in most polls.
	syncPeriod = time.Millisecond
	// maxWakeUp is ample time for a waiting thread to learn of a packet.
	maxWakeUp = 250 * time.Microsecond
)

// polled records one wait for events. drained says that the wait returned all that were ready.
func (c *arrivalClock) polled(called, returned instant, drained bool) {
	c.readySince = c.drainedAt - maxWakeUp
	if returned-called > maxWakeUp {
		c.readySince = returned - maxWakeUp
	}
	if drained {
		c.drainedAt = returned
	}
}

// synchronise measures the offset again, and notices a step of the wall clock.
func (c *arrivalClock) synchronise(epoch time.Time) {
	before := time.Since(epoch)
	wall := time.Now()
	now := wall.Sub(epoch)
	if now-before > maxClockRead {
		return
	}
	offset := wall.UnixNano() - int64(now)
	if c.offset != 0 && time.Duration(offset-c.offset).Abs() > clockStep {
		c.steppedAt = now
	}
	c.offset, c.synchronisedAt = offset, now
}

// instant returns when data arrived that was read from s at now and cannot be older than earliest.
func (c *arrivalClock) instant(s socket, stamp int64, earliest, now instant) instant {
	at := instant(stamp - c.offset)
	if stamp == 0 || earliest < c.steppedAt || at < earliest || at >= now {
		return now
	}
	// Data behind a lost segment keeps its early stamp while it waits for the
	// retransmission, and that wait is latency. Only a stamp this old needs the check.
	if at < c.readySince && s.sawGap() {
		return now
	}
	return at
}

// dataClockError bounds the error of a socket's time of last data, which is kept in the kernel's ticks.
var dataClockError = func() time.Duration {
	var tick unix.Timespec
	_ = unix.ClockGetres(unix.CLOCK_MONOTONIC_COARSE, &tick) // It fails only on a bad argument.
	return 2 * time.Duration(tick.Nano())
}()

// withoutFIN corrects the arrival of data that a FIN may have joined while it lay unread. The
// kernel then gives it the FIN's timestamp, and only the coarser time of last data stays true.
func withoutFIN(s socket, at, earliest, now instant) instant {
	info, _ := s.info()
	lastData := now - time.Duration(info.Last_data_recv)*time.Millisecond
	return min(at, max(lastData, earliest)+dataClockError)
}
