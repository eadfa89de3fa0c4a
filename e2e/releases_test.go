package e2e

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
)

// Users update benchmatrix between a kill and its --resume. If one of these tests fails,
// mend the program and leave the sample as it is.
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
			w, server := resumeSample(t, "release1", c.lines, 1)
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

func TestARunOfRelease2Resumes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lines int
		// left has the requests that the resumed run has to send, by path.
		left map[string]int
	}{
		"between rounds of steps":    {1, map[string]int{"/login": 1, "/list": 4, "/item": 4, "/streams": 32, "/limited": 50, "/logged": 6, "/last": 4}},
		"in a round of streams":      {5, map[string]int{"/streams": 8, "/limited": 50, "/logged": 6, "/last": 4}},
		"in a search":                {8, map[string]int{"/limited": 30, "/logged": 6, "/last": 4}},
		"between rounds of a replay": {13, map[string]int{"/logged": 3, "/last": 4}},
		"in the last cell":           {15, map[string]int{"/last": 2}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, server := resumeSample(t, "release2", c.lines, 0)
			server.wantCounts(t, c.left)
			// The sample's replies have one byte.
			bytes := func(path string, all int) string { return fmt.Sprint("bytes=", all+c.left[path]*(resumedReplySize-1)) }
			rows, requests := w.results("out"), w.requests("out")
			findRow(t, rows, "target=visit").want("repeats=2", "ok=8")
			findRow(t, requests, "request=login").want("once=true", "ok=2", bytes("/login", 2))
			findRow(t, requests, "request=item").want("ok=8", bytes("/item", 8))
			findRow(t, rows, "target=streams", "streams=4").want("protocol=h2", "ok=16", "connections=2")
			findRow(t, rows, "target=limited").want("capacity=2", "lower_bound=false")
			findRow(t, rows, "target=log").want("replay_speed=20", "ok=6", bytes("/logged", 6))
			findRow(t, rows, "target=last").want("ok=4", bytes("/last", 4))
			w.run("report", "out", "--view", "findings", "--format", "markdown").wantStatus(0).wantStdout("cell.concurrency")
		})
	}
}

const resumedReplySize = 1000

// sampleAddress is the server's in the stored runs.
const sampleAddress = "127.0.0.1:18080"

// stepsHash is what release 2 stored for the URLs of its sample's steps.
func stepsHash(address string) string {
	urls := fmt.Appendf(nil, "http://%[1]s/list?token=${captured.token}\nhttp://%[1]s/item?n=${each.n}\nhttp://%[1]s/login\n", address)
	return fmt.Sprintf("%.6x", sha256.Sum256(urls))
}

// resumeSample opens a release's sample run with the first lines of its journal, and finishes it.
func resumeSample(t *testing.T, release string, lines, status int) (workspace, *recorder) {
	t.Helper()
	server := startRecorder(t, func(w http.ResponseWriter, r *http.Request, _ int) {
		if r.URL.Path == "/missing" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, strings.Repeat("x", resumedReplySize))
	})
	w := newWorkspace(t, nil)
	must(t, os.CopyFS(w.dir, os.DirFS("testdata/"+release)))
	address := strings.TrimPrefix(server.URL, "http://")
	moved := strings.NewReplacer(sampleAddress, address, stepsHash(sampleAddress), stepsHash(address))
	journal := moved.Replace(strings.Join(slices.Collect(strings.Lines(w.read("out/journal.jsonl")))[:lines], ""))
	w.write("out/journal.jsonl", journal)
	w.write("out/run.json", moved.Replace(w.read("out/run.json")))

	w.run("report", "out").wantStatus(0).wantStdout("--resume")
	w.measure(status, "--resume", "--base-url", server.URL)
	if !strings.HasPrefix(w.read("out/journal.jsonl"), journal) {
		t.Error("the journal's earlier lines have changed")
	}
	w.run("run", "bench.hcl", "--out", "out", "--resume", "--base-url", server.URL).wantStatus(2).wantStderr("has finished")
	return w, server
}
