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
	// first is the first reading, taken at firstAt. latest is that of the last pause or resume, taken at latestAt.
	first, latest, last cpuTimes
	firstAt, latestAt   time.Duration
	started             bool
	rest                cpuSeconds
	threads             threadUsage
	threadsDue          time.Duration
	// earlier is what the server used before the first reading, and whole what it used in all.
	earlier, whole struct{ loaded, rested float64 }

	// tree is from the start of the pause, so that both of its readings cover the same processes.
	tree *processTree
}

func (m *meter) start(first cpuTimes, at time.Duration) {
	m.first, m.latest, m.firstAt, m.latestAt = first, first, at, at
	m.started, m.threads.ran = true, map[string]time.Duration{}
}

// startLate starts the meter of a tier that was found under load.
func (t *tier) startLate() {
	m, tree := &t.meter, t.latestTree.Load()
	if m.start(tree.cpuTimes(true), t.watch.clock.elapsed()); m.first.known {
		m.earlier.loaded, m.earlier.rested = t.watch.baseline.since(tree.roots, m.first.server)
	}
}

// Pause stops the watch's clock and its snapshots while the server is not under this watch's load.
// Pause, Resume, AwaitIdle and Stop must not be called at the same time.
func (w *Watch) Pause() {
	if w.clock.isPaused() {
		return
	}
	w.clock.pause()
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.counters = host.ReadCounters()
	for _, t := range w.tiers {
		if m := &t.meter; t.isLocal() {
			m.tree = t.latestTree.Load()
			now := m.tree.cpuTimes(m.latest.threads != nil)
			m.threads.add(m.latest, now, w.clock.elapsed()-m.latestAt)
			m.latest = now
		}
	}
	if w.baseline != nil && w.front.isLocal() {
		w.baseline.pause()
	}
}

// Resume ends a pause, if there is one.
func (w *Watch) Resume() {
	if !w.clock.isPaused() {
		return
	}
	defer w.clock.resume()
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.pausedCounters = host.ReadCounters().Since(w.counters).Plus(w.pausedCounters)
	if w.baseline != nil && w.front.isLocal() {
		w.baseline.resume()
	}
	for _, t := range w.tiers {
		if m := &t.meter; !m.started {
			t.startLate()
		} else if t.isLocal() {
			m.latestAt = w.clock.elapsed()
			now := m.tree.cpuTimes(m.latestAt >= m.threadsDue)
			if now.threads != nil {
				m.threadsDue = m.latestAt + time.Duration(len(now.threads))*threadInterval
			}
			m.rest.add(m.latest, now)
			m.latest = now
		}
	}
}

// AwaitIdle pauses the watch, and waits for at most maxWait until the tiers have done the work
// that they put off. It returns at once if no CPU clock of theirs can be read.
func (w *Watch) AwaitIdle(ctx context.Context, maxWait time.Duration) {
	w.Pause()
	var trees []*processTree
	w.mutex.Lock()
	for _, t := range w.tiers {
		if t.isLocal() && t.meter.latest.known {
			trees = append(trees, t.meter.tree)
		}
	}
	w.mutex.Unlock()
	clockSeconds := func() (sum float64) {
		for _, tree := range trees {
			sum += tree.clockSeconds()
		}
		return sum
	}
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	for used := clockSeconds(); trees != nil; {
		before := used
		select {
		case <-ctx.Done():
			return
		case <-time.After(idleTime):
		}
		if used = clockSeconds(); used-before < idleCores*idleTime.Seconds() {
			return
		}
	}
}

// includesPauses reports whether the readings cover pauses that they cannot be told from.
func (t *tier) includesPauses() bool { return !t.isLocal() && t.watch.clock.pauseCount() > 0 }

// measureCPU sets the observation's CPU figures, after the last reading.
func (t *tier) measureCPU(o *Observation) {
	m := &t.meter
	// The sum falls if a child exited and nobody waited for it.
	if !m.first.known || !m.last.known || m.last.server < m.first.server || t.includesPauses() && t.sharesServer.Load() {
		return
	}
	used := cpuSeconds{-m.rest.server, -m.rest.client, -m.rest.machine}
	used.add(m.first, m.last)
	// Before a tier was found, its cores and the client are taken to have been as busy as afterwards,
	// unless that was too short a time to tell.
	stretch := 0.0
	if m.firstAt < o.Elapsed*3/4 {
		stretch = o.Elapsed.Seconds() / (o.Elapsed - m.firstAt).Seconds()
	}
	used = cpuSeconds{used.server + m.earlier.loaded, used.client * stretch, used.machine * stretch}
	if t.includesPauses() {
		// The server is taken to rest in the pauses, and its cores to be as busy as under its load.
		used.machine = max(used.server, used.machine*o.Elapsed.Seconds()/time.Since(t.watch.clock.start).Seconds())
	}
	m.threads.add(m.latest, m.last, o.Elapsed-m.latestAt)
	m.whole.loaded, m.whole.rested = max(0, used.server), m.rest.server+m.earlier.rested
	o.CPUUsage, o.CPUTime = newCPUUsage(used, m.threads, o.Elapsed), matrix.Known(m.whole.loaded)
	// What a shared server does in the pauses is the other side's work. One that was
	// found only now may be shared with a watch that has yet to find it.
	if t.isLocal() && !t.sharesServer.Load() && (m.firstAt == 0 || !t.watch.front.sharesHost.Load()) {
		o.RestCPUTime = matrix.Known(m.whole.rested)
	}
}

// dropSharedCounters makes those counters unknown that another watch's load may have raised during
// the pauses. Listen overflows stay, as they are blamed on a server only with further evidence.
func (t *tier) dropSharedCounters(after *host.Limits) {
	if !t.includesPauses() || !t.sharesHost.Load() {
		return
	}
	after.Counters = host.Counters{ListenOverflows: after.Counters.ListenOverflows, SYNQueueDrops: after.Counters.SYNQueueDrops}
	if after.Listener != nil && t.sharesServer.Load() {
		after.Listener.Drops = host.Value{}
	}
}
