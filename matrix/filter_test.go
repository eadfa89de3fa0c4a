package matrix

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestFilterPlan(t *testing.T) {
	plan := mustLoad(t, inMatrix(`
axis "v" { values = ["1.1", "1.10"] }
concurrency = [10, 1000]
load { requests = 5000 }
load { duration = "2s" }`), Options{})
	for only, want := range map[string]int{
		"concurrency=1e3": 4, "Concurrency=10,1000": 8, "keepalive=TRUE": 8, "duration_s=2": 4, "duration=2000ms": 4, "requests=": 4,
		"v=1.10": 4, "axis.v=1.1 concurrency=10": 2, "concurrency=10 concurrency=1000": 8, "target=A": 8,
	} {
		narrowed, err := plan.Filter(strings.Fields(only))
		if err != nil || len(cellsOf(narrowed)) != want || strings.Join(narrowed.Only, " ") != only {
			t.Errorf("%s: want %d cells, got %+v, %v", only, want, narrowed, err)
		}
	}
	for only, want := range map[string]string{
		"concurrency=5": "values of concurrency are 10, 1000", "status=ok": "choose from matrix, target", "small": "COLUMN=VALUE", "concurrency=10,000": "a comma separates",
	} {
		if _, err := plan.Filter([]string{only}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %q, got %v", only, want, err)
		}
	}
	if same, _ := plan.Filter(nil); same != plan || len(cellsOf(plan)) != 8 {
		t.Error("filtering changed the plan")
	}
}

func TestFilterResultByOutcome(t *testing.T) {
	failed := Row{Outcome: Outcome{Status: StatusFailed, Causes: []Cause{CauseServerDown, CauseCheckFailed}}}
	result := &Result{Rows: []Row{{Outcome: Outcome{Status: StatusOK}}, failed}}
	for _, only := range []string{"status=FAILED", "cause=check_failed"} {
		narrowed, err := result.Filter([]string{only})
		if err != nil {
			t.Fatal(err)
		}
		wantEqual(t, []Row{failed}, narrowed.Rows)
	}
}

func TestFilterHealthyResultByOutcome(t *testing.T) {
	result := &Result{Rows: []Row{{Identity: Identity{Concurrency: 10}, Outcome: Outcome{Status: StatusOK}}}}
	answered := []string{"status=failed", "status=failed,skipped", "cause=SERVER_CPU", "lower_bound=true", "status=failed concurrency=10"}
	sources, _ := filepath.Glob("*.go")
	for _, path := range sources {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, declared := range regexp.MustCompile(`\sCause = "(\w+)"`).FindAllSubmatch(source, -1) {
			answered = append(answered, "cause="+string(declared[1]))
		}
	}
	wantEqual(t, 5+len(knownCauses), len(answered))
	for _, only := range answered {
		if narrowed, err := result.Filter(strings.Fields(only)); err != nil || len(narrowed.Rows) > 0 {
			t.Errorf("%s: want no row and no error, got %+v, %v", only, narrowed, err)
		}
	}
	for _, only := range []string{"status=faild", "cause=server_cup", "lower_bound=maybe", "status=failed concurrency=11", "status=failed cause=x"} {
		if _, err := result.Filter(strings.Fields(only)); err == nil || !strings.Contains(err.Error(), "no cell matches") {
			t.Errorf("%s: got %v", only, err)
		}
	}
}
