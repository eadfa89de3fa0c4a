package output

import (
	"cmp"
	"fmt"
	"slices"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// hasSides reports whether any run was measured against an old side.
func (v historyView) hasSides() bool {
	return slices.ContainsFunc(v.oldSides, func(side compare.OldSide) bool { return side.Present })
}

// oldSideChanged reports whether a run from first to last has another old side than the run before it.
func (v historyView) oldSideChanged(first, last int) bool {
	return slices.ContainsFunc(v.oldSides[max(first-1, 0):last+1], func(side compare.OldSide) bool { return side != v.oldSides[last] })
}

// mayBeOldSide reports whether the old side changed where the change point may lie, which
// includes the cell's gap before it.
func (v historyView) mayBeOldSide(p changePoint) bool {
	first, values := p.Earliest, trendOf(p.cell, p.metric).Values
	for first > 0 && !(values[first-1] > 0) {
		first--
	}
	return v.oldSideChanged(first, max(p.Run, p.Latest))
}

// oldSideRemark marks a change that may not be the server's.
func oldSideRemark(changed bool) string {
	if changed {
		return " (old side changed)"
	}
	return ""
}

func (v historyView) oldSideOf(run int) string {
	side := v.oldSides[run]
	if !side.Present {
		return "none"
	}
	return cmp.Or(oldSideName(&matrix.Against{Name: side.Name, Commit: side.Commit}), "not recorded")
}

// sides says how the figures of runs with an old side were derived, and where that side changed.
func (v historyView) sides() doc.Document {
	if !v.hasSides() {
		return nil
	}
	var changes []string
	for run := len(v.Runs) - 1; run > 0; run-- {
		if v.oldSideChanged(run, run) {
			changes = append(changes, fmt.Sprintf("%s: %s → %s", v.folder(run), v.oldSideOf(run-1), v.oldSideOf(run)))
		}
	}
	text := "Each figure is the new side's relative to the old side of the same run, scaled to the old side's median, so that drift between runs cancels."
	switch {
	case len(changes) > 0:
		return doc.Document{doc.Paragraph{Text: text}, doc.List{Items: []doc.Item{{
			Text:  "The old side changed in " + human.Plural(len(changes), "run") + ". Drift does not cancel there, so a change of level may not be the server's.",
			Style: doc.Warning, Details: truncate(changes, maxDetails),
		}}}}
	case v.oldSides[0].Name == "":
		text += " The tables do not record the old side, so it is taken to be the same in all."
	default:
		text += " The old side is " + v.oldSideOf(0) + "."
	}
	return doc.Document{doc.Paragraph{Text: text}}
}
