package diagnose

import (
	"cmp"
	"slices"
	"time"

	"benchmatrix/internal/host"
)

// underLoad returns the moments between two fractions of the time in which requests were started.
func (e *Evidence) underLoad(from, to float64) []host.Moment {
	length := float64(min(cmp.Or(e.Duration, e.Sample.Elapsed), e.Sample.Elapsed))
	return slices.DeleteFunc(slices.Clone(e.Server.Moments), func(m host.Moment) bool {
		return float64(m.At) <= from*length || float64(m.At) > to*length
	})
}

// spread sums up one figure over some moments. It is zero if there are too few to go by.
type spread struct {
	// Four in five samples reach low.
	low, usual, most int64
}

func spreadOf(moments []host.Moment, figure func(host.Moment) host.Value) spread {
	const leastSamples = 3
	var values []int64
	for _, moment := range moments {
		if value := figure(moment); value.Known {
			values = append(values, value.N)
		}
	}
	if len(values) < leastSamples {
		return spread{}
	}
	slices.Sort(values)
	return spread{values[len(values)/5], values[len(values)/2], values[len(values)-1]}
}

func queued(m host.Moment) host.Value { return m.Queued }

// steady leaves out the rush of the first connections, and the last ones' leaving.
func (e *Evidence) steady() []host.Moment { return e.underLoad(0.15, 0.95) }

// queue is the number of connections that waited to be accepted.
func (e *Evidence) queue() spread { return spreadOf(e.steady(), queued) }

// queueStood reports whether connections were nearly always waiting, and the queue was not draining.
func (e *Evidence) queueStood() bool {
	early, late := spreadOf(e.underLoad(0.15, 0.5), queued), spreadOf(e.underLoad(0.6, 0.95), queued)
	return e.queue().low > 0 && (late == spread{} || 2*late.usual > early.usual)
}

// pool is how the number of a server's workers went.
type pool struct {
	// These count threads where the workers have several.
	first, most int64
	threaded    bool
	// still is how long the pool had been at its largest when the watch ended.
	still time.Duration
}

func (e *Evidence) pool() pool {
	var p pool
	for _, moment := range e.Server.Moments {
		usage := moment.Usage
		p.first = cmp.Or(p.first, usage.Threads.N)
		p.threaded = p.threaded || usage.Threads.N > usage.Workers.N
		if usage.Threads.N > p.most {
			p.most, p.still = usage.Threads.N, e.Server.Elapsed-moment.At
		}
	}
	return p
}
