package compare

import (
	"testing"

	"benchmatrix/matrix"
)

func TestACheckThatFailsOnTheClientsFiguresBreaksNothing(t *testing.T) {
	for first, want := range map[matrix.Cause]matrix.Verdict{
		matrix.CauseCheckFailed: matrix.VerdictUnsure, matrix.CauseErrorResponses: matrix.VerdictBroke,
	} {
		after := matrix.Row{Outcome: matrix.Outcome{Status: matrix.StatusFailed, Causes: []matrix.Cause{first, matrix.CauseClientCPU}}}
		if got := (pair{before: &matrix.Row{}, after: &after}).statusChange().Verdict; got != want {
			t.Errorf("with %s: got %s, want %s", first, got, want)
		}
	}
}
