package store

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"benchmatrix/internal/measure"
	"benchmatrix/matrix"
)

// ErrHoldsRun is the cause of refusing a folder that has a result in it.
var ErrHoldsRun = errors.New("already holds a result")

// Folder is a run folder that is open for writing.
type Folder struct {
	Dir string
	record
	journal *journal
	file    *os.File
	lock    *flock.Flock
	// length is that of the journal's complete lines.
	length int64
	// retry holds what an earlier attempt at the run left open: there may be room or workers for it now.
	retry map[*measure.Measurement]bool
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
	for _, name := range []string{RunFile, JournalFile, CSVFile, MarkdownFile, HTMLFile, PatchFile} {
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
	} else if !r.Finished.IsZero() && !exists(dir, JournalFile) {
		// Opening a pruned folder would give it an empty journal.
		return nil, fmt.Errorf("the run in %s has finished", dir)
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
	f.retry = map[*measure.Measurement]bool{}
	for _, cell := range f.journal.cells {
		for _, m := range cell.rounds {
			f.retry[m] = m.Skipped || m.Retry
		}
		for _, p := range cell.probes {
			f.retry[&p.Measurement] = p.Skipped
		}
	}
	return f, nil
}

func openFolder(dir string, r record) (*Folder, error) {
	f, path := &Folder{Dir: dir, record: r}, filepath.Join(dir, JournalFile)
	var err error
	if f.journal, err = newJournal(&f.Plan); err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(dir, RunFile), err)
	}
	if f.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666); err != nil {
		return nil, err
	}
	f.journal.file = f.file
	// A file system without locks gives an error, and is used without.
	f.lock = flock.New(path)
	if locked, err := f.lock.TryLock(); !locked && err == nil {
		f.Close()
		return nil, fmt.Errorf("%w: it writes to %s", ErrLocked, dir)
	}
	return f, nil
}

// Close releases the folder. All that was appended is on disk already.
func (f *Folder) Close() { _, _ = f.file.Close(), f.lock.Close() }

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

// Append adds entries to the journal, and returns once they are on disk.
func (f *Folder) Append(entries ...Entry) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	spans := make([]span, len(entries))
	for i, entry := range entries {
		start := lines.Len()
		entry.At = time.Now().UTC().Truncate(time.Millisecond)
		if err := encoder.Encode(entry); err != nil {
			return err
		}
		spans[i] = span{f.length + int64(start), lines.Len() - start}
	}
	// Whatever a crash or a full disk left after the last complete line goes first.
	err := f.file.Truncate(f.length)
	if err == nil {
		_, err = f.file.WriteAt(lines.Bytes(), f.length)
	}
	if err == nil {
		err = f.file.Sync()
	}
	if err != nil {
		return err
	}
	f.length += int64(lines.Len())
	for i := 0; i < len(entries) && err == nil; i++ {
		err = f.journal.apply(&entries[i], spans[i])
	}
	return err
}

// Find returns the index of a cell in the folder's plan, or -1.
func (f *Folder) Find(id matrix.Identity) int {
	wanted := IdentityColumns(id, f.Plan.Axes)
	return slices.IndexFunc(f.Plan.Cells, func(c PlannedCell) bool { return maps.Equal(c.Identity, wanted) })
}

// AddCell gives a row to a cell that the matrix file does not list, and returns its index.
func (f *Folder) AddCell(id matrix.Identity) (int, error) {
	f.Plan.Cells = append(f.Plan.Cells, PlannedCell{Identity: IdentityColumns(id, f.Plan.Axes), Added: true})
	f.journal.rows = append(f.journal.rows, matrix.Row{Identity: id, Outcome: matrix.Outcome{Status: matrix.StatusPending}})
	return len(f.Plan.Cells) - 1, f.SaveInfo()
}

// journalled returns what a cell has so far. The index may be -1.
func (f *Folder) journalled(cell int) *cellJournal {
	return cmp.Or(f.journal.cells[cell], &cellJournal{rounds: measure.Rounds{}})
}

// Rounds returns a copy of a cell's measurements. Their samples may lack the Requests.
func (f *Folder) Rounds(cell int) measure.Rounds { return f.journal.rounds(f.journalled(cell), false) }

// Heats returns those of a tuned matrix, by their rounds. The caller must not change them.
func (f *Folder) Heats(matrix string) map[int]*measure.Heat { return f.journal.heats[matrix] }

// Damage says which lines of the journal could not be read, or returns "".
func (f *Folder) Damage() string { return f.journal.damage() }

// Spent returns the time that a cell's steps have taken.
func (f *Folder) Spent(cell int) time.Duration { return f.journalled(cell).spent }

// Row returns a copy of a cell's row, without its details.
func (f *Folder) Row(cell int) *matrix.Row {
	if cell < 0 {
		return &matrix.Row{Outcome: matrix.Outcome{Status: matrix.StatusPending}}
	}
	return new(f.journal.row(cell))
}

// IsDone reports whether a round needs no further attempt while the folder is open.
func (f *Folder) IsDone(cell, round int) bool {
	m := f.journalled(cell).rounds[round]
	return m != nil && !f.retry[m]
}

// Probes returns those of a search's round that need no further attempt.
func (f *Folder) Probes(cell, round int) []measure.Probe {
	var probes []measure.Probe
	for _, p := range f.journalled(cell).probes {
		if p.round == round && !f.retry[&p.Measurement] {
			probes = append(probes, *p.Probe)
		}
	}
	return probes
}

// Result returns the run as it stands.
func (f *Folder) Result() *matrix.Result {
	info := f.RunInfo
	return &matrix.Result{Path: f.Dir, Run: &info, Axes: f.Plan.Axes, Rows: f.journal.table(true)}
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
	return f.WriteFile(RunFile, text.Bytes())
}

// WriteFile replaces a file of the folder in one step.
func (f *Folder) WriteFile(name string, data []byte) error {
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
