package compare

import (
	"cmp"
	"slices"

	"benchmatrix/internal/group"
	"benchmatrix/matrix"
)

// Below these, opening and closing connections takes up most of a measurement.
const (
	minRequestsPerConnection = 5
	minRequests              = 1000
	minSeconds               = 0.1
)

// Sweep is a set of cells that differ only in their concurrency.
type Sweep struct {
	// Identity is what the cells share. It has no concurrency, and no requests if Mixed.
	matrix.Identity
	// Levels are the cells that tell something about the server, by rising concurrency.
	Levels []*matrix.Row
	// The others are left out. Short holds the good cells that ended too soon, Limited those in
	// which the client was starved or paused, and Unreached the good ones that fell short of their concurrency.
	Short, Limited, Unreached []*matrix.Row
	// Mixed says that no one number of requests spans all levels, so that the
	// sweep has the longest cell of each. Those with one number are then Partial.
	Mixed, Partial bool
	// Scheduled says that a rate or a replayed log set the rps of all levels.
	Scheduled bool
}

// Sweeps returns the sweeps with two or more measured levels, in the order of the rows.
func Sweeps(rows []matrix.Row) []Sweep {
	var measured []*matrix.Row
	for i := range rows {
		if row := &rows[i]; row.Concurrency > 0 && !row.Capacity.Known && !slices.Contains(row.Causes, matrix.CauseGoalMissed) &&
			(row.Status == matrix.StatusFailed || hasRate(row)) {
			measured = append(measured, row)
		}
	}
	var sweeps []Sweep
	for _, family := range groupWithout(measured, "concurrency", "requests") {
		sweeps = append(sweeps, sweepsOfFamily(family)...)
	}
	return slices.DeleteFunc(sweeps, func(s Sweep) bool { return s.span() < 2 })
}

// sweepsOfFamily returns a sweep for each number of requests, and a mixed one if none of
// those has all the levels.
func sweepsOfFamily(family []*matrix.Row) []Sweep {
	var sweeps []Sweep
	for _, rows := range groupWithout(family, "concurrency") {
		sweeps = append(sweeps, newSweep(rows, false))
	}
	mixed := newSweep(family, true)
	if slices.ContainsFunc(sweeps, func(s Sweep) bool { return s.span() == mixed.span() && len(s.Levels) >= len(mixed.Levels) }) {
		return sweeps
	}
	for i := range sweeps {
		sweeps[i].Partial = true
	}
	return append([]Sweep{mixed}, sweeps...)
}

func (s Sweep) span() int { return len(s.Levels) + len(s.Short) + len(s.Limited) + len(s.Unreached) }

// groupWithout groups the rows that differ only in the given columns.
func groupWithout(rows []*matrix.Row, ignore ...string) [][]*matrix.Row {
	return group.By(rows, func(row *matrix.Row) string { return row.Key(ignore...) })
}

func newSweep(rows []*matrix.Row, mixed bool) Sweep {
	s := Sweep{Identity: rows[0].Identity, Mixed: mixed, Scheduled: slices.ContainsFunc(rows, isScheduled)}
	if s.Concurrency = 0; mixed {
		s.Requests = 0
	}
	rows = slices.Clone(rows)
	slices.SortStableFunc(rows, func(a, b *matrix.Row) int {
		return cmp.Or(cmp.Compare(a.Concurrency, b.Concurrency), cmp.Compare(b.Requests, a.Requests))
	})
	for _, row := range slices.CompactFunc(rows, func(a, b *matrix.Row) bool { return a.Concurrency == b.Concurrency }) {
		switch {
		case hasRate(row) && isTooShort(row, mixed):
			s.Short = append(s.Short, row)
		case row.IsLowerBound() && (hasRate(row) || !hasServerErrors(row)):
			s.Limited = append(s.Limited, row)
		case hasRate(row) && Unreached(row):
			s.Unreached = append(s.Unreached, row)
		default:
			s.Levels = append(s.Levels, row)
		}
	}
	return s
}

// hasRate reports whether a cell is ok and has an rps.
func hasRate(row *matrix.Row) bool {
	return StatusOf(row) == matrix.StatusOK && row.RPS.Known
}

// isTooShort reports whether a cell ended too soon to show what the server can do. A
// figure without elapsed_s was typed in, and is trusted unless the sweep is mixed.
func isTooShort(row *matrix.Row, mixed bool) bool {
	if row.Requests == 0 || !row.ElapsedS.Known && !mixed {
		return false
	}
	brief := row.ElapsedS.Known && row.ElapsedS.Value/float64(max(row.Repeats.Value, 1)) < minSeconds
	return row.Requests < minRequestsPerConnection*int64(row.Users()) || brief && row.Requests < minRequests
}

// IsTooShort reports whether a cell on its own was too short for its rate to be trusted.
func IsTooShort(row *matrix.Row) bool { return isTooShort(row, false) }
