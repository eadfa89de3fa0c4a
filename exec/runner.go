package exec

import (
	"context"
	"fmt"
	"slices"
	"time"

	"benchmatrix/internal/sender"
	"benchmatrix/internal/store"
	"benchmatrix/matrix"
)

// runner holds one run from its first check to its last measurement.
type runner struct {
	plan    *matrix.Plan
	options Options
	cells   []*cell

	sender  sender.Sender
	builtIn builtIn
	folder  *store.Folder
	meter   meter

	// lastLoad is when load last ended, and lastCooldown what its cell asked for.
	lastLoad     time.Time
	lastCooldown time.Duration
	warned       []string
}

// cell is a cell with its place in the plan.
type cell struct {
	*matrix.Cell
	index  int
	matrix *matrix.Matrix
	// skipped says that the forecast found no room for it.
	skipped bool
	guess   timeGuess
}

// prepare does all that can refuse a run before a new run folder is made.
func (r *runner) prepare(ctx context.Context) error {
	info, plan := r.describe(ctx)
	if err := r.findFolder(&info, &plan); err != nil {
		return err
	}
	forecast, err := r.forecast(ctx)
	if err != nil {
		return err
	}
	for _, c := range r.cells {
		if c.skipped && c.OnLimit == matrix.OnLimitAbort && (r.folder == nil || !r.isDone(step{c, c.Repeats})) {
			return abortError(c, forecast.Rows[c.index].Note)
		}
	}
	if r.folder == nil {
		if err := r.createFolder(info, plan); err != nil {
			return err
		}
	}
	for _, warning := range forecast.Warnings {
		r.warn(warning)
	}
	return nil
}

func abortError(c *cell, note string) error {
	return fmt.Errorf("on_limit is \"abort\", and a cell does not fit: %s: %s", c.ID, note)
}

func (r *runner) close() {
	r.builtIn.stop()
	if r.folder != nil {
		r.folder.Close()
	}
}

func (r *runner) measureAll(ctx context.Context) error {
	steps := slices.DeleteFunc(schedule(r.cells, r.folder.Started), r.isDone)
	r.meter = newMeter(r.options.Progress, steps)
	for _, ofMatrix := range groupBy(steps, func(s step) *matrix.Matrix { return s.matrix }) {
		if err := r.measureMatrix(ctx, ofMatrix); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) measureMatrix(ctx context.Context, steps []step) error {
	for _, s := range steps {
		if err := r.take(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// take makes one step's measurement and journals it with the cell's new row.
func (r *runner) take(ctx context.Context, s step) error {
	r.meter.begin(s)
	measure := r.measure
	if s.Search != nil {
		measure = r.search
	}
	measurement, err := measure(ctx, s)
	if err != nil {
		return err
	}
	// A disk too full for run.json may still have room for the measurement.
	noteErr := r.noteServer(s.Cell, measurement.Sample)
	rounds := r.folder.Measurements(s.index)
	rounds[s.round] = measurement
	row := judge(s.Cell, inOrder(rounds), true)
	entry := store.Entry{Cell: s.index, Round: s.round, Measurement: measurement, Outcome: store.OutcomeColumns(row.Outcome)}
	if err := r.folder.Append(entry); err != nil {
		return err
	}
	if s.Repeats > 1 {
		row = judge(s.Cell, []*store.Measurement{measurement}, false)
	}
	r.meter.end(&row)
	if measurement.Skipped && s.OnLimit == matrix.OnLimitAbort {
		return abortError(s.cell, row.Note)
	}
	return noteErr
}

// isDone is false for a skipped step, as a resumed run may have room for it.
func (r *runner) isDone(s step) bool {
	m := r.folder.Measurements(s.index)[s.round]
	return m != nil && !m.Skipped && !m.Again
}

func (r *runner) mustMeasureAgain() bool {
	return slices.ContainsFunc(r.cells, func(c *cell) bool {
		return slices.ContainsFunc(inOrder(r.folder.Measurements(c.index)), func(m *store.Measurement) bool { return m.Again })
	})
}

// warn says a thing once, and keeps it with the run.
func (r *runner) warn(text string) {
	text = r.plan.Redact(text)
	if slices.Contains(r.warned, text) {
		return
	}
	r.warned = append(r.warned, text)
	if !slices.Contains(r.folder.Warnings, text) {
		r.folder.Warnings = append(r.folder.Warnings, text)
	}
	if r.options.Warn != nil {
		r.options.Warn(text)
	}
}

// sleep waits, unless ctx ends first.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
