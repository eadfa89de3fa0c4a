package output

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/internal/present"
	"benchmatrix/matrix"
)

// maxFindings of each sort stand at the top of a report.
const maxFindings = 5

// finding is one row of the findings' CSV.
type finding struct {
	name       string
	value      doc.Cell
	lowerBound bool
	cause      matrix.Cause
}

// story is all that there is to say of one sweep or search.
type story struct {
	about    matrix.Identity
	text     string
	tone     doc.Tone
	findings []finding
	// minor stories are left to the findings view.
	minor bool
}

func findingsView(result *matrix.Result) present.Content {
	return present.Content{
		Data: func() doc.Table { return findingsData(result) },
		Document: func() doc.Document {
			names := present.NewNaming(result.Axes, result.Rows)
			items := append(storyItems(slices.Concat(searchStories(result.Rows), sweepStories(result.Rows)), names),
				soakItems(soaksOf(result.Rows), names)...)
			if len(items) == 0 {
				return slices.Concat(doc.Document{doc.Paragraph{Text: "No findings. They need a search, intervals, or " +
					"measured cells with no rate that differ only in their concurrency."}}, closing(result))
			}
			return slices.Concat(names.Preface(), listSection("Findings", items), closing(result))
		},
	}
}

func findingsData(result *matrix.Result) doc.Table {
	columns := matrix.IdentityColumns(result.Axes)
	t := doc.Table{Columns: present.DataColumns(columns, "finding", "value", "lower_bound", "cause", "note")}
	for _, s := range slices.Concat(searchStories(result.Rows), sweepStories(result.Rows)) {
		for _, f := range s.findings {
			t.Rows = append(t.Rows, append(present.DataCells(columns, &matrix.Row{Identity: s.about}),
				doc.TextCell(f.name), f.value, boolCell(f.lowerBound), doc.TextCell(string(f.cause)), doc.TextCell(s.text)))
		}
	}
	return t
}

func boolCell(value bool) doc.Cell {
	return doc.Cell{Kind: doc.Bool, Value: strconv.FormatBool(value)}
}

// headlines are the findings for the top of a report: a few of each sort, the worst first.
func headlines(result *matrix.Result, names present.Naming) []doc.Item {
	sweeps := slices.DeleteFunc(sweepStories(result.Rows), func(s story) bool { return s.minor })
	return slices.Concat(
		worstItems(storyItems(searchStories(result.Rows), names), "searches"),
		worstItems(storyItems(sweeps, names), "sweeps"),
		worstItems(soakItems(soaksOf(result.Rows), names), "soaks"),
	)
}

func worstItems(items []doc.Item, sort string) []doc.Item {
	if len(items) <= maxFindings {
		return items
	}
	urgency := map[doc.Tone]int{doc.Bad: 2, doc.Warning: 1}
	slices.SortStableFunc(items, func(a, b doc.Item) int { return cmp.Compare(urgency[b.Tone], urgency[a.Tone]) })
	rest := items[maxFindings-1:]
	text := human.Count(len(rest)) + " more " + sort
	if sound := slices.DeleteFunc(slices.Clone(rest), func(item doc.Item) bool { return item.Tone == doc.Bad }); len(sound) < len(rest) {
		text += fmt.Sprintf(", %s of them with a failure or a collapse", human.Count(len(rest)-len(sound)))
	}
	return append(items[:maxFindings-1], doc.Item{Text: text + ": report --view findings has them all.", Tone: doc.Muted})
}

func storyItems(stories []story, names present.Naming) []doc.Item {
	items := make([]doc.Item, len(stories))
	for i, s := range stories {
		items[i] = doc.Item{Text: subject(names, s.about) + ": " + s.text, Tone: s.tone}
	}
	return items
}

// subject names a cell or a sweep, by its target if nothing sets it apart.
func subject(names present.Naming, id matrix.Identity) string {
	return cmp.Or(names.Name(&matrix.Row{Identity: id}), id.Target, "the cells")
}

func searchStories(rows []matrix.Row) []story {
	var stories []story
	for i := range rows {
		if row := &rows[i]; row.Capacity.Known || slices.Contains(row.Causes, matrix.CauseGoalMissed) {
			stories = append(stories, searchStory(row))
		}
	}
	return stories
}

func searchStory(row *matrix.Row) story {
	s, f := story{about: row.Identity}, finding{name: "capacity", cause: causeOf(row)}
	column := present.OutcomeColumn("capacity")
	switch {
	case slices.Contains(row.Causes, matrix.CauseGoalMissed):
		others := slices.DeleteFunc(slices.Clone(row.Causes), func(c matrix.Cause) bool { return c == matrix.CauseGoalMissed })
		s.text, s.tone = "no capacity was found, as the goal fails where the search starts", doc.Bad
		if len(others) > 0 {
			s.text += because(others[0])
		}
	case !scores(row):
		s.text, s.tone = "the search has no answer to trust, as its status is "+string(row.Status)+because(f.cause), doc.Bad
	default:
		f.value, f.lowerBound = present.DataCell(column, row), present.IsLowerBound(column, row)
		amount := searchAmount(row, row.Capacity.Value)
		if s.text = "the capacity is " + amount; f.lowerBound {
			s.text, s.tone = "the capacity is at least "+amount, doc.Warning
		}
		if f.lowerBound && f.cause == "" {
			s.text += ", as the search ended before its goal failed"
		} else {
			s.text += because(f.cause)
		}
	}
	s.text, s.findings = s.text+".", []finding{f}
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

func sweepStories(rows []matrix.Row) []story {
	var stories []story
	for _, sweep := range compare.Sweeps(rows) {
		if sweep.Judged() || sweep.Rate == 0 && !sweep.Partial {
			stories = append(stories, sweepStory(sweep))
		}
	}
	return stories
}
