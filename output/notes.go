package output

import (
	"cmp"
	"slices"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// maxNotes keeps the list short enough to leave the table's end on the screen.
const maxNotes = 8

// notes are the rows with a note or a cause, in groups that are listed once.
type notes [][]*matrix.Row

// noteFacts is what rows have in common if one note can stand for them all.
type noteFacts struct {
	status matrix.Status
	causes string
	// failure is the most frequent reason for errors, such as a status code.
	failure string
	// note is set where the other facts do not say what happened.
	note string
	// spedUp keeps the note on a warming cache from hiding behind that of a steady cell.
	spedUp bool
}

func factsOf(row *matrix.Row) noteFacts {
	facts := noteFacts{status: row.Status, causes: human.Codes(row.Causes)}
	_, facts.spedUp = compare.FindSpeedUp(row)
	if row.Detail != nil && len(row.Detail.Errors) > 0 {
		facts.failure = row.Detail.Errors[0].What
	}
	// A limit says what happened, and its note adds only the figures. These causes do not.
	vague := len(row.Causes) == 0 || slices.Contains(row.Causes, matrix.CauseErrorResponses)
	if vague && facts.failure == "" || slices.Contains(row.Causes, matrix.CauseCheckFailed) {
		facts.note = row.Note
	}
	return facts
}

// groupNotes groups the rows by their facts. While that makes too many groups,
// it goes by fewer facts.
func groupNotes(rows []matrix.Row) notes {
	groups := groupRows(rows, hasNote, factsOf)
	if len(groups) > maxNotes {
		groups = groupRows(rows, hasNote, func(row *matrix.Row) noteFacts {
			facts := factsOf(row)
			facts.note = ""
			return facts
		})
	}
	if len(groups) > maxNotes {
		groups = groupRows(rows, hasNote, func(row *matrix.Row) noteFacts {
			return noteFacts{status: row.Status, causes: string(causeOf(row)), spedUp: factsOf(row).spedUp}
		})
	}
	return groups
}

func hasNote(row *matrix.Row) bool { return row.Note != "" || len(row.Causes) > 0 }

// field refers each row to its note by number.
func (n notes) field() field {
	numbers := map[*matrix.Row]doc.Cell{}
	for i, group := range n {
		for _, row := range group {
			numbers[row] = countCell(int64(i + 1))
		}
	}
	return field{Column: doc.Column{Name: "note", Align: doc.Right}, cell: func(row *matrix.Row) doc.Cell { return numbers[row] }}
}

func (n notes) list(names naming) doc.List {
	list := doc.List{Numbered: true}
	for _, group := range n {
		list.Items = append(list.Items, noteItem(group, names))
	}
	return list
}

func noteItem(group []*matrix.Row, names naming) doc.Item {
	// The largest cell's note has the fix that covers the others too.
	sample := slices.MaxFunc(group, func(a, b *matrix.Row) int {
		return cmp.Or(
			cmp.Compare(min(len(a.Note), 1), min(len(b.Note), 1)),
			cmp.Compare(a.Concurrency, b.Concurrency),
			cmp.Compare(a.Requests, b.Requests),
		)
	})
	shared := *sample
	if slices.ContainsFunc(group, func(row *matrix.Row) bool { return !slices.Equal(row.Causes, sample.Causes) }) {
		shared.Causes = sample.Causes[:min(len(sample.Causes), 1)]
	}
	item := doc.Item{Text: joinKnown(": ", statusText(&shared), human.Plural(len(group), "cell"))}
	if sample.Status != matrix.StatusOK {
		item.Style = statusStyles[sample.Status]
	}
	if slices.ContainsFunc(group, func(row *matrix.Row) bool { return row.Note != sample.Note }) {
		item.Text += ", such as " + names.title(sample.Identity)
	}
	if sample.Note != "" {
		item.Details = []string{sample.Note}
	}
	return item
}
