package compare

import (
	"math"
	"slices"

	"benchmatrix/internal/xslices"
)

const (
	// minLevelRuns is the length of the shortest level. The newest run alone is none.
	minLevelRuns = 2
	// maxLookBack is how many runs a cut has to show itself, which keeps the time linear in the runs.
	maxLookBack = 366
	// expectedAlpha is the chance of a false change point on a run where the table has
	// one.
	expectedAlpha = 0.002
	// outlierStreakAlpha is the chance that outliers in a row pass for a level.
	outlierStreakAlpha = 1e-4
	// Penalties and margins are in units of the variance, as twice a log-likelihood is.
	expectedPenalty = 4
	plausibleMargin = 6
)

// cutRules says what it takes for a cut to count as a change point.
type cutRules struct {
	// alpha is the chance of any false change point in the series.
	alpha float64
	// typical is the noise of the other series, if there are enough of them.
	typical     variance
	outlierRate float64
	// expected are the runs on which the table changed.
	expected []int
	// matters, if set, says whether a change of the logarithm is large enough.
	matters func(change float64) bool
}

// fit finds the cuts. It makes too many, and then removes the weakest until all that are
// left are significant.
func (s *series) fit(rules cutRules) {
	if len(s.values) < MinRunsForChangePoint {
		return
	}
	penalty := 2*math.Log(float64(len(s.values))) + expectedPenalty
	rules.outlierRate = max(rules.outlierRate, outlierRate(s))
	s.rules, s.bonus = rules, map[int]float64{}
	for _, run := range rules.expected {
		index, _ := slices.BinarySearch(s.runs, run)
		s.bonus[index] = penalty - expectedPenalty
	}
	// In a short series a step or two inflate the first estimate of the noise.
	s.partition(penalty, s.noise*s.noise*min(1, float64(len(s.values))/20))
	for len(s.cuts) > 0 {
		noise := s.residualNoise()
		weakest, lowest := -1, math.Inf(1)
		for i := range s.cuts {
			if score := s.score(i, noise); score < lowest && !s.isSignificant(i, noise) {
				weakest, lowest = i, score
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

// partition finds the cuts with the smallest sum of squares plus penalties, by dynamic
// programming. Binary segmentation would miss a short dip in a long series.
func (s *series) partition(penalty, noise float64) {
	n := len(s.values)
	costs, start := make([]float64, n+1), make([]int, n+1)
	for to := minLevelRuns; to <= n; to++ {
		lowest := s.sumOfSquares(0, to)
		try := func(from int) {
			if total := costs[from] + s.sumOfSquares(from, to); total < lowest {
				lowest, start[to] = total, from
			}
		}
		first := max(minLevelRuns, to-maxLookBack)
		for from := first; from <= to-minLevelRuns; from++ {
			// An older cut stays a candidate while a recent run's best level starts at it.
			if older := start[from]; older > 0 && older < first && (from == first || older != start[from-1]) {
				try(older)
			}
			try(from)
		}
		costs[to] = lowest + (penalty-s.bonus[to])*noise
	}
	for at := start[n]; at > 0; at = start[at] {
		s.cuts = append(s.cuts, at)
	}
	slices.Reverse(s.cuts)
}

// residualNoise is the variance around the levels. The other cells' can only raise it.
func (s *series) residualNoise() variance {
	from, squares := 0, s.trimmed
	for _, to := range append(slices.Clone(s.cuts), len(s.values)) {
		from, squares = to, squares+s.sumOfSquares(from, to)
	}
	df := float64(len(s.values) - len(s.cuts) - 1)
	own := variance{max(squares/df, minNoise*minNoise), df}
	pooled := own.pooled(s.rules.typical)
	return variance{max(own.value, pooled.value), pooled.df}
}

// change is the difference between the levels on both sides of a cut.
func (s *series) change(cut int) float64 {
	from, at, to := s.extent(cut)
	return s.mean(at, to) - s.mean(from, at)
}

// score is the cut's Student's t, without its sign.
func (s *series) score(cut int, noise variance) float64 {
	from, at, to := s.extent(cut)
	return math.Abs(s.change(cut)) / math.Sqrt(noise.value*(1/float64(at-from)+1/float64(to-at)))
}

func (s *series) isSignificant(cut int, noise variance) bool {
	from, at, to := s.extent(cut)
	if s.rules.matters != nil && !s.rules.matters(s.change(cut)) {
		return false
	}
	alpha := expectedAlpha
	if s.bonus[at] == 0 {
		if s.mayBeOutliers(from, at, s.mean(at, to)) || s.mayBeOutliers(at, to, s.mean(from, at)) {
			return false
		}
		// Bonferroni's correction for all the places where the cut could have been.
		alpha = s.rules.alpha / float64(len(s.values)-MinRunsForChangePoint+1)
	}
	return s.score(cut, noise) > studentQuantile(alpha/2, noise.df) && !s.restsOnOneRun(cut)
}

// mayBeOutliers reports whether a level could be outliers in a row, so that it must be
// longer where those are common. Each of its runs that is nearer to the other level counts
// against it, also one that was dropped as an outlier.
func (s *series) mayBeOutliers(from, to int, other float64) bool {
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
	return places*math.Pow(s.rules.outlierRate, support) > outlierStreakAlpha
}

// restsOnOneRun reports whether leaving out one run takes a third off the change.
func (s *series) restsOnOneRun(cut int) bool {
	from, at, to := s.extent(cut)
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

// cost is how badly the levels would fit if a cut were at the index.
func (s *series) cost(cut, index int, noise float64) float64 {
	from, _, to := s.extent(cut)
	return (s.sumOfSquares(from, index)+s.sumOfSquares(index, to))/noise - s.bonus[index]
}

func (s *series) bestCut(cut int, noise float64) int {
	from, best, to := s.extent(cut)
	for index := from + minLevelRuns; index <= to-minLevelRuns; index++ {
		if s.cost(cut, index, noise) < s.cost(cut, best, noise) {
			best = index
		}
	}
	return best
}

// plausibleCuts returns the first and the last index that fit nearly as well as the cut.
func (s *series) plausibleCuts(cut int) (first, last int) {
	from, at, to := s.extent(cut)
	noise := s.residualNoise().value
	first, last = at, at
	limit := s.cost(cut, at, noise) + plausibleMargin
	for index := from + 1; index < to; index++ {
		if s.cost(cut, index, noise) < limit {
			first, last = min(first, index), max(last, index)
		}
	}
	return first, last
}

// isGradual reports whether a line fits the runs around a cut better than two levels do.
func (s *series) isGradual(cut int) bool {
	from, at, to := s.extent(cut)
	times := xslices.Map(s.runs[from:to], func(run int) float64 { return float64(run) })
	r := correlation(times, s.values[from:to])
	return s.sumOfSquares(from, to)*(1-r*r) < s.sumOfSquares(from, at)+s.sumOfSquares(at, to)
}
