package human

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Sentence makes a sentence of a clause, with a capital and a full stop. A first word
// that may be a name or an address, such as nginx, p99_ms or localhost:80, stays as it is.
func Sentence(clause string) string {
	word, _, _ := strings.Cut(clause, " ")
	isProgram := slices.Contains([]string{"nginx", "haproxy", "php-fpm"}, strings.TrimSuffix(word, "'s"))
	if clause != "" && !isProgram && !strings.ContainsAny(strings.TrimRight(word, ".:"), "0123456789_./:") {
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

// Codes lists names such as causes: "server_workers, listen_overflow".
func Codes[T ~string](codes []T) string {
	names := make([]string, len(codes))
	for i, code := range codes {
		names[i] = string(code)
	}
	return strings.Join(names, ", ")
}

// WithCodes adds any codes to text: "failed (server_workers, listen_overflow)".
func WithCodes[S, T ~string](text S, codes []T) string {
	if len(codes) == 0 {
		return string(text)
	}
	return strings.TrimSpace(string(text) + " (" + Codes(codes) + ")")
}

// OneLine makes others' text safe to print: no line breaks, no escape codes.
func OneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, text)
}

// Shorten cuts the middle out of a text of more than maxBytes, to quote it in a message.
func Shorten(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes/2]+"…"+text[len(text)-maxBytes/2:], "")
}
