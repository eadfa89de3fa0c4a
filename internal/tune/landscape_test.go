package tune

import (
	"fmt"
	"math"
	"math/rand/v2"

	"benchmatrix/matrix"
)

// landscape is a simulated server: the true score of each combination, and which ones crash.
type landscape struct {
	axes    []matrix.TunedAxis
	score   func(Combination) float64
	crashes func(Combination) bool
}

// axesOf makes every other axis one of numbers, whose first value is not always the lowest.
func axesOf(random *rand.Rand, count, values int) (axes []matrix.TunedAxis, ranks [][]int) {
	for i := range count {
		axis := matrix.TunedAxis{Name: fmt.Sprint("setting", i)}
		ranks = append(ranks, random.Perm(values))
		for _, rank := range ranks[i] {
			axis.Values = append(axis.Values, fmt.Sprint([]string{"", "kind"}[i%2], 1<<rank))
		}
		axes = append(axes, axis)
	}
	return axes, ranks
}

// crashing lets one value crash, and two pairs of values. Today's settings never do.
func crashing(random *rand.Rand, count, values int) func(Combination) bool {
	axes := random.Perm(count)
	var bad [5]uint8
	for i := range bad {
		bad[i] = uint8(1 + random.IntN(values-1))
	}
	return func(c Combination) bool {
		has := func(i int) bool { return c[axes[i]] == bad[i] }
		return has(0) || has(1) && has(2) || has(3) && has(4)
	}
}

// interacting has 8 settings of 4 values, in no order. Two have large effects, four
// smaller ones and two none, and four pairs of settings interact.
func interacting(random *rand.Rand) landscape {
	const count, values = 8, 4
	axes, _ := axesOf(random, count, values)
	order := random.Perm(count)
	var own [count][values]float64
	for i, sd := range []float64{0.3, 0.2, 0.1, 0.1, 0.05, 0.05} {
		for value := range values {
			own[order[i]][value] = sd * random.NormFloat64()
		}
	}
	var pairs [4][2]int
	var joint [4][values][values]float64
	for i := range pairs {
		pair := random.Perm(6)
		pairs[i] = [2]int{order[pair[0]], order[pair[1]]}
		for j := range values * values {
			joint[i][j/values][j%values] = 0.05 * random.NormFloat64()
		}
	}
	return landscape{axes, func(c Combination) (score float64) {
		for axis := range count {
			score += own[axis][c[axis]]
		}
		for i, pair := range pairs {
			score += joint[i][c[pair[0]]][c[pair[1]]]
		}
		return score
	}, crashing(random, count, values)}
}

// bottlenecked has 8 settings of 4 values, as a real stack does: two size pools, of which the
// smaller limits and a large one costs, four add to the work for a request, and two do nothing.
func bottlenecked(random *rand.Rand) landscape {
	const count, values = 8, 4
	axes, ranks := axesOf(random, count, values)
	pools, others := [2]int{0, 2}, []int{1, 3, 4, 5, 6, 7}
	random.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	var work [4][values]float64
	for i, most := range []float64{1, 0.5, 0.3, 0.15} {
		for value := range values {
			work[i][value] = most * random.Float64()
		}
	}
	smallest := [2]float64{0.12 + 0.15*random.Float64(), 0.12 + 0.15*random.Float64()}
	return landscape{axes, func(c Combination) float64 {
		cost, limit := 1.0, math.Inf(1)
		for i := range work {
			cost += work[i][c[others[i]]]
		}
		for i, axis := range pools {
			size := float64(int(1) << ranks[axis][c[axis]])
			cost, limit = cost+0.02*size, min(limit, smallest[i]*size)
		}
		return math.Log(min(limit, 1/cost))
	}, crashing(random, count, values)}
}

// flat has 8 settings of 4 values, of which none matters.
func flat(random *rand.Rand) landscape {
	axes, _ := axesOf(random, 8, 4)
	return landscape{axes, func(Combination) float64 { return 0 }, crashing(random, 8, 4)}
}

// optimum tries every combination.
func (l landscape) optimum() float64 {
	best := math.Inf(-1)
	var visit func(c Combination, axis int)
	visit = func(c Combination, axis int) {
		if axis == len(l.axes) {
			if !l.crashes(c) {
				best = max(best, l.score(c))
			}
			return
		}
		for value := range l.axes[axis].Values {
			visit(c.with(axis, value), axis+1)
		}
	}
	visit(Today, 0)
	return best
}

// run is a tuning on a landscape, in which each reading has its own noise and each heat a drift.
type run struct {
	landscape
	Tuner
	History
	random       *rand.Rand
	noise, drift float64
}

func newRun(l landscape, seed uint64, budget float64) *run {
	return &run{
		landscape: l, random: rand.New(rand.NewPCG(seed, 1)), noise: 0.05,
		Tuner:   Tuner{Tune: &matrix.Tune{Axes: l.axes}, Seed: seed, ThresholdPct: 5, Allowed: func(Combination) bool { return true }},
		History: History{Lost: map[Combination]bool{}, Left: budget},
	}
}

// step measures one heat. Each side costs one measurement, also if it crashes.
func (r *run) step() bool {
	heat, more := r.Next(&r.History)
	if !more {
		return false
	}
	drift := r.drift * r.random.NormFloat64()
	for _, c := range heat.Sides {
		reading := Reading{Score: r.score(c) + drift + r.noise*r.random.NormFloat64(), Known: true}
		if r.Left--; r.crashes(c) {
			r.Lost[c], reading = true, Reading{}
		}
		heat.Readings = append(heat.Readings, reading)
	}
	r.Heats = append(r.Heats, heat)
	return true
}

func (r *run) finish() (matrix.Tuning, Combination) {
	for r.step() {
	}
	return r.Conclude(&r.History)
}

// randomSearch measures random combinations once each, with no drift, and takes the best.
func (r *run) randomSearch(budget int) (best Combination) {
	top := math.Inf(-1)
	for range budget {
		var c Combination
		for axis := range r.axes {
			c[axis] = uint8(r.random.IntN(len(r.axes[axis].Values)))
		}
		if score := r.score(c) + r.noise*r.random.NormFloat64(); !r.crashes(c) && score > top {
			best, top = c, score
		}
	}
	return best
}
