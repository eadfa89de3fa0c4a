package doc

import (
	"io"
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"

	"benchmatrix/internal/xslices"
)

// gap is the space between two columns.
const gap = "  "

// Terminal renders documents as plain text.
type Terminal struct {
	// Width is the maximum length of a line. Only a single longer value exceeds it.
	Width int
	Color bool
}

// Write writes the document. The roles of a table's columns say how it is made to fit.
func (t Terminal) Write(w io.Writer, document Document) error {
	tables := newAligner(borderless()...)
	return writeBlocks(w, document, func(block Block) ([]string, error) {
		switch block := block.(type) {
		case Heading:
			return t.heading(block), nil
		case Paragraph:
			return t.text("", block.Text, block.Style), nil
		case List:
			return t.list(block), nil
		case Patch:
			return t.patch(block), nil
		case Table:
			return t.table(block, tables)
		}
		return nil, nil
	})
}

func (t Terminal) paint(text string, style Style) string {
	if !t.Color {
		return text
	}
	return style.Paint(text)
}

func (t Terminal) text(marker, text string, style Style) []string {
	lines := Wrap(marker, text, t.Width)
	for i, line := range lines {
		lines[i] = t.paint(line, style)
	}
	return lines
}

// heading underlines the upper levels, so that they stand out without colour too.
func (t Terminal) heading(heading Heading) []string {
	lines := t.text("", heading.Text, Strong)
	if heading.Level <= 2 {
		lines = append(lines, t.paint(strings.Repeat("=", min(Width(Clean(heading.Text)), t.Width)), Muted))
	}
	return lines
}

func (t Terminal) list(list List) []string {
	var lines []string
	for i, item := range list.Items {
		marker := list.marker(i)
		lines = append(lines, t.text(marker, item.Text, item.Style)...)
		for _, detail := range item.Details {
			lines = append(lines, t.text(strings.Repeat(" ", len(marker)+2), detail, Plain)...)
		}
	}
	return lines
}

func (t Terminal) table(table Table, tables *aligner) ([]string, error) {
	var lines []string
	for part := range fit(table, t.Width) {
		partLines, err := t.panel(part, tables)
		if err != nil {
			return nil, err
		}
		if len(lines) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, partLines...)
	}
	return lines, nil
}

func (t Terminal) panel(p panel, tables *aligner) ([]string, error) {
	l := layout{p.Table, xslices.Map(p.Names(), func(name string) string { return t.paint(Clean(name), Strong) }),
		func(cell Cell) string { return t.paint(Clean(cell.Shown()), cell.Style) }, tables}
	widths := l.widths()
	lines, rows, err := l.lines(widths)
	if err != nil {
		return nil, err
	}
	lines = append(lines, strings.Join(xslices.Map(widths, func(width int) string { return t.paint(strings.Repeat("-", width), Muted) }), gap))
	for i, line := range rows {
		if caption := p.captions[i]; caption != "" && (i == 0 || caption != p.captions[i-1]) {
			if i > 0 {
				lines = append(lines, "")
			}
			lines = append(lines, t.text("", caption, Strong)...)
		}
		lines = append(lines, line)
	}
	return lines, nil
}

func borderless() []tablewriter.Option {
	return []tablewriter.Option{
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders:  tw.BorderNone,
			Symbols:  tw.NewSymbols(tw.StyleNone),
			Settings: tw.Settings{Lines: tw.LinesNone, Separators: tw.SeparatorsNone},
		})),
		tablewriter.WithPadding(tw.Padding{Right: gap, Overwrite: true}),
	}
}
