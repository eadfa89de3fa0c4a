package matrix

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/human"
	"benchmatrix/internal/weburl"
)

const masked = "***"

var attributeNames = fileSchema.names()

type source struct {
	name, text string
	// holdsValues is set for a file of variables.
	holdsValues bool
}

// snippets quotes the lines of a file without their secrets. It works on tokens,
// because a file with a mistake may not parse, and it hides what it cannot place.
type snippets struct {
	*decoder
	source
	tokens hclsyntax.Tokens
	hidden []bool
}

func (d *decoder) newSnippets(s source) *snippets {
	q := &snippets{decoder: d, source: s, tokens: hclsafe.Tokens(s.text, s.name)}
	q.hidden = make([]bool, len(q.tokens))
	var kind, label string
	var depth, valueDepth int
	// unknown says that the attribute is hidden only because nothing says what it is.
	inValue, hide, unknown := false, false, false
	for i, token := range q.tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen:
			depth++
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen:
			depth = max(depth-1, 0)
			inValue = inValue && depth >= valueDepth
		case hclsyntax.TokenNewline, hclsyntax.TokenComment:
			inValue = inValue && (depth > valueDepth || !strings.HasSuffix(string(token.Bytes), "\n"))
		case hclsyntax.TokenIdent:
			name := string(token.Bytes)
			switch {
			case inValue:
				if isSecretAttribute(name) && q.typeAt(i+1) == hclsyntax.TokenEqual {
					hide, unknown = true, false
				}
			case q.opensBlock(i) && depth == 0:
				kind, label, hide = name, string(q.tokens[min(i+2, len(q.tokens)-1)].Bytes), false
			case q.opensBlock(i):
				hide = false
			default:
				inValue, valueDepth, hide = true, depth, q.mayBeSecret(kind, label, name, depth)
				unknown = !q.holdsValues && kind != "variable" && kind != "locals" && !weburl.IsCredential(name, "") && !isSecretAttribute(hclsafe.Nearest(name, attributeNames))
				continue
			}
		default:
			// What starts no attribute and no block may be a header that lost its braces.
			hide = hide || !inValue && (q.typeAt(i-1) == hclsyntax.TokenNewline || i == 0)
		}
		q.hidden[i] = hide && q.isLiteral(i) && !q.namesSource(i) && (!inValue || !unknown || !isHarmless(string(token.Bytes)))
	}
	return q
}

func (q *snippets) typeAt(i int) hclsyntax.TokenType {
	if i < 0 || i >= len(q.tokens) {
		return hclsyntax.TokenNil
	}
	return q.tokens[i].Type
}

func (q *snippets) opensBlock(i int) bool {
	for q.typeAt(i+1) == hclsyntax.TokenOQuote && q.typeAt(i+3) == hclsyntax.TokenCQuote {
		i += 3
	}
	return q.typeAt(i+1) == hclsyntax.TokenOBrace
}

func (q *snippets) mayBeSecret(kind, label, name string, depth int) bool {
	switch {
	case q.holdsValues:
		return q.isSecretVariable(name)
	case isSecretAttribute(name):
		return true
	case depth > 0 && kind == "variable":
		return q.isSecretVariable(label)
	case depth > 0 && kind == "locals":
		return q.locals[name] == nil || q.locals[name].isSecret()
	case depth > 0 && kind == "matrix":
		return false
	default:
		// A misspelt name is judged as the attribute that was most likely meant.
		nearest := hclsafe.Nearest(name, attributeNames)
		return nearest == "" || isSecretAttribute(nearest) || nearest == "default"
	}
}

func (q *snippets) isSecretVariable(name string) bool {
	v := q.variables[name]
	if v == nil {
		return true
	}
	return v.isSecret() || !q.problems.secretsKnown && v.attributes["sensitive"] != nil
}

// namesSource reports whether a token is the name in a call such as env("NAME"), which says where a secret is, not what.
func (q *snippets) namesSource(i int) bool {
	return q.typeAt(i-1) == hclsyntax.TokenOQuote && q.typeAt(i-2) == hclsyntax.TokenOParen && q.typeAt(i-3) == hclsyntax.TokenIdent &&
		slices.Contains([]string{"env", "file", "templatefile"}, string(q.tokens[i-3].Bytes))
}

// isLiteral reports whether a token may be part of a value. An object's keys and
// the names of functions and variables are not.
func (q *snippets) isLiteral(i int) bool {
	switch q.typeAt(i) {
	case hclsyntax.TokenQuotedLit:
		return q.typeAt(i+2) != hclsyntax.TokenEqual || !hclsyntax.ValidIdentifier(string(q.tokens[i].Bytes))
	case hclsyntax.TokenIdent:
		_, isRoot := roots[string(q.tokens[i].Bytes)]
		_, afterRoot := roots[string(q.tokens[max(i-2, 0)].Bytes)]
		afterRoot = afterRoot || i >= 4 && string(q.tokens[i-4].Bytes)+"."+string(q.tokens[i-2].Bytes) == eachRowName
		isKey := q.typeAt(i+1) == hclsyntax.TokenEqual && slices.Contains([]hclsyntax.TokenType{hclsyntax.TokenOBrace, hclsyntax.TokenComma, hclsyntax.TokenNewline}, q.typeAt(i-1))
		return !isRoot && !isKey && q.typeAt(i+1) != hclsyntax.TokenOParen && (!afterRoot || q.typeAt(i-1) != hclsyntax.TokenDot)
	case hclsyntax.TokenStringLit, hclsyntax.TokenNumberLit, hclsyntax.TokenComment, hclsyntax.TokenInvalid:
		return true
	default:
		return false
	}
}

// line returns the line on which a range starts.
func (q *snippets) line(at hcl.Range) (number int, text string) {
	offset := min(at.Start.Byte, len(strings.TrimRight(q.text, "\n")))
	start := strings.LastIndexByte(q.text[:offset], '\n') + 1
	rest, _, _ := strings.Cut(q.text[start:], "\n")
	end, next := start+len(rest), start
	var line strings.Builder
	for i, token := range q.tokens {
		from, to := max(token.Range.Start.Byte, start), min(token.Range.End.Byte, end)
		// A comment may hold an old secret, and says nothing about the mistake.
		if isComment := token.Type == hclsyntax.TokenComment; from < to && (q.hidden[i] || isComment) {
			line.WriteString(q.text[next:from])
			if next = to; !isComment {
				line.WriteString(masked)
			}
		}
	}
	if q.tokens != nil {
		line.WriteString(q.text[next:end])
	}
	text = strings.TrimSpace(q.secrets.redactInput(line.String()))
	return strings.Count(q.text[:start], "\n") + 1, human.Shorten(text, 160)
}
