package compare

import (
	"math"
	"slices"

	"benchmatrix/internal/human"
	"benchmatrix/internal/xslices"
	"benchmatrix/matrix"
)

const (
	// effectAlpha is the chance that the truth lies beyond one end of an effect's interval.
	effectAlpha = 0.025
	// minGainRounds are needed for a gain to have an interval, since it borrows no noise from others.
	minGainRounds = 3
)

// RoundSide is the value of a tuning's goal for one side in one round.
type RoundSide struct {
	Value       float64
	LowerBound  bool
	DeferredPct float64
}

// PairedRound is one round of two sides.
type PairedRound struct{ Old, New RoundSide }

// PairedRounds are rounds whose number was fixed without looking at them.
type PairedRounds []PairedRound

// counted leaves out the rounds in which the client held a side back, unless those are
// the rule. It then says which sides are lower bounds.
func (rounds PairedRounds) counted() (_ PairedRounds, oldBound, newBound bool) {
	free := slices.DeleteFunc(slices.Clone(rounds), func(r PairedRound) bool { return r.Old.LowerBound || r.New.LowerBound })
	if 2*len(free) > len(rounds) {
		return free, false, false
	}
	return rounds, slices.ContainsFunc(rounds, func(r PairedRound) bool { return r.Old.LowerBound }),
		slices.ContainsFunc(rounds, func(r PairedRound) bool { return r.New.LowerBound })
}

// OldMean returns the geometric mean of the old side, or nil without rounds.
func (rounds PairedRounds) OldMean() *float64 {
	return rounds.geometricMean(func(r PairedRound) float64 { return math.Log(r.Old.Value) })
}

// NewMean is like OldMean.
func (rounds PairedRounds) NewMean() *float64 {
	return rounds.geometricMean(func(r PairedRound) float64 { return math.Log(r.New.Value) })
}

func (rounds PairedRounds) geometricMean(log func(PairedRound) float64) *float64 {
	if rounds, _, _ = rounds.counted(); len(rounds) == 0 {
		return nil
	}
	return new(human.Round(math.Exp(mean(xslices.Map(rounds, log))), 6))
}

// Effects judges the rounds that confirm a tuning: first those of its whole gain, and then those
// of each setting. A setting has few rounds, so it borrows noise from the others, and it counts
// as better even below the threshold.
func Effects(all []PairedRounds, minimize bool, thresholdPct float64) []matrix.Effect {
	metric, sign := matrix.MetricRPS, 1.0
	if minimize {
		metric, sign = matrix.MetricP50, -1
	}
	logRatios := func(rounds PairedRounds) []float64 {
		rounds, _, _ = rounds.counted()
		return xslices.Map(rounds, func(r PairedRound) float64 { return math.Log(r.New.Value / r.Old.Value) })
	}
	noise := xslices.Map(all, func(rounds PairedRounds) variance { return varianceOf(logRatios(rounds)) })
	own := noise[0]
	moderate(noise)
	noise[0] = variance{max(own.value, minVariance), own.df}

	effects := make([]matrix.Effect, len(all))
	for i := range all {
		rounds, oldBound, newBound := all[i].counted()
		effects[i] = matrix.Effect{Verdict: matrix.VerdictUnsure, Rounds: len(rounds)}
		if len(rounds) < 2 || noise[i].df < minGainRounds-1 {
			continue
		}
		shift := mean(logRatios(rounds))
		bounds := around(shift, noise[i].times(1/float64(len(rounds))).margin(effectAlpha))
		deferred := sign * mean(xslices.Map(rounds, func(r PairedRound) float64 { return deferredShift(r.Old.DeferredPct, r.New.DeferredPct) }))
		change, threshold := matrix.Change{Metric: metric, Pct: hundredths(100 * math.Expm1(shift))}, 0.0
		if i == 0 {
			threshold = thresholdPct
		}
		setInterval(&change, bounds.hull(interval{bounds.low + deferred, bounds.high + deferred}), threshold)
		allowForLowerBounds(&change, oldBound, newBound, threshold)
		effects[i].Pct, effects[i].LowPct, effects[i].HighPct = ifKnown(change.Pct), ifKnown(change.LowPct), ifKnown(change.HighPct)
		effects[i].Verdict = change.Verdict
	}
	return effects
}

func ifKnown(figure matrix.Measured[float64]) *float64 {
	if !figure.Known {
		return nil
	}
	return &figure.Value
}
