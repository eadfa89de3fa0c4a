package tune

import (
	"cmp"
	"math"
	"slices"

	"benchmatrix/internal/compare"
	"benchmatrix/matrix"
)

const (
	// Time is kept for minGainRounds against today's settings, and minEffectRounds
	// with each setting put back. If there is more, each gets up to maxRounds.
	minGainRounds   = 6
	minEffectRounds = 2
	maxRounds       = 12
)

// chosenWinner returns the combination that is being confirmed, unless that was lost meanwhile.
func chosenWinner(h *History) (winner Combination, chosen bool) {
	if h.Stage() != matrix.StageConfirming {
		return winner, false
	}
	winner = h.Heats[len(h.Heats)-1].Sides[0]
	return winner, !h.Lost[winner]
}

// minConfirmation returns the measurements to keep for confirming a winner.
func minConfirmation(winner Combination) float64 {
	opponents := minGainRounds
	if changed := len(winner.Changed()); changed > 1 {
		opponents += changed * minEffectRounds
	}
	return float64(opponents + max(minGainRounds, (opponents+HeatSize-2)/(HeatSize-1)))
}

// confirming returns the heats that were measured for a winner after it was chosen.
func confirming(h *History, winner Combination) []Heat {
	return slices.DeleteFunc(slices.Clone(h.Heats), func(heat Heat) bool { return heat.Stage != matrix.StageConfirming || heat.Sides[0] != winner })
}

// confirm returns the winner's next heat. How many it gets depends on the time alone, and
// never on their readings, so that an ordinary confidence interval holds.
func (t *Tuner) confirm(h *History, winner Combination) (Heat, bool) {
	heats, rounds := confirming(h, winner), map[Combination]int{}
	for _, heat := range heats {
		for _, c := range heat.Sides {
			rounds[c]++
		}
	}
	opponents := []Combination{Today}
	for _, axis := range winner.Changed() {
		if back := winner.with(axis, 0); back != Today && !h.Lost[back] && t.Allowed(back) {
			opponents = append(opponents, back)
		}
	}
	// Today's settings may break require and still have a score to compare with.
	if h.Lost[Today] && len(h.readings(Today)) == 0 {
		opponents = opponents[1:]
	}
	opponents = slices.DeleteFunc(opponents, func(c Combination) bool { return rounds[c] >= maxRounds })
	had := func(c Combination) int {
		if c == Today {
			return rounds[c] - minGainRounds
		}
		return rounds[c] - minEffectRounds
	}
	slices.SortStableFunc(opponents, func(a, b Combination) int { return cmp.Compare(had(a), had(b)) })
	sides := slices.Insert(opponents, 0, winner)
	// If time is short, the gain comes before the effects.
	room := h.Left
	if slices.Contains(opponents, Today) {
		room = min(room, max(2, room+2*float64(had(Today)+1)))
	}
	sides = sides[:int(max(0, min(float64(len(sides)), HeatSize, room)))]
	// A winner without opponents still has to show that it is not lost.
	if winner == Today || len(sides) == 0 || len(sides) == 1 && (len(opponents) > 0 || len(heats) >= minGainRounds) {
		return Heat{}, false
	}
	return Heat{Stage: matrix.StageConfirming, Sides: sides}, true
}

// Conclude returns the findings and figures of a tuning for which Next has no further
// heat, and the combination to set.
func (t *Tuner) Conclude(h *History) (tuning matrix.Tuning, winner Combination) {
	winner, chosen := chosenWinner(h)
	r := t.newRace(h)
	if !chosen {
		winner = r.leader
	}
	heats, changed := confirming(h, winner), winner.Changed()
	tuning.OutOfBudget = h.Left < 2*HeatSize && (winner != Today && len(heats) < minGainRounds || r.lineUp() != nil)
	opponents := []Combination{Today}
	for _, axis := range changed {
		opponents = append(opponents, winner.with(axis, 0))
	}
	rounds := make([]compare.PairedRounds, len(opponents))
	for i, opponent := range opponents {
		rounds[i] = t.paired(heats, opponent)
	}
	effects := compare.Effects(rounds, t.Tune.Minimize, t.ThresholdPct)
	if len(changed) == 1 {
		effects[1] = effects[0]
	}
	for i, opponent := range opponents {
		if h.Lost[opponent] && r.hasLeader {
			effects[i].Verdict = matrix.VerdictFixed
		}
	}
	tuning.Gain, tuning.OldGoal, tuning.NewGoal = effects[0], rounds[0].OldMean(), rounds[0].NewMean()
	switch tuning.Gain.Axis = matrix.AllAxes; {
	case !r.hasLeader:
		tuning.Finding = matrix.FindingAllLost
	case h.Lost[Today]:
		tuning.Finding = matrix.FindingRepair
	case tuning.Gain.Verdict == matrix.VerdictBetter:
		tuning.Finding = matrix.FindingGain
	default:
		tuning.Finding, winner = matrix.FindingNoGain, Today
	}
	tuning.Effects = t.Settings(winner)
	for i, axis := range winner.Changed() {
		effect, named := effects[i+1], tuning.Effects[axis]
		effect.Axis, effect.Old, effect.New = named.Axis, named.Old, named.New
		tuning.Effects[axis] = effect
	}
	return tuning, winner
}

// Settings returns an effect without figures for each axis of a combination.
func (t *Tuner) Settings(c Combination) []matrix.Effect {
	effects := make([]matrix.Effect, len(t.Tune.Axes))
	for i, axis := range t.Tune.Axes {
		effects[i] = matrix.Effect{Axis: axis.Name, Old: axis.Values[0], New: axis.Values[c[i]], Verdict: matrix.VerdictSame}
		if c[i] != 0 {
			effects[i].Verdict = matrix.VerdictUnsure
		}
	}
	return effects
}

// paired returns the goal's values in the heats in which the winner met an opponent.
func (t *Tuner) paired(heats []Heat, opponent Combination) (rounds compare.PairedRounds) {
	side := func(reading Reading) compare.RoundSide {
		if t.Tune.Minimize {
			reading.Score = -reading.Score
		}
		return compare.RoundSide{Value: math.Exp(reading.Score), LowerBound: reading.LowerBound, DeferredPct: reading.DeferredPct}
	}
	for _, heat := range heats {
		if i := slices.Index(heat.Sides, opponent); i > 0 && heat.Readings[0].Known && heat.Readings[i].Known {
			rounds = append(rounds, compare.PairedRound{Old: side(heat.Readings[i]), New: side(heat.Readings[0])})
		}
	}
	return rounds
}
