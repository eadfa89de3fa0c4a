package matrix

import "time"

// AllAxes is the Axis of the effect that all of a tuning's settings have together.
const AllAxes = "*"

// Tuning is what a matrix with a tune block found. It holds no secret.
type Tuning struct {
	Matrix string `json:"matrix"`
	// Goal and Require are the block's expressions, as they are written.
	Goal     string `json:"goal"`
	Minimize bool   `json:"minimize,omitempty"`
	Require  string `json:"require,omitempty"`

	Finding TuningFinding `json:"finding"`
	// Gain compares the winner with today's settings, on rounds that had no part in choosing it.
	// With FindingNoGain it is that of the best candidate, if there was one, and its verdict is never VerdictBetter.
	Gain Effect `json:"gain"`
	// OldGoal and NewGoal are the goal's values in the rounds of Gain.
	OldGoal *float64 `json:"old_goal,omitempty"`
	NewGoal *float64 `json:"new_goal,omitempty"`
	// Effects has one for each axis. New is the value to set, and equals Old if that stays.
	Effects []Effect `json:"effects"`
	// TodayLost says why today's settings are no candidate themselves, or is empty.
	TodayLost string `json:"today_lost,omitempty"`

	// Tried counts the combinations that were measured, with today's, of Combinations in all.
	Tried        int     `json:"tried"`
	Combinations float64 `json:"combinations"`
	// Lost has those of them that could not win, whatever their goal.
	Lost []Loss `json:"lost,omitempty"`
	// OutOfBudget says that the search had further candidates to try, or too little time to confirm one.
	OutOfBudget bool `json:"out_of_budget,omitempty"`
	// Differences are those between the rendered files of today's settings and the winner's.
	Differences []TextDiff `json:"differences,omitempty"`
}

// TuningFinding is the kind of answer that a tuning has.
type TuningFinding string

// The findings.
const (
	// FindingUnfinished is that of a run that was cut off. Its effects have the best values so far, and no figures.
	FindingUnfinished TuningFinding = "unfinished"
	// FindingGain says that the winner beat today's settings.
	FindingGain TuningFinding = "gain"
	// FindingNoGain says that nothing was shown to beat today's settings.
	FindingNoGain TuningFinding = "no_gain"
	// FindingRepair says that today's settings fail or break require, and the winner does not.
	// Its goal may be worse than theirs, or not comparable.
	FindingRepair TuningFinding = "repair"
	// FindingAllLost says that every combination that was tried fails or breaks require, today's too.
	FindingAllLost TuningFinding = "all_lost"
)

// Effect is the change in a tuning's goal that one setting makes: that from the winner with
// this setting put back, to the winner. For AllAxes it is that from today's settings.
type Effect struct {
	Axis string `json:"axis"`
	// Old is today's value. Old and New are empty for AllAxes.
	Old string `json:"old,omitempty"`
	New string `json:"new,omitempty"`
	// Pct is negative if the goal fell, which is better under minimize. It is nil for a
	// setting that stays, and a nil end of its interval is open.
	Pct     *float64 `json:"change_pct,omitempty"`
	LowPct  *float64 `json:"low_pct,omitempty"`
	HighPct *float64 `json:"high_pct,omitempty"`
	// Verdict is VerdictSame for a setting that stays, and VerdictFixed if the
	// other side fails or breaks require.
	Verdict Verdict `json:"verdict"`
	Rounds  int     `json:"rounds,omitempty"`
}

// Loss is a combination that a tuning dropped, and why.
type Loss struct {
	// Values has one for each axis, in the order of the tuning's effects.
	Values []string `json:"values"`
	// Reason is a clause, such as "require does not hold for small, 1s, 50 connections".
	Reason string `json:"reason"`
}

// Passed reports whether the tuning finished with a combination that neither fails nor breaks require.
func (t *Tuning) Passed() bool {
	return t.Finding == FindingGain || t.Finding == FindingNoGain || t.Finding == FindingRepair
}

// Winner returns the values to set.
func (t *Tuning) Winner() []AxisValue {
	values := make([]AxisValue, len(t.Effects))
	for i, effect := range t.Effects {
		values[i] = AxisValue{Name: effect.Axis, Value: effect.New}
	}
	return values
}

// Today returns today's values.
func (t *Tuning) Today() []AxisValue {
	values := make([]AxisValue, len(t.Effects))
	for i, effect := range t.Effects {
		values[i] = AxisValue{Name: effect.Axis, Value: effect.Old}
	}
	return values
}

// TuningProgress is where a tuning stands.
type TuningProgress struct {
	Stage TuningStage
	// Tried counts the combinations that were measured so far.
	Tried int
	// Best has the values of the best combination so far that are not today's.
	Best []AxisValue
	// Pct is a rough change in its goal, which no fresh round has confirmed.
	Pct Measured[float64]
}

// TuningStage is a part of a tuning.
type TuningStage string

// The stages, in their order.
const (
	StageRacing     TuningStage = "racing"
	StagePruning    TuningStage = "putting back"
	StageConfirming TuningStage = "confirming"
)

// TuningForecast is what a matrix with a tune block would do.
type TuningForecast struct {
	Matrix string
	// Settings counts its axes, and Combinations their product.
	Settings     int
	Combinations float64
	Budget       time.Duration
}
