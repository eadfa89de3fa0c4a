package diagnose

import (
	"strings"
	"testing"

	"benchmatrix/internal/load"
)

func TestAHintDoesNotDependOnTheReasonsWording(t *testing.T) {
	for want, failure := range map[string]load.Failure{
		"Check the URL":             {Fault: load.FaultStatus, Status: 404},
		"limits the rate":           {Fault: load.FaultStatus, Status: 429},
		"expect_body":               {Fault: load.FaultContent},
		"Correct the target's size": {Fault: load.FaultBody},
	} {
		failure.Reason, failure.Count = "status 401, expected text", 1
		if got := Errors(&load.Tally{BadStatus: 1, Failures: []load.Failure{failure}}); !strings.Contains(got, want) {
			t.Errorf("%+v gives %q, want %q in it", failure, got, want)
		}
	}
}
