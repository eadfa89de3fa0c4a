package exec

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	"benchmatrix/internal/measure"
	"benchmatrix/internal/tune"
	"benchmatrix/matrix"
)

const defaultTuningBudget = 10 * time.Minute

// tuning schedules the heats of a matrix with a tune block. A heat is one round, whose
// number counts the heats, so a combination has only some of the rounds.
type tuning struct {
	candidates
	tuner  tune.Tuner
	budget time.Duration

	// history caches what the journal says of the heats up to lastRound, and reasons why those in it were lost.
	history   tune.History
	lastRound int
	reasons   map[tune.Combination]string
}

func newTuning(m *matrix.Matrix, options Options) *tuning {
	t := &tuning{candidates: newCandidates(m), budget: budgetOf(m, options), reasons: map[tune.Combination]string{}}
	t.tuner = tune.Tuner{Tune: m.Tune, Seed: uint64(m.Cells[0].Seed), Allowed: func(c tune.Combination) bool { return t.cells(c) != nil }}
	t.tuner.ThresholdPct, _ = thresholdOf(options.ThresholdPct) // newClient has checked it.
	t.history.Lost = map[tune.Combination]bool{}
	return t
}

func (*tuning) expected(journal) []step { return nil }

func (t *tuning) steps(j journal) iter.Seq[step] {
	return func(yield func(step) bool) {
		for {
			if s, more := t.next(j); !more || !yield(s) {
				return
			}
		}
	}
}

// next returns what is missing of a heat that was begun, or else the first step of a new one.
func (t *tuning) next(j journal) (step, bool) {
	if s, interrupted := t.catchUp(j); s.cell != nil || interrupted {
		return s, !interrupted
	}
	heat, more := t.tuner.Next(&t.history)
	if !more {
		return step{}, false
	}
	stored := &measure.Heat{Stage: heat.Stage}
	for _, c := range heat.Sides {
		stored.Sides = append(stored.Sides, t.indices(c))
	}
	return t.missing(j, t.lastRound+1, stored)
}

// catchUp adds the journal's complete heats to the history, and returns the first step that one lacks.
// interrupted says that a worker was lost, which must not count against a candidate.
func (t *tuning) catchUp(j journal) (s step, interrupted bool) {
	defer func() {
		t.history.Left = tune.UsualMeasurements
		if spent, n := t.spent(j), t.history.Measurements(); n > 0 {
			t.history.Left = float64(n) * (t.budget - spent).Seconds() / spent.Seconds()
		}
	}()
	heats := j.heats(t.matrix.Name)
	for _, round := range slices.Sorted(maps.Keys(heats)) {
		if round <= t.lastRound {
			continue
		}
		if s, lacks := t.missing(j, round, heats[round]); lacks {
			return s, false
		}
		heat := tune.Heat{Stage: heats[round].Stage, Sides: t.combinations(heats[round])}
		for _, c := range heat.Sides {
			if slices.ContainsFunc(t.cells(c), func(cell *matrix.Cell) bool { m := j.rounds(cell)[round]; return m != nil && m.Retry }) {
				return step{}, true
			}
		}
		for _, c := range heat.Sides {
			heat.Readings = append(heat.Readings, t.read(j, c, round))
			if reason := cmp.Or(t.reasons[c], t.loss(j, c)); reason != "" {
				t.history.Lost[c], t.reasons[c] = true, reason
			}
		}
		if t.lastRound = round; len(heat.Sides) > 0 {
			t.history.Heats = append(t.history.Heats, heat)
		}
	}
	return step{}, false
}

// missing returns the first step of a heat that the journal lacks. The sides take each
// target and load together, and one that has failed is spared the rest.
func (t *tuning) missing(j journal, round int, heat *measure.Heat) (step, bool) {
	alive := t.combinations(heat)
	for i := range t.matrix.Cells {
		s := step{round: round, heat: heat}
		var group []*matrix.Cell
		for _, c := range alive {
			cell := t.cells(c)[i]
			group, s.sides = append(group, cell), append(s.sides, side{cell, j.rounds(cell)})
		}
		if at := slices.IndexFunc(group, func(c *matrix.Cell) bool { return !j.isDone(step{cell: c, round: round}) }); at >= 0 {
			s.sides[0], s.sides[at] = s.sides[at], s.sides[0]
			s.cell, s.length = group[at], roundLength(j, group, t.budget/time.Duration(tune.UsualMeasurements*len(t.matrix.Cells)))
			return s, true
		}
		alive = slices.DeleteFunc(alive, func(c tune.Combination) bool { return roundRow(j, t.cells(c)[i], round).Status != matrix.StatusOK })
	}
	return step{}, false
}

// roundRow returns a cell's row for one round alone, which has no status if that was not measured.
func roundRow(j journal, c *matrix.Cell, round int) matrix.Row {
	if m := j.rounds(c)[round]; m != nil {
		return m.Row(c)
	}
	return matrix.Row{}
}

// read returns the geometric mean of the goal over a combination's cells in one round.
func (t *tuning) read(j journal, c tune.Combination, round int) tune.Reading {
	reading, cells := tune.Reading{Known: true}, t.cells(c)
	for _, cell := range cells {
		row := roundRow(j, cell, round)
		goal, err := cell.Score(row)
		if row.Status != matrix.StatusOK || err != nil {
			return tune.Reading{}
		}
		reading.Score += math.Log(goal) / float64(len(cells))
		reading.DeferredPct += row.DeferredPct.Value / float64(len(cells))
		reading.LowerBound = reading.LowerBound || row.IsLowerBound()
	}
	if t.matrix.Tune.Minimize {
		reading.Score = -reading.Score
	}
	return reading
}

// loss says why a combination cannot win, going by all its rounds, or returns "".
func (t *tuning) loss(j journal, c tune.Combination) string {
	for _, cell := range t.cells(c) {
		row, reason := j.row(cell), ""
		switch row.Status {
		case matrix.StatusFailed, matrix.StatusSkipped:
			reason = cmp.Or(row.Note, "the cell is "+string(row.Status))
		case matrix.StatusOK:
			_, err := cell.Score(*row)
			if err = cmp.Or(err, cell.Require(*row)); err != nil {
				reason = err.Error()
			}
		}
		if load := cell.ID; reason != "" && len(t.matrix.Cells) > 1 {
			load.Axes = nil
			return load.String() + ": " + reason
		} else if reason != "" {
			return reason
		}
	}
	return ""
}

func (t *tuning) spent(j journal) (spent time.Duration) {
	for _, cells := range t.known {
		for _, c := range cells {
			spent += j.spent(c)
		}
	}
	return spent
}

// standing returns where the tuning stands, as progress and as the record of a run that may be cut off.
func (t *tuning) standing(j journal) (matrix.TuningProgress, matrix.Tuning) {
	t.catchUp(j)
	best, lead := t.tuner.Standing(&t.history)
	record := t.describe(matrix.Tuning{Finding: matrix.FindingUnfinished, Effects: t.tuner.Settings(best)})
	record.Gain = matrix.Effect{Axis: matrix.AllAxes, Verdict: matrix.VerdictUnsure}
	progress := matrix.TuningProgress{Stage: t.history.Stage(), Tried: record.Tried}
	for _, axis := range best.Changed() {
		progress.Best = append(progress.Best, t.values(best)[axis])
	}
	if t.matrix.Tune.Minimize {
		lead.Value = -lead.Value
	}
	if lead.Known {
		progress.Pct = matrix.Known(100 * math.Expm1(lead.Value))
	}
	return progress, record
}

// conclude returns the answer of a tuning that has no step left, and its patch.
func (t *tuning) conclude(j journal, plan *matrix.Plan) (record matrix.Tuning, patch string) {
	t.catchUp(j)
	record, winner := t.tuner.Conclude(&t.history)
	if cells, err := t.matrix.Candidate(t.values(winner)); err == nil && winner != tune.Today {
		record.Differences, patch = plan.Compare(t.matrix.Cells, cells)
	}
	return t.describe(record), patch
}

// describe adds what any record of the tuning has.
func (t *tuning) describe(record matrix.Tuning) matrix.Tuning {
	block, tried := t.matrix.Tune, t.history.Tried()
	record.Matrix, record.Goal, record.Minimize, record.Require = t.matrix.Name, block.Goal, block.Minimize, block.Require
	record.Tried, record.Combinations, record.TodayLost = len(tried), block.Combinations(), t.reasons[tune.Today]
	for _, c := range tried {
		if !t.history.Lost[c] {
			continue
		}
		loss := matrix.Loss{Reason: t.reasons[c]}
		for _, value := range t.values(c) {
			loss.Values = append(loss.Values, value.Value)
		}
		record.Lost = append(record.Lost, loss)
	}
	return record
}
