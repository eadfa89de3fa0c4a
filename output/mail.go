package output

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/group"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// The maximum number of items of each kind in a mail, and of targets in its first line.
const (
	maxMailed        = 4
	maxMailedTargets = 10
)

// Mail is a short report in plain text on a run that had failures or regressions.
// It is what run --quiet prints, for cron to send.
type Mail struct {
	// Result is the run. It is the only field that must be set.
	Result *matrix.Result
	// Diff compares Result with a baseline.
	Diff *matrix.Diff
	// Against compares the sides of a Result that was run against an old side.
	Against *matrix.Diff
	// Warnings are listed after the cells.
	Warnings []string
	// Rerun returns the shell command that measures a cell again, or all cells for nil.
	// In a run with two sides it should measure both, whichever side the cell names, if any.
	Rerun func(*matrix.Identity) string
	// Details is the shell command that shows the full result.
	Details string
}

// mailView is a mail with what it has worked out once.
type mailView struct {
	Mail
	severalMatrices bool
	// failedTunings did not pass. Result has no rows of any tuning, whose candidates may fail.
	failedTunings []answer
}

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
	return append(append(lines, label+": "+doc.Clean(same[0].cause)), distinct(reruns)...)
}

// machineLoad is empty unless other work loaded the machine, in this run or in the baseline's last.
func (m mailView) machineLoad() (lines []string) {
	var before *matrix.Result
	if m.Diff != nil {
		before = m.Diff.Old
	}
	if !compare.WasBusy(m.Result) && !compare.WasBusy(before) {
		return nil
	}
	var shares []string
	add := func(r *matrix.Result, when string) {
		if r != nil && r.Run != nil && r.Run.OtherCPUPct != nil {
			shares = append(shares, fmt.Sprintf("%.0f%% of the CPU %s", *r.Run.OtherCPUPct, when))
		}
	}
	add(m.Result, "in this run")
	add(before, "in the baseline's last run")
	lines, held := []string{"Other work took " + andList(shares) + "."}, 0
	for _, d := range []*matrix.Diff{m.Diff, m.Against} {
		for _, c := range speedChanges(d, matrix.VerdictUnsure) {
			if c.Reason == matrix.ReasonOtherWork && !c.IsTableWide() {
				held++
			}
		}
	}
	if held > 0 {
		lines = append(lines, "Held back for that: "+human.Plural(held, "change")+" in latency of less than 1 ms.")
	}
	return lines
}

// Write writes the mail. It wraps no line, so that each command can be pasted.
func (m Mail) Write(w io.Writer) error {
	view := mailView{m, hasSeveralMatrices(m.Result.Rows), slices.DeleteFunc(answers(m.Result, ""), answer.Passed)}
	view.Result, _ = compare.SplitRaced(m.Result)
	return view.write(w)
}

func (m mailView) write(w io.Writer) error {
	lines := []string{doc.Clean(m.headline())}
	for _, problems := range [][]problem{m.tuningFailures(), m.failures(), m.regressionsAgainstOldSide(), m.regressionsSinceBaseline(), m.oldSideFailures()} {
		lines = append(lines, m.paragraphs(problems)...)
	}
	lines = slices.Concat(lines, mailSection("The machine was busy:", m.machineLoad()),
		mailSection(doc.Clean("Differs from "+m.oldSideName()+":"), m.sideDifferences()),
		mailSection("Changed since the baseline:", m.differences()), mailSection("Warnings:", m.Warnings))
	if m.Details != "" {
		lines = append(lines, "", "Details: "+m.Details)
	}
	_, err := strings.NewReader(strings.Join(lines, "\n") + "\n").WriteTo(w)
	return err
}

func mailSection(title string, items []string) []string {
	if len(items) == 0 {
		return nil
	}
	lines := []string{"", title}
	for _, item := range truncate(items, maxMailed) {
		lines = append(lines, "  "+doc.Clean(item))
	}
	return lines
}

func (m mailView) headline() string {
	var sentences []string
	if n := len(m.failedTunings); n > 0 {
		sentences = append(sentences, human.Plural(n, "tuning")+" found no settings to use.")
	}
	now, _ := compare.SplitSides(m.Result)
	if counts, _ := statusCounts(now, matrix.StatusFailed, matrix.StatusSkipped, matrix.StatusPending); len(counts) > 0 {
		sentences = append(sentences, fmt.Sprintf("%s of %s.", andList(counts), human.Plural(len(now.Rows), "cell")))
	}
	if n := len(m.oldSideFailures()); n > 0 {
		sentences = append(sentences, human.Plural(n, "cell")+" not ok on the old side only.")
	}
	if worse := worseCells(m.Against); len(worse) > 0 {
		size := amount(worse[0])
		if len(worse) > 1 {
			size = "up to " + size
		}
		sentences = append(sentences, fmt.Sprintf("Against %s, %s of %s got worse (%s).", m.oldSideName(), human.Count(len(worse)), human.Plural(m.Against.Matched, "cell"), size))
	}
	if m.Diff.Regressed() {
		// The summary would call a change that one target's cells share a change of the table.
		counted := *m.Diff
		counted.Changes = slices.DeleteFunc(slices.Clone(counted.Changes), func(c matrix.Change) bool {
			return c.Metric == matrix.MetricServerCPU || c.Reason == matrix.ReasonOtherWork || c.IsTableWide() && len(targetsOf(m.Diff, &c)) == 1
		})
		if counted.Regressed() {
			sentences = append(sentences, newDiffView(&counted).summary())
		}
	}
	for _, verdict := range []matrix.Verdict{matrix.VerdictWorse, matrix.VerdictBetter} {
		if targets := m.changedTargets(verdict); len(targets) > 0 {
			sentences = append(sentences, fmt.Sprintf("Targets that got %s: %s.", verdict, strings.Join(truncate(targets, maxMailedTargets), ", ")))
		}
	}
	return joinKnown(": ", m.Result.Path, strings.Join(sentences, " "))
}

// speedChanges returns the changes with the verdict, but for those of the server's CPU time. The diff may be nil.
func speedChanges(d *matrix.Diff, verdict matrix.Verdict) []*matrix.Change {
	if d == nil {
		return nil
	}
	return diffView{Diff: d}.pick(func(c *matrix.Change) bool { return c.Verdict == verdict && c.Metric != matrix.MetricServerCPU })
}

// worseCells has one change for each cell that got worse, the worst first.
func worseCells(d *matrix.Diff) []*matrix.Change {
	return onePerCell(slices.DeleteFunc(speedChanges(d, matrix.VerdictWorse), (*matrix.Change).IsTableWide))
}

// targetsOf returns the targets that a change is about: for one of the whole table, all that were compared.
func targetsOf(d *matrix.Diff, c *matrix.Change) (targets []string) {
	if !c.IsTableWide() || c.Target != "" {
		return []string{c.Target}
	}
	for i := range d.Changes {
		if cell := &d.Changes[i]; cell.Metric == c.Metric && !cell.IsTableWide() {
			targets = append(targets, cell.Target)
		}
	}
	return distinct(targets)
}

// distinct keeps the first of equal names.
func distinct(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(names, func(name string) bool {
		known := seen[name]
		seen[name] = true
		return known
	})
}

// changedTargets names the targets with a change of their own, the most changed first.
func (m mailView) changedTargets(verdict matrix.Verdict) (names []string) {
	for _, d := range []*matrix.Diff{m.Against, m.Diff} {
		for _, c := range speedChanges(d, verdict) {
			if targets := targetsOf(d, c); len(targets) == 1 {
				names = append(names, targets[0])
			}
		}
	}
	return distinct(names)
}

// cellName has the matrix only where there are several.
func (m mailView) cellName(id matrix.Identity) string {
	if m.severalMatrices {
		return id.Matrix + ": " + id.String()
	}
	return id.String()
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

func evidence(row *matrix.Row) string {
	return joinKnown(": ", human.Codes(row.Causes), row.Note)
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

// amountWithFigures and differences avoid symbols, as cron's mail often declares no character set.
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

func (m mailView) differences() []string {
	if m.Diff == nil {
		return nil
	}
	return settingChanges(m.Diff.Old, m.Result, "->")
}

// oldSide is empty if the result does not record one.
func (m mailView) oldSide() *matrix.Against {
	return cmp.Or(cmp.Or(m.Result.Run, &matrix.RunInfo{}).Against, &matrix.Against{})
}

func (m mailView) oldSideName() string { return cmp.Or(m.oldSide().Name, "the old side") }

// sideDifferences names the files and other things that differ between the sides.
func (m mailView) sideDifferences() (names []string) {
	for _, d := range m.oldSide().Differences {
		name := d.Name
		if lines := len(d.Lines) + d.Omitted; lines > 0 {
			name += " (" + human.Plural(lines, "line") + ")"
		}
		names = append(names, name)
	}
	return names
}
