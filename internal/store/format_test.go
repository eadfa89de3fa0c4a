package store_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"benchmatrix/internal/store"
	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
)

// Users keep such folders for years. If this fails, mend the reader and leave the sample as it is.
func TestFormat1StillOpens(t *testing.T) {
	for name, removed := range map[string][]string{"whole": nil, "from the journal": {"results.csv"}} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			testbed.Must(t, os.CopyFS(dir, os.DirFS("testdata/format-1")))
			for _, file := range removed {
				testbed.Must(t, os.Remove(filepath.Join(dir, file)))
			}
			result, err := store.Reader{}.Read(dir)
			testbed.Must(t, err)
			if result.Run == nil || len(result.Rows) != 5 {
				t.Fatalf("want a run with 5 rows, got %+v", result)
			}
			checkFormat1Run(t, result.Run)
			checkFormat1Rows(t, result)
			checkFormat1Details(t, result.Rows)
		})
	}
}

func wantStored[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func checkFormat1Run(t *testing.T, run *matrix.RunInfo) {
	wantStored(t, "version", 1, run.FormatVersion)
	wantStored(t, "label", "sample", run.Label)
	wantStored(t, "file", "format-1.hcl", run.File)
	wantStored(t, "start", time.Date(2026, 12, 25, 13, 6, 41, 753e6, time.UTC), run.Started)
	wantStored(t, "whole", true, run.Whole())
	wantStored(t, "variables", map[string]string{"requests": "20"}, run.Variables)
	wantStored(t, "cores", 2, run.Machine.Cores)
	wantStored(t, "open files", "256", run.Limits["open_files"])
	wantStored(t, "somaxconn", "4096", run.KernelSettings["net.core.somaxconn"])
	wantStored(t, "servers", []matrix.ServerInfo{{Origin: "built-in", BuiltIn: true, Software: "benchmatrix"}}, run.Servers)
}

func checkFormat1Rows(t *testing.T, result *matrix.Result) {
	var cells []string
	for _, row := range result.Rows {
		cells = append(cells, row.Matrix+": "+row.String()+": "+string(row.Status))
	}
	wantStored(t, "axes", []string{"mode"}, result.Axes)
	wantStored(t, "cells", []string{
		"sweep: small, 20 requests, 2 connections, mode=a: ok",
		"sweep: small, 20 requests, 2 connections, mode=b: failed",
		"wide: small, 1,000 requests, 1,000 connections: skipped",
		"soak: small, 300 ms, 2 connections, 50/s: ok",
		"capacity: small, 10 requests: ok",
	}, cells)

	count, number := matrix.Known[int64], matrix.Known[float64]
	repeated, failed, skipped, search := result.Rows[0], result.Rows[1], result.Rows[2], result.Rows[4]
	wantStored(t, "repeated cell", matrix.Outcome{
		Status: "ok", Repeats: count(2), Sent: count(40), OK: count(40),
		BadStatus: count(0), BadBody: count(0), Timeouts: count(0), ConnErrors: count(0),
		Connections: count(4), Retries: count(0), Bytes: count(60_000),
		InFlight: number(1.324), ElapsedS: number(0.024695), RPS: number(1619.76), MBPerS: number(2.42964),
		MeanMS: number(0.8177), SDMS: number(2.862), MinMS: number(0.03096), MaxMS: number(13.5),
		P50MS: number(0.07347), P90MS: number(0.6861), P95MS: number(1.872), P99MS: number(13.5), P999MS: number(13.5),
		ConnectMS: number(0.6043), WaitMS: number(0.7573), ClientCPUPct: number(20.2),
		RPSRuns: []float64{990.272, 4445.91}, P50MSRuns: []float64{0.07142, 0.07347}, P99MSRuns: []float64{13.5, 1.873},
	}, repeated.Outcome)
	wantStored(t, "failed cell's cause", []matrix.Cause{"check_failed"}, failed.Causes)
	wantStored(t, "failed cell's note", `check "mode" failed: result.ok > 100 is false (result.ok = 40).`, failed.Note)
	wantStored(t, "skipped cell", matrix.Outcome{
		Status: "skipped", Causes: []matrix.Cause{"client_nofile"},
		Note: `needs 1,032 open files, and the hard limit is 256. Raise it: "nofile" in /etc/security/limits.conf, or LimitNOFILE= in the systemd unit.`,
	}, skipped.Outcome)
	wantStored(t, "capacity", number(2), search.Capacity)
}

func checkFormat1Details(t *testing.T, rows []matrix.Row) {
	repeated, skipped, soak, search := rows[0].Detail, rows[2].Detail, rows[3].Detail, rows[4].Detail
	if repeated == nil || skipped != nil || soak == nil || search == nil {
		t.Fatalf("want details of the measured cells alone, got %v", []*matrix.Detail{repeated, skipped, soak, search})
	}
	wantStored(t, "status codes", []matrix.StatusCount{{Code: 200, Count: 40}}, repeated.StatusCodes)
	wantStored(t, "counts of times", []int64{4, 40}, []int64{repeated.Connect.Count, repeated.Total.Count})
	wantStored(t, "least, median, p90 and most", []time.Duration{30_958, 73_471, 686_079, 13_500_991},
		[]time.Duration{repeated.Total.Min, repeated.Total.Median, repeated.Percentiles[90], repeated.Total.Max})

	type window struct {
		Start      time.Duration
		OK, Memory int64
		P50MS      float64
	}
	var windows []window
	for _, w := range soak.Intervals {
		windows = append(windows, window{w.Start, w.OK.Value, w.ServerMemory.Value, w.P50MS.Value})
	}
	wantStored(t, "windows", []window{
		{0, 5, 19_165_184, 0.3942},
		{100 * time.Millisecond, 5, 19_296_256, 0.3451},
		{200 * time.Millisecond, 5, 19_296_256, 0.2534},
	}, windows)

	var tried []float64
	var held []bool
	for _, probe := range search.Probes {
		tried, held = append(tried, probe.Value), append(held, probe.Held)
	}
	wantStored(t, "probes", []float64{1, 2, 4, 3, 2}, tried)
	wantStored(t, "probes that held", []bool{true, true, false, false, true}, held)
}
