// Package textfile turns a file, however an editor or a spreadsheet saved it, into text.
package textfile

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// ErrBinary says that the data is not text in any supported encoding.
var ErrBinary = errors.New("this is not a text file: save it as UTF-8")

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// Decode reads UTF-8, UTF-16 or Windows-1252, and returns UTF-8 with LF line
// ends and no byte order mark.
func Decode(data []byte) (string, error) {
	if order, ok := utf16Order(data); ok {
		var err error
		if data, err = unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data); err != nil {
			return "", ErrBinary
		}
	}
	if isBinary(data) {
		return "", ErrBinary
	}
	return lineEnds.Replace(strings.TrimLeft(mendUTF8(data), "\uFEFF")), nil
}

// utf16Order needs no byte order mark where most characters are Latin ones,
// because every other byte is then zero.
func utf16Order(data []byte) (order unicode.Endianness, ok bool) {
	var zeros [2]int
	for i, b := range data {
		if b == 0 {
			zeros[i%2]++
		}
	}
	switch {
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}):
		return unicode.LittleEndian, true
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}):
		return unicode.BigEndian, true
	case zeros[1] > len(data)/4:
		return unicode.LittleEndian, true
	default:
		return unicode.BigEndian, zeros[0] > len(data)/4
	}
}

// isBinary lets a few control codes pass: saved terminal output has them.
func isBinary(data []byte) bool {
	controls := 0
	for _, b := range data {
		if b == 0 {
			return true
		}
		if b < ' ' && strings.IndexByte("\a\b\t\n\v\f\r\x1b", b) < 0 {
			controls++
		}
	}
	return controls > 1 && controls > len(data)/32
}

// mendUTF8 decides byte by byte, so that one Latin-1 line pasted into a UTF-8
// file does not garble the rest.
func mendUTF8(data []byte) string {
	if utf8.Valid(data) {
		return string(data)
	}
	var text strings.Builder
	text.Grow(len(data))
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		if r == utf8.RuneError && size == 1 {
			r = charmap.Windows1252.DecodeByte(data[0])
		}
		text.WriteRune(r)
		data = data[size:]
	}
	return text.String()
}
