package tune

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"benchmatrix/matrix"
)

// exact is a run with little noise, on axes of three values.
func exact(axes int, budget float64, score func(Combination) float64, crashes func(Combination) bool) *run {
	l := landscape{score: score, crashes: crashes}
	l.axes, _ = axesOf(rand.New(rand.NewPCG(1, 1)), axes, 3)
	r := newRun(l, 1, budget)
	r.noise = 0.003
	return r
}

func never(Combination) bool { return false }

func gainIf(holds bool, gain float64) float64 {
	if holds {
		return math.Log1p(gain)
	}
	return 0
}

func TestOfTwoSettingsThatEachSufficeOneIsKept(t *testing.T) {
	tuning, winner := exact(4, 150, func(c Combination) float64 { return gainIf(c[0] == 1 || c[1] == 2, 0.5) }, never).finish()
	if len(winner.Changed()) != 1 || tuning.Finding != matrix.FindingGain || math.Abs(*tuning.Gain.Pct-50) > 1 {
		t.Errorf("the winner is %v, with %s of %v%%", winner, tuning.Finding, *tuning.Gain.Pct)
	}
}

func TestTheGainRestsOnFreshHeatsAlone(t *testing.T) {
	r := exact(3, 150, func(c Combination) float64 { return gainIf(c[0] == 1, 0.5) }, never)
	for {
		if heat, _ := r.Next(&r.History); heat.Stage == matrix.StageConfirming {
			break
		}
		r.step()
	}
	r.score = func(Combination) float64 { return 0 }
	if tuning, winner := r.finish(); winner != Today || tuning.Finding != matrix.FindingNoGain || math.Abs(*tuning.Gain.Pct) > 1 {
		t.Errorf("a lead that did not last gave %v, with %s of %v%%", winner, tuning.Finding, *tuning.Gain.Pct)
	}
}

func TestAWinnerThatIsLostWhileConfirmingGivesWayToTheNext(t *testing.T) {
	r := exact(2, 150, func(c Combination) float64 { return 0.2 * float64(c[0]) }, never)
	for r.Stage() != matrix.StageConfirming && r.step() {
	}
	r.crashes = func(c Combination) bool { return c[0] == 2 }
	if tuning, winner := r.finish(); winner != Today.with(0, 1) || tuning.Gain.Verdict != matrix.VerdictBetter {
		t.Errorf("the winner is %v, and %s", winner, tuning.Gain.Verdict)
	}
}

func TestFindings(t *testing.T) {
	rising := func(c Combination) float64 { return 0.2 * float64(c[0]) }
	for want, r := range map[matrix.TuningFinding]*run{
		matrix.FindingAllLost: exact(5, 150, rising, func(Combination) bool { return true }),
		matrix.FindingRepair:  exact(3, 150, rising, func(c Combination) bool { return c[1] != 2 }),
		matrix.FindingNoGain:  exact(3, 150, func(c Combination) float64 { return gainIf(c[0] == 1, 0.03) }, never),
	} {
		tuning, winner := r.finish()
		if tuning.Finding != want || (winner == Combination{2, 2}) != (want == matrix.FindingRepair) || r.Left < 30 {
			t.Errorf("want %s, got %s for %v with %v measurements left", want, tuning.Finding, winner, r.Left)
		}
		if want == matrix.FindingRepair && (tuning.Effects[1].Verdict != matrix.VerdictFixed || tuning.Effects[0].Verdict != matrix.VerdictBetter) {
			t.Errorf("the effects are %+v", tuning.Effects)
		}
	}
}

func TestAnyBudgetIsKeptAndOnlyAllowedCombinationsAreMeasured(t *testing.T) {
	for budget := 4.0; budget < 60; budget += 3 {
		r := exact(4, budget, func(c Combination) float64 { return 0.2 * float64(c[0]+c[1]) }, never)
		r.Allowed = func(c Combination) bool { return c[0]+c[1] < 4 }
		tuning, _ := r.finish()
		if r.Left < 0 || slices.ContainsFunc(r.Tried(), func(c Combination) bool { return !r.Allowed(c) }) {
			t.Errorf("budget %v: %v is left, after %v", budget, r.Left, r.Tried())
		}
		if gain := tuning.Finding == matrix.FindingGain; gain && tuning.Gain.Rounds < 3 || !gain && (budget > 20 || !tuning.OutOfBudget) {
			t.Errorf("budget %v: %s after %d rounds", budget, tuning.Finding, tuning.Gain.Rounds)
		}
	}
}

func TestALowerBoundIsNoGain(t *testing.T) {
	r := exact(2, 80, func(c Combination) float64 { return gainIf(c[0] == 1, 0.5) }, never)
	for r.step() {
		heat := r.Heats[len(r.Heats)-1]
		if i := slices.Index(heat.Sides, Today); i >= 0 {
			heat.Readings[i].LowerBound = true
		}
	}
	if tuning, _ := r.Conclude(&r.History); tuning.Finding != matrix.FindingNoGain || tuning.Gain.LowPct != nil || tuning.Gain.HighPct == nil {
		t.Errorf("got %s, with %+v", tuning.Finding, tuning.Gain)
	}
}

func TestANewTunerGoesOnAsTheOldOneWould(t *testing.T) {
	r := newRun(interacting(rand.New(rand.NewPCG(7, 0))), 7, 80)
	for more := true; more; {
		resumed := Tuner{Tune: r.Tune, Seed: r.Seed, ThresholdPct: r.ThresholdPct, Allowed: r.Allowed}
		next, _ := resumed.Next(&r.History)
		if more = r.step(); more && !reflect.DeepEqual(next.Sides, r.Heats[len(r.Heats)-1].Sides) {
			t.Fatalf("heat %d differs", len(r.Heats))
		}
	}
}
