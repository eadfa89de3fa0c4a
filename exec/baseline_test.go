package exec_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"benchmatrix/exec"
	"benchmatrix/matrix"
)

// No test here sends load, so nothing listens at these addresses.
const baselineFile = `
base_url = "http://localhost:8080"
target "a" {
  headers    = { Host = "localhost" }
  connect_to = "127.0.0.1:8080"
}
matrix "m" {
  requests    = 100
  concurrency = [1, 2]
}
`

var plannedServer = matrix.ServerInfo{Origin: "http://localhost:8080", Address: "127.0.0.1:8080"}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// storeRun writes a finished run of baselineFile, after any edits to its run.json.
func storeRun(t *testing.T, dir string, server matrix.ServerInfo, edits ...func(*matrix.RunInfo)) {
	t.Helper()
	info := matrix.RunInfo{FormatVersion: 1, Started: time.Now(), Finished: time.Now(), Servers: []matrix.ServerInfo{server}}
	for _, edit := range edits {
		edit(&info)
	}
	record, err := json.Marshal(info)
	noError(t, err)
	noError(t, os.MkdirAll(dir, 0o755))
	noError(t, os.WriteFile(dir+"/run.json", record, 0o644))
	noError(t, os.WriteFile(dir+"/results.csv", []byte("matrix,target,requests,concurrency,rps\nm,a,100,1,500\nm,a,100,2,900\n"), 0o644))
}

// planInTempDir moves to an empty folder, and loads a matrix file there.
func planInTempDir(t *testing.T, text string) *matrix.Plan {
	t.Helper()
	t.Chdir(t.TempDir())
	noError(t, os.WriteFile("bench.hcl", []byte(text), 0o644))
	plan, err := matrix.Load("bench.hcl", matrix.Options{})
	noError(t, err)
	return plan
}

func namesOf(b exec.Baseline) string {
	var names []string
	for _, run := range b.Runs {
		names = append(names, filepath.Base(run.Path))
	}
	return strings.Join(names, " ")
}

func TestBaselineTakesWholeRunsAgainstTheSameServer(t *testing.T) {
	plan := planInTempDir(t, baselineFile)
	storeRun(t, "runs/1-same", plannedServer)
	storeRun(t, "runs/2-release1", matrix.ServerInfo{Origin: "http://(sensitive):8080", Address: plannedServer.Address})
	storeRun(t, "runs/3-bare", matrix.ServerInfo{})
	noError(t, os.Remove("runs/3-bare/run.json"))
	storeRun(t, "runs/4-more", plannedServer, func(r *matrix.RunInfo) { r.Servers = append(r.Servers, matrix.ServerInfo{BuiltIn: true}) })
	storeRun(t, "runs/other-name", matrix.ServerInfo{Origin: "http://other.test:8080", Address: plannedServer.Address})
	storeRun(t, "runs/other-hidden", matrix.ServerInfo{Origin: "https://(sensitive):8080", Address: plannedServer.Address})
	storeRun(t, "runs/other-address", matrix.ServerInfo{Origin: plannedServer.Origin, Address: "127.0.0.2:8080"})
	storeRun(t, "runs/built-in", matrix.ServerInfo{Origin: "built-in", BuiltIn: true})
	storeRun(t, "runs/unfinished", plannedServer, func(r *matrix.RunInfo) { r.Finished = time.Time{} })
	storeRun(t, "runs/filtered", plannedServer, func(r *matrix.RunInfo) { r.Only = []string{"target=a"} })
	storeRun(t, "runs/renamed", plannedServer)
	noError(t, os.WriteFile("runs/renamed/results.csv", []byte("matrix,target,rps\nx,y,1\n"), 0o644))

	plan, err := plan.Filter([]string{"concurrency=2"})
	noError(t, err)
	b, err := exec.SelectBaseline("runs", plan, exec.Options{})
	noError(t, err)
	if got, want := namesOf(b), "1-same 2-release1 3-bare 4-more"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	if rows := b.Runs[0].Rows; len(rows) != 1 || rows[0].Concurrency != 2 {
		t.Errorf("the plan's filter left %+v", rows)
	}
}

func TestBaselinePaths(t *testing.T) {
	plan := planInTempDir(t, baselineFile)
	storeRun(t, "runs/1", plannedServer)
	storeRun(t, "runs/2", plannedServer, func(r *matrix.RunInfo) { r.Finished = time.Time{} })
	noError(t, os.Symlink("1", "runs/latest"))
	noError(t, os.Mkdir("empty", 0o755))
	noError(t, os.WriteFile("unrelated.csv", []byte("matrix,target,rps\nx,y,1\n"), 0o644))
	for _, c := range []struct {
		path    string
		options exec.Options
		want    string
	}{
		{"runs/latest", exec.Options{}, "runs [1] at 1"},
		{"runs/1/results.csv", exec.Options{}, "runs [results.csv]"},
		{"empty", exec.Options{}, "warning: empty has no whole run"},
		{"results/bench", exec.Options{}, "warning: results/bench has no whole run"},
		{"new", exec.Options{Out: "new/1/"}, "warning: new has no whole run"},
		{"typo", exec.Options{}, "error: typo: no such file"},
		{"", exec.Options{Out: "1"}, "error: the path of the baseline is empty"},
		{"unrelated.csv", exec.Options{}, "error: unrelated.csv and bench.hcl have no cell in common"},
		{"runs/2/results.csv", exec.Options{Out: "runs/2", Resume: true}, "error: runs/2/results.csv is the run that is being resumed"},
	} {
		var got string
		c.options.Warn = func(text string) { got += "warning: " + text }
		if b, err := exec.SelectBaseline(c.path, plan, c.options); err != nil {
			got += "error: " + err.Error()
		} else {
			got += fmt.Sprintf("runs [%s] at %s", namesOf(b), filepath.Base(b.Path))
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%q: got %q, want %q", c.path, got, c.want)
		}
	}
}

func TestDiffAgainstAFolderTakesTheRunsBefore(t *testing.T) {
	t.Chdir(t.TempDir())
	storeRun(t, "runs/1", matrix.ServerInfo{Origin: "http://(sensitive):8080", Address: plannedServer.Address})
	storeRun(t, "runs/2", matrix.ServerInfo{Origin: "http://(sensitive):8080", Address: "127.0.0.2:8080"})
	storeRun(t, "runs/3", plannedServer)
	storeRun(t, "runs/4", plannedServer)
	noError(t, os.CopyFS("copy", os.DirFS("runs/4")))
	for current, want := range map[string]string{"runs/3": "runs/1", "runs/4": "runs/3", "copy": "runs/3"} {
		diff, err := exec.Diff("runs", current, exec.DiffOptions{})
		if noError(t, err); diff.Old.Path != want {
			t.Errorf("%s was compared with %s, want %s", current, diff.Old.Path, want)
		}
	}
}

func TestThresholdOption(t *testing.T) {
	const old, now = "testdata/nights/2026-03-01", "testdata/nights/2026-03-02"
	for pct, regressed := range map[*float64]bool{nil: false, new(0.0): true} {
		diff, err := exec.Diff(old, now, exec.DiffOptions{Raw: true, ThresholdPct: pct})
		if noError(t, err); diff.Regressed() != regressed {
			t.Errorf("a fall of 0.4%% at a threshold of %v%%: %+v", diff.ThresholdPct, diff.Changes)
		}
	}
	for _, pct := range []float64{-1, math.NaN(), math.Inf(1)} {
		_, diffErr := exec.Diff(old, now, exec.DiffOptions{ThresholdPct: &pct})
		if _, err := exec.History("testdata/nights", exec.HistoryOptions{ThresholdPct: &pct}); err == nil || diffErr == nil {
			t.Errorf("a threshold of %v: %v, %v", pct, diffErr, err)
		}
	}
}

func TestABaselineReadsOnlyTheRunsThatADiffUses(t *testing.T) {
	plan := planInTempDir(t, baselineFile)
	for night := 10; night <= 30; night++ {
		storeRun(t, fmt.Sprint("runs/", night), plannedServer)
	}
	all, err := exec.History("runs", exec.HistoryOptions{})
	noError(t, err)
	want, err := exec.Baseline{Runs: all.Runs}.Diff(all.Runs[0], exec.DiffOptions{})
	noError(t, err)
	noError(t, os.WriteFile("runs/12/results.csv", []byte("damaged"), 0o644))
	warn := func(text string) { t.Error(text) }
	b, err := exec.SelectBaseline("runs", plan, exec.Options{Warn: warn})
	noError(t, err)
	diff, err := exec.Diff("runs", "runs/30", exec.DiffOptions{Warn: warn})
	noError(t, err)
	if len(b.Runs) != want.EarlierRuns || diff.EarlierRuns != want.EarlierRuns || filepath.Base(diff.Old.Path) != "29" {
		t.Errorf("the baseline is %s, and the diff has %d runs up to %s, want %d", namesOf(b), diff.EarlierRuns, diff.Old.Path, want.EarlierRuns)
	}
}

func TestANameMayResolveDifferentlyEachNight(t *testing.T) {
	t.Chdir(t.TempDir())
	storeRun(t, "runs/1", matrix.ServerInfo{Origin: "http://web.test:80", Address: "127.0.0.1:80"})
	storeRun(t, "runs/2", matrix.ServerInfo{Origin: "http://web.test:80", Address: "127.0.0.2:80"})
	_, err := exec.Diff("runs", "runs/2", exec.DiffOptions{})
	noError(t, err)
	record, err := os.ReadFile("runs/2/run.json")
	noError(t, err)
	pinned := `{"plan": {"settings": [{"connect_to": "127.0.0.2:80"}]},` + string(record[1:])
	noError(t, os.WriteFile("runs/2/run.json", []byte(pinned), 0o644))
	if _, err := exec.Diff("runs", "runs/2", exec.DiffOptions{}); err == nil {
		t.Error("connect_to chose another server, and the runs were compared")
	}
}

func TestAForecastSaysWhichSpeedItAssumes(t *testing.T) {
	plan := planInTempDir(t, baselineFile)
	forecast := func(want string) time.Duration {
		t.Helper()
		f, err := exec.Forecast(t.Context(), plan, exec.Options{})
		if noError(t, err); f.Assumption != want {
			t.Errorf("it assumes %q, want %q", f.Assumption, want)
		}
		return f.Estimate - f.Pauses
	}
	forecast("if the server answers 33,000 requests a second")
	last := "results/bench/latest"
	storeRun(t, last, plannedServer)
	table := "matrix,target,requests,concurrency,status,sent,elapsed_s\nm,a,100,1,ok,200,60\n"
	noError(t, os.WriteFile(last+"/results.csv", []byte(table), 0o644))
	forecast("at the speeds of the last run, and 33,000 requests a second in the cells that it lacks")
	noError(t, os.WriteFile(last+"/results.csv", []byte(table+"m,a,100,2,ok,100,16\n"), 0o644))
	if got := forecast("at the speeds of the last run"); got.Round(time.Second) != 46*time.Second {
		t.Errorf("the estimate is %s, want 46 s", got)
	}
}

func TestHiddenNamesAreToldApartByTheirAddresses(t *testing.T) {
	t.Chdir(t.TempDir())
	for run, address := range map[string]string{"1": "127.0.0.1:80", "2": "127.0.0.2:80", "3": "127.0.0.1:80"} {
		storeRun(t, "runs/"+run, matrix.ServerInfo{Origin: "http://(sensitive):80", Address: address})
	}
	if _, err := exec.Diff("runs", "runs/2", exec.DiffOptions{}); err == nil {
		t.Error("runs against two hidden hosts were compared")
	}
	_, err := exec.Diff("runs", "runs/3", exec.DiffOptions{})
	noError(t, err)
}
