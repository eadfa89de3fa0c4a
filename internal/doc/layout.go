package doc

import (
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/pkg/twcache"
	"github.com/olekukonko/tablewriter/tw"

	"benchmatrix/internal/xslices"
)

const (
	// maxPadding is the widest value that widens its column. A longer one juts out, or
	// it would be paid for in every row.
	maxPadding = 200
	// batchRows are laid out at a time, since tablewriter holds many copies of each.
	batchRows = 100
)

// layout aligns the rows of a table, one line each.
type layout struct {
	Table
	// header and what show makes of a cell are ready to print.
	header  []string
	show    func(Cell) string
	aligner *aligner
}

// widths returns the width of each column.
func (l layout) widths() []int {
	widths := make([]int, len(l.Columns))
	for i, name := range l.header {
		widths[i] = max(Width(name), 1)
		for _, row := range l.Rows {
			if width := Width(l.show(row[i])); width <= maxPadding {
				widths[i] = max(widths[i], width)
			}
		}
	}
	return widths
}

// lines returns the lines of the header, and one for each row. The header is padded to the
// widths of the columns, which makes all batches align.
func (l layout) lines(widths []int) (head, rows []string, _ error) {
	header := make([]string, len(l.header))
	for i, name := range l.header {
		padding := strings.Repeat(" ", max(widths[i]-Width(name), 0))
		if header[i] = name + padding; l.Columns[i].Align == Right {
			header[i] = padding + name
		}
	}
	var batch [][]string
	flush := func() error {
		if len(batch) == 0 && head != nil {
			return nil
		}
		lines, err := l.aligner.layOut(l.Columns, header, batch)
		if err != nil {
			return err
		}
		first := len(lines) - len(batch)
		if head == nil {
			head = lines[:first:first]
		}
		rows, batch = append(rows, lines[first:]...), nil
		return nil
	}
	for _, row := range l.Rows {
		cells := xslices.Map(row, l.show)
		jutsOut := slices.ContainsFunc(cells, func(text string) bool { return len(text) > maxPadding && Width(text) > maxPadding })
		if jutsOut || len(batch) == batchRows {
			if err := flush(); err != nil {
				return nil, nil, err
			}
		}
		if batch = append(batch, cells); jutsOut {
			if err := flush(); err != nil {
				return nil, nil, err
			}
		}
	}
	err := flush()
	return head, rows, err
}

// aligner lays out all tables of a document, since a new tablewriter allocates over half a megabyte.
type aligner struct {
	writer *tablewriter.Table
	// Render hides write errors, so it never gets the real writer.
	out strings.Builder
}

func newAligner(options ...tablewriter.Option) *aligner {
	a := &aligner{}
	a.writer = tablewriter.NewTable(&a.out, append(options,
		// Reset makes the cache anew, and strings do not use it.
		tablewriter.WithStringerCacheCustom(twcache.NewLRU[reflect.Type, reflect.Value](1)),
		tablewriter.WithHeaderAutoFormat(tw.Off),
		tablewriter.WithHeaderAutoWrap(tw.WrapNone),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithTrimSpace(tw.Off),
		tablewriter.WithTrimLine(tw.Off),
	)...)
	return a
}

// layOut aligns the header and rows, and returns the lines.
func (a *aligner) layOut(columns []Column, header []string, rows [][]string) ([]string, error) {
	alignment := tw.CellAlignment{PerColumn: make([]tw.Align, len(columns))}
	for i, column := range columns {
		alignment.PerColumn[i] = tw.AlignLeft
		if column.Align == Right {
			alignment.PerColumn[i] = tw.AlignRight
		}
	}
	a.out.Reset()
	a.writer.Reset()
	writer := a.writer.Options(tablewriter.WithHeaderAlignmentConfig(alignment), tablewriter.WithRowAlignmentConfig(alignment))
	writer.Header(header)
	for _, row := range rows {
		if err := writer.Append(row); err != nil {
			return nil, err
		}
	}
	if err := writer.Render(); err != nil {
		return nil, err
	}
	return strings.Split(strings.TrimSuffix(a.out.String(), "\n"), "\n"), nil
}

// writeBlocks writes the lines of each block, with an empty line between blocks.
func writeBlocks(w io.Writer, document Document, render func(Block) ([]string, error)) (err error) {
	gap := ""
	document.blocks(func(block Block) bool {
		var lines []string
		lines, err = render(block)
		for i := 0; i < len(lines) && err == nil; i++ {
			_, err = io.WriteString(w, gap+strings.TrimRight(lines[i], " ")+"\n")
			gap = ""
		}
		if len(lines) > 0 {
			gap = "\n"
		}
		return err == nil
	})
	return err
}

func (l List) marker(index int) string {
	if l.Numbered {
		return strconv.Itoa(index+1) + ". "
	}
	return "- "
}
