package output

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// How much the terminal and Markdown show. With these a diff fits in a pull-request comment.
const (
	// A diff of up to maxUnfiltered rows shows all, whatever their verdicts.
	maxUnfiltered = 24
	maxChanges    = 60
	maxUnsure     = 5
	maxNamed      = 50
	maxDetails    = 5
	maxBars       = 12
)

var verdictStyles = map[matrix.Verdict]doc.Style{
	matrix.VerdictBroke: doc.Bad, matrix.VerdictWorse: doc.Bad, matrix.VerdictRemoved: doc.Warning,
	matrix.VerdictFixed: doc.Good, matrix.VerdictBetter: doc.Good, matrix.VerdictSame: doc.Muted,
}

// figureMetrics are the metrics with a number, in the order in which they are shown.
var figureMetrics = []matrix.Metric{matrix.MetricRPS, matrix.MetricCapacity, matrix.MetricP50, matrix.MetricP99}

// diffView is a diff with the names of its cells.
type diffView struct {
	*matrix.Diff
	naming naming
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
	v.naming = newNaming(d.Axes, v.rows)
	return v
}

func diffContent(d *matrix.Diff, s settings) content {
	v := newDiffView(d)
	v.complete = s.format == FormatHTML
	return content{document: v.document, data: v.data}
}

// changeRecord is a line of a diff's CSV, after the identity columns.
type changeRecord struct {
	Metric  doc.Cell `csv:"metric" json:"metric"`
	Old     doc.Cell `csv:"old" json:"old"`
	New     doc.Cell `csv:"new" json:"new"`
	Change  doc.Cell `csv:"change_pct" json:"change_pct"`
	Low     doc.Cell `csv:"low_pct" json:"low_pct"`
	High    doc.Cell `csv:"high_pct" json:"high_pct"`
	Verdict doc.Cell `csv:"verdict" json:"verdict"`
}

func (v diffView) data() doc.Data {
	columns := matrix.IdentityColumns(v.Axes)
	data := doc.NewRecords[changeRecord](dataColumns(columns))
	for i := range v.Changes {
		c := &v.Changes[i]
		cells := dataCells(columns, &matrix.Row{Identity: c.Identity})
		for j, column := range columns {
			if c.IsTableWide() && column.Name != colMatrix.Name && column.Name != v.By.Name {
				cells[j] = doc.Cell{}
			}
		}
		data.Add(cells, changeRecord{
			Metric: doc.TextCell(string(c.Metric)), Old: sideCell(c.Metric, c.Before, c.Old.Value), New: sideCell(c.Metric, c.After, c.New.Value),
			Change: changeCell(c.Pct), Low: changeCell(c.LowPct), High: changeCell(c.HighPct), Verdict: doc.TextCell(string(c.Verdict)),
		})
	}
	return data
}

// sideCell is the value before or after a change. It is blank if that side has no row.
func sideCell(metric matrix.Metric, row *matrix.Row, value float64) doc.Cell {
	switch {
	case row == nil:
		return doc.Cell{}
	case metric == matrix.MetricStatus:
		return doc.TextCell(string(compare.StatusOf(row)))
	}
	return markBound(valueCell(metric, value), compare.IsLowerBound(metric, row))
}

func valueCell(metric matrix.Metric, value float64) doc.Cell {
	cell := figureCell(value)
	if metric == matrix.MetricCapacity {
		cell.Display = human.Number(value)
	}
	return cell
}

func changeCell(pct matrix.Measured[float64]) doc.Cell {
	if !pct.Known {
		return unmeasured
	}
	return doc.Cell{Kind: doc.Number, Value: strconv.FormatFloat(pct.Value, 'f', -1, 64), Display: signedPct(pct.Value)}
}

// signedPct writes a change with its sign, even if it rounds to 0, since a verdict depends on the sign.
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
	return unmeasured
}

func (v diffView) document() doc.Document {
	var document doc.Document
	if v.complete {
		document = append(document, doc.Heading{Level: 1, Text: v.sides()})
	}
	if v.Matched == 0 && len(v.Changes) == 0 {
		return append(document, noMatch)
	}
	summary := doc.Paragraph{Text: v.summary(), Style: doc.Strong}
	if v.Regressed() {
		summary.Style = doc.Bad
	}
	shown, omitted := v.shownChanges()
	return slices.Concat(document, doc.Document{summary}, v.winners(),
		v.statusList("Broke", matrix.VerdictBroke), v.charts(), v.tables(shown), omitted,
		v.statusList("Removed", matrix.VerdictRemoved), v.statusList("Added", matrix.VerdictAdded), v.statusList("Fixed", matrix.VerdictFixed),
		v.statusList("Not ok on either side", matrix.VerdictUnsure, matrix.VerdictSame),
		v.advice(), v.settings(), doc.Document{doc.Paragraph{Text: v.method(), Style: doc.Muted}}, v.naming.preface())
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

// shownChanges picks the rows of a large diff: the significant changes, and the largest of the unsure ones.
func (v diffView) shownChanges() (shown []*matrix.Change, omitted doc.Document) {
	all := v.pick(isFigure)
	if v.complete || len(all) <= maxUnfiltered {
		return all, nil
	}
	unsure := v.pick(func(c *matrix.Change) bool {
		return isFigure(c) && c.Verdict == matrix.VerdictUnsure && math.Abs(c.Pct.Value) >= v.ThresholdPct
	})
	// p99 is the noisiest figure, and would otherwise fill the list.
	prominence := func(c *matrix.Change) float64 {
		size := math.Abs(math.Log1p(c.Pct.Value / 100))
		if c.Metric == matrix.MetricP99 {
			return size / 2
		}
		return size
	}
	slices.SortStableFunc(unsure, func(a, b *matrix.Change) int { return cmp.Compare(prominence(b), prominence(a)) })
	unsure = unsure[:min(len(unsure), maxUnsure)]
	seen, left := map[matrix.Verdict]int{}, map[matrix.Verdict]int{}
	for _, c := range all {
		if seen[c.Verdict]++; c.Significant() && seen[c.Verdict] <= maxChanges || slices.Contains(unsure, c) {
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
	return shown, doc.Document{doc.Paragraph{Text: "Figures not shown: " + andList(counts) + ". diff --format csv has all.", Style: doc.Muted}}
}

// tables puts the significant changes in a table of their own, because a narrow terminal regroups the rows of a table.
func (v diffView) tables(changes []*matrix.Change) doc.Document {
	significant := slices.IndexFunc(changes, func(c *matrix.Change) bool { return !c.Significant() })
	if significant <= 0 {
		return doc.Document{v.figures(changes)}
	}
	return doc.Document{v.figures(changes[:significant]), doc.Paragraph{Text: "No clear change:"}, v.figures(changes[significant:])}
}

func (v diffView) figures(changes []*matrix.Change) doc.Table {
	keys := v.naming.keyFields(v.rows)
	if len(keys) == 0 && slices.ContainsFunc(changes, (*matrix.Change).IsTableWide) {
		keys = naming{varying: []matrix.Column{colMatrix}}.keyFields(v.rows)
	}
	oldName, newName := "old", "new"
	if v.By.Name != "" {
		oldName, newName = "first", "this"
	}
	t := doc.Table{Columns: fieldColumns(keys, doc.Column{Name: "metric"},
		doc.Column{Name: oldName, Align: doc.Right}, doc.Column{Name: newName, Align: doc.Right},
		doc.Column{Name: "change", Align: doc.Right}, doc.Column{Name: "interval", Align: doc.Right}, doc.Column{Name: "verdict"})}
	advises := slices.ContainsFunc(changes, func(c *matrix.Change) bool { return c.RepeatsNeeded > 0 })
	if advises {
		t.Columns = append(t.Columns, doc.Column{Name: "repeats needed", Align: doc.Right, Role: doc.Optional})
	}
	for _, c := range changes {
		cells := fieldCells(keys, &matrix.Row{Identity: c.Identity})
		for i := range cells {
			if c.IsTableWide() && (i >= len(v.naming.varying) || v.naming.varying[i].Name != v.By.Name) {
				cells[i] = doc.TextCell("(all)")
			}
		}
		verdict := doc.Cell{Kind: doc.Text, Value: string(c.Verdict), Style: verdictStyles[c.Verdict]}
		cells = append(cells, doc.TextCell(string(c.Metric)),
			sideCell(c.Metric, c.Before, c.Old.Value), sideCell(c.Metric, c.After, c.New.Value), changeCell(c.Pct), intervalCell(c), verdict)
		if c.RepeatsNeeded > 0 {
			cells = append(cells, countCell(int64(c.RepeatsNeeded)))
		} else if advises {
			cells = append(cells, unmeasured)
		}
		t.Rows = append(t.Rows, cells)
	}
	return t
}

func (v diffView) name(c *matrix.Change) string {
	if c.IsTableWide() {
		return "the table as a whole"
	}
	return v.naming.title(c.Identity)
}

func (v diffView) statusList(title string, verdicts ...matrix.Verdict) doc.Document {
	changes := v.pick(func(c *matrix.Change) bool { return !isFigure(c) && slices.Contains(verdicts, c.Verdict) })
	var list doc.List
	for i, c := range changes {
		if i == maxNamed && !v.complete {
			list.Items = append(list.Items, doc.Item{Text: "and " + human.Count(len(changes)-i) + " more"})
			break
		}
		item := doc.Item{Text: v.name(c), Style: verdictStyles[c.Verdict]}
		if c.Before != nil && c.After != nil {
			item.Text += fmt.Sprintf(": %s → %s", sideStatus(c.Before), sideStatus(c.After))
		} else if c.After != nil && !isOK(c.After) {
			item.Text += ": " + sideStatus(c.After)
		}
		if c.Verdict == matrix.VerdictBroke && c.After.Note != "" && (i < maxDetails || v.complete) {
			item.Details = []string{c.After.Note}
		}
		list.Items = append(list.Items, item)
	}
	return listSection(3, title, list.Items)
}

// sideStatus is the status before or after a change, with the causes of one that is not ok.
func sideStatus(row *matrix.Row) string {
	switch {
	case isOK(row):
		return string(matrix.StatusOK)
	case row.Status == matrix.StatusPending:
		return "pending (not reached)"
	}
	return statusText(row)
}

// charts has a plot for each metric, with the worst changes first.
func (v diffView) charts() (charts doc.Document) {
	if !v.complete {
		return nil
	}
	for _, metric := range figureMetrics {
		changes := v.pick(func(c *matrix.Change) bool { return c.Metric == metric && c.Pct.Known })
		chart := doc.IntervalChart{
			Title: "Change in " + string(metric), Label: "change, %", Band: v.ThresholdPct,
			Caption: "Each line is the interval of a change, and the band is the threshold.",
		}
		if len(changes) > maxBars {
			chart.Caption += fmt.Sprintf(" The first %d of %s rows are drawn.", maxBars, human.Count(len(changes)))
		}
		for _, c := range changes[:min(len(changes), maxBars)] {
			chart.Values = append(chart.Values, doc.Interval{Name: v.name(c), Value: c.Pct.Value, Low: orNaN(c.LowPct), High: orNaN(c.HighPct), Style: verdictStyles[c.Verdict]})
		}
		if len(changes) > 0 {
			charts = append(charts, chart)
		}
	}
	return charts
}

var longHash = regexp.MustCompile(`\b([0-9a-f]{12})[0-9a-f]{28,}\b`)

// settingChanges lists what two runs recorded differently, with arrow between the values.
func settingChanges(before, after *matrix.Result, arrow string) []string {
	const maxWidth = 120
	short := func(value string) string {
		head, rest := doc.Cut(longHash.ReplaceAllString(value, "$1"), maxWidth)
		if rest != "" {
			head += "…"
		}
		return cmp.Or(head, "not set")
	}
	var texts []string
	for _, d := range compare.Differences(before.Run, after.Run) {
		texts = append(texts, fmt.Sprintf("%s: %s %s %s", d.What, short(d.Old), arrow, short(d.New)))
	}
	return texts
}

func (v diffView) settings() doc.Document {
	var items []doc.Item
	for _, text := range settingChanges(v.Old, v.New, "→") {
		items = append(items, doc.Item{Text: text})
	}
	return listSection(3, "What else differs", items)
}
