package store

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"sync"

	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// CompleteRuns reads the whole runs in dir, in name order and without details.
// A run that cannot be read is left out with a warning.
func CompleteRuns(dir string) (runs []*matrix.Result, warnings []string, err error) {
	folders, err := runFolders(dir)
	if err != nil {
		return nil, nil, err
	}
	results, heard := make([]*matrix.Result, len(folders)), make([][]string, len(folders))
	workers := runtime.GOMAXPROCS(0)
	var group sync.WaitGroup
	for worker := range workers {
		group.Go(func() {
			for i := worker; i < len(folders); i += workers {
				results[i] = Reader{Warn: func(text string) { heard[i] = append(heard[i], text) }}.readWhole(folders[i])
			}
		})
	}
	group.Wait()
	runs = slices.DeleteFunc(results, func(run *matrix.Result) bool { return run == nil })
	return withoutCopyOfLatest(runs), slices.Concat(heard...), nil
}

// readWhole returns nil for a run that is not whole.
func (r Reader) readWhole(dir string) *matrix.Result {
	run, err := readRegularRecord(dir)
	if run != nil && !run.Whole() {
		return nil
	}
	var result *matrix.Result
	if err == nil {
		result, err = r.readFolder(dir, run, false)
	}
	if err != nil {
		r.warn("The run %s is left out: %v", filepath.Base(dir), err)
	}
	return result
}

// withoutCopyOfLatest drops the folder that a copy or an archive has made of the link.
func withoutCopyOfLatest(runs []*matrix.Result) []*matrix.Result {
	at := slices.IndexFunc(runs, func(run *matrix.Result) bool { return filepath.Base(run.Path) == latestLink })
	if at >= 0 && slices.ContainsFunc(runs, func(run *matrix.Result) bool { return run != runs[at] && reflect.DeepEqual(run.Rows, runs[at].Rows) }) {
		return slices.Delete(runs, at, at+1)
	}
	return runs
}

// runFolders lists the runs in dir, and those that cannot be looked into. A link
// counts only if it leads to a run which is not listed otherwise.
func runFolders(dir string) ([]string, error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a file, not a folder of runs", dir)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, pathError(dir, err)
	}
	slices.SortStableFunc(entries, func(a, b fs.DirEntry) int { return cmp.Compare(a.Type()&fs.ModeSymlink, b.Type()&fs.ModeSymlink) })
	var folders []string
	seen := map[string]bool{}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if _, err := os.Lstat(filepath.Join(path, RunFile)); !os.IsPermission(err) && !isRunFolder(path) {
			continue
		}
		if real := realPath(path); !seen[real] {
			seen[real] = true
			folders = append(folders, path)
		}
	}
	slices.Sort(folders)
	return folders, nil
}

func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return path
}

// LatestBelow returns a latest link in one of dir's folders, or "" if there is none.
func LatestBelow(dir string) string {
	entries, _ := os.ReadDir(dir) // It only serves a suggestion.
	for _, entry := range entries {
		if latest := filepath.Join(dir, entry.Name(), latestLink); isRunFolder(latest) {
			return latest
		}
	}
	return ""
}

// notARun says what a folder is, and which run may have been meant.
func notARun(dir string) error {
	folders, err := runFolders(dir)
	if err != nil {
		return err
	}
	if len(folders) == 0 {
		if latest := LatestBelow(dir); latest != "" {
			return fmt.Errorf("%s holds folders of runs: name one run, such as %s", dir, latest)
		}
		return fmt.Errorf("%s holds no result: it has neither %s nor %s", dir, CSVFile, RunFile)
	}
	example := filepath.Join(dir, latestLink)
	if !isRunFolder(example) {
		example = folders[len(folders)-1] + ` (it has no "latest" link to a whole run)`
	}
	return fmt.Errorf("%s is a folder of %s: name one, such as %s", dir, human.Plural(len(folders), "run"), example)
}
