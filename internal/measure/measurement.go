// Package measure turns what was measured into rows: the figures, the status,
// the causes and the note. It does no I/O.
package measure

import (
	"maps"
	"slices"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/load"
	"benchmatrix/internal/observe"
	"benchmatrix/matrix"
)

// Measurement is one repeat of one cell, as the journal keeps it.
type Measurement struct {
	// Sample is nil if no load was sent, or if its figures cannot be trusted.
	Sample *load.Sample `json:"sample,omitempty"`
	// Findings has the root cause first.
	Findings []diagnose.Finding `json:"findings,omitempty"`
	// ServerCPU is a share, from 0 to 1, of the cores that the server may use.
	ServerCPU *float64 `json:"server_cpu,omitempty"`
	// TierCPU is set if the server had several tiers.
	TierCPU []observe.TierShare `json:"tier_cpu,omitempty"`
	// CPUSeconds is the server's CPU time under the load, and DeferredSeconds that after the load had paused.
	CPUSeconds      *float64 `json:"server_cpu_s,omitempty"`
	DeferredSeconds *float64 `json:"deferred_cpu_s,omitempty"`
	// OtherCPU is the share of the client's cores that went to neither the client nor the server.
	// The kernel counts in ticks, so that of a short measurement may lie outside 0 to 1.
	OtherCPU *float64 `json:"other_cpu,omitempty"`
	// Instance is set under repeats = "auto". Unsliced says that slices would distort the comparison.
	Instance matrix.Instance `json:"instance,omitempty"`
	Unsliced bool            `json:"unsliced,omitempty"`
	// Capacity is a search's answer. LowerBound says that the search ended before its goal failed.
	Capacity   *float64 `json:"capacity,omitempty"`
	LowerBound bool     `json:"lower_bound,omitempty"`

	// Skipped and Failed are verdicts that the counts alone do not show.
	Skipped bool `json:"skipped,omitempty"`
	Failed  bool `json:"failed,omitempty"`
	// Retry says that the fault was not the server's, so that a resumed run measures anew.
	Retry bool `json:"again,omitempty"`
}

// Rounds holds a cell's measurements by the number of their round, from 1.
type Rounds map[int]*Measurement

// InOrder returns the measurements, the first round first.
func (r Rounds) InOrder() []*Measurement {
	var measurements []*Measurement
	for _, round := range slices.Sorted(maps.Keys(r)) {
		measurements = append(measurements, r[round])
	}
	return measurements
}

func samplesOf(measurements []*Measurement) []*load.Sample {
	var samples []*load.Sample
	for _, m := range measurements {
		if m.wasMeasured() {
			samples = append(samples, m.Sample)
		} else if m.Sample != nil {
			samples = append(samples, withoutTimes(m.Sample))
		}
	}
	return samples
}

// wasMeasured reports whether the load itself ran, and not only the steps before it.
func (m *Measurement) wasMeasured() bool { return m.Sample != nil && m.Sample.Stop != load.StopSetup }

// withoutTimes keeps only how a sample's requests ended, so that no rate or latency comes of it.
func withoutTimes(s *load.Sample) *load.Sample {
	counts := func(t *load.Tally) load.Tally {
		return load.Tally{
			OK: t.OK, BadStatus: t.BadStatus, BadBody: t.BadBody, Timeouts: t.Timeouts, ConnErrors: t.ConnErrors,
			Bytes: t.Bytes, Statuses: t.Statuses, Failures: t.Failures, Location: t.Location,
		}
	}
	bare := &load.Sample{Tally: counts(&s.Tally), Stop: s.Stop, Requests: slices.Clone(s.Requests)}
	for i := range bare.Requests {
		bare.Requests[i].Tally = counts(&s.Requests[i].Tally)
	}
	return bare
}

// Heat is one round of a tuning.
type Heat struct {
	Stage matrix.TuningStage `json:"stage"`
	// Sides has for each combination the index of its value on each axis.
	Sides [][]int `json:"sides"`
}

// Probe is a search's measurement at one value.
type Probe struct {
	Value float64           `json:"value"`
	Held  bool              `json:"held"`
	Terms []matrix.GoalTerm `json:"terms,omitempty"`
	Measurement
}

// Window is one interval of a measurement that may not have ended yet.
type Window struct {
	load.Window
	ServerMemory *int64 `json:"server_memory,omitempty"`
	ServerFiles  *int64 `json:"server_files,omitempty"`
}

// Interval returns the window's figures. A long soak has too many windows to keep their histograms.
func (w *Window) Interval(round int) matrix.Interval {
	interval := matrix.Interval{Repeat: round, Start: w.Start, Length: w.Length, Outcome: OfTally(&w.Tally, w.Length)}
	if w.ServerMemory != nil {
		interval.ServerMemory = matrix.Known(*w.ServerMemory)
	}
	if w.ServerFiles != nil {
		interval.ServerFiles = matrix.Known(*w.ServerFiles)
	}
	return interval
}
