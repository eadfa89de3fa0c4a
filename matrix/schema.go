package matrix

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/human"
)

// namespace is a set of the kinds of name that an expression may use.
type namespace int

const (
	variableNames namespace = 1 << iota
	cellNames
	resultNames
	serverNames
	portName
	otherServers
	requestNames

	constant    namespace = 0
	perFile               = variableNames
	perCell               = perFile | cellNames
	perResult             = perCell | resultNames
	perInstance           = perCell | portName
	perRequest            = perInstance | requestNames
	perServer             = perInstance | serverNames | otherServers
)

// schema says what a block may hold.
type schema struct {
	title      string
	labelled   bool
	repeatable bool
	// attributes is nil if any name will do.
	attributes map[string]namespace
	required   []string
	blocks     map[string]*schema
}

var dimensionNames = []string{"requests", "duration", "concurrency", "streams", "keepalive", "protocol", "rate", "think"}

func attributes(groups map[namespace]string) map[string]namespace {
	all := map[string]namespace{}
	for allowed, names := range groups {
		for name := range strings.FieldsSeq(names) {
			all[name] = allowed
		}
	}
	return all
}

var fileSchema = &schema{
	title:      "the file's top level",
	attributes: attributes(map[namespace]string{perInstance: "base_url"}),
	blocks: map[string]*schema{
		"variable": {title: "a variable block", labelled: true, attributes: attributes(map[namespace]string{constant: "default description sensitive"})},
		"locals":   {title: "a locals block", repeatable: true},
		"target":   targetSchema,
		"matrix":   matrixSchema,
		"server":   serverSchema,
	},
}

// These are the attributes that a request or a step inherits from its target.
const sentAttributes, otherRequestAttributes = "url headers body", "size method expect_status expect_body"

var targetSchema = &schema{
	title: "a target block", labelled: true,
	attributes: attributes(map[namespace]string{
		perRequest: sentAttributes + " urls assets", perInstance: "connect_to proxy", perCell: otherRequestAttributes + " data cookies follow_redirects source_addresses",
	}),
	blocks: map[string]*schema{
		"request": {title: "a request block", labelled: true, attributes: attributes(map[namespace]string{perRequest: sentAttributes, perCell: otherRequestAttributes + " weight"})},
		"step": {
			title: "a step block", labelled: true, attributes: attributes(map[namespace]string{perRequest: sentAttributes, perCell: otherRequestAttributes + " once"}),
			blocks: map[string]*schema{"capture": {title: "a capture block", labelled: true, attributes: attributes(map[namespace]string{perCell: "json header regex"})}},
		},
		"replay": {title: "a replay block", required: []string{"file"}, attributes: attributes(map[namespace]string{perCell: "file speed methods"})},
		"tls":    {title: "a tls block", attributes: attributes(map[namespace]string{perCell: "ca_file insecure server_name cert_file key_file resume version ciphers groups"})},
	},
}

var serverSchema = &schema{
	title: "a server block", labelled: true,
	attributes: attributes(map[namespace]string{perServer: "command env start stop files ready ready_timeout pid_file status_url error_log ssh"}),
}

var matrixSchema = &schema{
	title: "a matrix block", labelled: true,
	attributes: attributes(map[namespace]string{
		perFile: strings.Join(dimensionNames, " ") + " targets compare budget before after",
		perCell: "exclude repeats slice warmup cooldown timeout deadline max_error_pct connections_per_user seed on_limit server before_cell after_cell interval ramp arrivals",
	}),
	blocks: map[string]*schema{
		"load":   {title: "a load block", repeatable: true, attributes: attributes(map[namespace]string{perFile: strings.Join(dimensionNames, " ")})},
		"axis":   {title: "an axis block", labelled: true, required: []string{"values"}, attributes: attributes(map[namespace]string{perFile: "values"})},
		"settle": {title: "a settle block", attributes: attributes(map[namespace]string{perCell: "time_wait_below cpu_below timeout"})},
		"check":  {title: "a check block", labelled: true, required: []string{"condition"}, attributes: attributes(map[namespace]string{perResult: "condition when message"})},
		"tune":   {title: "a tune block", attributes: attributes(map[namespace]string{perResult: "maximize minimize require"})},
		"search": {title: "a search block", labelled: true, required: []string{"from", "to", "goal"}, attributes: attributes(map[namespace]string{perCell: "from to", perResult: "goal"})},
	},
}

// validIn returns the titles of the blocks that may hold a name.
func (s *schema) validIn(name string) []string {
	var titles []string
	if _, ok := s.attributes[name]; ok || s.blocks[name] != nil {
		titles = append(titles, s.title)
	}
	for _, kind := range slices.Sorted(maps.Keys(s.blocks)) {
		titles = append(titles, s.blocks[kind].validIn(name)...)
	}
	return titles
}

// block is a block that fits its schema. Nothing in it is evaluated yet.
type block struct {
	label      string
	at         hcl.Range
	attributes map[string]*expression
	// ordered has the attributes in the order of the file.
	ordered  []*expression
	children map[string][]*block
}

func (b *block) child(kind string) *block {
	if len(b.children[kind]) == 0 {
		return nil
	}
	return b.children[kind][0]
}

func (b *block) labels(kind string) []string {
	labels := make([]string, len(b.children[kind]))
	for i, child := range b.children[kind] {
		labels[i] = child.label
	}
	return labels
}

// expressions returns those of the block and of the blocks in it.
func (b *block) expressions() []*expression {
	if b == nil {
		return nil
	}
	all := slices.Clone(b.ordered)
	for _, kind := range slices.Sorted(maps.Keys(b.children)) {
		for _, child := range b.children[kind] {
			all = append(all, child.expressions()...)
		}
	}
	return all
}

func inFileOrder(attributes hclsyntax.Attributes) []*hclsyntax.Attribute {
	return slices.SortedFunc(maps.Values(attributes), func(a, b *hclsyntax.Attribute) int {
		return cmp.Compare(a.SrcRange.Start.Byte, b.SrcRange.Start.Byte)
	})
}

func (d *decoder) readBody(body *hclsyntax.Body, s *schema) *block {
	b := &block{attributes: map[string]*expression{}, children: map[string][]*block{}}
	for _, attribute := range inFileOrder(body.Attributes) {
		allowed, known := s.attributes[attribute.Name]
		if s.attributes == nil {
			allowed, known = perResult|perServer|perRequest, true
		}
		if !known {
			d.failUnknown("attribute", attribute.Name, attribute.NameRange, s)
			continue
		}
		b.attributes[attribute.Name] = d.compile(attribute.Name, attribute.Expr, allowed)
		b.ordered = append(b.ordered, b.attributes[attribute.Name])
	}
	declared := map[[2]string]*block{}
	for _, syntax := range body.Blocks {
		child := d.readBlock(syntax, s)
		if child == nil {
			continue
		}
		key := [2]string{syntax.Type, child.label}
		if first := declared[key]; first != nil && !s.blocks[syntax.Type].repeatable {
			d.fail(child.at, "Duplicate block", "The same %s block is on line %d. Remove or rename one of the two.", syntax.Type, first.at.Start.Line)
		}
		declared[key] = child
		b.children[syntax.Type] = append(b.children[syntax.Type], child)
	}
	return b
}

func (d *decoder) readBlock(syntax *hclsyntax.Block, parent *schema) *block {
	s, at := parent.blocks[syntax.Type], syntax.DefRange()
	switch {
	case s == nil:
		d.failUnknown("block", syntax.Type, syntax.TypeRange, parent)
		return nil
	case s.labelled && len(syntax.Labels) != 1:
		d.fail(at, "Wrong block header", `This block takes one name: %s "NAME" { ... }`, syntax.Type)
		return nil
	case !s.labelled && len(syntax.Labels) > 0:
		d.fail(at, "Wrong block header", "This block takes no name: %s { ... }", syntax.Type)
		return nil
	}
	before := len(d.problems.diags)
	b := d.readBody(syntax.Body, s)
	b.at = at
	if s.labelled {
		b.label = syntax.Labels[0]
		d.checkLabel(syntax.Type, b)
	}
	for _, name := range s.required {
		// After another mistake in the block, it is most likely there, but misspelt.
		if b.attributes[name] == nil && len(d.problems.diags) == before {
			d.fail(at, "Missing "+name, "This block needs the attribute %s.", name)
		}
	}
	return b
}

func (d *decoder) checkLabel(kind string, b *block) {
	switch {
	case !isPlainText(b.label):
		d.fail(b.at, "Invalid name", "A name has 1 to 1,000 characters, with no control code and no space at either end.")
	case (kind == "variable" || kind == "axis" || kind == "capture") && !hclsyntax.ValidIdentifier(b.label):
		d.fail(b.at, "Invalid name", "Expressions use this name, so it starts with a letter and has only letters, digits, _ and -.")
	case kind == "matrix" && b.label == "*":
		d.fail(b.at, "Invalid name", `In a diff, "*" stands for the whole table. Choose another name.`)
	}
}

// isPlainText reports whether text comes back from a table cell as it went in.
func isPlainText(text string) bool {
	return text != "" && len(text) <= 1000 && text == strings.TrimSpace(human.OneLine(text)) && text == hclsafe.Bytes(text)
}

func (d *decoder) failUnknown(what, name string, at hcl.Range, s *schema) {
	_, isAttribute := s.attributes[name]
	switch places := fileSchema.validIn(name); {
	case isAttribute:
		d.fail(at, "Not a block", "%s is an attribute. Write it with an equals sign: %s = ...", name, name)
	case s.blocks[name] != nil:
		d.fail(at, "Not an attribute", "%s is a block. Write it without an equals sign: %s { ... }", name, name)
	case len(places) > 0 && len(places) < 4:
		d.fail(at, "Misplaced "+what, "%s belongs in %s, not in %s.", name, strings.Join(places, " or "), s.title)
	default:
		names := slices.Concat(slices.Sorted(maps.Keys(s.attributes)), slices.Sorted(maps.Keys(s.blocks)))
		d.fail(at, "Unknown "+what, "There is no %q in %s.%s", name, s.title, hclsafe.Suggest(name, names))
	}
}

// names lists the attributes of this block and of all blocks in it.
func (s *schema) names() []string {
	names := slices.Sorted(maps.Keys(s.attributes))
	for _, kind := range slices.Sorted(maps.Keys(s.blocks)) {
		names = append(names, s.blocks[kind].names()...)
	}
	return names
}
