package exec

import (
	"context"
	"time"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/measure"
	"benchmatrix/internal/sender"
	"benchmatrix/matrix"
)

// portsWait outlasts TIME_WAIT, which is a minute on Linux and FreeBSD.
const portsWait = 70 * time.Second

// admit checks the limits as they are now, and waits for ports. It returns the
// measurement of a cell that must send nothing.
func (m *measurer) admit(ctx context.Context, a *attempt) (*measure.Measurement, error) {
	target, dials, err := newTarget(a.cell.Target, m.builtIn.origin())
	if err != nil {
		return nil, err
	}
	a.job, a.dial = newJob(a.cell, target), dials[0]
	if err := m.inspect(ctx, a); err != nil {
		return nil, err
	}
	note := unresolved(a.fit.clients)
	for i := 1; i < len(dials) && note == ""; i++ {
		clients, err := m.sender.Inspect(ctx, dials[i], 0)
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
	clients, err := m.sender.Inspect(ctx, a.dial, a.job.Connections())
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
