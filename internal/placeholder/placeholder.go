// Package placeholder stands in for the values that differ in each request, such as each.id.
//
// A matrix file is evaluated once, with a placeholder in the place of each such value. A
// placeholder is small letters and digits, so it survives any quoting. It names its value and
// the escapes that the value will need. The engine parses such a text into a Template.
package placeholder

import (
	"bytes"
	"encoding/hex"
	"regexp"
	"strings"
)

// Source says where a value comes from.
type Source byte

// The sources.
const (
	ID       Source = 'i'
	Number   Source = 'n'
	User     Source = 'u'
	Row      Source = 'r'
	Captured Source = 'c'
)

// Value is what a placeholder stands for.
type Value struct {
	Source Source
	// Name is that of the column or the capture.
	Name string
	// Escapes are applied in their order.
	Escapes []Escape
}

// prefix is long enough to occur in no one's own text.
const prefix = "qzv8w3kfj6each"

var pattern = regexp.MustCompile(prefix + `([inurc])((?:[0-9a-f]{2})*)y([hjpqtvx]*)z`)

// Placeholder returns the text that stands for the value.
func (v Value) Placeholder() string {
	return prefix + string(rune(v.Source)) + hex.EncodeToString([]byte(v.Name)) + "y" + string(v.Escapes) + "z"
}

// String returns the value's name in a matrix file.
func (v Value) String() string {
	return map[Source]string{ID: "each.id", Number: "each.n", User: "each.user", Row: "each.row.", Captured: "captured."}[v.Source] + v.Name
}

// In reports whether the text holds a placeholder.
func In(text string) bool { return strings.Contains(text, prefix) && pattern.MatchString(text) }

// InBytes is In for a text that may be too large to copy.
func InBytes(text []byte) bool { return bytes.Contains(text, []byte(prefix)) && pattern.Match(text) }

// Whole returns the value of a text that is one placeholder and nothing else.
func Whole(text string) (Value, bool) {
	literals, values := Split(text)
	if len(values) != 1 || literals[0] != "" || literals[1] != "" {
		return Value{}, false
	}
	return values[0], true
}

// Split returns the values in a text, and the literal text before, between and after them.
func Split(text string) (literals []string, values []Value) {
	if !strings.Contains(text, prefix) {
		return []string{text}, nil
	}
	end := 0
	for _, at := range pattern.FindAllStringSubmatchIndex(text, -1) {
		name, _ := hex.DecodeString(text[at[4]:at[5]]) // The pattern admits only pairs of digits.
		literals = append(literals, text[end:at[0]])
		values, end = append(values, Value{Source(text[at[2]]), string(name), []Escape(text[at[6]:at[7]])}), at[1]
	}
	return append(literals, text[end:]), values
}

// Replace writes what with returns in the place of each placeholder. It also passes
// the literal text since the placeholder before.
func Replace(text string, with func(before string, v Value) string) string {
	literals, values := Split(text)
	if len(values) == 0 {
		return text
	}
	var replaced strings.Builder
	for i, v := range values {
		replaced.WriteString(literals[i] + with(literals[i], v))
	}
	return replaced.String() + literals[len(values)]
}

// Show writes each placeholder as a matrix file does, as in ${each.id}.
func Show(text string) string {
	return Replace(text, func(_ string, v Value) string { return "${" + v.String() + "}" })
}
