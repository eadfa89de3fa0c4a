package output

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/group"
	"benchmatrix/internal/human"
	"benchmatrix/internal/store"
	"benchmatrix/matrix"
)

// maxLimits is how many of the winner's causes the terminal and Markdown show.
const maxLimits = 3

// ErrNoTuning is the cause of refusing ViewTuning for a result that records none.
var ErrNoTuning = errors.New("no tuning")

// tuningRecord is a line of the tuning's CSV.
type tuningRecord struct {
	Matrix  doc.Cell `csv:"matrix" json:"matrix"`
	Axis    doc.Cell `csv:"axis" json:"axis"`
	Old     doc.Cell `csv:"old" json:"old"`
	New     doc.Cell `csv:"new" json:"new"`
	Change  doc.Cell `csv:"change_pct" json:"change_pct"`
	Low     doc.Cell `csv:"low_pct" json:"low_pct"`
	High    doc.Cell `csv:"high_pct" json:"high_pct"`
	Verdict doc.Cell `csv:"verdict" json:"verdict"`
}

func tuningView(result *matrix.Result, format Format) content {
	tunings, name := compare.Tunings(result), cmp.Or(result.Path, "the result")
	switch {
	case len(tunings) > 0:
	case result.Run == nil:
		return content{err: fmt.Errorf("%s has %w: a table on its own holds only cells. Give the run folder of a matrix with a tune block", name, ErrNoTuning)}
	case len(result.Run.Tunings) > 0:
		return content{err: fmt.Errorf("%s has %w among the cells that the filter keeps", name, ErrNoTuning)}
	default:
		return content{err: fmt.Errorf("%s has %w: it measured no matrix with a tune block. --view findings names the best combination of an ordinary matrix", name, ErrNoTuning)}
	}
	return content{
		data: func() doc.Data { return tuningData(tunings) },
		document: func() doc.Document {
			var title doc.Document
			if format == FormatHTML {
				title = resultHead(result)
			}
			return slices.Concat(title, tuningSections(result, format), caveats(result))
		},
	}
}

func tuningData(tunings []matrix.Tuning) doc.Data {
	return doc.Records[tuningRecord]{All: func(yield func([]doc.Cell, tuningRecord) bool) {
		for _, t := range tunings {
			t.Gain.Axis = matrix.AllAxes
			for _, e := range slices.Concat(t.Effects, []matrix.Effect{t.Gain}) {
				c := asChange(e)
				record := tuningRecord{
					Matrix: doc.TextCell(t.Matrix), Axis: doc.TextCell(e.Axis),
					Change: changeCell(c.Pct), Low: changeCell(c.LowPct), High: changeCell(c.HighPct), Verdict: doc.TextCell(string(c.Verdict)),
				}
				if e.Axis != matrix.AllAxes {
					record.Old, record.New = effectValues(e)
				}
				if !yield(nil, record) {
					return
				}
			}
		}
	}}
}

// asChange lets an effect be shown as the changes of a diff are.
func asChange(e matrix.Effect) *matrix.Change {
	measured := func(pct *float64) matrix.Measured[float64] {
		if pct == nil {
			return matrix.Measured[float64]{}
		}
		return matrix.Known(*pct)
	}
	return &matrix.Change{Pct: measured(e.Pct), LowPct: measured(e.LowPct), HighPct: measured(e.HighPct), Verdict: cmp.Or(e.Verdict, matrix.VerdictUnsure)}
}

func effectValues(e matrix.Effect) (old, now doc.Cell) {
	return settingCell(matrix.AxisValue{Name: e.Axis, Value: e.Old}), settingCell(matrix.AxisValue{Name: e.Axis, Value: e.New})
}

// answer is the view of one tuning.
type answer struct {
	*matrix.Tuning
	result *matrix.Result
	format Format
	// named says that the result has other matrices too.
	named bool
}

func answers(result *matrix.Result, format Format) []answer {
	var all []answer
	for _, t := range compare.Tunings(result) {
		all = append(all, answer{&t, result, format, hasSeveralMatrices(result.Rows)})
	}
	return all
}

// tuningSections lead the views of a tuned result. They are empty for any other.
func tuningSections(result *matrix.Result, format Format) doc.Document {
	var document doc.Document
	for _, a := range answers(result, format) {
		document = slices.Concat(document, doc.Document{a.headline()}, a.effects(), a.limits(), a.differences(), a.losses(), a.method())
	}
	return document
}

// complete is for a page, which leaves nothing out.
func (a answer) complete() bool { return a.format == FormatHTML }

// hasWinner reports whether there are settings to change.
func (a answer) hasWinner() bool {
	return a.Finding == matrix.FindingGain || a.Finding == matrix.FindingRepair
}

func (a answer) rowsWith(settings []matrix.AxisValue) []*matrix.Row {
	return rowsWhere(a.result.Rows, func(row *matrix.Row) bool {
		return row.Matrix == a.Matrix && compare.HasSettings(row.Identity, settings)
	})
}

func (a answer) effects() doc.Document {
	var changed []matrix.Effect
	var kept []matrix.AxisValue
	for _, e := range a.Effects {
		if a.hasWinner() && e.New != e.Old {
			changed = append(changed, e)
		} else {
			kept = append(kept, matrix.AxisValue{Name: e.Axis, Value: e.Old})
		}
	}
	if len(changed) == 0 {
		return doc.Document{doc.Paragraph{Text: "Today's settings: " + settingsText(kept) + "."}}
	}
	table := doc.Table{Columns: []doc.Column{
		{Name: "setting", Role: doc.Key}, {Name: "old"}, {Name: "new"}, {Name: "effect", Align: doc.Right},
		{Name: "interval", Align: doc.Right}, {Name: "verdict"}, {Name: "rounds", Align: doc.Right, Role: doc.Optional},
	}}
	chart := doc.IntervalChart{
		Title: "Effect of each setting on " + a.goalName(), Label: "change, %",
		Caption: "Each line is the interval of an effect. Higher is better.",
	}
	if a.Minimize {
		chart.Caption = "Each line is the interval of an effect. Lower is better."
	}
	add := func(e matrix.Effect, setting, label string, old, now doc.Cell) {
		c, rounds := asChange(e), unmeasured
		if e.Rounds > 0 {
			rounds = countCell(int64(e.Rounds))
		}
		table.Rows = append(table.Rows, []doc.Cell{doc.TextCell(setting), old, now, changeCell(c.Pct), intervalCell(c), changeVerdictCell(c), rounds})
		chart.Values = append(chart.Values, effectBar(label, c))
	}
	for _, e := range changed {
		old, now := effectValues(e)
		add(e, e.Axis, e.Axis+" "+old.Shown()+" → "+now.Shown(), old, now)
	}
	var remarks []string
	if len(changed) > 1 {
		add(a.Gain, "(all)", "all together", doc.Cell{}, doc.Cell{})
		remarks = append(remarks, "Each effect is measured against the winner with that one setting put back, so the effects do not add up to the gain.")
	}
	if slices.ContainsFunc(changed, func(e matrix.Effect) bool { return e.Verdict == matrix.VerdictFixed }) {
		remarks = append(remarks, `"fixed" means that the old value fails or breaks require.`)
	}
	if slices.ContainsFunc(changed, func(e matrix.Effect) bool {
		return e.Verdict != matrix.VerdictFixed && e.Verdict != matrix.VerdictBetter
	}) {
		remarks = append(remarks, `A setting that is not "better" or "fixed" is part of the winner that was measured, but was not shown to help by itself.`)
	}
	document := doc.Document{table, chart}
	if len(remarks) > 0 {
		document = append(document, doc.Paragraph{Text: joinKnown(" ", remarks...), Style: doc.Muted})
	}
	if len(kept) > 0 {
		document = append(document, doc.Paragraph{Text: "Put back or left alone, as no other value was shown to help: " + settingsText(kept) + "."})
	}
	return document
}

func effectBar(label string, c *matrix.Change) doc.Interval {
	bar := doc.Interval{Name: label + ": " + human.SignedPct(c.Pct.Value), Value: orNaN(c.Pct), Low: math.Inf(-1), High: math.Inf(1), Style: changeStyle(c)}
	if c.LowPct.Known {
		bar.Low = c.LowPct.Value
	}
	if c.HighPct.Known {
		bar.High = c.HighPct.Value
	}
	return bar
}

// limits names the main cause of each of the winner's cells, with its note.
func (a answer) limits() doc.Document {
	subject, rows := "today's settings", a.rowsWith(a.Today())
	if a.hasWinner() {
		subject, rows = "the winner", a.rowsWith(a.Winner())
	}
	if len(rows) == 0 || a.Finding == matrix.FindingUnfinished {
		return nil
	}
	names := naming{varying: loadColumns}.among(rows)
	var items []doc.Item
	for _, alike := range group.By(rows, limitText) {
		text := "What limits " + subject
		if len(alike) < len(rows) {
			text += " at " + names.name(alike[0])
			if len(alike) > 1 {
				text += " and " + human.Plural(len(alike)-1, "more cell")
			}
		}
		item := doc.Item{Text: text + ": " + limitText(alike[0]) + "."}
		if at := slices.IndexFunc(alike, func(row *matrix.Row) bool { return row.Note != "" }); at >= 0 {
			item.Details = []string{alike[at].Note}
		}
		items = append(items, item)
	}
	if more := len(items) - maxLimits; more > 0 && !a.complete() {
		items = append(items[:maxLimits], doc.Item{Text: "and " + human.Plural(more, "more cause"), Style: doc.Muted})
	}
	return doc.Document{doc.List{Items: items}}
}

func limitText(row *matrix.Row) string {
	cause := causeOf(row)
	if cause == "" {
		return "no cause was seen"
	}
	if words, found := causeWords[cause]; found {
		return words + " (" + causeInTier(row) + ")"
	}
	return causeInTier(row)
}

func (a answer) differences() doc.Document {
	if len(a.Differences) == 0 {
		return nil
	}
	// A report that is kept in the folder stays true when that is moved.
	place := store.PatchFile + " in the run folder"
	if a.format == FormatTable && a.result.Path != "" {
		place = filepath.Join(a.result.Path, store.PatchFile)
	}
	return doc.Document{doc.Heading{Level: 3, Text: "Lines to change"}, patchOf(a.Differences, a.complete()), doc.Paragraph{Text: "The patch is " + place + "."}}
}

func (a answer) method() doc.Document {
	text := "Goal: maximize " + a.Goal
	if a.Minimize {
		text = "Goal: minimize " + a.Goal
	}
	if len(a.rowsWith(a.Today())) > 1 {
		text += ", as the geometric mean of the cells"
	}
	if a.Require != "" {
		text += "; require " + a.Require
	}
	text += fmt.Sprintf(". Tried %s of %s.", human.Count(a.Tried), combinationsText(a.Combinations))
	if a.hasWinner() && a.Gain.Pct != nil && a.Gain.Rounds > 0 {
		text += " The change comes from " + human.Plural(a.Gain.Rounds, "fresh round") + " that had no part in choosing the winner."
	}
	return doc.Document{doc.Paragraph{Text: text, Style: doc.Muted}}
}

// combinationsText also suits a product that no integer holds.
func combinationsText(n float64) string {
	if n >= 1e15 {
		return fmt.Sprintf("%.2g combinations", n)
	}
	return human.Plural(int64(n), "combination")
}
