package progress

import (
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"benchmatrix/internal/doc"
	"benchmatrix/matrix"
)

func measuring(step int) matrix.Progress {
	return matrix.Progress{
		Phase: matrix.PhaseMeasuring, Step: step, Steps: 12, Round: 1, Rounds: 1, Fraction: 0.5, Rate: 12345.6, Left: 45 * time.Second,
		Cell: matrix.Identity{Target: "large", Requests: 5000, Concurrency: 100 * step, Keepalive: true, Protocol: matrix.HTTP11},
	}
}

func done(step int, status matrix.Status, note string, causes ...matrix.Cause) matrix.Progress {
	p := measuring(step)
	p.Phase, p.Row = matrix.PhaseDone, &matrix.Row{Identity: p.Cell, Outcome: matrix.Outcome{
		Status: status, Note: note, Causes: causes, RPS: matrix.Known(9876.5), P99MS: matrix.Known(61.23),
	}}
	return p
}

// screen returns what a terminal shows after text.
func screen(text string) string {
	shown := ""
	for i, part := range strings.Split(text, eraseLine) {
		if i > 0 {
			shown = shown[:strings.LastIndex(shown, "\n")+1]
		}
		if part == lineUp {
			shown = strings.TrimSuffix(shown, "\n")
		} else {
			shown += part
		}
	}
	return shown
}

func play(d *Display) {
	d.Update(measuring(1))
	d.Update(done(1, matrix.StatusOK, ""))
	d.Update(done(2, matrix.StatusOK, "busy", matrix.CauseClientCPU))
	d.Warn("two\nlines")
	d.Update(done(3, matrix.StatusFailed, "status 404\x1b", matrix.CauseErrorResponses))
	d.Update(done(4, matrix.StatusSkipped, "needs 432 files", matrix.CauseClientNofile))
	d.Update(done(5, matrix.StatusSkipped, "needs 532 files", matrix.CauseClientNofile))
	d.Update(measuring(6))
}

func TestPipeGetsOnePlainLineForEachStep(t *testing.T) {
	var out strings.Builder
	d := New(&out, Options{Color: true})
	play(d)
	d.Close()
	want := `[ 1/12] large, 5,000 requests, 100 connections: ok, 9,877 rps, p99 61.2 ms
[ 2/12] large, 5,000 requests, 200 connections: ok (client_cpu), at least 9,877 rps, p99 61.2 ms
warning: two lines
[ 3/12] large, 5,000 requests, 300 connections: failed (error_responses): status 404
[ 4/12] large, 5,000 requests, 400 connections: skipped (client_nofile): needs 432 files
[ 5/12] large, 5,000 requests, 500 connections: skipped (client_nofile): needs 532 files
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestTerminalKeepsFinishedRowsAboveTheBar(t *testing.T) {
	var out strings.Builder
	d := New(&out, Options{Terminal: true, Width: func() int { return 100 }})
	play(d)
	above := `ok     9,877 rps  p99 61.2 ms   large, 5,000 requests, 100 connections
ok   >=9,877 rps  p99 61.2 ms   large, 5,000 requests, 200 connections (client_cpu)
warning: two lines
failed large, 5,000 requests, 300 connections (error_responses)
  status 404
skipped large, 5,000 requests, 400 connections (client_nofile)
  needs 432 files
skipped large, 5,000 requests, 500 connections (client_nofile)
`
	bar := "[=====>      ]  6/12  45 s left   12,346 rps  large, 5,000 requests, 600 connections"
	if diff := cmp.Diff(above+bar, screen(out.String())); diff != "" {
		t.Error(diff)
	}
	before := out.Len()
	if d.Update(measuring(6)); out.Len() != before {
		t.Error("an unchanged bar was drawn again")
	}
	d.Close()
	d.Update(measuring(7))
	d.Warn("late")
	if diff := cmp.Diff(above+"warning: late\n", screen(out.String())); diff != "" {
		t.Errorf("after Close:\n%s", diff)
	}
}

func TestTerminalWrapsBetweenWords(t *testing.T) {
	var out strings.Builder
	d := New(&out, Options{Terminal: true, Width: func() int { return 60 }})
	d.Update(done(1, matrix.StatusOK, ""))
	d.Update(done(2, matrix.StatusFailed, "the server ran out of open files, so raise its worker_rlimit_nofile."))
	d.Warn("The machine did not settle within a minute, so measuring began.")
	running := measuring(3)
	running.Errors, running.P99MS, running.Reason = matrix.Known[int64](3), matrix.Known(61.23), "trying rate 200"
	d.Update(running)
	want := `ok     9,877 rps  p99 61.2 ms   large, 5,000 requests, 100
                                connections
failed large, 5,000 requests, 200 connections
  the server ran out of open files, so raise its
  worker_rlimit_nofile.
warning: The machine did not settle within a minute, so
         measuring began.
 3/12  45 s left   12,346 rps  large, 5,000 requests, ...
  so far: 3 errors, p99 61 ms, trying rate 200`
	if diff := cmp.Diff(want, screen(out.String())); diff != "" {
		t.Error(diff)
	}
}

func TestBarNeverWraps(t *testing.T) {
	odd := measuring(3)
	odd.Cell.Target, odd.Fraction, odd.Rounds, odd.Left = strings.Repeat("日本\n語", 30), math.NaN(), 5, 30*time.Hour
	waiting := measuring(12)
	waiting.Phase, waiting.Reason = matrix.PhaseWaiting, "waiting for 28,000 ports\nto leave TIME_WAIT"
	for _, p := range []matrix.Progress{measuring(1), odd, waiting, {}} {
		var out strings.Builder
		width := 0
		d := New(&out, Options{Terminal: true, Width: func() int { return width }})
		for width = 140; width > 0; width-- {
			d.Update(p)
			if line := screen(out.String()); doc.Width(line) >= width || strings.Contains(line, "\n") {
				t.Fatalf("at width %d: %q", width, line)
			}
		}
	}
}

func TestNarrowBarCutsNoNumber(t *testing.T) {
	want := " 6/12  45 s left   12,346 rps  large, 5,000 requests, ..."
	if got := barLine(measuring(6), 60); got != want {
		t.Errorf("got %q", got)
	}
}

func TestConcurrentUseLosesNoLine(t *testing.T) {
	var out strings.Builder
	d := New(&out, Options{Terminal: true, Color: true})
	var group sync.WaitGroup
	for step := range 8 {
		group.Go(func() {
			d.Update(measuring(step))
			d.Warn("x")
		})
	}
	group.Wait()
	d.Close()
	if got := screen(out.String()); got != strings.Repeat("\x1b[33mwarning:\x1b[0m x\n", 8) {
		t.Errorf("got %q", got)
	}
}

func TestASearchThatEndedEarlyIsALowerBound(t *testing.T) {
	p := done(1, matrix.StatusOK, "")
	p.Row.Capacity, p.Row.LowerBound = matrix.Known(200.0), true
	if got := logLine(p); !strings.Contains(got, "ok, capacity at least 200, 9,877 rps") {
		t.Errorf("got %q", got)
	}
}
