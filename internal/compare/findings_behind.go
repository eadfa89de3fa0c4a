package compare

import (
	"math"
	"slices"

	"benchmatrix/matrix"
)

// HiddenLimit is a limit on the requests that are served at a time, which only a sweep's figures show.
type HiddenLimit struct {
	// Low and High bound the number of requests. They are equal if the sweep has a level below the limit.
	Low, High int64
	// Idle says that the servers that were watched had next to nothing to do, and so are not the limit.
	// Otherwise their CPU is unknown.
	Idle bool
	// MayBeNetwork says that the replies were large enough to fill a link.
	MayBeNetwork bool
}

// HiddenLimit looks for levels at which the rate stays, latency grows with the load, and no cause is named.
// By Little's law, the requests in service are that rate times the latency without a queue.
func (s Sweep) HiddenLimit(shape Shape) (limit HiddenLimit, found bool) {
	// This fills a link of 100 Mbit/s.
	const networkMBPerS = 10
	if shape.Knee == nil || shape.Ceiling != "" || s.Think > 0 {
		return limit, false
	}
	plateau := slices.DeleteFunc(slices.Clone(s.Levels), func(row *matrix.Row) bool {
		return row.Concurrency < shape.Knee.Concurrency || !reaches(row, plateauShare*rateOf(shape.Peak))
	})
	from, to, first := plateau[0], plateau[len(plateau)-1], s.Levels[0]
	growth := float64(to.Concurrency) / float64(from.Concurrency)
	if growth < 1.5 || LatencyRatio(from, to) < 0.7*growth || !hasRate(first) || !first.MeanMS.Known ||
		slices.ContainsFunc(plateau, func(row *matrix.Row) bool { return !waitedForServer(row) }) {
		return limit, false
	}
	if limit.Idle = to.ServerCPUPct.Known; limit.Idle && slices.ContainsFunc(plateau, func(row *matrix.Row) bool { return !isIdle(row) }) {
		return HiddenLimit{}, false
	}
	atATime := func(ms float64) int64 { return max(1, int64(math.Round(rateOf(shape.Peak)*ms/1000))) }
	limit.High = min(atATime(first.MeanMS.Value), int64(from.Users()))
	limit.Low, limit.MayBeNetwork = limit.High, shape.Peak.MBPerS.Value >= networkMBPerS
	// Requests may have waited even at the lowest level, but the fastest one did not.
	if first == from {
		limit.Low = min(atATime(first.MinMS.Value), limit.High)
	}
	return limit, true
}

// plateauShare is the share of the peak rate down to which a level past the knee counts as level.
const plateauShare = 0.8

// waitedForServer reports whether a level's time went on waiting for the first byte, for no reason that is known.
func waitedForServer(row *matrix.Row) bool {
	return len(row.Causes) == 0 && row.ClientCPUPct.Known && row.ClientCPUPct.Value < 50 && row.WaitMS.Value >= 0.8*row.MeanMS.Value
}

// isIdle also asks for little CPU time, as one busy thread is a small percentage of many cores.
func isIdle(row *matrix.Row) bool {
	return row.ServerCPUPct.Known && row.ServerCPUPct.Value < 25 && row.ServerCPUUS.Value*row.RPS.Value/1e6 < 0.5
}
