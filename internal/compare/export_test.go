package compare

import "benchmatrix/matrix"

// Between is Against for a single earlier result.
func Between(before, after *matrix.Result, options Options) (*matrix.Diff, error) {
	return Diff([]*matrix.Result{before}, after, options)
}
