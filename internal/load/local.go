package load

import (
	"cmp"
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode"
)

const (
	// ReservedFiles is how many descriptors a job needs besides its connections.
	ReservedFiles = 32
	// ratePerLoop is a rate that one loop holds with ease. More loops than a
	// rate needs would all wake for each request.
	ratePerLoop = 10_000
	// bytesPerRequest is the size of a body that costs as much as its request.
	bytesPerRequest = 100e3
	progressPeriod  = 200 * time.Millisecond
	// maxSoftwareBytes bounds what is kept of a Server header.
	maxSoftwareBytes = 200
)

// usableCores honours the affinity mask and a container's CPU limit.
var usableCores = runtime.GOMAXPROCS(0)

// localEngine runs a job on this machine. Epoll and Portable differ only in its fields.
type localEngine struct {
	newTransport func(*loop) (transport, error)
	// onLoopsOnly says that no other goroutine does the job's work.
	onLoopsOnly bool
}

func (e localEngine) measure(ctx context.Context, job *Job, watch Watch) (Sample, error) {
	if err := job.validate(); err != nil {
		return Sample{}, err
	}
	if watch.Slice != nil && !job.CanPause() {
		return Sample{}, errors.New("a job in slices can have no think time, interval, ramp, random arrivals or replay")
	}
	script, err := newScript(job, false)
	if err != nil {
		return Sample{}, err
	}
	r := newRun(job, script)
	if r.sessions = script.newSessions(r.users); job.Target.Replay != nil {
		if r.replay, err = openReplay(job); err != nil {
			return Sample{}, err
		}
		defer r.replay.close()
	}
	setup, err := e.setUp(ctx, r)
	if err != nil {
		return Sample{}, err
	}
	if setup.Stop != "" || setup.Failed() > 0 {
		// Other workers may be waiting for this one.
		if watch.Ready != nil {
			err = watch.Ready()
		}
		return setup.onlyFailures(StopSetup), err
	}
	sample, err := e.execute(ctx, r, watch)
	sample.Requests = append(setup.Requests, sample.Requests...)
	if r.replay != nil {
		err = cmp.Or(err, r.replay.err)
	}
	return sample, err
}

// execute makes a run's loops, and drives them to their end.
func (e localEngine) execute(ctx context.Context, r *run, watch Watch) (Sample, error) {
	r.reusesDrafts = e.onLoopsOnly
	loops, err := e.newLoops(r)
	if err != nil {
		return Sample{}, err
	}
	if watch.Ready != nil {
		err = watch.Ready()
	}
	if err = cmp.Or(ctx.Err(), err); err != nil {
		closeTransports(loops)
		return Sample{}, err
	}

	if watch.Slice != nil {
		r.slicer = newSlicer(r, loops)
	}
	if r.job.Ramp == 0 {
		r.start(watch)
	}
	r.setClock(-r.job.Ramp)
	for _, l := range loops {
		if l.nextSnapshot = snapshotPeriod; watch.Progress == nil {
			l.nextSnapshot = never
		}
		go func() {
			err := l.drive()
			// The other loops may go on for long.
			if now := l.now(); watch.Progress != nil && now >= snapshotPeriod {
				l.takeSnapshot(now)
			}
			l.checkedNow() // Another loop may have sent all that came after the ramp.
			l.transport.close()
			if r.slicer != nil {
				r.slicer.leave(l)
			}
			for l.unreported.size > 0 {
				r.reports <- l.unreported.pop()
			}
			r.reports <- report{loop: l, window: l.window, tally: l.counters.take(), last: true, err: err}
		}()
	}
	sample, err := r.collect(ctx, loops, watch)
	cores := usableCores
	if e.onLoopsOnly {
		cores = max(len(loops), 1)
	}
	r.usage.stop()
	// A paced job returns before its last gap is over, and would have been idle in it.
	sample.CPU = min(1, float64(r.usage.cpu)/float64(max(r.usage.elapsed, sample.Elapsed, 1))/float64(cores))
	return sample, err
}

// start notes that the measurement begins.
func (r *run) start(watch Watch) {
	if watch.Started != nil {
		watch.Started()
	}
	r.usage.start()
}

// validate checks the job, and clamps its part and its times to what the loops can handle.
func (j *Job) validate() error {
	switch {
	case j.Concurrency < 1 || j.Timeout <= 0:
		return errors.New("a job needs a concurrency and a timeout")
	case j.Requests <= 0 && j.Duration <= 0:
		return errors.New("a job needs requests or a duration")
	case protocols[j.Protocol].newTransport == nil:
		return errors.New("a job needs a known protocol")
	case j.Streams > 1 && (!protocols[j.Protocol].multiplexed || !j.Keepalive):
		return errors.New("streams need keep-alive and a protocol that has them")
	case j.Target.Replay != nil && (j.Rate != 0 || j.Think != 0 || j.Ramp != 0 || !(j.Target.Replay.Speed > 0)):
		return errors.New("a replay needs a speed, and can have no rate, think time or ramp")
	case !(j.Rate >= 0) || j.Think < 0 || j.Ramp < 0 || j.Duration < 0 || j.Interval < 0 || j.Part.Index < 0 || j.Part.Index >= max(j.Part.Count, 1):
		return errors.New("a job's rate, part or one of its times is out of range")
	}
	// A part without a user could not send a share, so the others take it.
	if j.Part.Index < j.Concurrency {
		j.Part.Count = min(j.Part.Count, j.Concurrency)
	}
	// Sums of times must not overflow.
	j.Timeout, j.Think, j.Ramp = min(j.Timeout, maxTime), min(j.Think, maxTime), min(j.Ramp, maxTime)
	j.Poisson = j.Poisson && (j.Rate > 0 || j.Think > 0)
	return nil
}

func (e localEngine) newLoops(r *run) ([]*loop, error) {
	spare := max(0, openFileLimit()-r.job.Connections()-ReservedFiles)
	// Each loop holds descriptors of its own, and few of those are reserved.
	count := min(usableCores, r.groups, 4+spare/4)
	if rate, paced := r.job.MaxPerSecond(); paced && r.job.Keepalive && r.script.endpoints[0].tls == nil {
		bytes := float64(len(r.job.Target.Body))
		if size := r.job.Target.Size; size != nil {
			bytes += float64(*size)
		}
		count = min(count, int(math.Ceil(math.Min(rate*(1+bytes/bytesPerRequest)/ratePerLoop, float64(count)))))
	}
	// Several loops could not keep a log's order.
	if r.replay != nil {
		count = min(count, 1)
	}
	r.spareFiles = spare / 2 / max(count, 1)
	r.reports = make(chan report, 16*count)
	var loops []*loop
	for i := range count {
		l := newLoop(r, i, count)
		transport, err := e.newTransport(l)
		if err != nil {
			closeTransports(loops)
			return nil, err
		}
		l.transport = transport
		loops = append(loops, l)
	}
	return loops, nil
}

func closeTransports(loops []*loop) {
	for _, l := range loops {
		l.transport.close()
	}
}

// collect gathers the loops' reports until all have ended.
func (r *run) collect(ctx context.Context, loops []*loop, watch Watch) (Sample, error) {
	defer context.AfterFunc(ctx, func() { r.aborted.Store(true) })()
	ticker := time.NewTicker(progressPeriod)
	defer ticker.Stop()

	var sample Sample
	var latencies snapshot
	var err error
	windows := newWindows(r.job.Interval, loops, watch.Window)
	var paused <-chan struct{}
	if r.slicer != nil {
		paused = r.slicer.paused
	}
	var ramped <-chan time.Time
	if r.job.Ramp > 0 {
		ramped = time.After(-r.now())
	}
	for running := len(loops); running > 0; {
		select {
		case <-ramped:
			ramped = nil
			r.start(watch)
		case <-paused:
			r.slicer.nextSlice(ctx, watch.Slice)
		case report := <-r.reports:
			sample.Add(&report.tally)
			windows.add(&report)
			if report.last {
				running--
			}
			if report.err != nil {
				err = report.err
				r.aborted.Store(true)
			}
		case <-ticker.C:
			if watch.Progress != nil && ramped == nil {
				watch.Progress(r.progress(loops, &sample.Tally, &latencies))
			}
		}
	}
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return Sample{}, err
	}

	for _, l := range loops {
		sample.Software, sample.TLS = cmp.Or(sample.Software, printable(l.software)), cmp.Or(sample.TLS, l.negotiated)
		sample.Merge(&Sample{Requests: l.counters.takeKinds(r.script)})
	}
	sample.Requests = slices.DeleteFunc(sample.Requests, func(t RequestTally) bool { return t.Sent() == 0 && r.script.byPath != nil })
	sample.Address = r.script.endpoints[0].String()
	if stop := r.stop.Load(); stop != nil && (*stop != StopNoAnswer || sample.Sent() < r.requests) {
		sample.Stop = *stop
	}
	if ramped != nil {
		r.start(watch)
	}
	if stop := r.stop.Load(); stop != nil && slices.ContainsFunc(loops, func(l *loop) bool { return l.ramping }) {
		sample.Requests = nil
		return sample.onlyFailures(*stop), nil
	}
	first, end := r.span(loops, &sample)
	if first != never {
		sample.Delay, sample.Elapsed = first, max(end-first-r.stalled(), 0)
	}
	late := busyAfter(loops, end)
	sample.BusySeconds -= late
	windows.finish(end, r.now(), late)
	return sample, nil
}

// printable makes a server's text safe for a terminal, and short.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text[:min(len(text), maxSoftwareBytes)])
}

// cpuUsage sums the process's CPU time, and the time that passed, from each start to its stop.
type cpuUsage struct {
	cpu, elapsed time.Duration
	started      time.Time
}

func (u *cpuUsage) start() { u.cpu, u.started = u.cpu-processCPU(), time.Now() }

func (u *cpuUsage) stop() { u.cpu, u.elapsed = u.cpu+processCPU(), u.elapsed+time.Since(u.started) }

func processCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only on a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func openFileLimit() int {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // Likewise.
	return int(min(limit.Cur, math.MaxInt32))
}
