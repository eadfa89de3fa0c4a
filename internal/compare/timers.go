package compare

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"

	"benchmatrix/internal/xslices"
	"benchmatrix/matrix"
)

// Standard deviations between runs, as measured on a shared machine: of a cell that waits on
// a timer, and the range of those that are bound by the CPU.
const (
	minTimerDrift            = 0.01
	minCPUDrift, maxCPUDrift = 0.07, 0.15
)

// steadyAlpha is the chance that a cell which is too noisy for a timer passes for one.
const steadyAlpha = 0.05

// markTimers finds the cells that wait on a timer, and gives each its own drift. They do not
// feel the machine's speed, so they neither share the drift of the others nor tell of it.
func markTimers(cells []*contrast, m metricSpec) {
	for _, c := range cells {
		switch m.Metric {
		case matrix.MetricRPS, matrix.MetricP50:
			c.timerDrift = timerDrift(c.pair, m)
		case matrix.MetricP99:
			// The tail is too noisy to tell by, and drifts whatever the other requests wait for.
			if timerDrift(c.pair, specOf(matrix.MetricP50)) > 0 {
				c.timerDrift = m.drift
			}
		default:
		}
	}
}

// timerDrift returns the drift of a figure that a timer sets, and 0 for any other.
func timerDrift(p pair, m metricSpec) float64 {
	if m.Metric == matrix.MetricRPS && keptRate(p.before) && keptRate(p.after) {
		return minTimerDrift
	}
	// A slower machine stretches only the share of the time that is spent on a CPU.
	drift := max(minTimerDrift, maxCPUDrift*cpuShare(p.before, m), maxCPUDrift*cpuShare(p.after, m))
	if drift >= m.drift {
		return 0
	}
	// Idle CPUs alone may also mean a disk, a queue or a backend, and those are not steady.
	old, _ := m.read(p.before)
	now, _ := m.read(p.after)
	spread := varianceOf(old.logs).pooled(varianceOf(now.logs))
	if levels := withoutGaps(xslices.Map(p.reference, func(row *matrix.Row) float64 { return logOrGap(m.trendValue(row)) })); len(levels) >= minReferenceRuns {
		drift = max(drift, stepNoise(levels))
		if spread.df == 0 {
			spread = varianceOf(levels)
		}
	}
	if spread.df == 0 || max(drift, maxSD(spread)) >= m.drift {
		return 0
	}
	return drift
}

func keptRate(row *matrix.Row) bool {
	return row.Rate > 0 && math.Abs(row.RPS.Value/row.Rate-1) <= minTimerDrift
}

// cpuShare is the share of the figure's time in which the client or the server may have been
// on a CPU. It is 1 where the columns do not tell.
func cpuShare(row *matrix.Row, m metricSpec) float64 {
	if !row.ClientCPUPct.Known || !row.ServerCPUPct.Known || row.IsLowerBound() || slices.Contains(row.Causes, matrix.CauseServerCPU) {
		return 1
	}
	// One busy thread is a small percentage of many cores, but shows in the time per request.
	busy := row.ClientCPUPct.Value/100 + max(row.ServerCPUPct.Value/100, row.ServerCPUUS.Value*row.RPS.Value/1e6)
	if m.HigherIsBetter() {
		return busy
	}
	// Under a rate or a think time, all of that work falls into the time that requests are in flight.
	if inFlight := row.RPS.Value * row.P50MS.Value / 1000; inFlight > 0 {
		return busy / min(1, inFlight)
	}
	return 1
}

// maxSD is the upper confidence limit of a standard deviation, by the chi-squared distribution.
func maxSD(v variance) float64 {
	return math.Sqrt(v.value * v.df / (2 * mathext.GammaIncRegInv(v.df/2, steadyAlpha)))
}

func (c *contrast) isTimer() bool { return c.timerDrift > 0 }

// timerNoise shrinks a timer's measured variance toward its drift, in place of the table's noise.
func (c *contrast) timerNoise(measured variance) variance {
	return measured.pooled(variance{c.timerDrift * c.timerDrift, tableWeight})
}

// boundTimers sets the intervals of timers in two runs. Each drifts on its own, so its drift
// counts toward the error rate of the cells, as its noise does.
func boundTimers(cells []*contrast, alpha float64) {
	shifts, errorVars, drifts := xslices.Map(cells, (*contrast).shift), make([]variance, len(cells)), make([]variance, len(cells))
	for i, c := range cells {
		repeats := varianceOf(c.old.logs).pooled(varianceOf(c.now.logs))
		errorVars[i] = c.timerNoise(repeats).times(1/float64(len(c.old.logs)) + 1/float64(len(c.now.logs)))
		drifts[i] = assumed(c.timerDrift * c.timerDrift).plus(repeats).times(2)
	}
	peers := peersOf(shifts, errorVars)
	for i, c := range cells {
		margin := errorVars[i].plus(drifts[i]).margin(alpha)
		c.noise = max(0, margin-drifts[i].margin(alpha))
		c.bounds = new(around(shifts[i], margin).intersect(peers.bound(shifts[i], errorVars[i], alpha)))
	}
}
