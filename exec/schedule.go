package exec

import (
	"math/rand/v2"
	"slices"
	"time"

	"benchmatrix/internal/group"
	"benchmatrix/matrix"
)

// step is one cell in one round.
type step struct {
	*cell
	round int
}

// schedule lists the steps in their order: matrix by matrix and round by round,
// so that a slow minute touches one repeat of many cells and not all of one.
// The same start gives the same order, for a run that is resumed.
func schedule(cells []*cell, started time.Time) []step {
	random := rand.New(rand.NewPCG(uint64(started.UnixMilli()), 0))
	var steps []step
	for _, ofMatrix := range byMatrix(cells) {
		groups := sideBySide(ofMatrix)
		rounds := slices.MaxFunc(ofMatrix, func(a, b *cell) int { return a.Repeats - b.Repeats }).Repeats
		for round := 1; round <= rounds; round++ {
			for _, group := range groups {
				for _, c := range shuffled(random, group) {
					if round <= c.Repeats {
						steps = append(steps, step{c, round})
					}
				}
			}
		}
	}
	return steps
}

func byMatrix(cells []*cell) [][]*cell {
	return group.By(cells, func(c *cell) *matrix.Matrix { return c.matrix })
}

// sideBySide groups the cells of one matrix that differ only in its compare column.
func sideBySide(cells []*cell) [][]*cell {
	return group.By(cells, func(c *cell) string { return c.ID.Key(c.matrix.Compare) })
}

func shuffled[T any](random *rand.Rand, items []T) []T {
	items = slices.Clone(items)
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}
