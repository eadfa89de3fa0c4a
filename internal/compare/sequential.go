package compare

import (
	"math"

	"benchmatrix/matrix"
)

const (
	// sequentialAlpha is the chance that any cell's interval for its deciding metric
	// ever misses the truth, at whatever round one looks.
	sequentialAlpha = 0.013
	// priorPrecision is the c² of the confidence sequence. This value makes it
	// tightest at 10 to 20 rounds.
	priorPrecision = 0.25
	// InstancePct is how far two processes of one server may differ with the same settings.
	InstancePct = 3
	// MinAutoRounds is the first round at which a comparison may end, and MaxAutoRounds the last.
	MinAutoRounds = 6
	MaxAutoRounds = 500
)

// sequenceMargin is the half-width of a confidence sequence for a mean, which holds
// at every n at once. It is the Gaussian mixture of Wang and Ramdas (arXiv 2310.03722),
// and infinite for the first few values.
func sequenceMargin(sd float64, n int, alpha float64) float64 {
	count := float64(n)
	root := math.Pow(alpha*alpha*priorPrecision/(count+priorPrecision), 1/count)
	room := root*(count+priorPrecision) - priorPrecision
	if room <= 0 {
		return math.Inf(1)
	}
	return sd * math.Sqrt((count-1)/count*(count+priorPrecision)*(1-root)/room)
}

// DecidingMetric returns the metric whose verdict ends a comparison. Under a rate, a think
// time or a replay the schedule sets rps, so the latency decides.
func DecidingMetric(row *matrix.Row) matrix.Metric {
	switch {
	case len(row.CapacityRuns) > 0:
		return matrix.MetricCapacity
	case IsPaced(row):
		return matrix.MetricP50
	}
	return matrix.MetricRPS
}

// isSequential reports whether the pair got rounds until it had a verdict. A test for a
// fixed number of rounds would not hold for it.
func (p pair) isSequential() bool {
	return p.before.Instance != "" && p.after.Instance != "" && !p.isRaced()
}

// sequence is one metric of a sequential pair. Each round counts once, as the
// difference between the sides' logarithms: all slices of a round share its processes.
type sequence struct {
	*contrast
	rounds    int
	shift, sd float64
	alpha     float64
	// instance is the margin for processes that were not restarted, and deferredLog how
	// far deferred work may have moved the change.
	instance, deferredLog float64
}

func newSequence(c *contrast, m metricSpec, comparisons int) sequence {
	s := sequence{contrast: c, rounds: c.repeats(), alpha: sequentialAlpha / float64(comparisons)}
	if m.Metric != DecidingMetric(c.after) && m.Metric != matrix.MetricServerCPU {
		s.alpha /= 4
	}
	rounds := differences(c.now.logs[:s.rounds], c.old.logs)
	s.shift, s.sd = mean(rounds), math.Sqrt(max(varianceOf(rounds).value, minVariance))
	if c.before.Instance == matrix.InstanceKept || c.after.Instance == matrix.InstanceKept {
		s.instance = math.Log1p(InstancePct / 100.0)
	}
	if m.Metric != matrix.MetricServerCPU {
		if s.deferredLog = deferredShift(c.before.DeferredPct.Value, c.after.DeferredPct.Value); !m.HigherIsBetter() {
			s.deferredLog = -s.deferredLog
		}
	}
	return s
}

// deferredShift returns how far the logarithm of the ratio of rps may be from its reading. Work
// that a side puts off is missing from its own time, and may slow the other side as much.
func deferredShift(oldPct, newPct float64) float64 {
	kept := func(pct float64) float64 { return math.Log1p(-min(pct, 99) / 100) }
	return 2 * (kept(newPct) - kept(oldPct))
}

// withMargin returns the change as it would stand if the noise left this margin.
func (s sequence) withMargin(change matrix.Change, margin, thresholdPct float64) matrix.Change {
	bounds := around(s.shift, math.Hypot(margin, s.instance))
	setInterval(&change, bounds.hull(interval{bounds.low + s.deferredLog, bounds.high + s.deferredLog}), thresholdPct)
	allowForLowerBounds(&change, s.old.lowerBound, s.now.lowerBound, thresholdPct)
	return change
}

// isSettled reports whether there is an answer after so many rounds, if they are like those
// so far. Where not even endless rounds would give one, a well-known change has to do.
func (s sequence) isSettled(change matrix.Change, rounds int, thresholdPct float64) bool {
	margin := sequenceMargin(s.sd, rounds, s.alpha)
	if rounds < MinAutoRounds || math.IsInf(margin, 1) {
		return false
	}
	isAnswer := func(c matrix.Change) bool {
		return c.Verdict != matrix.VerdictUnsure && c.LowPct.Known && c.HighPct.Known && c.HighPct.Value-c.LowPct.Value <= 2*thresholdPct
	}
	return isAnswer(s.withMargin(change, margin, thresholdPct)) ||
		s.hasAllowance(thresholdPct) && 100*margin <= thresholdPct/2 && !isAnswer(s.withMargin(change, margin/2, thresholdPct))
}

// hasAllowance reports whether much of the interval is there for something that rounds do not shrink.
func (s sequence) hasAllowance(thresholdPct float64) bool {
	return s.old.lowerBound || s.now.lowerBound || s.instance > 0 || 100*math.Abs(s.deferredLog) > thresholdPct/2
}

// judge completes a change that has its figures.
func (s sequence) judge(change matrix.Change, thresholdPct float64) matrix.Change {
	if margin := sequenceMargin(s.sd, s.rounds, s.alpha); math.IsInf(margin, 1) {
		s.judgeWithoutNoise(&change, thresholdPct)
	} else {
		change = s.withMargin(change, margin, thresholdPct)
	}
	if s.isSettled(change, s.rounds, thresholdPct) && change.Verdict != matrix.VerdictUnsure || change.Reason == matrix.ReasonZero {
		return change
	}
	// The steps grow, since the margin shrinks with the root of the rounds.
	const maxRounds = 100 * MaxAutoRounds
	needed := s.rounds
	for ; needed <= maxRounds && !s.isSettled(change, needed, thresholdPct); needed += 1 + needed/16 {
	}
	if needed > s.rounds && needed <= maxRounds {
		change.RepeatsNeeded = needed
	}
	switch {
	case change.Verdict != matrix.VerdictUnsure || change.Reason == matrix.ReasonLowerBound:
	case 100*math.Abs(s.deferredLog) > thresholdPct:
		change.Reason = matrix.ReasonDeferredWork
	case needed == s.rounds && s.instance > 0:
		change.Reason = matrix.ReasonInstance
	default:
		change.Reason = matrix.ReasonNoise
	}
	return change
}

// Stand judges two rows that were measured in the same rounds, as one of so many comparisons.
func Stand(old, now *matrix.Row, comparisons int, thresholdPct float64) matrix.Standing {
	p := pair{before: old, after: now}
	if StatusOf(old) == matrix.StatusOK && StatusOf(now) == matrix.StatusOK {
		for _, m := range metricSpecs {
			for _, c := range contrasts([]pair{p}, m) {
				if m.Metric == DecidingMetric(now) && c.repeats() > 0 {
					s := newSequence(c, m, comparisons)
					change := s.judge(c.change(m), thresholdPct)
					return matrix.Standing{Change: change, Rounds: s.rounds, Settled: s.isSettled(change, s.rounds, thresholdPct)}
				}
			}
		}
	}
	return matrix.Standing{Change: p.statusChange(), Rounds: int(now.Repeats.Value), Settled: true}
}
