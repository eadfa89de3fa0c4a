package compare

import (
	"slices"

	"benchmatrix/matrix"
)

// yardstick says how to read and judge one metric.
type yardstick struct {
	matrix.Metric
	// share scales the error rates. Latencies mostly repeat what rps says, with
	// more noise, so they get less of the budget for false alarms.
	share float64
	// drift is the least that one run is taken to differ from the next.
	drift float64
	read  func(*matrix.Row) (matrix.Measured[float64], []float64)
}

// A search has only a capacity, so that shares the budget of rps.
var yardsticks = []yardstick{
	{matrix.MetricRPS, 1, 0.03, func(r *matrix.Row) (matrix.Measured[float64], []float64) { return r.RPS, r.RPSRuns }},
	{matrix.MetricCapacity, 1, 0.03, func(r *matrix.Row) (matrix.Measured[float64], []float64) { return r.Capacity, r.CapacityRuns }},
	{matrix.MetricP50, 0.25, 0.03, func(r *matrix.Row) (matrix.Measured[float64], []float64) { return r.P50MS, r.P50MSRuns }},
	{matrix.MetricP99, 0.25, 0.06, func(r *matrix.Row) (matrix.Measured[float64], []float64) { return r.P99MS, r.P99MSRuns }},
}

// reading is one metric of one row.
type reading struct {
	value float64
	// logs has the logarithm of each repeat, and is empty if one of them is 0.
	logs []float64
	// limited says that the client was saturated, or a search ended early, so the server may be better than this.
	limited bool
}

func (m yardstick) of(row *matrix.Row) (_ reading, ok bool) {
	// A search's other figures are taken at its answer, which is another load in each run.
	if m.Metric != matrix.MetricCapacity && (row.Capacity.Known || len(row.CapacityRuns) > 0) {
		return reading{}, false
	}
	value, runs := m.read(row)
	switch {
	case !value.Known && len(runs) == 0:
		return reading{}, false
	case !value.Known:
		value.Value = average(runs)
	case len(runs) == 0:
		runs = []float64{value.Value}
	}
	r := reading{value: value.Value, limited: row.IsLowerBound()}
	if r.value > 0 && slices.Min(runs) > 0 {
		r.logs = logarithms(runs)
	}
	return r, true
}

// StatusOf takes a row without a status, as people type them, for one that is ok.
func StatusOf(row *matrix.Row) matrix.Status {
	if row.Status == "" {
		return matrix.StatusOK
	}
	return row.Status
}
