package exec_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"benchmatrix/exec"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

// This loads a matrix file, runs it, and prints the result.
func Example() {
	plan, err := matrix.Load("testdata/bench.hcl", matrix.Options{})
	if err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "results")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	result, err := exec.Run(context.Background(), plan, exec.Options{Out: filepath.Join(dir, "first")})
	if err != nil {
		log.Fatal(err)
	}
	for _, row := range result.Rows {
		fmt.Printf("%s: %s, %d bytes\n", row.Identity, row.Status, row.Bytes.Value)
	}
	// The table has rates and latencies, which differ from run to run.
	if err := output.Write(os.Stderr, result, output.Options{}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// page, 100 requests, 1 connection: ok, 150000 bytes
	// page, 100 requests, 10 connections: ok, 150000 bytes
}

func ExampleForecast() {
	plan, err := matrix.Load("testdata/bench.hcl", matrix.Options{})
	if err != nil {
		log.Fatal(err)
	}
	forecast, err := exec.Forecast(context.Background(), plan, exec.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d cells, %d requests, %d skipped\n", len(forecast.Rows), forecast.Requests, forecast.Count(matrix.StatusSkipped))
	// Output: 2 cells, 200 requests, 0 skipped
}

func ExampleRead() {
	result, err := exec.Read("testdata/nights/2026-03-08", exec.ReadOptions{Only: []string{"keepalive=true"}})
	if err != nil {
		log.Fatal(err)
	}
	for _, row := range result.Rows {
		fmt.Printf("%s: %.0f rps\n", row.Identity, row.RPS.Value)
	}
	// Output: page, 1,000 requests, 10 connections: 6000 rps
}

func printChanges(diff *matrix.Diff) {
	for _, change := range diff.Changes {
		if change.Significant() {
			fmt.Printf("%s: %s is %s, %+.0f%%\n", change.Identity, change.Metric, change.Verdict, change.Pct.Value)
		}
	}
}

func ExampleDiff() {
	diff, err := exec.Diff("testdata/nights/2026-03-01", "testdata/nights/2026-03-08", exec.DiffOptions{})
	if err != nil {
		log.Fatal(err)
	}
	printChanges(diff)
	fmt.Println("regressed:", diff.Regressed())
	// Output:
	// page, 1,000 requests, 10 connections: rps is worse, -33%
	// regressed: true
}

// In a folder of runs, those before the new result count.
func ExampleDiff_earlierRuns() {
	diff, err := exec.Diff("testdata/nights", "testdata/nights/2026-03-05", exec.DiffOptions{ThresholdPct: new(10.0)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(diff.EarlierRuns, "earlier runs")
	printChanges(diff)
	// Output:
	// 4 earlier runs
	// page, 1,000 requests, 10 connections: rps is worse, -33%
}

func ExampleDiffBy() {
	diff, err := exec.DiffBy("testdata/nights/2026-03-01", "keepalive", exec.DiffOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("against %s=%s\n", diff.By.Name, diff.First)
	printChanges(diff)
	// Output:
	// against keepalive=false
	// page, 1,000 requests, 10 connections: rps is better, +200%
}

func ExampleSideBySide() {
	plan, err := matrix.Load("testdata/nights.hcl", matrix.Options{})
	if err != nil {
		log.Fatal(err)
	}
	// The result of exec.Run serves as well as a stored one.
	result, err := exec.Read("testdata/nights/2026-03-08", exec.ReadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	diffs, err := exec.SideBySide(plan, result, exec.DiffOptions{})
	if err != nil {
		log.Fatal(err)
	}
	printChanges(diffs[0])
	// Output: page, 1,000 requests, 10 connections: rps is better, +100%
}

func ExampleHistory() {
	history, err := exec.History("testdata/nights", exec.HistoryOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for _, cell := range history.Cells {
		for _, trend := range cell.Trends {
			for _, point := range trend.ChangePoints {
				fmt.Printf("%s: %s %+.0f%% since %s\n", cell.Newest.Identity, trend.Metric, point.Pct, history.Runs[point.Run].Path)
			}
		}
	}
	// Output: page, 1,000 requests, 10 connections: rps -33% since testdata/nights/2026-03-05
}

// This is a nightly job, on its first two nights.
func ExampleSelectBaseline() {
	plan, err := matrix.Load("testdata/bench.hcl", matrix.Options{})
	if err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "results")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	for _, night := range []string{"night-1", "night-2"} {
		options := exec.Options{Out: filepath.Join(dir, night)}
		baseline, err := exec.SelectBaseline(dir, plan, options)
		if err != nil {
			log.Fatal(err)
		}
		result, err := exec.Run(context.Background(), plan, options)
		if err != nil {
			log.Fatal(err)
		}
		diff, err := baseline.Diff(result, exec.DiffOptions{ThresholdPct: new(100.0)})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %d in the baseline, passed: %t\n", night, len(baseline.Runs), exec.Passed(result, diff))
	}
	// Output:
	// night-1: 0 in the baseline, passed: true
	// night-2: 1 in the baseline, passed: true
}
