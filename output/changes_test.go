package output_test

import (
	"io"
	"testing"

	"benchmatrix/matrix"
	"benchmatrix/output"
)

func TestASearchThatEndedEarlyIsMarkedInEveryView(t *testing.T) {
	before, after := &matrix.Result{Path: "old", Rows: mixedResult().Rows[4:]}, &matrix.Result{Path: "new", Rows: mixedResult().Rows[4:]}
	bound, exact := &before.Rows[0], &after.Rows[0]
	bound.Capacity, bound.LowerBound, exact.Capacity = matrix.Known(400.0), true, matrix.Known(200.0)
	diff := &matrix.Diff{Old: before, New: after, Matched: 1, Changes: []matrix.Change{{
		Identity: exact.Identity, Before: bound, After: exact, Metric: matrix.MetricCapacity,
		Old: bound.Capacity, New: exact.Capacity, Pct: matrix.Known(-50.0), Verdict: matrix.VerdictWorse,
	}}}
	history := &matrix.History{Runs: []*matrix.Result{after, before}, Cells: []matrix.CellHistory{{
		Newest: bound, Rows: []*matrix.Row{exact, bound}, Trends: []matrix.Trend{{Metric: matrix.MetricCapacity, Values: []float64{200, 400}}},
	}}}
	contains(t, render(t, view(before, output.Options{})), "≥400 310")
	contains(t, render(t, func(w io.Writer) error { return output.WriteDiff(w, diff, output.Options{}) }), "capacity ≥400 200 -50.0%")
	contains(t, render(t, func(w io.Writer) error { return output.WriteHistory(w, history, output.Options{}) }), "≥400")
	contains(t, render(t, output.Mail{Result: after, Diff: diff}.Write), "(at least 400 to 200)")
}

func TestALowerBoundNeedsNoCauseColumn(t *testing.T) {
	result := &matrix.Result{Rows: typed("small", 500)}
	result.Rows[0].LowerBound = true
	contains(t, render(t, view(result, output.Options{})), "≥500", "the client ran out of CPU")
}

func TestAMailNeedsOnlyItsResult(t *testing.T) {
	text := render(t, output.Mail{Result: mixedResult()}.Write)
	contains(t, text, "1 failed, 1 skipped and 1 pending of 5 cells.", "Likely cause: server_workers, listen_overflow")
	lacks(t, text, "Rerun", "Details")
}
