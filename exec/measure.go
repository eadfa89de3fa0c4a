package exec

import (
	"context"
	"slices"
	"time"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/load"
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
}

func (r *runner) measure(ctx context.Context, s step) (*store.Measurement, error) {
	return r.try(ctx, &trial{step: s, cell: s.Cell})
}

// try takes one measurement with all that goes before it. Its error ends the run.
func (r *runner) try(ctx context.Context, t *trial) (*store.Measurement, error) {
	// A cell that never fitted is not worth a pause or a server's start. Any
	// other may lack only what the last cell has yet to give back.
	if t.skipped {
		if refusal, err := r.admit(ctx, t); refusal != nil || err != nil {
			return refusal, err
		}
	}
	if err := r.coolDown(ctx, t.cell); err != nil {
		return nil, err
	}
	if t.cell.Target.BuiltIn {
		if err := r.builtIn.ensure(ctx); err != nil {
			return nil, err
		}
	}
	unsettled, err := r.settle(ctx, t.cell.Settle)
	if err != nil {
		return nil, err
	}
	if refusal, err := r.admit(ctx, t); refusal != nil || err != nil {
		return refusal, err
	}
	defer func() { r.lastLoad, r.lastCooldown = time.Now(), t.cell.Cooldown }()
	if err := r.warmUp(ctx, t); err != nil {
		return nil, err
	}
	measurement, err := r.send(ctx, t)
	if err != nil {
		return nil, err
	}
	if unsettled != "" {
		measurement.Findings = append(measurement.Findings, store.Finding{Note: unsettled})
	}
	r.redact(measurement)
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
		views, err := r.sender.Look(ctx, dials[i])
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
	if obstacle := t.fit.obstacle(); obstacle != nil && t.cell.OnLimit != matrix.OnLimitTry {
		return &store.Measurement{Skipped: true, Findings: []store.Finding{*obstacle}}, nil
	}
	return nil, nil
}

// unresolved returns why a machine has no address to dial, or "".
func unresolved(views []sender.View) string {
	for i := range views {
		if views[i].Unresolved != "" {
			return views[i].Sign(views[i].Unresolved)
		}
	}
	return ""
}

func (r *runner) look(ctx context.Context, t *trial) error {
	views, err := r.sender.Look(ctx, t.dial)
	if err == nil {
		t.fit = newFit(t.cell, t.job, views)
	}
	return err
}

func (r *runner) send(ctx context.Context, t *trial) (*store.Measurement, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	watch := load.Watch{
		Progress: r.meter.watch(matrix.PhaseMeasuring, t.label, &t.job),
		Window: func(window load.Window) {
			r.redactTally(&window.Tally)
			if err := r.folder.Append(store.Entry{Cell: t.index, Round: t.round, Window: &store.Window{Window: window}}); err != nil {
				fail(err)
			}
		},
	}
	delivery, err := r.sender.Send(ctx, t.job, watch)
	if cause := context.Cause(ctx); cause != nil {
		return nil, cause
	} else if err != nil {
		return nil, err
	}
	return &store.Measurement{Sample: &delivery.Sample, Findings: explain(t, &delivery)}, nil
}

func explain(t *trial, delivery *sender.Delivery) []store.Finding {
	var findings []store.Finding
	for i := range delivery.Shares {
		share := &delivery.Shares[i]
		evidence := diagnose.Evidence{
			Demand: share.Demand(t.job, share.Part), Sample: &share.Sample,
			Before: share.Limits, After: share.After, Paced: t.job.Rate > 0 || t.job.Think > 0,
		}
		evidence.BuiltIn = usesBuiltIn(t.cell)
		for _, finding := range diagnose.Explain(evidence) {
			findings = append(findings, store.Finding{Cause: finding.Cause, Note: share.Sign(finding.Note)})
		}
	}
	return findings
}

// redact takes secrets out of the text that a server or a URL brought into a measurement.
func (r *runner) redact(m *store.Measurement) {
	for i := range m.Findings {
		m.Findings[i].Note = r.plan.Redact(m.Findings[i].Note)
	}
	if m.Sample != nil {
		m.Sample.Address, m.Sample.Software = r.plan.Redact(m.Sample.Address), r.plan.Redact(m.Sample.Software)
		r.redactTally(&m.Sample.Tally)
	}
}

func (r *runner) redactTally(tally *load.Tally) {
	// A window shares its slices with the measurement.
	tally.Failures = slices.Clone(tally.Failures)
	for i := range tally.Failures {
		tally.Failures[i].Reason = r.plan.Redact(tally.Failures[i].Reason)
	}
	if len(tally.FailedURLs) == 0 {
		return
	}
	urls := map[string]int64{}
	for url, count := range tally.FailedURLs {
		urls[r.plan.Redact(url)] += count
	}
	tally.FailedURLs = urls
}
