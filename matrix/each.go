package matrix

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/human"
	"benchmatrix/internal/placeholder"
)

const eachRowName = "each.row"

var (
	eachNames   = []string{"id", "n", "row", "user"}
	eachSources = map[string]placeholder.Source{"each.id": placeholder.ID, "each.n": placeholder.Number, "each.user": placeholder.User}
)

// requestValue returns the placeholder of each.NAME or captured.NAME. It reports false for each.row without data.
func (s *scope) requestValue(name string) (cty.Value, bool) {
	if capture, ok := strings.CutPrefix(name, "captured."); ok {
		return s.evaluator.Placeholder(placeholder.Value{Source: placeholder.Captured, Name: capture}), true
	}
	switch {
	case name != eachRowName:
		return s.evaluator.Placeholder(placeholder.Value{Source: eachSources[name]}), true
	case s.data == nil:
		return cty.NilVal, false
	default:
		return s.data.row, true
	}
}

// checkRowReference lists no columns: in a file without a line of names, they are the first row's values.
func (s *scope) checkRowReference(r reference) hcl.Diagnostics {
	switch {
	case r.String() != eachRowName || r.implied:
		return nil
	case s.data == nil:
		return hclsafe.Errorf(r.at, "No data", `each.row is a row of the target's data. Set that, as in data = csvdecode(file("users.csv")).`)
	case r.member == "" || slices.Contains(s.data.columns, r.member):
		return nil
	}
	hint := hclsafe.DidYouMean(r.member, s.data.columns)
	if slices.ContainsFunc(s.data.columns, func(name string) bool { return strings.TrimSpace(name) == r.member }) {
		hint = " One has that name with a space beside it. Remove the spaces around the commas."
	} else if hint == "" {
		hint = " It has " + human.Plural(len(s.data.columns), "column") + ". In a CSV file the first line names them, with no title above it."
	}
	return hclsafe.Errorf(r.at, "Unknown column", "data has no column %q.%s", r.member, hint)
}

// namesIn returns the columns or the captures that a text uses.
func namesIn(text string, source placeholder.Source) (names []string) {
	_, values := placeholder.Split(text)
	for _, v := range values {
		if v.Source == source {
			names = append(names, v.Name)
		}
	}
	return names
}
