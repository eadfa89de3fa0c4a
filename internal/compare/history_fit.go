package compare

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

const (
	// fewestRuns make a level, so that the newest run alone is none.
	fewestRuns = 2
	// expectedStepRate is the chance of a false step on a run where the table has one.
	expectedStepRate = 0.002
	// oddStreakRate is the chance that odd runs in a row pass for a level.
	oddStreakRate = 1e-4
	// Penalties and margins are in units of the variance, as twice a log-likelihood is.
	expectedPenalty = 4
	plausibleMargin = 6
)

// stepRules say what it takes for a cut to stand.
type stepRules struct {
	// rate is the chance of any false step in the series.
	rate float64
	// usual is the noise of other series, if there are enough of them.
	usual   variance
	oddRate float64
	// expected are the runs on which the table changed.
	expected []int
	// matters, if set, says whether a change of the logarithm is large enough.
	matters func(change float64) bool
}

// fit cuts generously, and then removes the weakest cut until all that are left stand.
func (s *series) fit(rules stepRules) {
	if len(s.values) < MinRunsForChangePoint {
		return
	}
	penalty := 2*math.Log(float64(len(s.values))) + expectedPenalty
	rules.oddRate = max(rules.oddRate, oddRate(s))
	s.rules, s.bonus = rules, map[int]float64{}
	for _, run := range rules.expected {
		index, _ := slices.BinarySearch(s.runs, run)
		s.bonus[index] = penalty - expectedPenalty
	}
	// In a short series a step or two inflate the first estimate of the noise.
	s.partition(penalty, s.noise*s.noise*min(1, float64(len(s.values))/20))
	for len(s.cuts) > 0 {
		noise := s.residualNoise()
		weakest, least := -1, math.Inf(1)
		for i := range s.cuts {
			if score := s.score(i, noise); score < least && !s.stands(i, noise) {
				weakest, least = i, score
			}
		}
		if weakest < 0 {
			return
		}
		s.cuts = slices.Delete(s.cuts, weakest, weakest+1)
		for i := max(weakest-1, 0); i < min(weakest+1, len(s.cuts)); i++ {
			s.cuts[i] = s.bestCut(i, noise.value)
		}
	}
}

// partition finds the cuts with the least scatter plus penalties, by dynamic
// programming. Halving the series again and again would miss a short dip in a long one.
func (s *series) partition(penalty, noise float64) {
	n := len(s.values)
	cost, start := make([]float64, n+1), make([]int, n+1)
	for to := fewestRuns; to <= n; to++ {
		least := s.scatter(0, to)
		for from := fewestRuns; from <= to-fewestRuns; from++ {
			if total := cost[from] + s.scatter(from, to); total < least {
				least, start[to] = total, from
			}
		}
		cost[to] = least + (penalty-s.bonus[to])*noise
	}
	for at := start[n]; at > 0; at = start[at] {
		s.cuts = append(s.cuts, at)
	}
	slices.Reverse(s.cuts)
}

// residualNoise is the variance around the levels. The other cells' can only raise it.
func (s *series) residualNoise() variance {
	from, scatter := 0, s.trimmed
	for _, to := range append(slices.Clone(s.cuts), len(s.values)) {
		from, scatter = to, scatter+s.scatter(from, to)
	}
	df := float64(len(s.values) - len(s.cuts) - 1)
	own := variance{max(scatter/df, leastNoise*leastNoise), df}
	pooled := own.pooled(s.rules.usual)
	return variance{max(own.value, pooled.value), pooled.df}
}

func (s *series) change(cut int) float64 {
	from, at, to := s.around(cut)
	return s.mean(at, to) - s.mean(from, at)
}

// score is the cut's Student's t, without its sign.
func (s *series) score(cut int, noise variance) float64 {
	from, at, to := s.around(cut)
	return math.Abs(s.change(cut)) / math.Sqrt(noise.value*(1/float64(at-from)+1/float64(to-at)))
}

func (s *series) stands(cut int, noise variance) bool {
	from, at, to := s.around(cut)
	if s.rules.matters != nil && !s.rules.matters(s.change(cut)) {
		return false
	}
	rate := expectedStepRate
	if s.bonus[at] == 0 {
		if s.mayBeOddRuns(from, at, s.mean(at, to)) || s.mayBeOddRuns(at, to, s.mean(from, at)) {
			return false
		}
		// The cut was chosen from all these places.
		rate = s.rules.rate / float64(len(s.values)-MinRunsForChangePoint+1)
	}
	return s.score(cut, noise) > studentQuantile(rate/2, noise.df) && !s.restsOnOneRun(cut)
}

// mayBeOddRuns asks for a longer level where odd runs are common. Each run within it that
// is nearer to the other level counts against it, also one that was dropped for that.
func (s *series) mayBeOddRuns(from, to int, other float64) bool {
	level, support := s.mean(from, to), 0.0
	for _, value := range s.logs[s.runs[from] : s.runs[to-1]+1] {
		if !math.IsNaN(value) {
			support += math.Copysign(1, math.Abs(value-other)-math.Abs(value-level))
		}
	}
	places := float64(len(s.values))
	if from == 0 || to == len(s.values) {
		places = 1
	}
	return places*math.Pow(s.rules.oddRate, support) > oddStreakRate
}

// restsOnOneRun reports whether leaving out one run takes a third off the change.
func (s *series) restsOnOneRun(cut int) bool {
	from, at, to := s.around(cut)
	change := s.change(cut)
	for i := from; i < to; i++ {
		pull := (s.values[i] - s.mean(at, to)) / float64(to-at-1)
		if i < at {
			pull = (s.mean(from, at) - s.values[i]) / float64(at-from-1)
		}
		if pull/change > 1.0/3 {
			return true
		}
	}
	return false
}

// misfit is the cost of moving a cut to an index.
func (s *series) misfit(cut, index int, noise float64) float64 {
	from, _, to := s.around(cut)
	return (s.scatter(from, index)+s.scatter(index, to))/noise - s.bonus[index]
}

func (s *series) bestCut(cut int, noise float64) int {
	from, best, to := s.around(cut)
	for index := from + fewestRuns; index <= to-fewestRuns; index++ {
		if s.misfit(cut, index, noise) < s.misfit(cut, best, noise) {
			best = index
		}
	}
	return best
}

// plausibleCuts returns the first and the last index that fit nearly as well as the cut.
func (s *series) plausibleCuts(cut int) (first, last int) {
	from, at, to := s.around(cut)
	noise := s.residualNoise().value
	first, last = at, at
	limit := s.misfit(cut, at, noise) + plausibleMargin
	for index := from + 1; index < to; index++ {
		if s.misfit(cut, index, noise) < limit {
			first, last = min(first, index), max(last, index)
		}
	}
	return first, last
}

// slopes reports whether a straight line fits the two levels around a cut better than they do.
func (s *series) slopes(cut int) bool {
	from, at, to := s.around(cut)
	times := mapped(s.runs[from:to], func(run int) float64 { return float64(run) })
	correlation := stat.Correlation(times, s.values[from:to], nil)
	return s.scatter(from, to)*(1-correlation*correlation) < s.scatter(from, at)+s.scatter(at, to)
}
