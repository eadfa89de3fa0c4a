package table

import (
	"bytes"
	"encoding/csv"
	"io"
	"reflect"
	"strconv"
	"strings"
	"unicode"

	"github.com/gocarina/gocsv"
)

// WriteCSV writes the table's values as RFC 4180 with LF line ends.
func WriteCSV(w io.Writer, t Table) error {
	var out bytes.Buffer
	writer := gocsv.NewSafeCSVWriter(csv.NewWriter(&out))
	// The header does not come from struct tags, in which a comma starts an option.
	header := t.Names()
	for i, name := range header {
		header[i] = Guard(name)
	}
	if err := writer.Write(header); err != nil {
		return err
	}
	if err := gocsv.MarshalCSVWithoutHeaders(records(t).Interface(), writer); err != nil {
		return err
	}
	return WriteAll(w, out.Bytes())
}

// records returns the rows as a slice of structs, the only form that gocsv takes.
func records(t Table) reflect.Value {
	fields := make([]reflect.StructField, len(t.Columns))
	for i := range fields {
		fields[i] = reflect.StructField{Name: "Column" + strconv.Itoa(i), Type: reflect.TypeFor[string]()}
	}
	slice := reflect.MakeSlice(reflect.SliceOf(reflect.StructOf(fields)), len(t.Rows), len(t.Rows))
	for i, row := range t.Rows {
		for j, cell := range row {
			value := cell.Value
			if cell.Kind == Text {
				value = Guard(value)
			}
			slice.Index(i).Field(j).SetString(value)
		}
	}
	return slice
}

// Guard puts a ' before text that a spreadsheet would take for a formula, and
// before text that starts with a ' itself, so that Unguard can tell them apart.
func Guard(text string) string {
	if needsGuard(text) {
		return "'" + text
	}
	return text
}

// Unguard is the reverse of Guard. It keeps a ' that Guard cannot have written.
func Unguard(field string) string {
	if text, found := strings.CutPrefix(field, "'"); found && needsGuard(text) {
		return text
	}
	return field
}

func needsGuard(text string) bool {
	// Spreadsheets may trim a field before they look at it.
	trimmed := strings.TrimLeftFunc(text, unicode.IsSpace)
	return strings.IndexAny(text, "'\t\r\n") == 0 || strings.IndexAny(trimmed, "=+-@＝＋－＠") == 0
}
