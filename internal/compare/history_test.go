package compare_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"benchmatrix/internal/compare"
	"benchmatrix/matrix"
)

var simulatedYears = flag.Int("years", 0, "simulate this many years for each figure of history, in place of a few months")

var gap = math.NaN()

// nightly makes runs in which each cell has its list of rps. A gap is absent, and 0 has failed.
func nightly(cells ...[]float64) []*matrix.Result {
	runs := make([]*matrix.Result, len(cells[0]))
	for run := range runs {
		runs[run] = &matrix.Result{}
		for cell, values := range cells {
			row := simulatedRow(cell)
			if row.RPS = matrix.Known(values[run]); values[run] == 0 {
				row.Status, row.RPS = matrix.StatusFailed, matrix.Known(3.0)
			}
			if !math.IsNaN(values[run]) {
				runs[run].Rows = append(runs[run].Rows, row)
			}
		}
	}
	return runs
}

// levels takes pairs of a number of runs and their value.
func levels(pairs ...float64) (values []float64) {
	for pair := range slices.Chunk(pairs, 2) {
		values = append(values, slices.Repeat(pair[1:], int(pair[0]))...)
	}
	return values
}

func noisy(random *rand.Rand, size float64, values []float64) []float64 {
	values = slices.Clone(values)
	for i := range values {
		values[i] *= math.Exp(size * random.NormFloat64())
	}
	return values
}

func stepsOf(h *matrix.History, cell int) []matrix.ChangePoint {
	at := slices.IndexFunc(h.Cells, func(c matrix.CellHistory) bool { return c.Newest.Concurrency == cell+1 })
	if len(h.Cells[at].Trends) == 0 {
		return nil
	}
	return h.Cells[at].Trends[0].ChangePoints
}

func runsOf(steps []matrix.ChangePoint) (runs []int) {
	for _, step := range steps {
		runs = append(runs, step.Run)
	}
	return runs
}

func TestHistoryDatesSteps(t *testing.T) {
	for name, c := range map[string]struct {
		values []float64
		want   []int
	}{
		"steady":                    {levels(30, 100), nil},
		"one run":                   {levels(1, 100), nil},
		"never ok":                  {levels(8, 0), nil},
		"a step":                    {levels(18, 100, 12, 80), []int{18}},
		"a short history":           {levels(4, 100, 4, 60), []int{4}},
		"under the threshold":       {levels(40, 100, 40, 97), nil},
		"one odd night":             {levels(10, 100, 1, 40, 10, 100), nil},
		"an odd first night":        {levels(1, 40, 10, 100), nil},
		"the newest night":          {levels(20, 100, 1, 40), nil},
		"the newest two nights":     {levels(20, 100, 2, 70), []int{20}},
		"odd nights by turns":       {levels(10, 100, 1, 50, 1, 100, 1, 50, 10, 100), nil},
		"odd nights both ways":      {levels(10, 100, 1, 50, 1, 200, 10, 100), nil},
		"odd two before a step":     {levels(10, 100, 1, 30, 2, 100, 10, 70), []int{13}},
		"odd just after a step":     {levels(10, 100, 1, 80, 1, 140, 10, 80), []int{10}},
		"a pair where odd is usual": {slices.Concat(slices.Repeat(levels(6, 100, 1, 50), 8), levels(1, 50, 9, 100)), nil},
		"a step that overshoots":    {levels(10, 100, 1, 133, 10, 125), []int{10}},
		"a spell of odd nights":     {levels(5, 100, 1, 50, 20, 100, 1, 50, 30, 100, 2, 50, 1, 100, 2, 50, 30, 100, 1, 50, 5, 100), nil},
		"a week in a year":          {levels(200, 100, 7, 80, 158, 100), []int{200, 207}},
		"several in a year":         {levels(50, 100, 100, 80, 60, 120, 100, 100, 55, 60), []int{50, 150, 210, 310}},
		"failed nights":             {levels(10, 100, 5, 0, 10, 100), nil},
		"a step while failing":      {levels(10, 100, 3, 0, 10, 70), []int{13}},
		"a step while absent":       {levels(3, gap, 10, 100, 3, gap, 10, 70, 2, gap), []int{16}},
	} {
		for _, noise := range []float64{0, 0.01} {
			// Alone, and among enough other cells for the run effect to be taken out.
			for _, others := range []int{0, 11} {
				random := rand.New(rand.NewPCG(1, 2))
				cells := [][]float64{noisy(random, noise, c.values)}
				for range others {
					cells = append(cells, noisy(random, noise, levels(float64(len(c.values)), 500)))
				}
				h := compare.NewHistory(nightly(cells...), 5)
				if got := runsOf(stepsOf(h, 0)); !slices.Equal(got, c.want) || countSteps(h) != len(got) {
					t.Errorf("%s, noise %v, %d others: steps at %v and %d in all, want %v", name, noise, others, got, countSteps(h), c.want)
				}
			}
		}
	}
}

func countSteps(h *matrix.History) int {
	count := len(h.TableWide)
	for _, cell := range h.Cells {
		for _, trend := range cell.Trends {
			count += len(trend.ChangePoints)
		}
	}
	return count
}

func TestHistoryDescribesStep(t *testing.T) {
	runs := nightly(levels(5, 200, 1, 20, 5, 200, 9, 150))
	want := []matrix.ChangePoint{{Run: 11, Earliest: 11, Latest: 11, Before: 200, After: 150, Pct: -25}}
	if got := stepsOf(compare.NewHistory(runs, 5), 0); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := stepsOf(compare.NewHistory(runs, 30), 0); got != nil {
		t.Errorf("past a threshold of 30%%: %+v", got)
	}
}

func TestHistoryCallsSlopeGradual(t *testing.T) {
	values := make([]float64, 200)
	for i := range values {
		values[i] = 100 - 0.15*float64(i)
	}
	steps := stepsOf(compare.NewHistory(nightly(noisy(rand.New(rand.NewPCG(1, 2)), 0.02, values)), 5), 0)
	if len(steps) == 0 || slices.ContainsFunc(steps, func(s matrix.ChangePoint) bool { return !s.Gradual || s.Pct > 0 }) {
		t.Errorf("got %+v, want only gradual falls", steps)
	}
}

func TestHistoryOfWholeTable(t *testing.T) {
	for _, c := range []struct {
		cells, moved int
		whole        bool
	}{{20, 20, true}, {20, 18, true}, {3, 3, true}, {20, 12, false}, {20, 10, false}, {20, 5, false}, {2, 2, false}} {
		random := rand.New(rand.NewPCG(3, 4))
		// All share the run effect, and one outlier.
		runEffect := noisy(random, 0.02, levels(8, 1, 1, 0.5, 31, 1))
		cells := make([][]float64, c.cells)
		for i := range cells {
			cells[i] = noisy(random, 0.02, runEffect)
			for run := 25; run < len(runEffect) && i < c.moved; run++ {
				cells[i][run] *= 0.75
			}
		}
		h := compare.NewHistory(nightly(cells...), 5)
		if (len(h.TableWide) > 0) != c.whole || c.whole && (len(h.TableWide) != 1 || h.TableWide[0].Run != 25 || math.Abs(h.TableWide[0].Pct+25) > 3) {
			t.Errorf("%+v: the table has %+v", c, h.TableWide)
		}
		for i := range cells {
			steps := stepsOf(h, i)
			if i >= c.moved && steps != nil || i < c.moved && (len(steps) != 1 || steps[0].Run != 25 || steps[0].TableWide != c.whole) {
				t.Errorf("%+v: cell %d has %+v", c, i, steps)
			}
		}
	}
}

func TestHistoryOfSearchIsItsCapacity(t *testing.T) {
	runs := nightly(levels(10, 900, 10, 500))
	for i, capacity := range levels(10, 256, 10, 128) {
		runs[i].Rows[0].Capacity = matrix.Known(capacity)
	}
	trends := compare.NewHistory(runs, 5).Cells[0].Trends
	if len(trends) != 1 || trends[0].Metric != matrix.MetricCapacity || !slices.Equal(runsOf(trends[0].ChangePoints), []int{10}) {
		t.Errorf("got %+v", trends)
	}
}

// simulateHistory changes the world from the given night on. A share of the
// cells' nights is odd: a busy neighbour halves their speed.
func simulateHistory(w *world, nights, from int, outlierShare float64) *matrix.History {
	runs := make([]*matrix.Result, nights)
	for night := range runs {
		runs[night] = w.run(night >= from)
		for i := range runs[night].Rows {
			if row := &runs[night].Rows[i]; w.random.Float64() < outlierShare {
				row.RPS.Value, row.P50MS.Value, row.P99MS.Value = row.RPS.Value/2, row.P50MS.Value*2, row.P99MS.Value*2
			}
		}
	}
	return compare.NewHistory(runs, compare.DefaultThresholdPct)
}

// TestHistorySimulation gives the figures of docs/history.md.
func TestHistorySimulation(t *testing.T) {
	anyStep := func(h *matrix.History, _ int) bool { return countSteps(h) > 0 }
	cellWithin := func(nights int) func(*matrix.History, int) bool {
		return func(h *matrix.History, night int) bool {
			steps := stepsOf(h, 0)
			return len(steps) == 1 && steps[0].Run >= night-nights && steps[0].Run <= night+nights
		}
	}
	inRange := func(h *matrix.History, night int) bool {
		steps := stepsOf(h, 0)
		return len(steps) == 1 && steps[0].Earliest <= night && night <= steps[0].Latest
	}
	tableDated := func(h *matrix.History, night int) bool {
		return slices.ContainsFunc(h.TableWide, func(s matrix.TableChangePoint) bool { return s.Metric == matrix.MetricRPS && s.Run == night })
	}
	type figure struct {
		name           string
		counts         func(*matrix.History, int) bool
		minPct, maxPct float64
	}
	trials, lengths := 10, []int{30}
	if *simulatedYears > 0 {
		trials, lengths = *simulatedYears, []int{30, 365}
	}
	for _, nights := range lengths {
		for i, s := range []struct {
			name             string
			cell, table, odd float64
			figures          []figure
		}{
			{"unchanged", 1, 1, 0, []figure{{"any change point", anyStep, 0, 10}}},
			{"unchanged, 2% odd", 1, 1, 0.02, []figure{{"any change point", anyStep, 0, 20}}},
			{"cell -20%", 0.8, 1, 0, []figure{
				{"on its night", cellWithin(0), 50, 100}, {"within two nights", cellWithin(2), 50, 100}, {"in the stated range", inRange, 50, 100},
			}},
			{"table -20%", 1, 0.8, 0, []figure{{"on its night", tableDated, 80, 100}}},
		} {
			t.Run(fmt.Sprintf("%d nights/%s", nights, s.name), func(t *testing.T) {
				t.Parallel()
				random, hits := rand.New(rand.NewPCG(*simulationSeed, uint64(i))), make([]int, len(s.figures))
				for range trials {
					w := newWorld(random, simulatedCells, 0.03, 0.15)
					w.cell, w.table = s.cell, s.table
					night := 5 + random.IntN(nights-9)
					h := simulateHistory(w, nights, night, s.odd)
					for j, f := range s.figures {
						if f.counts(h, night) {
							hits[j]++
						}
					}
				}
				var rates []string
				for j, f := range s.figures {
					rate := 100 * float64(hits[j]) / float64(trials)
					if rates = append(rates, fmt.Sprintf("%s %.1f%%", f.name, rate)); rate < f.minPct || rate > f.maxPct {
						t.Errorf("%s: want %v%% to %v%%", f.name, f.minPct, f.maxPct)
					}
				}
				t.Logf("%d nights, %s: %s of %d", nights, s.name, strings.Join(rates, ", "), trials)
			})
		}
	}
}

func TestChangePointsOfTenYears(t *testing.T) {
	values := noisy(rand.New(rand.NewPCG(1, 2)), 0.02, levels(900, 1000, 10, 600, 1500, 1000, 1240, 800))
	var runs []int
	for _, point := range stepsOf(compare.NewHistory(nightly(values), 5), 0) {
		runs = append(runs, point.Run)
	}
	if !slices.Equal(runs, []int{900, 910, 2410}) {
		t.Error(runs)
	}
}

func TestHistoryOfUnrelatedRunsIsRefused(t *testing.T) {
	runs := nightly(levels(2500, 1000))
	if err := compare.CheckHistory(runs); err != nil {
		t.Error(err)
	}
	for i, run := range runs {
		run.Rows[0].Concurrency = i + 1
	}
	if err := compare.CheckHistory(runs); err == nil || !strings.Contains(err.Error(), "2,500 different cells") {
		t.Error(err)
	}
}

func TestAReplaysRateIsNoChangePoint(t *testing.T) {
	runs := nightly(levels(6, 100, 6, 400))
	for _, run := range runs {
		row := &run.Rows[0]
		row.ReplaySpeed, row.P50MS = matrix.Known(row.RPS.Value/100), matrix.Known(row.RPS.Value/10)
	}
	trends := compare.NewHistory(runs, 5).Cells[0].Trends
	if len(trends) != 1 || trends[0].Metric != matrix.MetricP50 || !slices.Equal(runsOf(trends[0].ChangePoints), []int{6}) {
		t.Errorf("want only a change of p50, got %+v", trends)
	}
}
