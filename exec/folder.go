package exec

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"benchmatrix/internal/human"
	"benchmatrix/internal/store"
	"benchmatrix/matrix"
)

// findFolder reopens the run to resume, or else checks that a new one has room.
func (r *runner) findFolder(info *matrix.RunInfo, plan *store.Plan) error {
	dir := r.options.Out
	if !r.options.Resume {
		if dir == "" {
			return nil
		}
		if info, err := os.Stat(dir); err == nil && !info.IsDir() {
			return inputError{fmt.Errorf("%s is not a folder, and a run needs one", dir)}
		}
		if err := store.CheckFree(dir); err != nil {
			return inputError{fmt.Errorf("%w. Name another folder, or continue an unfinished run with --resume", err)}
		}
		return nil
	}
	var err error
	if dir == "" {
		dir, err = store.NewestUnfinished(store.Home(r.plan.File))
	}
	if err == nil {
		r.folder, err = store.Reopen(dir)
	}
	switch {
	case errors.Is(err, store.ErrLocked):
		return err
	case err != nil:
		return inputError{fmt.Errorf("nothing to resume: %w", err)}
	case !r.folder.Finished.IsZero():
		return inputError{fmt.Errorf("nothing to resume: the run in %s has finished", dir)}
	}
	changes, err := r.folder.Changes(info, plan)
	if err == nil && len(changes) > 0 {
		const listed = 10
		if len(changes) > listed+1 {
			changes = append(changes[:listed], fmt.Sprintf("and %d more changes", len(changes)-listed))
		}
		err = fmt.Errorf("cannot resume %s, because the plan has changed:\n  %s\nUndo that, or start a new run without --resume",
			dir, strings.Join(changes, "\n  "))
	}
	if err != nil {
		return inputError{err}
	}
	return nil
}

// checkSenders refuses to mix the figures of different numbers of machines in one table.
func (r *runner) checkSenders(info *matrix.RunInfo) error {
	if before, now := len(r.folder.Workers), len(info.Workers); before != now {
		return inputError{fmt.Errorf("cannot resume %s: it was measured with %s, and now there would be %d", r.folder.Dir, human.Plural(before, "worker"), now)}
	}
	return nil
}

func (r *runner) createFolder(info matrix.RunInfo, plan store.Plan) (err error) {
	dir := r.options.Out
	if dir == "" {
		dir = store.NewDir(store.Home(r.plan.File), info.Label, info.Started)
	}
	if r.folder, err = store.Create(dir, info, plan); errors.Is(err, store.ErrHoldsRun) {
		return inputError{err}
	} else if err != nil {
		return fmt.Errorf("cannot make the run folder: %w", err)
	}
	return nil
}
