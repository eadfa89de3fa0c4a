package measure

import (
	"slices"
	"testing"

	"benchmatrix/internal/diagnose"
	"benchmatrix/matrix"
)

func TestDetailHasEachWarningOnce(t *testing.T) {
	rounds := Rounds{
		1: {Findings: []diagnose.Finding{{Cause: matrix.CauseServerCPU, Note: "busy"}, {Topic: "pool", Note: "cold"}}},
		2: {Findings: []diagnose.Finding{{Topic: "capacity", Note: "the goal fails"}, {Topic: "pool", Note: "still cold"}}},
	}
	if got := rounds.Detail().Warnings; !slices.Equal(got, []matrix.Warning{{Topic: "pool", Text: "cold"}}) {
		t.Errorf("got %v", got)
	}
}
