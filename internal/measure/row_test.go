package measure

import (
	"fmt"
	"testing"
	"time"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/load"
	"benchmatrix/matrix"
)

func measured(ok, timeouts int64, findings ...diagnose.Finding) *Measurement {
	return &Measurement{Sample: &load.Sample{Tally: load.Tally{OK: ok, Timeouts: timeouts}, Elapsed: time.Second}, Findings: findings}
}

func rowOf(c matrix.Cell, repeats ...*Measurement) matrix.Row {
	rounds := Rounds{}
	for i, m := range repeats {
		rounds[i+1] = m
	}
	return Row(&c, rounds)
}

func TestRow(t *testing.T) {
	busy := diagnose.Finding{Cause: matrix.CauseClientCPU, Note: "busy"}
	overflow := diagnose.Finding{Cause: matrix.CauseListenOverflow, Note: "overflow"}
	skipped := &Measurement{Skipped: true, Findings: []diagnose.Finding{{Cause: matrix.CauseClientPorts, Note: "no ports"}}}
	shared := diagnose.Finding{Topic: "shared_cores", Note: "filled the cores"}
	unsettled := diagnose.Finding{Topic: "unsettled", Note: "measured without settling"}
	late := measured(5, 0)
	late.Sample.Stop = load.StopDeadline
	found := func(capacity float64, note string) *Measurement {
		m := measured(9, 0, diagnose.Finding{Note: note})
		m.Capacity = &capacity
		return m
	}
	type repeats = []*Measurement
	for name, c := range map[string]struct {
		maxErrorPct float64
		repeats     repeats
		want        string
	}{
		"well":                    {0, repeats{measured(10, 0)}, "ok [] "},
		"one error":               {0, repeats{measured(9, 1)}, "failed [] 1 of 10 requests failed."},
		"exactly the most errors": {0.29, repeats{measured(9971, 29)}, "ok [] 29 of 10,000 requests failed."},
		"one error more":          {0.29, repeats{measured(9970, 30)}, "failed [] 30 of 10,000 requests failed."},
		"errors of all repeats":   {10, repeats{measured(8, 2), measured(10, 0)}, "ok [] 2 of 20 requests failed."},
		"a cause in few repeats":  {0, repeats{measured(9, 0, busy), measured(9, 0), measured(9, 0)}, "ok [] "},
		"a cause in most repeats": {0, repeats{measured(9, 0, busy), measured(9, 0), measured(9, 0, busy)}, "ok [client_cpu] busy."},
		"the failure's cause first": {0, repeats{measured(10, 0, busy), measured(9, 1, overflow)},
			"failed [listen_overflow client_cpu] overflow. Busy. 1 of 20 requests failed."},
		"the median search's note": {0, repeats{found(30, "high"), found(10, "low"), found(20, "middle")}, "ok [] middle."},
		"each topic once": {0, repeats{measured(9, 0, shared), measured(9, 0, shared, unsettled), measured(9, 0)},
			"ok [] filled the cores. Measured without settling."},
		"skipped":        {0, repeats{skipped, skipped}, "skipped [client_ports] no ports."},
		"partly skipped": {100, repeats{measured(10, 0), skipped}, "failed [client_ports] no ports. 1 of 2 repeats had to be skipped."},
		"stopped early": {100, repeats{measured(10, 0), late},
			"failed [] stopped at the deadline, after 1 s and 5 requests. Raise deadline, or ask for fewer requests."},
	} {
		row := rowOf(matrix.Cell{MaxErrorPct: c.maxErrorPct, Repeats: len(c.repeats)}, c.repeats...)
		if got := fmt.Sprint(row.Status, " ", row.Causes, " ", row.Note); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestNotesKeepTheirText(t *testing.T) {
	got := joinNotes([]string{"too slow!", "", "état critique", "p99_ms is high.", "localhost:80 went away", "遅い。", "failed: twice"})
	if want := "too slow! État critique. p99_ms is high. localhost:80 went away. 遅い。 Failed: twice."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCapacityIsALowerBoundIfAnOpenSearchCouldRaiseIt(t *testing.T) {
	found := func(capacity float64, open bool) *Measurement {
		m := measured(9, 0)
		m.Capacity, m.LowerBound = &capacity, open
		return m
	}
	for i, c := range []struct {
		repeats []*Measurement
		want    bool
	}{
		{[]*Measurement{found(200, true)}, true},
		{[]*Measurement{found(200, false)}, false},
		{[]*Measurement{found(150, false), found(160, false), found(200, true)}, false},
		{[]*Measurement{found(100, true), found(160, false), found(200, false)}, true},
	} {
		if row := rowOf(matrix.Cell{Repeats: 3}, c.repeats...); row.LowerBound != c.want {
			t.Errorf("case %d: a capacity of %v has lower_bound %v", i, row.Capacity.Value, row.LowerBound)
		}
	}
}

func TestRoundsPastTheRepeatsConfirm(t *testing.T) {
	m := measured(9, 0)
	for repeats, want := range map[int]matrix.Measured[int64]{4: {}, 3: matrix.Known[int64](1), 1: matrix.Known[int64](3)} {
		if got := rowOf(matrix.Cell{Repeats: repeats}, m, m, m, m).ConfirmRepeats; got != want {
			t.Errorf("4 rounds of %d repeats: got %v, want %v", repeats, got, want)
		}
	}
}
