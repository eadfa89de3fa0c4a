package compare

import (
	"math"
	"slices"

	"benchmatrix/internal/xslices"
	"benchmatrix/matrix"
)

// metricSpec says how to read and judge one metric.
type metricSpec struct {
	matrix.Metric
	// alphaShare scales the error rates. Latencies mostly repeat what rps says, with more
	// noise, so they get less of the budget for false alarms.
	alphaShare float64
	// drift is the minimum standard deviation between runs, of the logarithm, unless a timer sets the figure.
	drift   float64
	columns func(*matrix.Row) (matrix.Measured[float64], []float64)
}

// A search has only a capacity, so that gets the error rates of rps.
var speedSpecs = []metricSpec{
	{matrix.MetricRPS, 1, 0.03, func(r *matrix.Row) (matrix.Measured[float64], []float64) { return r.RPS, r.RPSRuns }},
	{matrix.MetricCapacity, 1, 0.03, func(r *matrix.Row) (matrix.Measured[float64], []float64) { return r.Capacity, r.CapacityRuns }},
	{matrix.MetricP50, 0.25, 0.03, func(r *matrix.Row) (matrix.Measured[float64], []float64) { return r.P50MS, r.P50MSRuns }},
	{matrix.MetricP99, 0.25, 0.06, func(r *matrix.Row) (matrix.Measured[float64], []float64) { return r.P99MS, r.P99MSRuns }},
}

// metricSpecs are the metrics of a diff. The server's CPU time is shown, and decides nothing.
var metricSpecs = append(slices.Clone(speedSpecs), metricSpec{matrix.MetricServerCPU, 1, 0.03,
	func(r *matrix.Row) (matrix.Measured[float64], []float64) { return r.ServerCPUUS, r.ServerCPUUSRuns }})

func specOf(metric matrix.Metric) metricSpec {
	return metricSpecs[slices.IndexFunc(metricSpecs, func(m metricSpec) bool { return m.Metric == metric })]
}

// reading is one metric of one row.
type reading struct {
	value float64
	// logs has the logarithm of each repeat, and is empty if one of them is 0.
	logs []float64
	// lowerBound says that the server may be better than this.
	lowerBound bool
}

// read returns the metric of a row, if the row has it.
func (m metricSpec) read(row *matrix.Row) (_ reading, ok bool) {
	// A search's other figures are measured at its capacity, which differs in each run.
	if m.Metric != matrix.MetricCapacity && (row.Capacity.Known || len(row.CapacityRuns) > 0) {
		return reading{}, false
	}
	value, runs := m.columns(row)
	switch {
	case !value.Known && len(runs) == 0:
		return reading{}, false
	case !value.Known:
		value.Value = mean(runs)
	case len(runs) == 0:
		runs = []float64{value.Value}
	}
	r := reading{value: value.Value, lowerBound: row.IsLowerBound() && m.Metric != matrix.MetricServerCPU}
	if r.value > 0 && slices.Min(runs) > 0 {
		r.logs = xslices.Map(runs, math.Log)
	}
	return r, true
}

// StatusOf returns a row's status. In a table without that column every row is ok.
func StatusOf(row *matrix.Row) matrix.Status {
	if row.Status == "" {
		return matrix.StatusOK
	}
	return row.Status
}

// IsLowerBound reports whether the server may reach more than the row's figure for the metric.
// A search that ended early bounds only its capacity: its rate is exact for the load that it reached.
func IsLowerBound(metric matrix.Metric, row *matrix.Row) bool {
	if metric == matrix.MetricRPS && row.Capacity.Known {
		return ClientLimited(row)
	}
	return metric.HigherIsBetter() && row.IsLowerBound()
}
