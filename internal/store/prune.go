package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// editMargin is how much newer than run.json a report may be and still be the run's
// own. A run writes run.json last, but a copy of its folder goes in any order.
const editMargin = time.Minute

// Prune removes the journal and the reports of the finished runs in home, but for the
// newest keep of them and the spared folders. It goes on after an error, and returns all.
func Prune(home string, keep int, spared []string) (errs []error) {
	entries, err := os.ReadDir(home)
	if err != nil {
		return []error{pathError(home, err)}
	}
	type finishedRun struct {
		dir     string
		started time.Time
		cells   int
	}
	var runs []finishedRun
	for _, entry := range entries {
		dir := filepath.Join(home, entry.Name())
		if !entry.IsDir() || regularFile(dir, RunFile) == nil {
			continue
		}
		// A run.json that cannot be read may be another program's.
		if run, _ := readRegularRecord(dir); run != nil && !run.Finished.IsZero() {
			runs = append(runs, finishedRun{dir, run.Started, len(run.Plan.Cells)})
		}
	}
	// Names that were given with --out need not be in order.
	slices.SortStableFunc(runs, func(a, b finishedRun) int { return a.started.Compare(b.started) })
	for _, run := range runs[:max(len(runs)-keep, 0)] {
		if real := RealPath(run.dir); slices.ContainsFunc(spared, func(dir string) bool { return RealPath(dir) == real }) {
			continue
		}
		if err := pruneRun(run.dir, run.cells); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

// regularFile returns nil for a link, and for anything else that no run writes.
func regularFile(dir, name string) fs.FileInfo {
	if info, err := os.Lstat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() {
		return info
	}
	return nil
}

func pruneRun(dir string, cells int) error {
	record := regularFile(dir, RunFile)
	own := slices.DeleteFunc([]string{MarkdownFile, HTMLFile, JournalFile}, func(name string) bool {
		file := regularFile(dir, name)
		return record == nil || file == nil || name != JournalFile && file.ModTime().Sub(record.ModTime()) > editMargin
	})
	if len(own) == 0 {
		return nil
	}
	if slices.Contains(own, JournalFile) {
		// As in openFolder, a file system without locks gives an error.
		lock := flock.New(filepath.Join(dir, JournalFile), flock.SetFlag(os.O_RDONLY|syscall.O_NOFOLLOW))
		defer lock.Close()
		if locked, err := lock.TryLock(); !locked && err == nil {
			return nil
		}
	}
	// Without a whole table, the journal is all that is left of the run.
	if table, err := (Reader{}).readCSV(filepath.Join(dir, CSVFile)); err != nil || len(table.Rows) < cells {
		return fmt.Errorf("%s lacks a whole %s", dir, CSVFile)
	}
	for _, name := range own {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return pathError(filepath.Join(dir, name), err)
		}
	}
	return nil
}
