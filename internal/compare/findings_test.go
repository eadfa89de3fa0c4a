package compare_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"benchmatrix/internal/compare"
	"benchmatrix/matrix"
)

// typedSweep reads "LEVEL:RPS[:STATUS[:CAUSE]]" for each cell.
func typedSweep(cells string) []matrix.Row {
	var rows []matrix.Row
	for cell := range strings.FieldsSeq(cells) {
		parts := append(strings.Split(cell, ":"), "", "")
		row := matrix.Row{Identity: matrix.Identity{Target: "small", Requests: 1000}}
		row.Concurrency, _ = strconv.Atoi(parts[0])
		if rps, err := strconv.ParseFloat(parts[1], 64); err == nil {
			row.RPS = matrix.Known(rps)
		}
		if row.Status = matrix.Status(parts[2]); parts[3] != "" {
			row.Causes = []matrix.Cause{matrix.Cause(parts[3])}
		}
		rows = append(rows, row)
	}
	return rows
}

func sweepShapes(rows []matrix.Row) string {
	var words []string
	say := func(name string, row *matrix.Row, cause matrix.Cause) {
		if row != nil {
			words = append(words, strings.TrimSpace(fmt.Sprintf("%s %d %s", name, row.Concurrency, cause)))
		}
	}
	for _, sweep := range compare.Sweeps(rows) {
		if sweep.Partial {
			continue
		}
		shape := sweep.Shape()
		say("knee", shape.Knee, shape.Ceiling)
		say("bound", shape.Bound, "")
		if shape.Trend != compare.TrendLevel {
			words = append(words, [...]string{compare.TrendSaturated: "saturated", compare.TrendUnsure: "unsure", compare.TrendRising: "rising"}[shape.Trend])
		}
		say("collapse", shape.Collapse, shape.CollapseCause)
		say("dip", shape.Dip, "")
		for _, row := range shape.Failed {
			say("failed", row, "")
		}
	}
	return strings.Join(words, ", ")
}

func TestSweepShapes(t *testing.T) {
	for cells, want := range map[string]string{
		"1:100 10:900 100:1000 500:700 1000:699 2000:100":          "knee 10, collapse 1000",
		"2000:100 1:100 100:1000 10:899":                           "knee 100, collapse 2000",
		"1:1000 2:600 3:950 4:500 5:400":                           "knee 1, collapse 4",
		"1:1000 2:500 3:800":                                       "knee 1",
		"1:100 2:200 4:400":                                        "knee 4, rising",
		"80:800 90:900 100:1000":                                   "knee 90, rising",
		"10:500 100:950 1000:1000":                                 "knee 100",
		"1:100 2:200 4:9999:failed:server_nofile":                  "knee 2, collapse 4 server_nofile",
		"1:100 2::failed 4:100":                                    "knee 1, failed 2",
		"1:5:failed 2:5:failed":                                    "failed 1, failed 2",
		"1:100 2:100 4::skipped:client_nofile 8::pending":          "knee 1",
		"1:100 2:100 4:10 8::skipped":                              "knee 1, collapse 4",
		"1:50 2:100 4:99:ok:server_workers 8:9:ok:listen_overflow": "knee 2 server_workers, collapse 8 listen_overflow",
		"1:100 2:99 4:98 8:80:ok:listen_overflow":                  "knee 1",
		"1:95:ok:server_cpu 2:99 4:100:ok:client_cpu":              "knee 1 server_cpu",
		"1:100 2:200 4:400:ok:client_cpu":                          "bound 4",
		"1:100:ok:client_cpu 2:200:ok:client_cpu":                  "bound 2",
		"1:100 2:100 4:10:ok:client_cpu":                           "knee 1",
		"1:100 2:100 4:10:failed:client_cpu":                       "knee 1",
		"1:100 2:10 4:95:ok:client_cpu":                            "knee 1",
		"1:100:ok:client_cpu 2::failed":                            "bound 1, collapse 2",
		"1:100:ok:client_cpu 2:500":                                "",
		"5:196 200:221":                                            "knee 200, saturated",
		"10:1000 500:990 1000:1000 1025:1200":                      "knee 1025, saturated",
		"1:100 2:200 4:400 8:450":                                  "knee 8, saturated",
		"1:0 2:0":                                                  "",
		"1:100 2::ok":                                              "",
		"1:100 1:10":                                               "",
		"1:100 2::skipped":                                         "",
	} {
		if got := sweepShapes(typedSweep(cells)); got != want {
			t.Errorf("%s: got %q, want %q", cells, got, want)
		}
	}
}

func TestPacedCellsHaveNoKnee(t *testing.T) {
	rows := typedSweep("1:100 10:500 100:500")
	for i := range rows {
		rows[i].Rate = 500
	}
	if got := sweepShapes(rows); got != "" {
		t.Error(got)
	}
}

func TestSweepWhoseRequestsGrow(t *testing.T) {
	rows := typedSweep("10:90 10:700 100:1000 300:200 1000:950 1000:100 5000:400")
	for i, requests := range []int64{10, 5000, 5000, 300, 10000, 1000, 50000} {
		rows[i].Requests = requests
	}
	if got, want := sweepShapes(rows), "knee 100, collapse 5000"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestShortCellMakesNoCollapse(t *testing.T) {
	rows := typedSweep("10:1000 100:1000 1000:200")
	for i := range rows {
		rows[i].ElapsedS = matrix.Known(1000 / rows[i].RPS.Value)
	}
	if got := sweepShapes(rows); got != "knee 10" {
		t.Error(got)
	}
}

func TestOneStalledRepeatMakesNoCollapse(t *testing.T) {
	rows := typedSweep("10:1000 20:1000 40:200")
	rows[0].RPSRuns, rows[1].RPSRuns = []float64{990, 1000, 1010}, []float64{995, 1000, 1005}
	rows[2].RPSRuns = []float64{1000, 77, 1000}
	if got := sweepShapes(rows); got != "knee 10, dip 40" {
		t.Error(got)
	}
}

// sweepCollapseRates simulates eight levels, of which the last two keep a share of the rate.
func sweepCollapseRates(repeats int, noise, share float64) (found, byDefinition float64) {
	const trials = 1000
	random := rand.New(rand.NewPCG(5, uint64(repeats)))
	for range trials {
		rows, peak := typedSweep("1: 2: 4: 8: 16: 32: 64: 128:"), 0.0
		for i := range rows {
			row, rate := &rows[i], 1000.0
			if i >= 6 {
				rate *= share
			}
			for range repeats {
				row.RPSRuns = append(row.RPSRuns, rate*math.Exp(noise*random.NormFloat64()))
				row.ElapsedS = matrix.Known(row.ElapsedS.Value + 1000/row.RPSRuns[len(row.RPSRuns)-1])
			}
			row.Repeats, row.RPS = matrix.Known(int64(repeats)), matrix.Known(1000*float64(repeats)/row.ElapsedS.Value)
			peak = max(peak, row.RPS.Value)
		}
		if compare.Sweeps(rows)[0].Shape().Collapse != nil {
			found += 1.0 / trials
		}
		if rows[7].RPS.Value < 0.7*peak {
			byDefinition += 1.0 / trials
		}
	}
	return found, byDefinition
}

func TestNoiseAloneMakesNoCollapse(t *testing.T) {
	for _, c := range []struct {
		repeats         int
		noise, maxFalse float64
		minFound        float64
	}{{5, 0.3, 0.02, 0.8}, {3, 0.15, 0.02, 0.95}, {2, 0.15, 0.02, 0.6}, {1, 0.12, 0.02, 0.95}} {
		alarms, naive := sweepCollapseRates(c.repeats, c.noise, 1)
		found, _ := sweepCollapseRates(c.repeats, c.noise, 0.5)
		t.Logf("%d repeats, %.0f%% noise: %.1f%% false (%.1f%% by the 70%% rule alone), %.1f%% of halvings found",
			c.repeats, 100*c.noise, 100*alarms, 100*naive, 100*found)
		if alarms > c.maxFalse || found < c.minFound {
			t.Errorf("%+v is missed", c)
		}
	}
}
