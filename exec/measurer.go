package exec

import (
	"cmp"
	"context"
	"errors"
	"time"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/host"
	"benchmatrix/internal/load"
	"benchmatrix/internal/measure"
	"benchmatrix/internal/observe"
	"benchmatrix/internal/sender"
	"benchmatrix/internal/server"
	"benchmatrix/matrix"
)

// measurer takes measurements, with all that goes around one: limit checks,
// servers, pauses, hooks and warm-ups. It keeps none of them.
type measurer struct {
	*client
	forecast *forecast
	progress *progressTracker
	warn     func(string)
	hooks    server.Hooks

	// matrix is the one being measured, and managed its server that runs now.
	matrix  *matrix.Matrix
	managed managed
	// lastLoad is when load last ended, and lastCooldown what its cell asked for.
	lastLoad     time.Time
	lastCooldown time.Duration
}

// reading is a measurement, with what was learnt of the setting meanwhile.
type reading struct {
	*measure.Measurement
	serverLimits map[string]string
	workers      []string
}

// sink takes what a step finds.
type sink struct {
	// reading is called once, before any further hook runs.
	reading func(reading) error
	// windows is called while the load runs, and may be slow.
	windows func([]measure.Window) error
}

// attempt is one measurement under way.
type attempt struct {
	cell *matrix.Cell
	// label names a search's probe.
	label string
	job   load.Job
	dial  string
	fit   fit
	place observe.Location
}

func newMeasurer(c *client, f *forecast, progress *progressTracker, warn func(string)) *measurer {
	hooks := server.Hooks{WorkDir: c.workDir, Redact: c.plan.Redact}
	return &measurer{client: c, forecast: f, progress: progress, warn: warn, hooks: hooks}
}

// inMatrix does work between a matrix's hooks, and stops its server afterwards.
func (m *measurer) inMatrix(ctx context.Context, current *matrix.Matrix, work func() error) error {
	m.matrix = current
	return m.between(ctx, hook{"before", current.Before}, hook{"after", current.After}, func() error {
		return errors.Join(work(), m.warnIfInterrupted(ctx, m.stopServer()))
	})
}

// measure takes a step's measurement. Its error ends the run.
func (m *measurer) measure(ctx context.Context, s step, to sink) error {
	a := &attempt{cell: s.load()}
	if s.probe != 0 {
		a.label = "trying " + searchValue(s.cell.Search, s.probe)
	}
	// A cell that never fitted is not worth a pause or a server's start. Any
	// other may lack only what the last cell has yet to give back.
	if m.forecast.cells[s.cell].skipped {
		if refusal, err := m.admit(ctx, a); err != nil {
			return err
		} else if refusal != nil {
			return to.reading(reading{Measurement: refusal})
		}
	}
	// A server that has to start does so during the pause, and has the rest of it to get ready.
	for _, prepare := range []func(context.Context, *matrix.Cell) error{m.ensureServers, m.coolDown, m.ensureServers} {
		if err := prepare(ctx, a.cell); err != nil {
			return err
		}
	}
	return m.between(ctx, hook{"before_cell", a.cell.BeforeCell}, hook{"after_cell", a.cell.AfterCell}, func() error {
		found, err := m.measureOnce(ctx, a, to)
		if errors.Is(err, sender.ErrWorkerLost) {
			lost := diagnose.Finding{Cause: matrix.CauseWorkerLost, Note: err.Error() + ". Measure the cell again with --resume."}
			found.Measurement = &measure.Measurement{Failed: true, Retry: true, Findings: []diagnose.Finding{lost}}
		} else if err != nil {
			return err
		}
		return to.reading(found)
	})
}

func (m *measurer) measureOnce(ctx context.Context, a *attempt, to sink) (reading, error) {
	unsettled, err := m.settle(ctx, a.cell.Settle)
	if err != nil {
		return reading{}, err
	}
	if refusal, err := m.admit(ctx, a); refusal != nil || err != nil {
		return reading{Measurement: refusal}, err
	}
	a.place = m.place(ctx, a.cell, a.dial, m.managed.process)
	defer func() { m.lastLoad, m.lastCooldown = time.Now(), a.cell.Cooldown }()
	if err := m.warmUp(ctx, a); err != nil {
		return reading{}, err
	}
	found, err := m.send(ctx, a, to)
	if err != nil {
		return reading{}, err
	}
	m.managed.noteExit(found.Measurement)
	found.Findings = append(found.Findings, unsettled...)
	return found, nil
}

func (m *measurer) send(ctx context.Context, a *attempt, to sink) (reading, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	server, windows := m.observer.Watch(ctx, a.place), newWindowQueue(to.windows, fail)
	result, err := m.sender.Send(ctx, a.job, load.Watch{
		Progress: m.progress.watch(matrix.PhaseMeasuring, a.label, &a.job),
		Window: func(window load.Window) {
			window.Redact(m.plan.Redact)
			usage := server.Latest()
			windows.add(measure.Window{Window: window, ServerMemory: ifKnown(usage.Memory), ServerFiles: ifKnown(usage.Descriptors)})
		},
	})
	observation := server.Stop()
	if windows.drain(); err != nil || ctx.Err() != nil {
		return reading{}, cmp.Or(context.Cause(ctx), err)
	}
	for _, unread := range observation.Unread {
		m.warn(unread)
	}
	found := reading{serverLimits: observation.Server.Describe()}
	m.redact(&result.Sample)
	for i := range result.Workers {
		if m.redact(&result.Workers[i].Sample); m.fleet != nil {
			found.workers = append(found.workers, result.Workers[i].Name)
		}
	}
	found.Measurement = &measure.Measurement{Sample: &result.Sample, Findings: explain(a, &result, &observation)}
	if share, known := observation.CPU(); known {
		found.ServerCPU = &share
	}
	return found, nil
}

func ifKnown(value host.Value) *int64 {
	if !value.Known {
		return nil
	}
	return &value.N
}

// redact takes secrets out of the text that a server or a URL brought into a sample, before any note quotes it.
func (m *measurer) redact(sample *load.Sample) {
	sample.Address, sample.Software = m.plan.RedactInput(sample.Address), m.plan.Redact(sample.Software)
	sample.Redact(m.plan.Redact)
}
