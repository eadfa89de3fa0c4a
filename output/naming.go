package output

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// naming tells the cells of one result apart in as few words as it can. Unlike
// Identity.String it rounds nothing, so that no two cells get the same name.
type naming struct {
	varying []matrix.Column
	// common describes the identity columns that are alike in all rows.
	common []string
}

func newNaming(axes []string, rows []matrix.Row) naming {
	return naming{varying: matrix.IdentityColumns(axes)}.within(rows)
}

// within narrows the naming to some rows. What was common before is not repeated.
func (n naming) within(rows []matrix.Row) naming { return n.among(rowsWhere(rows, everyRow)) }

// among is within for rows that are not in one table.
func (n naming) among(rows []*matrix.Row) naming {
	var narrow naming
	if len(rows) == 0 {
		return narrow
	}
	for _, column := range n.varying {
		first := column.Text(rows[0])
		if slices.ContainsFunc(rows, func(row *matrix.Row) bool { return column.Text(row) != first }) {
			narrow.varying = append(narrow.varying, column)
		} else if first != "" {
			narrow.common = append(narrow.common, phrase(column, rows[0]))
		}
	}
	return narrow
}

// preface states once what the tables leave out.
func (n naming) preface() doc.Document {
	if len(n.common) == 0 {
		return nil
	}
	lead := "All cells: "
	if len(n.varying) == 0 {
		lead = "Cell: "
	}
	return doc.Document{doc.Paragraph{Text: lead + strings.Join(n.common, ", ") + "."}}
}

// name returns what sets the cell apart. It is empty for the only cell of a result.
func (n naming) name(row *matrix.Row) string {
	var parts []string
	for _, column := range n.varying {
		if column.Text(row) != "" {
			parts = append(parts, phrase(column, row))
		}
	}
	return strings.Join(parts, ", ")
}

// title is the cell's name, or its full identity if nothing sets it apart.
func (n naming) title(id matrix.Identity) string {
	return cmp.Or(n.name(&matrix.Row{Identity: id}), id.String())
}

// keyFields returns the columns that tell the rows apart.
func (n naming) keyFields(rows []matrix.Row) []field {
	return n.keyFieldsAmong(rowsWhere(rows, everyRow))
}

func (n naming) keyFieldsAmong(rows []*matrix.Row) []field {
	fields := make([]field, len(n.varying))
	for i, column := range n.varying {
		fields[i] = field{
			Column: doc.Column{Name: identityHeader(column), Role: doc.Key, Align: doc.Right},
			cell:   func(row *matrix.Row) doc.Cell { return identityCell(column, row) },
		}
		if fields[i].Name == colStreams.Name && slices.ContainsFunc(n.varying, func(c matrix.Column) bool { return c.Name == colStreams.Name }) {
			fields[i].Name = column.Name // An axis may have that name too.
		}
		if slices.ContainsFunc(rows, func(row *matrix.Row) bool {
			kind := dataCell(column, row).Kind
			return kind == doc.Text || kind == doc.Bool
		}) {
			fields[i].Align = doc.Left
		}
	}
	return fields
}

// identityHeader is the short name of a column. An axis keeps its prefix where it would pass for another column.
func identityHeader(column matrix.Column) string {
	if column.Kind != matrix.KindAxis {
		return strings.TrimSuffix(column.Name, "_s")
	}
	name := strings.TrimPrefix(column.Name, "axis.")
	clashes := func(c matrix.Column) bool { return strings.TrimSuffix(c.Name, "_s") == name }
	if name == "errors" || slices.ContainsFunc(fixedColumns, clashes) {
		return column.Name
	}
	return name
}

func identityCell(column matrix.Column, row *matrix.Row) doc.Cell {
	cell := dataCell(column, row)
	switch {
	case cell.Value == "":
		return unmeasured
	case column.Name == colDuration.Name:
		cell.Display = exactDuration(row.Duration)
	case column.Name == colThink.Name:
		cell.Display = exactDuration(row.Think)
	case cell.Kind == doc.Number && column.Kind != matrix.KindAxis:
		value, _ := column.Number(row)
		cell.Display = human.Count(int64(value))
		if _, fraction, found := strings.Cut(cell.Value, "."); found {
			cell.Display += "." + fraction
		}
	case cell.Value != doc.Clean(cell.Value) || cell.Value == unmeasured.Display || cell.Value[0] == '"' ||
		strings.ContainsFunc(cell.Value, func(r rune) bool { return !strconv.IsGraphic(r) }):
		// Printed as it is, this would look like some other value.
		cell.Display = strings.ReplaceAll(strconv.Quote(cell.Value), "  ", ` \x20`)
	}
	return cell
}

// exactDuration writes a time as a matrix file has it: "2m", not "2m0s".
func exactDuration(d time.Duration) string {
	return zeroUnits.Replace(d.String())
}

var zeroUnits = strings.NewReplacer("h0m0s", "h", "m0s", "m")

// phrase puts one identity value in words that need no column header.
func phrase(column matrix.Column, row *matrix.Row) string {
	value := identityCell(column, row).Shown()
	switch column.Name {
	case colTarget.Name, colProtocol.Name:
		return value
	case colRequests.Name:
		return human.Plural(row.Requests, "request")
	case colDuration.Name:
		return "for " + value
	case colConcurrency.Name:
		return human.Plural(row.Concurrency, "connection")
	case colStreams.Name:
		return human.Plural(max(row.Streams, 1), "stream")
	case colKeepalive.Name:
		if row.Keepalive {
			return "keep-alive"
		}
		return "no keep-alive"
	case colRate.Name:
		return value + "/s"
	case colMatrix.Name, colThink.Name:
		return identityHeader(column) + " " + value
	default:
		return identityHeader(column) + "=" + value
	}
}
