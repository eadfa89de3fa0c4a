package tune

import (
	"flag"
	"math"
	"math/rand/v2"
	"testing"

	"benchmatrix/matrix"
)

var (
	simulatedRuns  = flag.Int("runs", 20, "tunings for each simulated landscape")
	simulatedDrift = flag.Float64("drift", 0, "standard deviation of the drift between simulated heats, as in 0.1")
	firstSeed      = flag.Uint64("seed", 1, "seed of the first simulated tuning")
)

const simulatedBudget = 150

// allowance is how far below a rate the count of so many trials may fall by chance.
func allowance(rate, trials float64) float64 { return 2 * math.Sqrt(rate*(1-rate)*trials) }

// tally counts what became of the tunings on one kind of landscape.
type tally struct {
	runs, near, randomNear, gains, gainsHeld   float64
	changed, changedIdle, effects, effectsHeld float64
	shortfall, randomShortfall, measurements   float64
}

func simulate(t *testing.T, draw func(*rand.Rand) landscape) (s tally) {
	count := func(n *float64, counts bool) {
		if counts {
			*n++
		}
	}
	holds := func(e matrix.Effect, logRatio float64) bool {
		pct := 100 * math.Expm1(logRatio)
		return *e.LowPct <= pct && pct <= *e.HighPct
	}
	for i := range uint64(*simulatedRuns) {
		seed := *firstSeed + i
		r := newRun(draw(rand.New(rand.NewPCG(seed, 0))), seed, simulatedBudget)
		r.drift = *simulatedDrift
		tuning, winner := r.finish()
		if r.Left < 0 || r.crashes(winner) {
			t.Fatalf("seed %d: %v measurements are left, and the winner is %v", seed, r.Left, winner)
		}
		optimum := r.optimum()
		shortfall, randomShortfall := 1-math.Exp(r.score(winner)-optimum), 1-math.Exp(r.score(r.randomSearch(simulatedBudget))-optimum)
		s.runs, s.measurements = s.runs+1, s.measurements+simulatedBudget-r.Left
		s.shortfall, s.randomShortfall = s.shortfall+shortfall, s.randomShortfall+randomShortfall
		count(&s.near, shortfall <= 0.05)
		count(&s.randomNear, randomShortfall <= 0.05)
		if tuning.Finding != matrix.FindingGain {
			continue
		}
		s.gains++
		count(&s.gainsHeld, holds(tuning.Gain, r.score(winner)-r.score(Today)))
		for _, axis := range winner.Changed() {
			effect := r.score(winner) - r.score(winner.with(axis, 0))
			s.changed++
			count(&s.changedIdle, effect == 0)
			if e := tuning.Effects[axis]; e.Pct != nil {
				s.effects++
				count(&s.effectsHeld, holds(e, effect))
			}
		}
	}
	t.Logf("%.0f runs of %.0f measurements: within 5%% of the optimum in %.1f%% (random search: %.1f%%), short by %.1f%% on average (%.1f%%)",
		s.runs, s.measurements/s.runs, 100*s.near/s.runs, 100*s.randomNear/s.runs, 100*s.shortfall/s.runs, 100*s.randomShortfall/s.runs)
	t.Logf("%.1f%% claim a gain; intervals hold for %.1f%% of gains and %.1f%% of effects; %.1f%% of changed settings are idle",
		100*s.gains/s.runs, 100*s.gainsHeld/s.gains, 100*s.effectsHeld/s.effects, 100*s.changedIdle/s.changed)
	return s
}

func TestSimulatedTuningsComeNearTheOptimum(t *testing.T) {
	for name, draw := range map[string]func(*rand.Rand) landscape{"interacting": interacting, "bottlenecked": bottlenecked} {
		t.Run(name, func(t *testing.T) {
			s := simulate(t, draw)
			if s.near < 0.9*s.runs-allowance(0.9, s.runs) || s.shortfall >= s.randomShortfall {
				t.Error("too few tunings came near the optimum")
			}
			if s.gainsHeld < 0.95*s.gains-allowance(0.95, s.gains) || s.effectsHeld < 0.95*s.effects-allowance(0.95, s.effects) {
				t.Error("too many intervals missed the truth")
			}
		})
	}
}

func TestSimulatedTuningsClaimNoGainWhereNoSettingMatters(t *testing.T) {
	if s := simulate(t, flat); s.gains > 0.05*s.runs {
		t.Error("too many tunings claim a gain")
	}
}
