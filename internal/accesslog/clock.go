package accesslog

import (
	"fmt"

	"benchmatrix/internal/human"
)

const (
	// maxPerSecond and maxBytesPerSecond bound the one second that a Reader holds.
	maxPerSecond      = 1_000_000
	maxBytesPerSecond = 128_000_000

	day = 24 * 60 * 60
	// A longer gap, in days, comes from a wrong date. maxDays keeps times within a time.Duration.
	maxGapDays = 31
	maxDays    = 3650

	// Apache logs a request's start when it ends, so single lines may be far behind. Many lines
	// in a row that are more than lateAfter seconds behind mean that the log is out of order.
	lateAfter    = 60
	maxLate      = 1000
	maxLateAtEnd = 10
)

// clock gives each record its second of the replay, and refuses a log that has no usable schedule.
type clock struct {
	// first and latest are Unix times.
	first, latest   int64
	entries, peak   int64
	inSecond, bytes int64
	// late is the current run of late lines.
	late, longest lateRun
	latestLine    int64
}

// lateRun is lines in a row that are far behind the line numbered after.
type lateRun struct{ count, firstLine, after int64 }

func (r lateRun) refuse() error {
	return fmt.Errorf("line %d is out of order: it and those that follow are over a minute older than line %d, "+
		"and would be sent in one burst. Join rotated files oldest first, or remove a line with a wrong date", r.firstLine, r.after)
}

// second counts from the first record.
func (c *clock) second() int64 { return c.latest - c.first }

// add moves the clock to a record. One with an earlier time joins the current second.
func (c *clock) add(rec record, line int64) error {
	if c.entries++; c.entries == 1 {
		c.first, c.latest = rec.second, rec.second
	}
	switch ahead := rec.second - c.latest; {
	case ahead > maxGapDays*day:
		return fmt.Errorf("line %d is %s after line %d, and the limit for a gap is %d. Remove a line with a wrong date, or split the log",
			line, human.Plural(ahead/day, "day"), c.latestLine, maxGapDays)
	case rec.second-c.first > maxDays*day:
		return fmt.Errorf("line %d is past the limit of %s for a log", line, human.Plural(maxDays, "day"))
	case ahead > 0:
		c.latest, c.inSecond, c.bytes = rec.second, 0, 0
		fallthrough
	case ahead == 0:
		c.latestLine = line
		fallthrough
	case ahead >= -lateAfter:
		c.late.count = 0
	default:
		if c.late.count++; c.late.count == 1 {
			c.late.firstLine, c.late.after = line, c.latestLine
		}
		if c.late.count > c.longest.count {
			c.longest = c.late
		}
	}
	c.inSecond++
	c.peak = max(c.peak, c.inSecond)
	switch c.bytes += int64(len(rec.target)); {
	case c.late.count >= maxLate:
		return c.late.refuse()
	case c.inSecond > maxPerSecond || c.bytes > maxBytesPerSecond:
		return fmt.Errorf("line %d is past the limit for one second, which is %s lines or %s of URLs", line, human.Count(maxPerSecond), human.Bytes(maxBytesPerSecond))
	}
	return nil
}

// end refuses shorter runs of late lines: one that never caught up, or is a tenth of the log.
func (c *clock) end() error {
	switch {
	case c.late.count >= maxLateAtEnd:
		return c.late.refuse()
	case c.longest.count > 1 && c.longest.count*10 >= c.entries:
		return c.longest.refuse()
	}
	return nil
}
