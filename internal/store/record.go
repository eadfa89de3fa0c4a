// Package store keeps a run in its folder, and reads results back.
package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"benchmatrix/matrix"
)

// The files of a run folder.
const (
	RunFile      = "run.json"
	JournalFile  = "journal.jsonl"
	CSVFile      = "results.csv"
	MarkdownFile = "results.md"
	HTMLFile     = "report.html"
	PatchFile    = "tuned.patch"
)

// FormatVersion is that of the run folders which this release writes.
const FormatVersion = 1

// record is the content of run.json.
type record struct {
	matrix.RunInfo
	Plan Plan `json:"plan"`
}

// Plan is what a folder keeps of its plan: enough to list the cells that were
// not reached, and to tell what has changed since. It holds no secret.
type Plan struct {
	Digest string        `json:"digest,omitempty"`
	Axes   []string      `json:"axes,omitempty"`
	Cells  []PlannedCell `json:"cells"`
	// Inputs has a fingerprint of each file and hidden variable that the plan was made of.
	Inputs map[string]string `json:"inputs,omitempty"`
	// Settings has each distinct way to measure a cell once, by the attributes' names.
	Settings []map[string]string `json:"settings,omitempty"`
}

// PlannedCell is a cell's identity, with the index of its settings.
type PlannedCell struct {
	Identity Columns `json:"identity"`
	Settings int     `json:"settings"`
	// Added marks a cell that a scheduler asked for during the run. It has no settings.
	Added bool `json:"added,omitempty"`
}

// Columns holds a part of a row by the names and in the text of results.csv,
// so that both stay readable by the same rule: unknown names are ignored.
type Columns map[string]string

var outcomeColumns = matrix.Columns(nil)[len(matrix.IdentityColumns(nil)):]

// IdentityColumns returns an identity in its stored form.
func IdentityColumns(id matrix.Identity, axes []string) Columns {
	return columnsOf(&matrix.Row{Identity: id}, matrix.IdentityColumns(axes))
}

// OutcomeColumns returns an outcome in its stored form.
func OutcomeColumns(outcome matrix.Outcome) Columns {
	return columnsOf(&matrix.Row{Outcome: outcome}, outcomeColumns)
}

// MeasuredColumns is OutcomeColumns for a row whose samples are all in the journal.
func MeasuredColumns(outcome matrix.Outcome) Columns {
	if outcome.Repeats.Value > maxListedRuns {
		outcome.RPSRuns, outcome.P50MSRuns, outcome.P99MSRuns, outcome.ServerCPUUSRuns = nil, nil, nil, nil
	}
	return OutcomeColumns(outcome)
}

func columnsOf(row *matrix.Row, columns []matrix.Column) Columns {
	texts := Columns{}
	for _, column := range columns {
		if text := column.Text(row); text != "" {
			texts[column.Name] = text
		}
	}
	return texts
}

func (c Columns) row(columns []matrix.Column) (matrix.Row, error) {
	var row matrix.Row
	for _, column := range columns {
		if err := column.Set(&row, c[column.Name]); err != nil {
			return row, fmt.Errorf("%s: %w", column.Name, err)
		}
	}
	return row, nil
}

// pendingRows returns the plan's rows before anything is measured.
func (p *Plan) pendingRows() ([]matrix.Row, error) {
	columns := matrix.IdentityColumns(p.Axes)
	rows := make([]matrix.Row, len(p.Cells))
	for i, cell := range p.Cells {
		var err error
		if rows[i], err = cell.Identity.row(columns); err != nil {
			return nil, fmt.Errorf("planned cell %d: %w", i+1, err)
		}
		if cell.Settings < 0 || cell.Settings >= max(len(p.Settings), 1) {
			return nil, fmt.Errorf("planned cell %d has no settings", i+1)
		}
		rows[i].Status = matrix.StatusPending
	}
	return rows, nil
}

// readRecord returns nil if the folder has no run.json.
func readRecord(dir string) (*record, error) {
	path := filepath.Join(dir, RunFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var r record
	err = json.Unmarshal(data, &r)
	switch {
	case r.FormatVersion > FormatVersion:
		return nil, fmt.Errorf("%s has format version %d, and this benchmatrix reads up to %d. Use a newer one", path, r.FormatVersion, FormatVersion)
	case err != nil:
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	case r.FormatVersion < 1:
		return nil, fmt.Errorf("%s is not a run.json of benchmatrix: it has no format_version", path)
	}
	return &r, nil
}
