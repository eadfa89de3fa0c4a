package compare_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"benchmatrix/internal/compare"
	"benchmatrix/matrix"
)

// sides returns an old and a new row with a round for each ratio of new to old.
func sides(instance matrix.Instance, ratios ...float64) (old, now *matrix.Row) {
	row := matrix.Row{Outcome: matrix.Outcome{Status: matrix.StatusOK, Instance: instance}}
	old, now = new(row), new(row)
	for i, ratio := range ratios {
		level := 1000 + 300*math.Sin(float64(i))
		old.RPSRuns, now.RPSRuns = append(old.RPSRuns, level), append(now.RPSRuns, level*ratio)
	}
	return old, now
}

// steady returns ratios that scatter by half a percent around one.
func steady(ratio float64, rounds int) []float64 {
	ratios := make([]float64, rounds)
	for i := range ratios {
		ratios[i] = ratio * (1 + 0.005*float64(1-2*(i%2)))
	}
	return ratios
}

// A test for a fixed number of rounds, looked at after each, would miss in about a tenth of these.
func TestIntervalHoldsWheneverOneLooks(t *testing.T) {
	const runs, rounds = 1500, 40
	random, missed := rand.New(rand.NewPCG(1, 2)), 0
	for range runs {
		var ratios []float64
		for range rounds {
			ratios = append(ratios, math.Exp(0.03*random.NormFloat64()))
			old, now := sides(matrix.InstanceFresh, ratios...)
			if s := compare.Stand(old, now, 1, 50); s.LowPct.Value > 0 || s.HighPct.Value < 0 {
				missed++
				break
			}
		}
	}
	if missed == 0 || missed > runs*13/1000 {
		t.Errorf("the interval left the truth in %d of %d runs", missed, runs)
	}
}

func TestStand(t *testing.T) {
	const fresh, kept = matrix.InstanceFresh, matrix.InstanceKept
	for name, c := range map[string]struct {
		instance  matrix.Instance
		ratios    []float64
		threshold float64
		change    func(old, now *matrix.Row)
		verdict   matrix.Verdict
		reason    matrix.Reason
		settled   bool
	}{
		"a loss":                        {fresh, steady(0.87, 6), 5, nil, matrix.VerdictWorse, 0, true},
		"no change":                     {fresh, steady(1, 6), 5, nil, matrix.VerdictSame, 0, true},
		"too few rounds":                {fresh, steady(0.87, 2), 5, nil, matrix.VerdictUnsure, matrix.ReasonNoise, false},
		"a verdict, but a wide one":     {fresh, []float64{0.6, 0.7, 0.65, 0.6, 0.7, 0.65}, 5, nil, matrix.VerdictWorse, 0, false},
		"a small loss":                  {fresh, steady(0.975, 12), 2, nil, matrix.VerdictWorse, 0, true},
		"the same, without restarts":    {kept, steady(0.975, 12), 2, nil, matrix.VerdictUnsure, matrix.ReasonInstance, true},
		"a gain by work that's put off": {fresh, steady(1.6, 8), 5, func(_, now *matrix.Row) { now.DeferredPct = matrix.Known(50.0) }, matrix.VerdictUnsure, matrix.ReasonDeferredWork, true},
		"a busy client":                 {fresh, steady(0.87, 8), 5, func(_, now *matrix.Row) { now.LowerBound = true }, matrix.VerdictUnsure, matrix.ReasonLowerBound, true},
		"a failure":                     {fresh, steady(1, 1), 5, func(_, now *matrix.Row) { now.Status = matrix.StatusFailed }, matrix.VerdictBroke, 0, true},
		"latency decides under a rate": {fresh, steady(1.2, 6), 5, func(old, now *matrix.Row) {
			old.Rate, now.Rate, old.P50MSRuns, now.P50MSRuns = 100, 100, old.RPSRuns, now.RPSRuns
		}, matrix.VerdictWorse, 0, true},
	} {
		old, now := sides(c.instance, c.ratios...)
		if c.change != nil {
			c.change(old, now)
		}
		got := compare.Stand(old, now, 1, c.threshold)
		if got.Verdict != c.verdict || got.Reason != c.reason || got.Settled != c.settled || got.Settled == (got.RepeatsNeeded > got.Rounds) {
			t.Errorf("%s: %s for reason %d, from %v to %v, settled %v, %d rounds needed", name, got.Verdict, got.Reason, got.LowPct, got.HighPct, got.Settled, got.RepeatsNeeded)
		}
	}
}

func TestMoreComparisonsWidenEachInterval(t *testing.T) {
	old, now := sides(matrix.InstanceFresh, steady(1, 10)...)
	if one, many := compare.Stand(old, now, 1, 5), compare.Stand(old, now, 90, 5); many.HighPct.Value < 1.5*one.HighPct.Value {
		t.Errorf("up to %v alone, and %v as one of 90", one.HighPct.Value, many.HighPct.Value)
	}
}

func TestSortingATableLeavesTheOldSideOld(t *testing.T) {
	old, now := sides(matrix.InstanceFresh, steady(0.8, 8)...)
	old.Axes, now.Axes = []matrix.AxisValue{{Name: "side", Value: "old"}}, []matrix.AxisValue{{Name: "side", Value: "new"}}
	d, err := compare.DiffBy(&matrix.Result{Axes: []string{"side"}, Rows: []matrix.Row{*now, *old}}, "side", compare.Options{ThresholdPct: 5})
	if err != nil || !d.Regressed() || d.First != "old" || d.Method != matrix.MethodSequential {
		t.Errorf("got %+v, %v", d, err)
	}
}
