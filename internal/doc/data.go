package doc

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"io"
	"iter"
	"strings"

	"github.com/gocarina/gocsv"

	"benchmatrix/internal/resultcsv"
	"benchmatrix/internal/xslices"
)

// Data is a table for programs: Rows, or Records if its last columns are fixed. Each row is
// made as it is written, so that a table of any length takes little memory.
type Data interface {
	// WriteCSV writes RFC 4180 with LF line ends.
	WriteCSV(io.Writer) error
	// WriteJSON writes an array with one object on each line, its keys in column order.
	WriteJSON(io.Writer) error
}

// Rows is a table whose columns all vary with the matrix.
type Rows struct {
	Columns []Column
	All     iter.Seq[[]Cell]
}

// Records is a table whose first columns vary with the matrix, and whose other
// columns are the fields of T. Each field is a Cell with a csv and a json tag.
type Records[T any] struct {
	Lead []Column
	All  iter.Seq2[[]Cell, T]
}

// WriteCSV implements Data.
func (r Records[T]) WriteCSV(w io.Writer) error {
	out := &prefixWriter{csv.NewWriter(w), csvHeader(r.Lead)}
	if err := gocsv.MarshalCSV([]T{}, out); err != nil {
		return err
	}
	for lead, record := range r.All {
		out.prefix = xslices.Map(lead, Cell.csvField)
		if err := gocsv.MarshalCSVWithoutHeaders([]T{record}, out); err != nil {
			return err
		}
	}
	out.Writer.Flush()
	return out.Error()
}

// prefixWriter puts the columns that no struct can declare before the line that gocsv writes.
type prefixWriter struct {
	*csv.Writer
	prefix []string
}

func (w *prefixWriter) Write(fields []string) error {
	return w.Writer.Write(append(w.prefix, fields...))
}

// Flush does nothing, since gocsv calls it after each record.
func (*prefixWriter) Flush() {}

// WriteCSV implements Data.
func (r Rows) WriteCSV(w io.Writer) error {
	out := csv.NewWriter(w)
	if err := out.Write(csvHeader(r.Columns)); err != nil {
		return err
	}
	for cells := range r.All {
		if err := out.Write(xslices.Map(cells, Cell.csvField)); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

func csvHeader(columns []Column) []string {
	return xslices.Map(columns, func(column Column) string { return resultcsv.Guard(column.Name) })
}

func (c Cell) csvField() string {
	if c.Kind == Text {
		return resultcsv.Guard(c.Value)
	}
	return c.Value
}

// MarshalCSV implements gocsv.TypeMarshaller.
func (c Cell) MarshalCSV() (string, error) { return c.csvField(), nil }

// WriteJSON implements Data.
func (r Rows) WriteJSON(w io.Writer) error {
	return Records[struct{}]{r.Columns, func(yield func([]Cell, struct{}) bool) {
		r.All(func(cells []Cell) bool { return yield(cells, struct{}{}) })
	}}.WriteJSON(w)
}

// WriteJSON implements Data.
func (r Records[T]) WriteJSON(w io.Writer) error {
	keys := xslices.Map(r.Lead, func(column Column) string {
		key, _ := json.Marshal(column.Name) // Any string has a JSON form.
		return string(key) + ":"
	})
	var indented bytes.Buffer
	before, end := "[\n  ", "[]\n"
	for lead, record := range r.All {
		object, err := jsonObject(keys, lead, record)
		if err != nil {
			return err
		}
		indented.Reset()
		if err := json.Indent(&indented, object, "", "\t"); err != nil {
			return err
		}
		if _, err := io.WriteString(w, before+oneLine.Replace(indented.String())); err != nil {
			return err
		}
		before, end = ",\n  ", "\n]\n"
	}
	_, err := io.WriteString(w, end)
	return err
}

// oneLine joins the lines of an indented object, whose strings hold no raw tab or line break.
var oneLine = strings.NewReplacer(",\n\t\t", ", ", "\n\t\t", "", ",\n\t", ", ", "\n\t", "", "\n", "")

// jsonObject has the cells and then the record's fields. It keeps their order, which a map would not.
func jsonObject[T any](keys []string, cells []Cell, record T) ([]byte, error) {
	out := []byte("{")
	for i, cell := range cells {
		value, err := cell.MarshalJSON()
		if err != nil {
			return nil, err
		}
		out = append(append(append(out, keys[i]...), value...), ',')
	}
	fields, err := json.Marshal(record)
	if err != nil {
		return nil, err
	}
	if string(fields) == "{}" {
		out = bytes.TrimSuffix(out, []byte(","))
	}
	return append(out, fields[1:]...), nil
}

// MarshalJSON writes the value by its kind. NaN and the infinities, which JSON lacks, become null.
func (c Cell) MarshalJSON() ([]byte, error) {
	switch {
	case c.Kind == Text:
		return json.Marshal(c.Value)
	case c.Kind == Numbers:
		numbers := []Cell{}
		for number := range strings.FieldsSeq(c.Value) {
			numbers = append(numbers, Cell{Kind: Number, Value: number})
		}
		return json.Marshal(numbers)
	case c.Kind == Null || !json.Valid([]byte(c.Value)):
		return []byte("null"), nil
	}
	return []byte(c.Value), nil
}
