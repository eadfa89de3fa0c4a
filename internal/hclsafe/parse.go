// Package hclsafe parses, evaluates and formats HCL within limits of size, depth,
// time and memory, which the hcl and cty libraries do not keep by themselves.
package hclsafe

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"unicode"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"benchmatrix/internal/human"
)

type lexer func(source []byte, filename string, start hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics)

// File is a parsed file.
type File struct {
	Body *hclsyntax.Body
	// Digest is a hash that comments and layout don't change.
	Digest string
}

// Parse reads decoded text as a file of blocks and attributes.
func Parse(text, filename string) (*File, hcl.Diagnostics) {
	source := []byte(text + "\n") // A heredoc's last line needs its end.
	tokens, diags := scan(hclsyntax.LexConfig, source, filename)
	if diags.HasErrors() {
		return nil, diags
	}
	hash := digest(tokens)
	file, diags := hclsyntax.ParseConfig(source, filename, hcl.InitialPos)
	body, ok := file.Body.(*hclsyntax.Body)
	if !ok || diags.HasErrors() {
		return nil, diags[:1] // Later errors mostly follow from the first.
	}
	return &File{Body: body, Digest: hash}, nil
}

// ParseExpression reads text as one expression.
func ParseExpression(text, filename string) (hclsyntax.Expression, hcl.Diagnostics) {
	if _, diags := scan(hclsyntax.LexExpression, []byte(text), filename); diags.HasErrors() {
		return nil, diags
	}
	return hclsyntax.ParseExpression([]byte(text), filename, hcl.InitialPos)
}

func parseTemplate(text, filename string) (hclsyntax.Expression, hcl.Diagnostics) {
	if _, diags := scan(hclsyntax.LexTemplate, []byte(text), filename); diags.HasErrors() {
		return nil, diags
	}
	return hclsyntax.ParseTemplate([]byte(text), filename, hcl.InitialPos)
}

// Tokens lexes a file, also one with errors. It returns nil for one past the limits.
func Tokens(text, filename string) hclsyntax.Tokens {
	tokens, _ := lexBounded(hclsyntax.LexConfig, []byte(text+"\n"), filename)
	return tokens
}

// Errorf returns one error at a place. The detail is a full sentence.
func Errorf(at hcl.Range, summary, detail string, args ...any) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: summary, Detail: fmt.Sprintf(detail, args...), Subject: &at, Extra: own{}}}
}

type own struct{}

// IsOwn reports whether Errorf made the error. One from hcl may quote a value.
func IsOwn(diag *hcl.Diagnostic) bool { return diag.Extra == own{} }

// scan lexes source and refuses what the parser would crash on, hang on or misread.
func scan(lex lexer, source []byte, filename string) (hclsyntax.Tokens, hcl.Diagnostics) {
	tokens, diags := lexBounded(lex, source, filename)
	if diags.HasErrors() {
		return nil, diags[:1]
	}
	for _, check := range []func(hclsyntax.Tokens) hcl.Diagnostics{checkNesting, checkNumbers, checkTextLength} {
		if diags := check(tokens); diags.HasErrors() {
			return nil, diags
		}
	}
	return tokens, nil
}

// lexBounded refuses what the lexer itself would need too much time or memory for.
func lexBounded(lex lexer, source []byte, filename string) (hclsyntax.Tokens, hcl.Diagnostics) {
	file := hcl.Range{Filename: filename}
	// The lexer reads to the end of the file for each comment that is never closed.
	if tail := source[bytes.LastIndex(source, []byte("*/"))+1:]; bytes.Count(tail, []byte("/*")) > 200_000_000/(len(tail)+1) {
		return nil, Errorf(file, "Unclosed comments", "The file has very many /* that no */ closes.")
	}
	if countTokens(source) > maxTokens {
		return nil, Errorf(file, "File too large", "The limit is %s words and symbols. Keep a long list in a file of its own, and read it with lines(file(...)).", human.Count(maxTokens))
	}
	return lex(source, filename, hcl.InitialPos)
}

// countTokens estimates the tokens of a source without the memory that lexing takes.
// It skips strings and comments on the lines where they are easy to tell.
func countTokens(source []byte) int {
	count, quotesPair := 0, true
	for line := range bytes.Lines(source) {
		quotesPair = quotesPair && bytes.Count(line, []byte(`"`))%2 == 0
		simple := quotesPair && !bytes.ContainsAny(line, `$%*\`)
		quoted, inWord := false, false
		for _, r := range string(line) {
			isWord := unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_'
			if !quoted && r != ' ' && r != '\t' && (!isWord || !inWord) {
				count++
			}
			if simple && !quoted && r == '#' {
				break
			}
			quoted, inWord = quoted != (simple && r == '"'), isWord
		}
	}
	return count
}

func digest(tokens hclsyntax.Tokens) string {
	hash := sha256.New()
	var open []hclsyntax.TokenType
	comma := false
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenComment, hclsyntax.TokenNewline:
			continue
		case hclsyntax.TokenComma:
			// In an object, a comma and a line break mean the same.
			comma = len(open) == 0 || open[len(open)-1] != hclsyntax.TokenOBrace
			continue
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen:
			open = append(open, token.Type)
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen:
			open, comma = open[:max(len(open)-1, 0)], false
		default:
		}
		_, _ = fmt.Fprintf(hash, "%t %d %d %s", comma, token.Type, len(token.Bytes), token.Bytes)
		comma = false
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// Place writes where an error is: "bench.hcl:12".
func Place(diag *hcl.Diagnostic) string {
	if diag.Subject.Start.Line == 0 {
		return diag.Subject.Filename
	}
	return fmt.Sprintf("%s:%d", diag.Subject.Filename, diag.Subject.Start.Line)
}
