// Package tune chooses which combinations of settings to measure, and says what their
// measurements show. It does no I/O, and goes by the heats so far alone, so it can be resumed.
//
// Candidates race in heats, whose sides are measured in turns. A model of all heats picks
// the next challengers. Settings that seem idle are then put back, and only the fresh
// heats of the last stage count for the figures that are reported.
package tune

import (
	"math/rand/v2"
	"slices"

	"benchmatrix/internal/limit"
	"benchmatrix/matrix"
)

const (
	// HeatSize is the most combinations in a heat, all of which may be up at once.
	HeatSize = 4
	// UsualMeasurements is what a tuning needs. Of any more, putting back and confirming each get surplusShare.
	UsualMeasurements = 150
	surplusShare      = 0.25
	// maxRaced ends the race, as the model's cost grows with the cube of its measurements.
	maxRaced = 500
	// maxBlind ends a race in which no combination has had a score.
	maxBlind = 24
	// pruningShare is the part of the budget that is kept for putting settings back.
	pruningShare = 0.05
)

// Combination has the index of each axis's value. Its zero value is today's settings.
type Combination [limit.MaxTunedAxes]uint8

// Today is the combination of the axes' first values.
var Today Combination

// Changed returns the axes on which c is not today's.
func (c Combination) Changed() []int {
	var axes []int
	for axis, value := range c {
		if value != 0 {
			axes = append(axes, axis)
		}
	}
	return axes
}

func (c Combination) with(axis, value int) Combination {
	c[axis] = uint8(value)
	return c
}

// Reading is what one side showed in one heat.
type Reading struct {
	// Score is the logarithm of the goal, negated if that is minimized. Known is false if there is none.
	Score float64
	Known bool
	// LowerBound says that the client held the side back.
	LowerBound bool
	// DeferredPct is the share of its work that the side did after its load had paused.
	DeferredPct float64
}

// Heat is one round of several combinations. When confirming, the first is the winner.
type Heat struct {
	Stage matrix.TuningStage
	Sides []Combination
	// Readings has one for each side, once the heat is measured.
	Readings []Reading
}

// History is all that a tuner knows of the run.
type History struct {
	Heats []Heat
	// Lost has the combinations that cannot win.
	Lost map[Combination]bool
	// Left is about how many more measurements of one side fit the budget.
	Left float64
}

// Stage returns that of the last heat.
func (h *History) Stage() matrix.TuningStage {
	if len(h.Heats) == 0 {
		return matrix.StageRacing
	}
	return h.Heats[len(h.Heats)-1].Stage
}

// Tried returns the combinations that were measured, in the order of their first heats.
func (h *History) Tried() []Combination {
	var tried []Combination
	seen := map[Combination]bool{}
	for _, heat := range h.Heats {
		for _, c := range heat.Sides {
			if !seen[c] {
				seen[c], tried = true, append(tried, c)
			}
		}
	}
	return tried
}

// Measurements counts the sides of all heats.
func (h *History) Measurements() (n int) {
	for _, heat := range h.Heats {
		n += len(heat.Sides)
	}
	return n
}

// readings returns those of a combination that have a score.
func (h *History) readings(c Combination) []Reading {
	var readings []Reading
	for _, heat := range h.Heats {
		if i := slices.Index(heat.Sides, c); i >= 0 && heat.Readings[i].Known {
			readings = append(readings, heat.Readings[i])
		}
	}
	return readings
}

// Tuner searches the combinations of one matrix.
type Tuner struct {
	Tune *matrix.Tune
	Seed uint64
	// ThresholdPct is the smallest gain that is reported as one.
	ThresholdPct float64
	// Allowed reports whether a combination may be measured.
	Allowed func(Combination) bool

	// fitted caches the model's parameters for the first so many heats.
	fitted map[int]parameters
}

// Next returns the heat to measure, or false if the tuning is over.
func (t *Tuner) Next(h *History) (Heat, bool) {
	if winner, chosen := chosenWinner(h); chosen {
		return t.confirm(h, winner)
	}
	r := t.newRace(h)
	stage, spent := h.Stage(), h.Measurements()
	if !r.hasLeader && len(r.points) == 0 && spent >= maxBlind {
		return Heat{}, false
	}
	// Without a leader there is nothing to keep time for, and the first heat is always measured.
	spare, forPruning := h.Left-HeatSize, 0.0
	if spent == 0 {
		spare = 0
	} else if r.hasLeader {
		total := h.Left + float64(spent)
		surplus := surplusShare * max(0, total-UsualMeasurements)
		spare, forPruning = spare-minConfirmation(r.favourite())-surplus, pruningShare*total+surplus
	}
	if (stage == matrix.StageRacing || !r.hasLeader) && spare >= forPruning && spent < maxRaced {
		if sides := r.lineUp(); sides != nil {
			return Heat{Stage: matrix.StageRacing, Sides: sides}, true
		}
	}
	if !r.hasLeader {
		return Heat{}, false
	}
	winner := r.favourite()
	if doubtful := r.doubtful(winner); len(doubtful) > 0 && spare >= 0 && spent < maxRaced*3/2 {
		return Heat{Stage: matrix.StagePruning, Sides: slices.Insert(doubtful, 0, winner)}, true
	}
	return t.confirm(h, winner)
}

// Standing returns the best combination so far, and roughly how far its score is above today's.
func (t *Tuner) Standing(h *History) (best Combination, lead matrix.Measured[float64]) {
	best, chosen := chosenWinner(h)
	if !chosen {
		best = t.newRace(h).leader
	}
	if old, now := h.readings(Today), h.readings(best); len(old) > 0 && len(now) > 0 && best != Today {
		lead = matrix.Known(meanScore(now) - meanScore(old))
	}
	return best, lead
}

func meanScore(readings []Reading) (mean float64) {
	for _, reading := range readings {
		mean += reading.Score / float64(len(readings))
	}
	return mean
}

// random returns the same numbers for the same seed at the same point of a run.
func (t *Tuner) random(h *History) *rand.Rand {
	return rand.New(rand.NewPCG(t.Seed, uint64(len(h.Heats))))
}
