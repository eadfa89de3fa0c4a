package load

import "time"

// OtherTimes has the times of the requests that do not show how long a good reply takes: those
// that failed, and those that an outage of the client may have held up, less that outage.
type OtherTimes struct {
	Total      Distribution `json:"total,omitzero"`
	Processing Distribution `json:"processing,omitzero"`
	Waiting    Distribution `json:"waiting,omitzero"`
}

// Latency gives the figures of one phase of the requests. Each is the higher of that of the good
// replies and that of all requests, so a slow error shows and a quick one improves nothing.
type Latency struct {
	good, all Distribution
}

// Latencies returns the figures of a tally's phases. Without a good reply they are empty,
// unless all requests timed out: errors alone say nothing about the time that a reply takes.
func (t *Tally) Latencies() (total, processing, waiting Latency) {
	of := func(good, other *Distribution) Latency {
		l := Latency{good: *good, all: *good}
		if t.Total.Count > 0 || t.Timeouts == t.Sent() {
			l.all.add(other)
		}
		return l
	}
	return of(&t.Total, &t.Other.Total), of(&t.Processing, &t.Other.Processing), of(&t.Waiting, &t.Other.Waiting)
}

// Count returns the number of requests behind the figures.
func (l *Latency) Count() int64 { return l.all.Count }

// Mean returns the average.
func (l *Latency) Mean() time.Duration { return max(l.good.Mean(), l.all.Mean()) }

// SD returns the sample standard deviation.
func (l *Latency) SD() time.Duration { return max(l.good.SD(), l.all.SD()) }

// Percentile returns the minimum for 0, and the maximum for 100.
func (l *Latency) Percentile(p float64) time.Duration {
	return max(l.good.Percentile(p), l.all.Percentile(p))
}
