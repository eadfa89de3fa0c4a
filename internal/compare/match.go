package compare

import (
	"fmt"
	"slices"
	"strings"

	"benchmatrix/matrix"
)

// pair is a cell on both sides of a comparison.
type pair struct {
	before, after *matrix.Row
	key           string
	// rows are the places of a pair within one table, the lower first.
	rows [2]int
	// reference has the cell in each run before the last: nil where it was absent.
	reference []*matrix.Row
}

func (p pair) statusChange() matrix.Change {
	change := matrix.Change{Identity: p.after.Identity, Before: p.before, After: p.after, Metric: matrix.MetricStatus, Verdict: matrix.VerdictUnsure}
	switch old, now := StatusOf(p.before), StatusOf(p.after); {
	case old == now:
		change.Verdict = matrix.VerdictSame
	case old == matrix.StatusOK && FailedByClient(p.after), now == matrix.StatusOK && FailedByClient(p.before):
		change.Reason = matrix.ReasonLowerBound
	// The check judged figures that were the client's.
	case old == matrix.StatusOK && p.after.ClientWasLimit() && p.after.Causes[0] == matrix.CauseCheckFailed:
		change.Reason = matrix.ReasonLowerBound
	case old == matrix.StatusOK:
		change.Verdict = matrix.VerdictBroke
	case now == matrix.StatusOK:
		change.Verdict = matrix.VerdictFixed
	}
	return change
}

func axesOf(results ...*matrix.Result) []string {
	var axes []string
	for _, result := range results {
		for _, axis := range result.Axes {
			if !slices.Contains(axes, axis) {
				axes = append(axes, axis)
			}
		}
	}
	return axes
}

// ignoredColumns returns the full names of identity columns that a user typed.
func ignoredColumns(names, axes []string) ([]string, error) {
	var full []string
	for _, name := range names {
		column, err := matrix.FindColumn(matrix.IdentityColumns(axes), name)
		if err != nil {
			return nil, fmt.Errorf("--ignore: %w", err)
		}
		full = append(full, column.Name)
	}
	return full, nil
}

// cellIndex finds the rows of a result by their keys.
type cellIndex struct {
	keys []string
	rows map[string]*matrix.Row
}

func indexCells(result *matrix.Result, ignore []string) (cellIndex, error) {
	index := cellIndex{make([]string, len(result.Rows)), make(map[string]*matrix.Row, len(result.Rows))}
	for i := range result.Rows {
		row := &result.Rows[i]
		key := row.Key(ignore...)
		if twin := index.rows[key]; twin != nil {
			if twin.Key() == row.Key() {
				return index, fmt.Errorf("%s has the cell %q twice", result.Path, row.Identity)
			}
			return index, fmt.Errorf("--ignore %s makes two cells of %s alike: %q of matrix %q and %q of matrix %q. Keep one of them with --only",
				strings.Join(ignore, ","), result.Path, twin.Identity, twin.Matrix, row.Identity, row.Matrix)
		}
		index.keys[i], index.rows[key] = key, row
	}
	return index, nil
}

// matchCells pairs the cells of two results. The others come back as added or removed.
func matchCells(before, after *matrix.Result, ignore []string) (pairs []pair, unmatched []matrix.Change, err error) {
	old, err := indexCells(before, ignore)
	if err != nil {
		return nil, nil, err
	}
	now, err := indexCells(after, ignore)
	if err != nil {
		return nil, nil, err
	}
	for _, key := range now.keys {
		if row := now.rows[key]; old.rows[key] != nil {
			pairs = append(pairs, pair{before: old.rows[key], after: row, key: key})
		} else {
			unmatched = append(unmatched, matrix.Change{Identity: row.Identity, After: row, Metric: matrix.MetricStatus, Verdict: matrix.VerdictAdded})
		}
	}
	for _, key := range old.keys {
		if row := old.rows[key]; now.rows[key] == nil {
			unmatched = append(unmatched, matrix.Change{Identity: row.Identity, Before: row, Metric: matrix.MetricStatus, Verdict: matrix.VerdictRemoved})
		}
	}
	return pairs, unmatched, nil
}

// CheckMatch returns an error if two results have no cell in common. It looks
// only at the identities, without the columns whose full names are given.
func CheckMatch(before, after *matrix.Result, ignore ...string) error {
	pairs, _, err := matchCells(before, after, ignore)
	if err == nil && len(pairs) == 0 {
		return fmt.Errorf("%s and %s have no cell in common%s", before.Path, after.Path, mismatch(before, after, ignore))
	}
	return err
}

// mismatch names the columns that keep two results apart.
func mismatch(before, after *matrix.Result, ignore []string) string {
	if len(before.Rows) == 0 || len(after.Rows) == 0 {
		return ""
	}
	var names, examples []string
	for _, column := range matrix.IdentityColumns(axesOf(before, after)) {
		values := map[string]bool{}
		for i := range before.Rows {
			values[column.Text(&before.Rows[i])] = true
		}
		if !slices.Contains(ignore, column.Name) && !slices.ContainsFunc(after.Rows, func(row matrix.Row) bool { return values[column.Text(&row)] }) {
			names = append(names, column.Name)
			examples = append(examples, fmt.Sprintf("%s (%q against %q)", column.Name, column.Text(&before.Rows[0]), column.Text(&after.Rows[0])))
		}
	}
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf(": they differ in %s. To match cells without that, use diff --ignore %s",
		strings.Join(examples, " and "), strings.Join(slices.Concat(ignore, names), ","))
}

func attachReference(pairs []pair, reference []*matrix.Result, ignore []string) error {
	for _, run := range reference {
		index, err := indexCells(run, ignore)
		if err != nil {
			return err
		}
		for i := range pairs {
			pairs[i].reference = append(pairs[i].reference, index.rows[pairs[i].key])
		}
	}
	return nil
}

// filterRuns keeps the cells that match the filters in any of the results, so that a
// filter on an outcome, or on an axis that only one side has, does not split a pair.
func filterRuns(results []*matrix.Result, only, ignore []string) ([]*matrix.Result, error) {
	if len(only) == 0 {
		return results, nil
	}
	exact, alike, failures := map[string]bool{}, map[string]bool{}, make([]error, len(results))
	for i, result := range results {
		var kept *matrix.Result
		if kept, failures[i] = result.Filter(only); failures[i] == nil {
			for _, row := range kept.Rows {
				exact[row.Key()], alike[row.Key(ignore...)] = true, true
			}
		}
	}
	if !slices.Contains(failures, nil) {
		return nil, failures[len(failures)-1]
	}
	narrowed := make([]*matrix.Result, len(results))
	for i, result := range results {
		narrowed[i] = new(*result)
		narrowed[i].Rows = slices.DeleteFunc(slices.Clone(result.Rows), func(row matrix.Row) bool {
			return !exact[row.Key()] && (failures[i] == nil || !alike[row.Key(ignore...)])
		})
	}
	return narrowed, nil
}
