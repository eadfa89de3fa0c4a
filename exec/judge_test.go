package exec

import (
	"fmt"
	"testing"
	"time"

	"benchmatrix/internal/load"
	"benchmatrix/internal/store"
	"benchmatrix/matrix"
)

func measured(ok, timeouts int64, findings ...store.Finding) *store.Measurement {
	return &store.Measurement{Sample: &load.Sample{Tally: load.Tally{OK: ok, Timeouts: timeouts}, Elapsed: time.Second}, Findings: findings}
}

func TestJudge(t *testing.T) {
	busy := store.Finding{Cause: matrix.CauseClientCPU, Note: "busy"}
	overflow := store.Finding{Cause: matrix.CauseListenOverflow, Note: "overflow"}
	skipped := &store.Measurement{Skipped: true, Findings: []store.Finding{{Cause: matrix.CauseClientPorts, Note: "no ports"}}}
	late := measured(5, 0)
	late.Sample.Stop = load.StopDeadline
	found := func(capacity float64, note string) *store.Measurement {
		m := measured(9, 0, store.Finding{Note: note})
		m.Capacity = &capacity
		return m
	}
	type repeats = []*store.Measurement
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
		"skipped":                  {0, repeats{skipped, skipped}, "skipped [client_ports] no ports."},
		"partly skipped":           {100, repeats{measured(10, 0), skipped}, "failed [client_ports] no ports. 1 of 2 repeats had to be skipped."},
		"stopped early": {100, repeats{measured(10, 0), late},
			"failed [] stopped at the deadline, after 1 s and 5 requests. Raise deadline, or ask for fewer requests."},
	} {
		row := judge(&matrix.Cell{MaxErrorPct: c.maxErrorPct}, c.repeats, false)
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
