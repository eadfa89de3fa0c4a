package output

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// decidingChanges picks among the changes that end a comparison. No other needs advice.
func (k comparison) decidingChanges(want func(*matrix.Change) bool) []*matrix.Change {
	var picked []*matrix.Change
	for _, p := range k.pairs {
		if p.status == nil && p.deciding != nil && want(p.deciding) {
			picked = append(picked, p.deciding)
		}
	}
	return picked
}

func (k comparison) unsure() []*matrix.Change {
	return k.decidingChanges(func(c *matrix.Change) bool { return c.Verdict == matrix.VerdictUnsure })
}

// canSettle reports whether more rounds would settle a change, before a run stops adding them.
func canSettle(c *matrix.Change) bool {
	return c.RepeatsNeeded > rounds(c) && c.RepeatsNeeded <= compare.MaxAutoRounds
}

// timeAdvice says how much longer it would take to settle the changes. It is empty if no time would.
func (k comparison) timeAdvice(changes []*matrix.Change) string {
	n := len(slices.DeleteFunc(slices.Clone(changes), func(c *matrix.Change) bool { return !canSettle(c) }))
	needed := k.timeNeeded()
	if n == 0 || needed == 0 {
		return ""
	}
	what := "settle " + byCount(n, "it", "them")
	switch {
	case changes[0].Verdict != matrix.VerdictUnsure:
		what = "narrow " + byCount(n, "it", "them")
	case n < len(changes):
		what = "settle " + human.Count(n) + " of the unsure cells"
	case len(changes) < len(k.pairs):
		what = "settle the unsure " + byCount(n, "cell", "cells")
	}
	text := "about " + roughly(roundUp(needed)) + " more would " + what
	if run := k.New.Run; run != nil && !run.Finished.IsZero() {
		// The time between the parts of a resumed run is no part of a budget.
		const maxOverhead = 10
		var load time.Duration
		for i := range k.New.Rows {
			load += loadTime(&k.New.Rows[i])
		}
		spent := max(load, min(run.Finished.Sub(run.Started), maxOverhead*load))
		// The estimate is rough, and a run ends as soon as it is sure.
		text += " (run again with --budget " + exactDuration(roundUp(spent+needed*3/2)) + ")"
	}
	return text
}

// timeNeeded is for all open comparisons, since they share one budget. The run's
// own estimate includes its restarts, which the rows do not tell.
func (k comparison) timeNeeded() time.Duration {
	var needed time.Duration
	for _, c := range k.decidingChanges(canSettle) {
		round := (loadTime(c.Before) + loadTime(c.After)) / time.Duration(max(rounds(c), 1))
		needed += round * time.Duration(c.RepeatsNeeded-rounds(c))
	}
	endless := k.decidingChanges(func(c *matrix.Change) bool { return c.RepeatsNeeded > compare.MaxAutoRounds })
	if k.New.Run != nil && len(endless) == 0 {
		return max(needed, k.New.Run.TimeNeeded)
	}
	return needed
}

func loadTime(row *matrix.Row) time.Duration {
	return time.Duration(row.ElapsedS.Value * float64(time.Second))
}

// roundUp keeps an estimate from looking exact.
func roundUp(d time.Duration) time.Duration {
	step := 5 * time.Second
	switch {
	case d > time.Hour:
		step = 10 * time.Minute
	case d > 90*time.Second:
		step = time.Minute
	}
	return (d + step - 1).Truncate(step)
}

// doubts says what has widened the intervals, and what would narrow them.
func (k comparison) doubts() doc.Document {
	var texts []string
	add := func(changes []*matrix.Change, text string) {
		switch {
		case len(changes) == 0:
		case len(k.pairs) == 1:
			texts = append(texts, human.Sentence(text))
		case len(changes) == 1:
			texts = append(texts, k.name(changes[0])+": "+text)
		default:
			texts = append(texts, human.Plural(len(changes), "cell")+": "+text)
		}
	}
	unsure := k.unsure()
	because := func(reason matrix.Reason) []*matrix.Change {
		return slices.DeleteFunc(slices.Clone(unsure), func(c *matrix.Change) bool { return c.Reason != reason })
	}
	noisy := because(matrix.ReasonNoise)
	add(slices.DeleteFunc(slices.Clone(noisy), func(c *matrix.Change) bool { return !canSettle(c) }),
		"the rounds so far are too few to tell the change from the noise.")
	if advice := k.timeAdvice(unsure); advice != "" && !k.leadsUnsure() {
		texts = append(texts, human.Sentence(advice))
	}
	add(slices.DeleteFunc(noisy, canSettle),
		fmt.Sprintf("not even %d rounds would tell the change from the noise. Make the cells longer, or raise --threshold.", compare.MaxAutoRounds))
	wide := k.decidingChanges(func(c *matrix.Change) bool { return c.Verdict != matrix.VerdictUnsure && c.RepeatsNeeded > 0 })
	text := "the verdict holds, but the rounds ended before the change was known to within the threshold"
	// The time for the unsure cells covers these too.
	if !slices.ContainsFunc(unsure, canSettle) {
		text = joinKnown("; ", text, k.timeAdvice(wide))
	}
	add(wide, text+".")
	add(k.decidingChanges(func(c *matrix.Change) bool {
		return c.Before.Instance == matrix.InstanceKept || c.After.Instance == matrix.InstanceKept
	}), instanceRemedy)
	deferred := k.decidingChanges(func(c *matrix.Change) bool {
		return c.Reason == matrix.ReasonDeferredWork || max(c.Before.DeferredPct.Value, c.After.DeferredPct.Value) >= k.ThresholdPct && c.Before.DeferredPct != c.After.DeferredPct
	})
	add(deferred, k.deferredRemedy(deferred))
	for _, reason := range []matrix.Reason{matrix.ReasonLowerBound, matrix.ReasonZero} {
		add(because(reason), k.remedy(reason, nil))
	}
	if len(unsure) == 0 {
		return listSection(3, "About the intervals", plainItems(texts))
	}
	return listSection(3, "Why unsure", plainItems(texts))
}

var instanceRemedy = fmt.Sprintf("%d%% is allowed for servers that the run did not restart, since two equal processes can differ by that much. "+
	"More rounds do not reduce it; a server block, which the run restarts, does.", compare.InstancePct)

func (v diffView) deferredRemedy(changes []*matrix.Change) string {
	var rows []*matrix.Row
	for _, c := range changes {
		rows = append(rows, c.Before, c.After)
	}
	if len(rows) == 0 {
		return ""
	}
	row := slices.MaxFunc(rows, func(a, b *matrix.Row) int { return cmp.Compare(a.DeferredPct.Value, b.DeferredPct.Value) })
	server := "the server of " + v.valueName(row)
	if v.hasSides() {
		server = "the " + v.By.Text(row) + " side"
	}
	return fmt.Sprintf("%s did %s%.0f%% of its work after its load had paused. That can flatter it, so the interval allows for it. "+
		"Longer cells, with a budget that holds ten rounds of them, leave less to put off.", server, byCount(len(changes), "", "up to "), row.DeferredPct.Value)
}

func (k comparison) method() string {
	return joinKnown(" ", "Each round measured both sides. The intervals allow for noise, for the number of cells and for stopping at any round.",
		k.serverCPULegend(), fmt.Sprintf("The threshold is %v%%.", k.ThresholdPct))
}
