// Package textfile reads users' files and turns them into text.
package textfile

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrBinary says that the data is not text in any supported encoding.
var ErrBinary = errors.New("this is not a text file: save it as UTF-8")

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// Decode reads UTF-8, UTF-16 or Windows-1252, and returns UTF-8 with LF line
// ends and no byte order mark.
func Decode(data []byte) (string, error) {
	switch {
	// Every other byte of Latin text in UTF-16 is zero.
	case bytes.Count(data, []byte{0}) > len(data)/4:
		return decode(data, unicode.UTF16(bytes.IndexByte(data, 0)%2 == 1, unicode.IgnoreBOM))
	case utf8.Valid(data):
		return decode(data, encoding.Nop)
	default:
		return decode(data, charmap.Windows1252)
	}
}

// DecodeStrict is Decode for text that will be written back. It takes only valid
// UTF-8, and valid UTF-16 with a byte order mark, as any other reading is a guess.
func DecodeStrict(data []byte) (string, error) {
	text, err := decode(data, encoding.Nop)
	if err != nil || !utf8.Valid(data) && strings.ContainsRune(text, utf8.RuneError) {
		return "", errors.New("its encoding would have to be guessed: save it as UTF-8")
	}
	return text, nil
}

func decode(data []byte, withoutBOM encoding.Encoding) (string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(withoutBOM.NewDecoder()), data)
	if err != nil || bytes.IndexByte(data, 0) >= 0 {
		return "", ErrBinary
	}
	return lineEnds.Replace(strings.ToValidUTF8(strings.TrimLeft(string(data), "\uFEFF"), "\uFFFD")), nil
}
