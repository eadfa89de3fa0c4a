package store

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"benchmatrix/internal/figures"
	"benchmatrix/internal/human"
	"benchmatrix/internal/load"
	"benchmatrix/internal/resultcsv"
	"benchmatrix/matrix"
)

// journal is what the entries so far add up to.
type journal struct {
	rows  []matrix.Row
	cells map[int]*cellJournal
}

type cellJournal struct {
	// measurements and probes are by round.
	measurements map[int]*Measurement
	probes       map[int][]Probe

	intervals  []matrix.Interval
	probeViews []matrix.Probe
}

func newJournal(plan *Plan) (*journal, error) {
	rows, err := plan.pendingRows()
	return &journal{rows: rows, cells: map[int]*cellJournal{}}, err
}

// replay applies the lines of a journal, and returns the length of the whole
// ones. A last line that a crash has torn is left out.
func (j *journal) replay(r io.Reader) (length int64, err error) {
	lines := bufio.NewReader(r)
	var damage error
	for number := 1; ; number++ {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return length, nil
		} else if err != nil {
			return 0, err
		}
		if len(bytes.TrimSpace(line)) > 0 {
			if damage != nil {
				return 0, damage
			}
			var entry Entry
			if err := json.Unmarshal(line, &entry); err != nil {
				damage = fmt.Errorf("line %d is damaged: %w", number, err)
			} else if err := j.apply(&entry); err != nil {
				return 0, fmt.Errorf("line %d: %w", number, err)
			}
		}
		if damage == nil {
			length += int64(len(line))
		}
	}
}

func (j *journal) cell(index int) *cellJournal {
	if j.cells[index] == nil {
		j.cells[index] = &cellJournal{measurements: map[int]*Measurement{}, probes: map[int][]Probe{}}
	}
	return j.cells[index]
}

func (j *journal) apply(entry *Entry) error {
	if entry.Cell < 0 || entry.Cell >= len(j.rows) {
		return fmt.Errorf("cell %d is not in the plan of %s", entry.Cell, RunFile)
	}
	row, err := entry.Outcome.row(outcomeColumns)
	if err != nil {
		return err
	}
	if entry.Outcome["lower_bound"] == "" {
		row.LowerBound = resultcsv.WasLowerBound(&row.Outcome)
	}
	cell := j.cell(entry.Cell)
	switch {
	case entry.Measurement != nil && entry.Outcome["status"] == "":
		return errors.New("the measurement has no status")
	case entry.Measurement != nil:
		cell.measurements[entry.Round] = entry.Measurement
		j.rows[entry.Cell].Outcome = row.Outcome
	case entry.Probe != nil:
		cell.probes[entry.Round] = append(cell.probes[entry.Round], *entry.Probe)
		probe := matrix.Probe{Repeat: entry.Round, Value: entry.Probe.Value, Held: entry.Probe.Held, Outcome: row.Outcome}
		cell.probeViews = append(cell.probeViews, probe)
	case entry.Window != nil:
		cell.addWindow(entry.Round, entry.Window)
	}
	return nil
}

// addWindow keeps a window's figures and not its histograms, which a long soak has too many of.
func (c *cellJournal) addWindow(round int, w *Window) {
	// A round that starts again was cut off. Its earlier windows stay, as part of no repeat.
	for i := 0; w.Start == 0 && i < len(c.intervals); i++ {
		if c.intervals[i].Repeat == round {
			c.intervals[i].Repeat = 0
		}
	}
	interval := matrix.Interval{Repeat: round, Start: w.Start, Length: w.Length, Outcome: figures.OfTally(&w.Tally, w.Length)}
	if w.ServerMemory != nil {
		interval.ServerMemory = matrix.Known(*w.ServerMemory)
	}
	if w.ServerFiles != nil {
		interval.ServerFiles = matrix.Known(*w.ServerFiles)
	}
	c.intervals = append(c.intervals, interval)
}

// table returns the rows with their details.
func (j *journal) table() []matrix.Row {
	rows := slices.Clone(j.rows)
	for index, cell := range j.cells {
		var samples []*load.Sample
		for _, round := range slices.Sorted(maps.Keys(cell.measurements)) {
			if sample := cell.measurements[round].Sample; sample != nil {
				samples = append(samples, sample)
			}
		}
		if len(samples)+len(cell.intervals)+len(cell.probeViews) == 0 {
			continue
		}
		row, sum := &rows[index], figures.Merge(samples)
		row.Detail = figures.Detail(&sum.Tally)
		row.Detail.Intervals, row.Detail.Probes = slices.Clone(cell.intervals), slices.Clone(cell.probeViews)
		if n := len(cell.intervals); n > 0 && row.Status == matrix.StatusPending {
			last := cell.intervals[n-1]
			row.Note = "unfinished after " + human.Duration(last.Start+last.Length) + ". The intervals view has that time."
		}
	}
	return rows
}
