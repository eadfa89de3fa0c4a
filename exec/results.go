package exec

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/group"
	"benchmatrix/internal/store"
	"benchmatrix/matrix"
)

// ReadOptions says how much of a stored result is read. The zero value reads all.
type ReadOptions struct {
	// Only holds filters, as in [matrix.Result.Filter].
	Only []string
	// NoDetails leaves each row's Detail nil, which saves reading a long journal.
	NoDetails bool
	// Warn, if set, is told what was left out or could not be checked.
	Warn func(text string)
}

// Read reads a result back: a run folder, also that of a run which was killed or
// is under way, or a results.csv, also one that a spreadsheet has saved.
//
// Here and wherever this package reads one result, a path such as "HEAD:bench/results.csv"
// is read from the git repository of the working directory, unless a file has that name.
func Read(path string, options ReadOptions) (*matrix.Result, error) {
	result, err := readResult(store.Reader{NoDetails: options.NoDetails, Warn: options.Warn}, path)
	if err != nil {
		return nil, err
	}
	return result.Filter(options.Only)
}

// DefaultThresholdPct is the smallest change that matters, unless the options name another.
const DefaultThresholdPct = compare.DefaultThresholdPct

// DiffOptions says how results are compared. The zero value is the defaults.
type DiffOptions struct {
	// ThresholdPct is the smallest change that matters, as in new(2.5). Nil means
	// DefaultThresholdPct.
	ThresholdPct *float64
	// Raw judges by the threshold alone, with no statistics.
	Raw bool
	// Ignore names identity columns to match cells without.
	Ignore []string
	// Only holds filters, as in [matrix.Result.Filter]. Across results, a cell is
	// kept if it matches in any of them.
	Only []string
	// Warn, if set, is told what was left out or could not be checked.
	Warn func(text string)
}

func (o DiffOptions) resolve() (compare.Options, error) {
	pct, err := thresholdOf(o.ThresholdPct)
	return compare.Options{ThresholdPct: pct, Raw: o.Raw, Ignore: o.Ignore, Only: o.Only}, err
}

func thresholdOf(pct *float64) (float64, error) {
	switch {
	case pct == nil:
		return DefaultThresholdPct, nil
	case *pct < 0 || math.IsNaN(*pct) || math.IsInf(*pct, 0):
		return 0, fmt.Errorf("the threshold is %v, and must be a percentage of 0 or more", *pct)
	}
	return *pct, nil
}

// Diff compares two stored results. oldPath may also be a folder of runs: those
// that came before the new result, against the same servers, then give each cell's
// usual level and noise. For results in memory, see [Baseline.Diff].
func Diff(oldPath, newPath string, options DiffOptions) (*matrix.Diff, error) {
	reader := store.Reader{NoDetails: true, Warn: options.Warn}
	current, err := readResult(reader, newPath)
	if err != nil {
		return nil, err
	}
	runs, err := runsBefore(reader, oldPath, current)
	if err != nil {
		return nil, err
	}
	return Baseline{Runs: runs}.Diff(current, options)
}

// DiffBy compares each value of an identity column with the first, among the
// cells of one stored result that are otherwise alike.
func DiffBy(path, column string, options DiffOptions) (*matrix.Diff, error) {
	rules, err := options.resolve()
	if err != nil {
		return nil, err
	}
	result, err := Read(path, ReadOptions{NoDetails: true, Warn: options.Warn})
	if err != nil {
		return nil, err
	}
	return compare.DiffBy(result, column, rules)
}

// SideBySide returns a diff for each matrix of the plan that sets compare, from
// the result of running that plan. A matrix with one value left has none. Matrices
// with repeats = "auto" that compare the same column have one diff together.
func SideBySide(plan *matrix.Plan, result *matrix.Result, options DiffOptions) ([]*matrix.Diff, error) {
	rules, err := options.resolve()
	if err != nil {
		return nil, err
	}
	if result, err = result.Filter(options.Only); err != nil {
		return nil, err
	}
	rules.Only = nil
	var diffs []*matrix.Diff
	rowsOf := map[string][]*matrix.Row{}
	for i := range result.Rows {
		rowsOf[result.Rows[i].Matrix] = append(rowsOf[result.Rows[i].Matrix], &result.Rows[i])
	}
	// Matrices that get rounds until they are sure share their chance of a false alarm, and so their diff.
	for _, matrices := range group.By(plan.Matrices, func(m matrix.Matrix) [2]string {
		if isAuto(&m) {
			return [2]string{m.Compare}
		}
		return [2]string{m.Compare, m.Name}
	}) {
		m := matrices[0]
		if m.Compare == "" {
			continue
		}
		ofMatrix := *result
		ofMatrix.Rows = nil
		for _, m := range matrices {
			for _, row := range rowsOf[m.Name] {
				ofMatrix.Rows = append(ofMatrix.Rows, *row)
			}
		}
		if diff, err := compare.DiffBy(&ofMatrix, m.Compare, rules); err == nil {
			diffs = append(diffs, diff)
		} else if !errors.Is(err, compare.ErrNoPairs) {
			return nil, err
		}
	}
	return diffs, nil
}

// Passed reports whether every cell is ok and nothing regressed. The diff is the
// one against the baseline, or nil if there is none. In a run against an old side,
// only the new side's cells have to be ok. A tuning may lose candidates, and passes
// if it finished with a combination that did not lose.
func Passed(result *matrix.Result, diff *matrix.Diff) bool {
	return !diff.Regressed() &&
		!slices.ContainsFunc(compare.Tunings(result), func(t matrix.Tuning) bool { return !t.Passed() }) &&
		!slices.ContainsFunc(compare.MustBeOK(result), func(row matrix.Row) bool { return compare.StatusOf(&row) != matrix.StatusOK })
}

// HistoryOptions says what a history shows. The zero value is the defaults.
type HistoryOptions struct {
	// ThresholdPct is the smallest change that matters, as in new(2.5). Nil means
	// DefaultThresholdPct.
	ThresholdPct *float64
	// Only holds filters, as in [matrix.History.Filter].
	Only []string
	// Warn, if set, is told of each run that was left out as damaged.
	Warn func(text string)
}

// History follows each cell through the whole runs in dir, in the order of their
// names, and finds the runs on which its level changed.
func History(dir string, options HistoryOptions) (*matrix.History, error) {
	pct, err := thresholdOf(options.ThresholdPct)
	if err != nil {
		return nil, err
	}
	runs, err := store.Reader{NoDetails: true, Warn: options.Warn}.WholeRuns(dir)
	if err != nil {
		return nil, err
	} else if len(runs) == 0 {
		return nil, store.NoRunsError(dir)
	}
	if err := compare.CheckHistory(runs); err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return compare.NewHistory(runs, pct).Filter(options.Only)
}
