package hclsafe

import (
	"cmp"
	"errors"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"benchmatrix/internal/human"
)

// role is what the parent node does with a value.
type role int

const (
	anyRole role = iota
	numberRole
	textRole
	// tupleRole is for a parent that takes nothing but a tuple.
	tupleRole
	// operandRole is for a condition, and for an operand that need not be a number.
	operandRole
	keyRole
	// collectionRole is for what a loop goes over.
	collectionRole
)

// guard wraps one node of an expression, to check its value and the limits.
// It embeds parentheses, so that hcl can still walk the tree.
type guard struct {
	*hclsyntax.ParenthesesExpr
	evaluator *Evaluator
	role      role
}

type compiler struct {
	evaluator *Evaluator
	diags     hcl.Diagnostics
}

func (c *compiler) wrap(expr hclsyntax.Expression, role role) hclsyntax.Expression {
	if expr == nil {
		return nil
	}
	c.wrapChildren(expr)
	return &guard{&hclsyntax.ParenthesesExpr{Expression: expr, SrcRange: expr.Range()}, c.evaluator, role}
}

func (c *compiler) wrapEach(role role, children ...*hclsyntax.Expression) {
	for _, child := range children {
		*child = c.wrap(*child, role)
	}
}

func (c *compiler) wrapChildren(expr hclsyntax.Expression) {
	switch node := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		c.wrapEach(anyRole, &node.Expression)
	case *hclsyntax.RelativeTraversalExpr:
		c.wrapEach(anyRole, &node.Source)
	case *hclsyntax.ConditionalExpr:
		c.wrapEach(operandRole, &node.Condition)
		c.wrapEach(anyRole, &node.TrueResult, &node.FalseResult)
	case *hclsyntax.IndexExpr:
		c.wrapEach(anyRole, &node.Collection)
		c.wrapEach(keyRole, &node.Key)
	case *hclsyntax.ForExpr:
		c.wrapEach(collectionRole, &node.CollExpr)
		c.wrapEach(keyRole, &node.KeyExpr)
		c.wrapEach(anyRole, &node.ValExpr)
		c.wrapEach(operandRole, &node.CondExpr)
	case *hclsyntax.SplatExpr:
		c.wrapEach(anyRole, &node.Source, &node.Each)
	case *hclsyntax.UnaryOpExpr:
		c.wrapEach(numberRole, &node.Val)
	case *hclsyntax.BinaryOpExpr:
		c.wrapEach(cmp.Or(parameterRole(node.Op.Impl.Params()[0].Type), operandRole), &node.LHS, &node.RHS)
	case *hclsyntax.TemplateWrapExpr:
		c.wrapEach(anyRole, &node.Wrapped)
	case *hclsyntax.TemplateJoinExpr:
		c.wrapEach(tupleRole, &node.Tuple)
	case *hclsyntax.TemplateExpr:
		if node.IsStringLiteral() {
			return
		}
		for i := range node.Parts {
			c.wrapEach(textRole, &node.Parts[i])
		}
	case *hclsyntax.TupleConsExpr:
		for i := range node.Exprs {
			c.wrapEach(anyRole, &node.Exprs[i])
		}
	case *hclsyntax.ObjectConsExpr:
		for i := range node.Items {
			c.wrapEach(keyRole, &node.Items[i].KeyExpr)
			c.wrapEach(anyRole, &node.Items[i].ValueExpr)
		}
	case *hclsyntax.ObjectConsKeyExpr:
		// A bare name is the key itself, which hcl must still be able to see.
		if _, diags := hcl.AbsTraversalForExpr(node.Wrapped); diags.HasErrors() {
			c.wrapEach(anyRole, &node.Wrapped)
		}
	case *hclsyntax.FunctionCallExpr:
		c.wrapCall(node)
	}
}

func (c *compiler) wrapCall(call *hclsyntax.FunctionCallExpr) {
	called, known := c.evaluator.functions[Text][call.Name]
	if !known {
		if len(c.diags) == 0 {
			c.diags = Errorf(call.NameRange, "Unknown function", "There is no function %q.%s", call.Name, Suggest(call.Name, c.evaluator.Functions()))
		}
		return
	}
	parameters := called.Params()
	for i := range call.Args {
		role := anyRole
		if i < len(parameters) {
			role = parameterRole(parameters[i].Type)
		} else if rest := called.VarParam(); rest != nil {
			role = parameterRole(rest.Type)
		}
		c.wrapEach(role, &call.Args[i])
	}
}

func parameterRole(parameter cty.Type) role {
	if parameter == cty.Number {
		return numberRole
	}
	return anyRole
}

// Value implements hcl.Expression.
func (g *guard) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	e := g.evaluator
	outerText, before := e.textLength, e.temporary
	e.textLength = 0
	value, diags := g.Expression.Value(ctx)
	e.textLength = outerText
	g.checkPlaceholders(value)

	// A name or a literal takes no new memory, nor does a part of one.
	isNew := g.builds() || e.temporary > before
	size, err := g.size(value, isNew)
	if isNew {
		e.temporary = before + size // The operands are garbage now.
	}
	if err == nil {
		value, err = g.homogenise(value)
	}
	if errors.Is(err, errNumber) {
		return cty.DynamicVal, Errorf(g.Range(), "Number out of range", numberLimit)
	}
	if err != nil || e.Keep(0, g.Range()) != nil {
		e.stop(cmp.Or(err, errTime), g.Range())
	}
	if g.role == numberRole && holdsPort(value) {
		return cty.DynamicVal, Errorf(g.Range(), "Arithmetic on server.port", "%s", human.Sentence(errPort.Error()))
	}
	if object, ok := g.Expression.(*hclsyntax.ObjectConsExpr); ok && !diags.HasErrors() {
		diags = checkKeys(object, value, ctx)
	}
	// A loop repeats its error for each element.
	return value, slices.Clip(diags[:min(len(diags), 3)])
}

// builds reports whether the node makes a text or a collection.
func (g *guard) builds() bool {
	switch node := g.Expression.(type) {
	case *hclsyntax.TupleConsExpr, *hclsyntax.ObjectConsExpr, *hclsyntax.ForExpr, *hclsyntax.SplatExpr, *hclsyntax.FunctionCallExpr:
		return true
	case *hclsyntax.TemplateExpr:
		return !node.IsStringLiteral()
	default:
		return false
	}
}

// size checks a value against the limits. It walks a collection only where that is new.
func (g *guard) size(value cty.Value, isNew bool) (int, error) {
	if !isNew && !value.Type().IsPrimitiveType() {
		return 0, nil
	}
	var s sizer
	if err := s.add(value, 0); err != nil {
		return 0, err
	}
	if g.role == numberRole && hasHugeNumber(value) {
		return 0, errNumber
	}
	if g.role == textRole {
		if g.evaluator.textLength += s.size - elementSize; g.evaluator.textLength > maxValueSize {
			return 0, errMemory
		}
	}
	return s.size, nil
}

// hasHugeNumber looks for text that must not be converted to a number.
func hasHugeNumber(value cty.Value) bool {
	for _, part := range cty.DeepValues(value) {
		if part, _ = part.Unmark(); part.Type() == cty.String && part.IsKnown() && !part.IsNull() && isHugeNumber(part.AsString()) {
			return true
		}
	}
	return false
}

// homogenise turns a long tuple into a list and a large object into a map,
// because cty takes quadratic time to find the common type of their elements.
func (g *guard) homogenise(marked cty.Value) (cty.Value, error) {
	const maxShort, maxMixed = 256, 2000
	value, marks := marked.Unmark()
	kind := value.Type()
	if !kind.IsTupleType() && !kind.IsObjectType() || !value.IsKnown() || value.IsNull() || value.LengthInt() <= maxShort || g.role == tupleRole {
		return marked, nil
	}
	elements := value.AsValueSlice()
	first := elements[0].Type()
	switch mixed := slices.ContainsFunc(elements, func(v cty.Value) bool { return !v.Type().Equals(first) }); {
	case mixed && len(elements) > maxMixed:
		return marked, errMixed
	case mixed:
		return marked, nil
	case kind.IsTupleType():
		return cty.ListVal(elements).WithMarks(marks), nil
	default:
		return cty.MapVal(value.AsValueMap()).WithMarks(marks), nil
	}
}

// checkKeys reports a key that is given twice, where hcl lets the last one win.
func checkKeys(object *hclsyntax.ObjectConsExpr, value cty.Value, ctx *hcl.EvalContext) hcl.Diagnostics {
	if value, _ = value.Unmark(); !value.IsKnown() || value.LengthInt() == len(object.Items) {
		return nil
	}
	lines := map[string]int{}
	for _, item := range object.Items {
		key, _ := item.KeyExpr.Value(ctx)
		key, _ = key.Unmark()
		key, _ = convert.Convert(key, cty.String)
		at := item.KeyExpr.Range()
		if line, seen := lines[key.AsString()]; seen {
			return Errorf(at, "Duplicate key", "This key is already set on line %d. Keep one of the two.", line)
		}
		lines[key.AsString()] = at.Start.Line
	}
	return nil
}
