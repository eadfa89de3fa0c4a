package matrix

import "testing"

func TestGoalTextAndTerms(t *testing.T) {
	t.Setenv("GOAL_SECRET", "73914628")
	row := Row{Identity: Identity{Concurrency: 10}, Outcome: Outcome{P99MS: Known(20.0), RPS: Known(900.0)}}
	for goal, want := range map[string][]GoalTerm{
		"result.p99_ms < 50": {{"p99_ms", 20, 50}},
		"(var.limit >= result.p99_ms && result.rps > 2 * cell.concurrency)": {{"p99_ms", 20, 30}, {"rps", 900, 20}},
		"result.p99_ms < 50 || result.rps > 1":                              nil,
		"result.p50_ms < 50":                                                nil,
		"result.p99_ms < var.secret + 1":                                    nil,
		`result.p99_ms < env("GOAL_SECRET")`:                                nil,
	} {
		cell := searchCell(t, goal)
		wantEqual(t, goal, cell.GoalText())
		wantEqual(t, want, cell.GoalTerms(row))
	}
	cell := searchCell(t, "result.p99_ms < 48151623")
	wantEqual(t, "result.p99_ms < (sensitive)", cell.GoalText())
	wantEqual(t, []GoalTerm(nil), cell.GoalTerms(row))
}

func searchCell(t *testing.T, goal string) *Cell {
	text := inMatrix("requests = 100\nsearch \"concurrency\" {\nfrom = 1\nto = 20\ngoal = "+goal+"\n}") +
		"variable \"limit\" { default = 30 }\nvariable \"secret\" {\nsensitive = true\n}"
	return &cellsOf(mustLoad(t, text, Options{Vars: []string{"secret=48151623"}}))[0]
}
