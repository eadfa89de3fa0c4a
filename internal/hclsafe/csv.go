package hclsafe

import (
	"fmt"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// SeparatorAdvice is for a table whose first line holds one of OtherSeparators.
const (
	OtherSeparators = ";\t|"
	SeparatorAdvice = "csvdecode needs commas between the columns, not semicolons, tabs or bars. Save the file with commas"
)

// decodeCSV adds the likely cause to an error.
func decodeCSV(text string) (cty.Value, error) {
	rows, err := stdlib.CSVDecode(cty.StringVal(text))
	switch first, _, _ := strings.Cut(strings.TrimSpace(text), "\n"); {
	case err == nil || first == "":
		return rows, err
	case strings.ContainsAny(first, OtherSeparators):
		return rows, fmt.Errorf("%w. %s", err, SeparatorAdvice)
	default:
		return rows, fmt.Errorf("%w. The first line must give each column a name of its own, with no title or other line above it, and each row needs a value for every column", err)
	}
}
