// Package doc is a small model of a document with tables and charts, and a renderer
// for each format. All text in the model is plain: each renderer escapes it.
package doc

import (
	"cmp"
	"iter"
	"slices"
)

// Document is a sequence of blocks.
type Document []Block

// Block is a Heading, a Paragraph, a List, a Table, a Fold, a Patch, Sections or one of the charts.
type Block interface{ isBlock() }

// Sections are parts of a document that are made one at a time, as they are written, since
// a part for each cell would not fit in memory. They hold no title and no Patch.
type Sections iter.Seq[Document]

func (Sections) isBlock() {}

// blocks yields the blocks, with those of Sections in their place. It reports whether it reached the end.
func (d Document) blocks(yield func(Block) bool) bool {
	for _, block := range d {
		if sections, ok := block.(Sections); ok {
			for section := range sections {
				if !section.blocks(yield) {
					return false
				}
			}
		} else if !yield(block) {
			return false
		}
	}
	return true
}

// Style is the colour or weight of a text. Most formats cannot show it, so it
// must not be the only sign of a fact.
type Style uint8

// The styles.
const (
	Plain Style = iota
	Good
	Warning
	Bad
	Muted
	Strong
)

// Heading starts a section. Level is from 1, the document's title, to 3.
type Heading struct {
	Level int
	Text  string
}

// Paragraph is running text.
type Paragraph struct {
	Text  string
	Style Style
}

// List is a list with bullets, or with numbers from 1.
type List struct {
	Numbered bool
	Items    []Item
}

// Item is one entry of a list, with the lines that belong under it.
type Item struct {
	Text    string
	Style   Style
	Details []string
}

// Table has one cell in each row for each column. In a document, a table or a
// list with nothing in it is left out.
type Table struct {
	Columns []Column
	Rows    [][]Cell
	// Sorted keeps a narrow terminal from regrouping the rows.
	Sorted bool
}

// Fold is a table that a click on its title opens. It appears in HTML only.
type Fold struct {
	Title string
	Open  bool
	Table Table
}

func (Fold) isBlock()      {}
func (Heading) isBlock()   {}
func (Paragraph) isBlock() {}
func (List) isBlock()      {}
func (Table) isBlock()     {}

// Align is the side of its column that a cell keeps to.
type Align int

// The alignments.
const (
	Left Align = iota
	Right
)

// Role says what a terminal that is too narrow may do with a column.
type Role int

// The roles.
const (
	// Essential columns stay, side by side if at all possible.
	Essential Role = iota
	// Key columns tell the rows apart. One may move into captions between the rows.
	Key
	// Optional columns are left out, the lowest Priority first.
	Optional
	// Series columns continue in a further table below.
	Series
)

// Column describes one column of a table.
type Column struct {
	Name     string
	Align    Align
	Role     Role
	Priority int
	// Reserve is the minimum width in Markdown source, so that a value which gains
	// a digit changes one line of a diff, not all of them.
	Reserve int
}

// Kind is the type of a cell's value.
type Kind uint8

// The kinds.
const (
	// Null has no value: it is empty in CSV and null in JSON.
	Null Kind = iota
	Text
	Bool
	Number
	// Numbers is a list of numbers, separated by spaces.
	Numbers
)

// Cell is one value of a table. The zero value is a blank.
type Cell struct {
	Kind  Kind
	Style Style
	// Value is for programs: exact, with a decimal point and no separators.
	Value string
	// Display is for people. If it is empty they see Value.
	Display string
}

// TextCell returns a cell that holds text.
func TextCell(text string) Cell { return Cell{Kind: Text, Value: text} }

// Shown returns what people see of the cell.
func (c Cell) Shown() string { return cmp.Or(c.Display, c.Value) }

// Names returns the names of the table's columns.
func (t Table) Names() []string {
	names := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		names[i] = column.Name
	}
	return names
}

// WithoutBlankColumns leaves out the columns in which no row has a value.
func (t Table) WithoutBlankColumns() Table {
	var filled []int
	for i := range t.Columns {
		if slices.ContainsFunc(t.Rows, func(row []Cell) bool { return row[i].Kind != Null }) {
			filled = append(filled, i)
		}
	}
	return t.pick(filled)
}

func (t Table) empty() bool { return len(t.Rows) == 0 || len(t.Columns) == 0 }

// pick returns the table with only the columns at the given indexes.
func (t Table) pick(indexes []int) Table {
	picked := Table{Columns: elements(t.Columns, indexes), Rows: make([][]Cell, len(t.Rows))}
	for i, row := range t.Rows {
		picked.Rows[i] = elements(row, indexes)
	}
	return picked
}

// having returns the indexes of the columns with any of the roles.
func (t Table) having(roles ...Role) []int {
	var indexes []int
	for i, column := range t.Columns {
		if slices.Contains(roles, column.Role) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func elements[T any](all []T, indexes []int) []T {
	some := make([]T, len(indexes))
	for i, index := range indexes {
		some[i] = all[index]
	}
	return some
}
