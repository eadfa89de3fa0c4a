package hclsafe

import (
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"benchmatrix/internal/human"
)

const (
	maxDepth = 200
	// maxOperators bounds a chain such as 1+1+1, which nests as deep as it is long.
	maxOperators = 5000
	maxDigits    = 400
	maxExponent  = 308
)

var closers = map[hclsyntax.TokenType]hclsyntax.TokenType{
	hclsyntax.TokenOBrace:          hclsyntax.TokenCBrace,
	hclsyntax.TokenOBrack:          hclsyntax.TokenCBrack,
	hclsyntax.TokenOParen:          hclsyntax.TokenCParen,
	hclsyntax.TokenTemplateInterp:  hclsyntax.TokenTemplateSeqEnd,
	hclsyntax.TokenTemplateControl: hclsyntax.TokenTemplateSeqEnd,
}

func isOperator(kind hclsyntax.TokenType) bool {
	// The type of a token is a character that depicts it.
	return strings.ContainsRune("+-*/%!?.[<>≤≥≔≠∧∨", rune(kind))
}

// checkNesting runs before the parser, whose recursion would overflow the stack fatally.
func checkNesting(tokens hclsyntax.Tokens) hcl.Diagnostics {
	type level struct {
		closer hclsyntax.TokenType
		// outer is the length of the chain of operators around this level.
		outer int
	}
	levels := []level{{}}
	operators, directives := 0, 0
	for i, token := range tokens {
		top := levels[len(levels)-1]
		if isOperator(token.Type) {
			operators++
		}
		switch closer, opens := closers[token.Type]; {
		case opens:
			levels = append(levels, level{closer, operators})
		case token.Type == top.closer && len(levels) > 1:
			levels, operators = levels[:len(levels)-1], top.outer
		case token.Type == hclsyntax.TokenComma || token.Type == hclsyntax.TokenEqual:
			operators = top.outer
		}
		if token.Type == hclsyntax.TokenTemplateControl {
			directives = max(0, directives+directiveDepth(tokens[i+1:]))
		}
		if len(levels)-1+directives > maxDepth {
			return Errorf(token.Range, "Nested too deep", "The limit is %d levels.", maxDepth)
		}
		if operators > maxOperators {
			return Errorf(token.Range, "Nested too deep", "The limit is %d levels, and %s operators in one expression.", maxDepth, human.Count(maxOperators))
		}
	}
	return nil
}

// directiveDepth says whether the tokens after a "%{" open or close a level.
func directiveDepth(tokens hclsyntax.Tokens) int {
	for _, token := range tokens {
		if token.Type != hclsyntax.TokenNewline && token.Type != hclsyntax.TokenComment {
			return map[string]int{"if": 1, "for": 1, "endif": -1, "endfor": -1}[string(token.Bytes)]
		}
	}
	return 0
}

func checkNumbers(tokens hclsyntax.Tokens) hcl.Diagnostics {
	for i, token := range tokens {
		if token.Type != hclsyntax.TokenNumberLit {
			continue
		}
		if isHugeNumber(string(token.Bytes)) {
			return Errorf(token.Range, "Number out of range", numberLimit)
		}
		if i < 2 || tokens[i-1].Type != hclsyntax.TokenComma || tokens[i-2].Type != hclsyntax.TokenNumberLit {
			continue
		}
		// [10,000] would read as [10, 0]. [10,500] is an honest list, but "= 10,500" is not.
		afterEqual := i > 2 && tokens[i-3].Type == hclsyntax.TokenEqual && tokens[i+1].Type != hclsyntax.TokenEqual
		digits := string(token.Bytes)
		if len(digits) == 3 && !strings.ContainsAny(digits, ".eE") && (digits[0] == '0' || afterEqual) {
			return Errorf(hcl.RangeBetween(tokens[i-2].Range, token.Range), "Comma in a number",
				"Write a number without separators, as in 10000, and a list in brackets, as in [10, 100].")
		}
	}
	return nil
}

const numberLimit = "The limit is 400 digits and a size between 1e-308 and 1e308; a division by zero has no result."

// isHugeNumber spots text that would take minutes to parse or print as a number.
func isHugeNumber(text string) bool {
	text = strings.TrimLeft(text, "+-")
	rest := strings.TrimLeft(text, "0123456789.")
	if len(text)-len(rest) > maxDigits {
		return true
	}
	if rest == text || rest == "" || !strings.ContainsRune("eEpP", rune(rest[0])) {
		return false
	}
	exponent, _ := strconv.ParseInt(rest[1:], 10, 64) // Clamped if too large, and 0 if no number.
	return exponent > maxExponent || exponent < -maxExponent
}

// checkTextLength refuses text of so many lines that the parser, which joins
// them in quadratic time, would pass the time limit.
func checkTextLength(tokens hclsyntax.Tokens) hcl.Diagnostics {
	const maxCopied = 4_000_000_000
	var copied, length, pieces int64
	for _, token := range tokens {
		if token.Type == hclsyntax.TokenStringLit || token.Type == hclsyntax.TokenQuotedLit {
			pieces++
		}
	}
	joined := false
	for _, token := range tokens {
		switch literal := token.Type == hclsyntax.TokenStringLit || token.Type == hclsyntax.TokenQuotedLit; {
		case !literal:
			length, joined = 0, false
		case joined:
			length += int64(len(token.Bytes))
			pieces--
			copied += length + 8*pieces
		default:
			length, joined = int64(len(token.Bytes)), true
		}
		if copied > maxCopied {
			return Errorf(token.Range, "Text too long", "Reading it would pass the limit of 5 s. Keep it in a file of its own, and read that with file().")
		}
	}
	return nil
}
