package store

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"benchmatrix/internal/load"
	"benchmatrix/internal/measure"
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
	return &matrix.Result{Rows: j.table()}, length, err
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

func TestJournalDamageIsNamed(t *testing.T) {
	_, good := writeJournal(t, entryFor(0))
	for line, want := range map[string]string{
		`{"cell":1,"rou`:                        "line 2 is damaged",
		`{"cell":3,"round":1}`:                  "line 2: cell 3 is not in the plan",
		`{"cell":1,"round":1,"measurement":{}}`: "line 2: the measurement has no status",
		`{"cell":1,"round":1,"measurement":{},"outcome":{"status":"ok","rps":"fast"}}`: "line 2: rps",
	} {
		if _, _, err := replayText(t, []byte(string(good)+line+"\n"+string(good))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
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
