package output

import (
	"cmp"
	"math"
	"slices"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/group"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

const (
	sideColumn = "axis." + matrix.SideAxis
	// maxPairs is how many cells of a large comparison the terminal and Markdown show.
	maxPairs = 15
	// Up to maxPairsInFull cells show their other metrics with figures and intervals.
	maxPairsInFull = 3
	maxPlaces      = 6
)

// cellPair is all that a diff says about one cell on both sides.
type cellPair struct {
	// status is nil if both sides are ok, and deciding if they have no figures to compare.
	status, deciding *matrix.Change
	// others are in the order of diffMetrics.
	others []*matrix.Change
	// main is the change that the pair is counted by.
	main *matrix.Change
}

func newCellPair(changes []*matrix.Change) cellPair {
	var p cellPair
	for _, c := range changes {
		switch c.Metric {
		case matrix.MetricStatus:
			p.status = c
		case compare.DecidingMetric(c.After):
			p.deciding = c
		default:
			p.others = append(p.others, c)
		}
	}
	slices.SortFunc(p.others, func(a, b *matrix.Change) int {
		return slices.Index(diffMetrics, a.Metric) - slices.Index(diffMetrics, b.Metric)
	})
	// Whatever makes the exit status 1 comes first.
	all := append([]*matrix.Change{p.deciding}, p.others...)
	p.main = cmp.Or(firstWith(matrix.VerdictWorse, all), p.status, p.deciding, changes[0])
	if p.main == p.deciding && p.main.Verdict == matrix.VerdictSame {
		p.main = cmp.Or(firstWith(matrix.VerdictBetter, all), p.main)
	}
	return p
}

func firstWith(verdict matrix.Verdict, changes []*matrix.Change) *matrix.Change {
	for _, c := range changes {
		if c != nil && counts(c) && c.Verdict == verdict {
			return c
		}
	}
	return nil
}

// rounds is how many rounds measured both sides of a change.
func rounds(c *matrix.Change) int {
	of := func(row *matrix.Row) int {
		return cmp.Or(len(row.CapacityRuns), len(row.RPSRuns), int(row.Repeats.Value))
	}
	return min(of(c.Before), of(c.After))
}

// magnitude makes a halving as large as a doubling.
func magnitude(c *matrix.Change) float64 { return math.Abs(math.Log1p(c.Pct.Value / 100)) }

// comparison is the view of a diff whose cells got rounds until they had a verdict.
type comparison struct {
	diffView
	// pairs has the worst first.
	pairs []cellPair
	// rowNames tells the sides of a cell apart, which the diff's own naming need not.
	rowNames naming
}

// hasSides reports whether the diff is of a new side against an old one.
func (v diffView) hasSides() bool { return v.By.Name == sideColumn && v.First == matrix.SideOld }

// against is nil unless the diff is of the sides of a run folder.
func (v diffView) against() *matrix.Against {
	if !v.hasSides() || v.New.Run == nil {
		return nil
	}
	return v.New.Run.Against
}

func (v diffView) isSequential() bool {
	return v.Method == matrix.MethodSequential || v.Method == matrix.MethodSideBySide && v.against() != nil
}

func newComparison(v diffView) comparison {
	k := comparison{diffView: v, rowNames: newNaming(v.Axes, v.New.Rows)}
	if v.hasSides() {
		k.naming = naming{varying: without(k.rowNames.varying, v.By), common: k.rowNames.common}
	}
	ofCells := v.pick(func(c *matrix.Change) bool { return !c.IsTableWide() })
	for _, changes := range group.By(ofCells, func(c *matrix.Change) *matrix.Row { return c.After }) {
		k.pairs = append(k.pairs, newCellPair(changes))
	}
	// A deciding metric comes before a latency, which is noisier.
	rank := func(p cellPair) int {
		rank := 2 * slices.Index(countedVerdicts, p.main.Verdict)
		if p.main != p.deciding {
			rank++
		}
		return rank
	}
	slices.SortStableFunc(k.pairs, func(a, b cellPair) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(magnitude(b.main), magnitude(a.main)))
	})
	return k
}

// againstSection leads the views of a run that has an old side. It is empty for any
// other result, and if a filter has left one side only.
func againstSection(result *matrix.Result, format Format) doc.Document {
	if result.Run == nil || result.Run.Against == nil {
		return nil
	}
	diff, err := compare.DiffBy(result, sideColumn, compare.Options{ThresholdPct: compare.DefaultThresholdPct})
	if err != nil {
		return nil
	}
	k := newComparison(newDiffView(diff))
	k.complete = format == FormatHTML
	method := k.method() + " That is the default; diff --by side --threshold judges by another."
	return slices.Concat(k.outcome(), k.differences(), k.doubts(), doc.Document{doc.Paragraph{Text: method, Style: doc.Muted}, doc.Heading{Level: 2, Text: "Both sides"}})
}

// document stands on its own, as a run against an old side prints no other table.
func (k comparison) document() doc.Document {
	return slices.Concat(k.head(), k.outcome(), k.notes(), k.differences(), k.doubts(), caveats(k.New),
		doc.Document{doc.Paragraph{Text: k.method(), Style: doc.Muted}}, k.naming.preface())
}

// outcome is the sentence and the cells.
func (k comparison) outcome() doc.Document {
	sentence := doc.Paragraph{Text: k.sentence(), Style: doc.Strong}
	if k.Regressed() {
		sentence.Style = doc.Bad
	}
	broke := k.statusList("Broke", hasVerdict(matrix.VerdictBroke))
	if len(broke) > 0 && len(k.pick(isFigure)) > 0 {
		broke = append(broke, doc.Heading{Level: 3, Text: "The other cells"})
	}
	return slices.Concat(doc.Document{sentence}, broke, k.cells(), k.statusList("Fixed", hasVerdict(matrix.VerdictFixed)),
		k.notOKLists(), k.unpaired())
}

func (k comparison) cells() doc.Document {
	pairs := slices.DeleteFunc(slices.Clone(k.pairs), func(p cellPair) bool { return p.deciding == nil })
	var omitted []cellPair
	if !k.complete && len(pairs) > maxUnfiltered {
		// Cells that stayed the same come last, and only the first few are worth a row.
		shown := maxPairs
		for shown > maxUnsure && pairs[shown-1].main.Verdict == matrix.VerdictSame {
			shown--
		}
		pairs, omitted = pairs[:shown], pairs[shown:]
	}
	var main, others []*matrix.Change
	for _, p := range pairs {
		main = append(main, p.deciding)
		for _, c := range p.others {
			if c == p.main || len(pairs) == 1 {
				main = append(main, c)
			} else {
				others = append(others, c)
			}
		}
	}
	document := doc.Document{k.roundsTable(main)}
	if len(omitted) > 0 {
		document = append(document, doc.Paragraph{Style: doc.Muted, Text: "Not shown: " +
			andList(k.tally(omitted, false)) + ". diff --by " + identityHeader(k.By) + " --format csv has all."})
	}
	var rows []*matrix.Row
	for _, p := range pairs {
		rows = append(rows, p.deciding.Before, p.deciding.After)
	}
	document = slices.Concat(document, lowerBoundLegend(rows, colRPS, colCapacity), k.charts())
	switch {
	case len(others) == 0:
	case k.complete || len(pairs) <= maxPairsInFull:
		document = append(document, doc.Paragraph{Text: "Other metrics:"}, k.figures(others))
	default:
		document = append(document, doc.Paragraph{Text: "Other metrics:"}, k.verdictTable(pairs))
	}
	return document
}

// roundsTable is the table of figures, with the rounds beside each deciding metric.
func (k comparison) roundsTable(changes []*matrix.Change) doc.Table {
	t := k.figures(changes)
	t.Columns = append(t.Columns, doc.Column{Name: "rounds", Align: doc.Right, Role: doc.Optional})
	for i, c := range changes {
		var cell doc.Cell
		if c.Metric == compare.DecidingMetric(c.After) {
			cell = countCell(int64(rounds(c)))
		}
		t.Rows[i] = append(t.Rows[i], cell)
	}
	return t
}

// verdictTable has one row for each pair's other metrics. Only a clear change gets a number.
func (k comparison) verdictTable(pairs []cellPair) doc.Table {
	keys := k.naming.keyFieldsAmong(k.rows)
	t := doc.Table{Columns: fieldColumns(keys)}
	for _, metric := range diffMetrics {
		t.Columns = append(t.Columns, doc.Column{Name: string(metric), Align: doc.Right, Role: doc.Series})
	}
	for _, p := range pairs {
		cells := make([]doc.Cell, len(diffMetrics))
		for _, c := range p.others {
			cell := changeVerdictCell(c)
			if c.Significant() && c.Pct.Known {
				cell.Display = human.SignedPct(c.Pct.Value) + " " + cell.Value
			}
			cells[slices.Index(diffMetrics, c.Metric)] = cell
		}
		t.Rows = append(t.Rows, fieldCells(keys, p.deciding.After, cells...))
	}
	return t.WithoutBlankColumns()
}

// unpairedRows are the cells that have nothing to be compared with.
func (k comparison) unpairedRows() []*matrix.Row {
	paired := map[*matrix.Row]bool{}
	for _, p := range k.pairs {
		paired[p.main.Before], paired[p.main.After] = true, true
	}
	var rows []*matrix.Row
	for _, alike := range groupRows(k.New.Rows, func(row *matrix.Row) bool { return !paired[row] && k.By.Text(row) != "" },
		func(row *matrix.Row) string { return row.Key(k.By.Name) }) {
		if len(alike) == 1 {
			rows = append(rows, alike[0])
		}
	}
	return rows
}

func (k comparison) unpaired() doc.Document {
	var texts []string
	for _, row := range k.unpairedRows() {
		rate := withUnit(metricCell(colRPS, row), " rps")
		texts = append(texts, k.rowNames.title(row.Identity)+": "+joinKnown(", ", sideStatus(row), rate))
	}
	if !k.complete {
		texts = truncate(texts, maxPlaces)
	}
	return listSection(3, "On one side only", plainItems(texts))
}

// notes has the causes and notes of both sides, but those that the list of broken cells shows.
func (k comparison) notes() doc.Document {
	shown := map[*matrix.Row]bool{}
	for i, c := range k.pick(func(c *matrix.Change) bool { return c.Verdict == matrix.VerdictBroke }) {
		shown[c.After] = i < maxDetails || k.complete
	}
	var items []doc.Item
	for _, rows := range groupNotes(k.New.Rows) {
		if rows = slices.DeleteFunc(rows, func(row *matrix.Row) bool { return shown[row] }); len(rows) == 0 {
			continue
		}
		item := noteItem(rows, k.rowNames)
		switch {
		case slices.ContainsFunc(rows, func(row *matrix.Row) bool { return row.Note != rows[0].Note }):
		case len(rows) == len(k.New.Rows):
			item.Text += " (all)"
		case len(rows) == 1:
			item.Text += " (" + k.rowNames.title(rows[0].Identity) + ")"
		default:
			item.Text += ", such as " + k.rowNames.title(rows[0].Identity)
		}
		items = append(items, item)
	}
	return listSection(3, "Notes", items)
}

func (k comparison) differences() doc.Document { return differencesSection(k.against(), k.complete) }
