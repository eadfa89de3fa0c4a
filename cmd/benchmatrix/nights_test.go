package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// madeUpCell is a row of a release 1 table, with noise around its rate.
type madeUpCell struct {
	matrix, target string
	concurrency    int
	gzip           string
	rps            float64
	repeats        int
	// status is ok if it is empty.
	status, cause, note string
	capacity            float64
}

const madeUpHeader = "matrix,target,requests,concurrency,axis.gzip,status,repeats,sent,ok,rps,p50_ms,p99_ms,capacity," +
	"rps_runs,p50_ms_runs,p99_ms_runs,capacity_runs,cause,note\n"

func (c madeUpCell) line(random *rand.Rand) string {
	repeat := func(level, noise float64) (mean, runs string) {
		var sum float64
		var words []string
		for range c.repeats {
			value := level * (1 + noise*(random.Float64()-0.5))
			sum, words = sum+value, append(words, fmt.Sprintf("%.3f", value))
		}
		return fmt.Sprintf("%.2f", sum/float64(c.repeats)), strings.Join(words, " ")
	}
	latency := 1000 * float64(max(c.concurrency, 1)) / c.rps
	rps, rpsRuns := repeat(c.rps, 0.04)
	p50, p50Runs := repeat(latency, 0.04)
	p99, p99Runs := repeat(3*latency, 0.3)
	concurrency, capacity, capacityRuns := fmt.Sprint(c.concurrency), "", ""
	if c.capacity > 0 {
		concurrency = ""
		capacity, capacityRuns = repeat(c.capacity, 0)
	}
	status, sent := "ok", 1000*c.repeats
	ok := sent
	if c.status != "" {
		status, ok = c.status, sent-120
	}
	return strings.Join([]string{
		c.matrix, c.target, "1000", concurrency, c.gzip, status, fmt.Sprint(c.repeats), fmt.Sprint(sent), fmt.Sprint(ok),
		rps, p50, p99, capacity, rpsRuns, p50Runs, p99Runs, capacityRuns, c.cause, `"` + c.note + `"`,
	}, ",") + "\n"
}

func writeTable(t *testing.T, path string, seed uint64, cells ...madeUpCell) {
	t.Helper()
	random, text := rand.New(rand.NewPCG(seed, 1)), madeUpHeader
	for _, c := range cells {
		text += c.line(random)
	}
	writeFile(t, path, text)
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

const lastNight = 12

func night(n int) string { return fmt.Sprintf("nights/2026-03-%02dT020000Z", n) }

// writeNights fills the working directory with runs. One cell slows down on the
// seventh night, and the last night has a change of every other kind.
func writeNights(t *testing.T) {
	t.Helper()
	for n := 1; n <= lastNight; n++ {
		cells := []madeUpCell{
			{matrix: "sweep", target: "small", concurrency: 10, rps: 9000, repeats: 5},
			{matrix: "sweep", target: "small", concurrency: 100, rps: 20000, repeats: 5, cause: "client_cpu", note: "the client was busy."},
			{matrix: "sweep", target: "medium", concurrency: 10, rps: 3000, repeats: 5},
			{matrix: "sweep", target: "medium", concurrency: 100, rps: 4000, repeats: 5},
			{matrix: "sweep", target: "<b>large|*", concurrency: 10, rps: 700, repeats: 5},
			{matrix: "sweep", target: "<b>large|*", concurrency: 100, rps: 900, repeats: 5},
			{matrix: "search", target: "small", rps: 15000, repeats: 3, capacity: 400, note: "the goal fails at concurrency 420."},
			{matrix: "sweep", target: "=old", concurrency: 10, rps: 100, repeats: 1},
		}
		software := "nginx/1.22.1"
		if n >= 7 {
			cells[2].rps = 2100
		}
		if n == lastNight {
			software = "nginx/1.24.0"
			cells[0].rps, cells[4].rps, cells[7].target = 5400, 1100, "new"
			cells[5].status, cells[5].cause, cells[5].note = "failed", "server_nofile", "the server ran out of open files. Raise worker_rlimit_nofile."
			cells[6].capacity, cells[6].note = 200, "the goal still holds at concurrency 200, where the search ends, so the capacity is at least that."
		}
		writeTable(t, night(n)+"/results.csv", uint64(n), cells...)
		writeFile(t, night(n)+"/run.json", fmt.Sprintf(`{"format_version": 1, "tool_version": "1", "file": "bench.hcl", "file_sha256": "abc",
			"started": "2026-03-%02[1]dT02:00:00Z", "finished": "2026-03-%02[1]dT02:05:00Z", "machine": {"hostname": "client", "cores": 2},
			"servers": [{"origin": "http://127.0.0.1:8080", "address": "127.0.0.1:8080", "software": %[2]q}], "plan": {"cells": []}}`, n, software))
	}
	var sides []madeUpCell
	for i, target := range []string{"small", "medium", "large"} {
		repeats := []int{5, 15, 5}[i]
		sides = append(sides,
			madeUpCell{matrix: "gzip", target: target, concurrency: 10, gzip: "1", rps: 5000, repeats: repeats},
			madeUpCell{matrix: "gzip", target: target, concurrency: 10, gzip: "6", rps: []float64{5000, 3500, 4900}[i], repeats: repeats})
	}
	writeTable(t, "sides.csv", 1, sides...)
}
