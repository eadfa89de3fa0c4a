package load

import (
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

const (
	// snapshotPeriod is how often a loop copies its latencies, which takes some 20 µs.
	snapshotPeriod = 500 * time.Millisecond
	// minRepliesForP99 is the number below which a p99 is only the maximum.
	minRepliesForP99 = 100
)

// Progress is what a job has done so far.
type Progress struct {
	// Finished counts the requests that have ended, the Good ones among them.
	Finished, Good int64
	// P99 is within 1%, as of the last snapshot or of the last window's end. It is 0
	// while there are few good replies, and for a job that workers share.
	P99 time.Duration
}

// snapshot is a copy of latencies for another goroutine to read. It is reused, so that
// watching a job makes no garbage.
type snapshot struct {
	mutex        sync.Mutex
	timed, other *hdrhistogram.Histogram
}

// set copies a loop's latencies, unless the loop would have to wait for a reader.
func (s *snapshot) set(c *counters) {
	if s.mutex.TryLock() {
		defer s.mutex.Unlock()
		s.reset()
		s.add(c.timed.total.histogram, c.other.total.histogram)
	}
}

func (s *snapshot) reset() {
	for _, h := range [...]*hdrhistogram.Histogram{s.timed, s.other} {
		if h != nil {
			h.Reset()
		}
	}
}

func (s *snapshot) add(timed, other *hdrhistogram.Histogram) {
	s.timed, s.other = merged(s.timed, timed), merged(s.other, other)
}

// merged adds from to into. A nil histogram is an empty one.
func merged(into, from *hdrhistogram.Histogram) *hdrhistogram.Histogram {
	if from == nil {
		return into
	}
	if into == nil {
		into = hdrhistogram.New(1, int64(maxTime), histogramDigits)
	}
	into.Merge(from)
	return into
}

// progress sums the loops' counts. reported has the windows that have ended, and sum is scratch space.
func (r *run) progress(loops []*loop, reported *Tally, sum *snapshot) Progress {
	var p Progress
	sum.reset()
	for _, l := range loops {
		good := l.good.Load()
		p.Finished, p.Good = p.Finished+good+l.failed.Load(), p.Good+good
		l.snapshot.mutex.Lock()
		sum.add(l.snapshot.timed, l.snapshot.other)
		l.snapshot.mutex.Unlock()
	}
	if r.job.Interval > 0 && reported.Total.Count >= minRepliesForP99 {
		total, _, _ := reported.Latencies()
		p.P99 = total.Percentile(99)
	} else if sum.timed != nil && sum.timed.TotalCount() >= minRepliesForP99 {
		// As in Latency, a slow error shows and a quick one improves nothing.
		good := sum.timed.ValueAtPercentile(99)
		p.P99 = time.Duration(max(good, merged(sum.timed, sum.other).ValueAtPercentile(99)))
	}
	return p
}

// takeSnapshot copies the latencies while the counters hold all of the measurement, and nothing else.
func (l *loop) takeSnapshot(now instant) {
	if l.nextSnapshot = now + snapshotPeriod; !l.ramping && l.window == 0 {
		l.snapshot.set(&l.counters)
	}
}
