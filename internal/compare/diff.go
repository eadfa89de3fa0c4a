// Package compare says what changed between results, and how sure that is.
// It does no I/O. docs/comparing.md explains the rules.
package compare

import (
	"cmp"
	"math"
	"slices"

	"benchmatrix/matrix"
)

// DefaultThresholdPct is the smallest change that matters, unless the user names another.
const DefaultThresholdPct = 5

// Options says how a diff is judged.
type Options struct {
	ThresholdPct float64
	// Raw judges by the threshold alone.
	Raw bool
	// Ignore names identity columns, as a user types them, to match cells without.
	Ignore []string
	// Only holds filters, as in Result.Filter.
	Only []string
}

var worstVerdictFirst = []matrix.Verdict{matrix.VerdictBroke, matrix.VerdictWorse, matrix.VerdictRemoved, matrix.VerdictAdded, matrix.VerdictFixed, matrix.VerdictBetter, matrix.VerdictUnsure, matrix.VerdictSame}

// Diff compares a result with earlier ones, of which there is at least one, the oldest
// first. Cells and statuses are matched against the last of them. Of a tuned matrix, only
// the result's settings of today are compared.
func Diff(earlier []*matrix.Result, current *matrix.Result, options Options) (*matrix.Diff, error) {
	current = WithoutCandidates(current)
	unfiltered := append(slices.Clone(earlier[max(0, len(earlier)-maxReferenceRuns-1):]), current)
	count := len(unfiltered) - 1
	axes := axesOf(unfiltered[count-1:]...)
	ignore, err := ignoredColumns(options.Ignore, axes)
	if err != nil {
		return nil, err
	}
	runs, err := filterRuns(unfiltered, options.Only, ignore)
	if err != nil {
		return nil, err
	}
	reference := runs[:count-1]
	d := &matrix.Diff{ThresholdPct: options.ThresholdPct, Old: runs[count-1], New: runs[count], Axes: axes}
	pairs, unmatched, err := matchCells(d.Old, d.New, ignore)
	if err != nil {
		return nil, err
	}
	if len(pairs) == 0 {
		// A filter such as status=failed may leave no cell at all, which is no error.
		old, now := d.Old, d.New
		if len(unmatched) == 0 {
			old, now = unfiltered[count-1], current
		}
		if err := CheckMatch(old, now, ignore...); err != nil {
			return nil, err
		}
	}
	d.Changes = withoutUntried(unmatched, unfiltered[count-1], current, ignore)
	rule := separateRuns
	if len(reference) >= minReferenceRuns {
		d.Method, d.EarlierRuns = matrix.MethodEarlierRuns, count
		if err := attachReference(pairs, reference, ignore); err != nil {
			return nil, err
		}
		rule = againstEarlierRuns
	}
	judgePairs(d, pairs, options, byTarget(rule))
	return d, nil
}

// rule sets the intervals of one metric of the cells, and returns the table-wide changes.
type rule func(cells []*contrast, m metricSpec) []tableChange

// judgePairs adds the changes of the pairs to the diff, and sorts them.
func judgePairs(d *matrix.Diff, pairs []pair, options Options, estimate rule) {
	d.Matched = len(pairs)
	var comparable []pair
	for _, p := range pairs {
		old, now := StatusOf(p.before), StatusOf(p.after)
		if old != matrix.StatusOK || now != matrix.StatusOK {
			d.Changes = append(d.Changes, p.statusChange())
		}
		// When the status changed, the change in the figures follows from that.
		if old == now {
			comparable = append(comparable, p)
		}
	}
	if options.Raw {
		d.Method = matrix.MethodThreshold
	}
	// Changes are large, and growing their list step by step would hold it twice.
	figures := 0
	for _, m := range metricSpecs {
		figures += countFunc(comparable, func(p pair) bool { value, runs := m.columns(p.after); return value.Known || len(runs) > 0 })
	}
	d.Changes = slices.Grow(d.Changes, figures+len(metricSpecs))
	for _, m := range metricSpecs {
		cells := contrasts(comparable, m)
		if !options.Raw {
			for _, shared := range estimate(cells, m) {
				if change := shared.judge(m, d.ThresholdPct); change.Significant() {
					d.Changes = append(d.Changes, change)
				}
			}
		}
		for _, c := range cells {
			d.Changes = append(d.Changes, c.judge(m, options))
		}
	}
	sortChanges(d)
}

// sortChanges orders by verdict, then table-wide changes first, then by size.
func sortChanges(d *matrix.Diff) {
	rank := func(c *matrix.Change) int {
		rank := 2 * slices.Index(worstVerdictFirst, c.Verdict)
		if !c.IsTableWide() {
			rank++
		}
		return rank
	}
	// A Change is large, so its index is sorted in its place.
	order, ranks, weights := make([]int, len(d.Changes)), make([]int, len(d.Changes)), make([]float64, len(d.Changes))
	for i := range d.Changes {
		c := &d.Changes[i]
		order[i], ranks[i], weights[i] = i, rank(c), severity(c)
		if c.Verdict == matrix.VerdictBetter {
			weights[i] = -weights[i]
		}
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(ranks[a]-ranks[b], cmp.Compare(weights[b], weights[a]), a-b) })
	// Each cycle of the order is applied in place.
	for start := range order {
		i := start
		for order[i] != start {
			next := order[i]
			d.Changes[i], d.Changes[next] = d.Changes[next], d.Changes[i]
			order[i], i = i, next
		}
		order[i] = i
	}
}

// severity is the logarithm of a change, positive if it is for the worse.
func severity(c *matrix.Change) float64 {
	size := math.Log1p(c.Pct.Value / 100)
	if c.Metric.HigherIsBetter() {
		return -size
	}
	return size
}
