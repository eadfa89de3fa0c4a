package matrix

import (
	"regexp"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// flow says where a value is sent. A value that goes to several places has the highest.
type flow int

const (
	notSent flow = iota
	// intoRequest is for the parts of a request that are shown, such as its URL.
	intoRequest
	intoPublicHeader
	intoHeaders
	intoBodyOrEnv
)

var attributeFlows = map[string]flow{
	"url": intoRequest, "urls": intoRequest, "assets": intoRequest, "expect_body": intoRequest, "ready": intoRequest, "status_url": intoRequest,
	"headers": intoHeaders, "body": intoBodyOrEnv, "env": intoBodyOrEnv, "data": intoBodyOrEnv,
}

// isSecretAttribute also takes the names under which other tools have headers, cookies and a body.
func isSecretAttribute(name string) bool {
	return attributeFlows[name] > intoRequest || name == "header" || name == "cookies" || name == "json"
}

// isPublicHeader reports whether a header is a standard one that holds no credential.
var isPublicHeader = regexp.MustCompile(`(?i)^(accept(-charset|-encoding|-language)?|cache-control|connection|` +
	`content-(encoding|language|length|type)|expect|host|keep-alive|origin|pragma|range|te|upgrade|user-agent)$`).MatchString

// isSecret reports whether errors leave the expression's values out.
func (e *expression) isSecret() bool { return e.sensitive || e.flow > intoRequest }

// inPublicHeaders returns the places of the names that stand in the value of a key such as Host.
func inPublicHeaders(syntax hclsyntax.Expression) map[hcl.Range]bool {
	places := map[hcl.Range]bool{}
	_ = hclsyntax.VisitAll(syntax, func(node hclsyntax.Node) hcl.Diagnostics {
		object, _ := node.(*hclsyntax.ObjectConsExpr)
		for i := 0; object != nil && i < len(object.Items); i++ {
			if item := object.Items[i]; isPublicHeader(literalKey(item.KeyExpr)) {
				for _, traversal := range item.ValueExpr.Variables() {
					places[traversal.SourceRange()] = true
				}
			}
		}
		return nil
	})
	return places
}

// literalKey returns an object's key, or "" if that is computed.
func literalKey(syntax hclsyntax.Expression) string {
	if key, ok := syntax.(*hclsyntax.ObjectConsKeyExpr); ok {
		if text, ok := key.Wrapped.(*hclsyntax.TemplateExpr); ok && text.IsStringLiteral() {
			quoted, _ := text.Value(nil)
			return quoted.AsString()
		}
	}
	return hcl.ExprAsKeyword(syntax)
}

// traceSecrets gives each local and variable its flow.
func (d *decoder) traceSecrets() {
	d.trace(d.file.attributes["base_url"], intoRequest)
	for _, b := range slices.Concat(d.file.children["target"], d.file.children["server"]) {
		for _, e := range b.expressions() {
			d.trace(e, attributeFlows[e.name])
		}
	}
}

func (d *decoder) trace(e *expression, into flow) {
	if e == nil || e.flow >= into {
		return
	}
	e.flow = into
	for _, r := range e.references {
		next := into
		if into == intoHeaders && r.inPublicHeader {
			next = intoPublicHeader
		}
		if v := d.variables[r.name]; r.root == "var" && v != nil {
			v.flow = max(v.flow, next)
			d.trace(v.attributes["default"], next)
		} else if r.root == "local" {
			d.trace(d.locals[r.name], next)
		}
	}
}
