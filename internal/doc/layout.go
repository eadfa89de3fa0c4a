package doc

import (
	"io"
	"strconv"
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/tw"
)

// layOut aligns the header and rows, which are ready to print, and returns the
// lines. The rows take one line each.
func layOut(columns []Column, header []string, rows [][]string, options ...tablewriter.Option) ([]string, error) {
	alignment := tw.CellAlignment{PerColumn: make([]tw.Align, len(columns))}
	for i, column := range columns {
		alignment.PerColumn[i] = tw.AlignLeft
		if column.Align == Right {
			alignment.PerColumn[i] = tw.AlignRight
		}
	}
	// Render hides write errors, so it never gets the real writer.
	var out strings.Builder
	writer := tablewriter.NewTable(&out, append(options,
		tablewriter.WithHeaderAutoFormat(tw.Off),
		tablewriter.WithHeaderAutoWrap(tw.WrapNone),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithHeaderAlignmentConfig(alignment),
		tablewriter.WithRowAlignmentConfig(alignment),
		tablewriter.WithTrimSpace(tw.Off),
		tablewriter.WithTrimLine(tw.Off),
	)...)
	writer.Header(header)
	for _, row := range rows {
		if err := writer.Append(row); err != nil {
			return nil, err
		}
	}
	if err := writer.Render(); err != nil {
		return nil, err
	}
	return strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n"), nil
}

// texts returns what show makes of each cell.
func (t Table) texts(show func(Cell) string) [][]string {
	rows := make([][]string, len(t.Rows))
	for i, row := range t.Rows {
		rows[i] = make([]string, len(row))
		for j, cell := range row {
			rows[i][j] = show(cell)
		}
	}
	return rows
}

// writeBlocks writes the lines of each block, with an empty line between blocks.
func writeBlocks(w io.Writer, document Document, render func(Block) ([]string, error)) error {
	var out []byte
	for _, block := range document {
		lines, err := render(block)
		if err != nil {
			return err
		}
		if len(out) > 0 && len(lines) > 0 {
			out = append(out, '\n')
		}
		for _, line := range lines {
			out = append(append(out, strings.TrimRight(line, " ")...), '\n')
		}
	}
	_, err := w.Write(out)
	return err
}

func (l List) marker(index int) string {
	if l.Numbered {
		return strconv.Itoa(index+1) + ". "
	}
	return "- "
}
