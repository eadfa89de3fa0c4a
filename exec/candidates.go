package exec

import (
	"errors"
	"fmt"

	"benchmatrix/internal/measure"
	"benchmatrix/internal/tune"
	"benchmatrix/matrix"
)

// candidates makes the cells of a tuned matrix's combinations, each once, and only when they are asked for.
type candidates struct {
	matrix *matrix.Matrix
	// known has no cells for a combination that is excluded or does not load.
	known map[tune.Combination][]*matrix.Cell
	// firstError is that of the first combination that did not load.
	firstError error
}

func newCandidates(m *matrix.Matrix) candidates {
	return candidates{matrix: m, known: map[tune.Combination][]*matrix.Cell{tune.Today: cellsOf(*m)}}
}

// cells returns those of a combination in the order of today's, or nil if it may not be measured.
func (all *candidates) cells(c tune.Combination) []*matrix.Cell {
	if cells, known := all.known[c]; known {
		return cells
	}
	made, err := all.matrix.Candidate(all.values(c))
	cells := cellsOf(matrix.Matrix{Cells: made})
	if err == nil {
		err = checkServers(cells)
	}
	if all.known[c] = cells; err != nil {
		all.known[c] = nil
	}
	if err != nil && !errors.Is(err, matrix.ErrExcluded) && all.firstError == nil {
		all.firstError = fmt.Errorf("matrix %q leaves out the combinations that do not load, such as this one:\n%w", all.matrix.Name, err)
	}
	return all.known[c]
}

func (all *candidates) values(c tune.Combination) []matrix.AxisValue {
	values := make([]matrix.AxisValue, len(all.matrix.Tune.Axes))
	for i, axis := range all.matrix.Tune.Axes {
		values[i] = matrix.AxisValue{Name: axis.Name, Value: axis.Values[c[i]]}
	}
	return values
}

// indices returns a combination as the journal keeps it.
func (all *candidates) indices(c tune.Combination) []int {
	indices := make([]int, len(all.matrix.Tune.Axes))
	for i := range indices {
		indices[i] = int(c[i])
	}
	return indices
}

// combinations returns the sides of a journalled heat, without any that a damaged line names.
func (all *candidates) combinations(heat *measure.Heat) (sides []tune.Combination) {
	axes := all.matrix.Tune.Axes
	for _, indices := range heat.Sides {
		var c tune.Combination
		valid := len(indices) == len(axes)
		for i := 0; valid && i < len(axes); i++ {
			c[i], valid = uint8(indices[i]), indices[i] >= 0 && indices[i] < len(axes[i].Values)
		}
		if valid && all.cells(c) != nil {
			sides = append(sides, c)
		}
	}
	return sides
}
