// Package changeview shows what changed between results, in each format.
package changeview

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/internal/present"
	"benchmatrix/matrix"
)

// How much the terminal and Markdown show. With these a diff fits in a pull-request comment.
const (
	// smallDiff is the most rows that are shown whatever their verdicts.
	smallDiff   = 24
	mostNews    = 60
	mostUnsure  = 5
	mostNamed   = 50
	mostNotes   = 5
	mostPlotted = 12
)

var verdictTones = map[matrix.Verdict]doc.Tone{
	matrix.VerdictBroke: doc.Bad, matrix.VerdictWorse: doc.Bad, matrix.VerdictRemoved: doc.Warning,
	matrix.VerdictFixed: doc.Good, matrix.VerdictBetter: doc.Good, matrix.VerdictSame: doc.Muted,
}

// diffView is a diff with the names of its cells.
type diffView struct {
	*matrix.Diff
	naming present.Naming
	// rows has the identity of each change but those of the whole table.
	rows []matrix.Row
	// complete is for a page that can be sorted and searched, and so leaves nothing out.
	complete bool
}

func newDiffView(d *matrix.Diff) diffView {
	v := diffView{Diff: d}
	seen := map[*matrix.Row]bool{}
	for i := range d.Changes {
		rows := []*matrix.Row{cmp.Or(d.Changes[i].After, d.Changes[i].Before)}
		if d.By.Name != "" {
			rows = append(rows, d.Changes[i].Before)
		}
		for _, row := range rows {
			if row != nil && !seen[row] {
				seen[row], v.rows = true, append(v.rows, *row)
			}
		}
	}
	v.naming = present.NewNaming(d.Axes, v.rows)
	return v
}

// WriteDiff writes a diff. Width and color apply to the terminal's format.
func WriteDiff(w io.Writer, d *matrix.Diff, format present.Format, width int, color bool) error {
	v := newDiffView(d)
	v.complete = format == present.HTML
	return present.Content{Document: v.document, Data: v.data}.Write(w, format, width, color)
}

func (v diffView) data() doc.Table {
	columns := matrix.IdentityColumns(v.Axes)
	t := doc.Table{Columns: present.DataColumns(columns, "metric", "old", "new", "change_pct", "low_pct", "high_pct", "verdict")}
	for i := range v.Changes {
		c := &v.Changes[i]
		cells := present.DataCells(columns, &matrix.Row{Identity: c.Identity})
		for j, column := range columns {
			if c.IsTableWide() && column.Name != "matrix" && column.Name != v.By.Name {
				cells[j] = doc.Cell{}
			}
		}
		t.Rows = append(t.Rows, append(cells, doc.TextCell(string(c.Metric)), sideCell(c, c.Before, c.Old), sideCell(c, c.After, c.New),
			changeCell(c.Pct), changeCell(c.LowPct), changeCell(c.HighPct), doc.TextCell(string(c.Verdict))))
	}
	return t
}

func sideCell(c *matrix.Change, row *matrix.Row, value matrix.Measured[float64]) doc.Cell {
	switch {
	case row == nil:
		return doc.Cell{}
	case c.Metric == matrix.MetricStatus:
		return doc.TextCell(string(compare.StatusOf(row)))
	}
	cell := present.FigureCell(value.Value)
	if c.Metric == matrix.MetricCapacity {
		cell.Display = human.Number(value.Value)
	}
	if c.Metric.HigherIsBetter() && slices.Contains(row.Causes, matrix.CauseClientCPU) {
		cell.Display, cell.Tone = present.AtLeast+cell.Display, doc.Warning
	}
	return cell
}

func changeCell(pct matrix.Measured[float64]) doc.Cell {
	if !pct.Known {
		return present.Unmeasured
	}
	return doc.Cell{Kind: doc.Number, Value: strconv.FormatFloat(pct.Value, 'f', -1, 64), Display: signedPct(pct.Value)}
}

// signedPct never rounds to 0, as that is the line which a verdict turns on.
func signedPct(pct float64) string {
	switch size := math.Abs(pct); {
	case size == 0:
		return "0%"
	case size < 0.1:
		return fmt.Sprintf("%+.2f%%", pct)
	case size < 100:
		return fmt.Sprintf("%+.1f%%", pct)
	}
	return fmt.Sprintf("%+.0f%%", pct)
}

func intervalCell(c *matrix.Change) doc.Cell {
	switch low, high := signedPct(c.LowPct.Value), signedPct(c.HighPct.Value); {
	// Two noisy repeats can put the upper end in the millions.
	case c.LowPct.Known && c.HighPct.Known && c.HighPct.Value < max(10_000, 10*c.LowPct.Value):
		return doc.TextCell(low + " to " + high)
	case c.LowPct.Known:
		return doc.TextCell(low + " or more")
	case c.HighPct.Known:
		return doc.TextCell(high + " or less")
	}
	return present.Unmeasured
}

func (v diffView) document() doc.Document {
	var document doc.Document
	if v.complete {
		document = append(document, doc.Heading{Level: 1, Text: v.sides()})
	}
	summary := doc.Paragraph{Text: v.summary(), Tone: doc.Strong}
	if v.Regressed() {
		summary.Tone = doc.Bad
	}
	shown, omitted := v.shownChanges()
	return slices.Concat(document, doc.Document{summary}, v.winners(),
		v.statusList("Broke", matrix.VerdictBroke), v.chart(), v.tables(shown), omitted,
		v.statusList("Removed", matrix.VerdictRemoved), v.statusList("Added", matrix.VerdictAdded), v.statusList("Fixed", matrix.VerdictFixed),
		v.statusList("Not ok on either side", matrix.VerdictUnsure, matrix.VerdictSame),
		v.advice(), v.settings(), doc.Document{doc.Paragraph{Text: v.method(), Tone: doc.Muted}}, v.naming.Preface())
}

func (v diffView) pick(want func(*matrix.Change) bool) []*matrix.Change {
	var picked []*matrix.Change
	for i := range v.Changes {
		if want(&v.Changes[i]) {
			picked = append(picked, &v.Changes[i])
		}
	}
	return picked
}

func isFigure(c *matrix.Change) bool { return c.Metric != matrix.MetricStatus }

// shownChanges keeps a large table's news in view, with only the largest of the unsure changes.
func (v diffView) shownChanges() (shown []*matrix.Change, omitted doc.Document) {
	all := v.pick(isFigure)
	if v.complete || len(all) <= smallDiff {
		return all, nil
	}
	unsure := v.pick(func(c *matrix.Change) bool {
		return isFigure(c) && c.Verdict == matrix.VerdictUnsure && math.Abs(c.Pct.Value) >= v.ThresholdPct
	})
	// The tail is the noisiest figure, and would take every place.
	prominence := func(c *matrix.Change) float64 {
		size := math.Abs(math.Log1p(c.Pct.Value / 100))
		if c.Metric == matrix.MetricP99 {
			return size / 2
		}
		return size
	}
	slices.SortStableFunc(unsure, func(a, b *matrix.Change) int { return cmp.Compare(prominence(b), prominence(a)) })
	unsure = unsure[:min(len(unsure), mostUnsure)]
	seen, left := map[matrix.Verdict]int{}, map[matrix.Verdict]int{}
	for _, c := range all {
		if seen[c.Verdict]++; c.Significant() && seen[c.Verdict] <= mostNews || slices.Contains(unsure, c) {
			shown = append(shown, c)
		} else {
			left[c.Verdict]++
		}
	}
	var counts []string
	for _, verdict := range []matrix.Verdict{matrix.VerdictWorse, matrix.VerdictBetter, matrix.VerdictUnsure, matrix.VerdictSame} {
		if left[verdict] > 0 {
			counts = append(counts, human.Count(left[verdict])+" "+string(verdict))
		}
	}
	if len(counts) == 0 {
		return shown, nil
	}
	return shown, doc.Document{doc.Paragraph{Text: "Figures not shown: " + andList(counts) + ". diff --format csv has all.", Tone: doc.Muted}}
}

// tables sets the news apart, so that a narrow terminal, which regroups rows, cannot mix them with the rest.
func (v diffView) tables(changes []*matrix.Change) doc.Document {
	news := slices.IndexFunc(changes, func(c *matrix.Change) bool { return !c.Significant() })
	if news <= 0 {
		return doc.Document{v.figures(changes)}
	}
	return doc.Document{v.figures(changes[:news]), doc.Paragraph{Text: "No clear change:"}, v.figures(changes[news:])}
}

func (v diffView) figures(changes []*matrix.Change) doc.Table {
	keys := v.naming.KeyFields(v.rows)
	if len(keys) == 0 && slices.ContainsFunc(changes, (*matrix.Change).IsTableWide) {
		keys = present.Naming{Varying: matrix.IdentityColumns(nil)[:1]}.KeyFields(v.rows)
	}
	var t doc.Table
	for _, key := range keys {
		t.Columns = append(t.Columns, key.Column)
	}
	oldName, newName := "old", "new"
	if v.By.Name != "" {
		oldName, newName = "first", "this"
	}
	t.Columns = append(t.Columns, doc.Column{Name: "metric"},
		doc.Column{Name: oldName, Align: doc.Right}, doc.Column{Name: newName, Align: doc.Right},
		doc.Column{Name: "change", Align: doc.Right}, doc.Column{Name: "interval", Align: doc.Right}, doc.Column{Name: "verdict"})
	advises := slices.ContainsFunc(changes, func(c *matrix.Change) bool { return c.RepeatsNeeded > 0 })
	if advises {
		t.Columns = append(t.Columns, doc.Column{Name: "repeats needed", Align: doc.Right, Role: doc.Optional})
	}
	for _, c := range changes {
		var cells []doc.Cell
		for i, key := range keys {
			if c.IsTableWide() && (v.By.Name == "" || i >= len(v.naming.Varying) || v.naming.Varying[i].Name != v.By.Name) {
				cells = append(cells, doc.TextCell("(all)"))
			} else {
				cells = append(cells, key.Cell(&matrix.Row{Identity: c.Identity}))
			}
		}
		verdict := doc.Cell{Kind: doc.Text, Value: string(c.Verdict), Tone: verdictTones[c.Verdict]}
		cells = append(cells, doc.TextCell(string(c.Metric)),
			sideCell(c, c.Before, c.Old), sideCell(c, c.After, c.New), changeCell(c.Pct), intervalCell(c), verdict)
		if c.RepeatsNeeded > 0 {
			cells = append(cells, present.CountCell(int64(c.RepeatsNeeded)))
		} else if advises {
			cells = append(cells, present.Unmeasured)
		}
		t.Rows = append(t.Rows, cells)
	}
	return t
}

func (v diffView) name(c *matrix.Change) string {
	if c.IsTableWide() {
		return "the table as a whole"
	}
	return cmp.Or(v.naming.Name(&matrix.Row{Identity: c.Identity}), c.String())
}

func (v diffView) statusList(title string, verdicts ...matrix.Verdict) doc.Document {
	changes := v.pick(func(c *matrix.Change) bool { return !isFigure(c) && slices.Contains(verdicts, c.Verdict) })
	if len(changes) == 0 {
		return nil
	}
	var list doc.List
	for i, c := range changes {
		if i == mostNamed && !v.complete {
			list.Items = append(list.Items, doc.Item{Text: "and " + human.Count(len(changes)-i) + " more"})
			break
		}
		item := doc.Item{Text: v.name(c), Tone: verdictTones[c.Verdict]}
		if c.Before != nil && c.After != nil {
			item.Text += fmt.Sprintf(": %s → %s", statusWithCause(c.Before), statusWithCause(c.After))
		} else if c.After != nil && compare.StatusOf(c.After) != matrix.StatusOK {
			item.Text += ": " + statusWithCause(c.After)
		}
		if c.Verdict == matrix.VerdictBroke && c.After.Note != "" && (i < mostNotes || v.complete) {
			item.Details = []string{c.After.Note}
		}
		list.Items = append(list.Items, item)
	}
	return doc.Document{doc.Heading{Level: 3, Text: title}, list}
}

func statusWithCause(row *matrix.Row) string {
	status := compare.StatusOf(row)
	switch {
	case status == matrix.StatusPending:
		return "pending (not reached)"
	case status != matrix.StatusOK && len(row.Causes) > 0:
		return fmt.Sprintf("%s (%s)", status, present.CausesText(row))
	}
	return string(status)
}

// chart has a plot for each metric, with its news and then its largest changes.
func (v diffView) chart() (charts doc.Document) {
	if !v.complete {
		return nil
	}
	bound := func(end matrix.Measured[float64]) float64 {
		if !end.Known {
			return math.NaN()
		}
		return end.Value
	}
	for _, metric := range []matrix.Metric{matrix.MetricRPS, matrix.MetricCapacity, matrix.MetricP50, matrix.MetricP99} {
		changes := v.pick(func(c *matrix.Change) bool { return c.Metric == metric && c.Pct.Known })
		chart := doc.IntervalChart{
			Title: "Change in " + string(metric), Label: "change, %", Band: v.ThresholdPct,
			Caption: "Each line is the interval of a change, and the band is the threshold.",
		}
		if len(changes) > mostPlotted {
			chart.Caption += fmt.Sprintf(" The first %d of %s rows are drawn.", mostPlotted, human.Count(len(changes)))
		}
		for _, c := range changes[:min(len(changes), mostPlotted)] {
			chart.Values = append(chart.Values, doc.Interval{Name: v.name(c), Value: c.Pct.Value, Low: bound(c.LowPct), High: bound(c.HighPct), Tone: verdictTones[c.Verdict]})
		}
		if len(changes) > 0 {
			charts = append(charts, chart)
		}
	}
	return charts
}

var longHash = regexp.MustCompile(`\b([0-9a-f]{12})[0-9a-f]{28,}\b`)

func differenceText(d compare.Difference) string {
	const longest = 120
	short := func(value string) string {
		head, rest := doc.Cut(longHash.ReplaceAllString(value, "$1"), longest)
		if rest != "" {
			head += "…"
		}
		return cmp.Or(head, "not set")
	}
	return fmt.Sprintf("%s: %s → %s", d.What, short(d.Old), short(d.New))
}

func (v diffView) settings() doc.Document {
	var list doc.List
	for _, difference := range compare.Differences(v.Old.Run, v.New.Run) {
		list.Items = append(list.Items, doc.Item{Text: differenceText(difference)})
	}
	if len(list.Items) == 0 {
		return nil
	}
	return doc.Document{doc.Heading{Level: 3, Text: "What else differs"}, list}
}
