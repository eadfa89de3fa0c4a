package progress

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"benchmatrix/internal/doc"
	"benchmatrix/matrix"
)

// tuning is a candidate that has just failed.
func tuning(stage matrix.TuningStage, tried int, pct float64, best ...matrix.AxisValue) matrix.Progress {
	p := done(1, matrix.StatusFailed, "It broke.")
	p.Cell.Matrix, p.Step, p.Steps, p.Round, p.Rounds = "site", 0, 0, 0, 0
	p.Tuning = &matrix.TuningProgress{Stage: stage, Tried: tried, Best: best, Pct: matrix.Known(pct)}
	return p
}

func TestTuningShowsTheBestSoFar(t *testing.T) {
	children, gzip := matrix.AxisValue{Name: "children", Value: "40"}, matrix.AxisValue{Name: "gzip", Value: "1"}
	for terminal, want := range map[bool]string{
		false: `[racing, 1 tried, at most 45 s left] site: best so far: today's settings
[racing, 3 tried, at most 45 s left] site: best so far (about +180%, unconfirmed): children=40
[racing, 5 tried, at most 45 s left] site: best so far (about +230%, unconfirmed): children=40, gzip=1
[confirming, 5 tried, at most 45 s left] site: best so far (about +220%, unconfirmed): children=40, gzip=1
`,
		true: `confirming, 5 tried  at most 45 s left         done  large, 5,000 requests, ...
  best so far (about +220%, unconfirmed): children=40, gzip=1`,
	} {
		var out strings.Builder
		d := New(&out, Options{Terminal: terminal})
		for _, p := range []matrix.Progress{
			tuning(matrix.StageRacing, 1, 0), tuning(matrix.StageRacing, 2, 0),
			tuning(matrix.StageRacing, 3, 180, children), tuning(matrix.StageRacing, 4, 170, children),
			tuning(matrix.StageRacing, 5, 230, children, gzip), tuning(matrix.StageConfirming, 5, 220, children, gzip),
		} {
			d.Update(p)
		}
		if diff := cmp.Diff(want, screen(out.String())); diff != "" {
			t.Error(diff)
		}
	}
}

func TestTuningFitsTheTerminal(t *testing.T) {
	p := tuning(matrix.StagePruning, 1234, 180, matrix.AxisValue{Name: "a", Value: strings.Repeat("日本\n語\x1b", 30)})
	for width := range 140 {
		for _, line := range append(tuningLines(p.Tuning, width), barLine(p, width)) {
			if doc.Width(line) > width || strings.ContainsAny(line, "\n\x1b") {
				t.Fatalf("at width %d: %q", width, line)
			}
		}
	}
}
