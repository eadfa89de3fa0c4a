package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
)

const (
	// LatestLink is the name of the link to the newest whole run in a folder.
	LatestLink = "latest"
	// timeLayout sorts by name, and has no colon, which some file systems refuse.
	timeLayout  = "2006-01-02T150405Z"
	labelLength = 60
)

var notInNames = regexp.MustCompile(`[^\pL\pN._]+`)

// Home returns the folder that holds the runs of a file by default.
func Home(file string) string {
	name := filepath.Base(file)
	if stem := strings.TrimSuffix(name, filepath.Ext(name)); strings.Trim(stem, ".") != "" {
		name = stem
	}
	return filepath.Join("results", name)
}

// NewDir returns a name for a run in home. Runs within one second take the
// next, so that the order of the names is the order of the runs.
func NewDir(home, label string, now time.Time) string {
	entries, _ := os.ReadDir(home) // A home that cannot be read fails when the run is created.
	for ; ; now = now.Add(time.Second) {
		name := now.UTC().Format(timeLayout)
		if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.HasPrefix(e.Name(), name) }) {
			continue
		}
		slug := []rune(notInNames.ReplaceAllString(label, "-"))
		if suffix := strings.Trim(string(slug[:min(len(slug), labelLength)]), "-."); suffix != "" {
			name += "-" + suffix
		}
		return filepath.Join(home, name)
	}
}

// NewestUnfinished returns the folder of the last run in home that did not reach its end.
func NewestUnfinished(home string) (string, error) {
	entries, err := os.ReadDir(home)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	for _, entry := range slices.Backward(entries) {
		if !entry.IsDir() {
			continue
		}
		dir := filepath.Join(home, entry.Name())
		if r, err := readRecord(dir); err != nil {
			return "", err
		} else if r != nil && r.Finished.IsZero() {
			return dir, nil
		}
	}
	return "", fmt.Errorf("%s has no unfinished run", home)
}

// LinkLatest points the link beside the folder at it, unless that is at a newer run.
func (f *Folder) LinkLatest() error {
	dir, err := filepath.Abs(f.Dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil || filepath.Base(dir) == LatestLink {
		return err
	}
	link := filepath.Join(filepath.Dir(dir), LatestLink)
	if info, err := os.Lstat(link); err == nil {
		newest, _ := readRecord(link) // A damaged run is no reason to keep pointing at it.
		_, dangling := os.Stat(link)
		switch {
		case info.Mode()&fs.ModeSymlink == 0 || dangling == nil && CheckFree(link) == nil:
			return fmt.Errorf("%s is not a link to a run, and stays as it is", link)
		case newest != nil && newest.Started.After(f.Started):
			return nil
		}
	}
	return renameio.Symlink(filepath.Base(dir), link)
}
