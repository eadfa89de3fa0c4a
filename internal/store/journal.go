package store

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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
}

type cellJournal struct {
	rounds    measure.Rounds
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
	return &journal{plan: plan, rows: rows, cells: map[int]*cellJournal{}}, err
}

// replay applies the lines of a journal, and returns the length of the complete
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
		j.cells[index] = &cellJournal{rounds: measure.Rounds{}}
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
	upgrade(entry, &row)
	cell := j.cell(entry.Cell)
	cell.spent += entry.Took
	switch {
	case entry.Measurement != nil && entry.Outcome["status"] == "":
		return errors.New("the measurement has no status")
	case entry.Measurement != nil:
		cell.rounds[entry.Round] = entry.Measurement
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

// table returns the rows with their details.
func (j *journal) table() []matrix.Row {
	rows := slices.Clone(j.rows)
	countConfirmRepeats(rows, j.plan)
	for index, cell := range j.cells {
		isMeasured := slices.ContainsFunc(cell.rounds.InOrder(), func(m *measure.Measurement) bool { return m.Sample != nil })
		if !isMeasured && len(cell.intervals)+len(cell.probes) == 0 {
			continue
		}
		row := &rows[index]
		row.Detail = cell.rounds.Detail()
		row.Detail.Intervals = slices.Clone(cell.intervals)
		for _, p := range cell.probes {
			row.Detail.Probes = append(row.Detail.Probes, matrix.Probe{Repeat: p.round, Value: p.Value, Held: p.Held, Outcome: p.outcome})
		}
		if n := len(cell.intervals); n > 0 && row.Status == matrix.StatusPending {
			last := cell.intervals[n-1]
			row.Note = "unfinished after " + human.Duration(last.Start+last.Length) + ". The intervals view has that time."
		}
	}
	return rows
}
