package output_test

import (
	"fmt"
	"strings"
	"testing"

	"benchmatrix/internal/compare"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

func TestAMailStatesASharedCauseOnce(t *testing.T) {
	run := &matrix.Result{}
	add := func(target string, cause matrix.Cause, reason string) {
		row := nightlyRow(target, len(run.Rows)+2, 0)
		row.Causes, row.Note = []matrix.Cause{cause}, fmt.Sprintf("%s (%d)", reason, row.Concurrency)
		row.Detail = &matrix.Detail{Errors: []matrix.ErrorCount{{What: reason}}}
		run.Rows = append(run.Rows, row)
	}
	for range 7 {
		add("php", matrix.CauseServerDown, "refused")
	}
	add("css", matrix.CauseErrorResponses, "status 404")
	add("img", matrix.CauseErrorResponses, "status 404")
	add("api", matrix.CauseErrorResponses, "status 500")
	text := render(t, output.Mail{Result: run}.Write)
	contains(t, text, "And 5 more like these.", "Likely cause of these 7, as seen in the first: server_down: refused (2)",
		"Likely cause of these 2, as seen in the first: error_responses: status 404 (9)", "Likely cause: error_responses: status 500 (11)")
	if strings.Count(text, "server_down") != 1 || strings.Count(text, "failed: ") != 4 {
		t.Error(text)
	}
}

func TestABusyMachineHoldsBackSmallChangesInLatency(t *testing.T) {
	table := func(otherPct *float64, rps float64, p50s ...float64) *matrix.Result {
		result := &matrix.Result{Run: &matrix.RunInfo{OtherCPUPct: otherPct}}
		for i, p50 := range p50s {
			row := nightlyRow(fmt.Sprint("t", i), 1, rps)
			row.P50MS, row.P50MSRuns = matrix.Known(p50), []float64{p50, 1.01 * p50, 0.99 * p50, p50, p50}
			result.Rows = append(result.Rows, row)
		}
		return result
	}
	calm, busy := new(19.0), new(48.0)
	for name, c := range map[string]struct {
		before, now *float64
		rps         float64
		p50s        []float64
		// mail is nil if there is to be none.
		mail []string
	}{
		"busy now":    {calm, busy, 1000, []float64{0.9, 0.9, 0.9}, nil},
		"busy before": {busy, nil, 1000, []float64{0.9, 0.9, 0.9}, nil},
		"calm":        {nil, calm, 1000, []float64{0.9, 0.9, 0.9}, []string{"as a whole: p50_ms"}},
		"all large":   {nil, busy, 1000, []float64{2, 2, 2}, []string{"as a whole: p50_ms", "Other work took 48% of the CPU in this run."}},
		"one large": {calm, busy, 1000, []float64{0.9, 0.9, 2}, []string{
			"Targets that got worse: t2.", "but the machine was busy", "19% of the CPU in the baseline's last run", "2 changes in latency",
		}},
		"rps": {calm, busy, 500, []float64{0.9, 0.9, 0.9}, []string{"as a whole: rps -50.0%", "3 changes in latency"}},
	} {
		t.Run(name, func(t *testing.T) {
			now := table(c.now, c.rps, c.p50s...)
			whole, err := compare.Diff([]*matrix.Result{table(c.before, 1000, 0.2, 0.2, 0.2)}, now, compare.Options{ThresholdPct: 5})
			if err != nil {
				t.Fatal(err)
			}
			diff := compare.HoldBack(whole)
			if !whole.Regressed() || diff.Regressed() != (c.mail != nil) {
				t.Fatalf("regressed: %t, and %t after holding back", whole.Regressed(), diff.Regressed())
			}
			text := render(t, output.Mail{Result: now, Diff: diff}.Write)
			if contains(t, text, c.mail...); name == "calm" {
				lacks(t, text, "busy", "Other work")
			}
		})
	}
}
