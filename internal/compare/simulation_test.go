package compare_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"benchmatrix/internal/compare"
	"benchmatrix/matrix"
)

var (
	simulatedTables = flag.Int("tables", 0, "the number of tables for each figure of the simulation, in place of a quick few")
	simulationSeed  = flag.Uint64("seed", 1, "the seed of the simulation")
)

const (
	simulatedCells   = 90
	simulatedRepeats = 5
	roundNoise       = 0.02
	runDrift         = 0.03
)

// effect is a random effect on the logarithms of rps, p50 and p99.
type effect [3]float64

// world is a server with noisy cells. The first cell is the one that may change.
type world struct {
	random *rand.Rand
	noise  []float64
	// cell and table multiply the true rps, and divide the true latencies.
	cell, table float64
}

func newWorld(random *rand.Rand, cells int, minNoise, maxNoise float64) *world {
	w := &world{random: random, cell: 1, table: 1}
	for range cells {
		w.noise = append(w.noise, minNoise+(maxNoise-minNoise)*random.Float64())
	}
	return w
}

// effect makes p50 a little noisier than rps and p99 twice as noisy, as measured
// on Apache. They move against rps, with correlations of 0.9 and 0.6.
func (w *world) effect(size float64, on effect) effect {
	rps := w.random.NormFloat64()
	return effect{
		on[0] + size*rps,
		on[1] + size*1.1*(-0.9*rps+math.Sqrt(1-0.9*0.9)*w.random.NormFloat64()),
		on[2] + size*2*(-0.6*rps+0.8*w.random.NormFloat64()),
	}
}

// measure adds a repeat to a row, whose columns then differ from the means of the logarithms as real ones do.
func (w *world) measure(row *matrix.Row, cell int, changed bool, round effect) {
	factor := 1.0
	if changed {
		if factor = w.table; cell == 0 {
			factor *= w.cell
		}
	}
	e := w.effect(w.noise[cell], round)
	row.RPSRuns = append(row.RPSRuns, 1000*factor*math.Exp(e[0]))
	row.P50MSRuns = append(row.P50MSRuns, 10/factor*math.Exp(e[1]))
	row.P99MSRuns = append(row.P99MSRuns, 40/factor*math.Exp(e[2]))
	var seconds, p50, p99 float64
	for i, rps := range row.RPSRuns {
		seconds, p50, p99 = seconds+1/rps, p50+row.P50MSRuns[i], p99+row.P99MSRuns[i]
	}
	n := float64(len(row.RPSRuns))
	row.RPS, row.P50MS, row.P99MS = matrix.Known(n/seconds), matrix.Known(p50/n), matrix.Known(p99/n)
}

func simulatedRow(cell int) matrix.Row {
	return matrix.Row{Identity: matrix.Identity{Matrix: "m", Target: "t", Concurrency: cell + 1}, Outcome: matrix.Outcome{Status: matrix.StatusOK}}
}

func (w *world) run(changed bool) *matrix.Result {
	result := &matrix.Result{}
	for cell := range w.noise {
		result.Rows = append(result.Rows, simulatedRow(cell))
	}
	drift := w.effect(runDrift, effect{})
	for range simulatedRepeats {
		round := w.effect(roundNoise, drift)
		for cell := range result.Rows {
			w.measure(&result.Rows[cell], cell, changed, round)
		}
	}
	return result
}

var defaultOptions = compare.Options{ThresholdPct: compare.DefaultThresholdPct}

func (w *world) twoRuns() (*matrix.Diff, error) {
	return compare.Diff([]*matrix.Result{w.run(false)}, w.run(true), defaultOptions)
}

// nights diffs the given night of the change against those before it, of which ten are unchanged.
func nights(night int) func(*world) (*matrix.Diff, error) {
	return func(w *world) (*matrix.Diff, error) {
		var earlier []*matrix.Result
		for i := range 9 + night {
			earlier = append(earlier, w.run(i >= 10))
		}
		return compare.Diff(earlier, w.run(true), defaultOptions)
	}
}

// sideBySide does what the executor does: the planned rounds, then the confirming ones.
func (w *world) sideBySide() (*matrix.Diff, error) {
	result := &matrix.Result{Axes: []string{"side"}}
	var all []int
	for i := range 2 * len(w.noise) {
		row := simulatedRow(i / 2)
		row.Axes = []matrix.AxisValue{{Name: "side", Value: "ab"[i%2:][:1]}}
		result.Rows, all = append(result.Rows, row), append(all, i)
	}
	measure := func(rounds int, rows []int) {
		for range rounds {
			round := w.effect(roundNoise, effect{})
			for _, i := range rows {
				w.measure(&result.Rows[i], i/2, i%2 == 1, round)
			}
		}
	}
	measure(simulatedRepeats, all)
	candidates := slices.Concat(compare.Candidates(result.Rows, result.Axes, "axis.side", compare.DefaultThresholdPct)...)
	measure(compare.ConfirmingRounds, candidates)
	for _, i := range candidates {
		result.Rows[i].ConfirmRepeats = matrix.Known[int64](compare.ConfirmingRounds)
	}
	return compare.DiffBy(result, "side", defaultOptions)
}

func namesFirstCell(d *matrix.Diff) bool {
	return slices.ContainsFunc(d.Changes, func(c matrix.Change) bool { return c.Concurrency == 1 && c.Verdict == matrix.VerdictWorse })
}

func anySignificant(d *matrix.Diff) bool {
	return slices.ContainsFunc(d.Changes, func(c matrix.Change) bool { return c.Significant() })
}

// TestSimulation gives the figures of docs/comparing.md.
func TestSimulation(t *testing.T) {
	twoRuns, sideBySide, alarms := (*world).twoRuns, (*world).sideBySide, (*matrix.Diff).Regressed
	for i, s := range []struct {
		name           string
		diff           func(*world) (*matrix.Diff, error)
		cell, table    float64
		quiet          bool
		counts         func(*matrix.Diff) bool
		minPct, maxPct float64
		// tables is higher where the figure is close to its bound.
		tables int
	}{
		{"two runs/unchanged", twoRuns, 1, 1, false, alarms, 0, 5, 150},
		{"two runs/cell -30%", twoRuns, 0.7, 1, false, namesFirstCell, 50, 100, 60},
		{"two runs/quiet cell -15%", twoRuns, 0.85, 1, true, namesFirstCell, 90, 100, 60},
		{"two runs/table -25%", twoRuns, 1, 0.75, false, alarms, 90, 100, 60},
		{"nights/unchanged", nights(1), 1, 1, false, alarms, 0, 5, 100},
		{"nights/cell -20%, second night", nights(2), 0.8, 1, false, namesFirstCell, 75, 100, 100},
		{"side by side/unchanged, either side wins", sideBySide, 1, 1, false, anySignificant, 0, 5, 250},
		{"side by side/cell -20%", sideBySide, 0.8, 1, false, namesFirstCell, 85, 100, 250},
		{"side by side/table -10%", sideBySide, 1, 0.9, false, alarms, 95, 100, 40},
	} {
		simulate(t, s.name, i, s.tables, s.minPct, s.maxPct, func(t *testing.T, random *rand.Rand) bool {
			w := newWorld(random, simulatedCells, 0.03, 0.15)
			if s.quiet {
				w = newWorld(random, simulatedCells, 0.01, 0.02)
			}
			w.cell, w.table = s.cell, s.table
			d, err := s.diff(w)
			if err != nil {
				t.Fatal(err)
			}
			checkIntervals(t, d)
			return s.counts(d)
		})
	}
}

// checkIntervals holds each verdict against the figures beside it.
func checkIntervals(t *testing.T, d *matrix.Diff) {
	t.Helper()
	for i := range d.Changes {
		c := &d.Changes[i]
		if !c.LowPct.Known || !c.HighPct.Known {
			continue
		}
		low, pct, high := c.LowPct.Value, c.Pct.Value, c.HighPct.Value
		flagged := (low > 0 || high < 0) && math.Abs(pct) >= d.ThresholdPct
		inside := low >= -d.ThresholdPct && high <= d.ThresholdPct
		if !(low <= pct && pct <= high) || flagged != c.Significant() || !flagged && inside != (c.Verdict == matrix.VerdictSame) {
			t.Fatalf("%s of %s is %s at %v%% (%v%% to %v%%)", c.Metric, c.Identity, c.Verdict, pct, low, high)
		}
	}
}
