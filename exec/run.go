package exec

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/fleet"
	"benchmatrix/internal/human"
	"benchmatrix/internal/measure"
	"benchmatrix/internal/store"
	"benchmatrix/matrix"
)

// run joins the parts of one run: schedulers say what is next, the measurer
// measures it, and the recorder keeps it.
type run struct {
	plan     *matrix.Plan
	forecast *forecast
	measurer *measurer
	recorder *recorder
	progress *progressTracker
	// unfinished says that a round is left for a resumed run.
	unfinished bool
}

// prepare does all that can refuse a run, and only then makes a new run folder.
func prepare(ctx context.Context, c *client, options Options) (_ *run, err error) {
	info, stored := describeRun(ctx, c.plan, c.logs, options)
	folder, err := openToResume(c.plan, options, &info, &stored)
	if err != nil {
		return nil, err
	}
	resumed := folder != nil
	if resumed {
		defer func() {
			if err != nil {
				folder.Close()
			}
		}()
		options.Workers = cmp.Or(options.Workers, len(folder.Workers))
	}
	if err := c.useWorkers(ctx, options, fleet.Claim); err != nil {
		return nil, err
	}
	f, err := newForecast(ctx, c)
	if err != nil {
		return nil, err
	}
	for i, cell := range cellsOf(c.plan.Matrices...) {
		if f.cells[cell].skipped && cell.OnLimit == matrix.OnLimitAbort && (!resumed || !folder.IsDone(i, cell.Repeats)) {
			return nil, abortError(cell, f.Rows[i].Note)
		}
	}
	if info.Workers = f.Workers; resumed {
		err = checkWorkers(folder, len(f.Workers))
	} else {
		folder, err = createFolder(options.Out, info, stored)
	}
	if err != nil {
		return nil, err
	}
	r := &run{plan: c.plan, forecast: f, recorder: newRecorder(c.plan, folder, options.Warn)}
	r.progress = &progressTracker{report: options.Progress, forecast: f}
	r.measurer = newMeasurer(c, f, r.progress, r.recorder.warn)
	if resumed {
		r.measurer.lastLoad = time.Now() // The run may have been cut off just now.
		if damage := folder.Damage(); damage != "" {
			r.recorder.warn(damage + " What is missing is measured again.")
		}
	}
	for _, warning := range f.Warnings {
		r.recorder.warn(warning)
	}
	return r, nil
}

func abortError(c *matrix.Cell, note string) error {
	return fmt.Errorf("on_limit is \"abort\", and a cell does not fit: %s: %s", c.ID, note)
}

// hasWork reports whether any scheduler has a step left.
func (s schedule) hasWork(j journal) bool {
	for _, scheduler := range s.schedulers {
		for range scheduler.steps(j) {
			return true
		}
	}
	return false
}

func (r *run) measureAll(ctx context.Context, schedules []schedule) error {
	// Later schedulers go by what the first ones find, so their steps are not known yet.
	for _, s := range schedules {
		r.progress.expect(s.schedulers[0].expected(r.recorder))
	}
	for _, s := range schedules {
		if !s.hasWork(r.recorder) {
			continue
		}
		r.progress.announce(&s.Cells[0])
		if err := r.measurer.inMatrix(ctx, s.Matrix, func() error { return r.runSteps(ctx, s) }); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) runSteps(ctx context.Context, s schedule) error {
	showStandings := func() {
		if s.auto != nil {
			r.progress.stand(s.auto.standings(r.recorder))
		} else if s.tuning != nil {
			progress, record := s.tuning.standing(r.recorder)
			r.recorder.noteTuning(record)
			r.progress.tune(&progress, s.tuning.budget-s.tuning.spent(r.recorder))
		}
	}
	showStandings()
	defer r.progress.stand(nil, 0)
	defer r.progress.tune(nil, 0)
	r.recorder.startClock()
	for i, scheduler := range s.schedulers {
		if i > 0 {
			r.progress.expect(scheduler.expected(r.recorder))
		}
		for step := range scheduler.steps(r.recorder) {
			r.progress.begin(step)
			if err := r.runStep(ctx, step); err != nil {
				return err
			}
			showStandings()
		}
	}
	return nil
}

func (r *run) runStep(ctx context.Context, s step) error {
	record := func(found reading) error {
		s := s
		s.cell = found.cell
		row, err := r.recorder.record(s, found)
		if row == nil {
			if probes := r.recorder.probes(s); err == nil && len(probes) > 0 {
				r.progress.probed(s, &probes[len(probes)-1])
			}
			return err
		}
		if s.cell.Repeats > 1 || s.cell.AutoRepeats {
			*row = found.Row(s.cell)
		}
		r.progress.begin(s)
		r.progress.end(row)
		aborts := found.Skipped && s.cell.OnLimit == matrix.OnLimitAbort
		if r.unfinished = r.unfinished || found.Retry || aborts; aborts {
			return abortError(s.cell, row.Note)
		}
		return err
	}
	if s.answer != nil {
		return record(reading{Measurement: s.answer, cell: s.cell})
	}
	return r.measurer.measure(ctx, s, sink{record, func(c *matrix.Cell, windows []measure.Window) error {
		return r.recorder.recordWindows(step{cell: c, round: s.round}, windows)
	}})
}

// complete measures what is left, and saves the run however far it came.
func (r *run) complete(ctx context.Context) (*matrix.Result, error) {
	folder, schedules := r.recorder.folder, newSchedules(r.plan, r.measurer.options, r.recorder.folder.Started)
	defer folder.Close()
	defer r.measurer.hooks.Close()
	err := r.measureAll(ctx, schedules)
	// A folder with nothing in it would only stand in the way of the corrected run.
	if err != nil && ctx.Err() == nil && r.measurer.lastLoad.IsZero() && folder.DiscardIfEmpty() {
		return nil, err
	}
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	// A last hook that fails leaves nothing to resume.
	if !r.unfinished && !slices.ContainsFunc(schedules, func(s schedule) bool { return s.hasWork(r.recorder) }) {
		folder.Finished = time.Now().UTC().Truncate(time.Millisecond)
		r.noteShortfalls(schedules)
	}
	folder.OtherCPUPct = r.otherCPUPct()
	patchErr := r.concludeTunings(schedules)
	if patchErr != nil {
		folder.Finished = time.Time{}
	}
	saveErr := save(folder, r.recorder.warn)
	return folder.Result(), cmp.Or(err, patchErr, saveErr)
}

// otherCPUPct goes by the journal, so that it covers all parts of a resumed run.
func (r *run) otherCPUPct() *float64 {
	var all []*measure.Measurement
	for i := range r.recorder.folder.Plan.Cells {
		all = append(all, r.recorder.folder.Rounds(i).InOrder()...)
	}
	return measure.OtherCPUPct(all)
}

// concludeTunings records the answer of each tuning that is over, and writes their patch.
func (r *run) concludeTunings(schedules []schedule) error {
	var patches []string
	for _, s := range schedules {
		if s.tuning == nil {
			continue
		}
		if err := s.tuning.firstError; err != nil {
			r.recorder.warn(human.Sentence(err.Error()))
		}
		if _, interrupted := s.tuning.catchUp(r.recorder); interrupted || s.hasWork(r.recorder) {
			_, record := s.tuning.standing(r.recorder)
			r.recorder.noteTuning(record)
			continue
		}
		record, patch := s.tuning.conclude(r.recorder, r.plan)
		if r.recorder.noteTuning(record); patch != "" {
			patches = append(patches, patch)
		}
	}
	if len(patches) == 0 {
		return nil
	}
	return r.recorder.folder.WriteFile(store.PatchFile, []byte(strings.Join(patches, "")))
}

// noteShortfalls says which comparisons got no verdict, and what that would take.
func (r *run) noteShortfalls(schedules []schedule) {
	for _, s := range schedules {
		if s.auto == nil {
			continue
		}
		open, needed := s.auto.shortfall(r.recorder)
		if open == 0 {
			continue
		}
		text := fmt.Sprintf("The budget of %s for matrix %q ran out with %s open.", human.Duration(s.auto.budget), s.Name, human.Plural(open, "comparison"))
		if s.auto.left(r.recorder) > s.auto.budget/2 {
			text = fmt.Sprintf("Matrix %q has %s open after %d rounds, which is the most. Make its cells longer.", s.Name, human.Plural(open, "comparison"), compare.MaxAutoRounds)
		} else if needed > 0 {
			r.recorder.folder.TimeNeeded = sum(r.recorder.folder.TimeNeeded, needed)
			text += fmt.Sprintf(" An answer would take about %s more: raise budget, or use --budget.", human.Duration(needed.Round(time.Second)+time.Second))
		}
		r.recorder.warn(text)
	}
}
