package compare_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"benchmatrix/internal/compare"
	"benchmatrix/matrix"
)

// factorial has every combination of some on-off axes. Those with all of the needed axes on, a bit mask, are twice as fast.
func factorial(random *rand.Rand, axes, repeats, needed int) []matrix.Row {
	rows := make([]matrix.Row, 1<<axes)
	for i := range rows {
		for axis := range axes {
			rows[i].Axes = append(rows[i].Axes, matrix.AxisValue{Name: fmt.Sprint("a", axis), Value: fmt.Sprint(i >> axis & 1)})
		}
		level := 1000.0
		if i&needed == needed {
			level *= 2
		}
		for range repeats {
			rps := level * math.Exp(0.1*random.NormFloat64())
			rows[i].RPSRuns, rows[i].RPS = append(rows[i].RPSRuns, rps), matrix.Known(rows[i].RPS.Value+rps/float64(repeats))
		}
	}
	return rows
}

func TestNoiseAloneMakesNoClearLead(t *testing.T) {
	const tables = 200
	random := rand.New(rand.NewPCG(1, 2))
	isClear := func(lead *compare.Lead) bool { return lead != nil && lead.Clear }
	for _, c := range []struct{ axes, repeats int }{{1, 5}, {2, 2}, {3, 3}, {6, 3}, {4, 1}, {6, 1}} {
		var claimed, found, foundAlone float64
		for range tables {
			if r := compare.Rankings(factorial(random, c.axes, c.repeats, 0))[0]; isClear(r.OverFirst) || isClear(r.OverRunnerUp) {
				claimed += 1.0 / tables
			}
			if r := compare.Rankings(factorial(random, c.axes, c.repeats, 1))[0]; isClear(r.OverFirst) {
				found += 1.0 / tables
			}
			if r := compare.Rankings(factorial(random, c.axes, c.repeats, 1<<c.axes-1))[0]; isClear(r.OverFirst) {
				foundAlone += 1.0 / tables
			}
		}
		t.Logf("%d combinations, %d repeats: %.1f%% false leads, doublings found: %.0f%% by one setting, %.0f%% by one combination",
			1<<c.axes, c.repeats, 100*claimed, 100*found, 100*foundAlone)
		// One repeat cannot tell a combination that stands alone from an outlier.
		if claimed > 0.05 || found < 0.5 || c.repeats > 1 && foundAlone < 0.7 {
			t.Error("too many false leads, or too few true ones")
		}
	}
}
