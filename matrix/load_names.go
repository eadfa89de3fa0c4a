package matrix

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"benchmatrix/internal/hclsafe"
)

const (
	serverDirName = "server.dir"
	maxLocalChain = 200
)

var roots = map[string]sight{
	"var": seesVariables, "local": seesVariables, "cell": seesCell, "axis": seesCell, "result": seesResult, "server": seesServer,
}

// expression is one attribute's value, not yet evaluated.
type expression struct {
	name     string
	syntax   hclsyntax.Expression
	compiled hcl.Expression
	sees     sight
	// references are the names that it mentions itself.
	references []reference
	// columns are the cell.*, axis.*, result.* and server.* on which it depends,
	// also through locals. With none, it has one value for the whole file.
	columns []string

	bound bool
	// chain is the length of the longest chain of locals behind it.
	chain int
	// secret says that its value, or a part, goes where nothing is printed.
	secret bool
	// values holds the one value of an expression without columns, for each mode.
	values [2]cty.Value
}

// reference is a name such as var.levels.
type reference struct {
	root, name string
	at         hcl.Range
}

func (r reference) String() string { return r.root + "." + r.name }

func (l *loader) compile(name string, syntax hclsyntax.Expression, sees sight) *expression {
	e := &expression{name: name, syntax: syntax, sees: sees}
	for _, traversal := range syntax.Variables() {
		r := reference{root: traversal.RootName(), at: traversal.SourceRange()}
		if len(traversal) > 1 {
			switch step := traversal[1].(type) {
			case hcl.TraverseAttr:
				r.name = step.Name
			case hcl.TraverseIndex:
				if step.Key.Type() == cty.String {
					r.name = step.Key.AsString()
				}
			}
		}
		e.references = append(e.references, r)
	}
	var diags hcl.Diagnostics
	e.compiled, diags = l.evaluator.Compile(syntax)
	l.add(diags)
	return e
}

// bindNames checks every name in every expression, evaluated or not.
func (l *loader) bindNames(*Plan) {
	l.declareNames()
	all := l.file.expressions()
	for _, e := range all {
		l.resolveReferences(e)
	}
	for _, e := range all {
		if !l.failed() {
			l.bind(e, nil)
		}
	}
	l.traceSecrets()
	if l.failed() {
		return
	}
	if l.options.BaseURL == "" {
		l.baseURL = l.file.attributes["base_url"]
	}
	l.targets, l.servers = map[string]*targetBlock{}, map[string]*serverBlock{}
	for _, b := range l.file.children["target"] {
		l.targets[b.label] = l.newTargetBlock(b)
	}
	for _, b := range l.file.children["server"] {
		l.servers[b.label] = &serverBlock{b, newMemo[*Server](l, b.expressions()...)}
	}
}

func (l *loader) declareNames() {
	l.variables, l.locals, l.columns = map[string]*variable{}, map[string]*expression{}, map[string]Column{}
	for _, b := range l.file.children["variable"] {
		l.variables[b.label] = &variable{block: b}
	}
	for _, b := range l.file.children["locals"] {
		for _, local := range b.ordered {
			if first := l.locals[local.name]; first != nil {
				l.fail(local.syntax.Range(), "Duplicate local", "local.%s is already set on line %d.", local.name, first.syntax.Range().Start.Line)
			}
			l.locals[local.name] = local
		}
	}
	for _, b := range l.file.children["matrix"] {
		for _, name := range b.labels("axis") {
			if _, seen := l.columns[axisPrefix+name]; !seen {
				l.axes = append(l.axes, name)
				l.columns[axisPrefix+name] = axisColumn(name)
			}
		}
	}
	for _, column := range identityColumns {
		l.columns["cell."+column.Name] = column
	}
	for _, column := range outcomeColumns {
		l.columns["result."+column.Name] = column
	}
}

func (l *loader) namesUnder(root string) []string {
	switch root {
	case "var":
		return l.file.labels("variable")
	case "local":
		return slices.Sorted(maps.Keys(l.locals))
	case "axis":
		return l.axes
	case "cell":
		return columnNames(identityColumns)
	case "result":
		return columnNames(outcomeColumns)
	default:
		return []string{"dir"}
	}
}

func columnNames(columns []Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}

func (l *loader) exists(r reference) bool {
	switch r.root {
	case "var":
		return l.variables[r.name] != nil
	case "local":
		return l.locals[r.name] != nil
	default:
		_, ok := l.columns[r.String()]
		return ok || r.String() == serverDirName
	}
}

// resolveReferences keeps the sound ones, and turns a bare root into all its names.
func (l *loader) resolveReferences(e *expression) {
	var resolved []reference
	for _, r := range e.references {
		switch _, known := roots[r.root]; {
		case l.problems.full() || !l.spend(64, r.at):
		case !known:
			l.failUnknownRoot(r)
		case e.sees&roots[r.root] == 0:
			l.failUnseen(e, r.root, r.at)
		case r.name == "":
			for _, name := range l.namesUnder(r.root) {
				resolved = append(resolved, reference{r.root, name, r.at})
			}
			l.spend(128*len(resolved), r.at)
		case l.exists(r):
			resolved = append(resolved, r)
		default:
			l.fail(r.at, "Unknown name", "There is no %s.%s", r.String(), hclsafe.Suggest(r.name, l.namesUnder(r.root)))
		}
	}
	e.references = resolved
}

func (l *loader) failUnknownRoot(r reference) {
	all := slices.Sorted(maps.Keys(roots))
	if r.name != "" {
		l.fail(r.at, "Unknown name", "Text needs quotes, and no name starts like this one.%s", hclsafe.Suggest(r.root, all))
		return
	}
	hint := "Text needs quotes, and a name starts with one of " + strings.Join(all, ", ") + "."
	for _, root := range all {
		if candidate := (reference{root: root, name: r.root}); l.exists(candidate) {
			hint = `Did you mean "` + candidate.String() + `"?`
		}
	}
	if lower := strings.ToLower(r.root); lower == "true" || lower == "false" || lower == "null" {
		hint = "Did you mean " + lower + ", in small letters?"
	}
	l.fail(r.at, "Unknown name", "%s", hint)
}

func (l *loader) failUnseen(e *expression, root string, at hcl.Range) {
	reason := map[sight]string{
		seesCell:   "it is evaluated before there are cells. To vary it by cell, use load blocks or exclude",
		seesResult: "only a check and a search's goal see results",
		seesServer: "only a server block sees server.dir",
	}[roots[root]]
	if e.sees == constant {
		reason = "it must stand on its own. Compute values in a locals block"
	}
	l.fail(at, "Name out of reach", "%s cannot use %s.*: %s.", e.name, root, reason)
}

// bind follows e's locals, to find cycles and the columns on which it depends.
func (l *loader) bind(e *expression, path []*expression) {
	if e.bound || l.failed() {
		return
	}
	if start := slices.Index(path, e); start >= 0 {
		var names []string
		for _, step := range slices.Concat(path[start:], []*expression{e}) {
			names = append(names, "local."+step.name)
		}
		l.fail(e.syntax.Range(), "Reference cycle", "%s. A local cannot depend on itself.", strings.Join(names, " uses "))
		return
	}
	columns := map[string]bool{}
	for _, r := range e.references {
		if r.root == "local" && len(path) <= maxLocalChain {
			local := l.locals[r.name]
			l.bind(local, append(path, e))
			l.inherit(e, local, r.at, columns)
		} else if roots[r.root] != seesVariables {
			columns[r.String()] = true
		}
	}
	if max(e.chain, len(path)) > maxLocalChain {
		l.fail(e.syntax.Range(), "Nested too deep", "The limit is %d locals that use one another.", maxLocalChain)
	}
	e.columns, e.bound = slices.Sorted(maps.Keys(columns)), true
}

func (l *loader) inherit(e, local *expression, at hcl.Range, columns map[string]bool) {
	if !l.spend(64*len(local.columns), at) {
		return
	}
	e.chain = max(e.chain, local.chain+1)
	for _, column := range local.columns {
		if root, _, _ := strings.Cut(column, "."); e.sees&roots[root] == 0 {
			l.failUnseen(e, root, at)
		}
		columns[column] = true
	}
}
