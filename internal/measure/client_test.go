package measure

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/load"
	"benchmatrix/matrix"
)

func TestARepeatWithADelayedClient(t *testing.T) {
	paused := func(ok, timeouts, own int64) *Measurement {
		return measured(ok, timeouts, diagnose.Finding{Cause: matrix.CauseClientPaused, Note: "paused", Delayed: true, Timeouts: own})
	}
	gaveUp := paused(990, 10, 10)
	gaveUp.Sample.Stop = load.StopNoAnswer
	for name, c := range map[string]struct {
		repeat *Measurement
		want   string
	}{
		"moved the rate":        {paused(500, 0, 0), "ok [client_paused] true"},
		"moved nothing":         {paused(990, 0, 0), "ok [] false"},
		"its own timeouts":      {paused(990, 10, 10), "ok [client_paused] true"},
		"gave up over them":     {gaveUp, "ok [client_paused] true"},
		"the server's timeouts": {paused(990, 10, 0), "failed [client_paused] true"},
	} {
		row := rowOf(matrix.Cell{Repeats: 4}, measured(1000, 0), c.repeat, measured(1000, 0), measured(1000, 0))
		if got := fmt.Sprint(row.Status, " ", row.Causes, " ", row.LowerBound); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAConcurrencyThatWasNotReached(t *testing.T) {
	for name, c := range map[string]struct {
		id       matrix.Identity
		sent     int64
		inFlight float64
		want     string
	}{
		"few requests": {matrix.Identity{Concurrency: 10_000}, 20_000, 1000, "10,000 was not reached: 1,000 requests were in flight on average. With under 5"},
		"fast replies": {matrix.Identity{Concurrency: 100}, 20_000, 49, "replies waited for the client"},
		"half":         {matrix.Identity{Concurrency: 100}, 20_000, 50, ""},
		"one user":     {matrix.Identity{Concurrency: 1}, 20_000, 0.4, ""},
		"a rate":       {matrix.Identity{Concurrency: 100, Rate: 10}, 20_000, 1, ""},
		"thinking":     {matrix.Identity{Concurrency: 100, Think: time.Second}, 20_000, 1, ""},
	} {
		m := measured(c.sent, 0)
		m.Sample.BusySeconds = c.inFlight
		if note := rowOf(matrix.Cell{ID: c.id}, m).Note; !strings.Contains(note, c.want) || c.want == "" && note != "" {
			t.Errorf("%s: got %q, want %q", name, note, c.want)
		}
	}
}
