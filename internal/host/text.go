package host

import (
	"errors"
	"strconv"
	"strings"
)

// Source returns the text of a file or a sysctl, or "" if it cannot be read.
type Source func(name string) string

// settings returns those of the named settings that can be read, each on one line.
func (read Source) settings(names []string) map[string]string {
	found := map[string]string{}
	for _, name := range names {
		if words := strings.Fields(read(name)); len(words) > 0 {
			found[name] = strings.Join(words, " ")
		}
	}
	return found
}

// ParseValue parses a count. One of 2^63 or more is Unlimited, which is how kernels write "no limit".
func ParseValue(word string) Value {
	n, err := strconv.ParseUint(word, 10, 63)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return Value{}
	}
	return Known(int64(n))
}

// Field parses the word at the index, counted from 0.
func Field(text string, index int) Value {
	if words := strings.Fields(text); index < len(words) {
		return ParseValue(words[index])
	}
	return Value{}
}

// Line returns the rest of the first line that starts with the prefix.
func Line(text, prefix string) string {
	for candidate := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(candidate, prefix); ok {
			return strings.TrimSpace(rest)
		}
	}
	return ""
}

// valueAfter parses the word that follows the label.
func valueAfter(text, label string) Value {
	previous := ""
	for word := range strings.FieldsSeq(text) {
		if previous == label {
			return ParseValue(word)
		}
		previous = word
	}
	return Value{}
}

// portRange returns the ports between two ends, which the BSDs allow in either order.
func portRange(a, b Value) Ports {
	first, last := min(a.N, b.N), max(a.N, b.N)
	if !a.Known || !b.Known || last > 65535 {
		return Ports{}
	}
	return Ports{First: int(first), Last: int(last), Usable: Known(last - first + 1)}
}
