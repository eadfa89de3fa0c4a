package matrix

import (
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"benchmatrix/internal/hclsafe"
)

// scope gives the names in expressions their values for one cell.
type scope struct {
	*decoder
	// row is nil for what does not depend on a cell.
	row   *Row
	rules *rules
	// data is that of the target being read, if it has any.
	data *dataset
	// localValues holds the locals that depend on the row.
	localValues map[localKey]cty.Value
}

type localKey struct {
	local *expression
	mode  hclsafe.Mode
}

func (d *decoder) newScope(r *rules) *scope { return &scope{decoder: d, rules: r} }

// forRow returns the scope of a cell. The values of the cell before it are then out of use.
func (s *scope) forRow(row *Row) *scope {
	s.evaluator.Release()
	return &scope{decoder: s.decoder, rules: s.rules, row: row}
}

// evaluate records any error, and then returns null.
func (s *scope) evaluate(e *expression, mode hclsafe.Mode) cty.Value {
	result, diags := s.try(e, mode)
	if diags.HasErrors() {
		s.addForCell(e, diags)
		return cty.NullVal(cty.DynamicPseudoType)
	}
	return result
}

func (s *scope) try(e *expression, mode hclsafe.Mode) (cty.Value, hcl.Diagnostics) {
	if e.values[mode].Type() != cty.NilType {
		return e.values[mode], nil
	}
	variables, diags := s.context(e, mode)
	if diags.HasErrors() {
		return cty.DynamicVal, diags
	}
	evaluate := s.evaluator.Evaluate
	if len(e.columns) == 0 {
		evaluate = s.evaluator.EvaluateAndKeep
	}
	result, diags := evaluate(e.compiled, variables, mode)
	s.noteEnvValues(e.flow)
	if diags.HasErrors() {
		return cty.DynamicVal, withoutValues(diags, e.isSecret() || cty.ObjectVal(variables).ContainsMarked())
	}
	if len(e.columns) == 0 {
		e.values[mode] = result
	}
	return result, nil
}

// context returns the values of the names that e mentions. Leaving out the others keeps a cell cheap.
func (s *scope) context(e *expression, mode hclsafe.Mode) (map[string]cty.Value, hcl.Diagnostics) {
	if len(e.references) == 0 {
		return nil, nil
	}
	members := map[string]map[string]cty.Value{}
	for _, r := range e.references {
		if members[r.root] == nil {
			members[r.root] = map[string]cty.Value{}
		}
		switch r.root {
		case "var":
			members[r.root][r.name] = s.variables[r.name].value
		case "local":
			local, diags := s.local(s.locals[r.name], mode)
			if diags.HasErrors() {
				return nil, diags
			}
			members[r.root][r.name] = local
		default:
			if diags := s.checkRowReference(r); diags.HasErrors() {
				return nil, diags
			}
			if member, ok := s.column(r.String()); ok {
				members[r.root][r.name] = member
			}
		}
	}
	variables := make(map[string]cty.Value, len(members))
	for root, values := range members {
		variables[root] = cty.ObjectVal(values)
	}
	return variables, nil
}

func (s *scope) local(local *expression, mode hclsafe.Mode) (cty.Value, hcl.Diagnostics) {
	key := localKey{local, mode}
	if known, ok := s.localValues[key]; ok {
		return known, nil
	}
	result, diags := s.try(local, mode)
	if len(local.columns) > 0 && !diags.HasErrors() {
		if s.localValues == nil {
			s.localValues = map[localKey]cty.Value{}
		}
		s.localValues[key] = result
	}
	return result, diags
}

// column returns the row's value in a column: null if the cell does not set it,
// and unknown if it is not measured. It reports false for an axis of another matrix.
func (s *scope) column(name string) (cty.Value, bool) {
	switch name {
	case serverDirName:
		return cty.StringVal(serverDirPlaceholder), true
	case serverPortName:
		return hclsafe.Port, true
	}
	if namespaceOf(name) == requestNames {
		return s.requestValue(name)
	}
	if server, ok := strings.CutPrefix(name, serversPrefix); ok {
		return serverValue(server), true
	}
	column := s.columns[name]
	text := column.Text(s.row)
	switch column.Kind {
	case KindAxis:
		axisValue, ok := s.rules.axisValues[AxisValue{Name: strings.TrimPrefix(name, axisPrefix), Value: text}]
		return axisValue, ok
	case KindBool:
		if text == "" {
			return cty.UnknownVal(cty.Bool), true
		}
		return cty.BoolVal(text == "true"), true
	case KindText:
		if !column.IsIdentity() && s.row.Status == StatusPending {
			return cty.UnknownVal(cty.String), true
		}
		return cty.StringVal(text), true
	case KindNumbers:
		var numbers []cty.Value
		for word := range strings.FieldsSeq(text) {
			numbers = append(numbers, numberValue(word))
		}
		if len(numbers) == 0 {
			return cty.UnknownVal(cty.List(cty.Number)), true
		}
		return cty.ListVal(numbers), true
	default:
		if text == "" && column.IsIdentity() {
			return s.unsetColumn(column), true
		}
		return numberValue(text), true
	}
}

func (s *scope) unsetColumn(column Column) cty.Value {
	if s.row.Status != "" && s.rules.search != nil && s.rules.search.label == column.Name {
		return cty.UnknownVal(cty.Number)
	}
	return cty.NullVal(cty.Number)
}

// numberValue reads the decimal text, because the float 0.1 is more than HCL's 0.1.
func numberValue(text string) cty.Value {
	if integer, err := strconv.ParseInt(text, 10, 64); err == nil {
		return cty.NumberIntVal(integer)
	}
	if number, err := cty.ParseNumberVal(text); err == nil && !number.AsBigFloat().IsInf() {
		return number
	}
	return cty.UnknownVal(cty.Number)
}

// addForCell says in which cell an error arose, and names the likely reason.
func (s *scope) addForCell(e *expression, diags hcl.Diagnostics) {
	notes := []string{s.cellNote(e)}
	for _, name := range e.columns {
		switch known, ok := s.column(name); {
		case namespaceOf(name) == requestNames:
		case !ok:
			notes = append(notes, "Its matrix has no "+name+".")
		case known.IsNull():
			notes = append(notes, "It does not set "+name+", which is therefore null.")
		}
	}
	for _, diag := range diags {
		noted := *diag
		noted.Detail += strings.Join(notes, " ")
		s.add(hcl.Diagnostics{&noted})
	}
}

func (s *scope) cellNote(e *expression) string {
	if s.row == nil || e == nil || len(e.columns) == 0 {
		return ""
	}
	return "\nThe cell is " + strconv.Quote(s.row.String()) + " of matrix " + strconv.Quote(s.row.Matrix) + "."
}

// memo keeps one result for all the cells that a set of expressions cannot tell apart.
type memo[T any] struct {
	columns []Column
	results map[string]T
}

func newMemo[T any](d *decoder, expressions ...*expression) memo[T] {
	var names []string
	for _, e := range expressions {
		if e != nil {
			names = append(names, e.columns...)
		}
	}
	slices.Sort(names)
	m := memo[T]{results: map[string]T{}}
	for _, name := range slices.Compact(names) {
		if column := d.columns[name]; column.IsIdentity() {
			m.columns = append(m.columns, column)
		}
	}
	return m
}

func (m memo[T]) get(s *scope, build func() T) T {
	var key strings.Builder
	for _, column := range m.columns {
		if column.Kind == KindAxis {
			key.WriteString(s.row.Matrix + "\x00") // The same text may be a number in one matrix, and text in another.
		}
		key.WriteString(column.Text(s.row))
		key.WriteByte(0)
	}
	result, ok := m.results[key.String()]
	if !ok {
		result = build()
		m.results[key.String()] = result
		s.keep(32+key.Len(), s.file.at)
	}
	return result
}
