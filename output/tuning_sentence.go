package output

import (
	"cmp"
	"fmt"
	"math"
	"regexp"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// headline says what to set and what that gains, or why there is nothing to set.
func (a answer) headline() doc.Paragraph {
	changed := changedFrom(a.Today(), a.Winner())
	p := doc.Paragraph{Style: doc.Strong}
	switch a.Finding {
	case matrix.FindingGain:
		p.Text = joinKnown(": ", "set "+settingsText(changed), a.gainText())
	case matrix.FindingRepair:
		p.Text = joinKnown("; ", fmt.Sprintf("set %s: that passes, and today's settings do not%s", settingsText(changed), a.todayLostText()), a.gainText())
	case matrix.FindingNoGain:
		p.Text = a.noGainText()
	case matrix.FindingAllLost:
		p.Text, p.Style = fmt.Sprintf("no combination passes, of %s tried, and today's settings do not either%s", human.Count(a.Tried), a.todayLostText()), doc.Bad
	default:
		p.Text, p.Style = "the tuning is unfinished after "+human.Plural(a.Tried, "combination")+", and has confirmed nothing", doc.Warning
		if len(changed) > 0 {
			p.Text += "; the best so far has " + settingsText(changed)
		}
	}
	if a.named {
		p.Text = "Matrix " + a.Matrix + ": " + p.Text
	}
	if p.Text = human.Sentence(p.Text); a.OutOfBudget && a.Finding != matrix.FindingUnfinished {
		p.Text += " The budget ran out with candidates left to try, so a larger --budget may find more."
	}
	return p
}

func (a answer) todayLostText() string {
	if a.TodayLost == "" {
		return ""
	}
	// A whole note would bury the answer, and the list of lost candidates has it.
	const maxBytes = 160
	for _, row := range a.rowsWith(a.Today()) {
		if len(a.TodayLost) > maxBytes && !isOK(row) && len(row.Causes) > 0 {
			return " (" + cmp.Or(causeWords[causeOf(row)], causeInTier(row)) + ")"
		}
	}
	return " (" + human.Shorten(a.TodayLost, maxReasonBytes) + ")"
}

var plainGoal = regexp.MustCompile(`^result\.(\w+)$`)

// goalName is a column's name, if the goal is no more than that.
func (a answer) goalName() string {
	if match := plainGoal.FindStringSubmatch(a.Goal); match != nil {
		return match[1]
	}
	return "the goal"
}

// gainText is such as "rps rises by 212% (between 190% and 235%), from 163 to 509". It is empty without figures.
func (a answer) gainText() string {
	c, figures := asChange(a.Gain), ""
	if a.OldGoal != nil && a.NewGoal != nil {
		figures = "from " + human.Figure(*a.OldGoal) + " to " + human.Figure(*a.NewGoal)
	}
	if !c.Pct.Known {
		if figures == "" {
			return ""
		}
		return a.goalName() + " goes " + figures
	}
	verb, near, far := "rises", c.LowPct, c.HighPct
	if c.Pct.Value < 0 {
		verb, near, far = "falls", far, near
	}
	text := fmt.Sprintf("%s %s by %s", a.goalName(), verb, human.UnsignedPct(c.Pct.Value))
	switch {
	case !near.Known || near.Value == 0 || math.Signbit(near.Value) != math.Signbit(c.Pct.Value):
		text = a.goalName() + " changes by " + signedChange(c)
	case compare.HasBothEnds(c):
		text += fmt.Sprintf(" (between %s and %s)", human.UnsignedPct(near.Value), human.UnsignedPct(far.Value))
	default:
		text += " (at least " + human.UnsignedPct(near.Value) + ")"
	}
	return joinKnown(", ", text, figures)
}

// signedChange is such as "+2.0% (-1.0% to +5.0%)".
func signedChange(c *matrix.Change) string {
	if interval := compare.IntervalText(c); interval != "" {
		return human.SignedPct(c.Pct.Value) + " (" + interval + ")"
	}
	return human.SignedPct(c.Pct.Value) + " (no interval)"
}

// noGainText tells a gain that was ruled out from one that was only not confirmed.
func (a answer) noGainText() string {
	const notShown = "nothing was shown to beat today's settings"
	c, among := asChange(a.Gain), " among the "+human.Plural(a.Tried, "combination")+" tried"
	nothing := "nothing beats today's settings" + among
	fresh := ": on fresh rounds the best candidate changed " + a.goalName() + " by " + signedChange(c)
	switch {
	case a.Tried <= 1:
		return notShown + ", as no other combination was tried"
	case !c.Pct.Known && a.OutOfBudget:
		return notShown + among + ": no candidate got the fresh rounds that confirm a gain"
	case !c.Pct.Known:
		return nothing
	case c.Verdict == matrix.VerdictSame:
		return nothing + fresh + ", which is too little to matter"
	case c.Verdict == matrix.VerdictWorse:
		return nothing + fresh + ", which is worse"
	}
	return notShown + among + fresh + ", which is no clear gain"
}
