package exec

import (
	"context"
	"fmt"
	"time"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/host"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// pollInterval is how often a wait looks at its condition.
const pollInterval = 250 * time.Millisecond

// coolDown keeps the longer of the pauses that the last cell and the next ask for.
func (m *measurer) coolDown(ctx context.Context, next []*attempt) error {
	if m.lastLoad.IsZero() {
		return ctx.Err()
	}
	for end := m.lastLoad.Add(max(m.lastCooldown, next[0].cell.Cooldown)); time.Now().Before(end); {
		m.progress.waiting("cooldown")
		if err := sleep(ctx, min(time.Until(end), time.Second)); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// settle waits for the conditions of a settle block. If they do not come, it
// returns a note for the cell, which is measured all the same.
func (m *measurer) settle(ctx context.Context, s *matrix.Settle) ([]diagnose.Finding, error) {
	if s == nil {
		return nil, nil
	}
	end := time.Now().Add(s.Timeout)
	// CPU use can only be seen over a time.
	for waits := s.CPUBelow > 0; ; waits = true {
		before := host.ReadCPU()
		if waits {
			m.progress.waiting("settling")
			if err := sleep(ctx, pollInterval); err != nil {
				return nil, err
			}
		}
		unmet := m.unsettled(s, before)
		if unmet == "" {
			return nil, nil
		}
		if time.Now().After(end) {
			m.warn("The machine did not settle within the timeout of settle. The notes of the cells say which were measured all the same.")
			note := fmt.Sprintf("measured without settling: after %s, %s", human.Duration(s.Timeout), unmet)
			return []diagnose.Finding{{Topic: diagnose.TopicUnsettled, Note: note}}, nil
		}
	}
}

func (m *measurer) unsettled(s *matrix.Settle, before host.CPUTimes) string {
	if s.TimeWaitBelow > 0 {
		if sockets, known := host.TimeWaitSockets(); !known {
			m.warn("This system does not tell how many sockets are in TIME_WAIT, so time_wait_below has no effect.")
		} else if sockets >= s.TimeWaitBelow {
			return human.Plural(sockets, "socket") + " still in TIME_WAIT"
		}
	}
	if s.CPUBelow > 0 {
		if busy, known := host.ReadCPU().BusyPctSince(before); !known {
			m.warn("This system does not tell how busy its CPU is, so cpu_below has no effect.")
		} else if busy >= s.CPUBelow {
			return fmt.Sprintf("the CPU was still %.0f%% busy", busy)
		}
	}
	return ""
}

// sleep waits, unless ctx ends first.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
