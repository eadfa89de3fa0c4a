package output

import (
	"slices"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/group"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// How much of the lost candidates the terminal and Markdown show.
const (
	maxLossReasons = 5
	maxLossesNamed = 3
	maxReasonBytes = 400
)

// losses has each reason once, the most frequent first.
func (a answer) losses() doc.Document {
	groups := group.By(a.Lost, func(loss matrix.Loss) string { return loss.Reason })
	if len(groups) > maxLossReasons && !a.complete() {
		groups = a.lossesByFacts()
	}
	slices.SortStableFunc(groups, func(a, b []matrix.Loss) int { return len(b) - len(a) })
	var items []doc.Item
	left := len(a.Lost)
	for i, losses := range groups {
		if i == maxLossReasons && !a.complete() {
			items = append(items, doc.Item{Text: "and " + human.Count(left) + " more, which report.html lists", Style: doc.Muted})
			break
		}
		left -= len(losses)
		items = append(items, a.lossItem(losses))
	}
	return listSection(3, "Lost candidates", items)
}

// lossesByFacts goes by a cell that is not ok, since reasons with figures in them all differ.
// The combinations without such a cell broke require, and are one group.
func (a answer) lossesByFacts() [][]matrix.Loss {
	facts := map[string]noteFacts{}
	for _, row := range rowsWhere(a.result.Rows, func(row *matrix.Row) bool {
		return row.Matrix == a.Matrix && (row.Status == matrix.StatusFailed || row.Status == matrix.StatusSkipped)
	}) {
		facts[matrix.Identity{Axes: row.Axes}.Key()] = noteFacts{status: row.Status, causes: causeInTier(row)}
	}
	return group.By(a.Lost, func(loss matrix.Loss) noteFacts { return facts[matrix.Identity{Axes: a.settingsOf(loss)}.Key()] })
}

func (a answer) settingsOf(loss matrix.Loss) []matrix.AxisValue {
	values := a.Today()
	for i := range min(len(values), len(loss.Values)) {
		values[i].Value = loss.Values[i]
	}
	return values
}

func (a answer) lossItem(losses []matrix.Loss) doc.Item {
	var names []string
	// What all of them changed is the likely culprit.
	shared := changedFrom(a.Today(), a.settingsOf(losses[0]))
	for _, loss := range losses {
		values, name := a.settingsOf(loss), "today's settings"
		if changed := changedFrom(a.Today(), values); len(changed) > 0 {
			name = settingsText(changed)
		}
		names = append(names, name)
		shared = slices.DeleteFunc(shared, func(v matrix.AxisValue) bool { return !slices.Contains(values, v) })
	}
	reason := human.WithStop(losses[0].Reason)
	if !a.complete() {
		reason, names = human.Shorten(reason, maxReasonBytes), truncate(names, maxLossesNamed)
	}
	if len(losses) == 1 {
		return doc.Item{Text: names[0] + ": " + reason}
	}
	text := human.Plural(len(losses), "combination")
	if len(shared) > 0 {
		text += " with " + settingsText(shared)
	}
	if slices.ContainsFunc(losses, func(loss matrix.Loss) bool { return loss.Reason != losses[0].Reason }) {
		text += ", the first for this reason"
	}
	return doc.Item{Text: text + ": " + reason, Details: names}
}
