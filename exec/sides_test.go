package exec

import (
	"strings"
	"testing"
	"time"

	"benchmatrix/internal/load"
	"benchmatrix/internal/measure"
	"benchmatrix/matrix"
)

func TestWhenSlicesAreDistrusted(t *testing.T) {
	round := func(ok int64, deferred float64) *measure.Measurement {
		sample := &load.Sample{Tally: load.Tally{OK: ok}, Elapsed: time.Second}
		return &measure.Measurement{Sample: sample, CPUSeconds: new(1.0), DeferredSeconds: &deferred}
	}
	for name, c := range map[string]struct {
		change func(old, now *attempt)
		want   string
	}{
		"equal sides": {func(_, _ *attempt) {}, ""},
		"a little tidying up on both": {func(old, now *attempt) {
			old.found.Measurement, now.found.Measurement = round(100, 0.08), round(100, 0.1)
		}, ""},
		"one side puts work off":       {func(_, now *attempt) { now.found.Measurement = round(100, 0.1) }, "9% of its work"},
		"both put much off":            {func(old, now *attempt) { old.found.Measurement, now.found.Measurement = round(100, 1), round(100, 1) }, "50% of its work"},
		"a side whose server died":     {func(_, now *attempt) { now.found.Measurement = round(1, 1); now.found.Failed = true }, ""},
		"a shared server has errors":   {func(_, now *attempt) { now.isShared, now.found.Sample.Timeouts = true, 1 }, "idle side's connections"},
		"a server of its own has some": {func(_, now *attempt) { now.found.Sample.Timeouts = 1 }, ""},
		"slices favour an unseen server": {func(old, now *attempt) {
			old.earlier, now.earlier, now.isWatchable = measure.Rounds{1: round(100, 0)}, measure.Rounds{1: round(60, 0)}, false
		}, "favoured one side"},
		"slices agree with a whole round": {func(old, now *attempt) {
			old.earlier, now.earlier, now.isWatchable = measure.Rounds{1: round(60, 0)}, measure.Rounds{1: round(65, 0)}, false
		}, ""},
	} {
		var attempts []*attempt
		for range 2 {
			cell := &matrix.Cell{ID: matrix.Identity{Keepalive: true}}
			attempts = append(attempts, &attempt{cell: cell, isWatchable: true, found: reading{Measurement: round(100, 0)}})
		}
		c.change(attempts[0], attempts[1])
		if got := distortion(attempts); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestSlicesGrowWithTheLatency(t *testing.T) {
	const ms = time.Millisecond
	for want, slow := range map[time.Duration]slicer{
		20 * ms:  {soFar: load.SoFar{Mean: ms / 10}},
		100 * ms: {soFar: load.SoFar{Mean: 5 * ms}},
		300 * ms: {soFar: load.SoFar{Mean: ms, Max: 300 * ms}},
	} {
		fast := slicer{attempt: &attempt{cell: &matrix.Cell{}}}
		if slow.attempt = fast.attempt; sliceLength([]*slicer{&fast, &slow}) != want {
			t.Errorf("%+v: got %s, want %s", slow.soFar, sliceLength([]*slicer{&fast, &slow}), want)
		}
	}
}
