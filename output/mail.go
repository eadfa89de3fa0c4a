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
	"benchmatrix/matrix"
)

// maxMailed is the maximum number of items of each kind in a mail.
const maxMailed = 4

// Mail is a short report in plain text on a run that had failures or regressions.
// It is what run --quiet prints, for cron to send.
type Mail struct {
	// Result is the run. It is the only field that must be set.
	Result *matrix.Result
	// Diff compares Result with a baseline.
	Diff *matrix.Diff
	// Warnings are listed after the cells.
	Warnings []string
	// Rerun returns the shell command that measures a cell again, or all cells for nil.
	Rerun func(*matrix.Identity) string
	// Details is the shell command that shows the full result.
	Details string
}

// problem is one paragraph of a mail.
type problem struct {
	// cell is nil for the table as a whole.
	cell        *matrix.Identity
	what, cause string
}

// Write writes the mail. It wraps no line, so that each command can be pasted.
func (m Mail) Write(w io.Writer) error {
	lines := []string{doc.Clean(m.headline())}
	for _, problems := range [][]problem{m.failures(), m.regressions()} {
		for _, t := range problems[:min(len(problems), maxMailed)] {
			lines = append(lines, "", doc.Clean(t.what), "  Likely cause: "+doc.Clean(t.cause))
			if m.Rerun != nil {
				lines = append(lines, "  Rerun: "+m.Rerun(t.cell))
			}
		}
		if len(problems) > maxMailed {
			lines = append(lines, "", "And "+human.Count(len(problems)-maxMailed)+" more like these.")
		}
	}
	lines = slices.Concat(lines, mailSection("Changed since the baseline:", m.differences()), mailSection("Warnings:", m.Warnings))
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

func (m Mail) headline() string {
	var sentences []string
	if counts, _ := statusCounts(m.Result, matrix.StatusFailed, matrix.StatusSkipped, matrix.StatusPending); len(counts) > 0 {
		sentences = append(sentences, fmt.Sprintf("%s of %s.", andList(counts), human.Plural(len(m.Result.Rows), "cell")))
	}
	if m.Diff != nil && m.Diff.Regressed() {
		sentences = append(sentences, newDiffView(m.Diff).summary())
	}
	return joinKnown(": ", m.Result.Path, strings.Join(sentences, " "))
}

// cellName has the matrix only where there are several.
func (m Mail) cellName(id matrix.Identity) string {
	if anyRow(m.Result.Rows, func(row *matrix.Row) bool { return row.Matrix != id.Matrix }) {
		return id.Matrix + ": " + id.String()
	}
	return id.String()
}

// failures puts the cells that were ok in the baseline first.
func (m Mail) failures() []problem {
	broke := map[*matrix.Row]bool{}
	if m.Diff != nil {
		for _, c := range m.Diff.Changes {
			broke[c.After] = broke[c.After] || c.Verdict == matrix.VerdictBroke
		}
	}
	var fresh, known []problem
	for i := range m.Result.Rows {
		row := &m.Result.Rows[i]
		if isOK(row) {
			continue
		}
		t := problem{&row.Identity, string(row.Status) + ": " + m.cellName(row.Identity), cmp.Or(evidence(row), "none was found.")}
		if errors := errorCount(row); errors.Value > 0 {
			t.what += fmt.Sprintf(": %s of %s failed", human.Count(errors.Value), human.Plural(row.Sent.Value, "request"))
		}
		if broke[row] {
			t.what += " (broke: it was ok in the baseline)"
			fresh = append(fresh, t)
		} else {
			known = append(known, t)
		}
	}
	return append(fresh, known...)
}

func evidence(row *matrix.Row) string {
	return joinKnown(": ", human.Codes(row.Causes), row.Note)
}

func (m Mail) regressions() []problem {
	if m.Diff == nil {
		return nil
	}
	worse := diffView{Diff: m.Diff}.pick(func(c *matrix.Change) bool { return c.Verdict == matrix.VerdictWorse })
	unknown := "no limit was seen, and nothing recorded about the setting has changed."
	switch {
	case len(m.differences()) > 0:
		unknown = "no limit was seen; see what has changed, below."
	case m.Diff.Old.Run == nil:
		unknown = "no limit was seen."
	}
	var problems []problem
	for _, c := range onePerCell(worse) {
		t := problem{what: "worse: the table as a whole", cause: "something that all cells share: the server, its machine or other work on it."}
		if !c.IsTableWide() {
			t = problem{&c.Identity, "worse: " + m.cellName(c.Identity), cmp.Or(evidence(c.After), unknown)}
		}
		var amounts []string
		for _, other := range worse {
			if other.After == c.After && len(problems) < maxMailed {
				amounts = append(amounts, amountWithFigures(other))
			}
		}
		t.what += ": " + strings.Join(amounts, ", ")
		problems = append(problems, t)
	}
	return problems
}

// amountWithFigures and differences avoid symbols, as cron's mail often declares no character set.
func amountWithFigures(c *matrix.Change) string {
	if c.IsTableWide() || !c.Pct.Known {
		return amount(c)
	}
	side := func(row *matrix.Row, value float64) string {
		if compare.IsLowerBound(c.Metric, row) {
			return "at least " + valueCell(c.Metric, value).Shown()
		}
		return valueCell(c.Metric, value).Shown()
	}
	return fmt.Sprintf("%s (%s to %s)", amount(c), side(c.Before, c.Old.Value), side(c.After, c.New.Value))
}

func (m Mail) differences() []string {
	if m.Diff == nil {
		return nil
	}
	return settingChanges(m.Diff.Old, m.Result, "->")
}
