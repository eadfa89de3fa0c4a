package exec

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/human"
	"benchmatrix/internal/store"
	"benchmatrix/matrix"
)

// confirmations returns the further steps of a matrix with compare: fresh rounds
// of the cells that seem to differ most. It goes by the planned rounds alone, so
// that a resumed run picks the same cells.
func (r *runner) confirmations(cells []*cell) []step {
	column := cells[0].matrix.Compare
	if column == "" {
		return nil
	}
	rows := make([]matrix.Row, len(cells))
	for i, c := range cells {
		rounds := r.folder.Measurements(c.index)
		maps.DeleteFunc(rounds, func(round int, _ *store.Measurement) bool { return round > c.Repeats })
		if len(rounds) == 0 || slices.ContainsFunc(inOrder(rounds), func(m *store.Measurement) bool { return m.Again }) {
			return nil
		}
		rows[i] = judge(c.Cell, inOrder(rounds), true)
	}
	groups := compare.Candidates(rows, r.plan.Axes, column, compare.DefaultThresholdPct)
	random := rand.New(rand.NewPCG(uint64(r.folder.Started.UnixMilli()), 1))
	var steps []step
	for round := 1; round <= compare.ConfirmingRounds; round++ {
		for _, group := range groups {
			for _, i := range shuffled(random, group) {
				steps = append(steps, step{cells[i], cells[i].Repeats + round})
			}
		}
	}
	return steps
}

// mostConfirmed returns the cells that confirmations may take at most, for an estimate.
func mostConfirmed(cells []*cell) []*cell {
	if cells[0].matrix.Compare == "" {
		return nil
	}
	groups := slices.DeleteFunc(sideBySide(cells), func(group []*cell) bool { return len(group) < 2 || group[0].Repeats < 2 })
	return slices.Concat(groups[:min(len(groups), compare.MaxCandidates)]...)
}

// confirmationNotices tell ahead of the rounds that a file's repeats do not show.
func confirmationNotices(all []*cell) []string {
	var notices []string
	for _, cells := range byMatrix(all) {
		m := cells[0].matrix
		if most := len(mostConfirmed(cells)); most > 0 {
			notices = append(notices, fmt.Sprintf("In matrix %q, compare measures up to %s for %d further rounds, if they seem to differ. The time estimate includes that.",
				m.Name, human.Plural(most, "cell"), compare.ConfirmingRounds))
		}
	}
	return notices
}
