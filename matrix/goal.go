package matrix

import (
	"math"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"benchmatrix/internal/hclsafe"
)

// GoalTerm is one comparison in a search's goal, such as result.p99_ms < 50, as it was at one probe.
type GoalTerm struct {
	// Figure is the name that follows "result.", and Value what was measured.
	Figure string  `json:"figure"`
	Value  float64 `json:"value"`
	Limit  float64 `json:"limit"`
}

// goalRules are the rules that judge the cell's probes, or nil if it has no search.
func (c *Cell) goalRules() *rules {
	for _, r := range []*rules{c.newRules, c.rules} {
		if r != nil && r.search != nil {
			return r
		}
	}
	return nil
}

// GoalText returns the goal of the cell's search as it is written, without secrets. It is empty without a search.
func (c *Cell) GoalText() string {
	r := c.goalRules()
	if r == nil {
		return ""
	}
	// It fails only where Goal does too, which reports that.
	text, _ := withRow(&Cell{ID: c.ID, Search: c.Search, rules: r}, Row{}, func(s *scope) (string, error) {
		return oneLineExpression(s.secrets.redactInput(s.source(r.search.attributes["goal"]))), nil
	})
	return text
}

// GoalTerms returns the comparisons of a result's figure with a limit that the goal joins with &&.
// It leaves out those whose figure was not measured, or whose limit is secret.
func (c *Cell) GoalTerms(row Row) []GoalTerm {
	r := c.goalRules()
	if r == nil {
		return nil
	}
	terms, _ := withRow(&Cell{ID: c.ID, Search: c.Search, rules: r}, row, func(s *scope) (terms []GoalTerm, _ error) {
		goal := r.search.attributes["goal"]
		// Compiling took the goal's own syntax over.
		syntax, _ := hclsyntax.ParseExpression([]byte(s.source(goal)), "", hcl.InitialPos)
		for _, comparison := range comparisons(syntax) {
			figure, limit := comparison.LHS, comparison.RHS
			if resultName(figure) == "" {
				figure, limit = limit, figure
			}
			if term := (GoalTerm{Figure: resultName(figure)}); term.Figure != "" {
				var measured, public bool
				term.Value, measured = s.publicNumber(goal, figure)
				if term.Limit, public = s.publicNumber(goal, limit); measured && public {
					terms = append(terms, term)
				}
			}
		}
		return terms, nil
	})
	return terms
}

// comparisons returns those that all have to hold for a condition to hold.
func comparisons(condition hclsyntax.Expression) []*hclsyntax.BinaryOpExpr {
	switch e := condition.(type) {
	case *hclsyntax.ParenthesesExpr:
		return comparisons(e.Expression)
	case *hclsyntax.BinaryOpExpr:
		switch e.Op {
		case hclsyntax.OpLogicalAnd:
			return append(comparisons(e.LHS), comparisons(e.RHS)...)
		case hclsyntax.OpLessThan, hclsyntax.OpLessThanOrEqual, hclsyntax.OpGreaterThan, hclsyntax.OpGreaterThanOrEqual, hclsyntax.OpEqual:
			return []*hclsyntax.BinaryOpExpr{e}
		}
	}
	return nil
}

// resultName returns NAME for result.NAME, and "" for any other expression.
func resultName(syntax hclsyntax.Expression) string {
	if e, ok := syntax.(*hclsyntax.ScopeTraversalExpr); ok && len(e.Traversal) == 2 && e.Traversal.RootName() == "result" {
		return stepName(e.Traversal, 1)
	}
	return ""
}

// publicNumber evaluates a part of an expression, and reports whether that is a number which may be stored.
func (s *scope) publicNumber(whole *expression, syntax hclsyntax.Expression) (float64, bool) {
	part := *whole
	part.values = [2]cty.Value{}
	part.compiled, _ = s.evaluator.Compile(syntax) // The whole has compiled.
	result, diags := s.try(&part, hclsafe.Text)
	if diags.HasErrors() || result.ContainsMarked() || !result.IsKnown() || result.IsNull() {
		return 0, false
	}
	text, err := convert.Convert(result, cty.String)
	if err != nil || s.printable(text.AsString()) != text.AsString() {
		return 0, false
	}
	if result, err = convert.Convert(result, cty.Number); err != nil {
		return 0, false
	}
	number, _ := result.AsBigFloat().Float64()
	return number, !math.IsInf(number, 0)
}
