package compare_test

import (
	"slices"
	"strings"
	"testing"

	"benchmatrix/internal/compare"
	"benchmatrix/matrix"
)

func TestStarvedClientIsNoRegression(t *testing.T) {
	timedOut := func(o matrix.Outcome, refused int64) matrix.Outcome {
		o.Status, o.Timeouts, o.ConnErrors = matrix.StatusFailed, matrix.Known[int64](5), matrix.Known(refused)
		return o
	}
	withCPU := func(o matrix.Outcome, us float64) matrix.Outcome { o.ServerCPUUS = matrix.Known(us); return o }
	good, slow := steadyAt(1000), steadyAt(200)
	for _, c := range []struct {
		old, now matrix.Outcome
		want     string
	}{
		{good, saturated(slow), "rps unsure"},
		{saturated(slow), good, "rps unsure"},
		{saturated(good), slow, "rps worse"},
		{withCPU(good, 10), withCPU(saturated(slow), 20), "server_cpu_us unsure, rps unsure"},
		{good, timedOut(saturated(slow), 0), "status unsure"},
		{timedOut(saturated(slow), 0), good, "status unsure"},
		{good, timedOut(saturated(slow), 1), "status broke"},
		{good, timedOut(slow, 0), "status broke"},
	} {
		for _, raw := range []bool{false, true} {
			got := strings.Split(verdictsOf(mustDiff(t, compare.Options{ThresholdPct: 5, Raw: raw}, tableOf(c.old), tableOf(c.now))), ", ")
			if want := strings.Split(c.want, ", "); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
				t.Errorf("raw %v: got %q, want %q", raw, got, want)
			}
		}
	}
}

func TestStarvedCellsMakeNoTableWideChange(t *testing.T) {
	// Only two of five cells are known to be slower.
	old := tableOf(slices.Repeat([]matrix.Outcome{steadyAt(1000)}, 5)...)
	now := tableOf(saturated(steadyAt(300)), saturated(steadyAt(300)), steadyAt(500), steadyAt(500), steadyAt(1000))
	for _, c := range mustDiff(t, compare.Options{ThresholdPct: 5}, old, now).Changes {
		if c.IsTableWide() {
			t.Errorf("the table is %s by %v%%", c.Verdict, c.Pct.Value)
		}
	}
}

// starvedNights is one cell's nights. A rate below 0 is that of a starved client.
func starvedNights(cells int, rates []float64) []*matrix.Result {
	runs := nightly(slices.Repeat([][]float64{rates}, cells)...)
	for _, run := range runs {
		for i := range run.Rows {
			if row := &run.Rows[i]; row.RPS.Value < 0 {
				row.RPS.Value, row.LowerBound = -row.RPS.Value, true
			}
		}
	}
	return runs
}

func TestStarvedNightConfirmsNothing(t *testing.T) {
	for last, want := range map[float64]bool{870: true, -870: false} {
		runs := starvedNights(1, levels(8, 1000, 1, last, 1, 945))
		if got := mustDiff(t, compare.Options{ThresholdPct: 5}, runs...).Regressed(); got != want {
			t.Errorf("after a night of %v: regressed is %v", last, got)
		}
	}
}

func TestStarvedNightsMakeNoChangePoint(t *testing.T) {
	for _, c := range []struct {
		rates []float64
		want  []int
	}{
		{levels(8, 1000, 8, -400), nil},
		{levels(8, 1000, 8, -400, 8, 1000), nil},
		{levels(8, -1000, 8, -400), nil},
		{levels(8, 1000, 8, -400, 8, 700), []int{16}},
		{levels(8, -1000, 8, 400), []int{8}},
		{levels(8, 400, 8, -1000, 8, -700), []int{8}},
	} {
		h := compare.NewHistory(starvedNights(4, c.rates), 5)
		var own, tableWide []int
		for _, point := range stepsOf(h, 0) {
			own = append(own, point.Run)
		}
		for _, point := range h.TableWide {
			tableWide = append(tableWide, point.Run)
		}
		if !slices.Equal(own, c.want) || !slices.Equal(tableWide, c.want) {
			t.Errorf("%v: change points at %v, and of the table at %v", c.rates, own, tableWide)
		}
	}
}
