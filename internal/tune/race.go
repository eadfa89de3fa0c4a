package tune

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"benchmatrix/internal/compare"
)

const (
	// minPromise is the expected gain below which a challenger is not worth a measurement.
	minPromise = 0.001
	// changeCost is the gain that a setting must bring to be worth changing.
	changeCost = 0.01
	// openingShare is the part of a race that goes to scouts.
	openingShare   = 0.1
	firstCuriosity = 4.5
	// maxNeighbours bounds the combinations that one step of a climb looks at.
	maxNeighbours = 96
)

// race is where a tuning stands before its winner is chosen.
type race struct {
	*Tuner
	*model
	history *History
	risks   risks
	random  *rand.Rand
	// leader is the best of the combinations that were measured and are not lost. It is Today if there is none.
	leader    Combination
	hasLeader bool
	// curiosity multiplies the doubt about a challenger. The model is surer than it should be
	// of what it has seen little of, so this starts high, and falls to 1 as the race goes on.
	curiosity float64
}

func (t *Tuner) newRace(h *History) *race {
	tables := make([][][]float64, len(t.Tune.Axes))
	for i, axis := range t.Tune.Axes {
		tables[i] = likeness(axis)
	}
	r := &race{Tuner: t, history: h, risks: newRisks(h, len(tables)), random: t.random(h)}
	r.model = newModel(t.fit(h.Heats, tables), tables, pointsOf(h.Heats))
	spent := float64(h.Measurements())
	r.curiosity = 1 + (firstCuriosity-1)*max(0, 1-spent/r.length())
	best := math.Inf(-1)
	for _, c := range h.Tried() {
		if value := r.worth(r.estimate(c)); !h.Lost[c] && value > best {
			best, r.leader, r.hasLeader = value, c, true
		}
	}
	return r
}

// length is about how many measurements the race may take: all that fit, or enough to know each value well.
func (r *race) length() float64 {
	const perValue = 8
	var values float64
	for _, table := range r.likeness {
		values += float64(len(table))
	}
	return min(float64(r.history.Measurements())+max(r.history.Left, 1), perValue*values)
}

// worth is a score less the cost of its changes, so that an idle setting stays as it is.
func (r *race) worth(e estimate) float64 {
	return e.mean - changeCost*r.scale()*float64(len(e.Changed()))
}

// lineUp returns the combinations that promise most, or nil if none promises anything.
// A combination that did badly promises nothing, so it gets no second heat.
func (r *race) lineUp() []Combination {
	measured := *r.model
	defer func() { r.model = &measured }()
	var sides []Combination
	// Where the machine drifts from heat to heat, the others are read against the leader.
	if len(r.history.Heats) == 0 || r.hasLeader && r.drift > r.noise {
		sides = append(sides, r.leader)
	}
	known := len(sides)
	for len(sides) < HeatSize {
		challenger, found := r.scout(sides)
		if !found {
			challenger, found = r.retrial(sides)
		}
		if !found {
			challenger, found = r.challenger(sides)
		}
		if !found {
			break
		}
		// The model takes it as measured, so that the next challenger asks another question.
		sides = append(sides, challenger)
		r.add(point{challenger, len(r.history.Heats), r.estimate(challenger).mean})
	}
	if len(sides) == known && len(r.history.Heats) > 0 {
		return nil
	}
	if len(sides) < HeatSize && r.hasLeader && !slices.Contains(sides, r.leader) {
		sides = append(sides, r.leader)
	}
	return sides
}

// retrial returns the leader with a value that has only been seen in lost combinations, where
// another value may have been to blame. Each such value gets one.
func (r *race) retrial(taken []Combination) (c Combination, found bool) {
	for _, s := range r.risks.unproven {
		if c = r.leader.with(s.axes[0], int(s.values[0])); r.hasLeader && !slices.Contains(taken, c) && r.Allowed(c) {
			return c, true
		}
	}
	return c, false
}

// scout returns a new combination of the values that were tried least, while the race opens. The
// model learns little of a value that it thinks poor, so each is first tried in varied company.
func (r *race) scout(taken []Combination) (c Combination, found bool) {
	const draws = 20
	tried, spent := append(r.history.Tried(), taken...), float64(r.history.Measurements())
	if spent > openingShare*r.length() {
		return c, false
	}
	for draw := range draws {
		for axis, table := range r.likeness {
			uses := make([]float64, len(table))
			for value := range uses {
				uses[value] = r.random.Float64() * float64(1+draw)
			}
			for _, earlier := range tried {
				uses[earlier[axis]]++
			}
			c[axis] = uint8(floats.MinIdx(uses))
		}
		if !slices.Contains(tried, c) && r.risks.of(&c) < 0.5 && r.Allowed(c) {
			return c, true
		}
	}
	return c, false
}

// challenger climbs from the leader and from a random place to the combination that promises most.
func (r *race) challenger(taken []Combination) (best Combination, found bool) {
	leader, promises := r.estimate(r.leader), map[Combination]float64{}
	promise := func(c Combination) float64 {
		if _, known := promises[c]; !known && !slices.Contains(taken, c) {
			promises[c] = r.promise(leader, c)
		}
		return promises[c]
	}
	var elsewhere Combination
	for axis, table := range r.likeness {
		elsewhere[axis] = uint8(r.random.IntN(len(table)))
	}
	for _, at := range []Combination{r.leader, elsewhere} {
		for {
			next := slices.MaxFunc(r.neighbours(at), func(a, b Combination) int { return cmp.Compare(promise(a), promise(b)) })
			if promise(next) <= promise(at) {
				break
			}
			at = next
		}
	}
	// Only now is Allowed asked, as that evaluates the matrix file.
	var seen []Combination
	for c, promise := range promises {
		if promise >= minPromise*r.scale() {
			seen = append(seen, c)
		}
	}
	slices.SortFunc(seen, func(a, b Combination) int {
		return cmp.Or(cmp.Compare(promises[b], promises[a]), slices.Compare(a[:], b[:]))
	})
	if i := slices.IndexFunc(seen, r.Allowed); i >= 0 {
		return seen[i], true
	}
	return best, false
}

// promise is the gain over the leader that a combination is expected to bring, counting a loss as none.
func (r *race) promise(leader estimate, c Combination) float64 {
	chance := 1 - r.risks.of(&c)
	if chance == 0 {
		return 0
	}
	e := r.estimate(c)
	if !r.hasLeader {
		// Anything that is not lost would be a gain. It may well be where the score is high.
		return chance * (minPromise*r.scale() + math.Exp(min(e.mean, 0)))
	}
	lead, doubt := r.worth(e)-r.worth(leader), r.curiosity*r.doubt(e, leader)
	z := lead / doubt
	return chance * (lead*math.Erfc(-z/math.Sqrt2)/2 + doubt*math.Exp(-z*z/2)/math.Sqrt(2*math.Pi))
}

// neighbours returns combinations that differ from c on one axis, in random order.
func (r *race) neighbours(c Combination) []Combination {
	var all []Combination
	for axis, table := range r.likeness {
		for value := range table {
			if value != int(c[axis]) {
				all = append(all, c.with(axis, value))
			}
		}
	}
	r.random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all[:min(len(all), maxNeighbours)]
}

// putBacks returns c with each of its settings put back, where that may still win.
func (r *race) putBacks(c Combination) []estimate {
	var all []estimate
	for _, axis := range c.Changed() {
		if back := c.with(axis, 0); r.risks.of(&back) < 1 && r.Allowed(back) {
			all = append(all, r.estimate(back))
		}
	}
	return all
}

// favourite returns the leader without the changes that are not worth their cost, and with any
// that the model is fairly sure of. They go one at a time, since each of two settings may be
// idle only while the other is changed.
func (r *race) favourite() Combination {
	const maxRisk, minLead = 0.1, 0.5
	for best := r.estimate(r.leader); ; {
		choices := slices.Insert(r.putBacks(best.Combination), 0, best)
		for _, c := range r.neighbours(best.Combination) {
			if e := r.estimate(c); r.worth(e)-r.worth(best) > minLead*r.doubt(e, best) && r.risks.of(&c) < maxRisk && r.Allowed(c) {
				choices = append(choices, e)
			}
		}
		next := slices.MaxFunc(choices, func(a, b estimate) int { return cmp.Compare(r.worth(a), r.worth(b)) })
		if next.Combination == best.Combination {
			return best.Combination
		}
		best = next
	}
}

// doubtful returns the winner with a setting put back, for those settings that are most likely to be idle.
func (r *race) doubtful(winner Combination) []Combination {
	const sure = 2.5
	best := r.estimate(winner)
	lead := func(back estimate) float64 { return (best.mean - back.mean) / r.doubt(best, back) }
	backs := slices.DeleteFunc(r.putBacks(winner), func(back estimate) bool { return lead(back) > sure })
	slices.SortStableFunc(backs, func(a, b estimate) int { return cmp.Compare(lead(a), lead(b)) })
	var sides []Combination
	for _, back := range backs[:min(len(backs), HeatSize-1)] {
		sides = append(sides, back.Combination)
	}
	return sides
}

// scale is the threshold as a multiple of the usual one. Small gains count in proportion to it.
func (r *race) scale() float64 { return max(r.ThresholdPct/compare.DefaultThresholdPct, 0.1) }
