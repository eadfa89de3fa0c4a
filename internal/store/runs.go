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

	"golang.org/x/sync/errgroup"

	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// WholeRuns reads the runs in dir that finished and had no filter, in the order of
// their names. One that cannot be read is left out with a warning.
func (r Reader) WholeRuns(dir string) ([]*matrix.Result, error) {
	folders, err := runFolders(dir)
	if err != nil {
		return nil, err
	}
	runs, warnings := make([]*matrix.Result, len(folders)), make([][]string, len(folders))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, folder := range folders {
		group.Go(func() error {
			runs[i] = Reader{NoDetails: r.NoDetails, Warn: func(text string) { warnings[i] = append(warnings[i], text) }}.readWhole(folder, nil)
			return nil
		})
	}
	err = group.Wait()
	for _, warning := range slices.Concat(warnings...) {
		r.warn("%s", warning)
	}
	return withoutCopyOfLatest(slices.DeleteFunc(runs, func(run *matrix.Result) bool { return run == nil })), err
}

// NewestRuns is WholeRuns for the last count runs that are wanted, and reads no others. It
// asks isWanted before it reads a table, with the run's info or nil, and isUseful afterwards.
func (r Reader) NewestRuns(dir string, count int, isWanted func(dir string, info *matrix.RunInfo) bool, isUseful func(*matrix.Result) bool) ([]*matrix.Result, error) {
	folders, err := runFolders(dir)
	var runs []*matrix.Result
	for i := len(folders) - 1; i >= 0 && len(runs) < count; i-- {
		if run := r.readWhole(folders[i], isWanted); run != nil && isUseful(run) {
			runs = withoutCopyOfLatest(slices.Insert(runs, 0, run))
		}
	}
	return runs, err
}

// readWhole reads one run, or returns nil if it is damaged, not whole or not wanted.
func (r Reader) readWhole(dir string, isWanted func(string, *matrix.RunInfo) bool) *matrix.Result {
	run, err := readRegularRecord(dir)
	var info *matrix.RunInfo
	if run != nil {
		info = &run.RunInfo
	}
	if info != nil && !info.Whole() || isWanted != nil && !isWanted(dir, info) {
		return nil
	}
	var result *matrix.Result
	if err == nil {
		result, err = r.readFolder(dir, run)
	}
	if err != nil {
		r.warn("The run %s is left out: %v", filepath.Base(dir), err)
	}
	return result
}

// withoutCopyOfLatest drops the folder that a copy or an archive has made of the link.
func withoutCopyOfLatest(runs []*matrix.Result) []*matrix.Result {
	at := slices.IndexFunc(runs, func(run *matrix.Result) bool { return filepath.Base(run.Path) == LatestLink })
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
		if real := RealPath(path); !seen[real] {
			seen[real] = true
			folders = append(folders, path)
		}
	}
	slices.Sort(folders)
	return folders, nil
}

// RealPath makes a path absolute and follows its links, as far as the path exists.
func RealPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(RealPath(parent), filepath.Base(path))
	}
	return path
}

// latestBelow returns a latest link in one of dir's folders, or "" if there is none.
func latestBelow(dir string) string {
	entries, _ := os.ReadDir(dir) // It only serves a suggestion.
	for _, entry := range entries {
		if latest := filepath.Join(dir, entry.Name(), LatestLink); isRunFolder(latest) {
			return latest
		}
	}
	return ""
}

// NoRunsError says why dir has no whole run, and which folder may have been meant.
func NoRunsError(dir string) error {
	if IsRun(dir) {
		return fmt.Errorf("%s is one run: give the folder that holds it, %s", dir, filepath.Join(dir, ".."))
	}
	if latest := latestBelow(dir); latest != "" {
		return fmt.Errorf("%s holds folders of runs: name one of them, such as %s", dir, filepath.Dir(latest))
	}
	return fmt.Errorf("%s holds no whole run: a folder of one that finished and had no --only", dir)
}

// notARun says what a folder is, and which run may have been meant.
func notARun(dir string) error {
	folders, err := runFolders(dir)
	if err != nil {
		return err
	}
	if len(folders) == 0 {
		if latest := latestBelow(dir); latest != "" {
			return fmt.Errorf("%s holds folders of runs: name one run, such as %s", dir, latest)
		}
		return fmt.Errorf("%s holds no result: it has neither %s nor %s", dir, CSVFile, RunFile)
	}
	example := filepath.Join(dir, LatestLink)
	if !isRunFolder(example) {
		example = folders[len(folders)-1] + ` (it has no "latest" link to a whole run)`
	}
	return fmt.Errorf("%s is a folder of %s: name one, such as %s", dir, human.Plural(len(folders), "run"), example)
}

// ConnectTo returns the addresses that the targets of a run folder's plan name in connect_to.
func ConnectTo(dir string) (addresses []string) {
	if run, _ := readRegularRecord(dir); run != nil { // Its reader has reported any error.
		for _, settings := range run.Plan.Settings {
			addresses = append(addresses, settings["connect_to"])
		}
	}
	return addresses
}
