package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
)

// Users update benchmatrix between a kill and its --resume. If this fails, mend
// the program and leave the sample as it is.
func TestARunOfRelease1Resumes(t *testing.T) {
	t.Parallel()
	// The journal only grows, so its first lines are what an earlier kill leaves.
	// kept has the requests in those lines, by path.
	searched := map[string]int{"/found": 8, "/missing": 8, "/limited": 50, "/unlimited": 40}
	after := func(more map[string]int) map[string]int {
		maps.Copy(more, searched)
		return more
	}
	for name, c := range map[string]struct {
		lines int
		kept  map[string]int
	}{
		"between rounds":        {2, map[string]int{"/found": 4, "/missing": 4}},
		"in a search":           {8, map[string]int{"/found": 8, "/missing": 8, "/limited": 40}},
		"before a search's end": {14, searched},
		"in a shuffled round":   {21, after(map[string]int{"/slow/a": 2, "/slow/b": 2, "/even/a": 1, "/even/b": 1})},
		"before confirming":     {35, after(map[string]int{"/slow/a": 5, "/slow/b": 5, "/even/a": 5, "/even/b": 5})},
		"while confirming":      {40, after(map[string]int{"/slow/a": 7, "/slow/b": 8, "/even/a": 5, "/even/b": 5})},
		"in the last cell":      {56, after(map[string]int{"/slow/a": 15, "/slow/b": 15, "/even/a": 5, "/even/b": 5, "/last": 2})},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, server := resumeRelease1(t, c.lines)
			rows := w.results("out")
			findRow(t, rows, "target=missing").want("status=failed", "cause=error_responses", "bad_status=8").wantNote("8 of 8", "404", "benchmatrix fixtures")
			findRow(t, rows, "target=limited").want("status=ok", "capacity=2").wantNote("fails at concurrency 3")
			if findRow(t, rows, "target=limited").matches("lower_bound=true") {
				t.Error("a capacity that the search found is marked as a lower bound")
			}
			findRow(t, rows, "target=unlimited").want("status=ok", "capacity=4", "lower_bound=true")
			findRow(t, rows, "target=last", "requests=2").want("status=ok", "ok=2")
			findRow(t, rows, "target=last", "requests=3").want("status=ok", "ok=3")

			// The sample's replies have one byte, so a row's bytes tell which run they came from.
			wantMixed := func(r row, path string) {
				t.Helper()
				r.want("status=ok", fmt.Sprint("bytes=", c.kept[path]+(r.count("ok")-c.kept[path])*resumedReplySize))
			}
			wantMixed(findRow(t, rows, "target=found").want("repeats=2", "ok=8"), "/found")
			total := after(map[string]int{"/last": 5})
			for _, r := range rows {
				if !r.matches("matrix=sides") {
					continue
				}
				path := "/" + r.text("target") + "/" + r.text("axis.side")
				wantMixed(r, path)
				total[path] = r.count("repeats")
				// If the sample has all the planned rounds, it alone decides what is confirmed.
				confirmed := r.count("repeats") > plannedRounds
				if c.kept[path] >= plannedRounds {
					confirmed = r.matches("target=slow")
				}
				if confirmed {
					r.want("repeats=15", "confirm_repeats=10")
				} else {
					r.want("repeats=5")
				}
			}
			for path, kept := range c.kept {
				total[path] -= kept
			}
			maps.DeleteFunc(total, func(_ string, left int) bool { return left == 0 })
			server.wantCounts(t, total)
		})
	}
}

const resumedReplySize = 1000

// resumeRelease1 finishes the sample run from the first lines of its journal.
func resumeRelease1(t *testing.T, lines int) (workspace, *recorder) {
	t.Helper()
	server := startRecorder(t, func(w http.ResponseWriter, r *http.Request, _ int) {
		if r.URL.Path == "/missing" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, strings.Repeat("x", resumedReplySize))
	})
	w := newWorkspace(t, nil)
	must(t, os.CopyFS(w.dir, os.DirFS("testdata/release1")))
	moved := strings.NewReplacer("127.0.0.1:18080", strings.TrimPrefix(server.URL, "http://"))
	journal := moved.Replace(strings.Join(slices.Collect(strings.Lines(w.read("out/journal.jsonl")))[:lines], ""))
	w.write("out/journal.jsonl", journal)
	w.write("out/run.json", moved.Replace(w.read("out/run.json")))

	w.measure(1, "--resume", "--base-url", server.URL)
	if !strings.HasPrefix(w.read("out/journal.jsonl"), journal) {
		t.Error("the journal's earlier lines have changed")
	}
	w.run("run", "bench.hcl", "--out", "out", "--resume", "--base-url", server.URL).wantStatus(2).wantStderr("has finished")
	return w, server
}
