package matrix

import (
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"golang.org/x/net/http/httpguts"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/human"
	"benchmatrix/internal/placeholder"
	"benchmatrix/internal/weburl"
)

// These are about the bytes that a row and a value take in a Table, and a row's value among the secrets.
const rowSize, rowValueSize, rowSecretSize = 64, 32, 128

// dataset is a target's data. A column is read when a request uses it, so the others may hold anything.
type dataset struct {
	value
	columns []string
	// row is the value of each.row.
	row  cty.Value
	rows []dataRow

	// These spare the work for each further cell.
	texts   map[string][]string
	tables  map[string]Table
	checked map[columnUse]bool
}

type dataRow struct {
	// number counts from 1, with the empty rows.
	number int
	cty    cty.Value
}

// columnUse is a column in a header or, if url is set, at the start of that URL's own part.
type columnUse struct{ column, header, url string }

func isObject(v cty.Value) bool {
	return !v.IsNull() && (v.Type().IsObjectType() || v.Type().IsMapType())
}

// dataset returns nil after a mistake.
func (v value) dataset() *dataset {
	const form = `data must be a list of objects, as csvdecode(file("users.csv")) and [{ name = "ann" }] are`
	if !isList(v.cty.Type()) {
		v.fail(form + ".")
		return nil
	}
	d := &dataset{value: v, texts: map[string][]string{}, tables: map[string]Table{}, checked: map[columnUse]bool{}}
	members := map[string]cty.Value{}
	for i, element := range v.cty.AsValueSlice() {
		row := v.with(element).cty
		if !isObject(row) {
			v.fail(form+", but row %s is no object.", human.Count(i+1))
			return nil
		}
		// The objects of a list all have the same members.
		if i == 0 || !v.cty.Type().IsListType() || row.Type().IsMapType() {
			for name := range row.AsValueMap() {
				members[name] = v.scope.evaluator.Placeholder(placeholder.Value{Source: placeholder.Row, Name: name})
			}
		}
		if !isEmptyRow(row) {
			d.rows = append(d.rows, dataRow{i + 1, row})
		}
	}
	d.columns, d.row = slices.Sorted(maps.Keys(members)), cty.ObjectVal(members)
	size := len(d.rows) * rowSize
	if len(v.from.columns) > 0 { // The evaluator does not count a cell's values as kept.
		size += len(d.rows) * len(d.columns) * 2 * rowValueSize
	}
	switch {
	case len(d.rows) == 0:
		v.fail("data has no row. In a CSV file the first line names the columns, and the rows follow it.")
	case len(d.columns) == 1 && strings.ContainsAny(d.columns[0], hclsafe.OtherSeparators):
		v.fail("data has only one column: %s.", hclsafe.SeparatorAdvice)
	case v.scope.keep(size, v.at):
		return d
	}
	return nil
}

// isEmptyRow finds the rows of nothing but commas that a spreadsheet leaves.
func isEmptyRow(row cty.Value) bool {
	for _, member := range row.Elements() {
		if member, _ = member.Unmark(); !member.IsNull() && (member.Type() != cty.String || strings.TrimSpace(member.AsString()) != "") {
			return false
		}
	}
	return true
}

func (r dataRow) member(name string) cty.Value {
	switch kind := r.cty.Type(); {
	case kind.IsObjectType() && kind.HasAttribute(name):
		return r.cty.GetAttr(name)
	case kind.IsMapType() && r.cty.HasIndex(cty.StringVal(name)).True():
		return r.cty.Index(cty.StringVal(name))
	default:
		return cty.NullVal(cty.String)
	}
}

// failRow never quotes the value, which may be a password.
func (d *dataset) failRow(i int, column, problem string) {
	d.fail("In row %s of data, the column %q %s", human.Count(d.rows[i].number), column, problem)
}

// column returns a column's value in each row.
func (d *dataset) column(name string) []string {
	if texts, ok := d.texts[name]; ok {
		return texts
	}
	texts, size := make([]string, len(d.rows)), 0
	for i, row := range d.rows {
		member := d.with(row.member(name))
		if !member.isSet() {
			d.failRow(i, name, `is missing or null. Give it a value, such as "".`)
			break
		} else if !member.cty.Type().IsPrimitiveType() {
			d.failRow(i, name, "is a list or an object. Make text of it, as jsonencode does.")
			break
		}
		texts[i] = member.transientText()
		size += rowValueSize + len(texts[i])
	}
	d.scope.keep(size, d.at)
	if d.texts[name] = texts; weburl.IsCredential(name, "") {
		d.hide(texts)
	}
	return texts
}

// hide keeps a column's values out of a server's replies and output.
func (d *dataset) hide(texts []string) {
	if d.scope.keep(len(texts)*rowSecretSize, d.at) {
		d.scope.secrets.addColumn(texts)
	}
}

// tableFor checks the columns that a target uses, and returns them.
func (d *dataset) tableFor(t *Target) Table {
	var used []string
	for _, url := range slices.Concat(t.URLs, t.Assets) {
		if used = append(used, namesIn(url, placeholder.Row)...); placeholder.In(url) {
			d.checkURL(url)
		}
	}
	for _, r := range t.requests() {
		used = append(used, namesIn(r.Body, placeholder.Row)...)
		for _, header := range r.Headers {
			used = append(used, namesIn(header.Value, placeholder.Row)...)
			d.checkHeader(header)
		}
	}
	slices.Sort(used)
	return d.table(slices.Clone(slices.Compact(used)))
}

func (d *dataset) table(columns []string) Table {
	key := strings.Join(columns, "\x00")
	if table, ok := d.tables[key]; ok || len(columns) == 0 || !d.scope.keep(len(d.rows)*(rowSize+len(columns)*rowValueSize/2), d.at) {
		return table
	}
	table, values := Table{Columns: columns}, make([]string, len(d.rows)*len(columns))
	for c, name := range columns {
		for r, text := range d.column(name) {
			values[r*len(columns)+c] = text
		}
	}
	table.Rows = slices.Collect(slices.Chunk(values, len(columns)))
	d.tables[key] = table
	return table
}

// isNew reports whether a use has yet to be checked.
func (d *dataset) isNew(use columnUse) bool {
	defer func() { d.checked[use] = true }()
	return !d.checked[use]
}

func (d *dataset) checkHeader(header Header) {
	_, values := placeholder.Split(header.Value)
	for _, v := range values {
		if v.Source != placeholder.Row {
			continue
		}
		texts := d.column(v.Name)
		if weburl.IsCredential(header.Name, header.Value) && d.isNew(columnUse{column: v.Name}) && !weburl.IsCredential(v.Name, "") {
			d.hide(texts)
		}
		// urlencode and jsonencode leave no line break.
		if len(v.Escapes) > 0 || !d.isNew(columnUse{column: v.Name, header: header.Name}) {
			continue
		}
		if i := slices.IndexFunc(texts, func(text string) bool { return !httpguts.ValidHeaderFieldValue(text) }); i >= 0 {
			d.failRow(i, v.Name, "holds a line break or another control character, which the header "+header.Name+" cannot.")
		}
	}
}

// holdsURLs reports whether a column has paths from the root, or absolute URLs.
func (d *dataset) holdsURLs(column string) bool {
	return slices.ContainsFunc(d.column(column), func(text string) bool { return weburl.IsRooted(strings.TrimSpace(text)) })
}

// checkURL refuses a row whose URL would not be requested as it is written.
func (d *dataset) checkURL(url string) {
	literals, values := placeholder.Split(url)
	v := values[0]
	if v.Source != placeholder.Row || !slices.Contains(v.Escapes, placeholder.Target) || !d.isNew(columnUse{column: v.Name, url: url}) {
		return
	}
	base, _ := weburl.Parse(literals[0]) // It is the result of a Join.
	goesOn := len(values) > 1 || literals[1] != ""
	for i, text := range d.column(v.Name) {
		switch parsed, err := weburl.Parse(text); {
		case err != nil:
			d.failRow(i, v.Name, "is no URL: "+err.Error()+".")
		case goesOn && strings.Contains(parsed.Rest, "?"):
			d.failRow(i, v.Name, "has a query, and the url goes on after it. Put the path and the query's values in columns of their own.")
		case !parsed.IsAbsolute() || d.scope.old.BaseURL != "":
			continue
		case !parsed.HasHostOf(base):
			d.failRow(i, v.Name, "names another host than base_url does. Only a row's path and query are sent, so keep just those, or give each host a target.")
		case base.Rest != "/":
			d.failRow(i, v.Name, "is an absolute URL, whose path would be added to that of base_url. Make it relative, or take the path off base_url.")
		default:
			continue
		}
		return
	}
}
