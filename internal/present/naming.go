package present

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// Naming tells the cells of one result apart in as few words as it can. Unlike
// Identity.String it rounds nothing, so that no two cells get the same name.
type Naming struct {
	Varying []matrix.Column
	// Common describes the identity columns that are alike in all rows.
	Common []string
}

func NewNaming(axes []string, rows []matrix.Row) Naming {
	return Naming{Varying: matrix.IdentityColumns(axes)}.Within(rows)
}

// Within narrows the naming to some rows. What was common before is not repeated.
func (n Naming) Within(rows []matrix.Row) Naming {
	var narrow Naming
	if len(rows) == 0 {
		return narrow
	}
	for _, column := range n.Varying {
		first := column.Text(&rows[0])
		if AnyRow(rows, func(row *matrix.Row) bool { return column.Text(row) != first }) {
			narrow.Varying = append(narrow.Varying, column)
		} else if first != "" {
			narrow.Common = append(narrow.Common, Phrase(column, &rows[0]))
		}
	}
	return narrow
}

// Preface states once what the tables leave out.
func (n Naming) Preface() doc.Document {
	if len(n.Common) == 0 {
		return nil
	}
	lead := "All cells: "
	if len(n.Varying) == 0 {
		lead = "Cell: "
	}
	return doc.Document{doc.Paragraph{Text: lead + strings.Join(n.Common, ", ") + "."}}
}

// Name is empty for the only cell of a result, which the preface names.
func (n Naming) Name(row *matrix.Row) string {
	var parts []string
	for _, column := range n.Varying {
		if column.Text(row) != "" {
			parts = append(parts, Phrase(column, row))
		}
	}
	return strings.Join(parts, ", ")
}

// KeyFields returns the columns that tell the rows apart.
func (n Naming) KeyFields(rows []matrix.Row) []Field {
	fields := make([]Field, len(n.Varying))
	for i, column := range n.Varying {
		fields[i] = Field{
			Column: doc.Column{Name: IdentityHeader(column), Role: doc.Key, Align: doc.Right},
			Cell:   func(row *matrix.Row) doc.Cell { return IdentityCell(column, row) },
		}
		if AnyRow(rows, func(row *matrix.Row) bool {
			kind := DataCell(column, row).Kind
			return kind == doc.Text || kind == doc.Bool
		}) {
			fields[i].Align = doc.Left
		}
	}
	return fields
}

func IdentityHeader(column matrix.Column) string {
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

func IdentityCell(column matrix.Column, row *matrix.Row) doc.Cell {
	cell := DataCell(column, row)
	switch {
	case cell.Value == "":
		return Unmeasured
	case column.Name == "duration_s":
		cell.Display = ExactDuration(row.Duration)
	case column.Name == "think_s":
		cell.Display = ExactDuration(row.Think)
	case cell.Kind == doc.Number && column.Kind != matrix.KindAxis:
		value, _ := column.Number(row)
		cell.Display = human.Count(int64(value))
		if _, fraction, found := strings.Cut(cell.Value, "."); found {
			cell.Display += "." + fraction
		}
	case cell.Value != doc.Clean(cell.Value) || cell.Value == Unmeasured.Display || cell.Value[0] == '"' ||
		strings.ContainsFunc(cell.Value, func(r rune) bool { return !strconv.IsGraphic(r) }):
		// Printed as it is, this would look like some other value.
		cell.Display = strings.ReplaceAll(strconv.Quote(cell.Value), "  ", ` \x20`)
	}
	return cell
}

// ExactDuration writes a time as a matrix file has it: "2m", not "2m0s".
func ExactDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// Phrase puts one identity value in words that need no column header.
func Phrase(column matrix.Column, row *matrix.Row) string {
	value := IdentityCell(column, row).Shown()
	switch column.Name {
	case "target", "protocol":
		return value
	case "requests":
		return human.Plural(row.Requests, "request")
	case "duration_s":
		return "for " + value
	case "concurrency":
		return human.Plural(row.Concurrency, "connection")
	case "keepalive":
		if row.Keepalive {
			return "keep-alive"
		}
		return "no keep-alive"
	case "rate":
		return value + "/s"
	case "matrix", "think_s":
		return IdentityHeader(column) + " " + value
	default:
		return IdentityHeader(column) + "=" + value
	}
}
