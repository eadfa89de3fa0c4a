// Package present holds what all views share: the names of cells, figures as
// table cells, and the way from a view's content to each format.
package present

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"benchmatrix/internal/doc"
)

// Format is the language in which content is written.
type Format string

// The formats.
const (
	Table    Format = "table"
	Markdown Format = "markdown"
	CSV      Format = "csv"
	JSON     Format = "json"
	HTML     Format = "html"
)

const defaultWidth = 100

// Content is something to write, in its two forms. Only one of them is built.
type Content struct {
	// Document is for people: rounded, explained, and without what says nothing.
	Document func() doc.Document
	// Data is for programs: one table, exact, whose columns don't depend on the values.
	Data func() doc.Table
}

// Write renders in memory and then writes once. The format may be as a user
// typed it. Width, which is 100 if not set, and color apply to Table only.
func (c Content) Write(w io.Writer, format Format, width int, color bool) error {
	format, err := ParseFormat(string(format))
	if err != nil {
		return err
	}
	switch format {
	case CSV:
		return doc.WriteCSV(w, c.Data())
	case JSON:
		return doc.WriteJSON(w, c.Data())
	case Markdown:
		return doc.WriteMarkdown(w, c.Document())
	case HTML:
		return writeHTML(w, c.Document())
	default:
		return doc.Terminal{Width: cmp.Or(max(width, 0), defaultWidth), Color: color}.Write(w, c.Document())
	}
}

// ParseFormat reads a format's name as a user types it. No name means Table.
func ParseFormat(typed string) (Format, error) {
	return Choose("format", Format(typed), Table, []Format{Table, Markdown, CSV, JSON, HTML}, func(f Format) Format {
		return map[Format]Format{Markdown: "md"}[f]
	})
}

// Choose finds what was typed among the choices and their aliases, in any letter case.
func Choose[T ~string](what string, typed, fallback T, choices []T, alias func(T) T) (T, error) {
	name := cmp.Or(T(strings.ToLower(strings.TrimSpace(string(typed)))), fallback)
	if i := slices.IndexFunc(choices, func(choice T) bool { return name == choice || name == alias(choice) }); i >= 0 {
		return choices[i], nil
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return "", fmt.Errorf("there is no %s %q; choose from %s", what, typed, strings.Join(names, ", "))
}
