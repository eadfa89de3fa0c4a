package exec

import (
	"context"
	"errors"
	"fmt"
	"time"

	"benchmatrix/matrix"
)

// cleanupTime is what a hook still gets once the run is interrupted.
const cleanupTime = 5 * time.Second

// hook is a command with the name of its attribute.
type hook struct {
	name    string
	command matrix.Command
}

// between runs work between two hooks. If the first succeeded, the second runs
// whatever became of the work, also after an interrupt.
func (r *runner) between(ctx context.Context, before, after hook, work func() error) error {
	if err := r.runHook(ctx, before); err != nil {
		return err
	}
	err := work()
	cleanup, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(cleanupTime, cancel) })()
	afterErr := r.runHook(cleanup, after)
	if afterErr != nil && ctx.Err() != nil {
		// The run's own error will be the interrupt.
		r.warn(sentence(afterErr.Error()))
	}
	return errors.Join(err, afterErr)
}

func (r *runner) runHook(ctx context.Context, h hook) error {
	if len(h.command) == 0 {
		return nil
	}
	r.meter.waiting(h.name + " hook")
	if err := r.hooks.Run(ctx, h.command); err != nil {
		return fmt.Errorf("the %s hook %w", h.name, err)
	}
	return nil
}
