package host

import (
	"errors"
	"strconv"
	"strings"
)

// source returns the text of a file or a sysctl, or "" if it cannot be read.
type source func(name string) string

// settings returns those of the named settings that can be read, each on one line.
func (read source) settings(names []string) map[string]string {
	found := map[string]string{}
	for _, name := range names {
		if words := strings.Fields(read(name)); len(words) > 0 {
			found[name] = strings.Join(words, " ")
		}
	}
	return found
}

// number parses a count. Kernels write "no limit" as the largest number that they have.
func number(word string) Value {
	n, err := strconv.ParseUint(word, 10, 63)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return Value{}
	}
	return Known(int64(n))
}

// field parses the word at the index, counted from 0.
func field(text string, index int) Value {
	if words := strings.Fields(text); index < len(words) {
		return number(words[index])
	}
	return Value{}
}

// line returns the rest of the first line that starts with the prefix.
func line(text, prefix string) string {
	for candidate := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(candidate, prefix); ok {
			return strings.TrimSpace(rest)
		}
	}
	return ""
}

// after parses the word that follows the label.
func after(text, label string) Value {
	previous := ""
	for word := range strings.FieldsSeq(text) {
		if previous == label {
			return number(word)
		}
		previous = word
	}
	return Value{}
}

// portRange takes the ends in either order, as the BSDs do.
func portRange(a, b Value) Ports {
	first, last := min(a.N, b.N), max(a.N, b.N)
	if !a.Known || !b.Known || last > 65535 {
		return Ports{}
	}
	return Ports{First: int(first), Last: int(last), Usable: Known(last - first + 1)}
}
