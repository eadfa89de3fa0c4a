package compare

import (
	"slices"

	"benchmatrix/matrix"
)

// MustBeOK returns the rows that fail a run unless they are ok. The old side of a
// comparison may fail, and so may a tuning's candidates.
func MustBeOK(result *matrix.Result) []matrix.Row {
	// A table on its own records no tuning, so today's settings stand for it.
	counted := WithoutCandidates(result)
	if len(Tunings(result)) > 0 {
		counted, _ = SplitRaced(result)
	}
	return slices.DeleteFunc(slices.Clone(counted.Rows), func(row matrix.Row) bool {
		return result.Run != nil && result.Run.Against != nil && row.Axis(matrix.SideAxis) == matrix.SideOld
	})
}
