package observe

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"benchmatrix/internal/host"
)

// intervals says how often a watch samples. The values keep its cost near 1% of a core.
type intervals struct {
	// The queue is read after a sixth of the time so far, within these bounds.
	minQueue, maxQueue time.Duration
	// The processes are read after this interval, plus perFile for each file of the last reading.
	processes, perFile time.Duration
	// The connections are surveyed whenever the time so far has grown fourfold, and at least this often if that costs little.
	survey time.Duration
}

var (
	localIntervals  = intervals{25 * time.Millisecond, 200 * time.Millisecond, 50 * time.Millisecond, 3 * time.Millisecond, 4 * time.Second}
	remoteIntervals = intervals{150 * time.Millisecond, 2 * time.Second, time.Second, 20 * time.Millisecond, 20 * time.Second}
)

func (p intervals) queue(elapsed time.Duration) time.Duration {
	return min(max(elapsed/6, p.minQueue), p.maxQueue)
}

// Watch samples a server and the tiers behind it, from its start until Stop.
type Watch struct {
	observer *Observer
	clock    *stopwatch
	front    *tier
	follower follower
	latest   atomic.Pointer[Usage]
	// These say when the processes and the connections are next read.
	processesDue, surveyDue time.Duration

	// mutex guards the rest, and the tiers' meters. Only the goroutine that samples adds tiers, so it reads them freely.
	mutex sync.Mutex
	// tiers starts with the front one.
	tiers []*tier
	// baseline is nil if the front server's processes were not found.
	baseline *baseline
	// counters is from the start of the pause.
	counters, pausedCounters host.Counters

	cancel  context.CancelFunc
	running sync.WaitGroup
	stop    func() Observation
}

// Watch takes a first reading and goes on sampling. Stop must be called. The backends are the
// servers that the matrix file names before this one. They have no address: their processes tell them apart.
func (o *Observer) Watch(ctx context.Context, place Location, backends ...Location) *Watch {
	w := &Watch{observer: o, clock: newStopwatch()}
	w.follower.Watch = w
	w.front = &tier{watch: w, status: openStatus(ctx, place.StatusURL), observed: o.find(ctx, place)}
	w.tiers = []*tier{w.front}
	w.front.open()
	w.front.addQueue(host.Endpoint{Address: place.Destination}, w.front.machine.Listener)
	for i, backend := range slices.Backward(backends) {
		w.tiers = append(w.tiers, w.openNamed(ctx, backend, len(backends)-i))
	}
	if w.front.tree != nil {
		// A program that was behind this server before counts even in a measurement too short to find it.
		for _, roots := range o.recall(w.front) {
			if w.front.tree.name(roots) != "" && w.tierOf(roots) == nil {
				w.tiers = append(w.tiers, w.openFound(roots, len(w.tiers)))
			}
		}
		w.follower.start()
		w.baseline = newBaseline(w.front.tree)
	}
	for _, t := range w.tiers {
		o.remember(t)
		t.meter.start(t.tree.cpuTimes(true), 0)
		for _, q := range t.queues {
			q.series.snapshots[0].At = 0
		}
	}
	w.clock = newStopwatch()
	// The second reading comes early, so that a short cell has one under load.
	w.processesDue = min(w.intervals().processes+time.Duration(w.storeUsage().Workers.N)*w.intervals().perFile, 300*time.Millisecond)
	w.stop = sync.OnceValue(func() Observation {
		defer o.forget(w)
		return w.finish(ctx)
	})
	sampling, cancel := context.WithCancel(ctx)
	w.cancel = cancel
	for _, t := range w.tiers {
		if t.status != nil {
			w.running.Go(func() { t.status.poll(sampling, func(program string) bool { return w.needsPoll(t, program) }) })
		}
	}
	if slices.ContainsFunc(w.tiers, func(t *tier) bool { return t.system != nil }) {
		w.running.Go(func() { w.sample(sampling) })
	}
	return w
}

// needsPoll reports whether a program's status page is to be read now. A request to Apache or
// php-fpm takes a worker and a place in the queue, so it is the last resort.
func (w *Watch) needsPoll(of *tier, program string) bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	isSeen := func(t *tier) bool { return t.tree != nil && (t.name == program || t == of && program == Apache) }
	return !w.clock.isPaused() && (program == HAProxy || !slices.ContainsFunc(w.tiers, isSeen))
}

// join adds a tier that was found under load.
func (w *Watch) join(t *tier) {
	w.observer.remember(t)
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.tiers = append(w.tiers, t)
	// Otherwise the end of the pause starts its meter.
	if w.baseline.atPause == nil {
		t.startLate()
	}
}

// remember notes a new tier, and what it shares with those of the other watches that are running.
func (o *Observer) remember(t *tier) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for _, other := range o.tiers {
		if other.watch == t.watch || other.SSH != t.SSH {
			continue
		}
		t.sharesHost.Store(true)
		other.sharesHost.Store(true)
		if other.mainPID == t.mainPID {
			t.sharesServer.Store(true)
			other.sharesServer.Store(true)
		}
	}
	o.tiers = append(o.tiers, t)
}

// frontID identifies a front server's listener and process.
type frontID struct {
	place Location
	main  processID
}

// recall returns the main processes of the programs that earlier watches found behind a front server.
func (o *Observer) recall(front *tier) [][]processID {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.behind[frontID{front.Location, front.tree.roots[0]}]
}

// forget takes a watch off the list, and keeps what it found for the next.
func (o *Observer) forget(w *Watch) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.tiers = slices.DeleteFunc(o.tiers, func(t *tier) bool { return t.watch == w })
	var found [][]processID
	for _, t := range w.tiers[1:] {
		if t.tree != nil && !t.named {
			found = append(found, t.tree.roots)
		}
	}
	if found != nil {
		if o.behind == nil {
			o.behind = map[frontID][][]processID{}
		}
		o.behind[frontID{w.front.Location, w.front.tree.roots[0]}] = found
	}
}

// Latest returns the usage of all tiers together, as of the last sample. Any goroutine may call it.
func (w *Watch) Latest() Usage { return *w.latest.Load() }

func (w *Watch) storeUsage() Usage {
	sum := w.front.server.Usage
	for _, t := range w.tiers[1:] {
		sum = sum.plus(t.server.Usage)
	}
	w.latest.Store(&sum)
	return sum
}

// Stop ends the watch and returns what it saw. It may be called more than once.
func (w *Watch) Stop() Observation { return w.stop() }

func (w *Watch) intervals() intervals {
	if slices.ContainsFunc(w.tiers, func(t *tier) bool { return t.SSH != "" }) {
		return remoteIntervals
	}
	return localIntervals
}

// sample takes snapshots until ctx ends.
func (w *Watch) sample(ctx context.Context) {
	for {
		pause := w.intervals().queue(w.clock.elapsed())
		// Several queues cost more to read.
		if len(w.tiers) > 1 && w.follower.surveys > 0 {
			pause = max(pause, w.intervals().minQueue*3/2)
		}
		select {
		case <-ctx.Done():
			return
		case <-w.clock.after(pause):
		}
		// The queues are read first, as reading a large pool may outlast a slice of load.
		pauses, known := w.clock.pauseCount(), w.tiers[1:]
		listeners := w.readListeners()
		var front *host.Listener
		switch all := listeners[w.front.SSH]; {
		case w.front.system == nil, w.front.UDP:
		case all != nil && w.front.Destination.IsValid():
			front = all.Listener(w.front.queues[0].at)
		default:
			front = w.front.system.Listener(w.front.Destination, w.front.UnixPath)
		}
		underLoad := !w.clock.isPaused() && w.clock.pauseCount() == pauses
		if w.clock.elapsed() >= w.processesDue {
			w.readProcesses()
		}
		if !underLoad {
			continue
		}
		now := w.clock.elapsed()
		w.front.record(w.front.queues[0], front, now)
		for _, t := range known {
			for _, q := range t.queues {
				t.record(q, listeners[t.SSH].Listener(q.at), now)
			}
		}
		if w.follower.first != nil && now >= w.surveyDue {
			w.survey(now)
		}
	}
}

func (w *Watch) survey(now time.Duration) {
	// A short cell needs the first surveys, unless the machine has very many sockets.
	const maxFirstCost = 2500
	firstSurveys, before := 3, w.follower.surveys
	cost := w.follower.survey()
	pause := min(3*now, w.intervals().survey)
	// It takes more of them to tell that haproxy's connections stay at a limit.
	if slices.ContainsFunc(w.tiers, (*tier).hasServerLimit) {
		firstSurveys, pause = 5, min(pause, now)
	}
	if w.follower.surveys == before {
		pause = min(pause, w.intervals().maxQueue)
	} else if w.follower.surveys >= firstSurveys || cost > maxFirstCost {
		pause = max(pause, time.Duration(cost)*w.intervals().perFile)
	}
	w.surveyDue = now + pause
}

func (w *Watch) readProcesses() {
	cost := 0
	for _, t := range w.tiers {
		cost += t.readProcesses()
	}
	// This leaves a part of the allowance for the surveys and the further queues.
	if len(w.tiers) > 1 {
		cost += cost / 2
	}
	w.storeUsage()
	w.processesDue = w.clock.elapsed() + w.intervals().processes + time.Duration(cost)*w.intervals().perFile
}

func (w *Watch) finish(ctx context.Context) Observation {
	w.cancel()
	w.running.Wait()
	// If the watch is paused, this ends the pause.
	w.Resume()
	front, elapsed := w.front, w.clock.elapsed()
	w.readProcesses()
	for _, t := range w.tiers {
		t.meter.last = t.tree.cpuTimes(true)
	}
	known := len(w.tiers)
	w.follower.findConfigured()
	for _, t := range w.tiers[known:] {
		t.meter.last = t.meter.first
	}
	w.tiers = slices.DeleteFunc(w.tiers, w.follower.servesOthers)
	result := Observation{Before: front.machine, PausedCounters: w.pausedCounters, Elapsed: elapsed}
	if front.system != nil {
		result = front.observe(front.queues[0], readLimits(front.system, front.Location), elapsed)
	}
	w.follower.noteElsewhere()
	w.follower.noteUnproven()
	status, unread := front.status.close(ctx)
	result.Status, result.Unread = status, append(front.unreadNotes(), unread...)
	w.observeBackends(ctx, &result)
	result.Unread = slices.Compact(result.Unread)
	return result
}

// series keeps a bounded number of snapshots, spread evenly over any length of time.
type series struct {
	snapshots []Snapshot
	gap       time.Duration
}

const maxSnapshots = 128

func (s *series) add(snapshot Snapshot) {
	if len(s.snapshots) == maxSnapshots {
		s.gap = 2 * snapshot.At / maxSnapshots
		all := s.snapshots
		s.snapshots = nil
		for _, old := range all {
			s.keep(old)
		}
	}
	s.keep(snapshot)
}

func (s *series) keep(snapshot Snapshot) {
	if n := len(s.snapshots); n == 0 || snapshot.At-s.snapshots[n-1].At >= s.gap {
		s.snapshots = append(s.snapshots, snapshot)
	}
}

func (s *series) meanQueued() float64 {
	var sum int64
	for _, snapshot := range s.snapshots {
		sum += snapshot.Queued.N
	}
	return float64(sum) / float64(max(len(s.snapshots), 1))
}
