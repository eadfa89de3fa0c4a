package hclsafe

import (
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"benchmatrix/internal/textfile"
)

// Format returns source in canonical layout, as UTF-8 with LF line ends. It
// refuses a file with a syntax error, and one whose encoding is not certain.
func Format(source []byte, filename string) ([]byte, error) {
	text, err := textfile.DecodeStrict(source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filename, err)
	}
	before, diags := Parse(text, filename)
	if diags.HasErrors() {
		// With no source line: it may hold a secret.
		return nil, fmt.Errorf("%s: %s\n  %s", Place(diags[0]), diags[0].Summary, strings.Join(strings.Fields(diags[0].Detail), " "))
	}
	if text = strings.TrimRight(text, " \t\n"); text != "" {
		text += "\n"
	}
	formatted := hclwrite.Format([]byte(text))
	if after, _ := Parse(string(formatted), filename); after == nil || after.Digest != before.Digest {
		return nil, fmt.Errorf("%s: formatting would change its meaning, so it is left as it is", filename)
	}
	return formatted, nil
}
