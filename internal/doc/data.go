package doc

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/gocarina/gocsv"

	"benchmatrix/internal/resultcsv"
)

// Data is a table for programs: a Table, or Records if its last columns are fixed.
type Data interface {
	// WriteCSV writes RFC 4180 with LF line ends.
	WriteCSV(io.Writer) error
	// WriteJSON writes an array with one object on each line, its keys in column order.
	WriteJSON(io.Writer) error
}

// Records is a table whose first columns vary with the matrix, and whose other
// columns are the fields of T. Each field is a Cell with a csv and a json tag.
type Records[T any] struct {
	lead    Table
	records []T
}

// NewRecords returns an empty table that starts with the given columns.
func NewRecords[T any](lead []Column) *Records[T] { return &Records[T]{lead: Table{Columns: lead}} }

// Add appends a row.
func (r *Records[T]) Add(lead []Cell, record T) {
	r.lead.Rows, r.records = append(r.lead.Rows, lead), append(r.records, record)
}

// WriteCSV implements Data.
func (r *Records[T]) WriteCSV(w io.Writer) error {
	return gocsv.MarshalCSV(r.records, &prefixWriter{csv.NewWriter(w), r.lead.csvLines()})
}

// prefixWriter puts the columns that no struct can declare before each line that gocsv writes.
type prefixWriter struct {
	*csv.Writer
	prefixes [][]string
}

func (w *prefixWriter) Write(fields []string) error {
	line := slices.Concat(w.prefixes[0], fields)
	w.prefixes = w.prefixes[1:]
	return w.Writer.Write(line)
}

// WriteCSV implements Data.
func (t Table) WriteCSV(w io.Writer) error { return csv.NewWriter(w).WriteAll(t.csvLines()) }

func (t Table) csvLines() [][]string {
	header := t.Names()
	for i, name := range header {
		header[i] = resultcsv.Guard(name)
	}
	return append([][]string{header}, t.texts(Cell.csvField)...)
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
func (r *Records[T]) WriteJSON(w io.Writer) error {
	return r.lead.writeJSON(w, func(row int) ([]byte, error) { return json.Marshal(r.records[row]) })
}

// WriteJSON implements Data.
func (t Table) WriteJSON(w io.Writer) error {
	return t.writeJSON(w, func(int) ([]byte, error) { return nil, nil })
}

// writeJSON ends each row's object with the members of any object that rest returns.
func (t Table) writeJSON(w io.Writer, rest func(row int) ([]byte, error)) error {
	rows := make([]orderedObject, len(t.Rows))
	for i, cells := range t.Rows {
		tail, err := rest(i)
		if err != nil {
			return err
		}
		rows[i] = orderedObject{t.Columns, cells, tail}
	}
	indented, err := json.MarshalIndent(rows, "", "\t")
	if err != nil {
		return err
	}
	_, err = rowPerLine.WriteString(w, string(indented)+"\n")
	return err
}

// rowPerLine joins the lines of each row of indented JSON, whose strings hold no raw tab or line break.
var rowPerLine = strings.NewReplacer(",\n\t\t\t", ", ", "\n\t\t\t", "", ",\n\t\t", ", ", "\n\t\t", "", "\n\t}", "}", "\n\t", "\n  ")

// orderedObject keeps its keys in column order, which a map would not.
type orderedObject struct {
	columns []Column
	cells   []Cell
	// tail is an object whose members follow those of the cells.
	tail []byte
}

func (o orderedObject) MarshalJSON() ([]byte, error) {
	out := []byte("{")
	for i, cell := range o.cells {
		key, keyErr := json.Marshal(o.columns[i].Name)
		value, valueErr := cell.MarshalJSON()
		if err := errors.Join(keyErr, valueErr); err != nil {
			return nil, err
		}
		out = append(append(append(append(out, key...), ':'), value...), ',')
	}
	if len(o.tail) > 0 {
		return append(out, o.tail[1:]...), nil
	}
	return append(bytes.TrimSuffix(out, []byte(",")), '}'), nil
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
