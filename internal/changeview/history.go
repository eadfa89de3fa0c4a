package changeview

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/internal/present"
	"benchmatrix/matrix"
)

// historyView is a history with the names of its cells.
type historyView struct {
	*matrix.History
	naming present.Naming
	keys   []present.Field
	// points has the oldest first.
	points []changePoint
	// complete is for a page, which leaves out no change point.
	complete bool
}

type changePoint struct {
	matrix.ChangePoint
	cell   *matrix.CellHistory
	metric matrix.Metric
}

// WriteHistory writes a history. Width and color apply to the terminal's format.
func WriteHistory(w io.Writer, h *matrix.History, format present.Format, width int, color bool) error {
	rows := h.Newest().Rows
	v := historyView{History: h, naming: present.NewNaming(h.Axes, rows), complete: format == present.HTML}
	v.keys = v.naming.KeyFields(rows)
	for i := range h.Cells {
		for _, trend := range h.Cells[i].Trends {
			for _, step := range trend.ChangePoints {
				v.points = append(v.points, changePoint{step, &h.Cells[i], trend.Metric})
			}
		}
	}
	slices.SortStableFunc(v.points, func(a, b changePoint) int { return cmp.Compare(a.Run, b.Run) })
	return present.Content{Document: v.document, Data: v.data}.Write(w, format, width, color)
}

func (v historyView) folder(run int) string { return filepath.Base(v.Runs[run].Path) }

func (v historyView) data() doc.Table {
	columns := matrix.IdentityColumns(v.Axes)
	t := doc.Table{Columns: present.DataColumns(columns, "metric", "run", "before", "after", "change_pct")}
	for _, p := range v.points {
		t.Rows = append(t.Rows, append(present.DataCells(columns, p.cell.Newest), doc.TextCell(string(p.metric)), doc.TextCell(v.folder(p.Run)),
			present.FigureCell(p.Before), present.FigureCell(p.After), stepCell(p.metric, p.Pct)))
	}
	return t
}

func stepCell(metric matrix.Metric, pct float64) doc.Cell {
	cell := changeCell(matrix.Known(math.Round(100*pct) / 100))
	if cell.Tone = doc.Bad; pct > 0 == metric.HigherIsBetter() {
		cell.Tone = doc.Good
	}
	return cell
}

func (v historyView) document() doc.Document {
	var document doc.Document
	if v.complete {
		document = append(document, doc.Heading{Level: 1, Text: "History of " + filepath.Dir(v.Runs[0].Path)})
	}
	return slices.Concat(document, doc.Document{doc.Paragraph{Text: v.summary(), Tone: doc.Strong}, v.wholeChanges()},
		v.changePoints(), v.trends(), v.charts(), v.naming.Preface())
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
	news := fmt.Sprintf("%s of %s changed level", human.Count(len(cells)), human.Plural(len(v.Cells), "cell"))
	switch {
	case len(v.Runs) < compare.MinRunsForChangePoint:
		news = fmt.Sprintf("it takes %d to show a change of level. Until then, use diff", compare.MinRunsForChangePoint)
	case len(v.TableWide) > 0 && len(cells) > 0:
		news = "the table changed as a whole, and " + news + " apart from that"
	case len(v.TableWide) > 0:
		news = "the table changed as a whole"
	case len(cells) == 0:
		news = fmt.Sprintf("no change of level stands out from the noise in %s (threshold %v%%)", human.Plural(len(v.Cells), "cell"), v.ThresholdPct)
	}
	return fmt.Sprintf("%s, %s: %s.", human.Plural(len(v.Runs), "run"), span, news)
}

func (v historyView) wholeChanges() doc.List {
	var list doc.List
	for rest := v.TableWide; len(rest) > 0; {
		first := rest[0]
		var amounts []string
		for ; len(rest) > 0 && rest[0].Run == first.Run; rest = rest[1:] {
			amounts = append(amounts, string(rest[0].Metric)+" "+signedPct(rest[0].Pct))
		}
		when := "From "
		if first.Gradual {
			when = "Gradually, around "
		}
		list.Items = append(list.Items, doc.Item{
			Text: when + v.folder(first.Run) + ", the whole table: " + strings.Join(amounts, ", "),
			Tone: stepCell(first.Metric, first.Pct).Tone, Details: v.settingsChangedOn(first.Run),
		})
	}
	return list
}

// settingsChangedOn lists what a run recorded differently from the one before.
func (v historyView) settingsChangedOn(run int) []string {
	var texts []string
	for _, difference := range compare.Differences(v.Runs[run-1].Run, v.Runs[run].Run) {
		texts = append(texts, differenceText(difference))
	}
	if len(texts) > mostNotes {
		return append(texts[:mostNotes], "and "+human.Count(len(texts)-mostNotes)+" more")
	}
	return texts
}

func (v historyView) keyTable(further ...doc.Column) doc.Table {
	var t doc.Table
	for _, key := range v.keys {
		t.Columns = append(t.Columns, key.Column)
	}
	t.Columns = append(t.Columns, further...)
	return t
}

func (v historyView) keyCells(cell *matrix.CellHistory, further ...doc.Cell) []doc.Cell {
	var cells []doc.Cell
	for _, key := range v.keys {
		cells = append(cells, key.Cell(cell.Newest))
	}
	return append(cells, further...)
}

func (v historyView) changePoints() doc.Document {
	points := v.ownPoints()
	if len(points) == 0 {
		return nil
	}
	document := doc.Document{doc.Heading{Level: 2, Text: "Change points"}}
	if earlier := len(points) - mostNews; earlier > 0 && !v.complete {
		points = points[earlier:]
		document = append(document, doc.Paragraph{Text: "The oldest " + human.Count(earlier) + " are not shown. history --format csv has all.", Tone: doc.Muted})
	}
	t := v.keyTable(doc.Column{Name: "metric"}, doc.Column{Name: "first run"}, doc.Column{Name: "before", Align: doc.Right},
		doc.Column{Name: "after", Align: doc.Right}, doc.Column{Name: "change", Align: doc.Right})
	var settings doc.List
	for i, p := range points {
		t.Rows = append(t.Rows, v.keyCells(p.cell, doc.TextCell(string(p.metric)), doc.TextCell(v.folder(p.Run)+p.doubt()),
			levelCell(p.metric, p.Before, p.cell.Rows[p.Run-1]), levelCell(p.metric, p.After, p.cell.Rows[p.Run]), stepCell(p.metric, p.Pct)))
		if changed := v.settingsChangedOn(p.Run); len(changed) > 0 && (i == 0 || points[i-1].Run != p.Run) {
			settings.Items = append(settings.Items, doc.Item{Text: "Also changed in " + v.folder(p.Run) + ":", Details: changed})
		}
	}
	return append(document, t, settings)
}

// doubt says how far the run of a change point can be trusted.
func (p changePoint) doubt() string {
	switch reach := max(p.Run-p.Earliest, p.Latest-p.Run); {
	case p.Gradual:
		return " (gradual)"
	case reach > 0:
		return " (±" + human.Plural(reach, "run") + ")"
	}
	return ""
}

// levelCell takes from row, which may be nil, whether the value is a lower bound.
func levelCell(metric matrix.Metric, value float64, row *matrix.Row) doc.Cell {
	if math.IsNaN(value) {
		return present.Unmeasured
	}
	return sideCell(&matrix.Change{Metric: metric}, cmp.Or(row, &matrix.Row{}), matrix.Known(value))
}
