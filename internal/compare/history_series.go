package compare

import (
	"math"
	"slices"

	"benchmatrix/matrix"
)

const (
	// leastNoise keeps tied values from making any difference a certain one.
	leastNoise = 0.005
	// An odd run lies beyond both of its neighbours by oddScore times the noise,
	// and a wild one so far that normal noise cannot explain it.
	oddScore, wildScore = 3.5, 5.5
)

// series is logarithms over time, without gaps and odd runs, cut into levels.
type series struct {
	// logs has an entry for each run, and values those that count.
	logs, values []float64
	// runs has the index of each value's run.
	runs []int
	// noise is a first estimate of the standard deviation, which steps hardly affect.
	noise float64
	// wild has the runs that were dropped as such.
	wild []int
	// trimmed is the scatter that was lost with the other odd runs, which is noise too.
	trimmed float64

	// sums and squares are over the values before each index.
	sums, squares []float64
	// cuts has the index of the first value at each new level.
	cuts  []int
	rules stepRules
	// bonus is by index: the part of the penalty that a cut there is spared.
	bonus map[int]float64
}

func newSeries(logs []float64) *series {
	s := &series{logs: logs, noise: leastNoise}
	for run, value := range logs {
		if !math.IsNaN(value) {
			s.values, s.runs = append(s.values, value), append(s.runs, run)
		}
	}
	if len(s.values) > 2 {
		s.noise = max(robustSD(differences(s.values[1:], s.values))/math.Sqrt2, leastNoise)
		s.dropOddRuns()
	}
	s.sums, s.squares = make([]float64, len(s.values)+1), make([]float64, len(s.values)+1)
	for i, value := range s.values {
		s.sums[i+1], s.squares[i+1] = s.sums[i]+value, s.squares[i]+value*value
	}
	return s
}

// dropOddRuns takes the oddest first, as it can make its neighbours look odd.
func (s *series) dropOddRuns() {
	for len(s.values) > 2 {
		oddest, most := -1, oddScore*s.noise
		for i := range s.values {
			if excess := s.excess(i); excess > most {
				oddest, most = i, excess
			}
		}
		if oddest < 0 {
			return
		}
		if most > wildScore*s.noise {
			s.wild = append(s.wild, s.runs[oddest])
		} else {
			s.trimmed += most * most
		}
		s.values, s.runs = slices.Delete(s.values, oddest, oddest+1), slices.Delete(s.runs, oddest, oddest+1)
	}
}

// excess is how far a value lies outside the range of the two nearest ones.
func (s *series) excess(i int) float64 {
	left, right := i-1, i+1
	if left < 0 {
		left = i + 2
	} else if right == len(s.values) {
		right = i - 2
	}
	return max(s.values[i]-max(s.values[left], s.values[right]), min(s.values[left], s.values[right])-s.values[i])
}

// oddRate is the share of wild values. It leaves out the run with the most, as one bad night is no habit.
func oddRate(all ...*series) float64 {
	byRun := map[int]int{}
	wild, most, values := 0, 0, 1
	for _, s := range all {
		for _, run := range s.wild {
			byRun[run]++
			wild, most = wild+1, max(most, byRun[run])
		}
		values += len(s.values)
	}
	return float64(wild-most) / float64(values+wild)
}

func (s *series) mean(from, to int) float64 { return (s.sums[to] - s.sums[from]) / float64(to-from) }

// scatter is the sum of the squared distances from the mean.
func (s *series) scatter(from, to int) float64 {
	sum := s.sums[to] - s.sums[from]
	return s.squares[to] - s.squares[from] - sum*sum/float64(to-from)
}

// around returns where the levels on both sides of a cut start and end.
func (s *series) around(cut int) (from, at, to int) {
	to = len(s.values)
	if cut > 0 {
		from = s.cuts[cut-1]
	}
	if cut+1 < len(s.cuts) {
		to = s.cuts[cut+1]
	}
	return from, s.cuts[cut], to
}

// firstRun is that of a cut's new level. It may have been dropped as odd, for overshooting a little.
func (s *series) firstRun(cut int) int {
	_, at, to := s.around(cut)
	first := s.runs[at]
	for run := first - 1; run > s.runs[at-1]; run-- {
		if math.Abs(s.logs[run]-s.mean(at, to)) < math.Abs(s.change(cut))/2 {
			first = run
		}
	}
	return first
}

func (s *series) firstRuns() []int {
	runs := make([]int, len(s.cuts))
	for cut := range runs {
		runs[cut] = s.firstRun(cut)
	}
	return runs
}

// span is the range of runs that the levels on both sides of a cut cover.
func (s *series) span(cut int) (from, to int) {
	from, _, to = s.around(cut)
	return s.runs[from], s.runs[to-1] + 1
}

// residuals returns how far each run lies from its level, and 0 for a gap.
func (s *series) residuals() []float64 {
	residuals := make([]float64, len(s.logs))
	bounds, starts := slices.Concat([]int{0}, s.cuts, []int{len(s.values)}), s.firstRuns()
	for run, value := range s.logs {
		if level, _ := slices.BinarySearch(starts, run+1); !math.IsNaN(value) {
			residuals[run] = value - s.mean(bounds[level], bounds[level+1])
		}
	}
	return residuals
}

// allSteps describes the cuts by the values that were measured.
func (s *series) allSteps(measured []float64) []matrix.ChangePoint {
	level := func(from, to int) float64 {
		return middle(mapped(s.runs[from:to], func(run int) float64 { return measured[run] }))
	}
	steps := make([]matrix.ChangePoint, len(s.cuts))
	for i := range s.cuts {
		from, at, to := s.around(i)
		first, last := s.plausibleCuts(i)
		steps[i] = matrix.ChangePoint{
			Run: s.firstRun(i), Earliest: min(s.runs[first], s.firstRun(i)), Latest: s.runs[last],
			Before: level(from, at), After: level(at, to), Gradual: s.slopes(i),
		}
		steps[i].Pct = 100 * (steps[i].After/steps[i].Before - 1)
	}
	return steps
}

// steps keeps those that the measured values show too, and not only the steadied ones.
func (s *series) steps(measured []float64, thresholdPct float64) []matrix.ChangePoint {
	var kept []matrix.ChangePoint
	for i, step := range s.allSteps(measured) {
		if isPastThreshold(step.Pct, thresholdPct) && step.Pct*s.change(i) > 0 {
			kept = append(kept, step)
		}
	}
	return kept
}
