package compare_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"benchmatrix/internal/compare"
	"benchmatrix/matrix"
)

// mixedWorld has cells that wait on a timer and cells that are bound by the CPU, with the
// drifts of a shared machine. The first cell is a timer, and the last is not.
type mixedWorld struct {
	*world
	timers int
	// drift is each cell's standard deviation between runs, and busy its share of the CPUs.
	drift, busy []float64
	// roundShare is how much rounds differ, as a share of how much runs do.
	roundShare float64
	repeats    int
}

func between(random *rand.Rand, low, high float64) float64 { return low + (high-low)*random.Float64() }

func newMixedWorld(random *rand.Rand, cells int, roundShare float64) *mixedWorld {
	w := &mixedWorld{world: newWorld(random, cells, 0.03, 0.15), timers: 1 + random.IntN(cells-1), roundShare: roundShare, repeats: simulatedRepeats}
	machine := between(random, 0.07, 0.15)
	for cell := range cells {
		drift, busy := machine, between(random, 0.4, 1.4)
		if cell < w.timers {
			w.noise[cell], drift, busy = between(random, 0.001, 0.01), between(random, 0.002, 0.01), between(random, 0.02, 0.1)
		}
		w.drift, w.busy = append(w.drift, drift), append(w.busy, busy)
	}
	return w
}

func (w *mixedWorld) run(changed bool) *matrix.Result {
	result, machine := &matrix.Result{}, w.effect(1, effect{})
	rounds := make([]effect, w.repeats)
	for i := range rounds {
		rounds[i] = w.effect(w.roundShare, machine)
	}
	for cell, drift := range w.drift {
		row, own := simulatedRow(cell), w.effect(drift, effect{})
		row.ClientCPUPct, row.ServerCPUPct = matrix.Known(50*w.busy[cell]), matrix.Known(50*w.busy[cell])
		for _, round := range rounds {
			if cell >= w.timers {
				own = effect{drift * round[0], drift * round[1], drift * round[2]}
			}
			w.measure(&row, cell, changed, own)
		}
		result.Rows = append(result.Rows, row)
	}
	return result
}

// simulate logs the share of tables that count, and checks that it is in a range.
func simulate(t *testing.T, name string, stream, tables int, minPct, maxPct float64, counts func(*testing.T, *rand.Rand) bool) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		random, hits := rand.New(rand.NewPCG(*simulationSeed, uint64(stream))), 0
		tables := cmp.Or(*simulatedTables, tables)
		for range tables {
			if counts(t, random) {
				hits++
			}
		}
		rate := 100 * float64(hits) / float64(tables)
		if t.Logf("%s: %.1f%% of %d tables", name, rate, tables); rate < minPct || rate > maxPct {
			t.Errorf("want %v%% to %v%%", minPct, maxPct)
		}
	})
}

// TestMixedSimulation gives the figures of docs/comparing.md for tables with timers.
func TestMixedSimulation(t *testing.T) {
	alarms := (*matrix.Diff).Regressed
	for i, s := range []struct {
		name                    string
		cells, earlier, repeats int
		roundShare, cell        float64
		counts                  func(*matrix.Diff) bool
		minPct, maxPct          float64
	}{
		{"two runs/unchanged", 30, 1, 5, 1, 1, alarms, 0, 7},
		{"two runs/unchanged, 3 cells", 3, 1, 3, 1, 1, alarms, 0, 7},
		{"two runs/unchanged, steady rounds", 30, 1, 5, 0.2, 1, alarms, 0, 30},
		{"two runs/timer -10%", 30, 1, 5, 1, 0.9, namesFirstCell, 90, 100},
		{"two runs/timer -10%, 3 cells", 3, 1, 3, 1, 0.9, namesFirstCell, 85, 100},
		{"nights/unchanged", 30, 10, 5, 1, 1, alarms, 0, 7},
		{"nights/unchanged, steady rounds", 30, 10, 5, 0.2, 1, alarms, 0, 12},
		{"nights/unchanged, one repeat", 30, 10, 1, 1, 1, alarms, 0, 7},
		{"nights/timer -10%", 30, 10, 5, 1, 0.9, namesFirstCell, 90, 100},
		{"nights/timer -10%, one repeat", 30, 10, 1, 1, 0.9, namesFirstCell, 70, 100},
	} {
		simulate(t, s.name, i, 150, s.minPct, s.maxPct, func(t *testing.T, random *rand.Rand) bool {
			w := newMixedWorld(random, s.cells, s.roundShare)
			w.cell, w.repeats = s.cell, s.repeats
			var runs []*matrix.Result
			for night := range s.earlier + 1 {
				runs = append(runs, w.run(night == s.earlier))
			}
			return s.counts(mustDiff(t, defaultOptions, runs...))
		})
	}
}

// singleRepeats measures each cell once, in the table's order, with keep-alive changing every
// stride rows. The machine wanders by 7 to 15%, in spells of 1 to 64 cells.
func singleRepeats(random *rand.Rand, pairs, stride int, factor float64) *matrix.Result {
	w := newWorld(random, pairs, 0.03, 0.15)
	w.table = factor
	drift, memory := between(random, 0.07, 0.15), math.Exp(-1/math.Pow(64, random.Float64()))
	result, machine := &matrix.Result{}, w.effect(drift, effect{})
	for i := range 2 * pairs {
		cell := i/(2*stride)*stride + i%stride
		row := simulatedRow(cell)
		row.Keepalive = i/stride%2 == 1
		machine = w.effect(drift*math.Sqrt(1-memory*memory), effect{memory * machine[0], memory * machine[1], memory * machine[2]})
		w.measure(&row, cell, row.Keepalive, machine)
		result.Rows = append(result.Rows, row)
	}
	return result
}

// TestPooledSimulation gives the figures of docs/comparing.md for diff --by with one repeat.
func TestPooledSimulation(t *testing.T) {
	for i, s := range []struct {
		name                   string
		pairs, stride          int
		factor, minPct, maxPct float64
	}{
		{"unchanged/32 blocks", 32, 1, 1, 0, 2},
		{"unchanged/4 blocks", 32, 8, 1, 0, 2},
		{"unchanged/1 block", 32, 32, 1, 0, 2},
		{"unchanged/4 pairs", 4, 1, 1, 0, 2},
		{"-15%/32 blocks", 32, 1, 0.85, 70, 100},
		{"-40%/4 blocks", 32, 8, 0.6, 85, 100},
		{"-60%/1 block", 32, 32, 0.4, 70, 100},
	} {
		simulate(t, s.name, i, 200, s.minPct, s.maxPct, func(t *testing.T, random *rand.Rand) bool {
			d, err := compare.DiffBy(singleRepeats(random, s.pairs, s.stride, s.factor), "keepalive", defaultOptions)
			if err != nil {
				t.Fatal(err)
			}
			checkIntervals(t, d)
			return slices.ContainsFunc(d.Changes, func(c matrix.Change) bool { return c.IsTableWide() })
		})
	}
}
