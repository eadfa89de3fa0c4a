package store

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// Changes lists how a plan differs from the one that the run started with.
func (f *Folder) Changes(info *matrix.RunInfo, plan *Plan) ([]string, error) {
	rows, err := plan.pendingRows()
	if err != nil {
		return nil, err
	}
	changes := changedValues("variable ", f.Variables, info.Variables)
	changes = append(changes, changedValues("", describeAgainst(f.Against), describeAgainst(info.Against))...)
	before := map[string]int{}
	for i := range f.journal.rows {
		if !f.Plan.Cells[i].Added {
			before[f.journal.rows[i].Key()] = i
		}
	}
	var added, removed []matrix.Identity
	moved := false
	compared := map[[2]int]bool{}
	for i := range rows {
		was, known := before[rows[i].Key()]
		if !known {
			added = append(added, rows[i].Identity)
			continue
		}
		delete(before, rows[i].Key())
		moved = moved || was != i
		pair := [2]int{f.Plan.Cells[was].Settings, plan.Cells[i].Settings}
		if !compared[pair] && len(f.Plan.Settings) > 0 {
			compared[pair] = true
			for _, change := range changedValues("", f.Plan.Settings[pair[0]], plan.Settings[pair[1]]) {
				if !slices.Contains(changes, change) {
					changes = append(changes, change)
				}
			}
		}
	}
	for _, was := range slices.Sorted(maps.Values(before)) {
		removed = append(removed, f.journal.rows[was].Identity)
	}
	for _, name := range slices.Sorted(maps.Keys(f.Plan.Inputs)) {
		if now, used := plan.Inputs[name]; used && now != f.Plan.Inputs[name] {
			changes = append(changes, name+" has changed")
		}
	}
	changes = slices.Concat(changes, describeCells("added", added), describeCells("removed", removed))
	switch {
	case !slices.Equal(f.Only, info.Only) && len(changes) > 0:
		changes = append(changes, fmt.Sprintf("--only was %q and is %q", f.Only, info.Only))
	case len(changes) > 0:
	case moved:
		changes = append(changes, "the cells are in another order")
	case f.Plan.Digest != plan.Digest:
		changes = append(changes, "the matrix file was edited, in more than comments and layout")
	}
	return changes, nil
}

func changedValues(kind string, before, after map[string]string) []string {
	all := map[string]string{}
	maps.Copy(all, before)
	maps.Copy(all, after)
	var changes []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if before[name] != after[name] {
			changes = append(changes, fmt.Sprintf("%s%s was %s and is %s", kind, name, cmp.Or(before[name], "not set"), cmp.Or(after[name], "not set")))
		}
	}
	return changes
}

func describeCells(verb string, cells []matrix.Identity) []string {
	switch len(cells) {
	case 0:
		return nil
	case 1:
		return []string{fmt.Sprintf("1 cell was %s: %s", verb, cells[0])}
	}
	return []string{fmt.Sprintf("%s were %s, such as %s", human.Plural(len(cells), "cell"), verb, cells[0])}
}

func describeAgainst(against *matrix.Against) map[string]string {
	if against == nil {
		return nil
	}
	return map[string]string{"--against": against.Name, "the old side's commit": against.Commit}
}
