package output

import (
	"fmt"
	"slices"
	"strings"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// bestSummaries says for each matrix with axes which combination was best. Of two sides, the new one counts.
func bestSummaries(result *matrix.Result) []summary {
	now, old := compare.SplitSides(result)
	var summaries []summary
	several := hasSeveralMatrices(now.Rows)
	for _, ranking := range compare.Rankings(now.Rows) {
		s := summary{id: matrix.Identity{Matrix: ranking.Matrix}, subject: "Best of " + human.Plural(ranking.Combinations, "combination")}
		if several {
			s.subject += " in " + phrase(colMatrix, &matrix.Row{Identity: s.id})
		}
		if old != nil {
			s.subject += " on the new side"
		}
		if ranking.Best == nil {
			s.text, s.style = "none, as each has a failed cell.", doc.Bad
		} else {
			s.describeBest(ranking)
		}
		summaries = append(summaries, s)
	}
	return summaries
}

func hasSeveralMatrices(rows []matrix.Row) bool {
	return anyRow(rows, func(row *matrix.Row) bool { return row.Matrix != rows[0].Matrix })
}

func (s *summary) describeBest(r compare.Ranking) {
	best := r.Best
	s.id, s.spans = best.Rows[0].Identity, naming{varying: loadColumns}.among(best.Rows).varying
	name := settingsText(changedFrom(nil, s.id.Axes))
	if r.BestIsFirst {
		name += " (the first)"
	}
	sentences := []string{name + ", with " + bestFigure(r) + ".", leadsText(r)}
	if r.Failed > 0 {
		text := human.Count(r.Failed) + " with a failed cell cannot win"
		if r.FirstFailed {
			text += byCount(r.Failed, ": the first", ", the first among them")
		}
		sentences = append(sentences, text+".")
	}
	if r.Bounds > 0 {
		sentences = append(sentences, fmt.Sprintf("%s %s, and may be better.", human.Plural(r.Bounds, "other"), byCount(r.Bounds, "is only a bound", "are only bounds")))
	}
	if r.Noise != compare.NoiseLeftToComparison && (r.OverFirst != nil || r.OverRunnerUp != nil) {
		sentences = append(sentences, "The best of several figures tends to be too good: confirm it with tune or compare.")
	}
	if s.text = joinKnown(" ", sentences...); best.LowerBound || r.Bounds > 0 {
		s.style = doc.Warning
	}
	s.record("best", figureCell(best.Value), best.LowerBound, "")
}

func bestFigure(r compare.Ranking) string {
	bound := ""
	if r.Best.LowerBound {
		if bound = "at most "; r.Metric.HigherIsBetter() {
			bound = "at least "
		}
	}
	text := bound + human.Figure(r.Best.Value) + " rps"
	switch r.Metric {
	case matrix.MetricP50:
		text = "a median latency of " + bound + human.Figure(r.Best.Value) + " ms"
	case matrix.MetricCapacity:
		text = "a capacity of " + bound + human.Number(r.Best.Value)
	}
	if cells := len(r.Best.Rows); cells > 1 {
		text += " (the geometric mean of " + human.Plural(cells, "cell") + ")"
	}
	return text
}

// leadsText is such as "That is +40.0% on the first (beyond the noise) and +1.0% on the runner-up with gzip=3 (within the noise)."
func leadsText(r compare.Ranking) string {
	var leads []string
	add := func(lead *compare.Lead, rival string) {
		text := human.SignedPct(lead.Pct) + " against " + rival
		switch {
		case r.Noise == compare.NoiseUnknown || r.Noise == compare.NoiseLeftToComparison:
		case lead.Rival.LowerBound:
			text += " (unsure, as that is only a bound)"
		case lead.Clear:
			text += " (beyond the noise)"
		default:
			text += " (within the noise)"
		}
		leads = append(leads, text)
	}
	if r.OverFirst != nil {
		add(r.OverFirst, "the first")
	}
	if lead := r.OverRunnerUp; lead != nil {
		add(lead, "the runner-up with "+settingsText(changedFrom(r.Best.Rows[0].Axes, lead.Rival.Rows[0].Axes)))
	}
	if len(leads) == 0 {
		return ""
	}
	return "That is " + andList(leads) + map[compare.NoiseSource]string{
		compare.NoiseUnknown:          "; one repeat cannot tell a lead from noise",
		compare.NoiseFromScatter:      ", going by the table's scatter for lack of repeats",
		compare.NoiseLeftToComparison: "; diff --by tells a lead from noise",
	}[r.Noise] + "."
}

// changedFrom returns the values that differ from the base's. An axis that the base lacks is empty there.
func changedFrom(base, values []matrix.AxisValue) []matrix.AxisValue {
	return slices.DeleteFunc(slices.Clone(values), func(v matrix.AxisValue) bool { return matrix.Identity{Axes: base}.Axis(v.Name) == v.Value })
}

// settingCell is a value as the column of its axis shows it.
func settingCell(v matrix.AxisValue) doc.Cell {
	if v.Value == "" {
		return doc.Cell{Kind: doc.Text, Display: `""`}
	}
	columns := matrix.IdentityColumns([]string{v.Name})
	return identityCell(columns[len(columns)-1], &matrix.Row{Identity: matrix.Identity{Axes: []matrix.AxisValue{v}}})
}

// settingsText is such as "children=40, gzip=1".
func settingsText(values []matrix.AxisValue) string {
	if len(values) == 0 {
		return "the empty value"
	}
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = v.Name + "=" + settingCell(v).Shown()
	}
	return strings.Join(texts, ", ")
}
