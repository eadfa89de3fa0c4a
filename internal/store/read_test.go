package store_test

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/measure"
	"benchmatrix/internal/store"
	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

func plannedCell(i int) matrix.Identity {
	return matrix.Identity{Matrix: "sweep", Target: "small", Requests: 10_000, Concurrency: i + 1, Keepalive: true, Protocol: matrix.HTTP11}
}

func planOfCells(cells int) store.Plan {
	var plan store.Plan
	for i := range cells {
		plan.Cells = append(plan.Cells, store.PlannedCell{Identity: store.IdentityColumns(plannedCell(i), nil)})
	}
	return plan
}

func saveTable(t *testing.T, folder *store.Folder) {
	t.Helper()
	var text bytes.Buffer
	testbed.Must(t, output.WriteReport(&text, folder.Result(), output.FormatCSV))
	testbed.Must(t, folder.WriteFile(store.CSVFile, text.Bytes()))
	testbed.Must(t, folder.SaveInfo())
}

// saveRun measures 100 rps in the first of two cells, saves, and measures 200 in the second.
func saveRun(t *testing.T, dir string, finish bool, only ...string) string {
	t.Helper()
	folder, err := store.Create(dir, matrix.RunInfo{Started: time.Now(), Only: only}, planOfCells(2))
	testbed.Must(t, err)
	defer folder.Close()
	for cell := range 2 {
		saveTable(t, folder)
		outcome := matrix.Outcome{Status: matrix.StatusOK, RPS: matrix.Known(100 * float64(cell+1))}
		testbed.Must(t, folder.Append(store.Entry{Cell: cell, Round: 1, Measurement: &measure.Measurement{}, Outcome: store.OutcomeColumns(outcome)}))
	}
	if finish {
		folder.Finished = time.Now()
		saveTable(t, folder)
	}
	return dir
}

func TestReadFolderWithFilesMissing(t *testing.T) {
	for _, c := range []struct {
		finished bool
		missing  []string
		want     string
	}{
		{true, nil, "[100 200]"},
		{true, []string{store.JournalFile}, "[100 200]"},
		{true, []string{store.CSVFile}, "[100 200]"},
		{true, []string{store.RunFile}, "[100 200]"},
		{true, []string{store.RunFile, store.JournalFile}, "[100 200]"},
		{true, []string{store.CSVFile, store.JournalFile}, "has lost its results"},
		{true, []string{store.CSVFile, store.RunFile}, "holds no result"},
		{false, nil, "[100 200]"},
		{false, []string{store.CSVFile}, "[100 200]"},
		{false, []string{store.JournalFile}, "[100 0]"},
		{false, []string{store.CSVFile, store.JournalFile}, "[0 0]"},
	} {
		dir := saveRun(t, t.TempDir(), c.finished)
		for _, name := range c.missing {
			testbed.Must(t, os.Remove(filepath.Join(dir, name)))
		}
		for _, read := range []func(string) (*matrix.Result, error){store.Reader{NoDetails: true}.Read, store.Reader{}.Read} {
			result, err := read(dir)
			got := fmt.Sprint(err)
			if err == nil {
				got = fmt.Sprint([]float64{result.Rows[0].RPS.Value, result.Rows[1].RPS.Value})
				if result.Path != dir || (result.Run == nil) != slices.Contains(c.missing, store.RunFile) {
					t.Errorf("%+v: path %s, run %v", c, result.Path, result.Run)
				}
			}
			if !strings.Contains(got, c.want) {
				t.Errorf("%+v: got %s", c, got)
			}
		}
		for _, name := range c.missing {
			if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
				t.Errorf("%+v: reading wrote %s", c, name)
			}
		}
	}
}

func TestReadWarnsOfDamageThatLeavesTheTable(t *testing.T) {
	dir := saveRun(t, t.TempDir(), true)
	testbed.Must(t, os.WriteFile(filepath.Join(dir, store.JournalFile), []byte("x\n{}\n"), 0o644))
	testbed.Must(t, os.WriteFile(filepath.Join(dir, store.CSVFile), []byte("concurrency,rps\n1,5\n"), 0o644))
	var warnings string
	result, err := store.Reader{Warn: func(text string) { warnings += text }}.Read(dir)
	testbed.Must(t, err)
	if len(result.Rows) != 1 || !strings.Contains(warnings, "1 of the run's 2 cells") || !strings.Contains(warnings, "Line 1 of journal.jsonl is damaged") {
		t.Errorf("%d rows, warnings: %s", len(result.Rows), warnings)
	}
}

func TestReadRefusesPipesInFolder(t *testing.T) {
	for _, name := range []string{store.RunFile, store.CSVFile, store.JournalFile} {
		path := filepath.Join(saveRun(t, t.TempDir(), name != store.JournalFile), name)
		testbed.Must(t, os.Remove(path))
		testbed.Must(t, syscall.Mkfifo(path, 0o644))
		if _, err := (store.Reader{}).Read(filepath.Dir(path)); err == nil || !strings.Contains(err.Error(), path+" is not a regular file") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestWholeRuns(t *testing.T) {
	home := t.TempDir()
	at := func(names ...string) string { return filepath.Join(append([]string{home}, names...)...) }
	saveRun(t, at("night-2"), true)
	saveRun(t, at("night-3"), false)
	saveRun(t, at("night-4"), true, "target=small")
	saveRun(t, at("night-5"), true)
	saveRun(t, at("night-6"), true)
	testbed.Must(t, os.Remove(filepath.Join(saveRun(t, at("night-1"), true), store.RunFile)))
	testbed.Must(t, os.Truncate(at("night-5", store.CSVFile), 20))
	testbed.Must(t, os.Truncate(at("night-6", store.RunFile), 20))
	testbed.Must(t, os.Mkdir(at("plots"), 0o755))
	testbed.Must(t, os.WriteFile(at("notes.txt"), nil, 0o644))
	testbed.Must(t, os.Symlink(saveRun(t, t.TempDir(), true), at("night-0")))
	testbed.Must(t, os.Symlink("gone", at("night-7")))

	for how, makeLatest := range map[string]func() error{
		"a link": func() error { return os.Symlink("night-2", at("latest")) },
		"a copy": func() error { return os.CopyFS(at("latest"), os.DirFS(at("night-2"))) },
	} {
		testbed.Must(t, os.RemoveAll(at("latest")))
		testbed.Must(t, makeLatest())
		var warnings []string
		runs, err := store.Reader{Warn: func(text string) { warnings = append(warnings, text) }}.WholeRuns(home)
		testbed.Must(t, err)
		var names []string
		for _, run := range runs {
			names = append(names, filepath.Base(run.Path))
		}
		if !slices.Equal(names, []string{"night-0", "night-1", "night-2"}) {
			t.Errorf("latest as %s: got %v", how, names)
		}
		if len(warnings) != 2 || !strings.Contains(warnings[0], "night-5") || !strings.Contains(warnings[1], "night-6") {
			t.Errorf("latest as %s: warnings %q", how, warnings)
		}
	}
	if store.IsRun(home) || store.IsRun(at("gone")) || !store.IsRun(at("night-3")) || !store.IsRun(at("night-1", store.CSVFile)) {
		t.Error("IsRun takes a run for a folder of them, or the reverse")
	}
}

// fullRow has a value of the usual length in every column.
func fullRow(b *testing.B, random *rand.Rand, cell int) matrix.Row {
	row := matrix.Row{Identity: plannedCell(cell), Outcome: matrix.Outcome{Status: matrix.StatusOK}}
	figure := func() string { return fmt.Sprint(1000 * math.Exp(0.05*random.NormFloat64())) }
	for _, column := range matrix.Columns(nil) {
		switch {
		case column.IsIdentity() || strings.HasPrefix(column.Name, "capacity"):
		case column.Kind == matrix.KindInteger:
			testbed.Must(b, column.Set(&row, "50000"))
		case column.Kind == matrix.KindNumber:
			testbed.Must(b, column.Set(&row, figure()))
		case column.Kind == matrix.KindNumbers:
			testbed.Must(b, column.Set(&row, strings.Join([]string{figure(), figure(), figure(), figure(), figure()}, " ")))
		}
	}
	return row
}

// BenchmarkHistoryOfYear does all that the history command does, on 365 runs of 90 cells.
func BenchmarkHistoryOfYear(b *testing.B) {
	home, random := b.TempDir(), rand.New(rand.NewPCG(1, 2))
	info := matrix.RunInfo{Started: time.Now(), Finished: time.Now(), KernelSettings: map[string]string{}}
	for i := range 60 {
		info.KernelSettings[fmt.Sprint("net.ipv4.setting_", i)] = "4096 131072 6291456"
	}
	for night := range 365 {
		dir := filepath.Join(home, fmt.Sprintf("night-%03d", night))
		folder, err := store.Create(dir, info, planOfCells(90))
		testbed.Must(b, err)
		folder.Close()
		var result matrix.Result
		for cell := range 90 {
			result.Rows = append(result.Rows, fullRow(b, random, cell))
		}
		var text bytes.Buffer
		testbed.Must(b, output.Write(&text, &result, output.Options{Format: output.FormatCSV}))
		testbed.Must(b, os.WriteFile(filepath.Join(dir, store.CSVFile), text.Bytes(), 0o644))
	}
	for _, format := range []output.Format{output.FormatTable, output.FormatHTML} {
		b.Run(string(format), func(b *testing.B) {
			for b.Loop() {
				runs, err := store.Reader{NoDetails: true, Warn: func(text string) { b.Error(text) }}.WholeRuns(home)
				if err != nil || len(runs) != 365 {
					b.Fatal(len(runs), err)
				}
				testbed.Must(b, output.WriteHistory(io.Discard, compare.NewHistory(runs, compare.DefaultThresholdPct), output.Options{Format: format}))
			}
		})
	}
}
