//go:build linux

package main

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"benchmatrix/internal/human"
)

// render writes Markdown: the ratios to the peers, all figures, and the notes.
func render(results []result) string {
	ratios := [][]string{{"Scenario", "Figure", "Peer", subject + " ÷ peer"}}
	all := [][]string{slices.Concat([]string{"Scenario", "Figure"}, clientNames())}
	var notes strings.Builder
	for _, r := range results {
		for _, of := range r.compared {
			if values, peer := r.ratios(of); len(values) > 0 {
				ratios = append(ratios, []string{r.title, string(of.metric), peer, medianAndRange(values)})
			}
		}
		for _, m := range r.metrics {
			row := []string{r.title, string(m)}
			for _, name := range clientNames() {
				row = append(row, medianAndRange(r.values(name, m)))
			}
			all = append(all, row)
		}
		for _, note := range r.notes {
			fmt.Fprintf(&notes, "- %s: %s\n", r.title, human.OneLine(note))
		}
	}
	return strings.TrimSpace(table(ratios, 3)+table(all, 2)+notes.String()) + "\n"
}

func medianAndRange(values []float64) string {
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
