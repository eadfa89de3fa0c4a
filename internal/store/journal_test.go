package store

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"benchmatrix/internal/load"
	"benchmatrix/internal/measure"
	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
)

func planOfThree() Plan {
	var plan Plan
	for _, target := range []string{"a", "b", "c"} {
		id := matrix.Identity{Matrix: "m", Target: target, Requests: 2, Concurrency: 1, Protocol: matrix.HTTP11}
		plan.Cells = append(plan.Cells, PlannedCell{Identity: IdentityColumns(id, nil)})
	}
	return plan
}

func entryFor(cell int) Entry {
	total := load.Distribution{Count: 2, Min: 5, Max: 9, Sum: 14, SumSquares: 106, Buckets: [][2]int64{{5, 1}, {9, 1}}}
	sample := &load.Sample{Tally: load.Tally{OK: 2, Total: total, Statuses: map[int]int64{200: 2}}, Elapsed: time.Second}
	return Entry{Cell: cell, Round: 1, Measurement: &measure.Measurement{Sample: sample}, Outcome: Columns{"status": "ok", "ok": "2"}}
}

// writeJournal returns a closed run folder with the entries, and the text of its journal.
func writeJournal(t testing.TB, entries ...Entry) (dir string, text []byte) {
	t.Helper()
	dir = t.TempDir()
	folder, err := Create(dir, matrix.RunInfo{}, planOfThree())
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	for _, entry := range entries {
		if err := folder.Append(entry); err != nil {
			t.Fatal(err)
		}
	}
	if text, err = os.ReadFile(filepath.Join(dir, JournalFile)); err != nil {
		t.Fatal(err)
	}
	return dir, text
}

func replayText(t testing.TB, text []byte) (result *matrix.Result, length int64, err error) {
	t.Helper()
	plan := planOfThree()
	j, err := newJournal(&plan)
	if err != nil {
		t.Fatal(err)
	}
	length, err = j.replay(bytes.NewReader(text))
	return &matrix.Result{Rows: j.table(true)}, length, err
}

func TestJournalCutAtAnyByteKeepsItsWholeLines(t *testing.T) {
	_, text := writeJournal(t, entryFor(0), entryFor(1))
	for cut := range len(text) + 1 {
		result, length, err := replayText(t, text[:cut])
		lines, end := bytes.Count(text[:cut], []byte("\n")), bytes.LastIndexByte(text[:cut], '\n')+1
		if err != nil || result.Count(matrix.StatusOK) != lines || length != int64(end) {
			t.Fatalf("cut at %d: %d cells in %d bytes, want %d in %d: %v", cut, result.Count(matrix.StatusOK), length, lines, end, err)
		}
	}
}

func TestAppendReplacesATornLine(t *testing.T) {
	dir, text := writeJournal(t, entryFor(0))
	path := filepath.Join(dir, JournalFile)
	if err := os.WriteFile(path, append(text, strings.Repeat("x", 10_000)...), 0o644); err != nil {
		t.Fatal(err)
	}
	folder, err := Reopen(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	if err := folder.Append(entryFor(1)); err != nil {
		t.Fatal(err)
	}
	text, _ = os.ReadFile(path)
	if result, length, err := replayText(t, text); err != nil || result.Count(matrix.StatusOK) != 2 || length != int64(len(text)) {
		t.Errorf("%v in:\n%s", err, text)
	}
}

func TestADamagedLineCostsOnlyItself(t *testing.T) {
	dir, text := writeJournal(t, entryFor(0), entryFor(1), entryFor(2))
	lines := strings.SplitAfter(string(text), "\n")
	for _, damaged := range []string{
		"x" + lines[1][1:], lines[1][:40] + "\n", strings.Repeat("\x00", len(lines[1])), lines[1][:40],
		`{"cell":3,"round":1}` + "\n", `{"cell":1,"round":1,"measurement":{}}` + "\n",
		`{"cell":1,"round":1,"measurement":{},"outcome":{"status":"ok","rps":"fast"}}` + "\n",
	} {
		testbed.Must(t, os.WriteFile(filepath.Join(dir, JournalFile), []byte(lines[0]+damaged+lines[2]), 0o644))
		var warnings string
		result, err := Reader{Warn: func(text string) { warnings += text }}.Read(dir)
		if err != nil || result.Count(matrix.StatusOK) != 2 || result.Rows[1].Status != matrix.StatusPending || !strings.Contains(warnings, "Line 2 of") {
			t.Fatalf("%q: got %+v, %v, with the warnings %q", damaged, result, err, warnings)
		}
		folder, err := Reopen(dir)
		testbed.Must(t, err)
		if !folder.IsDone(0, 1) || folder.IsDone(1, 1) || !folder.IsDone(2, 1) || folder.Append(entryFor(1)) != nil {
			t.Errorf("%q: a resumed run would not measure just the second cell", damaged)
		}
		if folder.Close(); folder.Damage() == "" {
			t.Errorf("%q: a resumed run is not told", damaged)
		}
	}
}

func TestSamplesPastTheMemoryLimitAreReadAgain(t *testing.T) {
	dir, _ := writeJournal(t, entryFor(0), entryFor(1))
	want, err := Reader{}.Read(dir)
	testbed.Must(t, err)
	defer func(limit int) { maxKeptBytes = limit }(maxKeptBytes)
	maxKeptBytes = 0
	folder, err := Reopen(dir)
	testbed.Must(t, err)
	defer folder.Close()
	testbed.Must(t, folder.Append(entryFor(2)))
	for i, row := range folder.Result().Rows {
		if folder.journal.cells[i].rounds[1].Sample != nil || !reflect.DeepEqual(row.Detail, want.Rows[0].Detail) {
			t.Errorf("cell %d is in memory, or has the details %+v", i, row.Detail)
		}
	}
}

func TestTheJournalGrowsInStepWithTheRepeats(t *testing.T) {
	const repeats = 4 * maxListedRuns
	rounds := measure.Rounds{}
	var entries []Entry
	for round := 1; round <= repeats; round++ {
		rounds[round] = entryFor(0).Measurement
		row := measure.Row(&matrix.Cell{Repeats: repeats}, rounds)
		entries = append(entries, Entry{Round: round, Measurement: rounds[round], Outcome: MeasuredColumns(row.Outcome)})
	}
	dir, text := writeJournal(t, entries...)
	if lines := strings.Split(string(text), "\n"); len(lines[repeats-1]) > len(lines[0])+50 {
		t.Errorf("the first line has %d bytes and the last %d", len(lines[0]), len(lines[repeats-1]))
	}
	if result, err := (Reader{NoDetails: true}).Read(dir); err != nil || len(result.Rows[0].RPSRuns) != repeats {
		t.Errorf("got %+v, %v", result, err)
	}
}

func FuzzJournalReplay(f *testing.F) {
	measurement := *entryFor(0).Measurement
	_, text := writeJournal(f, entryFor(0),
		Entry{Cell: 1, Round: 1, Window: &measure.Window{Window: load.Window{Tally: measurement.Sample.Tally, Length: time.Second}}},
		Entry{Cell: 2, Round: 1, Probe: &measure.Probe{Value: 4, Held: true, Measurement: measurement}, Outcome: Columns{"status": "ok"}})
	f.Add(text)
	f.Add([]byte("{\"measurement\":{\"sample\":{\"total\":{\"count\":-1}}},\"outcome\":{\"status\":\"ok\"}}\r\n\nnull\n{\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		result, length, err := replayText(t, text)
		if err != nil {
			return
		}
		// What a resumed run keeps of the file must say all that the file did.
		kept, keptLength, err := replayText(t, text[:length])
		if err != nil || keptLength != length {
			t.Fatalf("the first %d bytes replay to %d: %v", length, keptLength, err)
		}
		for i, row := range result.Rows {
			if row.Status == "" || row.Status != kept.Rows[i].Status {
				t.Errorf("cell %d is %q, and %q in what is kept", i, row.Status, kept.Rows[i].Status)
			}
		}
	})
}

func TestRequestsAreReadForTheDetailsOnly(t *testing.T) {
	mix := func(round int) Entry {
		entry := entryFor(0)
		entry.Round = round
		sample := entry.Measurement.Sample
		for name := range strings.SplitSeq("abcdefghijklmnopqrst", "") {
			sample.Requests = append(sample.Requests, load.RequestTally{Name: name, Once: name == "a", Tally: sample.Tally})
		}
		return entry
	}
	dir, text := writeJournal(t, mix(1))
	defer func(limit int) { maxKeptBytes = limit }(maxKeptBytes)
	maxKeptBytes = len(text) / 2
	folder, err := Reopen(dir)
	testbed.Must(t, err)
	defer folder.Close()
	second := mix(2)
	testbed.Must(t, folder.Append(second))
	for round, m := range folder.Rounds(0) {
		if m.Sample.OK != 2 || m.Sample.Requests != nil {
			t.Errorf("round %d was read again, or kept whole: %+v", round, m.Sample)
		}
	}
	read, err := Reader{}.Read(dir)
	testbed.Must(t, err)
	want := measure.Rounds{1: mix(1).Measurement, 2: second.Measurement}.Detail().Requests
	for _, result := range []*matrix.Result{folder.Result(), read} {
		if got := result.Rows[0].Detail.Requests; len(got) != 20 || got[1].OK.Value != 4 || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
