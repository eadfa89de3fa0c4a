package compare

import "benchmatrix/matrix"

// IsReplay reports whether a row is the replay of a whole log, the only load with neither
// requests nor a duration. A table typed by hand may lack those too, but has no such counts.
func IsReplay(row *matrix.Row) bool {
	return row.Requests == 0 && row.Duration == 0 && row.Repeats.Known && row.Sent.Known && row.Connections.Known
}

// isScheduled reports whether a rate or a log set a row's rps, whatever its concurrency.
func isScheduled(row *matrix.Row) bool { return row.Rate > 0 || IsReplay(row) }

// IsPaced reports whether a row's connections were meant to idle between requests.
func IsPaced(row *matrix.Row) bool { return isScheduled(row) || row.Think > 0 }
