package compare

import (
	"slices"

	"benchmatrix/matrix"
)

// Tunings returns those of the matrices that the result has rows of.
func Tunings(result *matrix.Result) []matrix.Tuning {
	if result.Run == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(result.Run.Tunings), func(t matrix.Tuning) bool {
		return !slices.ContainsFunc(result.Rows, func(row matrix.Row) bool { return row.Matrix == t.Matrix })
	})
}

// todaysSettings has the axes of today's settings for each tuned matrix. A results.csv
// on its own does not record them, but has their rows first.
func todaysSettings(result *matrix.Result) map[string][]matrix.AxisValue {
	today := map[string][]matrix.AxisValue{}
	for _, t := range Tunings(result) {
		today[t.Matrix] = t.Today()
	}
	first := map[string]*matrix.Row{}
	for i := range result.Rows {
		row := &result.Rows[i]
		if first[row.Matrix] == nil {
			first[row.Matrix] = row
		}
		if _, known := today[row.Matrix]; !known && row.Instance == matrix.InstanceRaced {
			today[row.Matrix] = first[row.Matrix].Axes
		}
	}
	return today
}

// IsTuned reports whether a result has rows of a tuned matrix.
func IsTuned(result *matrix.Result) bool { return len(todaysSettings(result)) > 0 }

// HasSettings reports whether a cell has all of the values on its axes.
func HasSettings(id matrix.Identity, values []matrix.AxisValue) bool {
	return !slices.ContainsFunc(values, func(v matrix.AxisValue) bool { return id.Axis(v.Name) != v.Value })
}

// SplitRaced returns the rows of the ordinary matrices, and those of the tuned ones.
// A result with no tuning is returned as it is, with nil.
func SplitRaced(result *matrix.Result) (ordinary, raced *matrix.Result) {
	today := todaysSettings(result)
	if len(today) == 0 {
		return result, nil
	}
	ordinary, raced = new(*result), new(*result)
	raced.Rows, ordinary.Rows = partition(result.Rows, func(row matrix.Row) bool {
		_, tuned := today[row.Matrix]
		return tuned
	})
	return ordinary, raced
}

// WithoutCandidates keeps only today's settings of a tuned matrix. The other combinations differ from
// run to run, and their figures decided how long they were measured, which biases them.
func WithoutCandidates(result *matrix.Result) *matrix.Result {
	today := todaysSettings(result)
	if len(today) == 0 {
		return result
	}
	narrowed := *result
	narrowed.Rows = slices.DeleteFunc(slices.Clone(result.Rows), func(row matrix.Row) bool { return !HasSettings(row.Identity, today[row.Matrix]) })
	return &narrowed
}

// loadKey is equal for cells that differ only on their axes.
func loadKey(id matrix.Identity, ignore ...string) string {
	id.Axes = nil
	return id.Key(ignore...)
}

// withoutUntried drops the added and removed cells that only reflect what a tuning tried.
// A target or a load that one side lacks remains.
func withoutUntried(unmatched []matrix.Change, before, after *matrix.Result, ignore []string) []matrix.Change {
	oldToday, newToday := todaysSettings(before), todaysSettings(after)
	if len(oldToday)+len(newToday) == 0 {
		return unmatched
	}
	loads := func(result *matrix.Result) map[string]bool {
		keys := map[string]bool{}
		for i := range result.Rows {
			keys[loadKey(result.Rows[i].Identity, ignore...)] = true
		}
		return keys
	}
	oldLoads, newLoads := loads(before), loads(after)
	return slices.DeleteFunc(unmatched, func(c matrix.Change) bool {
		key := loadKey(c.Identity, ignore...)
		if c.Verdict == matrix.VerdictAdded {
			return len(oldToday[c.Matrix]) > 0 && oldLoads[key]
		}
		return !HasSettings(c.Identity, oldToday[c.Matrix]) || len(newToday[c.Matrix]) > 0 && newLoads[key]
	})
}

// isRaced reports whether a tuning measured a side of the pair, in rounds of its own.
func (p pair) isRaced() bool {
	return p.before.Instance == matrix.InstanceRaced || p.after.Instance == matrix.InstanceRaced
}
