package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/group"
	"benchmatrix/internal/human"
	"benchmatrix/internal/xslices"
	"benchmatrix/matrix"
)

// problem is one finding of a mail. Those with the same cause share a paragraph.
type problem struct {
	// cell is nil for a change that many cells share.
	cell        *matrix.Identity
	what, cause string
	// kind is set if the cause has figures of this cell, and is the same cause as others of that kind.
	kind causeKind
}

// causeKind is a cause without its figures.
type causeKind struct{ codes, tier, detail string }

// withEvidence gives the problem the row's cause, or else the text unknown.
func (t problem) withEvidence(row *matrix.Row, unknown string) problem {
	t.cause = cmp.Or(evidence(row), unknown)
	// These codes do not say what went wrong.
	isVague := func(c matrix.Cause) bool { return c == matrix.CauseCheckFailed || c == matrix.CauseGoalMissed }
	switch {
	case len(row.Causes) == 0 || slices.ContainsFunc(row.Causes, isVague):
	case !slices.Contains(row.Causes, matrix.CauseErrorResponses):
		t.kind = causeKind{codes: human.Codes(row.Causes), tier: row.Tier}
	case row.Detail != nil && len(row.Detail.Errors) == 1:
		t.kind = causeKind{human.Codes(row.Causes), row.Tier, row.Detail.Errors[0].What}
	}
	return t
}

func evidence(row *matrix.Row) string {
	return joinKnown(": ", human.Codes(row.Causes), row.Note)
}

// paragraphs has one for each cause, and names at most maxMailed problems in all.
func (m mailView) paragraphs(problems []problem) (lines []string) {
	causes := group.By(problems, func(t problem) causeKind { return cmp.Or(t.kind, causeKind{detail: t.cause}) })
	// The causes take turns, so that the many cells of one do not push the others out.
	named, room := make([]int, len(causes)), min(len(problems), maxMailed)
	for i := 0; room > 0; i = (i + 1) % len(causes) {
		if named[i] < len(causes[i]) {
			named[i], room = named[i]+1, room-1
		}
	}
	left := len(problems)
	for i, same := range causes[:min(len(causes), maxMailed)] {
		lines, left = append(append(lines, ""), m.paragraph(same, named[i])...), left-len(same)
	}
	if left > 0 {
		lines = append(lines, "", "And "+human.Count(left)+" more, with other causes.")
	}
	return lines
}

// paragraph names the first of some problems, and then the cause that they all have.
func (m mailView) paragraph(same []problem, named int) (lines []string) {
	var reruns []string
	for _, t := range same[:named] {
		if lines = append(lines, doc.Clean(t.what)); m.Rerun != nil {
			reruns = append(reruns, "  Rerun: "+m.Rerun(t.cell))
		}
	}
	if len(same) > named {
		lines = append(lines, "And "+human.Count(len(same)-named)+" more like these.")
	}
	label := "  Likely cause"
	if len(same) > 1 {
		label += " of these " + human.Count(len(same))
	}
	if slices.ContainsFunc(same, func(t problem) bool { return t.cause != same[0].cause }) {
		label += ", as seen in the first"
	}
	return append(append(lines, label+": "+doc.Clean(same[0].cause)), xslices.Distinct(reruns)...)
}

func (m mailView) failure(row *matrix.Row) problem {
	t := problem{cell: &row.Identity, what: string(row.Status) + ": " + m.cellName(row.Identity)}.withEvidence(row, "none was found.")
	if errors := errorCount(row); errors.Value > 0 {
		t.what += fmt.Sprintf(": %s of %s failed", human.Count(errors.Value), human.Plural(row.Sent.Value, "request"))
	}
	return t
}

func (m mailView) tuningFailures() (problems []problem) {
	for _, a := range m.failedTunings {
		cause := a.TodayLost
		if today := a.rowsWith(a.Today()); slices.ContainsFunc(today, hasNote) {
			cause = evidence(today[slices.IndexFunc(today, hasNote)])
		}
		problems = append(problems, problem{what: a.headline().Text, cause: cmp.Or(cause, "none was found.")})
	}
	return problems
}

// failures puts the cells first that are ok on the old side or were so in the baseline.
func (m mailView) failures() []problem {
	now, old := compare.SplitSides(m.Result)
	broke := map[string]bool{}
	for _, c := range speedChanges(m.Diff, matrix.VerdictBroke) {
		if old == nil {
			broke[c.Key()] = true
		} else if c.Axis(matrix.SideAxis) == matrix.SideNew {
			broke[compare.WithoutSide(c.Identity).Key()] = true
		}
	}
	var fresh, known []problem
	for i := range now.Rows {
		row := &now.Rows[i]
		if isOK(row) {
			continue
		}
		t, twin := m.failure(row), old[row.Key()]
		if twin != nil && !isOK(twin) {
			t.what += " (the old side too: " + string(twin.Status) + ")"
		}
		switch {
		case compare.FailedByClient(row):
			t.what += " (the timeouts may be the client's)"
			known = append(known, t)
		case twin != nil && isOK(twin):
			t.what += " (broke: it is ok on the old side)"
			fresh = append(fresh, t)
		case broke[row.Key()]:
			t.what += " (broke: it was ok in the baseline)"
			fresh = append(fresh, t)
		default:
			known = append(known, t)
		}
	}
	return append(fresh, known...)
}

// oldSideFailures are the cells that are not ok on the old side only, and so were not compared.
func (m mailView) oldSideFailures() (problems []problem) {
	now, old := compare.SplitSides(m.Result)
	for i := range now.Rows {
		if !isOK(&now.Rows[i]) {
			delete(old, now.Rows[i].Key())
		}
	}
	for _, row := range m.Result.Rows {
		if twin := old[compare.WithoutSide(row.Identity).Key()]; twin != nil && row.Axis(matrix.SideAxis) == matrix.SideOld && !isOK(twin) {
			t := m.failure(twin)
			t.what = "on the old side only, " + t.what
			problems = append(problems, t)
		}
	}
	return problems
}

// sharedRegressions has a problem for the table, or for each target whose cells got worse together.
func (m mailView) sharedRegressions(unknown string) (problems []problem) {
	shared := slices.DeleteFunc(speedChanges(m.Diff, matrix.VerdictWorse), func(c *matrix.Change) bool { return !c.IsTableWide() })
	subject := func(c *matrix.Change) problem {
		if targets := targetsOf(m.Diff, c); len(targets) == 1 {
			return problem{what: "worse: most cells of target " + targets[0], cause: unknown}
		}
		return problem{what: "worse: the table as a whole", cause: "something that its targets share: the server, its machine or other work on it."}
	}
	for _, changes := range group.By(shared, subject) {
		t := subject(changes[0])
		var amounts []string
		for _, c := range changes {
			amounts = append(amounts, amount(c))
		}
		t.what += ": " + strings.Join(amounts, ", ")
		problems = append(problems, t)
	}
	return problems
}

// cellRegressions has a problem for each cell that got worse. The targets take turns, so
// that the many cells of one do not push the others out of the mail.
func cellRegressions(d *matrix.Diff, title func(matrix.Identity) string, unknown string) (problems []problem) {
	cells, turns, taken := worseCells(d), map[*matrix.Change]int{}, map[string]int{}
	for _, c := range cells {
		turns[c] = taken[c.Target]
		taken[c.Target]++
	}
	slices.SortStableFunc(cells, func(a, b *matrix.Change) int { return turns[a] - turns[b] })
	amounts := map[*matrix.Row][]string{}
	for i := 0; len(cells) > 0 && i < len(d.Changes); i++ {
		if c := &d.Changes[i]; c.Verdict == matrix.VerdictWorse && !c.IsTableWide() {
			amounts[c.After] = append(amounts[c.After], amountWithFigures(c, d.By.Name != ""))
		}
	}
	for _, c := range cells {
		t := problem{cell: &c.Identity, what: title(c.Identity) + ": " + strings.Join(amounts[c.After], ", ")}
		problems = append(problems, t.withEvidence(c.After, unknown))
	}
	return problems
}

func (m mailView) regressionsSinceBaseline() []problem {
	if m.Diff == nil {
		return nil
	}
	unknown := "no limit was seen, and nothing recorded about the setting has changed."
	switch {
	case len(m.differences()) > 0:
		unknown = "no limit was seen; see what has changed, below."
	case len(m.machineLoad()) > 0:
		unknown = "no limit was seen, but the machine was busy."
	case m.Diff.Old.Run == nil:
		unknown = "no limit was seen."
	}
	title := func(id matrix.Identity) string { return "worse: " + m.cellName(id) }
	return append(m.sharedRegressions(unknown), cellRegressions(m.Diff, title, unknown)...)
}

func (m mailView) regressionsAgainstOldSide() []problem {
	unknown := "no limit was seen."
	if len(m.sideDifferences()) > 0 {
		unknown = "no limit was seen; see what differs, below."
	}
	return cellRegressions(m.Against, func(id matrix.Identity) string {
		return "worse than " + m.oldSideName() + ": " + m.cellName(compare.WithoutSide(id))
	}, unknown)
}

// amountWithFigures avoids symbols, as cron's mail often declares no character set.
func amountWithFigures(c *matrix.Change, withInterval bool) string {
	if !c.Pct.Known {
		return amount(c)
	}
	side := func(row *matrix.Row, value float64) string {
		if compare.IsLowerBound(c.Metric, row) {
			return "at least " + valueCell(c.Metric, value).Shown()
		}
		return valueCell(c.Metric, value).Shown()
	}
	figures := side(c.Before, c.Old.Value) + " to " + side(c.After, c.New.Value)
	if withInterval && (c.LowPct.Known || c.HighPct.Known) {
		figures += "; interval " + intervalCell(c).Shown()
	}
	return fmt.Sprintf("%s (%s)", amount(c), figures)
}
