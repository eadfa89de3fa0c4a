package exec

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"benchmatrix/internal/fleet"
	"benchmatrix/internal/observe"
	"benchmatrix/internal/sender"
	"benchmatrix/internal/server"
	"benchmatrix/internal/store"
	"benchmatrix/matrix"
)

// runner holds one run from its first check to its last measurement.
type runner struct {
	plan    *matrix.Plan
	options Options
	cells   []*cell

	// workDir is the matrix file's folder, in which commands run.
	workDir string

	// sender is local or fleet, which is nil without a hub.
	sender sender.Sender
	local  sender.Local
	fleet  *fleet.Fleet

	builtIn  builtIn
	managed  managed
	hooks    server.Hooks
	observer observe.Observer

	folder *store.Folder
	meter  meter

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
	if err := r.useWorkers(ctx, fleet.Claim); err != nil {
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
	info.Workers = forecast.Workers
	if r.folder == nil {
		err = r.createFolder(info, plan)
	} else {
		err = r.checkSenders(&info)
		// The run may have been cut off just now.
		r.lastLoad = time.Now()
	}
	if err != nil {
		return err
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
	if r.fleet != nil {
		r.fleet.Close()
	}
	r.observer.Close()
	r.hooks.Close()
	r.builtIn.stop()
	if r.folder != nil {
		r.folder.Close()
	}
}

func (r *runner) measureAll(ctx context.Context) error {
	steps := r.remaining(schedule(r.cells, r.folder.Started))
	r.meter = newMeter(r.options.Progress, steps)
	for _, cells := range byMatrix(r.cells) {
		m := cells[0].matrix
		own := slices.DeleteFunc(slices.Clone(steps), func(s step) bool { return s.matrix != m })
		if len(own) == 0 && len(r.remaining(r.confirmations(cells))) == 0 {
			continue
		}
		r.meter.announce(cells[0])
		err := r.between(ctx, hook{"before", m.Before}, hook{"after", m.After}, func() error {
			return errors.Join(r.measureMatrix(ctx, cells, own), r.warnIfInterrupted(ctx, r.stopServer()))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) measureMatrix(ctx context.Context, cells []*cell, steps []step) error {
	if err := r.take(ctx, steps); err != nil {
		return err
	}
	steps = r.remaining(r.confirmations(cells))
	r.meter.expect(steps)
	return r.take(ctx, steps)
}

func (r *runner) take(ctx context.Context, steps []step) error {
	for _, s := range steps {
		r.meter.begin(s)
		measure := r.measure
		if s.Search != nil {
			measure = r.search
		}
		if err := measure(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// record journals a step's measurement with the cell's new row.
func (r *runner) record(s step, measurement *store.Measurement) error {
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

func (r *runner) remaining(steps []step) []step { return slices.DeleteFunc(steps, r.isDone) }

// measuredAll reports whether every step has its verdict for good.
func (r *runner) measuredAll() bool {
	steps := schedule(r.cells, r.folder.Started)
	for _, cells := range byMatrix(r.cells) {
		steps = append(steps, r.confirmations(cells)...)
	}
	return !slices.ContainsFunc(steps, func(s step) bool {
		m := r.folder.Measurements(s.index)[s.round]
		return m == nil || m.Again || m.Skipped && s.OnLimit == matrix.OnLimitAbort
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
