package store

import (
	"time"

	"benchmatrix/internal/load"
	"benchmatrix/matrix"
)

// Entry is one line of the journal. It has one of Measurement, Probe and Window.
type Entry struct {
	// Cell is an index into the plan, and Round counts from 1.
	Cell  int       `json:"cell"`
	Round int       `json:"round"`
	At    time.Time `json:"at"`

	// A Measurement replaces an earlier one of the same cell and round.
	Measurement *Measurement `json:"measurement,omitempty"`
	Probe       *Probe       `json:"probe,omitempty"`
	Window      *Window      `json:"window,omitempty"`

	// Outcome is the cell's row with this measurement, or the probe's own. It is
	// kept because a verdict rests on checks that only the matrix file knows.
	Outcome Columns `json:"outcome,omitempty"`
}

// Measurement is one repeat of one cell.
type Measurement struct {
	// Sample is nil if no load was sent, or if its figures cannot be trusted.
	Sample *load.Sample `json:"sample,omitempty"`
	// Findings has the root cause first.
	Findings []Finding `json:"findings,omitempty"`
	// ServerCPU is a share, from 0 to 1, of the cores that the server may use.
	ServerCPU *float64 `json:"server_cpu,omitempty"`
	// Capacity is a search's answer.
	Capacity *float64 `json:"capacity,omitempty"`

	// Skipped and Failed are verdicts that the counts alone do not show.
	Skipped bool `json:"skipped,omitempty"`
	Failed  bool `json:"failed,omitempty"`
	// Again says that the fault was not the server's, so that a resumed run measures anew.
	Again bool `json:"again,omitempty"`
}

// Finding is a note, with its cause if it has one.
type Finding struct {
	Cause matrix.Cause `json:"cause,omitempty"`
	Note  string       `json:"note"`
}

// Probe is one step of a search.
type Probe struct {
	Value float64 `json:"value"`
	Held  bool    `json:"held"`
	Measurement
}

// Window is one interval of a measurement that may not have ended yet.
type Window struct {
	load.Window
	ServerMemory *int64 `json:"server_memory,omitempty"`
	ServerFiles  *int64 `json:"server_files,omitempty"`
}
