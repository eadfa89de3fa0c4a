package diagnose

import (
	"cmp"
	"slices"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/internal/observe"
)

// underLoad returns the snapshots between two fractions of the time in which requests were started.
func (e *Evidence) underLoad(from, to float64) []observe.Snapshot {
	length := float64(min(cmp.Or(e.Duration, e.Sample.Elapsed), e.Sample.Elapsed))
	return slices.DeleteFunc(slices.Clone(e.Server.Snapshots), func(m observe.Snapshot) bool {
		return float64(m.At) <= from*length || float64(m.At) > to*length
	})
}

// summary describes one figure over some snapshots. It is zero if there are too few of them.
type summary struct {
	p20, median, max int64
}

func summarize(snapshots []observe.Snapshot, figure func(observe.Snapshot) host.Value) summary {
	const minSamples = 3
	var values []int64
	for _, snapshot := range snapshots {
		if value := figure(snapshot); value.Known {
			values = append(values, value.N)
		}
	}
	if len(values) < minSamples {
		return summary{}
	}
	slices.Sort(values)
	return summary{values[len(values)/5], values[len(values)/2], values[len(values)-1]}
}

func queued(m observe.Snapshot) host.Value { return m.Queued }

// steady returns the snapshots without the start and the end of the load.
func (e *Evidence) steady() []observe.Snapshot { return e.underLoad(0.15, 0.95) }

// queue summarizes the number of connections that waited to be accepted.
func (e *Evidence) queue() summary { return summarize(e.steady(), queued) }

// queuePersisted reports whether connections were nearly always waiting, and the queue was not draining.
func (e *Evidence) queuePersisted() bool {
	early, late := summarize(e.underLoad(0.15, 0.5), queued), summarize(e.underLoad(0.6, 0.95), queued)
	return e.queue().p20 > 0 && (late == summary{} || 2*late.median > early.median)
}

// pool describes the number of a server's workers over a watch.
type pool struct {
	// These count threads where the workers have several.
	initial, max int64
	threaded     bool
	// stableFor is how long the pool had been at its maximum when the watch ended.
	stableFor time.Duration
}

func (e *Evidence) pool() pool {
	var p pool
	for _, snapshot := range e.Server.Snapshots {
		usage := snapshot.Usage
		p.initial = cmp.Or(p.initial, usage.Threads.N)
		p.threaded = p.threaded || usage.Threads.N > usage.Workers.N
		if usage.Threads.N > p.max {
			p.max, p.stableFor = usage.Threads.N, e.Server.Elapsed-snapshot.At
		}
	}
	return p
}
