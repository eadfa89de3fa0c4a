package starter

import (
	"encoding/base64"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// text is literal bytes with HCL expressions between them.
type text []piece

// piece has one of its fields set.
type piece struct{ literal, expression string }

func literal(bytes string) text { return text{{literal: bytes}} }

func expression(source string) text { return text{{expression: source}} }

// join merges the literals that meet, and drops empty ones.
func join(texts ...text) (joined text) {
	var pending strings.Builder
	flush := func() {
		if pending.Len() > 0 {
			joined = append(joined, piece{literal: pending.String()})
			pending.Reset()
		}
	}
	for _, t := range texts {
		for _, p := range t {
			if pending.WriteString(p.literal); p.expression != "" {
				flush()
				joined = append(joined, p)
			}
		}
	}
	flush()
	return joined
}

// mapLiterals replaces each literal.
func (t text) mapLiterals(replace func(string) text) text {
	var parts []text
	for _, p := range join(t) {
		if p.expression == "" {
			parts = append(parts, replace(p.literal))
		} else {
			parts = append(parts, text{p})
		}
	}
	return join(parts...)
}

// hcl returns an expression that gives exactly these bytes.
func (t text) hcl() string {
	t = t.mapLiterals(func(bytes string) text {
		// HCL's strings are normalised UTF-8.
		if utf8.ValidString(bytes) && norm.NFC.IsNormalString(bytes) && !strings.Contains(bytes, "\xf4\x8f") {
			return literal(bytes)
		}
		return expression(`base64decode("` + base64.StdEncoding.EncodeToString([]byte(bytes)) + `")`)
	})
	if len(t) == 1 && t[0].expression != "" {
		return t[0].expression
	}
	var source strings.Builder
	for i, p := range t {
		if p.expression != "" {
			source.WriteString("${" + p.expression + "}")
			continue
		}
		quoted := quote(p.literal)
		quoted = quoted[1 : len(quoted)-1]
		// A last $ or % would take the next expression's $ for its own.
		if last := quoted[len(quoted)-1:]; i+1 < len(t) && (last == "$" || last == "%") {
			quoted = quoted[:len(quoted)-1] + map[string]string{"$": `\u0024`, "%": `\u0025`}[last]
		}
		source.WriteString(quoted)
	}
	return `"` + source.String() + `"`
}
