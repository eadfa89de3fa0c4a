package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"benchmatrix/matrix"
	"benchmatrix/output"
)

// ErrHoldsRun is the cause of refusing a folder that has a result in it.
var ErrHoldsRun = errors.New("already holds a result")

// Folder is a run folder that is open for writing.
type Folder struct {
	Dir string
	record
	journal *journal
	file    *os.File
	// length is that of the journal's whole lines.
	length int64
}

// Create starts a run in dir, which need not exist and must hold no result.
func Create(dir string, info matrix.RunInfo, plan Plan) (*Folder, error) {
	if err := CheckFree(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	info.FormatVersion = FormatVersion
	f, err := openFolder(dir, record{RunInfo: info, Plan: plan})
	if err != nil {
		return nil, err
	}
	// Another run may have got there between the check and the lock.
	if err = CheckFree(dir); err == nil {
		err = f.SaveInfo()
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// CheckFree returns an error if a run in dir would overwrite anything.
func CheckFree(dir string) error {
	for _, name := range []string{RunFile, JournalFile, CSVFile, MarkdownFile, HTMLFile} {
		// An empty journal is what a run leaves that could not even write run.json.
		if info, err := os.Lstat(filepath.Join(dir, name)); err == nil && (name != JournalFile || info.Size() > 0) {
			return fmt.Errorf("%s %w, which is never overwritten", dir, ErrHoldsRun)
		}
	}
	return nil
}

// Reopen continues the run in dir.
func Reopen(dir string) (*Folder, error) {
	r, err := readRecord(dir)
	if err != nil {
		return nil, err
	} else if r == nil {
		return nil, fmt.Errorf("%s holds no run: it has no %s", dir, RunFile)
	}
	f, err := openFolder(dir, *r)
	if err != nil {
		return nil, err
	}
	// The last holder may have finished between the reading and the lock.
	if latest, _ := readRecord(dir); latest != nil {
		f.RunInfo = latest.RunInfo
	}
	if f.length, err = f.journal.replay(f.file); err != nil {
		f.Close()
		return nil, fmt.Errorf("%s: %w", f.file.Name(), err)
	}
	return f, nil
}

func openFolder(dir string, r record) (*Folder, error) {
	journal, err := newJournal(&r.Plan)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(dir, RunFile), err)
	}
	file, err := os.OpenFile(filepath.Join(dir, JournalFile), os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	// A file system without locks gives another error, and is used without.
	if errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		_ = file.Close()
		return nil, fmt.Errorf("%w: it writes to %s", ErrLocked, dir)
	}
	return &Folder{Dir: dir, record: r, journal: journal, file: file}, nil
}

// Close releases the folder. All that was appended is on disk already.
func (f *Folder) Close() { _ = f.file.Close() }

// DiscardIfEmpty removes a run that has journalled nothing, and reports whether it did.
func (f *Folder) DiscardIfEmpty() bool {
	if f.length > 0 || exists(f.Dir, CSVFile) {
		return false
	}
	// The folder itself stays if it holds anything else.
	for _, name := range []string{RunFile, JournalFile, ""} {
		_ = os.Remove(filepath.Join(f.Dir, name))
	}
	return true
}

// Append adds an entry to the journal, and returns once it is on disk.
func (f *Folder) Append(entry Entry) error {
	entry.At = time.Now().UTC().Truncate(time.Millisecond)
	line, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	line = append(line, '\n')
	// Whatever a crash or a full disk left after the last whole line goes first.
	if err = f.file.Truncate(f.length); err == nil {
		if _, err = f.file.WriteAt(line, f.length); err == nil {
			err = f.file.Sync()
		}
	}
	if err != nil {
		return err
	}
	f.length += int64(len(line))
	return f.journal.apply(&entry)
}

// Measurements returns a copy of what a cell has so far, by round.
func (f *Folder) Measurements(cell int) map[int]*Measurement {
	return maps.Clone(f.journal.cell(cell).measurements)
}

// Probes returns the steps that a cell's search has taken in a round.
func (f *Folder) Probes(cell, round int) []Probe { return f.journal.cell(cell).probes[round] }

// Result returns the run as it stands.
func (f *Folder) Result() *matrix.Result {
	info := f.RunInfo
	return &matrix.Result{Path: f.Dir, Run: &info, Axes: f.Plan.Axes, Rows: f.journal.table()}
}

// SaveInfo writes run.json.
func (f *Folder) SaveInfo() error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(f.record); err != nil {
		return err
	}
	return f.write(RunFile, text.Bytes())
}

// Save writes the tables and then run.json, so that a run which says that it
// has finished has its tables.
func (f *Folder) Save() error {
	result := f.Result()
	for _, file := range []struct {
		name   string
		format output.Format
	}{{CSVFile, output.FormatCSV}, {MarkdownFile, output.FormatMarkdown}, {HTMLFile, output.FormatHTML}} {
		var text bytes.Buffer
		if err := output.WriteReport(&text, result, file.format); err != nil {
			return err
		}
		if err := f.write(file.name, text.Bytes()); err != nil {
			return err
		}
	}
	return f.SaveInfo()
}

func (f *Folder) write(name string, data []byte) error {
	path := filepath.Join(f.Dir, name)
	err := renameio.WriteFile(path, data, 0o666, renameio.WithTempDir(f.Dir))
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		// The temporary file's name would mean nothing to the user.
		return fmt.Errorf("write %s: %w", path, failed.Err)
	} else if err != nil {
		return err
	}
	// The new name has to reach the disk too. Not every file system can sync a folder.
	if dir, err := os.Open(f.Dir); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	return nil
}
