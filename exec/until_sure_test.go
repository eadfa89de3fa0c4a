package exec

import (
	"cmp"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"benchmatrix/internal/measure"
	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
)

var simulatedTables = flag.Int("tables", 0, "the number of tables for each figure of the simulation, in place of a quick few")

// simulatedJournal is a run in memory, whose rows have only what a verdict needs.
type simulatedJournal struct {
	rows map[*matrix.Cell]*matrix.Row
}

// simulatedRound is the time of one side's round, with its restart.
const simulatedRound = 1100 * time.Millisecond

func (j simulatedJournal) count(c *matrix.Cell) int         { return len(j.rows[c].RPSRuns) }
func (j simulatedJournal) row(c *matrix.Cell) *matrix.Row   { return j.rows[c] }
func (j simulatedJournal) isDone(s step) bool               { return s.round <= j.count(s.cell) }
func (simulatedJournal) heats(string) map[int]*measure.Heat { return nil }
func (simulatedJournal) probes(step) []measure.Probe        { return nil }

func (j simulatedJournal) spent(c *matrix.Cell) time.Duration {
	return time.Duration(j.count(c)) * simulatedRound
}

func (j simulatedJournal) rounds(c *matrix.Cell) measure.Rounds {
	rounds := measure.Rounds{}
	for i := range j.count(c) {
		rounds[i+1] = nil
	}
	return rounds
}

// heavyTailed has the tails of Student's t with 3 degrees of freedom, and a deviation of 1.
func heavyTailed(random *rand.Rand) float64 {
	a, b, c := random.NormFloat64(), random.NormFloat64(), random.NormFloat64()
	return random.NormFloat64() / math.Sqrt(a*a+b*b+c*c)
}

// simulate runs the real scheduler on cells whose new side is as fast as the old, but
// for the first, and returns the diff and the time that it took.
func simulate(t *testing.T, random *rand.Rand, cells int, firstChange float64) (*matrix.Diff, time.Duration) {
	t.Helper()
	m := matrix.Matrix{Name: "m", Compare: "axis.side"}
	for i := range cells {
		for _, side := range []string{matrix.SideOld, matrix.SideNew} {
			id := matrix.Identity{Matrix: "m", Target: "t", Duration: time.Second, Concurrency: i + 1, Axes: []matrix.AxisValue{{Name: matrix.SideAxis, Value: side}}}
			m.Cells = append(m.Cells, matrix.Cell{ID: id, Repeats: 1, AutoRepeats: true})
		}
	}
	plan, j := &matrix.Plan{Axes: []string{matrix.SideAxis}, Matrices: []matrix.Matrix{m}}, simulatedJournal{map[*matrix.Cell]*matrix.Row{}}
	result := &matrix.Result{Axes: plan.Axes, Rows: make([]matrix.Row, len(m.Cells))}
	for i, c := range cellsOf(m) {
		result.Rows[i] = matrix.Row{Identity: c.ID, Outcome: matrix.Outcome{Status: matrix.StatusOK, Instance: matrix.InstanceFresh}}
		j.rows[c] = &result.Rows[i]
	}
	noise := make([]float64, cells)
	for i := range noise {
		noise[i] = 0.005 + 0.025*random.Float64()
	}
	// The machine's speed wanders, and both sides of a round meet the same.
	var drift float64
	steps := 0
	for s := range newUntilSure(&m, cells, Options{}, random.Uint64()).steps(j) {
		if steps++; steps%2 == 1 {
			drift = 0.9*drift + 0.05*heavyTailed(random)
		}
		const betweenInstances = 0.01
		own := noise[s.cell.ID.Concurrency-1]
		level := drift + betweenInstances*random.NormFloat64() + own*heavyTailed(random)
		if s.cell == &m.Cells[1] {
			level += math.Log1p(firstChange)
		}
		row := j.rows[s.cell]
		add := func(figure *matrix.Measured[float64], runs *[]float64, value float64) {
			*runs = append(*runs, value)
			*figure = matrix.Known(figure.Value + (value-figure.Value)/float64(len(*runs)))
		}
		add(&row.RPS, &row.RPSRuns, 1000*math.Exp(level))
		add(&row.P50MS, &row.P50MSRuns, 10*math.Exp(-level+own/2*heavyTailed(random)))
		add(&row.P99MS, &row.P99MSRuns, 40*math.Exp(-level+4*own*heavyTailed(random)))
	}
	diffs, err := SideBySide(plan, result, DiffOptions{})
	testbed.Must(t, err)
	return diffs[0], time.Duration(steps) * simulatedRound
}

func TestSimulationUntilSure(t *testing.T) {
	const cells = 90
	tables, random := cmp.Or(*simulatedTables, 25), rand.New(rand.NewPCG(2026, 1))
	var alarms, found, same, missed int
	var took time.Duration
	for range tables {
		diff, spent := simulate(t, random, cells, 0)
		if took += spent; spent > cells*budgetPerComparison {
			t.Fatalf("the run took %s, which is past its budget", spent)
		}
		if slices.ContainsFunc(diff.Changes, func(c matrix.Change) bool { return c.Significant() }) {
			alarms++
		}
		for _, c := range diff.Changes {
			if c.Metric == matrix.MetricRPS && c.Verdict == matrix.VerdictSame {
				same++
			}
			if c.Metric == matrix.MetricRPS && (c.LowPct.Value > 0 || c.HighPct.Value < 0) {
				missed++
			}
		}
		diff, _ = simulate(t, random, cells, -0.10)
		if slices.ContainsFunc(diff.Changes, func(c matrix.Change) bool {
			return c.Concurrency == 1 && c.Metric == matrix.MetricRPS && c.Verdict == matrix.VerdictWorse
		}) {
			found++
		}
	}
	share := func(n, of int) float64 { return 100 * float64(n) / float64(of) }
	t.Logf("false alarm in %.1f%% of tables, -10%% found in %.1f%%, %.1f%% of unchanged cells are same, %.3f%% of intervals miss, %s for each cell",
		share(alarms, tables), share(found, tables), share(same, cells*tables), share(missed, cells*tables), took/time.Duration(cells*tables))
	// One table is allowed for beyond the rates, as the quick run has few.
	if share(alarms-1, tables) > 2 || share(found+1, tables) < 95 || share(same, cells*tables) < 40 {
		t.Error("the verdicts are wrong too often")
	}
}
