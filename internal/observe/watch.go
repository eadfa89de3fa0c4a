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
}

var (
	localIntervals  = intervals{25 * time.Millisecond, 200 * time.Millisecond, 50 * time.Millisecond, 3 * time.Millisecond}
	remoteIntervals = intervals{150 * time.Millisecond, 2 * time.Second, time.Second, 20 * time.Millisecond}
)

func (p intervals) queue(elapsed time.Duration) time.Duration {
	return min(max(elapsed/6, p.minQueue), p.maxQueue)
}

// Watch samples a server from its start until Stop.
type Watch struct {
	*observed
	clock  *stopwatch
	meter  meter
	log    *errorLog
	status *statusPage
	// sharesHost and sharesServer say that another watch ran there meanwhile.
	sharesHost, sharesServer atomic.Bool

	series    series
	peakFiles host.Value
	latest    atomic.Pointer[Usage]
	// latestTree is a copy of the tree, which a pause can read while the next sample is taken.
	latestTree atomic.Pointer[processTree]
	// due is when the processes are next read.
	due time.Duration

	cancel  context.CancelFunc
	running sync.WaitGroup
	stop    func() Observation
}

// Watch takes a first reading and goes on sampling. Stop must be called. The backends are the
// servers that the matrix file names before this one. They have no address: their processes tell them apart.
func (o *Observer) Watch(ctx context.Context, place Location, backends ...Location) *Watch {
	w := &Watch{status: openStatus(ctx, place.StatusURL), observed: o.find(ctx, place)}
	w.latest.Store(&Usage{})
	w.stop = sync.OnceValue(func() Observation {
		defer o.forget(w)
		return w.finish(ctx)
	})
	o.remember(w)
	sampling, cancel := context.WithCancel(ctx)
	w.cancel, w.clock = cancel, newStopwatch()
	if w.system != nil {
		w.log = w.openLog()
		w.readProcesses()
		w.meter.start(w.tree.cpuTimes(true))
		w.clock = newStopwatch()
		w.series.add(w.snapshot(w.machine.Listener))
		w.running.Go(func() { w.sample(sampling) })
	}
	// A request for the status takes a worker and a place in the queue, so it is the last resort.
	if w.status != nil && w.tree == nil {
		w.running.Go(func() { w.status.poll(sampling, w.clock.isPaused) })
	}
	return w
}

// remember notes a new watch, and what it shares with those that are running.
func (o *Observer) remember(w *Watch) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for _, other := range o.watches {
		if other.SSH != w.SSH {
			continue
		}
		w.sharesHost.Store(true)
		other.sharesHost.Store(true)
		if other.mainPID == w.mainPID {
			w.sharesServer.Store(true)
			other.sharesServer.Store(true)
		}
	}
	o.watches = append(o.watches, w)
}

func (o *Observer) forget(w *Watch) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.watches = slices.DeleteFunc(o.watches, func(other *Watch) bool { return other == w })
}

// Latest returns the usage as of the last sample. Any goroutine may call it.
func (w *Watch) Latest() Usage { return *w.latest.Load() }

// Stop ends the watch and returns what it saw. It may be called more than once.
func (w *Watch) Stop() Observation { return w.stop() }

func (w *Watch) intervals() intervals {
	if w.SSH != "" {
		return remoteIntervals
	}
	return localIntervals
}

// sample takes snapshots until ctx ends.
func (w *Watch) sample(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.clock.after(w.intervals().queue(w.clock.elapsed())):
		}
		// The queue is read first, as reading a large pool may outlast a slice of load.
		pauses := w.clock.pauseCount()
		listener := w.system.Listener(w.Destination, w.UnixPath)
		underLoad := !w.clock.isPaused() && w.clock.pauseCount() == pauses
		if w.clock.elapsed() >= w.due {
			w.readProcesses()
		}
		if underLoad {
			w.series.add(w.snapshot(listener))
		}
	}
}

func (w *Watch) readProcesses() {
	if w.tree == nil {
		return
	}
	server, cost := w.tree.sample()
	server.UserTasks.Used = maxValue(server.UserTasks.Used, w.server.UserTasks.Used)
	server.GroupTasks.Used = maxValue(server.GroupTasks.Used, w.server.GroupTasks.Used)
	server.OwnGroupTasks = max(server.OwnGroupTasks, w.server.OwnGroupTasks)
	w.peakFiles = maxValue(w.peakFiles, server.Usage.MaxWorkerFiles)
	pause := w.intervals().processes + time.Duration(cost)*w.intervals().perFile
	// The second reading comes early, so that a short cell has one under load.
	if !w.server.Usage.Workers.Known {
		pause = min(pause, 300*time.Millisecond)
	}
	w.server, w.due = server, w.clock.elapsed()+pause
	tree := *w.tree
	w.latestTree.Store(&tree)
	w.latest.Store(&server.Usage)
}

func maxValue(a, b host.Value) host.Value {
	if !a.Known || a.Below(b.N) {
		return b
	}
	return a
}

func (w *Watch) snapshot(listener *host.Listener) Snapshot {
	snapshot := Snapshot{At: w.clock.elapsed(), Usage: w.server.Usage}
	if listener.Listening() {
		snapshot.Queued = host.Known(listener.Queued)
	}
	return snapshot
}

func (w *Watch) finish(ctx context.Context) Observation {
	w.cancel()
	w.running.Wait()
	// If the watch is paused, this ends the pause.
	w.Resume()
	result := Observation{Before: w.machine, PausedCounters: w.meter.pausedCounters, Elapsed: w.clock.elapsed()}
	if w.system != nil {
		w.readProcesses()
		w.measureCPU(&result)
		result.After, result.Log = readLimits(w.system, w.Destination, w.UnixPath), w.log.matches()
		result.Snapshots, result.PeakWorkerFiles = append(w.series.snapshots, w.snapshot(result.After.Listener)), w.peakFiles
		w.dropSharedCounters(&result.After)
		result.Server = w.server
		result.Server.Listener, result.Server.Somaxconn = result.After.Listener, result.After.Somaxconn
	}
	result.Unread = w.unreadNotes()
	if w.status != nil {
		var unread []string
		result.Status, unread = w.status.close(ctx)
		result.Unread = append(result.Unread, unread...)
	}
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
