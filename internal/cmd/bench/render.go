//go:build linux

package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"benchmatrix/internal/human"
)

// render writes Markdown: the goals with their verdicts, all figures, the notes.
func render(results []result) string {
	goals := [][]string{{"Scenario", "Figure", "Verdict", "Target", subject}}
	all := [][]string{slices.Concat([]string{"Scenario", "Figure"}, clientNames())}
	var notes strings.Builder
	for _, r := range results {
		for _, g := range r.goals {
			goals = append(goals, goalRow(r, g))
		}
		for _, m := range r.metrics {
			row := []string{r.title, string(m)}
			for _, name := range clientNames() {
				row = append(row, spread(r.values(name, m)))
			}
			all = append(all, row)
		}
		for _, note := range r.notes {
			fmt.Fprintf(&notes, "- %s: %s\n", r.title, human.OneLine(note))
		}
	}
	return strings.TrimSpace(table(goals, 3)+table(all, 2)+notes.String()) + "\n"
}

func goalRow(r result, g goal) []string {
	values, peer := r.score(g)
	figure, relation := string(g.metric), "≤ "
	if g.against != nil {
		name, _, _ := strings.Cut(figure, ",")
		figure = name + " ÷ " + cmp.Or(peer, g.against[0]) + "'s"
	}
	if g.strict {
		relation = "< "
	}
	return []string{r.title, figure, r.verdict(g), relation + human.Number(g.limit), spread(values)}
}

func spread(values []float64) string {
	switch len(values) {
	case 0:
		return ""
	case 1:
		return human.Number(values[0])
	}
	return fmt.Sprintf("%s (%s to %s)", human.Number(median(values)), human.Number(slices.Min(values)), human.Number(slices.Max(values)))
}

// table aligns the first textColumns to the left, and the others to the right.
func table(rows [][]string, textColumns int) string {
	if len(rows) < 2 {
		return ""
	}
	lines := make([]string, len(rows)+1)
	for column := range rows[0] {
		width := 0
		for _, row := range rows {
			width = max(width, utf8.RuneCountInString(row[column]))
		}
		format, rule := "| %*s ", "|"+strings.Repeat("-", width+1)+":"
		if column < textColumns {
			format, rule = "| %-*s ", "|"+strings.Repeat("-", width+2)
		}
		lines[0] += fmt.Sprintf(format, width, rows[0][column])
		lines[1] += rule
		for i, row := range rows[1:] {
			lines[i+2] += fmt.Sprintf(format, width, row[column])
		}
	}
	return strings.Join(lines, "|\n") + "|\n\n"
}
