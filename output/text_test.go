package output

import (
	"slices"
	"testing"
)

func TestJoinKnownLeavesItsArgumentAlone(t *testing.T) {
	parts := []string{"a", "", "b"}
	if got := joinKnown(", ", parts...); got != "a, b" || !slices.Equal(parts, []string{"a", "", "b"}) {
		t.Errorf("got %q, and the parts are now %q", got, parts)
	}
}
