package load

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"
)

// maxUnanswered is the number of unanswered attempts in a row that ends a job.
const maxUnanswered = 1000

// maxStreams is how many requests of a multiplexed page are in flight at once.
// RFC 9113 advises servers to allow at least as many.
const maxStreams = 100

// run is what the loops of one job share.
type run struct {
	job    *Job
	script *script
	// sessions has one for each user, if the target has cookies or captures.
	sessions []session
	// replay is nil unless the job replays a log.
	replay *replayFeed
	// reusesDrafts says that no other goroutine can still be reading a request that has ended.
	reusesDrafts bool
	// epoch is when the job's clock showed 0. Each pause moves it.
	epoch atomic.Pointer[time.Time]
	// slicer is nil unless the job runs in slices.
	slicer *slicer
	// users, their groups and requests are this part's share. Without a count or a rate, requests is endless.
	users, groups int
	requests      int64
	slotsPerUser  int
	// multiplexed says that a group's slots share one connection to each origin.
	multiplexed bool
	// lastStart ends a duration, and deadline the whole job. Each may be never.
	lastStart, deadline instant
	// spareFiles is how many descriptors each loop may hold beyond its connections.
	spareFiles int
	reports    chan report
	// usage belongs to Run's goroutine.
	usage cpuUsage

	stop    atomic.Pointer[Stop]
	aborted atomic.Bool
	// unanswered counts attempts since the last answer, the first of which
	// started at silentSince and failed at failingSince.
	unanswered, silentSince, failingSince atomic.Int64
	everAnswered                          atomic.Bool

	// postponement is how far outages have moved a rate's schedule, the last of them at postponedAt.
	postponement atomic.Int64
	postponedAt  instant
	postponing   sync.Mutex

	// Every request increments sequence, so it is kept off the cache line that all loops read.
	_        [64]byte
	sequence atomic.Int64
	// numbered takes its place for each.n in a job with a ramp, whose requests need numbers too.
	numbered atomic.Int64
}

// report hands a loop's tally of one window to the run.
type report struct {
	loop   *loop
	window int
	tally  Tally
	// last is set when the loop has ended, with err if it broke.
	last bool
	err  error
}

func newRun(job *Job, script *script) *run {
	r := &run{job: job, script: script, requests: job.Part.Of(job.maxRequests()), lastStart: cmp.Or(job.Duration, never), deadline: never}
	if job.Rate > 0 {
		r.sequence.Store(-(job.rampRequests() + int64(job.Part.Index)) / int64(max(job.Part.Count, 1)))
	}
	if job.Deadline > 0 {
		r.deadline = job.Deadline
	}
	r.slotsPerUser, r.multiplexed = job.connectionsPerUser(), job.multiplexedOrigins() > 0
	if r.multiplexed {
		// The slot to spare holds the document's connection while all assets are elsewhere.
		r.slotsPerUser = max(r.slotsPerUser, min(len(job.Target.Assets)+1, maxStreams))
	}
	r.users = int(min(int64(job.Users()), r.requests))
	r.groups = min(job.groups(), r.users)
	r.setClock(-job.Ramp)
	return r
}

func (r *run) now() instant { return time.Since(*r.epoch.Load()) }

func (r *run) postponed() time.Duration { return time.Duration(r.postponement.Load()) }

func (r *run) setClock(now instant) {
	epoch := time.Now().Add(-now)
	r.epoch.Store(&epoch)
}

// stopFor ends the starting of requests. Those in flight are still awaited.
func (r *run) stopFor(reason Stop) { r.stop.CompareAndSwap(nil, &reason) }

func (r *run) stopped() bool { return r.stop.Load() != nil }

// windowEnd returns when a window ends. The last one of a duration stays open
// for the replies that are awaited, which would make no rate on their own.
func (r *run) windowEnd(window int) instant {
	if end := instant(window+1) * r.job.Interval; end > 0 && end < r.lastStart {
		return end
	}
	return never
}

// checkLiveness stops the job if the server has stopped answering.
func (r *run) checkLiveness(ended *reply, started instant) {
	if ended.answered {
		if !r.everAnswered.Load() {
			r.everAnswered.Store(true)
		}
		if r.unanswered.Load() != 0 {
			r.unanswered.Store(0)
		}
		return
	}
	if r.unanswered.Load() == 0 {
		r.silentSince.Store(int64(started))
		r.failingSince.Store(int64(ended.end))
	}
	inARow := r.unanswered.Add(1)
	// An overloaded server sheds thousands of connections at once and goes on
	// answering the others, so a burst alone is not enough.
	gone := ended.failure.is(FaultRefused) || ended.failure.is(FaultUnreachable) || !r.everAnswered.Load() ||
		ended.end-instant(r.failingSince.Load()) >= time.Second
	if inARow >= maxUnanswered && gone || inARow > 1 && (ended.end-instant(r.silentSince.Load()))/2 >= r.job.Timeout {
		r.stopFor(StopNoAnswer)
	}
}
