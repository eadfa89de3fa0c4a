package exec

import (
	"cmp"
	"context"
	"time"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/measure"
	"benchmatrix/internal/sender"
	"benchmatrix/matrix"
)

// portsWait outlasts TIME_WAIT, which is a minute on Linux and FreeBSD.
const portsWait = 70 * time.Second

// admitAll reports whether the attempts may be sent. A single one that may not has its reading.
func (m *measurer) admitAll(ctx context.Context, attempts []*attempt) (bool, error) {
	connections := 0
	for _, a := range attempts {
		refusal, err := m.admit(ctx, a)
		if a.found.Measurement = refusal; err != nil || refusal != nil && len(attempts) == 1 {
			return false, err
		} else if refusal != nil {
			return false, errTakeTurns{}
		}
		connections += a.job.Concurrency
	}
	// The connections of all sides are open at once.
	if all := *attempts[0]; len(attempts) > 1 {
		all.job.Concurrency = connections
		if err := m.inspect(ctx, &all); err != nil {
			return false, err
		} else if obstacle := all.fit.obstacle(); obstacle != nil {
			return false, errTakeTurns{"their connections do not fit this machine at once (" + string(obstacle.Cause) + ")"}
		}
	}
	return true, nil
}

// admit checks the limits as they are now, and waits for ports. It returns the
// measurement of a cell that must send nothing.
func (m *measurer) admit(ctx context.Context, a *attempt) (*measure.Measurement, error) {
	target := newTarget(a.cell.Target.At(a.stack.port()), m.builtIn.origin(), m.logs)
	dials, err := target.Dials()
	if err != nil {
		return nil, err
	}
	a.job, a.dial = newJob(a.cell, target), dials[0]
	if a.length > 0 {
		a.job.Duration = min(a.length, cmp.Or(a.job.Duration, a.length))
	}
	if err := m.inspect(ctx, a); err != nil {
		return nil, err
	}
	note := unresolved(a.fit.clients)
	for i := 1; i < len(dials) && note == ""; i++ {
		clients, err := m.sender.Inspect(ctx, dials[i], 0, target.Sources...)
		if err != nil {
			return nil, err
		}
		note = unresolved(clients)
	}
	if note != "" {
		return &measure.Measurement{Failed: true, Findings: []diagnose.Finding{{Cause: matrix.CauseServerDown, Note: note}}}, nil
	}
	if err := m.awaitPorts(ctx, a); err != nil {
		return nil, err
	}
	if obstacle := a.fit.obstacle(); obstacle != nil && a.fit.stops(a.cell) {
		return &measure.Measurement{Skipped: true, Findings: []diagnose.Finding{*obstacle}}, nil
	}
	return nil, nil
}

// unresolved returns why a machine has no address to dial, or "".
func unresolved(clients []sender.ClientInfo) string {
	for i := range clients {
		if clients[i].Unresolved != "" {
			return clients[i].Prefix(clients[i].Unresolved)
		}
	}
	return ""
}

func (m *measurer) inspect(ctx context.Context, a *attempt) error {
	clients, err := m.sender.Inspect(ctx, a.dial, a.job.Connections(), a.job.Target.Sources...)
	if err == nil {
		a.fit = newFit(a.cell, a.job, clients)
	}
	return err
}

// awaitPorts waits while closed connections hold ports that the job needs.
func (m *measurer) awaitPorts(ctx context.Context, a *attempt) error {
	for end := time.Now().Add(portsWait); a.fit.obstacle() == nil && a.fit.portsBusy() && time.Now().Before(end); {
		m.progress.waiting("free ports")
		if err := sleep(ctx, time.Second); err != nil {
			return err
		}
		if err := m.inspect(ctx, a); err != nil {
			return err
		}
	}
	return nil
}
