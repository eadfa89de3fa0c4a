package exec

import (
	"iter"
	"math/rand/v2"
	"slices"

	"benchmatrix/internal/group"
	"benchmatrix/matrix"
)

// rounds schedules the repeats that a matrix declares. It goes round by round,
// so that a slow minute touches one repeat of many cells and not all of one.
type rounds []step

func newRounds(m *matrix.Matrix, seed uint64) rounds {
	random, groups := rand.New(rand.NewPCG(seed, 0)), sideBySide(m)
	var steps rounds
	for round := 1; len(groups) > 0; round++ {
		for _, group := range groups {
			for _, c := range shuffled(random, group) {
				if round <= c.Repeats {
					steps = append(steps, step{cell: c, round: round})
				}
			}
		}
		groups = slices.DeleteFunc(groups, func(group []*matrix.Cell) bool {
			return !slices.ContainsFunc(group, func(c *matrix.Cell) bool { return c.Repeats > round })
		})
	}
	return steps
}

func (r rounds) steps(j journal) iter.Seq[step] { return pending(j, r) }
func (r rounds) expected(j journal) []step      { return slices.Collect(pending(j, r)) }

// sideBySide groups the cells of a matrix that differ only in its compare column.
func sideBySide(m *matrix.Matrix) [][]*matrix.Cell {
	return group.By(cellsOf(*m), func(c *matrix.Cell) string { return c.ID.Key(m.Compare) })
}

func shuffled[T any](random *rand.Rand, items []T) []T {
	items = slices.Clone(items)
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

// together adds its sides to each round that another scheduler asks of a cell whose
// comparison is measured as one: in slices, or until it is sure.
type together struct {
	scheduler
	matrix *matrix.Matrix
}

func (t together) steps(j journal) iter.Seq[step] {
	groups := map[*matrix.Cell][]*matrix.Cell{}
	for _, group := range sideBySide(t.matrix) {
		for _, c := range group {
			groups[c] = group
		}
	}
	return func(yield func(step) bool) {
		for s := range t.scheduler.steps(j) {
			others := slices.DeleteFunc(slices.Clone(groups[s.cell]), func(c *matrix.Cell) bool { return c == s.cell || c.Repeats != s.cell.Repeats })
			if len(others) > 0 && (s.cell.AutoRepeats || wantsSlices(s.cell)) {
				for _, c := range slices.Insert(others, 0, s.cell) {
					s.sides = append(s.sides, side{c, j.rounds(c)})
				}
			}
			if !yield(s) {
				return
			}
		}
	}
}
