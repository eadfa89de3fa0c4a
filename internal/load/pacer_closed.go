package load

import (
	"container/heap"
	"math"
	"math/rand/v2"
	"time"
)

// wakeResolution is the maximum by which a pause may run over. Waking costs more than a
// request, so users who think for long wake together.
func (j *Job) wakeResolution() time.Duration { return min(j.Think/1000, 4*time.Millisecond) }

// closedLoop starts a user's next request when the last has ended and the user has thought.
//
// Each user's first request is reserved, or the early connections would use them all up before
// the late ones opened. After a ramp, that is the first to end. With random pauses nothing
// is reserved, as the job would end with a wait for the longest of them.
type closedLoop struct {
	*loop
	waiting pauses
	// random is nil unless the pauses are random.
	random *rand.Rand
}

func newClosedLoop(l *loop) *closedLoop {
	job := l.job
	p := &closedLoop{loop: l, waiting: pauses{unordered: job.Poisson || job.Ramp > 0}}
	if job.Poisson {
		p.random = rand.New(rand.NewPCG(uint64(job.Seed), mix(uint64(job.Part.global(l.users[0].seq)))))
	}
	for i := range l.users {
		u := &l.users[i]
		number := float64(job.Part.global(u.seq))
		position := number / float64(job.allUsers())
		start := instant(position*float64(max(job.Ramp-job.Think, 0))) - job.Ramp
		switch {
		case job.Poisson:
			start += p.think()
		case job.Ramp > 0 && job.Think > 0:
			// The golden ratio spreads the users who have joined so far evenly over a pause.
			_, phase := math.Modf(number * math.Phi)
			start += (instant(phase*float64(job.Think)) - start) % job.Think
		default:
			start += instant(position * float64(job.Think))
		}
		p.pause(u, start)
	}
	return p
}

func (p *closedLoop) think() time.Duration {
	if p.random == nil {
		return p.job.Think
	}
	return time.Duration(p.random.ExpFloat64() * float64(p.job.Think))
}

// pause queues a user for its next request. One whose pause outlasts the job keeps its
// connections until the end, so that the last requests meet as full a server as any.
func (p *closedLoop) pause(u *user, until instant) {
	p.waiting.push(pause{u, min(until, p.lastStart)})
}

// due returns when the first of the waiting users is to go on.
func (p *closedLoop) due() instant {
	if p.random != nil && p.sequence.Load() >= p.requests {
		return 0
	}
	return p.waiting.front().until
}

func (p *closedLoop) step() bool {
	if p.waiting.size() == 0 {
		return false
	}
	now := p.checkedNow()
	if p.due() > now || now >= p.slice.holdFrom {
		return false
	}
	next := p.waiting.pop()
	u := next.user
	// A first request is sent however late, so that the job reaches its concurrency.
	isOver := next.until >= p.lastStart || now >= p.lastStart && u.pastFirst
	if p.random != nil && !isOver {
		if u.seq = -1; !p.ramping {
			u.seq = p.sequence.Add(1) - 1
		}
	}
	if isOver || u.seq >= p.requests {
		p.closeConnections(u)
	} else {
		p.begin(u, now, now)
	}
	return true
}

func (p *closedLoop) next() instant {
	if p.waiting.size() == 0 {
		return never
	}
	until := p.due()
	if resolution := p.job.wakeResolution(); resolution > 0 {
		return until + (resolution-until%resolution)%resolution
	}
	return until
}

func (p *closedLoop) free(u *user) {
	if p.random == nil && !p.ramping {
		u.seq = int64(p.run.users) + p.sequence.Add(1) - 1
	}
	if u.seq >= p.requests || p.stopped() {
		p.closeConnections(u)
		return
	}
	p.pause(u, u.end+p.think())
}

func (p *closedLoop) isHeld(now instant) bool { return now >= p.slice.holdFrom }

func (p *closedLoop) resume() {}

func (p *closedLoop) postpone(_, _ instant) {}

type pause struct {
	user  *user
	until instant
}

// pauses yields the pause that ends first. A queue does for that while all are equally long.
type pauses struct {
	unordered bool
	queue     queue[pause]
	heap      pauseHeap
}

func (p *pauses) size() int { return p.queue.size + len(p.heap) }

func (p *pauses) push(next pause) {
	if !p.unordered {
		p.queue.push(next)
		return
	}
	p.heap = append(p.heap, next)
	heap.Fix(&p.heap, len(p.heap)-1)
}

func (p *pauses) front() pause {
	if p.unordered {
		return p.heap[0]
	}
	return p.queue.front()
}

func (p *pauses) pop() pause {
	if !p.unordered {
		return p.queue.pop()
	}
	first := p.heap[0]
	heap.Pop(&p.heap)
	return first
}

// pauseHeap passes no pause through heap.Interface, where each would be allocated.
type pauseHeap []pause

func (h pauseHeap) Len() int           { return len(h) }
func (h pauseHeap) Less(i, j int) bool { return h[i].until < h[j].until }
func (h pauseHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (*pauseHeap) Push(any)            {}

func (h *pauseHeap) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
