package compare

import (
	"math"
	"slices"

	"benchmatrix/internal/group"
	"benchmatrix/internal/xslices"
	"benchmatrix/matrix"
)

// HasSides reports whether a run measured an old and a new side. A results.csv on its own
// shows that by its axis.
func HasSides(run *matrix.Result) bool {
	if run.Run != nil {
		return run.Run.Against != nil
	}
	on := func(side string) int {
		return countFunc(run.Rows, func(row matrix.Row) bool { return row.Axis(matrix.SideAxis) == side })
	}
	old, now := on(matrix.SideOld), on(matrix.SideNew)
	return old > 0 && now > 0 && old+now == len(run.Rows)
}

// WithoutSide returns the identity that a cell has on both sides.
func WithoutSide(id matrix.Identity) matrix.Identity {
	id.Axes = slices.DeleteFunc(slices.Clone(id.Axes), func(a matrix.AxisValue) bool { return a.Name == matrix.SideAxis })
	return id
}

// SplitSides returns the new side of a run as a table without that axis, and the old side's
// rows by their keys in that table. A run without sides is returned as it is.
func SplitSides(run *matrix.Result) (now *matrix.Result, old map[string]*matrix.Row) {
	if !HasSides(run) {
		return run, nil
	}
	now, old = &matrix.Result{Path: run.Path, Run: run.Run}, map[string]*matrix.Row{}
	now.Rows = make([]matrix.Row, 0, len(run.Rows)/2)
	now.Axes = slices.DeleteFunc(slices.Clone(run.Axes), func(axis string) bool { return axis == matrix.SideAxis })
	for _, row := range run.Rows {
		side := row.Axis(matrix.SideAxis)
		if row.Identity = WithoutSide(row.Identity); side == matrix.SideOld {
			old[row.Key()] = &row
		} else {
			now.Rows = append(now.Rows, row)
		}
	}
	return now, old
}

// OldSide is what a run was measured against. The zero value is no old side.
type OldSide struct {
	Present bool
	// Name and Commit are empty where no run has recorded them.
	Name, Commit string
}

// OldSides returns the old side of each run. A run that does not record it is taken to have
// that of the run before, or else of the first run that does.
func OldSides(runs []*matrix.Result) []OldSide {
	sides, known := make([]OldSide, len(runs)), OldSide{Present: true}
	records := func(run *matrix.Result) bool { return run.Run != nil && run.Run.Against != nil }
	if first := slices.IndexFunc(runs, records); first >= 0 {
		known.Name, known.Commit = runs[first].Run.Against.Name, runs[first].Run.Against.Commit
	}
	for i, run := range runs {
		if records(run) {
			known.Name, known.Commit = run.Run.Against.Name, run.Run.Against.Commit
		}
		if HasSides(run) {
			sides[i] = known
		}
	}
	return sides
}

// scaleToOldSide takes the drift out of a cell's values, by how far the old side lay from its
// median in the same run. Each old side has its own median, so that a faster one does not make
// the server look slower. A value without an old row stays as it is.
func scaleToOldSide(values []float64, old []*matrix.Row, sides []OldSide, m metricSpec) {
	var runs []int
	for run, row := range old {
		if row != nil {
			runs = append(runs, run)
		}
	}
	for _, alike := range group.By(runs, func(run int) OldSide { return sides[run] }) {
		logs := xslices.Map(alike, func(run int) float64 { return logOrGap(m.trendValue(old[run])) })
		usual := MedianOf(logs)
		for i, run := range alike {
			values[run] *= math.Exp(usual - logs[i])
		}
	}
}
