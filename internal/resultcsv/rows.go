package resultcsv

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"benchmatrix/matrix"
)

// boolWords are the words that spreadsheets write for true and false, by language.
var boolWords = map[string]string{
	"true": "true", "false": "false",
	"wahr": "true", "falsch": "false",
	"vrai": "true", "faux": "false",
	"verdadero": "true", "verdadeiro": "true", "vero": "true", "falso": "false",
	"waar": "true", "onwaar": "false",
	"sant": "true", "falskt": "false",
	"sand": "true", "falsk": "false",
	"sann": "true", "usann": "false",
	"tosi": "true", "epätosi": "false",
	"prawda": "true", "fałsz": "false",
	"pravda": "true", "nepravda": "false",
	"igaz": "true", "hamis": "false",
	"doğru": "true", "yanliş": "false", "yanlış": "false",
	"истина": "true", "ложь": "false",
}

// shortBoolWords are accepted in a column of bools, and not in an axis.
var shortBoolWords = map[string]string{"1": "true", "yes": "true", "on": "true", "0": "false", "no": "false", "off": "false"}

// absent are ways to say "not measured" by hand.
var absent = []string{"-", "–", "—", "n/a", "na", "#n/a", "null"}

var totals = []string{"total", "totals", "grand total", "sum", "average", "mean", "summe", "gesamt", "ergebnis", "somme", "totale", "totaal"}

// reader turns records into rows.
type reader struct {
	*header
	records []record
	numbers notation
	// untouched says that no program has rewritten the values, so that axes are read as they stand.
	untouched bool
	// absentIdentity are the identity columns that take their defaults.
	absentIdentity []matrix.Column
	// rounded has the columns whose lost digits were warned of.
	rounded  map[string]bool
	warnings []string
}

func newReader(h *header, records []record) *reader {
	r := &reader{header: h, records: records, numbers: notation{separator: h.separator}, untouched: h.original || h.short, rounded: map[string]bool{}}
	if last := len(records) - 1; last > 0 && r.holdsTotals(&records[last]) {
		r.warn(records[last].line, "the row of totals is left out.")
		r.records = records[:last]
	}
	for _, f := range h.fields {
		for i := range r.records {
			switch value := r.records[i].values[f.index]; f.Kind {
			case matrix.KindInteger, matrix.KindNumber:
				r.numbers.observe(unpack(value), f.Kind)
			case matrix.KindBool:
				r.untouched = r.untouched && (value == "true" || value == "false" || value == "" && !f.IsIdentity())
			default:
			}
		}
	}
	r.untouched = r.untouched && !r.numbers.commas
	r.absentIdentity = slices.DeleteFunc(matrix.IdentityColumns(nil), func(c matrix.Column) bool { return h.has(c.Name) })
	return r
}

// holdsTotals reports whether a row starts with such a word, and has no status as a cell's would.
func (r *reader) holdsTotals(row *record) bool {
	status, hasStatus := r.find("status")
	return row.startsAsTotals && (!hasStatus || trim(row.values[status.index]) == "")
}

// unpack removes the padding, and the marks that make a spreadsheet keep a value as text.
func unpack(value string) string {
	value = trim(value)
	if len(value) > 2 && strings.HasPrefix(value, `="`) && strings.HasSuffix(value, `"`) {
		return value[2 : len(value)-1]
	}
	return strings.TrimPrefix(value, "'")
}

func (r *reader) table() (*Table, error) {
	rows := make([]matrix.Row, len(r.records))
	// Single numbers go first, as they show how to read the lists and the axes.
	for _, late := range []bool{false, true} {
		for i := range rows {
			if err := r.fill(&rows[i], &r.records[i], late); err != nil {
				return nil, err
			}
		}
		r.untouched = r.untouched && !r.numbers.groupsThousands
	}
	if err := r.check(rows); err != nil {
		return nil, err
	}
	r.upgrade(rows)
	r.warnOfHeader()
	r.warnOfRows(rows)
	return &Table{Axes: r.axes, Rows: rows, Warnings: r.warnings}, nil
}

func (r *reader) fill(row *matrix.Row, from *record, late bool) error {
	for _, column := range r.absentIdentity {
		if err := column.Set(row, ""); err != nil {
			return err
		}
	}
	for i := range r.fields {
		f := &r.fields[i]
		if late != (f.Kind == matrix.KindNumbers || f.Kind == matrix.KindAxis) {
			continue
		}
		text, err := r.text(f, row, from)
		if err == nil {
			err = f.Set(row, text)
		}
		if err != nil {
			return lineError(from.line, "%s: %v", f.Name, err)
		}
	}
	return nil
}

// text returns a field as benchmatrix would have written it.
func (r *reader) text(f *field, row *matrix.Row, from *record) (string, error) {
	value := from.values[f.index]
	switch f.Kind {
	case matrix.KindBool:
		word := strings.ToLower(unpack(value))
		return cmp.Or(boolWords[word], shortBoolWords[word], trim(value)), nil
	case matrix.KindInteger, matrix.KindNumber:
		return r.numberText(f, unpack(value), from.line)
	case matrix.KindNumbers:
		figure, _ := fixedColumns[strings.TrimSuffix(f.Name, "_runs")].Number(row)
		return r.numbers.list(blankAbsent(unpack(value)), figure)
	case matrix.KindAxis:
		if !r.untouched {
			return r.axisText(Unguard(trim(value))), nil
		}
	default:
	}
	return Unguard(trim(value)), nil
}

func blankAbsent(value string) string {
	if value != "" && !isDigits(value[:1]) && slices.Contains(absent, strings.ToLower(value)) {
		return ""
	}
	return value
}

func (r *reader) numberText(f *field, value string, line int) (string, error) {
	number, err := r.numbers.number(blankAbsent(value), f.Kind)
	if err != nil || f.Kind != matrix.KindInteger || !isRounded(number) {
		return number, err
	}
	// The field has to be a count before it can be a rounded one.
	if err := f.Set(&matrix.Row{}, number); err != nil {
		return "", err
	}
	consequence := "Such counts are left out"
	if f.IsIdentity() {
		consequence = "If so, the cell will not match the same cell in another result"
	} else {
		number = ""
	}
	if !r.rounded[f.Name] {
		r.rounded[f.Name] = true
		r.warn(line, "%s is %s, which a spreadsheet may have rounded. %s. Format the column as a number and save it again.", f.Name, value, consequence)
	}
	return number, nil
}

func (r *reader) axisText(value string) string {
	// Spreadsheets write capitals. A "faux" or a "Vero" is the user's own word.
	if word := strings.ToLower(value); boolWords[word] != "" && (boolWords[word] == word || strings.ToUpper(value) == value) {
		return boolWords[word]
	}
	return r.numbers.axis(value)
}

func (r *reader) warn(line int, format string, args ...any) {
	r.warnings = append(r.warnings, fmt.Sprint(lineError(line, format, args...)))
}
