package exec

import (
	"context"
	"fmt"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

const (
	// glance is how often a wait looks at its condition.
	glance = 250 * time.Millisecond
	// portsWait outlasts TIME_WAIT, which is a minute on Linux and FreeBSD.
	portsWait = 70 * time.Second
)

// coolDown keeps the longer of the pauses that the last cell and the next ask for.
func (r *runner) coolDown(ctx context.Context, next *matrix.Cell) error {
	if r.lastLoad.IsZero() {
		return ctx.Err()
	}
	for end := r.lastLoad.Add(max(r.lastCooldown, next.Cooldown)); time.Now().Before(end); {
		r.meter.waiting("cooldown")
		if err := sleep(ctx, min(time.Until(end), time.Second)); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// settle waits for the conditions of a settle block. If they do not come, it
// returns a note for the cell, which is measured all the same.
func (r *runner) settle(ctx context.Context, s *matrix.Settle) (note string, err error) {
	if s == nil {
		return "", nil
	}
	end := time.Now().Add(s.Timeout)
	// CPU use can only be seen over a time.
	for waits := s.CPUBelow > 0; ; waits = true {
		before := host.ReadCPU()
		if waits {
			r.meter.waiting("settling")
			if err := sleep(ctx, glance); err != nil {
				return "", err
			}
		}
		unmet := r.unsettled(s, before)
		if unmet == "" {
			return "", nil
		}
		if time.Now().After(end) {
			r.warn("The machine did not settle within the timeout of settle. The notes of the cells say which were measured all the same.")
			return fmt.Sprintf("measured without settling: after %s, %s", human.Duration(s.Timeout), unmet), nil
		}
	}
}

func (r *runner) unsettled(s *matrix.Settle, before host.CPUTimes) string {
	if s.TimeWaitBelow > 0 {
		if sockets, known := host.TimeWaitSockets(); !known {
			r.warn("This system does not tell how many sockets are in TIME_WAIT, so time_wait_below has no effect.")
		} else if sockets >= s.TimeWaitBelow {
			return human.Plural(sockets, "socket") + " still in TIME_WAIT"
		}
	}
	if s.CPUBelow > 0 {
		if busy, known := host.ReadCPU().BusyPctSince(before); !known {
			r.warn("This system does not tell how busy its CPU is, so cpu_below has no effect.")
		} else if busy >= s.CPUBelow {
			return fmt.Sprintf("the CPU was still %.0f%% busy", busy)
		}
	}
	return ""
}

// awaitPorts looks at the limits again and again while closed connections hold
// ports that the job needs.
func (r *runner) awaitPorts(ctx context.Context, t *trial) error {
	for end := time.Now().Add(portsWait); t.fit.obstacle() == nil && t.fit.portsBusy() && time.Now().Before(end); {
		r.meter.waiting("free ports")
		if err := sleep(ctx, 4*glance); err != nil {
			return err
		}
		if err := r.look(ctx, t); err != nil {
			return err
		}
	}
	return nil
}
