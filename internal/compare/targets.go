package compare

import (
	"benchmatrix/internal/group"
	"benchmatrix/internal/xslices"
)

// targetShift is the change of some cells of one target, as a logarithm.
type targetShift struct {
	target string
	shift  float64
}

// movedTargets returns the targets whose cells made at least half of the table's change, and
// whether they are most of the targets. Each counts once: however many cells one target has,
// they say nothing about the others.
func movedTargets(cells []targetShift, tableShift float64) (moved []targetShift, most bool) {
	targets := group.By(cells, func(c targetShift) string { return c.target })
	for _, own := range targets {
		if shift := commonShift(xslices.Map(own, func(c targetShift) float64 { return c.shift })); shift/tableShift >= 0.5 {
			moved = append(moved, targetShift{own[0].target, shift})
		}
	}
	return moved, 2*len(moved) > len(targets)
}

// byTarget narrows a rule's table-wide changes to the targets that moved, unless most did.
func byTarget(estimate rule) rule {
	return func(cells []*contrast, m metricSpec) (narrowed []tableChange) {
		for _, w := range estimate(cells, m) {
			if w = w.proven(m); !w.bounds.excludesZero() {
				continue
			}
			shifts := make([]targetShift, len(w.cells))
			cellsOf := map[string][]*contrast{}
			for i, c := range w.cells {
				cellsOf[c.after.Target] = append(cellsOf[c.after.Target], c)
				shifts[i] = targetShift{c.after.Target, w.shifts[i]}
			}
			moved, most := movedTargets(shifts, w.shift)
			if most {
				narrowed = append(narrowed, w)
				continue
			}
			for _, t := range moved {
				own := tableChange{shift: t.shift, bounds: interval{w.bounds.low + t.shift - w.shift, w.bounds.high + t.shift - w.shift}}
				own.id.Target = t.target
				own.cells = cellsOf[t.target]
				// The table's margin is too narrow for one cell, which has its own verdict.
				if len(own.cells) > 1 {
					narrowed = append(narrowed, own)
				}
			}
		}
		return narrowed
	}
}
