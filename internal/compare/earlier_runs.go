package compare

import (
	"math"
	"slices"

	"benchmatrix/internal/xslices"
	"benchmatrix/matrix"
)

const (
	// The reference runs, those before the last one, give the usual level and noise.
	maxReferenceRuns = 10
	minReferenceRuns = 3
)

// One-sided error rates for rps: of a change that two runs in a row must show, and of one
// that counts at once. Those of the cells are for all cells together.
const (
	twoInARowCellsAlpha = 0.047
	twoInARowTableAlpha = 0.05
	atOnceCellsAlpha    = 0.005
	atOnceTableAlpha    = 0.002
)

// repeatsWeight is how many degrees of freedom a cell's noise between runs borrows from
// its noise between repeats.
const repeatsWeight = 10

// cellReference is a cell with its reference runs. The last earlier run is not among them,
// since it may show the same change as the current one.
type cellReference struct {
	*contrast
	// levels has the mean logarithm in each run, or NaN.
	levels []float64
	// values are the figures of those runs, and usual is their mean level.
	values []float64
	usual  float64
	// repeatNoise is the variance of a level that the repeats account for.
	repeatNoise variance
	// lastIsBound says that the last earlier run is a lower bound.
	lastIsBound bool
}

// againstEarlierRuns is the rule for a folder of runs. It starts from the rule for two
// runs, and replaces its interval for each cell that has reference runs, unless that
// interval alone shows a change.
func againstEarlierRuns(cells []*contrast, m metricSpec) []tableChange {
	markTimers(cells, m)
	refs := referencesOf(cells, m)
	timers, others := partition(refs, (*cellReference).isTimer)
	drifting, drift := m, variance{m.drift * m.drift, tableWeight}
	var errorVars []variance
	if len(others) > 0 {
		shifts := referenceShifts(others)
		measured := withoutGaps(shifts)
		drifting.drift = max(m.drift, robustSD(measured))
		drift = varianceOf(measured).pooled(drift).times(1 + 1/float64(len(measured)))
		errorVars = runErrors(others, shifts)
	}
	tableWide := boundTwoRuns(cells, drifting)
	boundByReference(others, errorVars, drift, m, len(refs))
	for _, ref := range timers {
		err := ref.timerNoise(varianceOf(withoutGaps(ref.levels))).times(ref.errorFactor())
		boundByReference([]*cellReference{ref}, []variance{err}, assumed(0), m, len(refs))
	}
	if len(refs) < 2 || len(tableWide) > 0 && tableWide[0].bounds.excludesZero() {
		return tableWide
	}
	current, last := xslices.Map(refs, (*cellReference).currentShift), lastShifts(refs, m)
	shift, margin := commonShift(current), drift.margin(m.alphaShare*twoInARowTableAlpha)
	bounds := around(shift, margin).hull(around(commonShift(last), margin)).intersect(around(shift, drift.margin(m.alphaShare*atOnceTableAlpha)))
	return []tableChange{{cells: xslices.Map(refs, func(ref *cellReference) *contrast { return ref.contrast }), shifts: current, shift: shift, bounds: bounds}}
}

// currentShift is how far the new run lies from the usual level.
func (ref *cellReference) currentShift() float64 { return mean(ref.now.logs) - ref.usual }

// lastShifts are how far the run before lies from it. A lower bound confirms no change for the worse.
func lastShifts(refs []*cellReference, m metricSpec) []float64 {
	return xslices.Map(refs, func(ref *cellReference) float64 {
		return m.proven(mean(ref.old.logs)-ref.usual, false, ref.lastIsBound)
	})
}

// errorFactor turns the variance between runs into that of the current shift.
func (ref *cellReference) errorFactor() float64 {
	// A cell that now has fewer repeats is noisier than it used to be.
	return max(1, float64(len(ref.old.logs))/float64(len(ref.now.logs))) + 1/float64(len(ref.values))
}

// boundByReference sets the intervals of cells that share their drift, in a table of so many cells.
func boundByReference(refs []*cellReference, errorVars []variance, drift variance, m metricSpec, tableCells int) {
	current, last := xslices.Map(refs, (*cellReference).currentShift), lastShifts(refs, m)
	currentPeers, lastPeers := peersOf(current, errorVars), peersOf(last, errorVars)
	bound := func(p peers, shift float64, err variance, alpha, tableAlpha float64) interval {
		if !p.enough {
			// Without peers the run effect is still in the error.
			return around(shift, max(err.margin(alpha), drift.margin(tableAlpha)))
		}
		return around(shift, math.Hypot(err.margin(alpha), drift.margin(tableAlpha))).intersect(p.bound(shift, err, alpha))
	}
	// Two false flags in a row have the square of the chance of one, hence the root.
	count := float64(tableCells)
	once, twice := m.alphaShare*atOnceCellsAlpha/count, m.alphaShare*twoInARowCellsAlpha/math.Sqrt(count)
	for i, ref := range refs {
		first := bound(lastPeers, last[i], errorVars[i], twice, twice)
		second := bound(currentPeers, current[i], errorVars[i], twice, twice)
		bounds := bound(currentPeers, current[i], errorVars[i], once, m.alphaShare*atOnceTableAlpha).intersect(first.hull(second))
		if ref.bounds == nil || !ref.bounds.excludesZero() || bounds.excludesZero() && (bounds.low > 0) == (ref.bounds.low > 0) {
			ref.old.value, ref.bounds = median(ref.values), &bounds
			ref.noise, ref.firstSeen = errorVars[i].margin(twice), second.excludesZero()
		}
	}
}

func referencesOf(cells []*contrast, m metricSpec) []*cellReference {
	var refs []*cellReference
	for _, c := range cells {
		ref := &cellReference{contrast: c, levels: slices.Repeat([]float64{math.NaN()}, len(c.reference)), lastIsBound: c.old.lowerBound}
		readings := make([]reading, len(c.reference))
		for run, row := range c.reference {
			if row != nil && StatusOf(row) == matrix.StatusOK {
				readings[run], _ = m.read(row)
			}
		}
		// Lower bounds would pull the usual level down, so they count only where too few runs are exact.
		exactOnly := countFunc(readings, func(r reading) bool { return len(r.logs) > 0 && !r.lowerBound }) >= minReferenceRuns
		lowerBounds := 0
		for run, r := range readings {
			if len(r.logs) > 0 && (!exactOnly || !r.lowerBound) {
				ref.levels[run], ref.values = mean(r.logs), append(ref.values, r.value)
				ref.usual += ref.levels[run]
				ref.repeatNoise = ref.repeatNoise.pooled(varianceOf(r.logs).times(1 / float64(len(r.logs))))
				if r.lowerBound {
					lowerBounds++
				}
			}
		}
		if len(ref.values) >= minReferenceRuns && c.repeats() > 0 {
			ref.usual /= float64(len(ref.values))
			c.old.lowerBound = c.old.lowerBound || 2*lowerBounds >= len(ref.values)
			refs = append(refs, ref)
		}
	}
	return refs
}

// referenceShifts returns how far each reference run lay from the usual levels, or NaN.
func referenceShifts(refs []*cellReference) []float64 {
	shifts := make([]float64, len(refs[0].levels))
	for run := range shifts {
		shifts[run] = MedianOf(xslices.Map(refs, func(ref *cellReference) float64 { return ref.levels[run] - ref.usual }))
	}
	return shifts
}

// runErrors returns the variance of one run's distance from each cell's usual level.
func runErrors(refs []*cellReference, shifts []float64) []variance {
	if len(refs) < minPeers {
		shifts = make([]float64, len(shifts))
	}
	errorVars := xslices.Map(refs, func(ref *cellReference) variance {
		return varianceOf(withoutGaps(differences(ref.levels, shifts)))
	})
	// Runs differ by more than their repeats explain. The table gives the ratio.
	var ratios []float64
	for i, ref := range refs {
		if ref.repeatNoise.value > 0 {
			ratios = append(ratios, errorVars[i].value/ref.repeatNoise.value)
		}
	}
	ratio := 1.0
	if len(ratios) > 0 {
		ratio = max(1, median(ratios))
	}
	fromTable := slices.Clone(errorVars)
	moderate(fromTable)
	for i, ref := range refs {
		if ref.repeatNoise.value > 0 && len(ratios) >= minPeers {
			errorVars[i] = errorVars[i].pooled(variance{ref.repeatNoise.value * ratio, min(ref.repeatNoise.df, repeatsWeight)})
		} else {
			errorVars[i] = fromTable[i]
		}
		errorVars[i].value = max(errorVars[i].value, minVariance)
		errorVars[i] = errorVars[i].times(ref.errorFactor())
	}
	return errorVars
}
