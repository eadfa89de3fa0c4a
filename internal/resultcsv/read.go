// Package resultcsv reads a results.csv: as benchmatrix wrote it, as a spreadsheet
// saved it again, or as someone typed it.
package resultcsv

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"benchmatrix/internal/human"
	"benchmatrix/internal/textfile"
	"benchmatrix/matrix"
)

const (
	// MaxBytes is the size of the largest result file.
	MaxBytes = 1_000_000_000
	maxRows  = 100_000
	// headBytes is the part of a file in which its header has to be.
	headBytes = 1 << 20
	// maxColumns is as many as a spreadsheet has.
	maxColumns = 16_384
)

// Table is what a file holds.
type Table struct {
	Axes []string
	Rows []matrix.Row
	// Warnings say what was left out or could not be checked.
	Warnings []string
}

// Read reads a table. An error names the line, if there is one to blame.
func Read(r io.Reader) (*Table, error) {
	data, err := io.ReadAll(io.LimitReader(r, headBytes))
	if err != nil {
		return nil, err
	}
	room := newBudget()
	text, head, err := decode(data)
	// An unrelated file is refused before all of it is in memory.
	if err == nil && len(data) == headBytes {
		if data, err = io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(data), r), room.maxBytes()+1)); err != nil {
			return nil, err
		} else if int64(len(data)) > room.maxBytes() {
			return nil, room.exceeded()
		}
		text, head, err = decode(data)
	}
	if err != nil {
		return nil, err
	}
	records, err := head.records(text, room)
	if err != nil {
		return nil, err
	}
	return newReader(head, records).table()
}

func decode(data []byte) (string, *header, error) {
	for magic, kind := range map[string]string{
		"PK\x03\x04":       "a workbook (.xlsx, .ods) or a ZIP archive: save the sheet as CSV",
		"\xD0\xCF\x11\xE0": "a workbook (.xls): save the sheet as CSV",
		"\x1F\x8B":         "compressed with gzip: unpack it first",
	} {
		if bytes.HasPrefix(data, []byte(magic)) {
			return "", nil, errors.New("this is " + kind)
		}
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return "", nil, err
	}
	head, err := findHeader(text[:min(len(text), 4*headBytes)])
	return text, head, err
}

func lineError(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", line, human.OneLine(human.Shorten(fmt.Sprintf(format, args...), 400)))
}
