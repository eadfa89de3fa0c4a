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

// maxFindings of each kind stand at the top of a report.
const maxFindings = 5

// findingRecord is a line of the findings' CSV, after the identity columns.
type findingRecord struct {
	Finding    doc.Cell `csv:"finding" json:"finding"`
	Value      doc.Cell `csv:"value" json:"value"`
	LowerBound doc.Cell `csv:"lower_bound" json:"lower_bound"`
	Cause      doc.Cell `csv:"cause" json:"cause"`
	Note       doc.Cell `csv:"note" json:"note"`
}

// summary is the findings of one sweep, search or ranking, as text and as records.
type summary struct {
	id matrix.Identity
	// subject, if set, stands for the name of id. spans are the columns in which the cells differ.
	subject string
	spans   []matrix.Column
	text    string
	style   doc.Style
	records []findingRecord
	// minor summaries are left to the findings view.
	minor bool
}

// record adds a record with the summary's text as its note, so the text must be complete.
func (s *summary) record(name string, value doc.Cell, lowerBound bool, cause matrix.Cause) {
	s.records = append(s.records, findingRecord{doc.TextCell(name), value, boolCell(lowerBound), doc.TextCell(string(cause)), doc.TextCell(s.text)})
}

func findingsView(whole *matrix.Result) content {
	result, _ := compare.SplitRaced(whole)
	return content{
		data: func() doc.Data { return findingsData(result) },
		document: func() doc.Document {
			names := newNaming(result.Axes, result.Rows)
			var items []doc.Item
			for _, a := range answers(whole, "") {
				items = append(items, doc.Item{Text: a.headline().Text + " report --view tuning has more."})
			}
			items = slices.Concat(items, summaryItems(allSummaries(result), names), soakItems(compare.Soaks(result.Rows), names),
				warningItems(result.Rows, names))
			if len(items) == 0 {
				return slices.Concat(doc.Document{doc.Paragraph{Text: "No findings. They need a search, intervals, axes, or " +
					"measured cells with no rate that differ only in their concurrency."}}, closing(whole))
			}
			return slices.Concat(names.preface(), listSection(2, "Findings", items), closing(whole))
		},
	}
}

func allSummaries(result *matrix.Result) []summary {
	return slices.Concat(bestSummaries(result), searchSummaries(result), sweepSummaries(result.Rows))
}

func findingsData(result *matrix.Result) doc.Data {
	columns := matrix.IdentityColumns(result.Axes)
	return doc.Records[findingRecord]{Lead: dataColumns(columns), All: func(yield func([]doc.Cell, findingRecord) bool) {
		for _, s := range allSummaries(result) {
			cells := dataCells(columns, &matrix.Row{Identity: s.id})
			for _, column := range s.spans {
				cells[slices.IndexFunc(columns, sameColumn(column))] = doc.Cell{}
			}
			for _, record := range s.records {
				if !yield(cells, record) {
					return
				}
			}
		}
	}}
}

// headlines are the findings for the top of a report: a few of each kind, the worst first.
func headlines(result *matrix.Result, names naming) []doc.Item {
	sweeps := slices.DeleteFunc(sweepSummaries(result.Rows), func(s summary) bool { return s.minor })
	return slices.Concat(
		worstItems(summaryItems(bestSummaries(result), names), "matrices"),
		worstItems(summaryItems(searchSummaries(result), names), "searches"),
		worstItems(summaryItems(sweeps, names), "sweeps"),
		worstItems(soakItems(compare.Soaks(result.Rows), names), "soaks"),
	)
}

func worstItems(items []doc.Item, kind string) []doc.Item {
	if len(items) <= maxFindings {
		return items
	}
	urgency := map[doc.Style]int{doc.Bad: 2, doc.Warning: 1}
	slices.SortStableFunc(items, func(a, b doc.Item) int { return cmp.Compare(urgency[b.Style], urgency[a.Style]) })
	rest := items[maxFindings-1:]
	text := human.Count(len(rest)) + " more " + kind
	if good := slices.DeleteFunc(slices.Clone(rest), func(item doc.Item) bool { return item.Style == doc.Bad }); len(good) < len(rest) {
		text += fmt.Sprintf(", %s of them with a failure or a collapse", human.Count(len(rest)-len(good)))
	}
	return append(items[:maxFindings-1], doc.Item{Text: text + ": report --view findings has them all.", Style: doc.Muted})
}

func summaryItems(summaries []summary, names naming) []doc.Item {
	items := make([]doc.Item, len(summaries))
	for i, s := range summaries {
		items[i] = doc.Item{Text: cmp.Or(s.subject, subject(names, s.id)) + ": " + s.text, Style: s.style}
	}
	return items
}

// subject names a cell or a sweep, by its target if nothing sets it apart.
func subject(names naming, id matrix.Identity) string {
	return cmp.Or(names.name(&matrix.Row{Identity: id}), id.Target, "the cells")
}

func searchSummaries(result *matrix.Result) []summary {
	var summaries []summary
	for i := range result.Rows {
		if row := &result.Rows[i]; row.Capacity.Known || slices.Contains(row.Causes, matrix.CauseGoalMissed) {
			summaries = append(summaries, searchSummary(row, goalOf(result, row)))
		}
	}
	return summaries
}

func searchSummary(row *matrix.Row, goal string) summary {
	s, cause, value, lowerBound := summary{id: row.Identity}, causeOf(row), doc.Cell{}, false
	switch {
	case slices.Contains(row.Causes, matrix.CauseGoalMissed):
		others := slices.DeleteFunc(slices.Clone(row.Causes), func(c matrix.Cause) bool { return c == matrix.CauseGoalMissed })
		s.text, s.style = "no capacity was found, as the goal fails where the search starts", doc.Bad
		if len(others) > 0 {
			s.text += because(others[0])
		}
	case !isOK(row):
		s.text, s.style = "the search has no answer to trust, as its status is "+string(row.Status)+because(cause, row), doc.Bad
	default:
		value, lowerBound = dataCell(colCapacity, row), isLowerBound(colCapacity, row)
		amount := searchAmount(row, row.Capacity.Value)
		if s.text = "the capacity is " + amount; lowerBound {
			s.text, s.style = "the capacity is at least "+amount, doc.Warning
		}
		if lowerBound && cause == "" {
			s.text += ", as the search ended before its goal failed"
		} else {
			s.text += because(cause, row)
		}
	}
	if s.text += "."; goal != "" {
		s.text += " The goal is " + goal + "."
	}
	s.record("capacity", value, lowerBound, cause)
	return s
}

// searchAmount gives a value the unit of what was searched for, whose own column is empty.
func searchAmount(row *matrix.Row, value float64) string {
	switch {
	case row.Concurrency > 0:
		return human.Number(value) + " requests per second"
	case row.Think > 0:
		return human.Plural(int64(value), "user")
	default:
		return human.Plural(int64(value), "connection")
	}
}

func sweepSummaries(rows []matrix.Row) []summary {
	var summaries []summary
	for _, sweep := range compare.Sweeps(rows) {
		if sweep.Judged() || !sweep.Scheduled && !sweep.Partial {
			summaries = append(summaries, sweepSummary(sweep))
		}
	}
	return summaries
}
