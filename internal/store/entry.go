package store

import (
	"time"

	"benchmatrix/internal/measure"
)

// Entry is one line of the journal. It has one of Measurement, Probe and Window.
type Entry struct {
	// Cell is an index into the plan, and Round counts from 1.
	Cell  int       `json:"cell"`
	Round int       `json:"round"`
	At    time.Time `json:"at"`
	// Took is the time of a step, with its pauses and hooks. A budget is held against it.
	Took time.Duration `json:"took_ns,omitempty"`
	// Heat is set in a tuning. Each entry of the round has it, so that any one of them can be resumed from.
	Heat *measure.Heat `json:"heat,omitempty"`

	// A Measurement replaces an earlier one of the same cell and round.
	Measurement *measure.Measurement `json:"measurement,omitempty"`
	Probe       *measure.Probe       `json:"probe,omitempty"`
	Window      *measure.Window      `json:"window,omitempty"`

	// Outcome is the cell's row with this measurement, or the probe's own. It is
	// kept because a verdict rests on checks that only the matrix file knows.
	Outcome Columns `json:"outcome,omitempty"`
}
