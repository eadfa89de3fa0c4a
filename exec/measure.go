package exec

import (
	"cmp"
	"context"
	"errors"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/internal/load"
	"benchmatrix/internal/observe"
	"benchmatrix/internal/sender"
	"benchmatrix/internal/store"
	"benchmatrix/matrix"
)

// trial is one measurement under way.
type trial struct {
	step
	// cell is the step's own, or that of a search's probe, which label names.
	cell  *matrix.Cell
	label string
	job   load.Job
	dial  string
	fit   fit
	place observe.Place
}

func (r *runner) measure(ctx context.Context, s step) error {
	return r.try(ctx, &trial{step: s, cell: s.Cell}, func(m *store.Measurement) error { return r.record(s, m) })
}

// try takes one measurement with all that goes around it, and hands it to
// record before any further hook runs. Its error ends the run.
func (r *runner) try(ctx context.Context, t *trial, record func(*store.Measurement) error) error {
	// A cell that never fitted is not worth a pause or a server's start. Any
	// other may lack only what the last cell has yet to give back.
	if t.skipped {
		if refusal, err := r.admit(ctx, t); err != nil {
			return err
		} else if refusal != nil {
			return record(refusal)
		}
	}
	// A server that has to start does so during the pause, and has the rest of it to get ready.
	if err := r.ensureServers(ctx, t); err != nil {
		return err
	}
	if err := r.coolDown(ctx, t.cell); err != nil {
		return err
	}
	if err := r.ensureServers(ctx, t); err != nil {
		return err
	}
	return r.between(ctx, hook{"before_cell", t.cell.BeforeCell}, hook{"after_cell", t.cell.AfterCell}, func() error {
		measurement, err := r.settleAndSend(ctx, t)
		if errors.Is(err, sender.ErrWorkerLost) {
			lost := store.Finding{Cause: matrix.CauseWorkerLost, Note: err.Error() + ". Measure the cell again with --resume."}
			measurement = &store.Measurement{Failed: true, Again: true, Findings: []store.Finding{lost}}
		} else if err != nil {
			return err
		}
		r.redact(measurement)
		return record(measurement)
	})
}

func (r *runner) settleAndSend(ctx context.Context, t *trial) (*store.Measurement, error) {
	unsettled, err := r.settle(ctx, t.cell.Settle)
	if err != nil {
		return nil, err
	}
	if refusal, err := r.admit(ctx, t); refusal != nil || err != nil {
		return refusal, err
	}
	t.place = r.place(ctx, t.cell, t.dial)
	defer func() { r.lastLoad, r.lastCooldown = time.Now(), t.cell.Cooldown }()
	if err := r.warmUp(ctx, t); err != nil {
		return nil, err
	}
	measurement, err := r.send(ctx, t)
	if err != nil {
		return nil, err
	}
	r.managed.noteDeath(measurement)
	if unsettled != "" {
		measurement.Findings = append(measurement.Findings, store.Finding{Note: unsettled})
	}
	return measurement, nil
}

// admit checks the limits as they are now, and waits for ports. It returns the
// measurement of a cell that must send nothing.
func (r *runner) admit(ctx context.Context, t *trial) (*store.Measurement, error) {
	target, dials, err := newTarget(t.cell.Target, r.builtIn.origin())
	if err != nil {
		return nil, err
	}
	t.job, t.dial = newJob(t.cell, target), dials[0]
	if err := r.look(ctx, t); err != nil {
		return nil, err
	}
	note := unresolved(t.fit.views)
	for i := 1; i < len(dials) && note == ""; i++ {
		views, err := r.sender.Inspect(ctx, dials[i], 0)
		if err != nil {
			return nil, err
		}
		note = unresolved(views)
	}
	if note != "" {
		finding := store.Finding{Cause: matrix.CauseServerDown, Note: r.plan.Redact(note)}
		return &store.Measurement{Failed: true, Findings: []store.Finding{finding}}, nil
	}
	if err := r.awaitPorts(ctx, t); err != nil {
		return nil, err
	}
	if obstacle := t.fit.obstacle(); obstacle != nil && t.fit.stops(t.cell) {
		return &store.Measurement{Skipped: true, Findings: []store.Finding{*obstacle}}, nil
	}
	return nil, nil
}

// unresolved returns why a machine has no address to dial, or "".
func unresolved(views []sender.ClientInfo) string {
	for i := range views {
		if views[i].Unresolved != "" {
			return views[i].Prefix(views[i].Unresolved)
		}
	}
	return ""
}

func (r *runner) look(ctx context.Context, t *trial) error {
	views, err := r.sender.Inspect(ctx, t.dial, t.job.Connections())
	if err == nil {
		t.fit = newFit(t.cell, t.job, views)
	}
	return err
}

func (r *runner) send(ctx context.Context, t *trial) (*store.Measurement, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	server := r.observer.Watch(ctx, t.place)
	delivery, err := r.sender.Send(ctx, t.job, load.Watch{
		Progress: r.meter.watch(matrix.PhaseMeasuring, t.label, &t.job),
		Window: func(window load.Window) {
			window.Redact(r.plan.Redact)
			usage := server.Latest()
			kept := store.Window{Window: window, ServerMemory: ifKnown(usage.Memory), ServerFiles: ifKnown(usage.Descriptors)}
			if err := r.folder.Append(store.Entry{Cell: t.index, Round: t.round, Window: &kept}); err != nil {
				fail(err)
			}
		},
	})
	observation := server.Stop()
	if err != nil || ctx.Err() != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	for _, unread := range observation.Unread {
		r.warn(unread)
	}
	r.noteStandIns(delivery.Workers)
	r.noteServerLimits(t.cell, observation.Server.Describe())
	measurement := &store.Measurement{Sample: &delivery.Sample, Findings: explain(t, &delivery, &observation)}
	if share, known := observation.CPU(); known {
		measurement.ServerCPU = &share
	}
	return measurement, nil
}

func ifKnown(value host.Value) *int64 {
	if !value.Known {
		return nil
	}
	return &value.N
}

// redact takes secrets out of the text that a server or a URL brought into a measurement.
func (r *runner) redact(m *store.Measurement) {
	for i := range m.Findings {
		m.Findings[i].Note = r.plan.Redact(m.Findings[i].Note)
	}
	if m.Sample != nil {
		m.Sample.Address, m.Sample.Software = r.plan.Redact(m.Sample.Address), r.plan.Redact(m.Sample.Software)
		m.Sample.Redact(r.plan.Redact)
	}
}
