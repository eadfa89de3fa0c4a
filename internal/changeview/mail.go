package changeview

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/internal/present"
	"benchmatrix/matrix"
)

// mostMailed is the most items of each kind that a mail spells out.
const mostMailed = 4

// Mail is the short text of a quiet run that was not well.
type Mail struct {
	Result *matrix.Result
	// matrix.Diff is nil without a baseline.
	Diff     *matrix.Diff
	Warnings []string
	// Rerun returns the shell command that measures a cell again, or all for nil.
	Rerun func(*matrix.Identity) string
	// Details is the shell command that shows the rest.
	Details string
}

// trouble is one paragraph of a mail.
type trouble struct {
	// cell is nil for the table as a whole.
	cell        *matrix.Identity
	what, cause string
}

// Write wraps no line, so that each command can be pasted.
func (m Mail) Write(w io.Writer) error {
	lines := []string{doc.Clean(m.headline())}
	for _, troubles := range [][]trouble{m.failures(), m.regressions()} {
		for _, t := range troubles[:min(len(troubles), mostMailed)] {
			lines = append(lines, "", doc.Clean(t.what), "  Likely cause: "+doc.Clean(t.cause), "  Rerun: "+m.Rerun(t.cell))
		}
		if len(troubles) > mostMailed {
			lines = append(lines, "", "And "+human.Count(len(troubles)-mostMailed)+" more like these.")
		}
	}
	lines = slices.Concat(lines, mailSection("Changed since the baseline:", m.differences()), mailSection("Warnings:", m.Warnings))
	lines = append(lines, "", "Details: "+m.Details, "")
	_, err := io.WriteString(w, strings.Join(lines, "\n"))
	return err
}

func mailSection(title string, items []string) []string {
	if len(items) == 0 {
		return nil
	}
	lines := []string{"", title}
	for _, item := range items[:min(len(items), mostMailed)] {
		lines = append(lines, "  "+doc.Clean(item))
	}
	if len(items) > mostMailed {
		lines = append(lines, "  and "+human.Count(len(items)-mostMailed)+" more")
	}
	return lines
}

func (m Mail) headline() string {
	var counts, sentences []string
	for _, status := range []matrix.Status{matrix.StatusFailed, matrix.StatusSkipped, matrix.StatusPending} {
		if n := m.Result.Count(status); n > 0 {
			counts = append(counts, human.Count(n)+" "+string(status))
		}
	}
	if len(counts) > 0 {
		sentences = append(sentences, fmt.Sprintf("%s of %s.", andList(counts), human.Plural(len(m.Result.Rows), "cell")))
	}
	if m.Diff != nil && m.Diff.Regressed() {
		sentences = append(sentences, newDiffView(m.Diff).summary())
	}
	return m.Result.Path + ": " + strings.Join(sentences, " ")
}

// cellName has the matrix only where there are several.
func (m Mail) cellName(id matrix.Identity) string {
	if present.AnyRow(m.Result.Rows, func(row *matrix.Row) bool { return row.Matrix != id.Matrix }) {
		return id.Matrix + ": " + id.String()
	}
	return id.String()
}

// failures puts the cells that were ok in the baseline first.
func (m Mail) failures() []trouble {
	broke := map[*matrix.Row]bool{}
	if m.Diff != nil {
		for _, c := range m.Diff.Changes {
			broke[c.After] = broke[c.After] || c.Verdict == matrix.VerdictBroke
		}
	}
	var fresh, known []trouble
	for i := range m.Result.Rows {
		row := &m.Result.Rows[i]
		if row.Status == matrix.StatusOK {
			continue
		}
		t := trouble{&row.Identity, string(row.Status) + ": " + m.cellName(row.Identity), cmp.Or(evidence(row), "none was found.")}
		if errors := present.ErrorCount(row); errors.Value > 0 {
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
	return present.JoinKnown(": ", present.CausesText(row), row.Note)
}

func (m Mail) regressions() []trouble {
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
	var troubles []trouble
	for _, c := range oneEach(worse) {
		t := trouble{what: "worse: the table as a whole", cause: "something that all cells share: the server, its machine or other work on it."}
		if !c.IsTableWide() {
			t = trouble{&c.Identity, "worse: " + m.cellName(c.Identity), cmp.Or(evidence(c.After), unknown)}
		}
		var amounts []string
		for _, other := range worse {
			if other.After == c.After && len(troubles) < mostMailed {
				amounts = append(amounts, amountWithFigures(other))
			}
		}
		t.what += ": " + strings.Join(amounts, ", ")
		troubles = append(troubles, t)
	}
	return troubles
}

func amountWithFigures(c *matrix.Change) string {
	if c.IsTableWide() || !c.Pct.Known {
		return amount(c)
	}
	return fmt.Sprintf("%s (%s to %s)", amount(c), sideCell(c, c.Before, c.Old).Shown(), sideCell(c, c.After, c.New).Shown())
}

func (m Mail) differences() (texts []string) {
	if m.Diff == nil {
		return nil
	}
	for _, difference := range compare.Differences(m.Diff.Old.Run, m.Result.Run) {
		// Cron's mail often declares no character set.
		texts = append(texts, strings.Replace(differenceText(difference), " → ", " -> ", 1))
	}
	return texts
}
