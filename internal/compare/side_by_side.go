package compare

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"benchmatrix/internal/group"
	"benchmatrix/internal/xslices"
	"benchmatrix/matrix"
)

// ConfirmingRounds is the number of further rounds that the candidates get.
const ConfirmingRounds = 10

const (
	// MaxCandidates is the maximum number of groups that Candidates returns.
	MaxCandidates = 5
	// minScore is the distance from 0, in standard errors, that is worth more rounds.
	minScore = 1.5
	// typicalChange is the size of a real change, for ranking the candidates.
	typicalChange = 0.2
)

// One-sided error rates for rps. Those of the cells are for all of them together.
const (
	plannedRoundsAlpha = 0.002
	confirmingAlpha    = 0.025
	sideTableAlpha     = 0.001
)

// ErrNoPairs is the cause of refusing a column that has nothing to compare.
var ErrNoPairs = errors.New("no two cells")

// DiffBy compares each value of an identity column with the first, among the
// cells that are otherwise alike.
func DiffBy(result *matrix.Result, column string, options Options) (*matrix.Diff, error) {
	result, err := result.Filter(options.Only)
	if err != nil {
		return nil, err
	}
	by, err := matrix.FindColumn(matrix.IdentityColumns(result.Axes), column)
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
	putOldSideFirst(pairs, result, by)
	if len(pairs) == 0 {
		return nil, fmt.Errorf("%s has %w that differ only in %s", result.Path, ErrNoPairs, by.Name)
	}
	d.First = by.Text(pairs[0].before)
	fixed := slices.DeleteFunc(slices.Clone(pairs), pair.isSequential)
	if len(fixed) < len(pairs) && !slices.ContainsFunc(fixed, func(p pair) bool { return p.before.RPS.Known && p.after.RPS.Known }) {
		d.Method = matrix.MethodSequential
	}
	if !slices.ContainsFunc(pairs, func(p pair) bool { return !p.isRaced() && p.before.RPS.Known && p.after.RPS.Known }) && slices.ContainsFunc(pairs, pair.isRaced) {
		d.Method = matrix.MethodTwoRuns
	}
	estimate := func(cells []*contrast, m metricSpec) []tableChange {
		// Candidates are measured at different times, as separate runs are. They are no
		// fair sample of the table, so they have no change in common.
		raced, cells := partition(cells, (*contrast).isRaced)
		separateRuns(raced, m)
		for _, c := range cells {
			if c.isSequential() {
				c.comparisons = len(pairs) - len(fixed)
			}
		}
		return sideBySide(slices.DeleteFunc(slices.Clone(cells), (*contrast).isSequential), m, by)
	}
	if by.Name == "matrix" {
		// One matrix is measured after another, so they drift apart as runs do.
		d.Method, estimate = matrix.MethodTwoRuns, separateRuns
	}
	judgePairs(d, pairs, options, estimate)
	return d, nil
}

// putOldSideFirst keeps the verdicts of a run against an old side, however its table was sorted.
func putOldSideFirst(pairs []pair, result *matrix.Result, by matrix.Column) {
	for i, p := range pairs {
		isAgainst := p.isSequential() && (result.Run == nil || result.Run.Against != nil)
		if isAgainst && by.Name == "axis."+matrix.SideAxis && by.Text(p.after) == matrix.SideOld {
			pairs[i].before, pairs[i].after = p.after, p.before
		}
	}
}

// Candidates chooses the cells that get confirming rounds. It returns the groups of one
// matrix's rows, as indices, that differ only in the column and are most likely to differ
// in their figures.
func Candidates(rows []matrix.Row, axes []string, column string, thresholdPct float64) [][]int {
	by, err := matrix.FindColumn(matrix.IdentityColumns(axes), column)
	if err != nil {
		return nil
	}
	pairs := slices.DeleteFunc(pairsAlong(rows, by, nil), func(p pair) bool {
		return StatusOf(p.before) != matrix.StatusOK || StatusOf(p.after) != matrix.StatusOK
	})
	scores := candidateScores(pairs, thresholdPct)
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

// candidateScores scores the groups that have a change past the threshold, by their keys.
func candidateScores(pairs []pair, thresholdPct float64) map[string]float64 {
	scores := map[string]float64{}
	for _, m := range speedSpecs {
		for _, t := range pairedTests(repeated(contrasts(pairs, m))) {
			score := math.Abs(t.planned) / t.plannedError.sd()
			if score < minScore || math.Abs(100*(t.now.value/t.old.value-1)) < thresholdPct {
				continue
			}
			// The odds of a real change against none: of two equal scores, the larger change ranks higher.
			spread := 1 + typicalChange*typicalChange/t.plannedError.value
			odds := m.alphaShare * m.alphaShare * math.Exp(score*score/2*(1-1/spread)) / math.Sqrt(spread)
			scores[t.key] = max(scores[t.key], odds)
		}
	}
	return scores
}

// pairsAlong pairs each value of the column with the first, in the table's order.
func pairsAlong(rows []matrix.Row, by matrix.Column, ignore []string) []pair {
	ignore = append(slices.Clone(ignore), by.Name)
	order, keys := map[string]int{}, make(map[*matrix.Row]string, len(rows))
	cells, places := make([]*matrix.Row, len(rows)), make(map[*matrix.Row]int, len(rows))
	for i := range rows {
		cells[i], keys[&rows[i]], places[&rows[i]] = &rows[i], rows[i].Key(ignore...), i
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
			a, b := places[group[0]], places[row]
			pairs = append(pairs, pair{before: group[0], after: row, key: keys[row], rows: [2]int{min(a, b), max(a, b)}})
		}
	}
	return pairs
}

// pairedTest is a contrast whose sides were measured in the same rounds.
type pairedTest struct {
	*contrast
	// planned is the change in the planned rounds, and fresh that in the confirming ones.
	planned, fresh           float64
	plannedError, freshError variance
	// freshRounds is the number of confirming rounds that both sides have.
	freshRounds int
}

// isConfirmed reports whether there are enough confirming rounds to measure their noise.
func (t pairedTest) isConfirmed() bool { return t.freshRounds > 1 }

func pairedTests(cells []*contrast) []pairedTest {
	tests, noise := make([]pairedTest, len(cells)), make([]variance, len(cells))
	for i, c := range cells {
		old, oldFresh := splitConfirming(c.old.logs, c.before)
		now, newFresh := splitConfirming(c.now.logs, c.after)
		t := pairedTest{contrast: c, planned: mean(now) - mean(old), freshRounds: min(len(oldFresh), len(newFresh))}
		// The difference within a round is free of what the round did to both sides.
		switch {
		case t.isConfirmed():
			// The planned rounds were selected for agreeing, and understate the noise.
			rounds := differences(newFresh[:t.freshRounds], oldFresh)
			t.fresh, noise[i] = mean(rounds), varianceOf(rounds).times(0.5)
		case len(old) == len(now):
			noise[i] = varianceOf(differences(now, old)).times(0.5)
		default:
			noise[i] = varianceOf(old).pooled(varianceOf(now))
		}
		tests[i] = t
	}
	moderate(noise)
	for i, c := range cells {
		old, _ := splitConfirming(c.old.logs, c.before)
		now, _ := splitConfirming(c.now.logs, c.after)
		tests[i].plannedError = noise[i].times(1/float64(len(old)) + 1/float64(len(now)))
		tests[i].freshError = noise[i].times(2 / float64(max(tests[i].freshRounds, 1)))
	}
	return tests
}

// splitConfirming splits a row's repeats into the planned and the confirming ones.
// A candidate has two planned ones or more, whatever an edited table says.
func splitConfirming(logs []float64, row *matrix.Row) (planned, fresh []float64) {
	at := max(2, int64(len(logs))-row.ConfirmRepeats.Value)
	return logs[:at], logs[at:]
}

// sideBySide is the rule for cells that were measured in the same rounds.
func sideBySide(cells []*contrast, m metricSpec, by matrix.Column) []tableChange {
	tests := pairedTests(repeated(cells))
	confirmed := countFunc(tests, pairedTest.isConfirmed)
	for _, t := range tests {
		// A candidate is judged on its confirming rounds only. The planned rounds selected
		// it, so counting them too would bias the result.
		if t.isConfirmed() {
			t.noise = t.freshError.margin(m.alphaShare * confirmingAlpha / float64(max(confirmed, MaxCandidates)))
			if t.bounds = new(around(t.fresh, t.noise)); t.planned*t.fresh < 0 {
				// Rounds that contradict the planned ones confirm nothing.
				t.bounds = new(t.bounds.hull(interval{}))
			}
			t.noise *= math.Sqrt(float64(t.freshRounds) / float64(t.repeats()))
		} else {
			t.noise = t.plannedError.margin(m.alphaShare * plannedRoundsAlpha / float64(len(tests)))
			t.bounds = new(around(t.planned, t.noise))
		}
	}
	var tableWide []tableChange
	measured := slices.DeleteFunc(slices.Clone(cells), func(c *contrast) bool { return c.repeats() == 0 })
	ofValues := group.By(measured, func(c *contrast) string { return by.Text(c.after) })
	testsOf := map[string][]pairedTest{}
	for _, t := range tests {
		testsOf[by.Text(t.after)] = append(testsOf[by.Text(t.after)], t)
	}
	for _, ofValue := range ofValues {
		value, alpha := by.Text(ofValue[0].after), m.alphaShare*sideTableAlpha/float64(len(ofValues))
		var w tableChange
		switch own := testsOf[value]; {
		case len(own) > 1 && 2*len(own) > len(ofValue):
			w = tableChangeOf(own, alpha)
		case len(ofValue) >= minPeers:
			w = pooledChangeOf(ofValue, alpha)
		default:
			continue
		}
		var row matrix.Row
		_ = by.Set(&row, value) // A column reads what it has written.
		w.id = row.Identity
		tableWide = append(tableWide, w)
	}
	return tableWide
}

// pooledChangeOf returns the change that pairs share, with their scatter as the noise where
// repeats do not show it. A slow spell moves all pairs of a block alike, so the blocks count
// as the measurements. A steady trend has no scatter, and shrinks with the length of a block.
func pooledChangeOf(cells []*contrast, alpha float64) tableChange {
	shifts, blocks := xslices.Map(cells, (*contrast).shift), float64(countBlocks(cells))
	err := varianceOf(shifts).times(max(1/blocks, medianPenalty/float64(len(cells))))
	err.value += 2 * minCPUDrift * minCPUDrift / (blocks * blocks)
	shift := commonShift(shifts)
	return tableChange{cells: cells, shift: shift, bounds: around(shift, err.margin(alpha))}
}

// countBlocks counts the stretches of the table that no pair leaves, which is how often the
// run went from one value to the other: cells are measured in the order of their rows.
func countBlocks(cells []*contrast) int {
	blocks, end := 0, -1
	for _, c := range slices.SortedFunc(slices.Values(cells), func(a, b *contrast) int { return a.rows[0] - b.rows[0] }) {
		if c.rows[0] > end {
			blocks++
		}
		end = max(end, c.rows[1])
	}
	return blocks
}

// tableChangeOf returns the change that all cells with one value of the column share.
func tableChangeOf(tests []pairedTest, alpha float64) tableChange {
	var sum variance
	for _, t := range tests {
		sum = sum.plus(t.plannedError)
	}
	shifts := xslices.Map(tests, func(t pairedTest) float64 { return t.planned })
	shift, count := commonShift(shifts), float64(len(tests))
	// Cells that disagree have no change in common, however precise each is.
	sum.value = max(sum.value, count*math.Pow(robustSD(xslices.Map(shifts, func(s float64) float64 { return s - shift })), 2))
	return tableChange{
		cells: xslices.Map(tests, func(t pairedTest) *contrast { return t.contrast }),
		shift: shift, bounds: around(shift, sum.times(medianPenalty/(count*count)).margin(alpha)),
	}
}
