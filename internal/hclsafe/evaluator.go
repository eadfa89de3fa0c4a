package hclsafe

import (
	"context"
	"crypto/sha256"
	"maps"
	"slices"
	"strings"

	"benchmatrix/internal/human"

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

// Evaluator evaluates expressions within the limits. It counts the memory of its
// own values, and nothing else in the process. It is not safe for concurrent use.
type Evaluator struct {
	// Locate says where to read the file that has an absolute path. By default that is the path itself.
	Locate func(path string) string
	// Unlisted reports whether fileset leaves out a file in a folder that Locate gave. By default it leaves out none.
	Unlisted func(path string) bool

	dir       string
	functions [2]map[string]function.Function
	files     map[fileKey]cty.Value
	filesets  map[filesetKey]cty.Value
	templates map[fileKey]hcl.Expression
	hashes    map[string][sha256.Size]byte

	// ctx ends when the time is up.
	ctx context.Context
	// kept is the bytes that stay in use, and temporary those in use until Release.
	kept, temporary int
	maxMemory       int
	keptTexts       map[*byte]int
	// stopped is set once a limit is passed or a placeholder is misused, which try() must not hide.
	stopped hcl.Diagnostics
	// hasPlaceholders spares the search for them until there is one. misuse is that of the call which just failed.
	hasPlaceholders bool
	misuse          *misuse
	// textLength is that of the template being built.
	textLength    int
	templateDepth int
	// envValues maps each text from the environment to its variable's name, and
	// newEnvValues those since TakeEnvValues.
	envValues, newEnvValues map[string]string
}

// NewEvaluator returns an evaluator that finds files relative to dir. ctx is that of Watch.
func NewEvaluator(ctx context.Context, dir string) *Evaluator {
	e := &Evaluator{
		Locate:   func(path string) string { return path },
		Unlisted: func(string) bool { return false },
		filesets: map[filesetKey]cty.Value{}, newEnvValues: map[string]string{}, maxMemory: maxMemory,
		ctx: ctx, dir: dir, files: map[fileKey]cty.Value{}, templates: map[fileKey]hcl.Expression{},
		keptTexts: map[*byte]int{}, envValues: map[string]string{}, hashes: map[string][sha256.Size]byte{},
	}
	e.functions[Text], e.functions[Exact] = e.library(Text), e.library(Exact)
	return e
}

// Restart gives the evaluator the full limits again, under another Watch.
func (e *Evaluator) Restart(ctx context.Context) {
	e.ctx, e.kept, e.temporary, e.stopped = ctx, 0, 0, nil
}

// Functions returns the names of the functions, in order.
func (e *Evaluator) Functions() []string { return slices.Sorted(maps.Keys(e.functions[Text])) }

// Compile checks the names of the functions in expr and makes it keep to the
// limits. It takes expr over: only the result may be evaluated.
func (e *Evaluator) Compile(expr hclsyntax.Expression) (hcl.Expression, hcl.Diagnostics) {
	compiler := compiler{evaluator: e}
	return compiler.wrap(expr, anyRole), compiler.diags
}

// EvaluateAndKeep is Evaluate for a result that stays in use.
func (e *Evaluator) EvaluateAndKeep(expr hcl.Expression, variables map[string]cty.Value, mode Mode) (cty.Value, hcl.Diagnostics) {
	before := e.temporary
	value, diags := e.Evaluate(expr, variables, mode)
	if diags.HasErrors() || e.temporary == before {
		return value, diags
	}
	s := sizer{textSize: e.Unshared}
	_ = s.add(value, 0) // Evaluate has found it within the limits.
	e.temporary = before
	return value, e.Keep(s.size, expr.Range())
}

// Evaluate evaluates a compiled expression. The result counts as in use until Release.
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
	return Errorf(at, "Past a limit", "%s", human.Sentence(err.Error()))
}
