// Package exec runs a plan: its rounds, limit checks, cooldowns, hooks and
// searches. Each measurement is journalled in a run folder as it ends.
package exec

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"time"

	"benchmatrix/internal/fleet"
	"benchmatrix/internal/host"
	"benchmatrix/internal/load"
	"benchmatrix/internal/sender"
	"benchmatrix/internal/server"
	"benchmatrix/internal/store"
	"benchmatrix/matrix"
)

// Options says where a run is kept and who hears of it. The zero value is a
// silent run into results/<file stem>/<UTC time> under the working directory.
type Options struct {
	// Out is the run folder itself. It must not hold a result, unless Resume is set.
	Out   string
	Label string
	// Resume continues the unfinished run in Out, or else the newest one.
	Resume bool
	// Lock is a file to lock besides the matrix file, to keep out runs of other files.
	Lock string

	// Hub is the URL of a NATS server whose workers send the load, and Credentials
	// the paths of PEM or .creds files for it. Workers is their number, or 0 for all.
	Hub         string
	Credentials []string
	Workers     int

	// Progress and Warn may be nil. They are never called at the same time.
	Progress func(matrix.Progress)
	Warn     func(text string)
}

// ErrInput is what an error matches, by errors.Is, if the plan or the options
// are at fault. No load was sent.
var ErrInput = errors.New("bad input")

type inputError struct{ error }

func (e inputError) Unwrap() []error { return []error{e.error, ErrInput} }

// redactedError is its cause, with the plan's secrets left out of the text.
type redactedError struct {
	text  string
	cause error
}

func (e redactedError) Error() string { return e.text }
func (e redactedError) Unwrap() error { return e.cause }

func redactError(plan *matrix.Plan, err error) error {
	if err == nil || plan.Redact(err.Error()) == err.Error() {
		return err
	}
	return redactedError{plan.Redact(err.Error()), err}
}

// Run measures the plan. Failed and skipped cells are part of the result, and
// no error. If ctx ends or the run cannot go on, the error comes with the result
// so far, which is saved and can be resumed; that is nil if nothing had started.
//
// Run raises the process's soft limit on open files, and on Linux GOMAXPROCS by one.
func Run(ctx context.Context, plan *matrix.Plan, options Options) (*matrix.Result, error) {
	result, err := run(ctx, plan, options)
	return result, redactError(plan, err)
}

func run(ctx context.Context, plan *matrix.Plan, options Options) (*matrix.Result, error) {
	r, err := newRunner(plan, options)
	if err != nil {
		return nil, err
	}
	lock, err := store.Acquire(plan.File, options.Lock)
	if err != nil {
		return nil, err
	}
	defer lock.Release()
	defer r.close()
	if err := r.prepare(ctx); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	err = r.measureAll(ctx)
	// A folder with nothing in it would only stand in the way of the corrected run.
	if err != nil && ctx.Err() == nil && r.lastLoad.IsZero() && r.folder.DiscardIfEmpty() {
		return nil, err
	}
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	// A last hook that fails leaves nothing to resume.
	if r.measuredAll() {
		r.folder.Finished = time.Now().UTC().Truncate(time.Millisecond)
	}
	if saveErr := r.folder.Save(); saveErr != nil {
		r.folder.Finished = time.Time{}
		return r.folder.Result(), cmp.Or(err, saveErr)
	}
	if r.folder.Whole() {
		if err := r.folder.LinkLatest(); err != nil {
			r.warn("The latest link was not updated: " + err.Error() + ".")
		}
	}
	return r.folder.Result(), err
}

// Forecast says what Run would do with the plan on this machine. It sends no
// load, starts nothing and runs no hook.
func Forecast(ctx context.Context, plan *matrix.Plan, options Options) (*matrix.Forecast, error) {
	r, err := newRunner(plan, options)
	if err != nil {
		return nil, redactError(plan, err)
	}
	defer r.close()
	if err := r.useWorkers(ctx, fleet.Survey); err != nil {
		return nil, redactError(plan, err)
	}
	forecast, err := r.forecast(ctx)
	if err != nil {
		return nil, redactError(plan, err)
	}
	forecast.Warnings = append(forecast.Warnings, confirmationNotices(r.cells)...)
	return forecast, nil
}

func newRunner(plan *matrix.Plan, options Options) (*runner, error) {
	host.RaiseOpenFiles()
	workDir, err := filepath.Abs(filepath.Dir(plan.File))
	if err != nil {
		return nil, err
	}
	r := &runner{plan: plan, options: options, workDir: workDir, local: sender.Local{Engine: load.Default()}}
	r.sender, r.hooks = &r.local, server.Hooks{WorkDir: workDir, Redact: plan.Redact}
	for m := range plan.Matrices {
		for c := range plan.Matrices[m].Cells {
			r.cells = append(r.cells, &cell{Cell: &plan.Matrices[m].Cells[c], index: len(r.cells), matrix: &plan.Matrices[m]})
		}
	}
	if len(r.cells) == 0 {
		return nil, inputError{errors.New("the plan has no cell")}
	}
	if err := checkServers(r.cells); err != nil {
		return nil, inputError{err}
	}
	if r.builtIn.files, err = builtInFiles(plan, r.cells); err != nil {
		return nil, inputError{err}
	}
	return r, nil
}
