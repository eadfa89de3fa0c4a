package compare

import (
	"math"
	"slices"

	"benchmatrix/matrix"
)

const (
	// beyondDoubt is the ratio of rps that gets a verdict without a measure of the noise.
	beyondDoubt = 3
	// mostRepeats is the most that it is worth advising.
	mostRepeats = 200
)

// interval bounds the logarithm of a ratio.
type interval struct{ low, high float64 }

func around(centre, margin float64) interval { return interval{centre - margin, centre + margin} }

// within is what two intervals both allow.
func (i interval) within(other interval) interval {
	return interval{max(i.low, other.low), min(i.high, other.high)}
}

// or is what either allows.
func (i interval) or(other interval) interval {
	return interval{min(i.low, other.low), max(i.high, other.high)}
}

func (i interval) excludesZero() bool { return i.low > 0 || i.high < 0 }

// contrast is one metric of a pair of cells. A rule fills in what follows the readings.
type contrast struct {
	pair
	old, now reading

	// bounds is nil where there is no measure of the noise.
	bounds *interval
	// noise is the part of the interval's margin that more repeats would shrink.
	noise float64
	// awaitsNight says that one more run like this would settle it.
	awaitsNight bool
}

func contrasts(pairs []pair, m yardstick) []*contrast {
	var cells []*contrast
	for _, p := range pairs {
		old, hasOld := m.of(p.before)
		now, hasNew := m.of(p.after)
		if hasOld && hasNew {
			cells = append(cells, &contrast{pair: p, old: old, now: now})
		}
	}
	return cells
}

func (c *contrast) repeats() int { return min(len(c.old.logs), len(c.now.logs)) }

// shift is the change in the mean of the repeats' logarithms.
func (c *contrast) shift() float64 { return average(c.now.logs) - average(c.old.logs) }

func repeated(cells []*contrast) []*contrast {
	return slices.DeleteFunc(slices.Clone(cells), func(c *contrast) bool { return c.repeats() < 2 })
}

// isPinned is true if every repeat of both sides gave the same value, which leaves no room for drift.
func (c *contrast) isPinned() bool {
	differs := func(value float64) bool { return value != c.old.logs[0] }
	return c.repeats() > 1 && !slices.ContainsFunc(c.old.logs, differs) && !slices.ContainsFunc(c.now.logs, differs)
}

func (c *contrast) judge(m yardstick, options Options) matrix.Change {
	change := matrix.Change{
		Identity: c.after.Identity, Before: c.before, After: c.after, Metric: m.Metric,
		Old: matrix.Known(c.old.value), New: matrix.Known(c.now.value), Verdict: matrix.VerdictUnsure,
	}
	if c.old.value > 0 {
		change.Pct = hundredths(100 * (c.now.value/c.old.value - 1))
	}
	switch {
	case options.Raw:
		change.Verdict = matrix.VerdictSame
		if isPast(&change, options.ThresholdPct) {
			change.Verdict = direction(&change)
		}
	case c.bounds == nil:
		c.judgeWithoutNoise(&change, options.ThresholdPct)
	default:
		if c.isPinned() {
			c.bounds = new(around(0, math.Sqrt(leastVariance)))
		}
		setInterval(&change, *c.bounds, options.ThresholdPct)
		if change.Verdict == matrix.VerdictUnsure {
			c.explainDoubt(&change, options.ThresholdPct)
		}
		allowForClient(&change, c.old.limited, c.now.limited, options.ThresholdPct)
	}
	return change
}

func (c *contrast) judgeWithoutNoise(change *matrix.Change, thresholdPct float64) {
	low, high := min(c.old.value, c.now.value), max(c.old.value, c.now.value)
	vast := high > 0 && isPast(change, thresholdPct) &&
		(change.Metric == matrix.MetricRPS && high >= beyondDoubt*low || change.Metric == matrix.MetricCapacity && low == 0)
	verdict := direction(change)
	switch {
	case vast && (verdict == matrix.VerdictWorse && c.now.limited || verdict == matrix.VerdictBetter && c.old.limited):
		change.Reason = matrix.ReasonLowerBound
	case vast:
		change.Verdict = verdict
	case high == 0 && change.Metric.HigherIsBetter():
		change.Verdict = matrix.VerdictSame
	case c.repeats() == 0:
		change.Reason = matrix.ReasonZero
	default:
		change.Reason = matrix.ReasonOneRepeat
	}
}

func (c *contrast) explainDoubt(change *matrix.Change, thresholdPct float64) {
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
	case c.awaitsNight && isPast(change, thresholdPct):
		change.Reason = matrix.ReasonFirstSeen
	case room <= 0:
		change.Reason = matrix.ReasonDrift
	default:
		change.Reason = matrix.ReasonNoise
		if needed := math.Ceil(float64(c.repeats()) * c.noise * c.noise / (room * room)); needed <= mostRepeats {
			change.RepeatsNeeded = max(int(needed), c.repeats()+1)
		}
	}
}

// setInterval widens the interval to hold the change shown. That comes from the
// table's columns, which differ a little from the means of the repeats.
func setInterval(c *matrix.Change, bounds interval, thresholdPct float64) {
	// Beyond this a percentage says nothing more, and would overflow in the end.
	const widest = 20
	c.LowPct = hundredths(min(c.Pct.Value, 100*math.Expm1(bounds.low)))
	c.HighPct = hundredths(max(c.Pct.Value, 100*math.Expm1(min(bounds.high, widest))))
	c.Verdict = verdictOfInterval(c, thresholdPct)
}

// verdictOfInterval goes by the figures that are printed, so that the two cannot disagree.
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

// allowForClient opens the interval toward what a saturated client may have hidden.
func allowForClient(c *matrix.Change, oldLimited, newLimited bool, thresholdPct float64) {
	worseEnd, betterEnd := &c.LowPct, &c.HighPct
	if !c.Metric.HigherIsBetter() {
		worseEnd, betterEnd = betterEnd, worseEnd
	}
	if oldLimited {
		*worseEnd = matrix.Measured[float64]{}
	}
	if newLimited {
		*betterEnd = matrix.Measured[float64]{}
	}
	if c.Verdict = verdictOfInterval(c, thresholdPct); c.Verdict == matrix.VerdictUnsure && (oldLimited || newLimited) {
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

// hundredths adds 0 to be rid of a negative zero.
func hundredths(pct float64) matrix.Measured[float64] {
	return matrix.Known(math.Round(100*pct)/100 + 0)
}

// wholeChange is the change that a table's cells have in common.
type wholeChange struct {
	id     matrix.Identity
	cells  []*contrast
	shift  float64
	bounds interval
}

func (w wholeChange) judge(m yardstick, thresholdPct float64) matrix.Change {
	change := matrix.Change{Identity: w.id, Metric: m.Metric, Pct: hundredths(100 * math.Expm1(w.shift))}
	change.Matrix = matrix.AllCells
	setInterval(&change, w.bounds, thresholdPct)
	var oldLimited, newLimited int
	for _, c := range w.cells {
		if c.old.limited {
			oldLimited++
		}
		if c.now.limited {
			newLimited++
		}
	}
	allowForClient(&change, 2*oldLimited >= len(w.cells), 2*newLimited >= len(w.cells), thresholdPct)
	return change
}
