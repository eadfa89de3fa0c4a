package matrix

import (
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	row := Row{Outcome: Outcome{Status: StatusOK, OK: Known[int64](100), P99MS: Known(0.1), RPSRuns: []float64{5, 7}}}
	for body, want := range map[string]string{
		"condition = result.p99_ms <= 0.1 && min(result.rps_runs...) == 5": "",
		"condition = result.ok > 0 || result.rps > 1":                      "",
		"when = cell.concurrency > 10\ncondition = false":                  "",
		"condition = result.ok > 100":                                      `check "c" failed: result.ok > 100 is false (result.ok = 100)`,
		"condition = false\nmessage = \"only ${result.ok}\"":               `check "c" failed: only 100`,
		"condition = false\nmessage = upper(var.v)":                        `check "c" failed: (sensitive)`,
		"condition = result.rps != 1":                                      `check "c" failed: condition needs result.rps, which was not measured`,
		"condition = result.rps_runs[2] > 1":                               `check "c" failed: bench.hcl:6: Invalid index: The given key does not identify an element in this collection value: the given index is greater than or equal to the length of the collection`,
	} {
		plan := mustLoad(t, inMatrix(someLoad+"check \"c\" {\n"+body+"\n}")+"variable \"v\" {\nsensitive = true\n}", Options{Vars: []string{"v=hunter2"}})
		got := strings.Join(cellsOf(plan)[0].Check(row), "\n")
		wantEqual(t, want, strings.ReplaceAll(got, plan.File, "bench.hcl"))
	}
}

func TestGoalSeesTheProbe(t *testing.T) {
	cell := cellsOf(mustLoad(t, everything, Options{}))[0]
	for concurrency, want := range map[int]bool{10: false, 30: true} {
		got, err := cell.Goal(Row{Identity: Identity{Concurrency: concurrency}, Outcome: Outcome{P99MS: Known(20.0)}})
		if got != want || err != nil {
			t.Errorf("at %d: got %t, %v", concurrency, got, err)
		}
	}
	if holds, err := cell.Goal(Row{}); holds || err == nil {
		t.Errorf("with nothing measured: got %t, %v", holds, err)
	}
}
