package output_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"benchmatrix/internal/compare"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

// typed is a sweep as people type it: identity, status and rps. A rate below 0 is that of a failed cell.
func typed(target string, rates ...float64) []matrix.Row {
	var rows []matrix.Row
	for i, rps := range rates {
		row := matrix.Row{Identity: identity(target, 1000, 10<<i), Outcome: matrix.Outcome{Status: matrix.StatusOK, RPS: matrix.Known(rps)}}
		if rps < 0 {
			row.Status, row.RPS = matrix.StatusFailed, matrix.Known(-rps)
		}
		rows = append(rows, row)
	}
	return rows
}

func lacks(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, word := range unwanted {
		if strings.Contains(strings.Join(strings.Fields(text), " "), word) {
			t.Errorf("%q is in:\n%s", word, text)
		}
	}
}

func TestFindingsHeadEachReport(t *testing.T) {
	for want, rates := range map[string][]float64{
		"small: the knee is at 20 connections, and the peak is 1,000 rps. It collapses at 80 connections, to 69% of the peak.": {500, 950, 1000, 699},
		"small: still rising at 40 connections, with 400 rps, so the knee may lie higher.":                                     {100, 200, 400},
		"It failed at 20 and 40 connections, but not at every higher level.":                                                   {100, -900, -900, 100},
		"small: every level failed.": {-1, -1},
	} {
		result := &matrix.Result{Rows: typed("small", rates...)}
		for _, write := range []writer{view(result, output.Options{}), view(result, output.Options{View: "findings"}), report(result, "md"), report(result, "html")} {
			contains(t, render(t, write), want)
		}
	}
	contains(t, render(t, view(&matrix.Result{Rows: typed("small", 500, 950, 1000, 699)}, output.Options{View: "findings", Format: "csv"})),
		"think_s,finding,value,", "full,small,1000,,,false,http/1.1,,,knee,20,false,", ",collapse,80,")
}

func TestManyFindingsStayShortAndKeepTheWorst(t *testing.T) {
	result := &matrix.Result{}
	for i := range 40 {
		result.Rows = append(result.Rows, typed(fmt.Sprint("t", i), 100, 100, float64(100-i/34*90))...)
	}
	text := render(t, report(result, "md"))
	contains(t, text, "t34: the knee", "36 more sweeps, 2 of them with a failure or a collapse")
	if n := strings.Count(text, "the knee is"); n != 4 {
		t.Errorf("%d findings at the top", n)
	}
	if n := strings.Count(render(t, view(result, output.Options{View: "findings", Format: "md"})), "the knee is"); n != 40 {
		t.Errorf("%d findings in the view", n)
	}
}

func TestFindingsAndCellsNameTheTierOfAStack(t *testing.T) {
	rows := typed("page", 100, 480, 500, 505)
	for i := range rows[1:] {
		row := &rows[1+i]
		row.Causes, row.Tier, row.TierCPU = []matrix.Cause{matrix.CauseServerWorkers}, "php-fpm", []matrix.TierCPU{{Tier: "nginx"}, {Tier: "php-fpm"}}
	}
	got := render(t, view(&matrix.Result{Rows: rows}, output.Options{Width: 200}))
	if !strings.Contains(got, "(server_workers in php-fpm).") || !strings.Contains(got, "  server_workers in php-fpm  ") {
		t.Error(got)
	}
}

func TestCapacity(t *testing.T) {
	for lowerBound, want := range map[bool][]string{
		false: {"the capacity is 1,250 users.", "ok 1,250", ",capacity,1250,false,"},
		true:  {"at least 1,250 users, as the search ended before its goal failed", "≥1,250", ",capacity,1250,true,"},
	} {
		result := &matrix.Result{Rows: mixedResult().Rows[4:]}
		result.Rows[0].LowerBound, result.Rows[0].Note = lowerBound, "the goal still holds"
		contains(t, render(t, view(result, output.Options{}))+render(t, view(result, output.Options{View: "findings", Format: "csv"})), want...)
	}
	result := &matrix.Result{Rows: mixedResult().Rows[4:]}
	row := &result.Rows[0]
	row.Status, row.Capacity = matrix.StatusFailed, matrix.Measured[float64]{}
	row.Causes = []matrix.Cause{matrix.CauseGoalMissed, matrix.CauseServerDown}
	contains(t, render(t, view(result, output.Options{View: "findings", Format: "csv"})), ",capacity,,false,goal_missed,", "(server_down)")
}

func TestDetailListsProbesAndFailedURLs(t *testing.T) {
	result := &matrix.Result{Rows: mixedResult().Rows[4:]}
	detail := result.Rows[0].Detail
	detail.Probes = []matrix.Probe{
		{Repeat: 1, Value: 1250, Held: true, Outcome: matrix.Outcome{RPS: matrix.Known(310.0)}},
		{Repeat: 1, Value: 1300, Outcome: matrix.Outcome{RPS: matrix.Known(290.0), Causes: []matrix.Cause{matrix.CauseServerWorkers}}},
	}
	for i := range 25 {
		detail.FailedURLs = append(detail.FailedURLs, matrix.ErrorCount{What: fmt.Sprint("/page", i), Count: int64(25 - i)})
	}
	contains(t, render(t, view(result, output.Options{View: "detail"})), "1 1,250 held 310 2 1,300 missed 290 server_workers", "/page0 (25)", "5 more")
	contains(t, render(t, view(result, output.Options{View: "detail", Format: "csv"})), "/page24=1,1250=held 1300=missed")
}

func TestDriftAndDailyTotals(t *testing.T) {
	const drift, daily = "rps 1,000 to 800 (-20%)", "77,800,000 good requests and 117 GB per 24 hours, extrapolated"
	result := soakResult(60)
	for _, write := range []writer{view(result, output.Options{}), view(result, output.Options{View: "intervals"}), report(result, "md"), report(result, "html")} {
		contains(t, render(t, write), drift, daily, "server memory 100 MB to 200 MB (+100%)")
	}

	// A request that hangs keeps whole windows open after the load has ended.
	tail := &result.Rows[0].Detail.Intervals[60]
	tail.Length, tail.RPS = time.Minute, matrix.Known(0.0)
	contains(t, render(t, report(result, "md")), drift)

	killed := soakResult(60)
	killed.Rows[0].Outcome = matrix.Outcome{Status: matrix.StatusPending}
	killed.Rows[0].Detail = &matrix.Detail{Intervals: killed.Rows[0].Detail.Intervals[:1]}
	text := render(t, view(killed, output.Options{View: "intervals"}))
	contains(t, text, "86,400,000 good requests", "has not reached its end", "Drift is not known")
	lacks(t, text, "NaN")
}

func TestDriftIsToldFromChance(t *testing.T) {
	for want, p99s := range map[string][]float64{
		"p99 10.0 ms to 19.0 ms (+90%), server":                                {10, 11, 12, 13, 14, 15, 16, 17, 18, 19},
		"p99 19.0 ms to 10.0 ms (-47%), server":                                {19, 18, 17, 16, 15, 14, 13, 12, 11, 10},
		"That may be chance for p99, where the first 5 and the last 5 windows": {10, 18, 12, 19, 14, 11, 16, 13, 15, 19},
		"It takes 8 windows to tell drift from chance.":                        {10, 11, 12, 13, 14, 15, 16},
	} {
		result := soakResult(60)
		detail := result.Rows[0].Detail
		detail.Intervals = detail.Intervals[:len(p99s)]
		for i, p99 := range p99s {
			detail.Intervals[i].P99MS = matrix.Known(p99)
		}
		text := render(t, view(result, output.Options{View: "findings"}))
		if contains(t, text, want); !strings.Contains(want, "chance") {
			lacks(t, text, "chance")
		}
	}
}

func TestRisingNeedsGrowthBeyondLatencyAndNoise(t *testing.T) {
	for want, cells := range map[string][2]matrix.Row{
		"or below, and the peak is 221 rps. The server is saturated: 200 connections gave 13% more requests than 5, at 35 times the latency.": {
			measured(identity("php", 5000, 5), 196, 1), measured(identity("php", 5000, 200), 221, 1)},
		"12 connections gave 20% more requests than 10, which may be noise.": {
			measured(identity("php", 5000, 10), 100, 1), measured(identity("php", 5000, 12), 120, 1)},
		"still rising at 20 connections": {measured(identity("php", 5000, 10), 100, 1), measured(identity("php", 5000, 20), 190, 1)},
	} {
		contains(t, render(t, view(&matrix.Result{Rows: cells[:]}, output.Options{View: "findings"})), want)
	}
}

func TestNothingRestsOnUnreachedOrStarvedCells(t *testing.T) {
	result := &matrix.Result{}
	for concurrency, rps := range map[int]float64{10: 1000, 100: 1010, 1000: 100, 10000: 1500} {
		row := measured(identity("small", 100_000, concurrency), rps, 1)
		row.InFlight.Value, row.LowerBound = min(row.InFlight.Value, 1000), concurrency == 1000
		result.Rows = append(result.Rows, row)
	}
	text := render(t, report(result, "md"))
	contains(t, text, "the knee is at 10 connections or below, and the peak is 1,010 rps among the levels that count.", "Left out, as the client was the limit: 1,000 connections.",
		"Left out, as under half of the connections had a request in flight: 10,000 connections.", "†1,500", "†10,000", "† marks")
	lacks(t, text, "collapses", "rising")
	contains(t, render(t, report(result, "html")), "under half of their concurrency in flight are left out", "△ the client was the limit")
}

func TestTimeoutsOfStarvedClientBreakNothing(t *testing.T) {
	good := measured(identity("small", 1000, 10), 1000, 1)
	starved := failed(measured(good.Identity, 100, 1), 50)
	starved.Causes = []matrix.Cause{matrix.CauseClientCPU}
	diff, err := compare.Diff([]*matrix.Result{{Rows: []matrix.Row{good}}}, &matrix.Result{Rows: []matrix.Row{starved}}, compare.Options{})
	if err != nil {
		t.Fatal(err)
	}
	text := render(t, func(w io.Writer) error { return output.WriteDiff(w, diff, output.Options{}) }) + render(t, output.Mail{Result: diff.New, Diff: diff}.Write)
	contains(t, text, "Timed out while the client was the limit", "(the timeouts may be the client's)")
	lacks(t, text, "broke", "Not ok on either side")
}

func TestPlanStatesItsAssumption(t *testing.T) {
	forecast := &matrix.Forecast{Estimate: 46 * time.Second, Assumption: "at the speeds of the last run"}
	contains(t, render(t, plan(forecast, output.Options{})), "about 46 s at the speeds of the last run.")
}
