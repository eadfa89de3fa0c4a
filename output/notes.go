package output

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/internal/present"
	"benchmatrix/matrix"
)

// maxNotes is as many as leave the table's end on the screen.
const maxNotes = 8

// notes are the rows that have something to say, in groups that say the same.
type notes [][]*matrix.Row

// A status code is no quantity: 404 and 503 are different news.
var quantity = regexp.MustCompile(`(?i)(?:status|HTTP) \d{3}\b|\d[\d,.]*(?: (?:[kMGT]i?B|B|ms|s|min)\b)?`)

func withoutQuantities(note string) string {
	return quantity.ReplaceAllStringFunc(note, func(match string) string {
		if unicode.IsDigit(rune(match[0])) {
			return "0"
		}
		return match
	})
}

// groupNotes takes notes that differ only in their numbers as alike. If that
// leaves too many groups, the status and the first cause alone decide.
func groupNotes(rows []matrix.Row) notes {
	groups := present.GroupRows(rows, hasNote, func(row *matrix.Row) string {
		return verdict(row) + "\n" + withoutQuantities(row.Note)
	})
	if len(groups) <= maxNotes {
		return groups
	}
	return present.GroupRows(rows, hasNote, func(row *matrix.Row) string {
		return fmt.Sprint(row.Status, firstCause(row))
	})
}

func firstCause(row *matrix.Row) []matrix.Cause { return row.Causes[:min(len(row.Causes), 1)] }

func hasNote(row *matrix.Row) bool { return row.Note != "" || len(row.Causes) > 0 }

// verdict is a row's status with its causes: "failed (server_workers, listen_overflow)".
func verdict(row *matrix.Row) string {
	if len(row.Causes) == 0 {
		return string(row.Status)
	}
	return strings.TrimSpace(fmt.Sprintf("%s (%s)", row.Status, present.CausesText(row)))
}

// field refers each row to its note by number.
func (n notes) field() present.Field {
	numbers := map[*matrix.Row]doc.Cell{}
	for i, group := range n {
		for _, row := range group {
			numbers[row] = present.CountCell(int64(i + 1))
		}
	}
	return present.Field{Column: doc.Column{Name: "note", Align: doc.Right}, Cell: func(row *matrix.Row) doc.Cell { return numbers[row] }}
}

func (n notes) list(names present.Naming) doc.List {
	list := doc.List{Numbered: true}
	for _, group := range n {
		list.Items = append(list.Items, noteItem(group, names))
	}
	return list
}

func noteItem(group []*matrix.Row, names present.Naming) doc.Item {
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
		shared.Causes = firstCause(sample)
	}
	item := doc.Item{Text: present.JoinKnown(": ", verdict(&shared), human.Plural(len(group), "cell"))}
	if sample.Status != matrix.StatusOK {
		item.Tone = present.StatusTones[sample.Status]
	}
	if slices.ContainsFunc(group, func(row *matrix.Row) bool { return row.Note != sample.Note }) {
		item.Text += ", such as " + names.Name(sample)
	}
	if sample.Note != "" {
		item.Details = []string{sample.Note}
	}
	return item
}
