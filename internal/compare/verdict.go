package compare

import (
	"math"
	"slices"

	"benchmatrix/matrix"
)

const (
	// certainRatio is the ratio of rps that gets a verdict without a measure of the noise.
	certainRatio = 3
	// maxAdvisedRepeats is the highest number of repeats that is worth advising.
	maxAdvisedRepeats = 200
)

// interval bounds the logarithm of a ratio.
type interval struct{ low, high float64 }

func around(centre, margin float64) interval { return interval{centre - margin, centre + margin} }

// intersect is what both intervals allow.
func (i interval) intersect(other interval) interval {
	return interval{max(i.low, other.low), min(i.high, other.high)}
}

// hull is the smallest interval that holds both.
func (i interval) hull(other interval) interval {
	return interval{min(i.low, other.low), max(i.high, other.high)}
}

func (i interval) excludesZero() bool { return i.low > 0 || i.high < 0 }

// contrast is one metric of a pair of cells. A rule fills in what follows the readings.
type contrast struct {
	pair
	old, now reading

	// timerDrift is the standard deviation between runs of a figure that a timer sets, or else 0.
	timerDrift float64
	// bounds is nil where there is no measure of the noise.
	bounds *interval
	// noise is the part of the interval's margin that more repeats would shrink.
	noise float64
	// firstSeen says that the change counts if the next run shows it too.
	firstSeen bool
	// comparisons is set for a sequential pair: the number of those in the table.
	comparisons int
}

func contrasts(pairs []pair, m metricSpec) []*contrast {
	var cells []*contrast
	for _, p := range pairs {
		// The log and its speed set a replay's rps, and neither is part of a cell's identity.
		if m.Metric == matrix.MetricRPS && (p.before.ReplaySpeed.Known || p.after.ReplaySpeed.Known) {
			continue
		}
		old, hasOld := m.read(p.before)
		now, hasNew := m.read(p.after)
		if m.Metric == matrix.MetricServerCPU && ClientLimited(p.before) != ClientLimited(p.after) {
			// A server that is kept waiting spends more on each request, so the sides are not alike.
			old.lowerBound, now.lowerBound = ClientLimited(p.before), ClientLimited(p.after)
		}
		if hasOld && hasNew {
			cells = append(cells, &contrast{pair: p, old: old, now: now})
		}
	}
	return cells
}

func (c *contrast) repeats() int { return min(len(c.old.logs), len(c.now.logs)) }

// shift is the change in the mean of the repeats' logarithms.
func (c *contrast) shift() float64 { return mean(c.now.logs) - mean(c.old.logs) }

// repeated returns the cells that have two repeats or more on both sides.
func repeated(cells []*contrast) []*contrast {
	return slices.DeleteFunc(slices.Clone(cells), func(c *contrast) bool { return c.repeats() < 2 })
}

// isConstant reports whether every repeat of both sides has the same value, which rules
// out drift.
func (c *contrast) isConstant() bool {
	differs := func(value float64) bool { return value != c.old.logs[0] }
	return c.repeats() > 1 && !slices.ContainsFunc(c.old.logs, differs) && !slices.ContainsFunc(c.now.logs, differs)
}

// change returns the figures of the contrast, not yet judged.
func (c *contrast) change(m metricSpec) matrix.Change {
	change := matrix.Change{
		Identity: c.after.Identity, Before: c.before, After: c.after, Metric: m.Metric,
		Old: matrix.Known(c.old.value), New: matrix.Known(c.now.value), Verdict: matrix.VerdictUnsure,
	}
	if c.old.value > 0 {
		change.Pct = hundredths(100 * (c.now.value/c.old.value - 1))
	}
	return change
}

func (c *contrast) judge(m metricSpec, options Options) matrix.Change {
	change := c.change(m)
	switch {
	case options.Raw:
		change.Verdict = matrix.VerdictSame
		if isPast(&change, options.ThresholdPct) {
			change.Verdict = direction(&change)
			if m.boundExplains(c.now.value-c.old.value, c.old.lowerBound, c.now.lowerBound) {
				change.Verdict, change.Reason = matrix.VerdictUnsure, matrix.ReasonLowerBound
			}
		}
	case c.comparisons > 0 && c.repeats() > 0:
		return newSequence(c, m, c.comparisons).judge(change, options.ThresholdPct)
	case c.bounds == nil:
		c.judgeWithoutNoise(&change, options.ThresholdPct)
	default:
		if c.isConstant() {
			c.bounds = new(around(0, math.Sqrt(minVariance)))
		}
		setInterval(&change, *c.bounds, options.ThresholdPct)
		if change.Verdict == matrix.VerdictUnsure {
			c.explainUnsure(&change, options.ThresholdPct)
		}
		allowForLowerBounds(&change, c.old.lowerBound, c.now.lowerBound, options.ThresholdPct)
	}
	return change
}

func (c *contrast) judgeWithoutNoise(change *matrix.Change, thresholdPct float64) {
	low, high := min(c.old.value, c.now.value), max(c.old.value, c.now.value)
	certain := high > 0 && isPast(change, thresholdPct) &&
		(change.Metric == matrix.MetricRPS && high >= certainRatio*low || change.Metric == matrix.MetricCapacity && low == 0)
	verdict := direction(change)
	switch {
	case certain && (verdict == matrix.VerdictWorse && c.now.lowerBound || verdict == matrix.VerdictBetter && c.old.lowerBound):
		change.Reason = matrix.ReasonLowerBound
	case certain:
		change.Verdict = verdict
	case high == 0 && change.Metric.HigherIsBetter():
		change.Verdict = matrix.VerdictSame
	case c.repeats() == 0:
		change.Reason = matrix.ReasonZero
	default:
		change.Reason = matrix.ReasonOneRepeat
	}
}

// explainUnsure sets the reason of an unsure verdict, and the repeats that would settle
// it.
func (c *contrast) explainUnsure(change *matrix.Change, thresholdPct float64) {
	size := math.Log1p(change.Pct.Value / 100)
	// The margin has to shrink until the interval leaves 0, or fits in the threshold.
	room, margin := math.Abs(size), size-c.bounds.low
	if size < 0 {
		margin = c.bounds.high - size
	}
	if !isPast(change, thresholdPct) {
		room, margin = math.Log1p(thresholdPct/100)-math.Abs(size), (c.bounds.high-c.bounds.low)/2
	}
	room -= max(0, margin-c.noise)
	switch {
	case c.firstSeen && isPast(change, thresholdPct):
		change.Reason = matrix.ReasonFirstSeen
	case room <= 0:
		change.Reason = matrix.ReasonDrift
	default:
		change.Reason = matrix.ReasonNoise
		if needed := math.Ceil(float64(c.repeats()) * c.noise * c.noise / (room * room)); needed <= maxAdvisedRepeats {
			change.RepeatsNeeded = max(int(needed), c.repeats()+1)
		}
	}
}

// setInterval sets the interval and the verdict. It widens the interval to hold the change
// shown, which comes from the table's columns and differs a little from the means of the
// repeats.
func setInterval(c *matrix.Change, bounds interval, thresholdPct float64) {
	// A larger logarithm says nothing more as a percentage, and could overflow.
	const maxLog = 20
	c.LowPct = hundredths(min(c.Pct.Value, 100*math.Expm1(bounds.low)))
	c.HighPct = hundredths(max(c.Pct.Value, 100*math.Expm1(min(bounds.high, maxLog))))
	c.Verdict = verdictOfInterval(c, thresholdPct)
}

// verdictOfInterval judges the rounded figures, so that it agrees with what is printed.
func verdictOfInterval(c *matrix.Change, thresholdPct float64) matrix.Verdict {
	low, high := c.LowPct, c.HighPct
	switch {
	case isPast(c, thresholdPct) && (low.Known && low.Value > 0 || high.Known && high.Value < 0):
		return direction(c)
	case low.Known && high.Known && -thresholdPct <= low.Value && high.Value <= thresholdPct:
		return matrix.VerdictSame
	}
	return matrix.VerdictUnsure
}

// allowForLowerBounds opens the end of the interval that a lower bound leaves unknown.
func allowForLowerBounds(c *matrix.Change, oldBound, newBound bool, thresholdPct float64) {
	worseEnd, betterEnd := &c.LowPct, &c.HighPct
	if !c.Metric.HigherIsBetter() {
		worseEnd, betterEnd = betterEnd, worseEnd
	}
	if oldBound {
		*worseEnd = matrix.Measured[float64]{}
	}
	if newBound {
		*betterEnd = matrix.Measured[float64]{}
	}
	if c.Verdict = verdictOfInterval(c, thresholdPct); c.Verdict == matrix.VerdictUnsure && (oldBound || newBound) {
		c.Reason, c.RepeatsNeeded = matrix.ReasonLowerBound, 0
	}
}

func isPast(c *matrix.Change, thresholdPct float64) bool {
	if !c.Pct.Known {
		return c.New != c.Old
	}
	return c.Pct.Value != 0 && math.Abs(c.Pct.Value) >= thresholdPct
}

func direction(c *matrix.Change) matrix.Verdict {
	if rose := c.Pct.Value > 0 || !c.Pct.Known; rose == c.Metric.HigherIsBetter() {
		return matrix.VerdictBetter
	}
	return matrix.VerdictWorse
}

// hundredths rounds a percentage. Adding 0 turns a negative zero into a positive one.
func hundredths(pct float64) matrix.Measured[float64] {
	return matrix.Known(math.Round(100*pct)/100 + 0)
}

// tableChange is the change that a table's cells have in common.
type tableChange struct {
	id    matrix.Identity
	cells []*contrast
	// shifts has each cell's own change, where the rule compares separate runs.
	shifts []float64
	shift  float64
	bounds interval
}

func (w tableChange) judge(m metricSpec, thresholdPct float64) matrix.Change {
	w = w.proven(m)
	change := matrix.Change{Identity: w.id, Metric: m.Metric, Pct: hundredths(100 * math.Expm1(w.shift))}
	change.Matrix = matrix.AllCells
	setInterval(&change, w.bounds, thresholdPct)
	oldBound := countFunc(w.cells, func(c *contrast) bool { return c.old.lowerBound })
	newBound := countFunc(w.cells, func(c *contrast) bool { return c.now.lowerBound })
	allowForLowerBounds(&change, 2*oldBound >= len(w.cells), 2*newBound >= len(w.cells), thresholdPct)
	return change
}
