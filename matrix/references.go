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
	serverDirName  = "server.dir"
	serverPortName = "server.port"
	maxLocalChain  = 200
	referenceSize  = 128
)

var roots = map[string]namespace{
	"var": variableNames, "local": variableNames, "cell": cellNames, "axis": cellNames, "result": resultNames, "server": serverNames,
	"servers": otherServers, "each": requestNames, "captured": requestNames,
}

// namespaceOf returns the kind of a name such as var.levels.
func namespaceOf(name string) namespace {
	if name == serverPortName {
		return portName
	}
	root, _, _ := strings.Cut(name, ".")
	return roots[root]
}

// expression is one attribute's value, not yet evaluated.
type expression struct {
	name     string
	syntax   hclsyntax.Expression
	compiled hcl.Expression
	allowed  namespace
	// references are the names that it mentions itself.
	references []reference
	// columns are the cell.*, axis.*, result.*, server.*, each.* and captured.* on which it depends,
	// also through locals. With none, it has one value for the whole file.
	columns []string

	bound bool
	// chain is the length of the longest chain of locals behind it.
	chain int
	// flow says where its value, or a part of it, is sent.
	flow flow
	// sensitive says that it is the default of a sensitive variable.
	sensitive bool
	// values holds the one value of an expression without columns, for each mode.
	values [2]cty.Value
}

// reference is a name such as var.levels.
type reference struct {
	root, name string
	at         hcl.Range
	// inPublicHeader says that it stands in the value of a key such as Host.
	inPublicHeader bool
	// member is what follows servers.NAME or each.row.
	member string
	// implied says that only the root is written.
	implied bool
}

func (r reference) String() string { return r.root + "." + r.name }

func (d *decoder) compile(name string, syntax hclsyntax.Expression, allowed namespace) *expression {
	e := &expression{name: name, syntax: syntax, allowed: allowed}
	public := inPublicHeaders(syntax)
	for _, traversal := range syntax.Variables() {
		r := reference{root: traversal.RootName(), at: traversal.SourceRange(), inPublicHeader: public[traversal.SourceRange()]}
		if r.name = stepName(traversal, 1); r.root == "servers" || r.String() == eachRowName {
			r.member = stepName(traversal, 2)
		}
		e.references = append(e.references, r)
	}
	var diags hcl.Diagnostics
	e.compiled, diags = d.evaluator.Compile(syntax)
	d.add(diags)
	return e
}

// stepName returns the name at a place in a traversal, or "".
func stepName(traversal hcl.Traversal, at int) string {
	if at < len(traversal) {
		switch step := traversal[at].(type) {
		case hcl.TraverseAttr:
			return step.Name
		case hcl.TraverseIndex:
			if step.Key.Type() == cty.String {
				return step.Key.AsString()
			}
		}
	}
	return ""
}

// bindNames checks every name in every expression, evaluated or not.
func (d *decoder) bindNames(*Plan) {
	d.declareNames()
	all := d.file.expressions()
	for _, e := range all {
		d.resolveReferences(e)
	}
	for _, e := range all {
		if !d.failed() {
			d.bind(e, nil)
		}
	}
	d.traceSecrets()
	if d.failed() {
		return
	}
	if d.options.BaseURL == "" {
		d.baseURL = d.file.attributes["base_url"]
	}
	d.targets = map[string]*targetBlock{}
	for _, b := range d.file.children["target"] {
		d.targets[b.label] = d.newTargetBlock(b)
	}
	for _, b := range d.file.children["server"] {
		d.servers[b.label].memo = newMemo[*Server](d, b.expressions()...)
	}
}

func (d *decoder) declareNames() {
	d.variables, d.locals, d.columns = map[string]*variable{}, map[string]*expression{}, map[string]Column{}
	for _, b := range d.file.children["variable"] {
		d.variables[b.label] = &variable{block: b}
	}
	d.captures, d.baseOrigins = d.captureNames(), originSet{}
	d.servers = map[string]*serverBlock{}
	for _, b := range d.file.children["server"] {
		d.servers[b.label] = &serverBlock{block: b}
	}
	for _, b := range d.file.children["locals"] {
		for _, local := range b.ordered {
			if first := d.locals[local.name]; first != nil {
				d.fail(local.syntax.Range(), "Duplicate local", "local.%s is already set on line %d.", local.name, first.syntax.Range().Start.Line)
			}
			d.locals[local.name] = local
		}
	}
	for _, b := range d.file.children["matrix"] {
		for _, axis := range b.children["axis"] {
			name := axis.label
			if d.paired && name == SideAxis {
				d.fail(axis.at, "Invalid name", "--against adds the axis %q. Give this one another name.", SideAxis)
			}
			if _, seen := d.columns[axisPrefix+name]; !seen {
				d.axes = append(d.axes, name)
				d.columns[axisPrefix+name] = axisColumn(name)
			}
		}
	}
	for _, column := range IdentityColumns([]string{StreamsAxis}) {
		d.columns["cell."+column.Name] = column
	}
	for _, column := range outcomeColumns {
		d.columns["result."+column.Name] = column
	}
}

func (d *decoder) namesUnder(root string) []string {
	switch root {
	case "var":
		return d.file.labels("variable")
	case "local":
		return slices.Sorted(maps.Keys(d.locals))
	case "axis":
		return d.axes
	case "servers":
		return d.file.labels("server")
	case "each":
		return eachNames
	case "captured":
		return d.captures
	case "cell":
		return columnNames(IdentityColumns([]string{StreamsAxis}))
	case "result":
		return columnNames(outcomeColumns)
	default:
		return []string{"dir", "port"}
	}
}

func (d *decoder) exists(r reference) bool {
	switch r.root {
	case "var":
		return d.variables[r.name] != nil
	case "local":
		return d.locals[r.name] != nil
	case "servers":
		return d.servers[r.name] != nil
	case "each", "captured":
		_, found := slices.BinarySearch(d.namesUnder(r.root), r.name)
		return found
	default:
		_, ok := d.columns[r.String()]
		return ok || r.String() == serverDirName || r.String() == serverPortName
	}
}

// resolveReferences drops unknown names with an error, and expands a bare root, such
// as var, into all of its names.
func (d *decoder) resolveReferences(e *expression) {
	var resolved []reference
	for _, r := range e.references {
		switch _, known := roots[r.root]; {
		case d.problems.full():
		case !known:
			d.failUnknownRoot(r)
		case r.root == "server" && r.name != "" && !d.exists(r):
			d.failUnknownName(r)
		case e.allowed&namespaceOf(r.String()) == 0:
			d.failOutOfScope(e, r.String(), r.at)
		case r.name == "":
			for _, name := range d.namesUnder(r.root) {
				resolved = append(resolved, reference{root: r.root, name: name, at: r.at, inPublicHeader: r.inPublicHeader, implied: true})
			}
			d.keep(referenceSize*len(d.namesUnder(r.root)), r.at)
		case r.root == "servers" && d.exists(r) && r.member != "" && !d.exists(reference{root: "server", name: r.member}):
			d.fail(r.at, "Unknown name", "There is no %s.%s.%s", r.String(), r.member, hclsafe.Suggest(r.member, d.namesUnder("server")))
		case d.exists(r):
			resolved = append(resolved, r)
		default:
			d.failUnknownName(r)
		}
	}
	e.references = resolved
	for _, r := range resolved {
		if r.root == "servers" {
			d.secrets.addServer(r.name)
		}
	}
}

func (d *decoder) failUnknownName(r reference) {
	if r.root == "captured" && len(d.captures) == 0 {
		d.fail(r.at, "Unknown name", "There is no %s. Add a capture block of that name to an earlier step.", r.String())
		return
	}
	d.fail(r.at, "Unknown name", "There is no %s.%s", r.String(), hclsafe.Suggest(r.name, d.namesUnder(r.root)))
}

func (d *decoder) failUnknownRoot(r reference) {
	all := slices.Sorted(maps.Keys(roots))
	if r.name != "" {
		d.fail(r.at, "Unknown name", "Text needs quotes, and no name starts like this one.%s", hclsafe.Suggest(r.root, all))
		return
	}
	hint := "Text needs quotes, and a name starts with one of " + strings.Join(all, ", ") + "."
	for _, root := range all {
		if candidate := (reference{root: root, name: r.root}); d.exists(candidate) {
			hint = `Did you mean "` + candidate.String() + `"?`
		}
	}
	if lower := strings.ToLower(r.root); lower == "true" || lower == "false" || lower == "null" {
		hint = "Did you mean " + lower + ", in small letters?"
	}
	d.fail(r.at, "Unknown name", "%s", hint)
}

func (d *decoder) failOutOfScope(e *expression, name string, at hcl.Range) {
	reason := map[namespace]string{
		cellNames:    "it is evaluated before there are cells. To vary it by cell, use load blocks or exclude",
		resultNames:  "only a check, a search's goal and a tune block see results",
		serverNames:  "only a server block sees server.dir",
		otherServers: "only a server block sees other servers. base_url and a target see the last one's port as server.port",
		portName:     "only a server block, base_url and a target's request see it",
		requestNames: "that differs in each request, so only url, urls, assets, body and the values of headers can hold it",
	}[namespaceOf(name)]
	if root, _, _ := strings.Cut(name, "."); root != "server" || name == "server." {
		name = root + ".*"
	}
	if e.allowed == constant {
		reason = "it must stand on its own. Compute values in a locals block"
	}
	d.fail(at, "Name out of scope", "%s cannot use %s: %s.", e.name, name, reason)
}

// bind follows e's locals, to find cycles and the columns on which it depends.
func (d *decoder) bind(e *expression, path []*expression) {
	if e.bound || d.failed() {
		return
	}
	if start := slices.Index(path, e); start >= 0 {
		var names []string
		for _, step := range slices.Concat(path[start:], []*expression{e}) {
			names = append(names, "local."+step.name)
		}
		d.fail(e.syntax.Range(), "Reference cycle", "%s. A local cannot depend on itself.", strings.Join(names, " uses "))
		return
	}
	columns := map[string]bool{}
	for _, r := range e.references {
		if r.root == "local" && len(path) <= maxLocalChain {
			local := d.locals[r.name]
			d.bind(local, append(path, e))
			d.inherit(e, local, r.at, columns)
		} else if roots[r.root] != variableNames {
			columns[r.String()] = true
		}
	}
	if max(e.chain, len(path)) > maxLocalChain {
		d.fail(e.syntax.Range(), "Nested too deep", "The limit is %d locals that use one another.", maxLocalChain)
	}
	e.columns, e.bound = slices.Sorted(maps.Keys(columns)), true
}

func (d *decoder) inherit(e, local *expression, at hcl.Range, columns map[string]bool) {
	if !d.keep(16*len(local.columns), at) {
		return
	}
	e.chain = max(e.chain, local.chain+1)
	for _, column := range local.columns {
		if e.allowed&namespaceOf(column) == 0 {
			d.failOutOfScope(e, column, at)
		}
		columns[column] = true
	}
}
