package human

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Sentence makes a sentence of a clause, with a capital and a full stop. A first word
// that may be a name or an address, such as p99_ms or localhost:80, stays as it is.
func Sentence(clause string) string {
	word, _, _ := strings.Cut(clause, " ")
	if clause != "" && !strings.ContainsAny(strings.TrimRight(word, ".:"), "0123456789_./:") {
		first, size := utf8.DecodeRuneInString(clause)
		clause = string(unicode.ToUpper(first)) + clause[size:]
	}
	return WithStop(clause)
}

// WithStop ends a clause with a full stop, unless it has one or a mark like it.
func WithStop(clause string) string {
	if last, _ := utf8.DecodeLastRuneInString(clause); unicode.Is(unicode.Sentence_Terminal, last) {
		return clause
	}
	return clause + "."
}
