package compare

import (
	"cmp"
	"slices"

	"benchmatrix/matrix"
)

// Below these, starting and ending are most of a measurement.
const (
	sweepLeastPerConnection = 5
	sweepLeastRequests      = 1000
	sweepLeastSeconds       = 0.1
)

// Sweep is a set of cells that differ only in their concurrency.
type Sweep struct {
	// Identity is what the cells share. It has no concurrency, and no requests if Mixed.
	matrix.Identity
	// Levels are the cells that tell something about the server, by rising concurrency.
	// Short holds the good cells that ended too soon for that.
	Levels, Short []*matrix.Row
	// Mixed says that no one number of requests spans all levels, so that the
	// sweep has the longest cell of each. Those with one number are then Partial.
	Mixed, Partial bool
}

// Sweeps returns the sweeps with two or more measured levels, in the order of the rows.
func Sweeps(rows []matrix.Row) []Sweep {
	var measured []*matrix.Row
	for i := range rows {
		if row := &rows[i]; row.Concurrency > 0 && !row.Capacity.Known && !slices.Contains(row.Causes, matrix.CauseGoalMissed) &&
			(row.Status == matrix.StatusFailed || sweepScores(row)) {
			measured = append(measured, row)
		}
	}
	var sweeps []Sweep
	for _, family := range sweepGroups(measured, "concurrency", "requests") {
		sweeps = append(sweeps, sweepsOfFamily(family)...)
	}
	return slices.DeleteFunc(sweeps, func(s Sweep) bool { return s.span() < 2 })
}

func sweepsOfFamily(family []*matrix.Row) []Sweep {
	var sweeps []Sweep
	for _, group := range sweepGroups(family, "concurrency") {
		sweeps = append(sweeps, newSweep(group, false))
	}
	whole := newSweep(family, true)
	if slices.ContainsFunc(sweeps, func(s Sweep) bool { return s.span() == whole.span() && len(s.Levels) >= len(whole.Levels) }) {
		return sweeps
	}
	for i := range sweeps {
		sweeps[i].Partial = true
	}
	return append([]Sweep{whole}, sweeps...)
}

func (s Sweep) span() int { return len(s.Levels) + len(s.Short) }

func sweepGroups(rows []*matrix.Row, ignore ...string) [][]*matrix.Row {
	var groups [][]*matrix.Row
	places := map[string]int{}
	for _, row := range rows {
		key := row.Key(ignore...)
		if _, found := places[key]; !found {
			places[key], groups = len(groups), append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], row)
	}
	return groups
}

func newSweep(rows []*matrix.Row, mixed bool) Sweep {
	s := Sweep{Identity: rows[0].Identity, Mixed: mixed}
	if s.Concurrency = 0; mixed {
		s.Requests = 0
	}
	rows = slices.Clone(rows)
	slices.SortStableFunc(rows, func(a, b *matrix.Row) int {
		return cmp.Or(cmp.Compare(a.Concurrency, b.Concurrency), cmp.Compare(b.Requests, a.Requests))
	})
	for _, row := range slices.CompactFunc(rows, func(a, b *matrix.Row) bool { return a.Concurrency == b.Concurrency }) {
		if sweepScores(row) && sweepTooShort(row, mixed) {
			s.Short = append(s.Short, row)
		} else {
			s.Levels = append(s.Levels, row)
		}
	}
	return s
}

// sweepScores is also true in a table that was typed without a status column.
func sweepScores(row *matrix.Row) bool {
	return (row.Status == matrix.StatusOK || row.Status == "") && row.RPS.Known
}

// sweepTooShort takes a figure that was typed without a time at its word,
// unless it is to stand beside cells of other lengths.
func sweepTooShort(row *matrix.Row, mixed bool) bool {
	if row.Requests == 0 || !row.ElapsedS.Known && !mixed {
		return false
	}
	brief := row.ElapsedS.Known && row.ElapsedS.Value/float64(max(row.Repeats.Value, 1)) < sweepLeastSeconds
	return row.Requests < sweepLeastPerConnection*int64(row.Concurrency) || brief && row.Requests < sweepLeastRequests
}
