package load

import "time"

// arrivalClock turns the kernel's receive timestamps into instants, so that the
// time a reply waits for a busy client does not count as the server's latency.
// The stamps are wall-clock times, and the monotonic clock bounds them.
type arrivalClock struct {
	// offset is the wall clock less the monotonic one, in nanoseconds.
	offset int64
	// steppedAt is when the wall clock was last seen to jump.
	steppedAt instant
}

const (
	// A larger change of the offset is a step of the wall clock.
	clockStep = 200 * time.Microsecond
	// The two clocks are read one after the other. If that took longer than
	// this, the thread was interrupted and the offset would be wrong.
	clockReading = 20 * time.Microsecond
)

func (c *arrivalClock) synchronise(epoch time.Time) {
	before := time.Since(epoch)
	wall := time.Now()
	now := wall.Sub(epoch)
	if now-before > clockReading {
		return
	}
	offset := wall.UnixNano() - int64(now)
	if c.offset != 0 && time.Duration(offset-c.offset).Abs() > clockStep {
		c.steppedAt = now
	}
	c.offset = offset
}

// instant returns when data arrived that was read at now and cannot be older than earliest.
func (c *arrivalClock) instant(stamp int64, earliest, now instant) instant {
	if at := instant(stamp - c.offset); stamp != 0 && earliest >= c.steppedAt && at >= earliest && at < now {
		return at
	}
	return now
}
