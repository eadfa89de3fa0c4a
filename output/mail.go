package output

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/internal/xslices"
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
	return xslices.Distinct(targets)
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
	return xslices.Distinct(names)
}

// cellName has the matrix only where there are several.
func (m mailView) cellName(id matrix.Identity) string {
	if m.severalMatrices {
		return id.Matrix + ": " + id.String()
	}
	return id.String()
}

// differences has an arrow in ASCII, as cron's mail often declares no character set.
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
