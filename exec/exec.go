// Package exec runs plans, and reads their results back.
//
// The built-in server and the supervisors of managed servers and hooks are the
// calling program itself, started again with an environment variable that an init
// function acts on. Such a child never reaches the program's main function, but it
// may run the init functions of its other packages.
package exec

import (
	"cmp"
	"context"
	"errors"
	"time"

	"benchmatrix/internal/fleet"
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
	// Keep, if above 0, prunes the runs beside this one once it has finished: all but the
	// newest Keep, counting this one, lose their journal and reports. The runs of Baseline,
	// which has no other effect here, and those that are unfinished or in use stay whole.
	Keep     int
	Baseline Baseline

	// Budget, if set, replaces that of each matrix with repeats = "auto" or a tune block.
	// ThresholdPct is the change that such a matrix has to tell from none, as in DiffOptions.
	Budget       time.Duration
	ThresholdPct *float64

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
	if err == nil || plan.RedactInput(err.Error()) == err.Error() {
		return err
	}
	return redactedError{plan.RedactInput(err.Error()), err}
}

// Run measures the plan. Failed and skipped cells are part of the result, and
// no error. If ctx ends or the run cannot go on, the error comes with the result
// so far, which is saved and can be resumed; that is nil if nothing had started.
//
// Run raises the process's soft limit on open files, and on Linux GOMAXPROCS by one.
func Run(ctx context.Context, plan *matrix.Plan, options Options) (*matrix.Result, error) {
	result, err := runPlan(ctx, plan, options)
	return result, redactError(plan, err)
}

func runPlan(ctx context.Context, plan *matrix.Plan, options Options) (*matrix.Result, error) {
	if options.Keep < 0 {
		return nil, inputError{errors.New("the number of runs to keep is negative")}
	}
	c, err := newClient(plan, options)
	if err != nil {
		return nil, err
	}
	lock, err := store.Acquire(plan.File, options.Lock)
	if err != nil {
		return nil, err
	}
	defer lock.Release()
	defer c.close()
	r, err := prepare(ctx, c, options)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	result, err := r.complete(ctx)
	if options.Keep > 0 && result != nil && !result.Run.Finished.IsZero() {
		pruneBeside(result.Path, options)
	}
	return result, err
}

// Forecast says what Run would do with the plan on this machine. It sends no
// load, starts nothing and runs no hook.
func Forecast(ctx context.Context, plan *matrix.Plan, options Options) (*matrix.Forecast, error) {
	c, err := newClient(plan, options)
	if err != nil {
		return nil, redactError(plan, err)
	}
	defer c.close()
	if err := c.useWorkers(ctx, options, fleet.Survey); err != nil {
		return nil, redactError(plan, err)
	}
	f, err := newForecast(ctx, c)
	if err != nil {
		return nil, redactError(plan, err)
	}
	f.Warnings = append(f.Warnings, confirmationNotices(plan)...)
	return &f.Forecast, nil
}
