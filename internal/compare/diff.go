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

// Options are the flags of a diff.
type Options struct {
	ThresholdPct float64
	// Raw judges by the threshold alone.
	Raw bool
	// Ignore names identity columns, as a user types them, to match cells without.
	Ignore []string
}

var worstVerdictFirst = []matrix.Verdict{matrix.VerdictBroke, matrix.VerdictWorse, matrix.VerdictRemoved, matrix.VerdictAdded, matrix.VerdictFixed, matrix.VerdictBetter, matrix.VerdictUnsure, matrix.VerdictSame}

// Diff compares a result with earlier ones, of which there is at least one,
// the oldest first. The last says which cells there were and what their status was.
func Diff(earlier []*matrix.Result, tonight *matrix.Result, options Options) (*matrix.Diff, error) {
	earlier = earlier[max(0, len(earlier)-referenceNights-1):]
	last, reference := earlier[len(earlier)-1], earlier[:len(earlier)-1]
	d := &matrix.Diff{ThresholdPct: options.ThresholdPct, Old: last, New: tonight, Axes: axesOf(last, tonight)}
	ignore, err := ignoredColumns(options.Ignore, d.Axes)
	if err != nil {
		return nil, err
	}
	pairs, unmatched, err := matchCells(last, tonight, ignore)
	if err != nil {
		return nil, err
	}
	d.Changes = unmatched
	rule := separateRuns
	if len(reference) >= fewestNights {
		d.Method, d.EarlierRuns = matrix.MethodEarlierRuns, len(earlier)
		if err := attachNights(pairs, reference, ignore); err != nil {
			return nil, err
		}
		rule = againstNights
	}
	judgePairs(d, pairs, options, rule)
	sortChanges(d)
	return d, nil
}

// rule puts intervals on one metric of the cells, and returns the changes of the table as a whole.
type rule func(cells []*contrast, m yardstick) []wholeChange

func judgePairs(d *matrix.Diff, pairs []pair, options Options, estimate rule) {
	d.Matched = len(pairs)
	var comparable []pair
	for _, p := range pairs {
		old, now := StatusOf(p.before), StatusOf(p.after)
		if old != matrix.StatusOK || now != matrix.StatusOK {
			d.Changes = append(d.Changes, p.statusChange())
		}
		// The figures of a cell that broke are part of its failure, and no second piece of news.
		if old == now {
			comparable = append(comparable, p)
		}
	}
	if options.Raw {
		d.Method = matrix.MethodThreshold
	}
	for _, m := range yardsticks {
		cells := contrasts(comparable, m)
		if !options.Raw {
			for _, whole := range estimate(cells, m) {
				if change := whole.judge(m, d.ThresholdPct); change.Significant() {
					d.Changes = append(d.Changes, change)
				}
			}
		}
		for _, c := range cells {
			d.Changes = append(d.Changes, c.judge(m, options))
		}
	}
}

func sortChanges(d *matrix.Diff) {
	rank := func(c *matrix.Change) int {
		rank := 2 * slices.Index(worstVerdictFirst, c.Verdict)
		if !c.IsTableWide() {
			rank++
		}
		return rank
	}
	// Sorting indices spares moving large values about.
	order, ranks, weights := make([]int, len(d.Changes)), make([]int, len(d.Changes)), make([]float64, len(d.Changes))
	for i := range d.Changes {
		c := &d.Changes[i]
		order[i], ranks[i], weights[i] = i, rank(c), harm(c)
		if c.Verdict == matrix.VerdictBetter {
			weights[i] = -weights[i]
		}
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(ranks[a]-ranks[b], cmp.Compare(weights[b], weights[a]), a-b) })
	sorted := make([]matrix.Change, len(order))
	for i, from := range order {
		sorted[i] = d.Changes[from]
	}
	d.Changes = sorted
}

// harm is the size of a change on the scale of logarithms, positive if it is for the worse.
func harm(c *matrix.Change) float64 {
	size := math.Log1p(c.Pct.Value / 100)
	if c.Metric.HigherIsBetter() {
		return -size
	}
	return size
}
