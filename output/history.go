package output

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/group"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// historyView is a history with the names of its cells.
type historyView struct {
	*matrix.History
	naming naming
	keys   []field
	// points has the oldest first.
	points []changePoint
	// oldSides has an entry for each run.
	oldSides []compare.OldSide
	// complete is for a page, which leaves out no change point.
	complete bool
}

type changePoint struct {
	matrix.ChangePoint
	cell   *matrix.CellHistory
	metric matrix.Metric
}

func historyContent(h *matrix.History, s settings) content {
	rows := h.Newest().Rows
	v := historyView{History: h, naming: newNaming(h.Axes, rows), oldSides: compare.OldSides(h.Runs), complete: s.format == FormatHTML}
	v.keys = v.naming.keyFields(rows)
	for i := range h.Cells {
		for _, trend := range h.Cells[i].Trends {
			for _, step := range trend.ChangePoints {
				v.points = append(v.points, changePoint{step, &h.Cells[i], trend.Metric})
			}
		}
	}
	slices.SortStableFunc(v.points, func(a, b changePoint) int { return cmp.Compare(a.Run, b.Run) })
	return content{document: v.document, data: v.data}
}

func (v historyView) folder(run int) string { return filepath.Base(v.Runs[run].Path) }

// changePointRecord is a line of a history's CSV, after the identity columns.
type changePointRecord struct {
	Metric doc.Cell `csv:"metric" json:"metric"`
	Run    doc.Cell `csv:"run" json:"run"`
	Before doc.Cell `csv:"before" json:"before"`
	After  doc.Cell `csv:"after" json:"after"`
	Change doc.Cell `csv:"change_pct" json:"change_pct"`
}

func (v historyView) data() doc.Data {
	// Runs with an old side have one more column. gocsv embeds only under an exported name.
	type Point = changePointRecord
	type sidesRecord struct {
		Point
		OldSideChanged bool `csv:"old_side_changed" json:"old_side_changed"`
	}
	record := func(p changePoint) changePointRecord {
		return changePointRecord{
			Metric: doc.TextCell(string(p.metric)), Run: doc.TextCell(v.folder(p.Run)),
			Before: figureCell(p.Before), After: figureCell(p.After), Change: stepCell(p.metric, p.Pct),
		}
	}
	if v.hasSides() {
		return pointRecords(v, func(p changePoint) sidesRecord { return sidesRecord{record(p), v.mayBeOldSide(p)} })
	}
	return pointRecords(v, record)
}

func pointRecords[T any](v historyView, record func(changePoint) T) doc.Data {
	columns := matrix.IdentityColumns(v.Axes)
	return doc.Records[T]{Lead: dataColumns(columns), All: func(yield func([]doc.Cell, T) bool) {
		for _, p := range v.points {
			if !yield(dataCells(columns, p.cell.Newest), record(p)) {
				return
			}
		}
	}}
}

func stepCell(metric matrix.Metric, pct float64) doc.Cell {
	cell := changeCell(matrix.Known(math.Round(100*pct) / 100))
	if cell.Style = doc.Bad; pct > 0 == metric.HigherIsBetter() {
		cell.Style = doc.Good
	}
	return cell
}

func (v historyView) document() doc.Document {
	document := v.head()
	if len(v.Cells) == 0 {
		return append(document, noMatch)
	}
	var legend doc.Document
	if slices.ContainsFunc(v.Runs, compare.IsTuned) {
		legend = doc.Document{doc.Paragraph{Text: onlyTodayLegend, Style: doc.Muted}}
	}
	return slices.Concat(document, doc.Document{doc.Paragraph{Text: v.summary(), Style: doc.Strong}, v.tableWideChanges()},
		v.sides(), v.lowerBounds(), v.changePoints(), v.trends(), v.charts(), legend, v.naming.preface())
}

// ownPoints leaves out those that a change of the whole table accounts for.
func (v historyView) ownPoints() []changePoint {
	return slices.DeleteFunc(slices.Clone(v.points), func(p changePoint) bool { return p.TableWide })
}

func (v historyView) summary() string {
	span := v.folder(0)
	if len(v.Runs) > 1 {
		span += " to " + v.folder(len(v.Runs)-1)
	}
	cells := map[*matrix.CellHistory]bool{}
	for _, p := range v.ownPoints() {
		cells[p.cell] = true
	}
	outcome := fmt.Sprintf("%s of %s changed level", human.Count(len(cells)), human.Plural(len(v.Cells), "cell"))
	switch {
	case len(v.Runs) < compare.MinRunsForChangePoint:
		outcome = fmt.Sprintf("it takes %d to show a change of level. Until then, use diff", compare.MinRunsForChangePoint)
	case len(v.TableWide) > 0 && len(cells) > 0:
		outcome = "the table changed as a whole, and " + outcome + " apart from that"
	case len(v.TableWide) > 0:
		outcome = "the table changed as a whole"
	case len(cells) == 0:
		outcome = fmt.Sprintf("no change of level stands out from the noise in %s (threshold %v%%)", human.Plural(len(v.Cells), "cell"), v.ThresholdPct)
	}
	if slices.ContainsFunc(v.points, v.mayBeOldSide) {
		outcome += ", but the old side changed too"
	}
	if failed := slices.DeleteFunc(slices.Clone(v.Cells), func(cell matrix.CellHistory) bool { return !isNotOK(cell.Rows[len(v.Runs)-1]) }); len(failed) > 0 {
		outcome += "; " + human.Plural(len(failed), "cell") + byCount(len(failed), " is", " are") + " not ok in the newest run"
	}
	return fmt.Sprintf("%s, %s: %s.", human.Plural(len(v.Runs), "run"), span, outcome)
}

func (v historyView) tableWideChanges() doc.List {
	var list doc.List
	for _, points := range group.By(v.TableWide, func(p matrix.TableChangePoint) int { return p.Run }) {
		first := points[0]
		var amounts []string
		for _, p := range points {
			amounts = append(amounts, string(p.Metric)+" "+human.SignedPct(p.Pct))
		}
		when := "From "
		if first.Gradual {
			when = "Gradually, around "
		}
		list.Items = append(list.Items, doc.Item{
			Text:  when + v.folder(first.Run) + oldSideRemark(v.oldSideChanged(first.Run, first.Run)) + ", the whole table: " + strings.Join(amounts, ", "),
			Style: stepCell(first.Metric, first.Pct).Style, Details: v.settingsChangedOn(first.Run),
		})
	}
	return list
}

// settingsChangedOn lists what a run recorded differently from the one before.
func (v historyView) settingsChangedOn(run int) []string {
	return truncate(settingChanges(v.Runs[run-1], v.Runs[run], "→"), maxDetails)
}

func (v historyView) changePoints() doc.Document {
	points := v.ownPoints()
	if len(points) == 0 {
		return nil
	}
	document := doc.Document{doc.Heading{Level: 2, Text: "Change points"}}
	if earlier := len(points) - maxChanges; earlier > 0 && !v.complete {
		points = points[earlier:]
		document = append(document, doc.Paragraph{Text: "The oldest " + human.Count(earlier) + " are not shown. history --format csv has all.", Style: doc.Muted})
	}
	t := doc.Table{Columns: fieldColumns(v.keys, doc.Column{Name: "metric"}, doc.Column{Name: "first run"}, doc.Column{Name: "before", Align: doc.Right},
		doc.Column{Name: "after", Align: doc.Right}, doc.Column{Name: "change", Align: doc.Right})}
	var settings doc.List
	for i, p := range points {
		t.Rows = append(t.Rows, fieldCells(v.keys, p.cell.Newest, doc.TextCell(string(p.metric)), doc.TextCell(v.folder(p.Run)+p.uncertainty()+oldSideRemark(v.mayBeOldSide(p))),
			levelCell(p.metric, p.Before, p.cell.Rows[p.Run-1]), levelCell(p.metric, p.After, p.cell.Rows[p.Run]), stepCell(p.metric, p.Pct)))
		if i > 0 && points[i-1].Run == p.Run {
			continue
		}
		if changed := v.settingsChangedOn(p.Run); len(changed) > 0 {
			settings.Items = append(settings.Items, doc.Item{Text: "Also changed in " + v.folder(p.Run) + ":", Details: changed})
		}
	}
	return append(document, t, settings)
}

// uncertainty says how far the run of a change point can be trusted.
func (p changePoint) uncertainty() string {
	switch reach := max(p.Run-p.Earliest, p.Latest-p.Run); {
	case p.Gradual:
		return " (gradual)"
	case reach > 0:
		return " (±" + human.Plural(reach, "run") + ")"
	}
	return ""
}

// levelCell shows a value of a trend. The row, which may be nil, says whether it is a lower bound.
func levelCell(metric matrix.Metric, value float64, row *matrix.Row) doc.Cell {
	if math.IsNaN(value) {
		return unmeasured
	}
	return sideCell(metric, cmp.Or(row, &matrix.Row{}), value)
}

// lowerBounds says why a dip in a trend may have no change point.
func (v historyView) lowerBounds() doc.Document {
	cells := 0
	for i := range v.Cells {
		if slices.ContainsFunc(v.Cells[i].Rows, func(row *matrix.Row) bool { return row != nil && isOK(row) && row.IsLowerBound() }) {
			cells++
		}
	}
	if cells == 0 {
		return nil
	}
	return doc.Document{doc.Paragraph{Style: doc.Warning, Text: human.Plural(cells, "cell") + " had runs that are only a lower bound, " +
		"as when the client is starved or paused. The trends show them, but a drop to such a run is no change point."}}
}
