package compare

import (
	"testing"

	"benchmatrix/matrix"
)

func TestHiddenLimit(t *testing.T) {
	// A pool of 5 behind an idle front end, with 50 ms for each request.
	level := func(concurrency int) matrix.Row {
		rps := 20 * float64(min(concurrency, 5))
		ms := matrix.Known(1000 * float64(concurrency) / rps)
		return matrix.Row{Identity: matrix.Identity{Concurrency: concurrency}, Outcome: matrix.Outcome{
			Status: matrix.StatusOK, RPS: matrix.Known(rps), MeanMS: ms, P50MS: ms, WaitMS: ms, MinMS: matrix.Known(50.0),
			ClientCPUPct: matrix.Known(2.0), ServerCPUPct: matrix.Known(3.0), ServerCPUUS: matrix.Known(300.0),
		}}
	}
	usual := []int{1, 4, 16, 64}
	for name, c := range map[string]struct {
		levels []int
		change func(*matrix.Row)
		want   HiddenLimit
	}{
		"a pool":                  {usual, func(*matrix.Row) {}, HiddenLimit{Low: 5, High: 5, Idle: true}},
		"no level below it":       {[]int{10, 40}, func(*matrix.Row) {}, HiddenLimit{Low: 5, High: 10, Idle: true}},
		"a front end out of view": {usual, func(r *matrix.Row) { r.ServerCPUPct.Known = false }, HiddenLimit{Low: 5, High: 5}},
		"large replies":           {usual, func(r *matrix.Row) { r.MBPerS = matrix.Known(110.0) }, HiddenLimit{Low: 5, High: 5, Idle: true, MayBeNetwork: true}},
		"still rising":            {[]int{1, 2, 4}, func(*matrix.Row) {}, HiddenLimit{}},
		"a cause is known":        {usual, func(r *matrix.Row) { r.Causes = []matrix.Cause{matrix.CauseServerWorkers} }, HiddenLimit{}},
		"a busy front end":        {usual, func(r *matrix.Row) { r.ServerCPUPct.Value = 60 }, HiddenLimit{}},
		"one busy core of many":   {usual, func(r *matrix.Row) { r.ServerCPUUS.Value = 8000 }, HiddenLimit{}},
		"a busy client":           {usual, func(r *matrix.Row) { r.ClientCPUPct.Value = 80 }, HiddenLimit{}},
		"slow bodies":             {usual, func(r *matrix.Row) { r.WaitMS.Value = 1 }, HiddenLimit{}},
	} {
		var rows []matrix.Row
		for _, concurrency := range c.levels {
			rows = append(rows, level(concurrency))
			c.change(&rows[len(rows)-1])
		}
		sweep := Sweeps(rows)[0]
		if got, found := sweep.HiddenLimit(sweep.Shape()); got != c.want || found != (c.want != HiddenLimit{}) {
			t.Errorf("%s: %+v, %t, want %+v", name, got, found, c.want)
		}
	}
}
