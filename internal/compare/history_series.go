package compare

import (
	"math"
	"slices"

	"benchmatrix/internal/xslices"
	"benchmatrix/matrix"
)

const (
	// minNoise keeps tied values from making every difference significant.
	minNoise = 0.005
	// An outlier lies beyond both of its neighbours by outlierScore times the noise.
	// Normal noise cannot explain one beyond extremeScore.
	outlierScore, extremeScore = 3.5, 5.5
)

// series is logarithms over time, without gaps and outliers, cut into levels.
type series struct {
	// logs has an entry for each run, and values those that count.
	logs, values []float64
	// runs has the index of each value's run.
	runs []int
	// noise is a first estimate of the standard deviation, which steps hardly affect.
	noise float64
	// extreme has the runs that were dropped as extreme outliers.
	extreme []int
	// trimmed is the sum of squares of the other outliers, which still counts as noise.
	trimmed float64

	// sums and squares are over the values before each index.
	sums, squares []float64
	// cuts has the index of the first value at each new level.
	cuts  []int
	rules cutRules
	// bonus is by index: the part of the penalty that a cut there is spared.
	bonus map[int]float64
}

func newSeries(logs []float64) *series {
	s := &series{logs: logs, noise: minNoise}
	for run, value := range logs {
		if !math.IsNaN(value) {
			s.values, s.runs = append(s.values, value), append(s.runs, run)
		}
	}
	if len(s.values) > 2 {
		s.noise = max(stepNoise(s.values), minNoise)
		s.dropOutliers()
	}
	s.sums, s.squares = make([]float64, len(s.values)+1), make([]float64, len(s.values)+1)
	for i, value := range s.values {
		s.sums[i+1], s.squares[i+1] = s.sums[i]+value, s.squares[i]+value*value
	}
	return s
}

// dropOutliers drops the largest first, as it can make its neighbours look like outliers.
func (s *series) dropOutliers() {
	for len(s.values) > 2 {
		worst, largest := -1, outlierScore*s.noise
		for i := range s.values {
			if excess := s.excess(i); excess > largest {
				worst, largest = i, excess
			}
		}
		if worst < 0 {
			return
		}
		if largest > extremeScore*s.noise {
			s.extreme = append(s.extreme, s.runs[worst])
		} else {
			s.trimmed += largest * largest
		}
		s.values, s.runs = slices.Delete(s.values, worst, worst+1), slices.Delete(s.runs, worst, worst+1)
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

// outlierRate is the share of extreme outliers. It leaves out the run that has the most,
// since one disturbed run does not make them common.
func outlierRate(all ...*series) float64 {
	byRun := map[int]int{}
	extreme, largest, values := 0, 0, 1
	for _, s := range all {
		for _, run := range s.extreme {
			byRun[run]++
			extreme, largest = extreme+1, max(largest, byRun[run])
		}
		values += len(s.values)
	}
	return float64(extreme-largest) / float64(values+extreme)
}

func (s *series) mean(from, to int) float64 { return (s.sums[to] - s.sums[from]) / float64(to-from) }

// sumOfSquares is the sum of the squared distances from the mean.
func (s *series) sumOfSquares(from, to int) float64 {
	sum := s.sums[to] - s.sums[from]
	return s.squares[to] - s.squares[from] - sum*sum/float64(to-from)
}

// extent returns where the levels on both sides of a cut start and end.
func (s *series) extent(cut int) (from, at, to int) {
	to = len(s.values)
	if cut > 0 {
		from = s.cuts[cut-1]
	}
	if cut+1 < len(s.cuts) {
		to = s.cuts[cut+1]
	}
	return from, s.cuts[cut], to
}

// firstRun returns the run that starts a cut's new level. That may be one which overshot a
// little and was dropped as an outlier.
func (s *series) firstRun(cut int) int {
	_, at, to := s.extent(cut)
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
	from, _, to = s.extent(cut)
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

// allChangePoints describes each cut in terms of the measured values.
func (s *series) allChangePoints(measured []float64) []matrix.ChangePoint {
	level := func(from, to int) float64 {
		return median(xslices.Map(s.runs[from:to], func(run int) float64 { return measured[run] }))
	}
	points := make([]matrix.ChangePoint, len(s.cuts))
	for i := range s.cuts {
		from, at, to := s.extent(i)
		first, last := s.plausibleCuts(i)
		points[i] = matrix.ChangePoint{
			Run: s.firstRun(i), Earliest: min(s.runs[first], s.firstRun(i)), Latest: s.runs[last],
			Before: level(from, at), After: level(at, to), Gradual: s.isGradual(i),
		}
		points[i].Pct = 100 * (points[i].After/points[i].Before - 1)
	}
	return points
}

// changePoints returns the cuts that the measured values also show, with the run effect
// still in them.
func (s *series) changePoints(measured []float64, thresholdPct float64) []matrix.ChangePoint {
	var kept []matrix.ChangePoint
	for i, point := range s.allChangePoints(measured) {
		if isPastThreshold(point.Pct, thresholdPct) && point.Pct*s.change(i) > 0 {
			kept = append(kept, point)
		}
	}
	return kept
}
