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

// WholeTable is the matrix of a change across the table as a whole.
const WholeTable = "*"

// Options are the flags of a diff.
type Options struct {
	ThresholdPct float64
	// Raw judges by the threshold alone.
	Raw bool
	// Ignore names identity columns, as a user types them, to match cells without.
	Ignore []string
}

// Verdict is the judgement of one change.
type Verdict string

// The verdicts.
const (
	Broke   Verdict = "broke"
	Worse   Verdict = "worse"
	Removed Verdict = "removed"
	Added   Verdict = "added"
	Fixed   Verdict = "fixed"
	Better  Verdict = "better"
	Unsure  Verdict = "unsure"
	Same    Verdict = "same"
)

var worstVerdictFirst = []Verdict{Broke, Worse, Removed, Added, Fixed, Better, Unsure, Same}

// Doubt says why a verdict is Unsure.
type Doubt int

// The doubts.
const (
	// Noise is the variation between repeats, which more repeats would overcome.
	Noise Doubt = iota + 1
	// Drift is the variation between runs, which they would not.
	Drift
	// OneRepeat leaves the noise unknown.
	OneRepeat
	// ClientLimit is a saturated client, which hides what the server can do.
	ClientLimit
	// FirstNight is a change that counts if the next run shows it too.
	FirstNight
	// Zero is a figure of 0, from which there is no ratio.
	Zero
)

// Rule names the way in which a diff was judged.
type Rule int

// The rules.
const (
	TwoRuns Rule = iota
	EarlierNights
	SideBySide
	ThresholdAlone
)

// Change is one metric of one cell, or of the table as a whole.
type Change struct {
	matrix.Identity
	// Before and After are the rows compared: nil for the whole table, and for
	// the side that an added or removed cell lacks.
	Before, After *matrix.Row
	Metric        Metric
	// Old and New are unknown for Status and for the whole table.
	Old, New matrix.Measured[float64]
	// Pct is the change from Old to New. An unknown end of its interval is open.
	Pct, LowPct, HighPct matrix.Measured[float64]
	Verdict              Verdict
	Doubt                Doubt
	// RepeatsNeeded is about how many would settle a doubt of Noise.
	RepeatsNeeded int
}

// IsWhole reports whether the change is that of the table as a whole.
func (c *Change) IsWhole() bool { return c.Before == nil && c.After == nil }

// IsNews reports whether the change is more than noise or no change.
func (c *Change) IsNews() bool { return c.Verdict != Unsure && c.Verdict != Same }

// Diff is the outcome of a comparison.
type Diff struct {
	Rule         Rule
	ThresholdPct float64
	// Old is the newest of the earlier results. For a diff along a column it is New.
	Old, New *matrix.Result
	// Nights is the number of earlier runs that EarlierNights went by.
	Nights int
	// By is the column of a diff along one, and First the value that the others are held against.
	By    matrix.Column
	First string
	// Axes names the axes of both sides.
	Axes []string
	// Matched counts the pairs of cells.
	Matched int
	// Changes has the worst first. The whole table is in it only if it changed.
	Changes []Change
}

// Alarms reports whether anything is worse or broke.
func (d *Diff) Alarms() bool {
	return slices.ContainsFunc(d.Changes, func(c Change) bool { return c.Verdict == Worse || c.Verdict == Broke })
}

// Against compares a result with earlier ones, of which there is at least one,
// the oldest first. The last says which cells there were and what their status was.
func Against(earlier []*matrix.Result, tonight *matrix.Result, options Options) (*Diff, error) {
	earlier = earlier[max(0, len(earlier)-referenceNights-1):]
	last, reference := earlier[len(earlier)-1], earlier[:len(earlier)-1]
	d := &Diff{ThresholdPct: options.ThresholdPct, Old: last, New: tonight, Axes: axesOf(last, tonight)}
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
		d.Rule, d.Nights = EarlierNights, len(earlier)
		if err := attachNights(pairs, reference, ignore); err != nil {
			return nil, err
		}
		rule = againstNights
	}
	d.judge(pairs, options, rule)
	d.sort()
	return d, nil
}

// rule puts intervals on one metric of the cells, and returns the changes of the table as a whole.
type rule func(cells []*contrast, m yardstick) []wholeChange

func (d *Diff) judge(pairs []pair, options Options, estimate rule) {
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
		d.Rule = ThresholdAlone
	}
	for _, m := range yardsticks {
		cells := contrasts(comparable, m)
		if !options.Raw {
			for _, whole := range estimate(cells, m) {
				if change := whole.judge(m, d.ThresholdPct); change.IsNews() {
					d.Changes = append(d.Changes, change)
				}
			}
		}
		for _, c := range cells {
			d.Changes = append(d.Changes, c.judge(m, options))
		}
	}
}

func (d *Diff) sort() {
	rank := func(c *Change) int {
		rank := 2 * slices.Index(worstVerdictFirst, c.Verdict)
		if !c.IsWhole() {
			rank++
		}
		return rank
	}
	// Sorting indices spares moving large values about.
	order, ranks, weights := make([]int, len(d.Changes)), make([]int, len(d.Changes)), make([]float64, len(d.Changes))
	for i := range d.Changes {
		c := &d.Changes[i]
		order[i], ranks[i], weights[i] = i, rank(c), c.harm()
		if c.Verdict == Better {
			weights[i] = -weights[i]
		}
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(ranks[a]-ranks[b], cmp.Compare(weights[b], weights[a]), a-b) })
	sorted := make([]Change, len(order))
	for i, from := range order {
		sorted[i] = d.Changes[from]
	}
	d.Changes = sorted
}

// harm is the size of a change on the scale of logarithms, positive if it is for the worse.
func (c *Change) harm() float64 {
	size := math.Log1p(c.Pct.Value / 100)
	if c.Metric.HigherIsBetter() {
		return -size
	}
	return size
}
