package matrix

import "slices"

// Diff says what changed between results, and how sure that is.
// docs/comparing.md explains the rules.
type Diff struct {
	Method       Method
	ThresholdPct float64
	// Old is the newest of the earlier results. For a diff along a column it is New.
	Old, New *Result
	// EarlierRuns is the number of runs that MethodEarlierRuns used.
	EarlierRuns int
	// By is the column of a diff along one, and First the value that the others are compared with.
	By    Column
	First string
	// Axes names the axes of both sides.
	Axes []string
	// Matched counts the pairs of cells.
	Matched int
	// Changes has the worst first. A table-wide change is in it only if it is significant.
	Changes []Change
}

// Regressed reports whether anything is worse or broke. MetricServerCPU does not count.
// It is false for a nil diff.
func (d *Diff) Regressed() bool {
	return d != nil && slices.ContainsFunc(d.Changes, func(c Change) bool {
		return c.Metric != MetricServerCPU && (c.Verdict == VerdictWorse || c.Verdict == VerdictBroke)
	})
}

// Method names the way in which a diff was judged.
type Method int

// The methods.
const (
	// MethodTwoRuns allows for the drift between two separate runs.
	MethodTwoRuns Method = iota
	// MethodEarlierRuns takes the usual level and noise from several earlier runs.
	MethodEarlierRuns
	// MethodSideBySide compares cells that were measured in the same rounds.
	MethodSideBySide
	// MethodThreshold goes by the threshold alone, with no statistics.
	MethodThreshold
	// MethodSequential compares cells that got rounds until they had a verdict.
	MethodSequential
)

// AllCells is the Matrix of a table-wide change.
const AllCells = "*"

// Change is the change in one metric of one cell, or the one that all cells share.
type Change struct {
	Identity
	// Before and After are the rows compared: nil in a table-wide change, and for
	// the side that an added or removed cell lacks.
	Before, After *Row
	Metric        Metric
	// Old and New are unknown for MetricStatus and in a table-wide change.
	Old, New Measured[float64]
	// Pct is the change from Old to New. An unknown end of its interval is open.
	Pct, LowPct, HighPct Measured[float64]
	Verdict              Verdict
	// Reason is set if the verdict is VerdictUnsure.
	Reason Reason
	// RepeatsNeeded is about how many repeats in all would overcome ReasonNoise. Under
	// MethodSequential it is also set while an interval is wider than the threshold.
	RepeatsNeeded int
}

// IsTableWide reports whether the change is one that the cells share: those of the
// whole table, or of its Target if it has one.
func (c *Change) IsTableWide() bool { return c.Before == nil && c.After == nil }

// Significant reports whether the verdict is neither VerdictUnsure nor VerdictSame.
func (c *Change) Significant() bool { return c.Verdict != VerdictUnsure && c.Verdict != VerdictSame }

// Metric is the column that a change or a trend is about.
type Metric string

// The metrics.
const (
	MetricRPS      Metric = "rps"
	MetricP50      Metric = "p50_ms"
	MetricP99      Metric = "p99_ms"
	MetricCapacity Metric = "capacity"
	// MetricServerCPU is shown beside the others, and never makes a diff a regression.
	MetricServerCPU Metric = "server_cpu_us"
	MetricStatus    Metric = "status"
)

// HigherIsBetter tells rates and capacities from latencies.
func (m Metric) HigherIsBetter() bool { return m == MetricRPS || m == MetricCapacity }

// Verdict is the judgement of one change.
type Verdict string

// The verdicts.
const (
	VerdictBroke   Verdict = "broke"
	VerdictWorse   Verdict = "worse"
	VerdictRemoved Verdict = "removed"
	VerdictAdded   Verdict = "added"
	VerdictFixed   Verdict = "fixed"
	VerdictBetter  Verdict = "better"
	VerdictUnsure  Verdict = "unsure"
	VerdictSame    Verdict = "same"
)

// Reason says why a verdict is VerdictUnsure.
type Reason int

// The reasons.
const (
	// ReasonNoise is the variation between repeats, which more repeats would overcome.
	ReasonNoise Reason = iota + 1
	// ReasonDrift is the variation between runs, which more repeats do not reduce.
	ReasonDrift
	// ReasonOneRepeat leaves the noise unknown.
	ReasonOneRepeat
	// ReasonLowerBound is a side that is only a lower bound; see Outcome.LowerBound.
	ReasonLowerBound
	// ReasonFirstSeen is a change that counts if the next run shows it too.
	ReasonFirstSeen
	// ReasonZero is a figure of 0, from which there is no ratio.
	ReasonZero
	// ReasonInstance is the difference between two processes of one server, which a
	// run can only average out if it starts them itself.
	ReasonInstance
	// ReasonDeferredWork is work that one side did after its load had paused.
	ReasonDeferredWork
	// ReasonOtherWork is a small change in latency on a busy machine. Only run --quiet gives it.
	ReasonOtherWork
)
