package compare

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"benchmatrix/internal/group"
	"benchmatrix/matrix"
)

// ConfirmingRounds is how many fresh rounds the suspects get.
const ConfirmingRounds = 10

const (
	// MaxCandidates is the most groups that Suspects returns.
	MaxCandidates = 5
	// leastScore is the distance from 0, in standard errors, that is worth more rounds.
	leastScore = 1.5
	// typicalChange is the size of a real change, for ranking the suspects.
	typicalChange = 0.2
)

// One-sided error rates for rps. Those of the cells are for all of them together.
const (
	firstRoundsAlpha = 0.002
	confirmingAlpha  = 0.025
	sideWholeAlpha   = 0.001
)

// DiffBy compares each value of an identity column with the first, among the
// cells that are otherwise alike.
func DiffBy(result *matrix.Result, column string, options Options) (*matrix.Diff, error) {
	columns := matrix.IdentityColumns(result.Axes)
	by, err := matrix.FindColumn(columns, column)
	if err != nil {
		return nil, fmt.Errorf("--by: %w", err)
	}
	ignore, err := ignoredColumns(options.Ignore, result.Axes)
	if err != nil {
		return nil, err
	}
	if _, err := indexCells(result, ignore); err != nil {
		return nil, err
	}
	d := &matrix.Diff{Method: matrix.MethodSideBySide, ThresholdPct: options.ThresholdPct, Old: result, New: result, Axes: result.Axes, By: by}
	pairs := pairsAlong(result.Rows, by, ignore)
	if len(pairs) == 0 {
		return nil, fmt.Errorf("%s has no two cells that differ only in %s", result.Path, by.Name)
	}
	d.First = by.Text(pairs[0].before)
	estimate := func(cells []*contrast, m yardstick) []wholeChange { return sideBySide(cells, m, by) }
	if by.Name == "matrix" {
		// One matrix is measured after another, so they drift apart as runs do.
		d.Method, estimate = matrix.MethodTwoRuns, separateRuns
	}
	judgePairs(d, pairs, options, estimate)
	sortChanges(d)
	return d, nil
}

// Candidates returns up to five groups of one matrix's rows, as indices, that
// differ only in the column and are most likely to differ in their figures.
// Along knows them afterwards by their ConfirmingRounds further repeats.
func Candidates(rows []matrix.Row, axes []string, column string, thresholdPct float64) [][]int {
	by, err := matrix.FindColumn(matrix.IdentityColumns(axes), column)
	if err != nil {
		return nil
	}
	pairs := slices.DeleteFunc(pairsAlong(rows, by, nil), func(p pair) bool {
		return StatusOf(p.before) != matrix.StatusOK || StatusOf(p.after) != matrix.StatusOK
	})
	scores := suspicion(pairs, thresholdPct)
	keys := slices.SortedFunc(maps.Keys(scores), func(a, b string) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), cmp.Compare(a, b)) })
	indices := map[*matrix.Row]int{}
	for i := range rows {
		indices[&rows[i]] = i
	}
	var groups [][]int
	for _, key := range keys[:min(len(keys), MaxCandidates)] {
		var group []int
		for _, p := range pairs {
			if p.key == key {
				group = append(group, indices[p.before], indices[p.after])
			}
		}
		slices.Sort(group)
		groups = append(groups, slices.Compact(group))
	}
	return groups
}

// suspicion scores the groups that have a change past the threshold, by their keys.
func suspicion(pairs []pair, thresholdPct float64) map[string]float64 {
	scores := map[string]float64{}
	for _, m := range yardsticks {
		for _, t := range trialsOf(repeated(contrasts(pairs, m))) {
			score := math.Abs(t.first) / t.firstError.sd()
			if score < leastScore || math.Abs(100*(t.now.value/t.old.value-1)) < thresholdPct {
				continue
			}
			// The odds of a real change against none: of two equal scores, the larger change ranks higher.
			spread := 1 + typicalChange*typicalChange/t.firstError.value
			odds := m.share * m.share * math.Exp(score*score/2*(1-1/spread)) / math.Sqrt(spread)
			scores[t.key] = max(scores[t.key], odds)
		}
	}
	return scores
}

// pairsAlong orders the values of the column as the table first has them.
func pairsAlong(rows []matrix.Row, by matrix.Column, ignore []string) []pair {
	ignore = append(slices.Clone(ignore), by.Name)
	order, keys := map[string]int{}, make(map[*matrix.Row]string, len(rows))
	cells := make([]*matrix.Row, len(rows))
	for i := range rows {
		cells[i], keys[&rows[i]] = &rows[i], rows[i].Key(ignore...)
	}
	groups := slices.DeleteFunc(group.By(cells, func(row *matrix.Row) string { return keys[row] }), func(group []*matrix.Row) bool { return len(group) < 2 })
	for _, row := range slices.Concat(groups...) {
		if _, known := order[by.Text(row)]; !known {
			order[by.Text(row)] = len(order)
		}
	}
	var pairs []pair
	for _, group := range groups {
		slices.SortFunc(group, func(a, b *matrix.Row) int { return order[by.Text(a)] - order[by.Text(b)] })
		for _, row := range group[1:] {
			pairs = append(pairs, pair{before: group[0], after: row, key: keys[row]})
		}
	}
	return pairs
}

// trial is a contrast whose sides were measured next to each other.
type trial struct {
	*contrast
	// first is the change in the planned rounds, and fresh that in the confirming ones.
	first, fresh           float64
	firstError, freshError variance
	confirmed              bool
}

func trialsOf(cells []*contrast) []trial {
	confirmed := confirmedCells(cells)
	trials, noise := make([]trial, len(cells)), make([]variance, len(cells))
	for i, c := range cells {
		trials[i] = trial{contrast: c, first: c.shift(), confirmed: confirmed[c]}
		if len(c.old.logs) != len(c.now.logs) {
			noise[i] = varianceOf(c.old.logs).pooled(varianceOf(c.now.logs))
			continue
		}
		// The difference within a round is free of what the round did to both sides.
		rounds := differences(c.now.logs, c.old.logs)
		if confirmed[c] {
			fresh := rounds[len(rounds)-ConfirmingRounds:]
			trials[i].first, trials[i].fresh = average(rounds[:len(rounds)-ConfirmingRounds]), average(fresh)
			// A suspect's first rounds were chosen for agreeing, and understate its noise.
			rounds = fresh
		}
		noise[i] = varianceOf(rounds).times(0.5)
	}
	moderate(noise)
	for i, c := range cells {
		oldRounds, newRounds := len(c.old.logs), len(c.now.logs)
		if confirmed[c] {
			oldRounds, newRounds = oldRounds-ConfirmingRounds, newRounds-ConfirmingRounds
		}
		trials[i].firstError = noise[i].times(1/float64(oldRounds) + 1/float64(newRounds))
		trials[i].freshError = noise[i].times(2.0 / ConfirmingRounds)
	}
	return trials
}

// confirmedCells finds those that Suspects chose. Where it chose all of a
// matrix's there was no selection, and all rounds count alike.
func confirmedCells(cells []*contrast) map[*contrast]bool {
	confirmed := map[*contrast]bool{}
	for _, ofMatrix := range group.By(cells, func(c *contrast) string { return c.after.Matrix }) {
		planned := slices.Min(mapped(ofMatrix, (*contrast).repeats))
		longer := slices.DeleteFunc(ofMatrix, func(c *contrast) bool {
			return len(c.old.logs) != planned+ConfirmingRounds || len(c.now.logs) != planned+ConfirmingRounds
		})
		if len(group.By(longer, func(c *contrast) string { return c.key })) <= MaxCandidates {
			for _, c := range longer {
				confirmed[c] = true
			}
		}
	}
	return confirmed
}

func sideBySide(cells []*contrast, m yardstick, by matrix.Column) []wholeChange {
	trials := trialsOf(repeated(cells))
	confirmed := 0
	for _, t := range trials {
		if t.confirmed {
			confirmed++
		}
	}
	for _, t := range trials {
		// The rounds that made a cell a suspect cannot also convict it.
		if t.confirmed {
			t.noise = t.freshError.margin(m.share * confirmingAlpha / float64(max(confirmed, MaxCandidates)))
			if t.bounds = new(around(t.fresh, t.noise)); t.first*t.fresh < 0 {
				// Fresh rounds that contradict the first ones confirm nothing.
				t.bounds = new(t.bounds.or(interval{}))
			}
			t.noise *= math.Sqrt(ConfirmingRounds / float64(t.repeats()))
		} else {
			t.noise = t.firstError.margin(m.share * firstRoundsAlpha / float64(len(trials)))
			t.bounds = new(around(t.first, t.noise))
		}
	}
	var wholes []wholeChange
	ofValues := group.By(trials, func(t trial) string { return by.Text(t.after) })
	for _, ofValue := range ofValues {
		if len(ofValue) > 1 {
			wholes = append(wholes, wholeOfValue(ofValue, by, m.share*sideWholeAlpha/float64(len(ofValues))))
		}
	}
	return wholes
}

func wholeOfValue(trials []trial, by matrix.Column, alpha float64) wholeChange {
	var sum variance
	for _, t := range trials {
		sum = sum.plus(t.firstError)
	}
	var row matrix.Row
	_ = by.Set(&row, by.Text(trials[0].after)) // A column reads what it has written.
	shifts := mapped(trials, func(t trial) float64 { return t.first })
	shift, count := commonShift(shifts), float64(len(trials))
	// Cells that disagree have no change in common, however precise each is.
	sum.value = max(sum.value, count*math.Pow(robustSD(mapped(shifts, func(s float64) float64 { return s - shift })), 2))
	return wholeChange{
		id: row.Identity, cells: mapped(trials, func(t trial) *contrast { return t.contrast }),
		shift: shift, bounds: around(shift, sum.times(medianPenalty/(count*count)).margin(alpha)),
	}
}
