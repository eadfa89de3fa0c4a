package measure

import "benchmatrix/matrix"

// ListRuns sets the columns that have a figure for each repeat.
func (r Rounds) ListRuns(o *matrix.Outcome) {
	row, _ := judge(&matrix.Cell{}, r.InOrder())
	o.RPSRuns, o.P50MSRuns, o.P99MSRuns, o.ServerCPUUSRuns = row.RPSRuns, row.P50MSRuns, row.P99MSRuns, row.ServerCPUUSRuns
}
