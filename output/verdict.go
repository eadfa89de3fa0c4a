package output

import (
	"cmp"
	"fmt"
	"slices"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// verdict sums up a result in one sentence: what failed, the best figure, and then the further clauses.
// It is empty for a result with no cells but a tuning's, which has an answer of its own.
func verdict(whole *matrix.Result, further ...string) doc.Document {
	result, _ := compare.SplitRaced(whole)
	if len(result.Rows) == 0 {
		return nil
	}
	status, style := statusClause(result.Rows)
	names := newNaming(result.Axes, result.Rows)
	text := joinKnown("; ", status, cmp.Or(capacityClause(result.Rows, names), rateClause(result.Rows, names)), collapseClause(result.Rows), joinKnown("; ", further...))
	return doc.Document{doc.Paragraph{Text: human.Sentence(text), Style: style}}
}

// statusClause is such as "3 of 90 cells failed (server_down) and 2 were skipped".
func statusClause(rows []matrix.Row) (string, doc.Style) {
	subject := func(n int) string {
		switch {
		case n < len(rows):
			return human.Count(n) + " of " + human.Plural(len(rows), "cell")
		case n == 1:
			return "the cell"
		}
		return byCount(n-1, "both cells", "all "+human.Plural(n, "cell"))
	}
	var parts []string
	style := doc.Strong
	for _, kind := range []struct {
		status           matrix.Status
		singular, plural string
	}{{matrix.StatusFailed, "failed", "failed"}, {matrix.StatusSkipped, "was skipped", "were skipped"}, {matrix.StatusPending, "is pending", "are pending"}} {
		found := rowsWhere(rows, func(row *matrix.Row) bool { return row.Status == kind.status })
		if len(found) == 0 {
			continue
		}
		text := human.Count(len(found))
		if len(parts) == 0 {
			text, style = subject(len(found)), cmp.Or(statusStyles[kind.status], doc.Warning)
		}
		text += " " + byCount(len(found), kind.singular, kind.plural)
		if cause := causeOf(found[0]); cause != "" && !slices.ContainsFunc(found, func(row *matrix.Row) bool { return causeOf(row) != cause }) {
			text += " (" + string(cause) + ")"
		}
		parts = append(parts, text)
	}
	return cmp.Or(andList(parts), subject(len(rows))+byCount(len(rows), " is ok", " are ok")), style
}

// capacityClause is empty unless searches found capacities, all in one unit.
func capacityClause(rows []matrix.Row, names naming) string {
	found := rowsWhere(rows, func(row *matrix.Row) bool { return isOK(row) && row.Capacity.Known })
	if len(found) == 0 || slices.ContainsFunc(found, func(row *matrix.Row) bool { return searchAmount(row, 0) != searchAmount(found[0], 0) }) {
		return ""
	}
	best := slices.MaxFunc(found, func(a, b *matrix.Row) int { return cmp.Compare(a.Capacity.Value, b.Capacity.Value) })
	return fmt.Sprintf("the %s is %s%s%s", byCount(len(found), "capacity", "highest capacity"),
		boundWords(colCapacity, best), searchAmount(best, best.Capacity.Value), inBrackets(names.name(best)))
}

// rateClause gives the highest rate of the good cells. Those that are too short to trust count only if all are.
func rateClause(rows []matrix.Row, names naming) string {
	rated := rowsWhere(rows, func(row *matrix.Row) bool { return isOK(row) && row.RPS.Known })
	if len(rated) == 0 {
		return ""
	}
	byRate := func(a, b *matrix.Row) int { return cmp.Compare(a.RPS.Value, b.RPS.Value) }
	subject, best, doubt := byCount(len(rows), "the rate", "the highest rate"), slices.MaxFunc(rated, byRate), ""
	if len(rated) < len(rows) {
		subject = "the highest rate of a good cell"
	}
	if long := slices.DeleteFunc(rated, compare.IsTooShort); len(long) == 0 {
		doubt = ", but so short a cell cannot be trusted"
	} else if compare.IsTooShort(best) {
		subject, best = "the highest rate of a cell that is long enough", slices.MaxFunc(long, byRate)
	}
	text := subject + " is " + boundWords(colRPS, best) + human.Figure(best.RPS.Value) + " rps" + inBrackets(names.name(best))
	if compare.IsPaced(best) {
		text += ", as paced"
	}
	if best.P99MS.Known && !compare.ClientLimited(best) {
		text += ", with a p99 of " + human.Figure(best.P99MS.Value) + " ms"
	}
	return text + doubt
}

func collapseClause(rows []matrix.Row) string {
	sweeps := slices.DeleteFunc(compare.Sweeps(rows), func(s compare.Sweep) bool { return s.Partial || s.Shape().Collapse == nil })
	if len(sweeps) == 0 {
		return ""
	}
	return human.Plural(len(sweeps), "sweep") + byCount(len(sweeps), " collapses", " collapse")
}

func warningClause(rows []matrix.Row) string {
	warned := rowsWhere(rows, func(row *matrix.Row) bool { return len(warningsOf(row)) > 0 })
	if len(warned) == 0 {
		return ""
	}
	return human.Plural(len(warned), "cell") + byCount(len(warned), " has", " have") + " a warning"
}

func boundWords(metric matrix.Column, row *matrix.Row) string {
	if isLowerBound(metric, row) {
		return "at least "
	}
	return ""
}

func inBrackets(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}
