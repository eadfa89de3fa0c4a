package doc

import (
	"strings"
	"unicode/utf8"

	"github.com/olekukonko/tablewriter/pkg/twwidth"

	"benchmatrix/internal/human"
)

var colors = map[Style]string{Good: "32", Warning: "33", Bad: "31", Muted: "2", Strong: "1"}

// Class is the style's class in page.css.
func (s Style) Class() string {
	return [...]string{"", "good", "warning", "bad", "muted", "strong"}[s]
}

// Paint returns text with the terminal's escape codes for the style.
func (s Style) Paint(text string) string {
	if s == Plain || text == "" {
		return text
	}
	return "\x1b[" + colors[s] + "m" + text + "\x1b[0m"
}

// Width returns the number of terminal columns that text takes.
func Width(text string) int {
	if isPlain(text) {
		return len(text)
	}
	return twwidth.Width(text)
}

// isPlain reports whether text is printable ASCII, as nearly all is.
func isPlain(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

// Clean returns text as one line, with single spaces and no escape codes.
func Clean(text string) string {
	if isPlain(text) && !strings.Contains(text, "  ") {
		return strings.TrimSpace(text)
	}
	return strings.Join(strings.Fields(human.OneLine(text)), " ")
}

// Cut splits text after as many characters as fit in width.
func Cut(text string, width int) (head, rest string) {
	if len(text) > width && width >= 0 && isPlain(text[:width+1]) {
		return text[:width], text[width:]
	}
	// Characters without width would otherwise be measured again and again.
	const maxBytesPerColumn = 16
	for i, r := range text {
		if end := i + utf8.RuneLen(r); i > maxBytesPerColumn*width || Width(text[:min(end, len(text))]) > width {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

// Wrap breaks text into lines of at most width columns. The first starts with
// marker, and the others are indented as far. Only a word that is longer than a
// line is broken.
func Wrap(marker, text string, width int) []string {
	room := max(width-len(marker), 2)
	var lines []string
	line := ""
	flush := func() {
		lines = append(lines, marker+line)
		marker, line = strings.Repeat(" ", len(marker)), ""
	}
	for word := range strings.FieldsSeq(Clean(text)) {
		if line != "" && Width(line+" "+word) <= room {
			line += " " + word
			continue
		}
		for word != "" {
			if line != "" {
				flush()
			}
			if line, word = Cut(word, room); line == "" {
				line, word = word, ""
			}
		}
	}
	flush()
	return lines
}
