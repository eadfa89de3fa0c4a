package compare

import "benchmatrix/matrix"

// isScheduled reports whether a rate or a log set a row's rps, whatever its concurrency.
func isScheduled(row *matrix.Row) bool { return row.Rate > 0 || row.ReplaySpeed.Known }

// IsPaced reports whether a row's connections were meant to idle between requests.
func IsPaced(row *matrix.Row) bool { return isScheduled(row) || row.Think > 0 }
