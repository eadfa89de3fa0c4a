package store

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	"benchmatrix/internal/human"
	"benchmatrix/internal/measure"
	"benchmatrix/matrix"
)

// journal is what the entries so far add up to.
type journal struct {
	plan  *Plan
	rows  []matrix.Row
	cells map[int]*cellJournal
	// heats has the rounds of each tuned matrix, by its name.
	heats map[string]map[int]*measure.Heat
	// file is where measurements are read again that were not kept in memory, and
	// keptBytes the length of the lines of those that were.
	file      io.ReaderAt
	keptBytes int
	// damaged has the numbers of the lines that could not be read.
	damaged []int
}

// maxKeptBytes bounds the memory for histograms, which a plan of 100,000 cells has gigabytes of.
var maxKeptBytes = 32 << 20

// maxListedRuns is the most repeats whose figures a line lists. Beyond that they are taken from
// the measurements, or the journal would grow with the square of the repeats.
const maxListedRuns = 50

// span is a place in the journal's file.
type span struct {
	offset int64
	length int
}

type cellJournal struct {
	rounds measure.Rounds
	// onDisk has the rounds whose samples are not in memory, or are there without their Requests.
	onDisk    map[int]span
	probes    []probeEntry
	intervals []matrix.Interval
	spent     time.Duration
}

type probeEntry struct {
	*measure.Probe
	round   int
	outcome matrix.Outcome
}

func newJournal(plan *Plan) (*journal, error) {
	rows, err := plan.pendingRows()
	return &journal{plan: plan, rows: rows, cells: map[int]*cellJournal{}, heats: map[string]map[int]*measure.Heat{}}, err
}

// entryStart begins each line. Inside a JSON text its quotes would be escaped.
var entryStart = []byte(`{"cell":`)

// replay applies the lines of a journal, and returns the length of the complete ones. A
// last line that a crash has torn is left out, and a damaged one costs only itself.
func (j *journal) replay(file io.ReaderAt) (length int64, err error) {
	j.file = file
	lines := bufio.NewReader(io.NewSectionReader(file, 0, math.MaxInt64))
	for number := 1; ; number++ {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return length, nil
		} else if err != nil {
			return 0, err
		}
		// Damage to a line end joins two entries.
		for start, end := 0, 0; start < len(line); start = end {
			if end = len(line); bytes.Contains(line[start+1:], entryStart) {
				end = start + 1 + bytes.Index(line[start+1:], entryStart)
			}
			var entry Entry
			text := bytes.TrimSpace(line[start:end])
			if len(text) > 0 && (json.Unmarshal(text, &entry) != nil || j.apply(&entry, span{length + int64(start), end - start}) != nil) {
				j.damaged = append(j.damaged, number)
			}
		}
		length += int64(len(line))
	}
}

// damage says which lines were left out, or returns "".
func (j *journal) damage() string {
	switch lines := slices.Compact(j.damaged); len(lines) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("Line %d of %s is damaged, and its measurement is left out.", lines[0], JournalFile)
	default:
		return fmt.Sprintf("%s of %s are damaged, from line %d on, and their measurements are left out.", human.Plural(len(lines), "line"), JournalFile, lines[0])
	}
}

func (j *journal) cell(index int) *cellJournal {
	if j.cells[index] == nil {
		j.cells[index] = &cellJournal{rounds: measure.Rounds{}, onDisk: map[int]span{}}
	}
	return j.cells[index]
}

func (j *journal) apply(entry *Entry, at span) error {
	if entry.Cell < 0 || entry.Cell >= len(j.rows) {
		return fmt.Errorf("cell %d is not in the plan of %s", entry.Cell, RunFile)
	}
	row, err := entry.Outcome.row(outcomeColumns)
	if err != nil {
		return err
	}
	upgrade(entry, &row)
	cell := j.cell(entry.Cell)
	cell.spent += entry.Took
	if name := j.rows[entry.Cell].Matrix; entry.Heat != nil {
		if j.heats[name] == nil {
			j.heats[name] = map[int]*measure.Heat{}
		}
		j.heats[name][entry.Round] = entry.Heat
	}
	switch {
	case entry.Measurement != nil && entry.Outcome["status"] == "":
		return errors.New("the measurement has no status")
	case entry.Measurement != nil:
		m := *entry.Measurement
		delete(cell.onDisk, entry.Round)
		size := at.length
		// Only the details need these histograms. They would soon fill the memory, and
		// from then on each round would read all the earlier ones again.
		if m.Sample != nil && len(m.Sample.Requests) > 0 {
			m.Sample, cell.onDisk[entry.Round] = new(*m.Sample), at
			m.Sample.Requests = nil
			kept, _ := json.Marshal(m) // It is part of a line that is JSON.
			size = len(kept)
		}
		if j.keptBytes += size; j.keptBytes > maxKeptBytes && m.Sample != nil {
			m.Sample, cell.onDisk[entry.Round] = nil, at
		}
		cell.rounds[entry.Round] = &m
		j.rows[entry.Cell].Outcome = row.Outcome
	case entry.Probe != nil:
		cell.probes = append(cell.probes, probeEntry{entry.Probe, entry.Round, row.Outcome})
	case entry.Window != nil:
		cell.addWindow(entry.Round, entry.Window)
	}
	return nil
}

func (c *cellJournal) addWindow(round int, w *measure.Window) {
	// A round that starts again was cut off. Its earlier windows stay, as part of no repeat.
	for i := 0; w.Start == 0 && i < len(c.intervals); i++ {
		if c.intervals[i].Repeat == round {
			c.intervals[i].Repeat = 0
		}
	}
	c.intervals = append(c.intervals, w.Interval(round))
}

// rounds returns a copy of a cell's measurements, with their samples. Those have their Requests only for the details.
func (j *journal) rounds(cell *cellJournal, withDetails bool) measure.Rounds {
	rounds := maps.Clone(cell.rounds)
	for round, at := range cell.onDisk {
		if !withDetails && rounds[round].Sample != nil {
			continue
		}
		var entry Entry
		// The line was read or written a moment ago. If it is gone now, so is its round.
		if json.NewDecoder(io.NewSectionReader(j.file, at.offset, int64(at.length))).Decode(&entry) != nil || entry.Measurement == nil {
			delete(rounds, round)
			continue
		}
		rounds[round] = new(*rounds[round])
		rounds[round].Sample = entry.Measurement.Sample
	}
	return rounds
}

// row returns a cell's row, without its details.
func (j *journal) row(index int) matrix.Row {
	row := j.rows[index]
	if cell := j.cells[index]; cell != nil && row.Repeats.Value > maxListedRuns && row.RPSRuns == nil {
		j.rounds(cell, false).ListRuns(&row.Outcome)
	}
	return row
}

// table returns the rows, with their details if those are wanted.
func (j *journal) table(withDetails bool) []matrix.Row {
	rows := make([]matrix.Row, len(j.rows))
	for i := range rows {
		rows[i] = j.row(i)
	}
	countConfirmRepeats(rows, j.plan)
	for index, cell := range j.cells {
		row := &rows[index]
		if n := len(cell.intervals); n > 0 && row.Status == matrix.StatusPending {
			last := cell.intervals[n-1]
			row.Note = "unfinished after " + human.Duration(last.Start+last.Length) + ". The intervals view has that time."
		}
		if !withDetails {
			continue
		}
		rounds := j.rounds(cell, true)
		if !slices.ContainsFunc(rounds.InOrder(), func(m *measure.Measurement) bool { return m.Sample != nil }) && len(cell.intervals)+len(cell.probes) == 0 {
			continue
		}
		row.Detail = rounds.Detail()
		row.Detail.Intervals = slices.Clone(cell.intervals)
		for _, p := range cell.probes {
			row.Detail.Probes = append(row.Detail.Probes, matrix.Probe{Repeat: p.round, Value: p.Value, Held: p.Held, Terms: p.Terms, Outcome: p.outcome})
		}
	}
	return rows
}
