package compare

import (
	"slices"

	"benchmatrix/matrix"
)

// IsLowerBound reports whether the server may reach more than the row's figure for the metric.
// A search that ended early bounds only its capacity: its rate is exact for the load that it reached.
func IsLowerBound(metric matrix.Metric, row *matrix.Row) bool {
	if metric == matrix.MetricRPS && row.Capacity.Known {
		return slices.Contains(row.Causes, matrix.CauseClientCPU)
	}
	return metric.HigherIsBetter() && row.IsLowerBound()
}
