package matrix

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"benchmatrix/internal/limit"
)

const twoSettings = `
requests    = 10
concurrency = [1, 2]
axis "a" { values = [4, 2, 8] }
axis "b" { values = ["off", "on"] }
`

func tuned(inTune, rest string) string {
	return inMatrix(twoSettings + rest + "\ntune {\n" + inTune + "\n}")
}

func wantIn(t *testing.T, want, got string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%q is not in:\n%s", want, got)
	}
}

func settings(a, b string) []AxisValue { return []AxisValue{{"a", a}, {"b", b}} }

func TestATunedMatrixListsOnlyTodaysCells(t *testing.T) {
	var axes strings.Builder
	for i := range limit.MaxTunedAxes {
		fmt.Fprintf(&axes, "axis \"s%d\" { values = range(5, 0, -1) }\n", i)
	}
	m := mustLoad(t, inMatrix("requests = 1\nconcurrency = 1\ntune { minimize = result.p99_ms }\n"+axes.String()), Options{}).Matrices[0]
	if len(m.Cells) != 1 || m.Cells[0].ID.Axis("s31") != "5" || !m.Tune.Minimize || m.Tune.Goal != "result.p99_ms" || m.Tune.Combinations() < 2e22 {
		t.Errorf("%d cells, such as %s, and %+v", len(m.Cells), m.Cells[0].ID, m.Tune.Axes)
	}
}

func TestCandidate(t *testing.T) {
	plan := mustLoad(t, tuned("maximize = result.rps", `
exclude = axis.a == 2 && axis.b == "on" && cell.concurrency == 2
timeout = axis.a == 8 && axis.b == "on" ? "never" : "${axis.a}s"`), Options{})
	m := plan.Matrices[0]
	if _, err := m.Candidate(settings("2", "on")); !errors.Is(err, ErrExcluded) {
		t.Errorf("a combination that lacks a cell: %v", err)
	}
	// The second time shows that the first left nothing behind.
	for range 2 {
		_, err := m.Candidate(settings("8", "on"))
		wantIn(t, "a=8, b=on", fmt.Sprint(err))
	}
	_, err := m.Candidate(settings("3", "on"))
	wantIn(t, "does not tune", fmt.Sprint(err))

	narrowed, err := plan.Filter([]string{"concurrency=1"})
	wantEqual(t, nil, err)
	cells, err := narrowed.Matrices[0].Candidate(settings("2", "on"))
	wantEqual(t, nil, err)
	wantEqual(t, "1 cell: a, 10 requests, 1 connection, a=2, b=on, 2s", fmt.Sprintf("%d cell: %s, %s", len(cells), cells[0].ID, cells[0].Timeout))
	_, err = plan.Filter([]string{"a=4"})
	wantIn(t, "--only cannot choose among the values of a", fmt.Sprint(err))
}

func TestScoreAndRequire(t *testing.T) {
	cell := cellsOf(mustLoad(t, tuned("maximize = result.rps / axis.a - 1\nrequire = result.p99_ms < 5", ""), Options{}))[0]
	judge := func(o Outcome) string {
		score, err := cell.Score(Row{Outcome: o})
		return fmt.Sprint(score, " ", err, "; ", cell.Require(Row{Outcome: o}))
	}
	wantEqual(t, "24 <nil>; <nil>", judge(Outcome{RPS: Known(100.0), P99MS: Known(4.9)}))
	wantEqual(t, "24 <nil>; require does not hold", judge(Outcome{RPS: Known(100.0), P99MS: Known(5.0)}))
	wantIn(t, "maximize is not above 0", judge(Outcome{RPS: Known(4.0)}))
	wantIn(t, "needs result.rps, which was not measured; require needs result.p99_ms", judge(Outcome{}))
}

func TestMistakesInATuning(t *testing.T) {
	const goal = "maximize = result.rps\n"
	for _, mistake := range [][2]string{
		{"Missing goal", tuned("", "")},
		{"Both maximize and minimize", tuned(goal+"minimize = result.p99_ms", "")},
		{"Write it without quotes", tuned(`maximize = "result.rps"`, "")},
		{`Did you mean "result.rps"`, tuned(`maximize = rps`, "")},
		{`Did you mean "maximize"`, tuned(`maximise = result.rps`, "")},
		{"A condition belongs in require", tuned("maximize = result.rps > 5", "")},
		{"must be true or false", tuned(goal+"require = result.p99_ms", "")},
		{"Both compare and tune", tuned(goal, `compare = "a"`)},
		{"Both repeats and tune", tuned(goal, `repeats = 3`)},
		{"Today's settings are excluded", tuned(goal, `exclude = axis.a == 4`)},
		{"a=8, b=off", tuned(goal, `timeout = axis.a == 8 ? "never" : "1s"`)},
		{"Too many values", tuned(goal, `axis "c" { values = range(257) }`)},
		{"Nothing to tune", inMatrix("requests = 1\nconcurrency = 1\naxis \"a\" { values = [1, 1] }\ntune { maximize = result.rps }")},
	} {
		_, err := loadText(t, mistake[1], Options{})
		wantIn(t, mistake[0], fmt.Sprint(err))
	}
}
