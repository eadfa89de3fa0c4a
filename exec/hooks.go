package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// cleanupTime is what a hook still gets once the run is interrupted.
const cleanupTime = 5 * time.Second

var errCleanupTime = fmt.Errorf("it gets %s after an interrupt", human.Duration(cleanupTime))

// hook is a command with the name of its attribute.
type hook struct {
	name    string
	command matrix.Command
	// dir is where it runs, if not in the matrix file's folder.
	dir string
}

// between runs work between two hooks. If the first succeeded, the second runs
// whatever became of the work, also after an interrupt.
func (m *measurer) between(ctx context.Context, before, after hook, work func() error) error {
	if err := m.runHook(ctx, before); err != nil {
		return err
	}
	err := work()
	cleanup, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	defer context.AfterFunc(ctx, func() { time.AfterFunc(cleanupTime, func() { cancel(errCleanupTime) }) })()
	afterErr := m.warnIfInterrupted(ctx, m.runHook(cleanup, after))
	return cmp.Or(errors.Join(err, afterErr), ctx.Err())
}

// warnIfInterrupted tells of a clean-up that failed, where the run's own error will be the interrupt.
func (m *measurer) warnIfInterrupted(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		m.warn(human.Sentence(err.Error()))
	}
	return err
}

func (m *measurer) runHook(ctx context.Context, h hook) error {
	if len(h.command) == 0 {
		return nil
	}
	m.progress.waiting(h.name + " hook")
	m.hooks.WorkDir = cmp.Or(h.dir, m.workDir)
	return m.hooks.Run(ctx, h.name, h.command)
}
