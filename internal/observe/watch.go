package observe

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"benchmatrix/internal/host"
)

// pace keeps sampling near 1% of a core.
type pace struct {
	// The queue is read after a sixth of the time so far, within these bounds.
	shortest, longest time.Duration
	// The processes are read after a rest, plus perFile for each file that they last took.
	rest, perFile time.Duration
}

var (
	localPace  = pace{25 * time.Millisecond, 200 * time.Millisecond, 50 * time.Millisecond, 3 * time.Millisecond}
	remotePace = pace{150 * time.Millisecond, 2 * time.Second, time.Second, 20 * time.Millisecond}
)

func (p pace) pause(elapsed time.Duration) time.Duration {
	return min(max(elapsed/6, p.shortest), p.longest)
}

// Watch samples a server from its start until Stop.
type Watch struct {
	*subject
	start  time.Time
	clocks host.Clocks
	log    *errorLog
	status *statusPage

	series    series
	mostFiles host.Value
	latest    atomic.Pointer[host.Usage]
	// due is when the processes are next read.
	due time.Duration

	cancel  context.CancelFunc
	running sync.WaitGroup
	stop    func() host.Observation
}

// Watch takes a first reading and goes on sampling. Stop must be called.
func (o *Observer) Watch(ctx context.Context, place Place) *Watch {
	w := &Watch{status: openStatus(ctx, place.StatusURL), subject: o.find(ctx, place)}
	w.latest.Store(&host.Usage{})
	w.stop = sync.OnceValue(func() host.Observation { return w.finish(ctx) })
	sampling, cancel := context.WithCancel(ctx)
	w.cancel, w.start = cancel, time.Now()
	if w.system != nil {
		w.log = w.openLog()
		w.readProcesses()
		if w.family != nil {
			w.clocks = w.family.Clocks()
		}
		w.start = time.Now()
		w.series.add(w.moment(w.machine.Listener))
		w.running.Go(func() { w.sample(sampling) })
	}
	// A request for the status takes a worker and a place in the queue, so it is the last resort.
	if w.status != nil && w.family == nil {
		w.running.Go(func() { w.status.poll(sampling) })
	}
	return w
}

// Latest returns the usage as of the last sample. Any goroutine may call it.
func (w *Watch) Latest() host.Usage { return *w.latest.Load() }

// Stop ends the watch and returns what it saw. It may be called more than once.
func (w *Watch) Stop() host.Observation { return w.stop() }

func (w *Watch) pace() pace {
	if w.SSH != "" {
		return remotePace
	}
	return localPace
}

func (w *Watch) sample(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(w.pace().pause(time.Since(w.start))):
		}
		if time.Since(w.start) >= w.due {
			w.readProcesses()
		}
		w.series.add(w.moment(w.system.Listener(w.endpoint())))
	}
}

func (w *Watch) readProcesses() {
	if w.family == nil {
		return
	}
	server, effort := w.family.Sample()
	server.UserTasks.Used = higher(server.UserTasks.Used, w.server.UserTasks.Used)
	server.GroupTasks.Used = higher(server.GroupTasks.Used, w.server.GroupTasks.Used)
	w.mostFiles = higher(w.mostFiles, server.Usage.Fullest)
	pause := w.pace().rest + time.Duration(effort)*w.pace().perFile
	// Even a short cell gets a look at the processes under load.
	if !w.server.Usage.Workers.Known {
		pause = min(pause, 300*time.Millisecond)
	}
	w.server, w.due = server, time.Since(w.start)+pause
	w.latest.Store(&server.Usage)
}

func higher(a, b host.Value) host.Value {
	if !a.Known || a.Below(b.N) {
		return b
	}
	return a
}

func (w *Watch) moment(listener *host.Listener) host.Moment {
	moment := host.Moment{At: time.Since(w.start), Usage: w.server.Usage}
	if listener != nil && len(listener.Inodes) > 0 {
		moment.Queued = host.Known(listener.Queued)
	}
	return moment
}

func (w *Watch) finish(ctx context.Context) host.Observation {
	w.cancel()
	w.running.Wait()
	seen := host.Observation{Before: w.machine, Elapsed: time.Since(w.start)}
	if w.system != nil {
		w.readProcesses()
		if w.family != nil {
			seen.Work = w.family.Clocks().Since(w.clocks)
		}
		seen.After, seen.Log = host.ReadMachine(w.system, w.endpoint()), w.log.signs()
		seen.Moments, seen.MostFiles = append(w.series.moments, w.moment(seen.After.Listener)), w.mostFiles
		seen.Server = w.server
		seen.Server.Listener, seen.Server.Somaxconn = seen.After.Listener, seen.After.Somaxconn
	}
	seen.Unread = w.gaps()
	if w.status != nil {
		var unread []string
		seen.Status, unread = w.status.close(ctx)
		seen.Unread = append(seen.Unread, unread...)
	}
	return seen
}

// series keeps a bounded number of moments, spread evenly over any length of time.
type series struct {
	moments []host.Moment
	gap     time.Duration
}

const mostMoments = 128

func (s *series) add(moment host.Moment) {
	if len(s.moments) == mostMoments {
		s.gap = 2 * moment.At / mostMoments
		all := s.moments
		s.moments = nil
		for _, old := range all {
			s.keep(old)
		}
	}
	s.keep(moment)
}

func (s *series) keep(moment host.Moment) {
	if n := len(s.moments); n == 0 || moment.At-s.moments[n-1].At >= s.gap {
		s.moments = append(s.moments, moment)
	}
}
