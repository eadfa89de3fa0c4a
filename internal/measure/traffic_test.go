package measure

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/load"
	"benchmatrix/matrix"
)

// timed has n times of the same length.
func timed(n int64, each time.Duration) load.Distribution {
	return load.Distribution{Count: n, Min: each, Max: each, Sum: float64(n) * float64(each), Buckets: [][2]int64{{int64(each), n}}}
}

func repeatOf(ok int64, elapsed, latency time.Duration) *Measurement {
	return &Measurement{Sample: &load.Sample{Tally: load.Tally{OK: ok, Total: timed(ok, latency)}, Elapsed: elapsed}}
}

func TestRequestsAddUpOverRepeats(t *testing.T) {
	repeat := func(latency time.Duration) *Measurement {
		m := repeatOf(40, time.Second, latency)
		m.Sample.Requests = []load.RequestTally{
			{Tally: load.Tally{Timeouts: 1}},
			{Name: "login", Once: true, Tally: load.Tally{OK: 2, Total: timed(2, latency)}},
			{Name: "item", Tally: load.Tally{OK: 30, BadStatus: 1, Bytes: 600, Total: timed(30, latency)}},
		}
		return m
	}
	requests := Rounds{1: repeat(time.Millisecond), 2: repeat(3 * time.Millisecond)}.Detail().Requests
	if len(requests) != 3 || requests[2].Name != "" {
		t.Fatalf("got %+v", requests)
	}
	login, item := requests[0], requests[1]
	if !login.Once || login.OK.Value != 4 || login.MeanMS.Value != 2 || login.RPS.Known || login.MBPerS.Known || login.ElapsedS.Known {
		t.Errorf("login: %+v", login)
	}
	if item.Sent.Value != 62 || item.RPS.Value != 30 || item.Bytes.Value != 1200 || item.MinMS.Value != 1 || item.MaxMS.Value != 3 {
		t.Errorf("item: %+v", item)
	}
	if item.Connections.Known || item.Retries.Known || item.InFlight.Known || item.ConnectMS.Known || item.WaitMS.Known {
		t.Errorf("item has figures that were not measured: %+v", item)
	}
}

func TestRowCostsNoMoreForAMix(t *testing.T) {
	plain, mix := repeatOf(100, time.Second, time.Millisecond), repeatOf(100, time.Second, time.Millisecond)
	for name := range strings.SplitSeq("abcdefghijklmnopqrst", "") {
		mix.Sample.Requests = append(mix.Sample.Requests, load.RequestTally{Name: name, Tally: plain.Sample.Tally})
	}
	cost := func(m *Measurement) float64 {
		return testing.AllocsPerRun(20, func() { rowOf(matrix.Cell{}, m, m, m, m) })
	}
	if ofMix, ofPlain := cost(mix), cost(plain); ofMix > ofPlain+10 {
		t.Errorf("a mix takes %v allocations, and a plain cell %v", ofMix, ofPlain)
	}
}

func TestAFailedSetupHasNoFigures(t *testing.T) {
	tally := load.Tally{Timeouts: 3, Other: load.OtherTimes{Total: timed(3, time.Minute)},
		Failures: []load.Failure{{Fault: load.FaultTimeout, Reason: "timed out connecting", Step: "login", Count: 3}}}
	setup := &Measurement{ServerCPU: new(0.5), CPUSeconds: new(1.0), DeferredSeconds: new(1.0), Sample: &load.Sample{
		Tally: tally, Stop: load.StopSetup, CPU: 0.9, Requests: []load.RequestTally{{Name: "login", Once: true, Tally: tally}},
	}}
	const reason = `timed out connecting in step "login"`
	const note = "a step before the measurement failed, so nothing was measured: 3 " + reason + "."
	count, zero := matrix.Known[int64], matrix.Known[int64](0)
	want := matrix.Outcome{Status: matrix.StatusFailed, Note: note, Repeats: count(1),
		Sent: count(3), Timeouts: count(3), OK: zero, BadStatus: zero, BadBody: zero, ConnErrors: zero}
	if got := rowOf(matrix.Cell{Repeats: 1, MaxErrorPct: 100}, setup).Outcome; !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	if d := (Rounds{1: setup}).Detail(); d.Total.Count > 0 || d.Percentiles != nil || d.Requests[0].MaxMS.Known || d.Errors[0].What != reason {
		t.Errorf("the details are %+v", d)
	}
	row := rowOf(matrix.Cell{Repeats: 2}, setup, repeatOf(100, time.Second, time.Millisecond))
	if row.Status != matrix.StatusFailed || row.MaxMS.Value != 1 || row.RPS.Value != 100 || row.Note != "in 1 of 2 repeats, "+note {
		t.Errorf("beside a good repeat: %+v", row.Outcome)
	}
	if row := rowOf(matrix.Cell{Repeats: 2}, setup, setup); row.Timeouts.Value != 6 || row.Note != "a step before the measurement failed, so nothing was measured: 6 "+reason+"." {
		t.Errorf("in both repeats: %+v", row.Outcome)
	}
}

func TestAWarmingCache(t *testing.T) {
	const ms = time.Millisecond
	cold, warm := repeatOf(300, 1200*ms, 40*ms), repeatOf(300, 25*ms, ms/2)
	with := func(m *Measurement, change func(*Measurement)) *Measurement {
		changed := &Measurement{Sample: new(*m.Sample)}
		change(changed)
		return changed
	}
	delayed := with(cold, func(m *Measurement) {
		m.Findings = []diagnose.Finding{{Cause: matrix.CauseClientPaused, Note: "paused", Delayed: true}}
	})
	busy := with(warm, func(m *Measurement) { m.Findings = []diagnose.Finding{{Cause: matrix.CauseClientCPU, Note: "busy"}} })
	stalled := with(cold, func(m *Measurement) { m.Sample.Total, m.Sample.Total.Max = warm.Sample.Total, time.Second })
	erring := with(cold, func(m *Measurement) { m.Sample.BadStatus = 5000 })
	found := func(m *Measurement) *Measurement { return with(m, func(m *Measurement) { m.Capacity = new(8.0) }) }
	paced := func(latency time.Duration) *Measurement { return repeatOf(100, time.Second, latency) }
	const byRate = "cache may be warming: the first repeat had 250 rps and later ones 12,000, and the cell's figures mix both. Put ${each.id}"
	type repeats = []*Measurement
	for name, c := range map[string]struct {
		repeats repeats
		want    string
	}{
		"a list of URLs":      {repeats{cold, warm, warm}, byRate},
		"two repeats":         {repeats{cold, warm}, byRate},
		"slowly":              {repeats{cold, cold, warm, warm, warm}, byRate},
		"up to the client":    {repeats{cold, busy, busy}, byRate},
		"paced":               {repeats{paced(40 * ms), paced(ms), paced(ms)}, "had a p50 of 40 ms and later ones 1 ms"},
		"paced, microseconds": {repeats{paced(ms / 2), paced(ms / 10)}, ""},
		"twice as fast":       {repeats{cold, repeatOf(300, 600*ms, 20*ms)}, ""},
		"one fast repeat":     {repeats{cold, cold, cold, warm}, ""},
		"slower":              {repeats{warm, cold, cold}, ""},
		"tiny":                {repeats{repeatOf(300, 30*ms, 4*ms), repeatOf(300, 3*ms, ms/2)}, ""},
		"a delayed client":    {repeats{delayed, warm, warm}, ""},
		"one stalled request": {repeats{stalled, warm, warm}, ""},
		"errors at first":     {repeats{erring, warm, warm}, ""},
		"a search":            {repeats{found(cold), found(warm), found(warm)}, ""},
	} {
		row := rowOf(matrix.Cell{ID: matrix.Identity{Requests: 300}, MaxErrorPct: 100}, c.repeats...)
		if row.Status != matrix.StatusOK || !strings.Contains(row.Note, c.want) || c.want == "" && strings.Contains(row.Note, "cache") {
			t.Errorf("%s: %s with %q, want %q", name, row.Status, row.Note, c.want)
		}
	}
}

func TestAReplayNeedNotFillItsConnections(t *testing.T) {
	for _, duration := range []time.Duration{0, time.Second} {
		cell := matrix.Cell{ID: matrix.Identity{Concurrency: 100, Duration: duration}, Target: &matrix.Target{Replay: &matrix.Replay{Speed: 2}}}
		if row := rowOf(cell, repeatOf(1000, time.Second, time.Millisecond)); row.Note != "" || row.ReplaySpeed != matrix.Known(2.0) {
			t.Errorf("for %v: got %q at speed %v", duration, row.Note, row.ReplaySpeed)
		}
	}
}
