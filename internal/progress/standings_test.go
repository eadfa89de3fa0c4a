package progress

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"benchmatrix/internal/doc"
	"benchmatrix/matrix"
)

// comparing is a round of n comparisons, of which the first few are settled.
func comparing(round, settled, n int) matrix.Progress {
	p := done(1, matrix.StatusOK, "")
	p.Step, p.Steps, p.Round, p.Rounds, p.Rate = settled, n, round, 0, 0
	for i := range n {
		s := matrix.Standing{Rounds: round, Settled: i < settled, Change: matrix.Change{
			Identity: measuring(i + 1).Cell, Metric: matrix.MetricRPS, Pct: matrix.Known(-13.0), Verdict: matrix.VerdictWorse,
		}}
		s.Axes = []matrix.AxisValue{{Name: matrix.SideAxis, Value: matrix.SideNew}}
		if margin := 24 / float64(round); round > 2 {
			s.LowPct, s.HighPct = matrix.Known(-13-margin), matrix.Known(-13+margin)
		}
		p.Standings = append(p.Standings, s)
	}
	return p
}

func TestTerminalRedrawsTheIntervalsInPlace(t *testing.T) {
	var out strings.Builder
	d := New(&out, Options{Terminal: true})
	d.Update(comparing(1, 0, 9))
	d.Warn("x")
	p := comparing(8, 1, 3)
	p.Phase = matrix.PhaseMeasuring
	d.Update(p)
	want := `warning: x
[====>       ] 1/3 settled  at most 45 s left    measuring  large, ...
  large, 200 connections  rps  -13.0%  -16.0% to -10.0%  8 rounds  open
  large, 300 connections  rps  -13.0%  -16.0% to -10.0%  8 rounds  open
  large, 100 connections  rps  -13.0%  -16.0% to -10.0%  8 rounds  worse`
	if diff := cmp.Diff(want, screen(out.String())); diff != "" {
		t.Error(diff)
	}
	if d.Close(); screen(out.String()) != "warning: x\n" {
		t.Errorf("after Close: %q", screen(out.String()))
	}
}

func TestStandingsFitTheTerminal(t *testing.T) {
	p := comparing(8, 2, 90)
	p.Standings[3].Target = strings.Repeat("日本\n語", 30)
	p.Standings[4] = matrix.Standing{}
	for width := range 140 {
		lines := standingLines(p.Standings, width)
		if len(lines) != maxStandingLines || width >= 40 && !strings.Contains(lines[0], "-16.0% to -10.0%") {
			t.Fatalf("at width %d: %q", width, lines)
		}
		for _, line := range lines {
			if doc.Width(line) > width || strings.Contains(line, "\n") {
				t.Fatalf("at width %d: %q", width, line)
			}
		}
	}
}

func TestLogHasNoLineForEachRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		d := New(&out, Options{})
		for round := 1; round <= 24; round++ {
			p := comparing(round, round/12, 2)
			if round > 22 {
				p.Row.Status, p.Row.Note = matrix.StatusFailed, "status 404"
			}
			d.Update(p)
			time.Sleep(time.Second)
		}
		want := `[0/2 settled] still open, with at most 45 s left: large, 100 connections: rps -13.0% (-15.2% to -10.8%) after 11 rounds; large, 200 connections: rps -13.0% (-15.2% to -10.8%) after 11 rounds
[1/2 settled] large, 100 connections: worse, rps -13.0% (-15.0% to -11.0%) after 12 rounds
[1/2 settled] still open, with at most 45 s left: large, 200 connections: rps -13.0% (-14.1% to -11.9%) after 21 rounds
[1/2 settled] large, 5,000 requests, 100 connections, round 23: failed: status 404
[2/2 settled] large, 200 connections: worse, rps -13.0% (-14.0% to -12.0%) after 24 rounds
`
		if diff := cmp.Diff(want, out.String()); diff != "" {
			t.Error(diff)
		}
	})
}

func TestAReplayIsNamedWithoutALength(t *testing.T) {
	p := comparing(1, 0, 2)
	p.Standings[0].Requests, p.Standings[0].Duration = 0, 0
	p.Standings[1].Requests, p.Standings[1].Duration = 0, time.Second
	if diff := cmp.Diff([]string{"large, 100 connections", "large, 1 s, 200 connections"}, standingNames(p.Standings)); diff != "" {
		t.Error(diff)
	}
}
