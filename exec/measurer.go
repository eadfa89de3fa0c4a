package exec

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/host"
	"benchmatrix/internal/human"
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

	// matrix is the one being measured, and stacks its servers that run now: one stack, or one for each side.
	matrix *matrix.Matrix
	stacks []*stack
	// ranTogether says that the stacks of two sides have served at once in this matrix, and clash that they cannot.
	ranTogether, clash bool
	// Two stacks may start at once: starting guards progress then, and reserved has their ports.
	starting sync.Mutex
	reserved sync.Map
	// lastLoad is when load last ended, and lastCooldown what its cell asked for.
	lastLoad     time.Time
	lastCooldown time.Duration
}

// reading is a measurement, with what was learnt of the setting meanwhile.
type reading struct {
	*measure.Measurement
	// cell is the one that it counts for.
	cell         *matrix.Cell
	serverLimits map[string]string
	// backendLimits has those of the backends that the file names, by their programs.
	backendLimits map[string]map[string]string
	workers       []string
}

// sink takes what a step finds.
type sink struct {
	// reading is called once for each cell, before any further hook runs.
	reading func(reading) error
	// windows is called while the load runs, and may be slow.
	windows func(*matrix.Cell, []measure.Window) error
}

// attempt is one measurement under way.
type attempt struct {
	// cell is what is sent, and row the cell that it counts for. They differ in a search's probe, which label names.
	cell, row *matrix.Cell
	label     string
	// length, if set, cuts the load short.
	length time.Duration

	// These are for a side of a comparison. isShared says that another side has the same
	// server, and isWatchable that the server's CPU time can be read exactly.
	isSide, isShared, isWatchable, unsliced bool
	instance                                matrix.Instance
	earlier                                 measure.Rounds

	// stack is nil until the cell's servers run.
	stack  *stack
	job    load.Job
	dial   string
	fit    fit
	place  observe.Location
	watch  *observe.Watch
	result sender.Result
	found  reading
}

func newMeasurer(c *client, f *forecast, progress *progressTracker, warn func(string)) *measurer {
	hooks := server.Hooks{Redact: c.plan.Redact}
	return &measurer{client: c, forecast: f, progress: progress, warn: warn, hooks: hooks}
}

// inMatrix does work between a matrix's hooks, and stops its servers afterwards.
func (m *measurer) inMatrix(ctx context.Context, current *matrix.Matrix, work func() error) error {
	m.matrix, m.ranTogether, m.clash = current, false, false
	return m.between(ctx, hook{"before", current.Before, ""}, hook{"after", current.After, ""}, func() error {
		before, after := hook{"old side's before", current.OldBefore, current.OldDir}, hook{"old side's after", current.OldAfter, current.OldDir}
		return m.between(ctx, before, after, func() error {
			return errors.Join(work(), m.warnIfInterrupted(ctx, m.stopServers()))
		})
	})
}

// measure takes a step's measurements. Its error ends the run.
func (m *measurer) measure(ctx context.Context, s step, to sink) error {
	a := &attempt{cell: s.load(), row: s.cell}
	if s.probe != 0 {
		a.label = "trying " + searchValue(s.cell.Search, s.probe)
		if len(s.sides) > 0 {
			a.instance = m.attempts(ctx, s)[0].instance
		}
	} else if len(s.sides) > 0 {
		return m.measureSides(ctx, s, to)
	}
	return m.measureAlone(ctx, a, to)
}

func (m *measurer) measureAlone(ctx context.Context, a *attempt, to sink) error {
	err := m.measureAll(ctx, []*attempt{a}, to)
	if lost, ok := m.lostCandidate(ctx, []*attempt{a}, err); ok {
		return to.reading(lost)
	}
	return err
}

// measureAll takes one measurement, or several at once in slices.
func (m *measurer) measureAll(ctx context.Context, attempts []*attempt, to sink) error {
	record := func() error {
		for _, a := range attempts {
			a.found.cell, a.found.Instance, a.found.Unsliced = a.row, a.instance, a.unsliced
			if err := to.reading(a.found); err != nil {
				return err
			}
		}
		return nil
	}
	// A cell that never fitted is not worth a pause or a server's start. Any
	// other may lack only what the last cell has yet to give back.
	if slices.ContainsFunc(attempts, func(a *attempt) bool { return m.forecast.cells[a.row].skipped }) {
		if admitted, err := m.admitAll(ctx, attempts); err != nil {
			return err
		} else if !admitted {
			return record()
		}
	}
	// A server that has to start does so during the pause, and has the rest of it to get ready.
	for _, prepare := range []func(context.Context, []*attempt) error{m.ensureServers, m.coolDown, m.ensureServers} {
		if err := prepare(ctx, attempts); err != nil {
			return err
		}
	}
	c := attempts[0].cell
	return m.between(ctx, hook{"before_cell", c.BeforeCell, c.Dir}, hook{"after_cell", c.AfterCell, c.Dir}, func() error {
		if err := m.measureOnce(ctx, attempts, to); errors.Is(err, sender.ErrWorkerLost) {
			lost := diagnose.Finding{Cause: matrix.CauseWorkerLost, Note: err.Error() + ". Measure the cell again with --resume."}
			attempts[0].found.Measurement = &measure.Measurement{Failed: true, Retry: true, Findings: []diagnose.Finding{lost}}
		} else if err != nil {
			return err
		}
		return record()
	})
}

func (m *measurer) measureOnce(ctx context.Context, attempts []*attempt, to sink) error {
	unsettled, err := m.settle(ctx, attempts[0].cell.Settle)
	if err != nil {
		return err
	}
	if admitted, err := m.admitAll(ctx, attempts); !admitted {
		return err
	}
	defer func() { m.lastLoad, m.lastCooldown = time.Now(), attempts[0].cell.Cooldown }()
	for _, a := range attempts {
		a.place = m.place(ctx, a.cell, a.dial, a.stack.front())
		if err := m.warmUp(ctx, a); err != nil {
			return err
		}
	}
	for _, a := range attempts {
		m.observe(ctx, a)
		defer func() { a.watch.Stop() }()
	}
	if len(attempts) > 1 {
		err = m.sendSliced(ctx, attempts)
	} else {
		err = m.send(ctx, attempts[0], to)
	}
	if err != nil {
		return err
	}
	for _, a := range attempts {
		// The work that a side has put off must neither go uncounted nor slow the next side.
		if a.isSide && !a.isShared {
			a.watch.AwaitIdle(ctx, a.result.Sample.Elapsed)
		}
		m.read(a)
		a.found.Findings = append(a.found.Findings, unsettled...)
	}
	if err := m.checkTogether(attempts); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if reason := distortion(attempts); len(attempts) > 1 && reason != "" {
		return errTakeTurns{reason + ". One round in slices was sent and is left out"}
	}
	return context.Cause(ctx)
}

func (m *measurer) observe(ctx context.Context, a *attempt) {
	a.watch = m.observer.Watch(ctx, a.place, a.stack.backends()...)
}

// started begins the server's watch anew after logins or a ramp, whose work is not the measurement's.
func (m *measurer) started(ctx context.Context, a *attempt) func() {
	return func() {
		if a.job.HasPrelude() {
			a.watch.Stop()
			m.observe(ctx, a)
		}
	}
}

func (m *measurer) send(ctx context.Context, a *attempt, to sink) (err error) {
	started := m.started(ctx, a) // The watch outlives this function's context.
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	windows := newWindowQueue(func(batch []measure.Window) error { return to.windows(a.row, batch) }, fail)
	a.result, err = m.sender.Send(ctx, a.job, load.Watch{
		Started:  started,
		Progress: m.progress.watch(matrix.PhaseMeasuring, a.label, &a.job),
		Window: func(window load.Window) {
			window.Redact(m.plan.Redact)
			usage := a.watch.Latest()
			windows.add(measure.Window{Window: window, ServerMemory: ifKnown(usage.Memory), ServerFiles: ifKnown(usage.Descriptors)})
		},
	})
	a.watch.Pause()
	windows.drain()
	return cmp.Or(context.Cause(ctx), err)
}

// read turns what an attempt has sent and seen into its reading.
func (m *measurer) read(a *attempt) {
	observation, result, found := a.watch.Stop(), &a.result, &a.found
	for _, unread := range observation.Unread {
		m.warn(unread)
	}
	found.serverLimits, found.backendLimits = observation.Server.Describe(), map[string]map[string]string{}
	for _, backend := range observation.Backends {
		if backend.Named && backend.Tier() != "" {
			found.backendLimits[backend.Tier()] = backend.Server.Describe()
		}
	}
	m.redact(&result.Sample)
	for i := range result.Workers {
		for _, choice := range result.Workers[i].Choices {
			m.warn(choice.Warning())
		}
		if m.redact(&result.Workers[i].Sample); m.fleet != nil {
			found.workers = append(found.workers, result.Workers[i].Name)
		}
	}
	// Without an exact clock, the CPU time of a shared server cannot be split between the sides.
	if a.isShared && !a.isWatchable {
		observation.ForgetCPU()
	}
	found.Measurement = &measure.Measurement{Sample: &result.Sample, Findings: explain(a, result, &observation)}
	if share, known := observation.StackCPU(); known {
		found.ServerCPU = &share
	}
	// Workers on one machine would take each other for other work.
	if m.fleet == nil {
		own := &result.Workers[0]
		evidence := diagnose.Evidence{Demand: demandOf(a.cell, a.job, own.Part, &own.ClientInfo), Use: own.Use, Server: &observation}
		if share, known := evidence.OtherWork(); known {
			found.OtherCPU = &share
		}
	}
	found.TierCPU = observation.TierShares()
	whole := observation.Whole()
	if whole.CPUTime.Known {
		found.CPUSeconds = &whole.CPUTime.Value
	}
	if a.isSide && !a.isShared && whole.RestCPUTime.Known {
		found.DeferredSeconds = &whole.RestCPUTime.Value
	}
	if id := a.cell.ID; result.Sample.Stop == "" && (a.job.Duration < id.Duration || a.length > 0 && result.Sample.Sent() < id.Requests) {
		note := "rounds were cut short, to about " + human.Duration(a.length) + ", so that enough of them fit the budget. Raise budget for full ones."
		found.Findings = append(found.Findings, diagnose.Finding{Topic: topicCutShort, Note: note})
	}
	a.stack.noteExit(found.Measurement, a.job.Target.HasSessions())
	a.stack.warnOfPrivateSockets(&result.Sample, m.warn)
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
