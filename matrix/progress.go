package matrix

import "time"

// Phase is what a run is doing.
type Phase string

// The phases.
const (
	PhaseWaiting   Phase = "waiting"
	PhaseWarmingUp Phase = "warming up"
	PhaseMeasuring Phase = "measuring"
	// PhaseProbed is reported once for each probe of a search, with its Probe.
	PhaseProbed Phase = "probed"
	// PhaseDone is reported once for each step, with its Row.
	PhaseDone Phase = "done"
)

// Progress is the state of a run that is under way.
type Progress struct {
	Phase Phase
	Cell  Identity
	// Step counts the measurements from 1 to Steps, and Round the cell's repeats.
	Step, Steps   int
	Round, Rounds int
	// Reason says what is being waited for, such as "cooldown", or which value a search is trying.
	Reason string
	// Fraction is the part of this measurement that is done, from 0 to 1.
	Fraction float64
	// Rate is the recent number of good replies per second.
	Rate float64
	// Errors counts this measurement's failed requests so far, and P99MS is its p99 so far.
	// Both are unknown while sides take turns in slices. P99MS is also unknown before
	// 100 good replies, and if workers send the load.
	Errors Measured[int64]
	P99MS  Measured[float64]
	// Left is a rough time until the run ends.
	Left time.Duration
	// Row is the outcome of this step alone. It is set in PhaseDone only.
	Row *Row
	// Probe is set in PhaseProbed only. Its Value is one of SearchColumn.
	Probe        *Probe
	SearchColumn string
	// Standings has the comparisons of a matrix with repeats = "auto", as they stand.
	// Such a matrix has no known number of steps: Round counts on, and Rounds is 0.
	Standings []Standing
	// Tuning is set in a matrix with a tune block, which has no known number of steps either.
	Tuning *TuningProgress
}

// Standing is where one comparison stands that gets rounds until it has a verdict.
type Standing struct {
	// Change is that of the metric which decides, or of the status.
	Change
	Rounds int
	// Settled says that it gets no further round.
	Settled bool
}
