package observe

import (
	"context"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/matrix"
)

const (
	// A server is idle once it has used less than idleCores for idleTime.
	idleCores = 0.1
	idleTime  = 30 * time.Millisecond
	// threadInterval is the time under load, for each thread, from one reading of the threads to the
	// next. A few threads are thus read around every slice, and a large pool around some.
	threadInterval = 500 * time.Microsecond
)

// meter tells what a server and its machine did under load from what they did during pauses.
type meter struct {
	// first is the watch's first reading. latest is that of the last pause or resume, taken at latestAt.
	first, latest  cpuTimes
	latestAt       time.Duration
	rest           cpuSeconds
	threads        threadUsage
	threadsDue     time.Duration
	pausedCounters host.Counters

	// These are from the start of the pause. Both of its readings cover the same processes.
	tree     *processTree
	counters host.Counters
}

func (m *meter) start(first cpuTimes) {
	m.first, m.latest, m.threads.ran = first, first, map[string]time.Duration{}
}

// Pause stops the watch's clock and its snapshots while the server is not under this watch's load.
// Pause, Resume, AwaitIdle and Stop must not be called at the same time.
func (w *Watch) Pause() {
	if w.clock.isPaused() {
		return
	}
	w.clock.pause()
	m := &w.meter
	m.counters = host.ReadCounters()
	if !w.isLocal() {
		return
	}
	m.tree = w.latestTree.Load()
	now := m.tree.cpuTimes(m.latest.threads != nil)
	m.threads.add(m.latest, now, w.clock.elapsed()-m.latestAt)
	m.latest = now
}

// Resume ends a pause, if there is one.
func (w *Watch) Resume() {
	if !w.clock.isPaused() {
		return
	}
	defer w.clock.resume()
	m := &w.meter
	m.pausedCounters = host.ReadCounters().Since(m.counters).Plus(m.pausedCounters)
	if !w.isLocal() {
		return
	}
	m.latestAt = w.clock.elapsed()
	now := m.tree.cpuTimes(m.latestAt >= m.threadsDue)
	if now.threads != nil {
		m.threadsDue = m.latestAt + time.Duration(len(now.threads))*threadInterval
	}
	m.rest.add(m.latest, now)
	m.latest = now
}

// AwaitIdle pauses the watch, and waits for at most maxWait until the server has done the work
// that it put off. It returns at once if the server's CPU clock cannot be read.
func (w *Watch) AwaitIdle(ctx context.Context, maxWait time.Duration) {
	w.Pause()
	if !w.isLocal() || !w.meter.latest.known {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	for used := w.meter.tree.clockSeconds(); ; {
		before := used
		select {
		case <-ctx.Done():
			return
		case <-time.After(idleTime):
		}
		if used = w.meter.tree.clockSeconds(); used-before < idleCores*idleTime.Seconds() {
			return
		}
	}
}

// isLocal reports whether the server's machine is this one, which is cheap enough to read at every pause.
func (w *Watch) isLocal() bool { return w.system != nil && w.SSH == "" }

// includesPauses reports whether the readings cover pauses that they cannot be told from.
func (w *Watch) includesPauses() bool { return !w.isLocal() && w.clock.pauseCount() > 0 }

// measureCPU takes the last reading, and sets the observation's CPU figures.
func (w *Watch) measureCPU(o *Observation) {
	m := &w.meter
	last := w.tree.cpuTimes(true)
	// The sum falls if a child exited and nobody waited for it.
	if !m.first.known || !last.known || last.server < m.first.server || w.includesPauses() && w.sharesServer.Load() {
		return
	}
	used := cpuSeconds{-m.rest.server, -m.rest.client, -m.rest.machine}
	used.add(m.first, last)
	if w.includesPauses() {
		// The server is taken to rest in the pauses, and its cores to be as busy as under its load.
		used.machine = max(used.server, used.machine*o.Elapsed.Seconds()/time.Since(w.clock.start).Seconds())
	}
	m.threads.add(m.latest, last, o.Elapsed-m.latestAt)
	o.CPUUsage, o.CPUTime = newCPUUsage(used, m.threads, o.Elapsed), matrix.Known(max(0, used.server))
	if w.isLocal() {
		o.RestCPUTime = matrix.Known(m.rest.server)
	}
}

// dropSharedCounters makes those counters unknown that another watch's load may have raised during
// the pauses. Listen overflows stay, as they are blamed on a server only with further evidence.
func (w *Watch) dropSharedCounters(after *host.Limits) {
	if !w.includesPauses() || !w.sharesHost.Load() {
		return
	}
	after.Counters = host.Counters{ListenOverflows: after.Counters.ListenOverflows, SYNQueueDrops: after.Counters.SYNQueueDrops}
	if after.Listener != nil && w.sharesServer.Load() {
		after.Listener.Drops = host.Value{}
	}
}
