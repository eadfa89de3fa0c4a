package compare

import (
	"math"
	"slices"

	"benchmatrix/matrix"
)

const (
	// referenceNights is how many runs before the last one give the usual level and noise.
	referenceNights = 10
	fewestNights    = 3
)

// One-sided error rates for rps: of a change that two nights in a row must
// show, and of one that counts at once. Those of the cells are for all together.
const (
	twoNightsCellsAlpha = 0.047
	twoNightsWholeAlpha = 0.05
	oneNightCellsAlpha  = 0.005
	oneNightWholeAlpha  = 0.002
)

// repeatsWeight is how many degrees of freedom a cell's noise between nights
// borrows from its noise between repeats.
const repeatsWeight = 10

// track is a cell through the earlier nights. The last of those is kept out of
// its usual level, since it may show the same change as tonight.
type track struct {
	*contrast
	// levels has the mean logarithm on each night, or NaN.
	levels []float64
	// values are the figures of those nights, and usual their mean level.
	values []float64
	usual  float64
	// repeatNoise is the variance of a level that the repeats account for.
	repeatNoise variance
}

// againstNights starts from the rule for two runs, and replaces its answer for
// each cell that has a history, unless that rule has flagged the cell.
func againstNights(cells []*contrast, m yardstick) []wholeChange {
	tracks := tracksOf(cells, m)
	if len(tracks) == 0 {
		return separateRuns(cells, m)
	}
	shifts := nightShifts(tracks)
	measured := slices.DeleteFunc(slices.Clone(shifts), math.IsNaN)
	wholes := separateRunsDrifting(cells, m, max(m.drift, robustSD(measured)))
	drift := varianceOf(measured).pooled(variance{m.drift * m.drift, tableWeight}).times(1 + 1/float64(len(measured)))

	errors := nightErrors(tracks, shifts)
	tonight := mapped(tracks, func(t *track) float64 { return average(t.now.logs) - t.usual })
	lastNight := mapped(tracks, func(t *track) float64 { return average(t.old.logs) - t.usual })
	peersTonight, peersLastNight := peersOf(tonight, errors), peersOf(lastNight, errors)
	bound := func(p peers, shift float64, err variance, alpha, wholeAlpha float64) interval {
		if !p.enough {
			// Without peers the nights' shifts were not taken out of the error.
			return around(shift, max(err.margin(alpha), drift.margin(wholeAlpha)))
		}
		return around(shift, math.Hypot(err.margin(alpha), drift.margin(wholeAlpha))).within(p.bound(shift, err, alpha))
	}
	// Two false flags in a row have the square of the chance of one, hence the root.
	count := float64(len(tracks))
	once, twice := m.share*oneNightCellsAlpha/count, m.share*twoNightsCellsAlpha/math.Sqrt(count)
	for i, t := range tracks {
		first := bound(peersLastNight, lastNight[i], errors[i], twice, twice)
		second := bound(peersTonight, tonight[i], errors[i], twice, twice)
		bounds := bound(peersTonight, tonight[i], errors[i], once, m.share*oneNightWholeAlpha).within(first.or(second))
		if t.bounds == nil || !t.bounds.excludesZero() || bounds.excludesZero() && (bounds.low > 0) == (t.bounds.low > 0) {
			t.old.value, t.bounds = middle(t.values), &bounds
			t.noise, t.awaitsNight = errors[i].margin(twice), second.excludesZero()
		}
	}
	if len(tracks) < 2 || len(wholes) > 0 && wholes[0].bounds.excludesZero() {
		return wholes
	}
	shift, margin := commonShift(tonight), drift.margin(m.share*twoNightsWholeAlpha)
	bounds := around(shift, margin).or(around(commonShift(lastNight), margin)).within(around(shift, drift.margin(m.share*oneNightWholeAlpha)))
	return []wholeChange{{cells: mapped(tracks, func(t *track) *contrast { return t.contrast }), shift: shift, bounds: bounds}}
}

func tracksOf(cells []*contrast, m yardstick) []*track {
	var tracks []*track
	for _, c := range cells {
		t := &track{contrast: c, levels: slices.Repeat([]float64{math.NaN()}, len(c.nights))}
		limited := 0
		for night, row := range c.nights {
			if row == nil || StatusOf(row) != matrix.StatusOK {
				continue
			}
			if r, ok := m.of(row); ok && len(r.logs) > 0 {
				t.levels[night], t.values = average(r.logs), append(t.values, r.value)
				t.usual += t.levels[night]
				t.repeatNoise = t.repeatNoise.pooled(varianceOf(r.logs).times(1 / float64(len(r.logs))))
				if r.limited {
					limited++
				}
			}
		}
		if len(t.values) >= fewestNights && c.repeats() > 0 {
			t.usual /= float64(len(t.values))
			c.old.limited = c.old.limited || 2*limited >= len(t.values)
			tracks = append(tracks, t)
		}
	}
	return tracks
}

// nightShifts returns how far each night lay from the usual, or NaN.
func nightShifts(tracks []*track) []float64 {
	shifts := make([]float64, len(tracks[0].levels))
	for night := range shifts {
		offsets := slices.DeleteFunc(mapped(tracks, func(t *track) float64 { return t.levels[night] - t.usual }), math.IsNaN)
		if shifts[night] = math.NaN(); len(offsets) > 0 {
			shifts[night] = middle(offsets)
		}
	}
	return shifts
}

// nightErrors returns the variance of one night's distance from each cell's usual level.
func nightErrors(tracks []*track, shifts []float64) []variance {
	if len(tracks) < fewestPeers {
		shifts = make([]float64, len(shifts))
	}
	errors := mapped(tracks, func(t *track) variance {
		return varianceOf(slices.DeleteFunc(differences(t.levels, shifts), math.IsNaN))
	})
	// Nights differ by more than their repeats explain, in a ratio that the table tells.
	var ratios []float64
	for i, t := range tracks {
		if t.repeatNoise.value > 0 {
			ratios = append(ratios, errors[i].value/t.repeatNoise.value)
		}
	}
	ratio := 1.0
	if len(ratios) > 0 {
		ratio = max(1, middle(ratios))
	}
	fromTable := slices.Clone(errors)
	moderate(fromTable)
	for i, t := range tracks {
		if t.repeatNoise.value > 0 && len(ratios) >= fewestPeers {
			errors[i] = errors[i].pooled(variance{t.repeatNoise.value * ratio, min(t.repeatNoise.df, repeatsWeight)})
		} else {
			errors[i] = fromTable[i]
		}
		errors[i].value = max(errors[i].value, leastVariance)
		// A cell that has fewer repeats tonight is noisier than it used to be.
		fewer := max(1, float64(len(t.old.logs))/float64(len(t.now.logs)))
		errors[i] = errors[i].times(fewer + 1/float64(len(t.values)))
	}
	return errors
}
