package resultcsv

import (
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"benchmatrix/internal/human"
)

// record is a row as it stands in the file.
type record struct {
	line int
	// values has one for each of the header's fields.
	values []string
	// width counts all of its fields, and spills says that one past the header's has text.
	width  int
	spills bool
	// startsAsTotals says that its first field is a word such as "Total".
	startsAsTotals bool
	// unterminated says that no quote or line end closes the last value.
	unterminated bool
}

// trim removes spaces from both ends, also those of zero width.
func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' || r == '\u200B' })
}

func isBlank(values []string) bool {
	return !slices.ContainsFunc(values, func(value string) bool { return trim(value) != "" })
}

func newCSVReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord = separator, -1
	reader.TrimLeadingSpace = !unicode.IsSpace(separator)
	return reader
}

// splitLine returns nil for a line that is not CSV.
func splitLine(line string, separator rune) []string {
	values, err := newCSVReader(line, separator).Read()
	if errors.Is(err, csv.ErrQuote) || errors.Is(err, csv.ErrBareQuote) {
		values, err = newCSVReader(unpadQuotes(line, separator), separator).Read()
	}
	if err != nil {
		return nil
	}
	return unwrap(values, separator)
}

// unpadQuotes removes the spaces around quoted fields, which encoding/csv refuses.
func unpadQuotes(text string, separator rune) string {
	mark := regexp.QuoteMeta(string(separator))
	return regexp.MustCompile(`(?m)(^|`+mark+`)\p{Zs}*("(?:[^"]|"")*")\p{Zs}*`).ReplaceAllString(text, "$1$2")
}

// unwrap splits a line that a spreadsheet kept in one cell, as it expected another separator.
func unwrap(values []string, separator rune) []string {
	if len(values) == 1 && strings.ContainsRune(values[0], separator) && strings.Count(values[0], string(separator)) < maxColumns {
		if inner, err := newCSVReader(values[0], separator).Read(); err == nil {
			return inner
		}
	}
	return values
}

// records returns the rows below the header, each as wide as it.
func (h *header) records(text string, room budget) ([]record, error) {
	body := strings.TrimSuffix(text[h.end:], "\x1a") // DOS ends a file with Ctrl-Z.
	if err := h.checkColumnCount(body); err != nil {
		return nil, err
	}
	records, err := h.split(body, room)
	if errors.Is(err, csv.ErrQuote) || errors.Is(err, csv.ErrBareQuote) {
		records, err = h.split(unpadQuotes(body, h.separator), room)
	}
	if failed, ok := errors.AsType[*csv.ParseError](err); ok {
		if errors.Is(err, csv.ErrBareQuote) {
			return nil, lineError(h.line+failed.Line, `a field has a stray ": put the field in quotes, and double those within it`)
		}
		return nil, lineError(h.line+failed.StartLine, "a quoted field does not end as it should: the file is cut off, or a quote is missing")
	} else if err != nil {
		return nil, err
	}
	if len(records) == 0 {
		return nil, lineError(h.line, "no row follows the header: the table is empty or cut off")
	}
	return records, h.checkWidths(records)
}

func tooWide(line int) error {
	return lineError(line, "there are over %s", human.Plural(maxColumns, "column"))
}

// checkColumnCount comes before encoding/csv, which takes 40 bytes for each empty field of a row.
func (h *header) checkColumnCount(body string) error {
	line, columns, quoted := h.line+1, 1, false
	for _, r := range body {
		switch {
		case r == '"':
			quoted = !quoted
		case r == '\n':
			if line++; !quoted {
				columns = 1
			}
		case r == h.separator && !quoted:
			if columns++; columns > maxColumns {
				return tooWide(line)
			}
		}
	}
	return nil
}

func (h *header) split(body string, room budget) ([]record, error) {
	reader := newCSVReader(body, h.separator)
	reader.ReuseRecord = true
	var records []record
	for {
		values, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return records, nil
		} else if err != nil {
			return nil, err
		}
		line, _ := reader.FieldPos(0)
		values = unwrap(values, h.separator)
		if h.isFiller(values) {
			continue
		}
		if len(records) == maxRows {
			return nil, lineError(h.line+line, "there are over %s", human.Plural(maxRows, "cell"))
		}
		r := h.newRecord(h.line+line, values)
		r.unterminated = reader.InputOffset() == int64(len(body)) && !strings.HasSuffix(body, "\n") && strings.HasSuffix(body, values[len(values)-1])
		if err := room.spend(r.values, len(h.axes)); err != nil {
			return nil, err
		}
		records = append(records, r)
	}
}

// newRecord keeps only the known fields, so that other columns take no memory.
func (h *header) newRecord(line int, values []string) record {
	r := record{
		line: line, values: make([]string, len(h.fields)), width: len(values),
		spills:         len(values) > len(h.names) && !isBlank(values[len(h.names):]),
		startsAsTotals: slices.Contains(totals, strings.ToLower(strings.TrimSuffix(trim(values[0]), ":"))),
	}
	for i, f := range h.fields {
		if f.position < len(values) {
			r.values[i] = values[f.position]
		}
	}
	return r
}

// isFiller is true of an empty row, the fence of pasted Markdown, and the header that joined files repeat.
func (h *header) isFiller(values []string) bool {
	return isBlank(values) || len(values) == 1 && trim(values[0]) == "```" ||
		slices.EqualFunc(values, h.names, func(a, b string) bool { return strings.EqualFold(trim(a), trim(b)) })
}

// checkWidths refuses a row whose values may stand under the wrong names.
func (h *header) checkWidths(records []record) error {
	width := h.width()
	// Extra empty fields are harmless only if every row has them. Otherwise a value was split in two.
	ragged := slices.ContainsFunc(records, func(r record) bool { return r.width != records[0].width })
	for _, r := range records {
		switch n := r.width; {
		case n < width:
			return lineError(r.line, "the row has %s, and the header has %d: it is cut off", human.Plural(n, "field"), width)
		case n > len(h.names) && (ragged || r.spills):
			return lineError(r.line, "the row has %d fields, and the header has %d: a value with %q in it needs quotes", n, len(h.names), string(h.separator))
		}
	}
	return nil
}
