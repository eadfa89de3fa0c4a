package load

import "time"

// stragglerShare is the share of a count's requests, as one in so many, that may fail and not be waited for.
const stragglerShare = 100

// span returns the start and the end of the time that a job's rate refers to. It runs for
// as long as load was offered, and on to the last good reply. So neither the wait for a lost
// request lowers the rate, nor does the idle time after a paced job's last request raise it.
func (r *run) span(loops []*loop, sample *Sample) (first, end instant) {
	job, sent := r.job, sample.Sent()
	first = never
	var last instant
	for _, l := range loops {
		c := &l.counters
		first, end, last = min(first, c.first), max(end, c.lastBegan, c.lastGood), max(last, c.last)
	}
	// The load was offered before its first request.
	if first != never && (job.Ramp > 0 || job.Poisson) {
		first = 0
	}
	// These users are always in a request, and the one that they had begun counts in full.
	for i := 0; i < len(loops) && !job.IsOpenLoop() && job.Think == 0; i++ {
		first -= loops[i].headStart / time.Duration(r.users)
	}
	counted := job.Requests > 0 && sent >= job.Part.Of(job.Requests)
	// With only a count, the server sets the time, and must not shorten it by failing its slow requests.
	manyFailed := counted && !job.IsOpenLoop() && sample.Failed() > max(1, sent/stragglerShare)
	if manyFailed || sample.OK == 0 || sample.Stop != "" {
		end = max(end, last)
	}
	// A paced request takes up the time until the next would be due.
	switch {
	case sent == 0:
	case r.replay != nil:
		end = max(end, r.postponed()+r.replay.end)
	case job.Rate > 0:
		end = max(end, r.stalled()+r.postponed()+job.dueAfter(float64(job.Part.global(sent-1)+1)))
	case job.Think > 0:
		end += job.Think / time.Duration(job.allUsers())
	}
	if sample.Stop == StopDeadline {
		end = min(end, max(r.deadline, last))
	} else if sample.Stop == "" && !counted && r.replay == nil {
		end = max(end, job.Duration)
	}
	return first, end
}

// stalled returns for how long a rate's schedule stood still in the drains of slices.
func (r *run) stalled() time.Duration {
	if r.slicer == nil {
		return 0
	}
	return r.slicer.stalled
}

// busyAfter returns the seconds that requests spent in flight after end. None started
// later, so only each user's last request can have.
func busyAfter(loops []*loop, end instant) (seconds float64) {
	for _, l := range loops {
		for i := range l.users {
			seconds += max(l.users[i].end-end, 0).Seconds()
		}
	}
	return seconds
}
