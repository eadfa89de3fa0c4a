package exec

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/human"
	"benchmatrix/internal/measure"
	"benchmatrix/internal/store"
	"benchmatrix/internal/version"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

// openToResume reopens the run to resume. For a new run it checks that the folder is free, and returns nil.
func openToResume(plan *matrix.Plan, options Options, info *matrix.RunInfo, stored *store.Plan) (*store.Folder, error) {
	dir := options.Out
	if !options.Resume {
		return nil, checkFree(dir)
	}
	var folder *store.Folder
	var err error
	if dir == "" {
		dir, err = store.NewestUnfinished(store.Home(plan.File))
	}
	if err == nil {
		folder, err = store.Reopen(dir)
	}
	if errors.Is(err, store.ErrLocked) {
		return nil, err
	} else if err != nil {
		return nil, inputError{fmt.Errorf("nothing to resume: %w", err)}
	}
	if err := checkResumable(folder, plan, info, stored); err != nil {
		folder.Close()
		return nil, inputError{err}
	}
	return folder, nil
}

func checkFree(dir string) error {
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

func checkResumable(folder *store.Folder, plan *matrix.Plan, info *matrix.RunInfo, stored *store.Plan) error {
	if !folder.Finished.IsZero() {
		return fmt.Errorf("nothing to resume: the run in %s has finished", folder.Dir)
	}
	changes, err := folder.Changes(info, stored)
	if len(changes) == 0 {
		return err
	}
	// Release 1 hid the value of every header, but not one from env() in a URL or a server's file.
	for _, hide := range []func(string) string{redactAsRelease1(plan), strings.Clone} {
		asRelease1, _ := describer{hide: hide}.plan(plan)
		if changes, err := folder.Changes(info, &asRelease1); err == nil && len(changes) == 0 {
			return nil
		}
	}
	const listed = 10
	if len(changes) > listed+1 {
		changes = append(changes[:listed], fmt.Sprintf("and %d more changes", len(changes)-listed))
	}
	return fmt.Errorf("cannot resume %s, because the plan has changed:\n  %s\nUndo that, or start a new run without --resume",
		folder.Dir, strings.Join(changes, "\n  "))
}

// checkWorkers refuses to mix the figures of different numbers of machines in one table.
func checkWorkers(folder *store.Folder, now int) error {
	if before := len(folder.Workers); before != now {
		return inputError{fmt.Errorf("cannot resume %s: it was measured with %s, and now there would be %d", folder.Dir, human.Plural(before, "worker"), now)}
	}
	return nil
}

func createFolder(dir string, info matrix.RunInfo, stored store.Plan) (*store.Folder, error) {
	if dir == "" {
		dir = store.NewDir(store.Home(info.File), info.Label, info.Started)
	}
	folder, err := store.Create(dir, info, stored)
	if errors.Is(err, store.ErrHoldsRun) {
		return nil, inputError{fmt.Errorf("%w. Name another folder", err)}
	} else if err != nil {
		return nil, fmt.Errorf("cannot make the run folder: %w", err)
	}
	return folder, nil
}

// save writes the reports and then run.json, so that a run which says that it has finished has its reports.
func save(folder *store.Folder, warn func(string)) error {
	result := folder.Result()
	write := func(name string, format output.Format) error {
		var text bytes.Buffer
		if err := output.WriteReport(&text, result, format); err != nil {
			return err
		}
		return folder.WriteFile(name, text.Bytes())
	}
	err := cmp.Or(write(store.CSVFile, output.FormatCSV), write(store.MarkdownFile, output.FormatMarkdown), write(store.HTMLFile, output.FormatHTML))
	if err == nil {
		err = folder.SaveInfo()
	}
	if err != nil {
		folder.Finished = time.Time{}
		return err
	}
	if folder.Whole() {
		if err := folder.LinkLatest(); err != nil {
			warn("The latest link was not updated: " + err.Error() + ".")
		}
	}
	return nil
}

// Save writes rows that were measured elsewhere, such as by another tool, as a
// finished run in options.Out, and returns it. Without Out the run goes to
// results/<stem of result.Path>/<UTC time>. Of the other options, Label and Warn apply.
func Save(result *matrix.Result, options Options) (*matrix.Result, error) {
	var info matrix.RunInfo
	if result.Run != nil {
		info = *result.Run
	}
	info.ToolVersion, info.Label = version.String(), cmp.Or(options.Label, info.Label)
	info.Started, info.Finished = time.Now().UTC().Truncate(time.Millisecond), time.Time{}
	stored, entries := store.Plan{Axes: result.Axes}, make([]store.Entry, len(result.Rows))
	for i, row := range result.Rows {
		row.Status = compare.StatusOf(&row)
		stored.Cells = append(stored.Cells, store.PlannedCell{Identity: store.IdentityColumns(row.Identity, result.Axes)})
		entries[i] = store.Entry{Cell: i, Round: 1, Measurement: &measure.Measurement{}, Outcome: store.OutcomeColumns(row.Outcome)}
	}
	if len(entries) == 0 {
		return nil, inputError{errors.New("the result has no cell")}
	}
	folder, err := createFolder(cmp.Or(options.Out, store.NewDir(store.Home(result.Path), info.Label, info.Started)), info, stored)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	if err = folder.Append(entries...); err == nil {
		folder.Finished = folder.Started
		err = save(folder, func(text string) {
			if options.Warn != nil {
				options.Warn(text)
			}
		})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write the run folder: %w", err)
	}
	return folder.Result(), nil
}
