package doc

import (
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"

	"benchmatrix/internal/xslices"
)

// WriteMarkdown writes the document as GitHub Flavored Markdown with aligned
// tables. It leaves out no column and wraps no line.
func WriteMarkdown(w io.Writer, document Document) error {
	tables := newAligner(tablewriter.WithRenderer(renderer.NewMarkdown()))
	return writeBlocks(w, document, func(block Block) ([]string, error) {
		switch block := block.(type) {
		case Heading:
			return []string{strings.Repeat("#", max(block.Level, 1)) + " " + escapeInline(block.Text)}, nil
		case Paragraph:
			return []string{escapeLine(block.Text)}, nil
		case List:
			return markdownList(block), nil
		case Patch:
			return markdownPatch(block), nil
		case Table:
			return markdownTable(block, tables)
		}
		return nil, nil
	})
}

func markdownList(list List) []string {
	var lines []string
	for i, item := range list.Items {
		marker := list.marker(i)
		lines = append(lines, marker+escapeLine(item.Text))
		for _, detail := range item.Details {
			lines = append(lines, strings.Repeat(" ", len(marker))+"- "+escapeLine(detail))
		}
	}
	return lines
}

func markdownTable(t Table, tables *aligner) ([]string, error) {
	if t.empty() {
		return nil, nil
	}
	l := layout{t, xslices.Map(t.Names(), escapeInline), func(cell Cell) string { return escapeInline(cell.Shown()) }, tables}
	widths := l.widths()
	for i, column := range t.Columns {
		widths[i] = max(widths[i], column.Reserve)
	}
	head, rows, err := l.lines(widths)
	return append(head, rows...), err
}

var (
	blockStart = regexp.MustCompile(`^([-+=>])|^(\d*)([.)](?: |$))`)
	// reference matches mentions, mail addresses, issue numbers and emoji names. GitHub
	// acts on them even after a backslash, but not in a code span.
	reference = regexp.MustCompile(`(?:[\w.+-]*@[\w./-]*\w|(?:#|\b(?i:GH)-)\d+|:(?:[\w+-]*[a-zA-Z][\w+-]*|[+-]1|100|1234):)+`)
)

// escapeLine is for text at the start of a line, where more characters are markup.
func escapeLine(text string) string {
	return blockStart.ReplaceAllString(escapeInline(text), `$2\$1$3`)
}

// escapeInline keeps text from becoming markup. It adds no character to what a reader sees or copies.
func escapeInline(text string) string {
	text = Clean(text)
	if !strings.ContainsAny(text, "@#:-") {
		return backslashed(text)
	}
	var out strings.Builder
	done := 0
	for _, match := range reference.FindAllStringIndex(text, -1) {
		out.WriteString(backslashed(text[done:match[0]]) + "`" + text[match[0]:match[1]] + "`")
		done = match[1]
	}
	return out.String() + backslashed(text[done:])
}

func backslashed(text string) string {
	var out strings.Builder
	for i, r := range text {
		if isMarkup(text[:i], r, text[i+utf8.RuneLen(r):]) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}

func isMarkup(before string, r rune, after string) bool {
	switch r {
	case '_':
		// Inside a word it is text already, and names like client_nofile stay searchable.
		last, _ := utf8.DecodeLastRuneInString(before)
		next, _ := utf8.DecodeRuneInString(after)
		return !isAlphanumeric(last) || !isAlphanumeric(next)
	case ':':
		return strings.HasPrefix(after, "//")
	case '.':
		return strings.EqualFold(before[max(len(before)-3, 0):], "www")
	default:
		return strings.ContainsRune("\\`*[]<|~&#$", r)
	}
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
