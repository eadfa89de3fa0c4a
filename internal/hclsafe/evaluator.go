package hclsafe

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

type mark string

// Sensitive marks a value that must not be printed or stored.
const Sensitive mark = "sensitive"

// Mode says how file and templatefile read.
type Mode int

const (
	// Text decodes a text file, so that its encoding and line ends don't matter.
	Text Mode = iota
	// Exact keeps every byte. Bytes turns the result back into them.
	Exact
)

// Evaluator evaluates expressions on one budget. It is not safe for concurrent use.
type Evaluator struct {
	dir       string
	functions [2]map[string]function.Function
	files     map[fileKey]cty.Value
	templates map[fileKey]hcl.Expression

	budget budget
	// stopped is set once a limit is passed, which try() must not hide.
	stopped hcl.Diagnostics
	// textLength is that of the template being built.
	textLength    int
	templateDepth int
}

// NewEvaluator returns an evaluator that finds files relative to dir.
func NewEvaluator(dir string) *Evaluator {
	e := &Evaluator{dir: dir, files: map[fileKey]cty.Value{}, templates: map[fileKey]hcl.Expression{}}
	e.functions[Text], e.functions[Exact] = e.library(Text), e.library(Exact)
	e.Renew()
	return e
}

// Renew starts a new budget.
func (e *Evaluator) Renew() { e.budget, e.stopped = newBudget(maxTime), nil }

// Spend counts the caller's own work, by the bytes that it allocates, against the budget.
func (e *Evaluator) Spend(bytes int, at hcl.Range) hcl.Diagnostics {
	if e.stopped == nil {
		if err := e.budget.spend(bytes); err != nil {
			e.stopped = limitError(err, at)
		}
	}
	return e.stopped
}

// Functions returns the names of the functions, in order.
func (e *Evaluator) Functions() []string { return slices.Sorted(maps.Keys(e.functions[Text])) }

// Compile checks the names of the functions in expr and makes it keep to the
// budget. It takes expr over: only the result may be evaluated.
func (e *Evaluator) Compile(expr hclsyntax.Expression) (hcl.Expression, hcl.Diagnostics) {
	compiler := compiler{evaluator: e}
	return compiler.wrap(expr, anyRole), compiler.diags
}

// Evaluate evaluates a compiled expression.
func (e *Evaluator) Evaluate(expr hcl.Expression, variables map[string]cty.Value, mode Mode) (value cty.Value, diags hcl.Diagnostics) {
	defer func() {
		// A guard unwinds the evaluation with a panic, and cty has panics of its own.
		if recover() == nil {
			return
		}
		if value, diags = cty.DynamicVal, e.stopped; diags == nil {
			diags = Errorf(expr.Range(), "Invalid expression", "These values cannot be combined in this way.")
		}
	}()
	if variables == nil {
		variables = map[string]cty.Value{}
	}
	value, diags = expr.Value(&hcl.EvalContext{Variables: variables, Functions: e.functions[mode]})
	for _, diag := range diags {
		diag.Detail, _, _ = strings.Cut(diag.Detail, "\ngoroutine ")
	}
	return value, diags
}

func (e *Evaluator) stop(err error, at hcl.Range) {
	if e.stopped == nil {
		e.stopped = limitError(err, at)
	}
	panic(err)
}

func limitError(err error, at hcl.Range) hcl.Diagnostics {
	text := err.Error()
	return Errorf(at, "Past a limit", "%s.", strings.ToUpper(text[:1])+text[1:])
}
