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
	maxCPUChanges = 10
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

// diffMetrics are those that a diff shows.
var diffMetrics = append(slices.Clone(figureMetrics), matrix.MetricServerCPU)

// diffView is a diff with the names of its cells.
type diffView struct {
	*matrix.Diff
	naming naming
	// rows has the identity of each change but those of the whole table.
	rows []*matrix.Row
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
				seen[row], v.rows = true, append(v.rows, row)
			}
		}
	}
	v.naming = naming{varying: matrix.IdentityColumns(d.Axes)}.among(v.rows)
	return v
}

func diffContent(d *matrix.Diff, s settings) content {
	v := newDiffView(d)
	v.complete = s.format == FormatHTML
	if v.isSequential() {
		return content{document: newComparison(v).document, data: v.data}
	}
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
	return doc.Records[changeRecord]{Lead: dataColumns(columns), All: func(yield func([]doc.Cell, changeRecord) bool) {
		for i := range v.Changes {
			c := &v.Changes[i]
			cells := dataCells(columns, &matrix.Row{Identity: c.Identity})
			for j, column := range columns {
				if column.Name != colMatrix.Name && v.spans(c, column) {
					cells[j] = doc.Cell{}
				}
			}
			if !yield(cells, changeRecord{
				Metric: doc.TextCell(string(c.Metric)), Old: sideCell(c.Metric, c.Before, c.Old.Value), New: sideCell(c.Metric, c.After, c.New.Value),
				Change: changeCell(c.Pct), Low: changeCell(c.LowPct), High: changeCell(c.HighPct), Verdict: doc.TextCell(string(c.Verdict)),
			}) {
				return
			}
		}
	}}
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
	return doc.Cell{Kind: doc.Number, Value: strconv.FormatFloat(pct.Value, 'f', -1, 64), Display: human.SignedPct(pct.Value)}
}

func intervalCell(c *matrix.Change) doc.Cell {
	if text := compare.IntervalText(c); text != "" {
		return doc.TextCell(text)
	}
	return unmeasured
}

// changeVerdictCell colours only a verdict that counts.
func changeVerdictCell(c *matrix.Change) doc.Cell {
	return doc.Cell{Kind: doc.Text, Value: string(c.Verdict), Style: changeStyle(c)}
}

func changeStyle(c *matrix.Change) doc.Style {
	if !counts(c) && c.Significant() {
		return doc.Plain
	}
	return verdictStyles[c.Verdict]
}

func (v diffView) document() doc.Document {
	document := v.head()
	if v.Matched == 0 && len(v.Changes) == 0 {
		return append(document, noMatch)
	}
	summary := doc.Paragraph{Text: v.summary(), Style: doc.Strong}
	if v.Regressed() {
		summary.Style = doc.Bad
	}
	shown, omitted := v.shownChanges()
	return slices.Concat(document, doc.Document{summary}, v.winners(),
		v.statusList("Broke", hasVerdict(matrix.VerdictBroke)), v.charts(), v.tables(shown), omitted,
		v.statusList("Removed", hasVerdict(matrix.VerdictRemoved)), v.statusList("Added", hasVerdict(matrix.VerdictAdded)), v.statusList("Fixed", hasVerdict(matrix.VerdictFixed)),
		v.notOKLists(),
		v.advice(), v.settings(), differencesSection(v.against(), v.complete), doc.Document{doc.Paragraph{Text: v.method(), Style: doc.Muted}}, v.naming.preface())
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

// counts reports whether a change has a part in the summary, the winners and the advice.
func counts(c *matrix.Change) bool { return c.Metric != matrix.MetricServerCPU }

// shownChanges picks the rows of a large diff: the significant changes, and the largest of the unsure ones.
func (v diffView) shownChanges() (shown []*matrix.Change, omitted doc.Document) {
	all := v.pick(isFigure)
	if v.complete || len(all) <= maxUnfiltered {
		return all, nil
	}
	unsure := v.pick(func(c *matrix.Change) bool {
		return isFigure(c) && counts(c) && c.Verdict == matrix.VerdictUnsure && math.Abs(c.Pct.Value) >= v.ThresholdPct
	})
	// p99 is the noisiest figure, and would otherwise fill the list.
	prominence := func(c *matrix.Change) float64 {
		size := magnitude(c)
		if c.Metric == matrix.MetricP99 {
			return size / 2
		}
		return size
	}
	slices.SortStableFunc(unsure, func(a, b *matrix.Change) int { return cmp.Compare(prominence(b), prominence(a)) })
	unsure = unsure[:min(len(unsure), maxUnsure)]
	seen, left := map[matrix.Verdict]int{}, map[matrix.Verdict]int{}
	seenCPU := 0
	for _, c := range all {
		// The server's CPU time takes no row from a change that counts.
		fits := false
		if counts(c) {
			seen[c.Verdict]++
			fits = seen[c.Verdict] <= maxChanges
		} else {
			seenCPU++
			fits = seenCPU <= maxCPUChanges
		}
		if c.Significant() && fits || slices.Contains(unsure, c) {
			shown = append(shown, c)
		} else {
			left[c.Verdict]++
		}
	}
	var parts []string
	for _, verdict := range []matrix.Verdict{matrix.VerdictWorse, matrix.VerdictBetter, matrix.VerdictUnsure, matrix.VerdictSame} {
		if left[verdict] > 0 {
			parts = append(parts, human.Count(left[verdict])+" "+string(verdict))
		}
	}
	if len(parts) == 0 {
		return shown, nil
	}
	return shown, doc.Document{doc.Paragraph{Text: "Figures not shown: " + andList(parts) + ". diff --format csv has all.", Style: doc.Muted}}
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
	keys := v.naming.keyFieldsAmong(v.rows)
	if len(keys) == 0 && slices.ContainsFunc(changes, (*matrix.Change).IsTableWide) {
		keys = naming{varying: []matrix.Column{colMatrix}}.keyFieldsAmong(v.rows)
	}
	oldName, newName := "old", "new"
	if v.By.Name != "" && !v.hasSides() {
		oldName, newName = "first", "this"
	}
	t := doc.Table{Columns: fieldColumns(keys, doc.Column{Name: "metric"},
		doc.Column{Name: oldName, Align: doc.Right}, doc.Column{Name: newName, Align: doc.Right},
		doc.Column{Name: "change", Align: doc.Right}, doc.Column{Name: "interval", Align: doc.Right}, doc.Column{Name: "verdict"})}
	needsRepeats := func(c *matrix.Change) bool { return c.RepeatsNeeded > 0 && counts(c) && !v.isSequential() }
	advises := slices.ContainsFunc(changes, needsRepeats)
	if advises {
		t.Columns = append(t.Columns, doc.Column{Name: "repeats needed", Align: doc.Right, Role: doc.Optional})
	}
	for _, c := range changes {
		cells := fieldCells(keys, &matrix.Row{Identity: c.Identity})
		for i := range cells {
			if c.IsTableWide() && (i >= len(v.naming.varying) || v.spans(c, v.naming.varying[i])) {
				cells[i] = doc.TextCell("(all)")
			}
		}
		cells = append(append(make([]doc.Cell, 0, len(t.Columns)), cells...), doc.TextCell(string(c.Metric)),
			sideCell(c.Metric, c.Before, c.Old.Value), sideCell(c.Metric, c.After, c.New.Value), changeCell(c.Pct), intervalCell(c), changeVerdictCell(c))
		if needsRepeats(c) {
			cells = append(cells, countCell(int64(c.RepeatsNeeded)))
		} else if advises {
			cells = append(cells, unmeasured)
		}
		t.Rows = append(t.Rows, cells)
	}
	return t
}

// spans reports whether a change is shared by cells with any value of the column.
func (v diffView) spans(c *matrix.Change, column matrix.Column) bool {
	return c.IsTableWide() && column.Name != v.By.Name && (column.Name != colTarget.Name || c.Target == "")
}

func (v diffView) name(c *matrix.Change) string {
	if c.IsTableWide() && c.Target != "" {
		return "target " + c.Target + " as a whole"
	}
	if c.IsTableWide() {
		return "the table as a whole"
	}
	if v.hasSides() && v.isSequential() {
		return subject(v.naming, c.Identity)
	}
	return v.naming.title(c.Identity)
}

func hasVerdict(verdict matrix.Verdict) func(*matrix.Change) bool {
	return func(c *matrix.Change) bool { return c.Verdict == verdict }
}

// timedOutByClient reports whether a status changed only by timeouts of a starved or paused client.
func timedOutByClient(c *matrix.Change) bool {
	return !isFigure(c) && c.Reason == matrix.ReasonLowerBound
}

func notOKOnEitherSide(c *matrix.Change) bool {
	return !isFigure(c) && !c.Significant() && !timedOutByClient(c)
}

// notOKLists has the cells that are not ok, but neither broke nor got fixed.
func (v diffView) notOKLists() doc.Document {
	return append(v.statusList("Timed out while the client was the limit", timedOutByClient), v.statusList("Not ok on either side", notOKOnEitherSide)...)
}

func (v diffView) statusList(title string, want func(*matrix.Change) bool) doc.Document {
	changes := v.pick(func(c *matrix.Change) bool { return !isFigure(c) && want(c) })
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
	for _, metric := range diffMetrics {
		changes := v.pick(func(c *matrix.Change) bool {
			// A sequential diff plots only what decides, so that its cells stay in view.
			return c.Metric == metric && c.Pct.Known && (!v.isSequential() || c.IsTableWide() || metric == compare.DecidingMetric(c.After))
		})
		chart := doc.IntervalChart{
			Title: "Change in " + string(metric), Label: "change, %", Band: v.ThresholdPct,
			Caption: "Each line is the interval of a change, and the band is the threshold.",
		}
		if len(changes) > maxBars {
			chart.Caption += fmt.Sprintf(" The first %d of %s rows are drawn.", maxBars, human.Count(len(changes)))
		}
		for _, c := range changes[:min(len(changes), maxBars)] {
			chart.Values = append(chart.Values, doc.Interval{Name: v.name(c), Value: c.Pct.Value, Low: orNaN(c.LowPct), High: orNaN(c.HighPct), Style: changeStyle(c)})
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
	for _, d := range append(compare.HandshakeDifferences(before, after), compare.Differences(before.Run, after.Run)...) {
		texts = append(texts, fmt.Sprintf("%s: %s %s %s", d.What, short(d.Old), arrow, short(d.New)))
	}
	return texts
}

func (v diffView) settings() doc.Document {
	return listSection(3, "What else differs", plainItems(settingChanges(v.Old, v.New, "→")))
}
