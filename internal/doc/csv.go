package doc

import (
	"bytes"
	"encoding/csv"
	"io"
	"reflect"
	"strconv"

	"benchmatrix/internal/resultcsv"

	"github.com/gocarina/gocsv"
)

// WriteCSV writes the table's values as RFC 4180 with LF line ends.
func WriteCSV(w io.Writer, t Table) error {
	var out bytes.Buffer
	writer := gocsv.NewSafeCSVWriter(csv.NewWriter(&out))
	// The header does not come from struct tags, in which a comma starts an option.
	header := t.Names()
	for i, name := range header {
		header[i] = resultcsv.Guard(name)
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
				value = resultcsv.Guard(value)
			}
			slice.Index(i).Field(j).SetString(value)
		}
	}
	return slice
}
