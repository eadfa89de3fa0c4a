package exec

import (
	"iter"
	"time"

	"benchmatrix/internal/measure"
	"benchmatrix/matrix"
)

// scheduler decides what a matrix measures next. It goes by the journal alone and
// keeps no progress of its own, so every scheduler can be resumed.
type scheduler interface {
	// steps yields what to measure. Each step is in the journal before the next is asked for.
	steps(journal) iter.Seq[step]
	// expected lists the rounds that it is sure to ask for, for the progress display.
	expected(journal) []step
}

// journal is what a scheduler may know of the run so far.
type journal interface {
	// rounds returns a copy of a cell's measurements.
	rounds(*matrix.Cell) measure.Rounds
	// row returns a cell's row as the table has it, and spent the time that its steps took.
	row(*matrix.Cell) *matrix.Row
	spent(*matrix.Cell) time.Duration
	// probes returns those of a search's round.
	probes(step) []measure.Probe
	// heats returns the rounds of a tuned matrix that were begun.
	heats(matrix string) map[int]*measure.Heat
	// isDone reports whether a round needs no further attempt in this run.
	isDone(step) bool
}

// step is one round of one cell, or one probe of such a round. A cell that the
// plan does not list gets a row of its own when it is first recorded.
type step struct {
	cell  *matrix.Cell
	round int
	// probe is the value at which a search measures, or 0.
	probe float64
	// sides, if set, are the cells that get this round together, starting with cell.
	sides []side
	// heat is set in a tuning.
	heat *measure.Heat
	// length, if set, cuts the load of each short.
	length time.Duration
	// answer is set if there is nothing left to measure, only this to record.
	answer *measure.Measurement
}

// load returns the cell that is sent.
func (s step) load() *matrix.Cell {
	if s.probe == 0 {
		return s.cell
	}
	return probeCell(s.cell, s.probe)
}

// schedule is a matrix with its schedulers, in the order in which they take their turn.
type schedule struct {
	*matrix.Matrix
	schedulers []scheduler
	// auto is the scheduler of a matrix with repeats = "auto", and tuning that of one with a tune block.
	auto   *untilSure
	tuning *tuning
}

// newSchedules gives the same order of steps for the same start, for a run that is resumed.
func newSchedules(plan *matrix.Plan, options Options, started time.Time) []schedule {
	all, comparisons, seed := make([]schedule, len(plan.Matrices)), countComparisons(plan), uint64(started.UnixMilli())
	for i := range all {
		s, m := &all[i], &plan.Matrices[i]
		if s.Matrix = m; m.Tune != nil {
			s.tuning = newTuning(m, options)
			s.schedulers = []scheduler{search{s.tuning}}
			continue
		}
		if isAuto(m) {
			s.auto = newUntilSure(m, comparisons[m.Compare], options, seed)
			s.schedulers = []scheduler{s.auto}
		} else {
			s.schedulers = []scheduler{newRounds(m, seed), confirmation{m, plan.Axes, seed}}
		}
		for j, rounds := range s.schedulers {
			s.schedulers[j] = search{together{rounds, m}}
		}
	}
	return all
}

// pending yields the steps that the journal does not have.
func pending(j journal, steps []step) iter.Seq[step] {
	return func(yield func(step) bool) {
		for _, s := range steps {
			if !j.isDone(s) && !yield(s) {
				return
			}
		}
	}
}

func cellsOf(matrices ...matrix.Matrix) []*matrix.Cell {
	var cells []*matrix.Cell
	for _, m := range matrices {
		for i := range m.Cells {
			cells = append(cells, &m.Cells[i])
		}
	}
	return cells
}
