package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	"benchmatrix/internal/human"
	"benchmatrix/internal/resultcsv"
	"benchmatrix/internal/textfile"
	"benchmatrix/matrix"
)

// Reader reads results. It never writes, and takes no lock.
type Reader struct {
	// NoDetails leaves out what only the journal has.
	NoDetails bool
	// Warn, if set, is told what was left out or could not be checked.
	Warn func(string)
}

// IsRun reports whether path stands for one result: a file, or a run folder, finished or
// not. A folder of runs does not.
func IsRun(path string) bool {
	info, err := os.Stat(path)
	return err == nil && (!info.IsDir() || isRunFolder(path))
}

func isRunFolder(dir string) bool { return exists(dir, RunFile) || exists(dir, CSVFile) }

func exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

// maxPipeBytes is the limit for a pipe, whose size shows only once it is in memory.
const maxPipeBytes = 100_000_000

func (r Reader) warn(format string, args ...any) {
	if r.Warn != nil {
		r.Warn(human.OneLine(fmt.Sprintf(format, args...)))
	}
}

// Read reads a run folder or a CSV file.
func (r Reader) Read(path string) (*matrix.Result, error) {
	info, err := os.Stat(path)
	switch name := filepath.Base(path); {
	case err != nil:
		return nil, pathError(path, err)
	case !info.IsDir() && slices.Contains([]string{RunFile, JournalFile, MarkdownFile, HTMLFile}, name) && isRunFolder(filepath.Dir(path)):
		return nil, fmt.Errorf("%s is only a part of a result: give its folder, %s", path, filepath.Dir(path))
	case info.Mode()&fs.ModeNamedPipe != 0:
		// As in: diff <(git show HEAD:results.csv) results.csv
		data, err := textfile.ReadFile(path, maxPipeBytes)
		if err != nil {
			return nil, err
		}
		return r.parseCSV(path, bytes.NewReader(data))
	case !info.IsDir():
		return r.readCSV(path)
	case !isRunFolder(path):
		return nil, notARun(path)
	}
	run, err := readRegularRecord(path)
	if err != nil {
		return nil, err
	}
	return r.readFolder(path, run)
}

// readFolder reads a run folder, given its run.json or nil. The journal replaces a table
// that is missing or may be behind it.
func (r Reader) readFolder(dir string, run *record) (*matrix.Result, error) {
	hasJournal := run != nil && exists(dir, JournalFile)
	if run != nil && run.Finished.IsZero() {
		r.warn("%s is unfinished: it is still running, or \"run --resume\" can continue it.", dir)
	}
	if run != nil && (!exists(dir, CSVFile) || hasJournal && run.Finished.IsZero()) {
		return r.rebuild(dir, run)
	}
	result, err := r.readCSV(filepath.Join(dir, CSVFile))
	if err != nil {
		if hasJournal {
			err = fmt.Errorf("%w\nMove that file away, and the table is rebuilt from %s", err, JournalFile)
		}
		return nil, err
	}
	if result.Path = dir; run == nil {
		return result, nil
	}
	info := run.RunInfo
	result.Run = &info
	countConfirmRepeats(result.Rows, &run.Plan)
	if planned := len(run.Plan.Cells); len(result.Rows) < planned {
		r.warn("%s has %d of the run's %d cells: it was edited or is cut off.", filepath.Join(dir, CSVFile), len(result.Rows), planned)
	}
	if !r.NoDetails && hasJournal {
		r.addDetails(result, run)
	} else if !r.NoDetails {
		r.warn("%s has no %s, as after \"run --keep\": only the columns of %s are left, with no details.", dir, JournalFile, CSVFile)
	}
	return result, nil
}

// NeedsJournal reports whether Read would use the journal of a run folder.
func (r Reader) NeedsJournal(dir string) bool {
	run, _ := readRegularRecord(dir) // Read reports any error.
	return run != nil && (!r.NoDetails || run.Finished.IsZero() || !exists(dir, CSVFile))
}

// addDetails gives the rows of a table the details that the journal has for them.
func (r Reader) addDetails(result *matrix.Result, run *record) {
	journalled, err := r.rebuild(result.Path, run)
	if err != nil {
		r.warn("The details are left out: %v", err)
		return
	}
	details := map[string]*matrix.Detail{}
	for i := range journalled.Rows {
		details[journalled.Rows[i].Key()] = journalled.Rows[i].Detail
	}
	for i := range result.Rows {
		result.Rows[i].Detail = details[result.Rows[i].Key()]
	}
}

// rebuild makes the table from run.json and the journal.
func (r Reader) rebuild(dir string, run *record) (*matrix.Result, error) {
	journal, err := newJournal(&run.Plan)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(dir, RunFile), err)
	}
	path := filepath.Join(dir, JournalFile)
	file, err := openRegular(path, math.MaxInt64) // It is read line by line.
	switch {
	case err == nil:
		defer file.Close()
		if _, err := journal.replay(file); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	if damage := journal.damage(); damage != "" {
		r.warn("%s: %s", dir, damage)
	}
	info := run.RunInfo
	result := &matrix.Result{Path: dir, Run: &info, Axes: run.Plan.Axes, Rows: journal.table(!r.NoDetails)}
	if len(result.Rows) == 0 || !run.Finished.IsZero() && result.Count(matrix.StatusPending) == len(result.Rows) {
		return nil, fmt.Errorf("%s has lost its results: it has no %s, and no measurement in a %s", dir, CSVFile, JournalFile)
	}
	return result, nil
}

func (r Reader) readCSV(path string) (*matrix.Result, error) {
	file, err := openRegular(path, resultcsv.MaxBytes)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return r.parseCSV(path, file)
}

func (r Reader) parseCSV(path string, text io.Reader) (*matrix.Result, error) {
	table, err := resultcsv.Read(text)
	if err != nil {
		return nil, pathError(path, err)
	}
	for _, warning := range table.Warnings {
		r.warn("%s: %s", path, warning)
	}
	return &matrix.Result{Path: path, Axes: table.Axes, Rows: table.Rows}, nil
}

// readRegularRecord is readRecord for a folder that may hold anything.
func readRegularRecord(dir string) (*record, error) {
	if !exists(dir, RunFile) {
		return nil, nil
	}
	if err := checkRegular(filepath.Join(dir, RunFile), resultcsv.MaxBytes); err != nil {
		return nil, err
	}
	return readRecord(dir)
}

func openRegular(path string, maxBytes int64) (*os.File, error) {
	if err := checkRegular(path, maxBytes); err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	return file, pathError(path, err)
}

// checkRegular refuses a file that is too large, and pipes and devices, which may
// block or never end.
func checkRegular(path string, maxBytes int64) error {
	switch info, err := os.Stat(path); {
	case err != nil:
		return pathError(path, err)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file", path)
	case info.Size() > maxBytes:
		return fmt.Errorf("%s has %s, and a result file may have at most %s", path, human.Bytes(info.Size()), human.Bytes(maxBytes))
	}
	return nil
}

// pathError names the path once, and leaves out the system call.
func pathError(path string, err error) error {
	if err == nil {
		return nil
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}
