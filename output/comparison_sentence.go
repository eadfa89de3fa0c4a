package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// countedVerdicts are in the order in which a comparison names them.
var countedVerdicts = []matrix.Verdict{
	matrix.VerdictBroke, matrix.VerdictWorse, matrix.VerdictFixed, matrix.VerdictBetter, matrix.VerdictUnsure, matrix.VerdictSame,
}

var metricWords = map[matrix.Metric]string{
	matrix.MetricRPS: "throughput", matrix.MetricCapacity: "capacity", matrix.MetricP50: "median latency",
	matrix.MetricP99: "p99 latency", matrix.MetricServerCPU: "the server's CPU time",
}

// sentence says what got better or worse, by how much, within what interval, and against what.
func (k comparison) sentence() string {
	var text string
	switch len(k.pairs) {
	case 0:
		text = "no cell has figures on both sides"
	case 1:
		text = k.onePair(k.pairs[0])
	default:
		text = k.severalPairs()
	}
	if k.leadsUnsure() {
		text = joinKnown("; ", text, k.timeAdvice(k.unsure()))
	}
	return "Against " + k.reference() + ", " + text + "."
}

// leadsUnsure reports whether there is no clear change to tell first. The sentence
// then has room to say how much longer it would take.
func (k comparison) leadsUnsure() bool {
	return len(k.pairs) > 0 && k.pairs[0].main.Verdict == matrix.VerdictUnsure
}

// byCount picks the words that agree with n.
func byCount(n int, singular, plural string) string {
	if n == 1 {
		return singular
	}
	return plural
}

// reference names what the cells are compared with.
func (k comparison) reference() string {
	switch {
	case k.against() != nil:
		return oldSideName(k.against())
	case k.hasSides():
		return "the old side"
	case slices.ContainsFunc(k.pairs, func(p cellPair) bool { return k.By.Text(p.main.Before) != k.First }):
		return "each cell's first value of " + identityHeader(k.By)
	}
	return identityHeader(k.By) + "=" + cmp.Or(k.First, "(not set)")
}

// at names a change's cell, if there is any other.
func (k comparison) at(c *matrix.Change) string {
	if name := k.naming.name(c.After); name != "" {
		return " at " + name
	}
	return ""
}

func (k comparison) onePair(p cellPair) string {
	if p.deciding == nil && p.status == nil {
		return k.judged(p.main, k.at(p.main))
	}
	var clauses []string
	if c := p.status; c != nil {
		what := map[matrix.Verdict]string{matrix.VerdictBroke: "broke", matrix.VerdictFixed: "got fixed"}[c.Verdict]
		text := fmt.Sprintf("%s: it was %s and is now %s", cmp.Or(what, "is not ok on either side"), sideStatus(c.Before), sideStatus(c.After))
		if timedOutByClient(c) {
			text = fmt.Sprintf("is unsure: it was %s and is now %s, but the timeouts may be the client's", sideStatus(c.Before), sideStatus(c.After))
		} else if c.Verdict == matrix.VerdictSame {
			text = "is " + sideStatus(c.After) + " on both sides"
		}
		clauses = append(clauses, "the cell"+k.at(c)+" "+text)
	}
	if p.deciding != nil {
		clauses = append(clauses, k.judged(p.deciding, k.at(p.deciding)))
	}
	text := strings.Join(clauses, "; ")
	if p.main != p.deciding && p.main != p.status {
		text += ", but " + k.judged(p.main, "")
	}
	return text
}

// judged is a change with its verdict: "throughput is 13.0% lower (between 11.2% and 14.7%): worse".
func (k comparison) judged(c *matrix.Change, place string) string {
	if c.Verdict == matrix.VerdictSame {
		return k.described(c, place)
	}
	return k.described(c, place) + ": " + string(c.Verdict)
}

// described says what is known of a change.
func (k comparison) described(c *matrix.Change, place string) string {
	subject := metricWords[c.Metric] + place
	size := human.UnsignedPct(c.Pct.Value) + " higher"
	near, far := c.LowPct, c.HighPct
	if c.Pct.Value < 0 {
		size, near, far = human.UnsignedPct(c.Pct.Value)+" lower", far, near
	}
	switch {
	case !c.Pct.Known || c.Reason == matrix.ReasonZero:
		return fmt.Sprintf("%s went from %s to %s", subject, human.Number(c.Old.Value), human.Number(c.New.Value))
	case !near.Known && !far.Known && c.Reason == matrix.ReasonLowerBound:
		return fmt.Sprintf("%s reads %s, but rests on a lower bound", subject, size)
	case !near.Known && !far.Known && (c.Verdict == matrix.VerdictWorse || c.Verdict == matrix.VerdictBetter):
		return fmt.Sprintf("%s reads %s, which is too large a change to need an interval", subject, size)
	case !near.Known && !far.Known:
		return fmt.Sprintf("%s reads %s, but %s too few for an interval", subject, size, human.Plural(rounds(c), "round")+byCount(rounds(c), " is", " are"))
	case c.Verdict == matrix.VerdictSame:
		return fmt.Sprintf("%s is the same within %v%% (%s)", subject, k.ThresholdPct, between(c))
	case c.Verdict == matrix.VerdictUnsure && !compare.HasBothEnds(c):
		bound := human.SignedPct(c.HighPct.Value) + " or anything below"
		if c.LowPct.Known {
			bound = human.SignedPct(c.LowPct.Value) + " or anything above"
		}
		return fmt.Sprintf("%s reads %s, but the true change may be %s", subject, size, bound)
	case c.Verdict == matrix.VerdictUnsure:
		return subject + " changed by " + between(c)
	case !compare.HasBothEnds(c):
		return fmt.Sprintf("%s is %s (at least %s)", subject, size, human.UnsignedPct(near.Value))
	}
	return fmt.Sprintf("%s is %s (between %s and %s)", subject, size, human.UnsignedPct(near.Value), human.UnsignedPct(far.Value))
}

func between(c *matrix.Change) string {
	return "between " + human.SignedPct(c.LowPct.Value) + " and " + human.SignedPct(c.HighPct.Value)
}

func (k comparison) severalPairs() string {
	text := andList(k.tally(k.pairs, true))
	// The pairs are sorted, so this is the largest change of the worst kind.
	at := slices.IndexFunc(k.pairs, func(p cellPair) bool { return isFigure(p.main) })
	if at < 0 {
		return text
	}
	c := k.pairs[at].main
	if c.Verdict == matrix.VerdictSame {
		return text + k.hull()
	}
	lead := map[matrix.Verdict]string{matrix.VerdictWorse: "at worst, ", matrix.VerdictBetter: "at best, "}[c.Verdict]
	return text + "; " + lead + k.described(c, k.at(c))
}

// hull gives the bounds that hold for all cells, when all stayed the same.
func (k comparison) hull() string {
	var all matrix.Change
	for _, p := range k.pairs {
		if c := p.main; compare.HasBothEnds(c) {
			if !all.LowPct.Known {
				all = *c
			}
			all.LowPct.Value, all.HighPct.Value = min(all.LowPct.Value, c.LowPct.Value), max(all.HighPct.Value, c.HighPct.Value)
		}
	}
	if !compare.HasBothEnds(&all) {
		return ""
	}
	return " (" + between(&all) + ")"
}

// tally counts the pairs by their verdicts: "2 of 6 cells got worse", "4 stayed the same within 5%".
func (k comparison) tally(pairs []cellPair, withTotal bool) []string {
	var parts []string
	add := func(singular, plural string, want func(*matrix.Change) bool) {
		n := len(slices.DeleteFunc(slices.Clone(pairs), func(p cellPair) bool { return !want(p.main) }))
		count := human.Count(n)
		switch {
		case n == 0:
			return
		case !withTotal && len(parts) == 0:
			count = human.Plural(n, "cell") + " that"
		case !withTotal:
			count += " that"
		case n == len(pairs):
			count = byCount(n-1, "both cells", "all "+count+" cells")
		case len(parts) == 0:
			count += " of " + human.Plural(len(pairs), "cell")
		}
		parts = append(parts, count+" "+byCount(n, singular, cmp.Or(plural, singular)))
	}
	for _, verdict := range countedVerdicts {
		singular, plural := "got "+string(verdict), ""
		switch verdict {
		case matrix.VerdictBroke:
			singular = "broke"
		case matrix.VerdictUnsure:
			singular, plural = "is unsure", "are unsure"
		case matrix.VerdictSame:
			add("is not ok on either side", "are not ok on either side", notOKOnEitherSide)
			singular = fmt.Sprintf("stayed the same within %v%%", k.ThresholdPct)
		}
		add(singular, plural, func(c *matrix.Change) bool { return c.Verdict == verdict && !notOKOnEitherSide(c) })
	}
	return parts
}
