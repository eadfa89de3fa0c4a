package matrix

import (
	"crypto/sha256"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/human"
	"benchmatrix/internal/weburl"
)

// VariablePrefix starts the name of an environment variable that sets a variable of the file.
const VariablePrefix = "BENCHMATRIX_VAR_"

type variable struct {
	*block
	// defaultValue is null if there is no default.
	defaultValue cty.Value
	// value has no type until something sets it.
	value     cty.Value
	sensitive bool
	flow      flow
}

// isSecret reports whether the variable's value is left out of errors and of run.json.
func (v *variable) isSecret() bool { return v.sensitive || v.flow > intoRequest }

// setVariables applies the sources of values, weakest first.
func (d *decoder) setVariables(*Plan) {
	s := d.newScope(nil)
	for _, b := range d.file.children["variable"] {
		v := d.variables[b.label]
		v.sensitive = or(s.get(b, "sensitive"), false, value.boolean)
		if other := d.newVariables[b.label]; other != nil {
			v.sensitive, v.flow = v.sensitive || other.sensitive, max(v.flow, other.flow)
		}
		s.get(b, "description").optionalText()
		v.defaultValue = cty.NullVal(cty.DynamicPseudoType)
		if written := b.attributes["default"]; written != nil {
			written.sensitive = v.sensitive
			v.defaultValue = s.evaluate(written, hclsafe.Text)
			v.value = v.defaultValue
		}
	}
	d.problems.secretsKnown = !d.failed()
	d.applyEnvironment()
	for _, path := range d.options.VarFiles {
		d.applyVarFile(path)
	}
	for _, pair := range d.options.Vars {
		d.applyFlag("--var", pair)
	}
	for _, pair := range d.old.Vars {
		d.applyFlag(againstFlag, pair)
	}
	if !d.failed() {
		d.finishVariables()
	}
}

func (d *decoder) finishVariables() {
	for _, name := range d.file.labels("variable") {
		v := d.variables[name]
		if v.value.Type() == cty.NilType {
			d.fail(v.at, "Variable not set", "It has no default. Set it with --var %s=VALUE, in a --var-file, or as %s%s.", name, VariablePrefix, name)
			continue
		}
		if v.sensitive || v.flow >= intoHeaders {
			eachText(v.value, !v.sensitive && v.flow == intoHeaders, func(text string) {
				if v.sensitive || !isHarmless(text) || weburl.IsCredential(name, text) {
					d.secrets.addInput(text, secretInput)
					d.keep(secretSize+8*min(len(text), maxEncoded), v.at)
				}
			})
		}
		if v.sensitive && d.disguised {
			v.value = disguise(v.value)
		} else if v.sensitive {
			v.value = v.value.Mark(hclsafe.Sensitive)
		}
	}
}

func (d *decoder) applyEnvironment() {
	for _, pair := range slices.Sorted(slices.Values(os.Environ())) {
		key, text, _ := strings.Cut(pair, "=")
		if len(key) < len(VariablePrefix) || !strings.EqualFold(key[:len(VariablePrefix)], VariablePrefix) {
			continue
		}
		// One for another matrix file may be set too, so an unknown name is no mistake.
		if v := d.findVariable(key[len(VariablePrefix):]); v != nil {
			d.setFromText(v, text, key)
		}
	}
}

// findVariable looks a name up in any letter case and with _ for -, as the environment needs.
func (d *decoder) findVariable(name string) *variable {
	if v := d.variables[name]; v != nil {
		return v
	}
	for _, declared := range d.file.labels("variable") {
		if strings.EqualFold(strings.ReplaceAll(declared, "-", "_"), strings.ReplaceAll(name, "-", "_")) {
			return d.variables[declared]
		}
	}
	return nil
}

func (d *decoder) declared(name string, at hcl.Range) *variable {
	v := d.findVariable(name)
	// The old side gets the new side's variables, and need not know them all.
	if v == nil && !d.problems.full() && (!d.isOld() || at.Filename == againstFlag) {
		d.fail(at, "Unknown variable", "%s declares no variable %q.%s", d.file.at.Filename, human.Shorten(name, 60), hclsafe.Suggest(name, d.file.labels("variable")))
	}
	return v
}

func (d *decoder) applyFlag(flag, pair string) {
	name, text, ok := strings.Cut(pair, "=")
	if !ok {
		d.fail(hcl.Range{Filename: flag}, "Missing value", "Write %s NAME=VALUE.", flag)
	} else if v := d.declared(strings.TrimSpace(name), hcl.Range{Filename: flag}); v != nil {
		d.setFromText(v, text, flag+" "+v.label)
	}
}

func (d *decoder) applyVarFile(path string) {
	file, _ := d.parse(path, true)
	if file == nil {
		return
	}
	if len(file.Body.Blocks) > 0 {
		d.fail(file.Body.Blocks[0].TypeRange, "Block in a file of variables", "This file holds only lines of the form name = value.")
	}
	for _, attribute := range inFileOrder(file.Body.Attributes) {
		if d.problems.full() {
			return
		}
		v := d.declared(attribute.Name, attribute.NameRange)
		if v == nil {
			continue
		}
		if len(attribute.Expr.Variables()) > 0 {
			d.fail(attribute.Expr.Range(), "Invalid value", "Text needs quotes, and a value here cannot use other names.")
			continue
		}
		given, diags := d.evaluateConstant(attribute.Expr, v)
		if d.add(withoutValues(diags, true)); !diags.HasErrors() {
			d.set(v, given, attribute.Expr.Range())
		}
	}
}

func (d *decoder) evaluateConstant(syntax hclsyntax.Expression, into *variable) (cty.Value, hcl.Diagnostics) {
	compiled, diags := d.evaluator.Compile(syntax)
	if diags.HasErrors() {
		return cty.DynamicVal, diags
	}
	defer d.noteEnvValues(into.flow)
	return d.evaluator.EvaluateAndKeep(compiled, nil, hclsafe.Text)
}

var bareWord = regexp.MustCompile(`^[^\["{]`)

// setFromText reads text as the kind of value that the default is.
func (d *decoder) setFromText(v *variable, text, origin string) {
	at, kind, trimmed := hcl.Range{Filename: origin}, v.defaultValue.Type(), strings.TrimSpace(text)
	untyped := v.defaultValue.IsNull()
	switch {
	case kind == cty.String, untyped && (v.isSecret() || !looksLikeLiteral(trimmed)):
		d.set(v, cty.StringVal(text), at)
		return
	case isList(kind) && holdsText(v.defaultValue) && bareWord.MatchString(trimmed):
		var items []cty.Value
		for item := range strings.SplitSeq(trimmed, ",") {
			items = append(items, cty.StringVal(strings.TrimSpace(item)))
		}
		d.set(v, cty.ListVal(items), at)
		return
	case kind == cty.Bool:
		trimmed = strings.ToLower(trimmed)
	case isList(kind) && !strings.HasPrefix(trimmed, "["):
		trimmed = "[" + strings.NewReplacer("TRUE", "true", "True", "true", "FALSE", "false", "False", "false").Replace(trimmed) + "]"
	}
	syntax, diags := hclsafe.ParseExpression(trimmed, origin)
	given := cty.DynamicVal
	if !diags.HasErrors() {
		given, diags = d.evaluateConstant(syntax, v)
	}
	switch {
	case !diags.HasErrors():
		d.set(v, given, at)
	case hclsafe.IsOwn(diags[0]):
		d.fail(at, diags[0].Summary, "%s", diags[0].Detail)
	default:
		d.failKind(v, at)
	}
}

func looksLikeLiteral(text string) bool {
	number, isNumber := parseDecimal(text)
	return isNumber && exactText(number) == text || text == "true" || text == "false" || text != "" && !bareWord.MatchString(text)
}

func holdsText(list cty.Value) bool {
	return list.LengthInt() == 0 || slices.ContainsFunc(list.AsValueSlice(), func(element cty.Value) bool { return element.Type() == cty.String })
}

// set converts a value to the kind of the default, so that "10" compares equal to 10.
func (d *decoder) set(v *variable, given cty.Value, at hcl.Range) {
	converted, ok := likeDefault(given, v.defaultValue)
	if !ok {
		d.failKind(v, at)
	}
	v.value = converted
}

func likeDefault(given, model cty.Value) (cty.Value, bool) {
	want, have := model.Type(), given.Type()
	switch {
	case given.IsNull() || model.IsNull() || want == cty.String && have == cty.String:
		return given, true
	case isList(want):
		return listLikeDefault(given, model)
	case !want.IsPrimitiveType():
		return given, have.IsObjectType() || have.IsMapType()
	case !have.IsPrimitiveType():
		return given, isList(have) // Where one value will do, a list often does too.
	}
	text := primitiveText(given)
	word := strings.ToLower(strings.TrimSpace(text))
	switch want {
	case cty.Number:
		_, ok := parseDecimal(word)
		return numberValue(word), ok
	case cty.Bool:
		return cty.BoolVal(word == "true"), word == "true" || word == "false"
	default:
		return cty.StringVal(text), true
	}
}

func listLikeDefault(given, model cty.Value) (cty.Value, bool) {
	if !isList(given.Type()) {
		given = cty.TupleVal([]cty.Value{given})
	}
	if model.LengthInt() == 0 || holdsText(model) || !given.Type().IsTupleType() {
		return given, true
	}
	first, elements := model.AsValueSlice()[0], given.AsValueSlice()
	for i, element := range elements {
		if converted, ok := likeDefault(element, first); ok {
			elements[i] = converted
		}
	}
	return cty.TupleVal(elements), true
}

func (d *decoder) failKind(v *variable, at hcl.Range) {
	kind, want := v.defaultValue.Type(), `an HCL value, such as 10, "text", [10, 20] or { a = 1 }`
	switch {
	case kind == cty.Number:
		want = "a number with no separators and no unit, such as 1500, or a list in brackets"
	case kind == cty.Bool:
		want = "true or false"
	case kind == cty.String:
		want = "text"
	case isList(kind):
		want = `a list, such as 10,20 or [10, 20] or ["a", "b"]`
	case kind.IsObjectType() || kind.IsMapType():
		want = "an object, such as { a = 1 }"
	}
	d.fail(at, "Invalid value", "The variable %q takes %s.", v.label, want)
}

// describeVariables lists the variables and other inputs in the plan. It runs last, when all passwords
// are known. A resumed run compares these texts with run.json, so they must not change.
func (d *decoder) describeVariables(plan *Plan) {
	plan.Variables = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(d.variables)) {
		v, shown := d.variables[name], hiddenText
		if !v.isSecret() {
			shown = d.secrets.redactVariable(literalText(v.value))
		}
		if plan.Variables[name] = shown; v.isSecret() || shown != literalText(v.value) {
			plan.SecretVariables = append(plan.SecretVariables, name)
			if !v.sensitive {
				plan.Inputs = append(plan.Inputs, Input{Variable: name, SHA256: sha256.Sum256([]byte(literalText(v.value)))})
			}
		}
	}
	hashes := d.evaluator.Hashes()
	for _, path := range slices.Sorted(maps.Keys(hashes)) {
		plan.Inputs = append(plan.Inputs, Input{File: path, SHA256: hashes[path]})
	}
}

// literalText writes a value on one line, as --var takes it.
func literalText(v cty.Value) string {
	switch kind := v.Type(); {
	case v.IsNull():
		return "null"
	case kind.IsPrimitiveType():
		return hclsafe.Bytes(primitiveText(v))
	}
	var parts []string
	for key, element := range v.Elements() {
		text := literalText(element)
		if element.Type() == cty.String && !element.IsNull() {
			text = string(hclwrite.TokensForValue(element).Bytes())
		}
		if !isList(v.Type()) {
			text = string(hclwrite.TokensForValue(key).Bytes()) + " = " + text
		}
		parts = append(parts, text)
	}
	if isList(v.Type()) {
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return "{" + strings.Join(parts, ", ") + "}"
}
