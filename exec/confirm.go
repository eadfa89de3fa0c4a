package exec

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/human"
	"benchmatrix/internal/measure"
	"benchmatrix/matrix"
)

// confirmation schedules fresh rounds of the cells of a matrix with compare that
// seem to differ most. It picks them by the planned rounds alone, so that a resumed
// run picks the same.
type confirmation struct {
	matrix *matrix.Matrix
	axes   []string
	seed   uint64
}

func (c confirmation) steps(j journal) iter.Seq[step] { return pending(j, c.expected(j)) }

func (c confirmation) expected(j journal) []step {
	if c.matrix.Compare == "" {
		return nil
	}
	cells := cellsOf(*c.matrix)
	rows := make([]matrix.Row, len(cells))
	for i, cell := range cells {
		planned := j.rounds(cell)
		maps.DeleteFunc(planned, func(round int, _ *measure.Measurement) bool { return round > cell.Repeats })
		if len(planned) < cell.Repeats || slices.ContainsFunc(planned.InOrder(), func(m *measure.Measurement) bool { return m.Retry }) {
			return nil
		}
		rows[i] = measure.Row(cell, planned)
	}
	groups := compare.Candidates(rows, c.axes, c.matrix.Compare, compare.DefaultThresholdPct)
	random := rand.New(rand.NewPCG(c.seed, 1))
	var steps []step
	for round := 1; round <= compare.ConfirmingRounds; round++ {
		for _, group := range groups {
			for _, i := range shuffled(random, group) {
				steps = append(steps, step{cell: cells[i], round: cells[i].Repeats + round})
			}
		}
	}
	return slices.DeleteFunc(steps, j.isDone)
}

// maxConfirmed returns as many cells as a confirmation may take, for an estimate.
func maxConfirmed(m *matrix.Matrix) []*matrix.Cell {
	if m.Compare == "" {
		return nil
	}
	groups := slices.DeleteFunc(sideBySide(m), func(group []*matrix.Cell) bool { return len(group) < 2 || group[0].Repeats < 2 })
	return slices.Concat(groups[:min(len(groups), compare.MaxCandidates)]...)
}

// confirmationNotices tell ahead of the rounds that a file's repeats do not show.
func confirmationNotices(plan *matrix.Plan) []string {
	var notices []string
	for _, m := range plan.Matrices {
		if n := len(maxConfirmed(&m)); n > 0 {
			notices = append(notices, fmt.Sprintf("In matrix %q, compare measures up to %s for %d further rounds, if they seem to differ. The time estimate includes that.",
				m.Name, human.Plural(n, "cell"), compare.ConfirmingRounds))
		}
	}
	return notices
}
