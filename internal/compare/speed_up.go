package compare

import (
	"slices"

	"benchmatrix/matrix"
)

// SpeedUp is a cell's figure in its first repeat, and the median of the later half of its repeats.
type SpeedUp struct {
	Metric       matrix.Metric
	First, Later float64
}

// FindSpeedUp reports whether a good cell got severalfold faster after its first repeat, as it does
// when a cache fills. A schedule keeps rps the same, so p50 counts too.
func FindSpeedUp(row *matrix.Row) (SpeedUp, bool) {
	const (
		minRatio = 3
		// A first repeat under these may be severalfold off by noise. The later ones may be as short as they like.
		minFirstSeconds, minFirstRequests = 0.25, 10
		// A core that wakes from sleep changes a p50 by less than this.
		minGainMS = 1
	)
	repeats := len(row.RPSRuns)
	// A search's repeats end at different loads.
	if repeats < 2 || len(row.P50MSRuns) != repeats || row.Status != matrix.StatusOK || row.Capacity.Known || row.RPSRuns[0] <= 0 {
		return SpeedUp{}, false
	}
	seconds := row.ElapsedS.Value / float64(repeats)
	if row.Duration == 0 {
		seconds = float64(row.OK.Value) / float64(repeats) / row.RPSRuns[0]
	}
	// Errors lower rps too.
	if good := seconds * row.RPSRuns[0]; seconds < minFirstSeconds || good < minFirstRequests || float64(row.Sent.Value-row.OK.Value) > good/2 {
		return SpeedUp{}, false
	}
	// Of two values in the middle, the slower one counts.
	later := func(runs []float64) []float64 { return slices.Sorted(slices.Values(runs[(repeats+1)/2:])) }
	half := repeats / 2
	rps := SpeedUp{matrix.MetricRPS, row.RPSRuns[0], later(row.RPSRuns)[(half-1)/2]}
	p50 := SpeedUp{matrix.MetricP50, row.P50MSRuns[0], later(row.P50MSRuns)[half/2]}
	p50Fell := p50.First >= minRatio*p50.Later && p50.First-p50.Later >= minGainMS
	// One stalled request, such as one whose SYN was dropped, can take up most of a short repeat.
	stalled := row.MaxMS.Value >= 1000*seconds/2
	if rps.Later >= minRatio*rps.First && (p50Fell || !stalled) {
		return rps, true
	}
	return p50, p50Fell
}
