package resultcsv

import (
	"strings"
	"unicode"
)

// Guard puts a ' before text that a spreadsheet would take for a formula, and
// before text that starts with a ' itself, so that Unguard can tell them apart.
func Guard(text string) string {
	if needsGuard(text) {
		return "'" + text
	}
	return text
}

// Unguard is the reverse of Guard. It keeps a ' that Guard cannot have written.
func Unguard(field string) string {
	if text, found := strings.CutPrefix(field, "'"); found && needsGuard(text) {
		return text
	}
	return field
}

func needsGuard(text string) bool {
	// Spreadsheets may trim a field before they look at it.
	trimmed := strings.TrimLeftFunc(text, unicode.IsSpace)
	return strings.IndexAny(text, "'\t\r\n") == 0 || strings.IndexAny(trimmed, "=+-@＝＋－＠") == 0
}
