package exec

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"benchmatrix/internal/load"
	"benchmatrix/internal/sender"
	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
)

// moodyNginx starts as its axis says: well, never, not at all, or only if it has a fixed port to itself.
const moodyNginx = `
base_url = "http://127.0.0.1:${server.port}"
target "page" {}
locals {
  listen = "listen 127.0.0.1:${server.port};"
  paths  = join(" ", [for kind in ["client_body", "fastcgi", "proxy", "scgi", "uwsgi"] : "${kind}_temp_path ${kind};"])
  lines  = { good = local.listen, better = "${local.listen} gzip on;", deaf = "# ${local.listen}\nlisten unix:${server.dir}/socket;", broken = "${local.listen} nonsense;",
    greedy = "${local.listen} listen 127.0.0.1:%[1]d;", greedier = "listen 127.0.0.1:%[1]d; ${local.listen}" }
}
server "web" {
  files = { "nginx.conf" = "pid pid; events {} http { ${local.paths} access_log off; server { return 200; ${local.lines[axis.mood]} } }" }
  command = ["sh", "-c", "echo ${axis.mood} >>starts; exec \"$@\"", "sh", %[2]q, "-p", server.dir, "-e", "stderr", "-c", "nginx.conf", "-g", "daemon off;"]
  ready_timeout = axis.mood == "deaf" ? "1s" : "30s"
}
matrix "m" {
  axis "mood" { values = ["good", "better", "deaf", "broken", "greedy", "greedier"] }
  server      = "web"
  duration    = "100ms"
  concurrency = 1
  rate        = 100
  tune { maximize = result.rps }
}`

func TestACandidateThatWillNotStartLosesAlone(t *testing.T) {
	plan := loadPlan(t, fmt.Sprintf(moodyNginx, testbed.FreePort(t), testbed.Need(t, "nginx")))
	tuned, log := &plan.Matrices[0], filepath.Join(filepath.Dir(plan.File), "starts")
	m := prepared(t, &sender.Local{Engine: load.Default()}, plan, Options{Out: t.TempDir()}).measurer
	var warnings []string
	m.warn = func(text string) { warnings = append(warnings, text) }

	round := func(moods ...string) (found map[string]reading, starts string) {
		s := step{round: 2}
		for _, mood := range moods {
			cells, err := tuned.Candidate([]matrix.AxisValue{{Name: "mood", Value: mood}})
			testbed.Must(t, err)
			s.sides = append(s.sides, side{Cell: &cells[0]})
		}
		s.cell, found, warnings = s.sides[0].Cell, map[string]reading{}, nil
		testbed.Must(t, os.WriteFile(log, nil, 0o644))
		testbed.Must(t, m.measure(t.Context(), s, sink{reading: func(r reading) error {
			if _, twice := found[r.cell.ID.Axis("mood")]; twice {
				t.Errorf("%s was recorded twice", r.cell.ID)
			}
			found[r.cell.ID.Axis("mood")] = r
			return nil
		}}))
		data, err := os.ReadFile(log)
		testbed.Must(t, err)
		return found, string(data)
	}
	wantLost := func(r reading, words string) {
		t.Helper()
		if row := r.Row(r.cell); row.Status != matrix.StatusFailed || r.Findings[0].Cause != matrix.CauseServerDown || !strings.Contains(row.Note, `server "web" would not start`) || !strings.Contains(row.Note, words) {
			t.Errorf("%s is %s, with the note %q", r.cell.ID, row.Status, row.Note)
		}
	}
	wantUnharmed := func(r reading) {
		t.Helper()
		if r.Failed || r.Unsliced || r.Sample.OK == 0 || len(warnings) > 0 {
			t.Errorf("%s has %+v, and the warnings are %q", r.cell.ID, r.Measurement, warnings)
		}
	}

	testbed.Must(t, m.inMatrix(t.Context(), tuned, func() error {
		// The sides start one after the other at first, and then at once.
		for range 2 {
			for _, moods := range [][]string{{"good", "broken"}, {"broken", "good"}} {
				found, _ := round(moods...)
				wantLost(found["broken"], `unknown directive "nonsense"`)
				wantUnharmed(found["good"])
			}
			round("good", "better")
		}
		found, starts := round("deaf", "good")
		wantLost(found["deaf"], "not ready within 1 s")
		if wantUnharmed(found["good"]); strings.Count(starts, "deaf") != 1 {
			t.Errorf("it was waited for more than once: %q", starts)
		}
		found, _ = round("broken", "deaf")
		wantLost(found["broken"], "nonsense")
		wantLost(found["deaf"], "not ready")

		// nginx listens on its own port while it goes on trying the fixed one, and so seems to be ready.
		m.ranTogether = false
		found, _ = round("greedy", "greedier")
		if r := found["greedier"]; r.Failed || r.Sample.OK == 0 || !strings.Contains(fmt.Sprint(warnings), "would not start beside") {
			t.Errorf("a side that can start alone has %+v, and the warnings are %q", r.Measurement, warnings)
		}
		if _, starts = round("greedy", "greedier"); starts != "greedy\ngreedier\n" {
			t.Errorf("the next round had the starts %q", starts)
		}
		return nil
	}))
}
