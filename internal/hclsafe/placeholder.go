package hclsafe

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"benchmatrix/internal/placeholder"
)

// Placeholder returns the text that stands for a value which differs in each request.
// The evaluator lets an expression move that text, and refuses to compute anything from it.
func (e *Evaluator) Placeholder(v placeholder.Value) cty.Value {
	e.hasPlaceholders = true
	return cty.StringVal(v.Placeholder())
}

// findPlaceholder returns the first placeholder in a value, at any depth.
func (e *Evaluator) findPlaceholder(value cty.Value) (placeholder.Value, bool) {
	if !e.hasPlaceholders {
		return placeholder.Value{}, false
	}
	for _, part := range cty.DeepValues(value) {
		if part, _ = part.Unmark(); isText(part) {
			if _, values := placeholder.Split(part.AsString()); len(values) > 0 {
				return values[0], true
			}
		}
	}
	return placeholder.Value{}, false
}

// misuse is an attempt to compute something from a placeholder.
type misuse struct {
	value placeholder.Value
	// by names the function or the operation.
	by string
}

func (m *misuse) diagnostics(at hcl.Range) hcl.Diagnostics {
	advice := "Compute the result for each row in the target's data, and use that column of each.row."
	if m.value.Source == placeholder.Captured {
		advice = "Write it as it is, and let the capture take just the part that you need."
	} else if m.value.Source != placeholder.Row {
		advice = "Write it as it is, or compute a list of values in the target's data and use each.row."
	}
	return Errorf(at, "Value not known yet", "%s cannot work on %s, which is filled in when a request is sent. %s", m.by, m.value, advice)
}

// inspectors names the roles in which the parent node looks at a value.
var inspectors = map[role]string{
	numberRole: "Arithmetic or a comparison", operandRole: "A comparison or a condition", keyRole: "An index or a key", collectionRole: "A for loop",
}

// checkPlaceholders ends the evaluation, so that try and can do not hide the mistake.
func (g *guard) checkPlaceholders(value cty.Value) {
	e := g.evaluator
	// A loop over a collection only moves its elements.
	if by := inspectors[g.role]; e.misuse == nil && by != "" && (g.role != collectionRole || value.Type() == cty.String) {
		if found, ok := e.findPlaceholder(value); ok {
			e.misuse = &misuse{found, by}
		}
	}
	if m := e.misuse; m != nil {
		e.misuse, e.stopped = nil, m.diagnostics(g.Range())
		panic(m)
	}
}

// movers are the functions that only move texts about. Each has the places of the arguments that it does look at.
var movers = map[string][]int{
	"chunklist": nil, "coalescelist": nil, "concat": nil, "element": nil, "flatten": nil, "join": nil, "jsonencode": nil,
	"keys": nil, "merge": nil, "reverse": nil, "reverselist": nil, "slice": nil, "tolist": nil, "tomap": nil, "tostring": nil,
	"urlencode": nil, "values": nil,
	"format": {0}, "formatlist": {0}, "lookup": {1}, "templatefile": {0}, "zipmap": {0},
}

// admitPlaceholders checks a call's arguments. It may rewrite the first one.
func (e *Evaluator) admitPlaceholders(name string, args []cty.Value) *misuse {
	inspected, moves := movers[name]
	for i, arg := range args {
		if moves && !slices.Contains(inspected, i) || name == "length" && arg.Type() != cty.String {
			continue
		}
		if found, ok := e.findPlaceholder(arg); ok {
			return &misuse{found, "The function " + name}
		}
	}
	if e.hasPlaceholders && (name == "format" || name == "formatlist") && isText(args[0]) {
		return e.admitFormat(name, args)
	}
	return nil
}

var formatVerb = regexp.MustCompile(`%([^a-zA-Z%\[]*)(?:\[(\d+)\])?([a-zA-Z%])`)

// admitFormat allows the verbs that write a value as it is, and turns %d into %s for a number's placeholder.
func (e *Evaluator) admitFormat(name string, args []cty.Value) (refused *misuse) {
	place := 0
	args[0] = cty.StringVal(formatVerb.ReplaceAllStringFunc(args[0].AsString(), func(verb string) string {
		parts := formatVerb.FindStringSubmatch(verb)
		flags, index, letter := parts[1], parts[2], parts[3]
		if letter == "%" {
			return verb
		}
		if place++; index != "" {
			place, _ = strconv.Atoi(index) // format itself refuses one that is out of range.
		}
		if place < 1 || place >= len(args) {
			return verb
		}
		found, ok := e.findPlaceholder(args[place])
		if !ok {
			return verb
		}
		values := args[place : place+1]
		if name == "formatlist" && args[place].CanIterateElements() {
			values = args[place].AsValueSlice()
		}
		for _, value := range values {
			if flags != "" || !value.Type().IsPrimitiveType() || letter != "s" && letter != "v" && (letter != "d" || !isNumberPlaceholder(value)) {
				refused = &misuse{found, fmt.Sprintf("In %s, anything but a plain %%s", name)}
			}
		}
		return verb[:len(verb)-1] + "s"
	}))
	return refused
}

// isNumber reports whether a value is each.n or each.user, and has not been made text.
func isNumber(v placeholder.Value) bool {
	return (v.Source == placeholder.Number || v.Source == placeholder.User) && len(v.Escapes) == 0
}

func isNumberPlaceholder(value cty.Value) bool {
	if !isText(value) {
		return false
	}
	whole, ok := placeholder.Whole(value.AsString())
	return ok && isNumber(whole)
}

// escapePlaceholders notes in a call's result what the function would have done to the values.
func (e *Evaluator) escapePlaceholders(name string, result cty.Value) cty.Value {
	switch {
	case !e.hasPlaceholders || !isText(result):
		return result
	case name == "urlencode":
		return cty.StringVal(placeholder.Escaped(result.AsString(), placeholder.Query))
	case name == "jsonencode":
		return cty.StringVal(inJSON(result.AsString()))
	case (name == "tostring" || name == "format" || name == "join") && isNumberPlaceholder(result):
		// This escape leaves digits alone, and keeps jsonencode from taking the text for a number.
		return cty.StringVal(placeholder.Escaped(result.AsString(), placeholder.JSONString))
	default:
		return result
	}
}

// inJSON escapes the placeholders in encoded JSON, and takes the quotes off those that are numbers.
func inJSON(encoded string) string {
	literals, values := placeholder.Split(encoded)
	var text strings.Builder
	for i, v := range values {
		before, opens := strings.CutSuffix(literals[i], `"`)
		after, closes := strings.CutPrefix(literals[i+1], `"`)
		escape := placeholder.JSONString
		if isNumber(v) && opens && closes && !strings.HasSuffix(before, `\`) {
			literals[i], literals[i+1], escape = before, after, placeholder.JSONValue
		}
		v.Escapes = append(v.Escapes, escape)
		text.WriteString(literals[i] + v.Placeholder())
	}
	return text.String() + literals[len(values)]
}
