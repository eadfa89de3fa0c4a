package load

import (
	"math"
	"time"
)

// poissonBlock is how many random arrivals share the time that the rate gives them. So
// the count and the mean rate are exact, and any loop or machine can tell when one is due.
const poissonBlock = 4096

// rateSchedule is that of a job with a Rate. The requests of a ramp have negative numbers.
type rateSchedule struct {
	job *Job
	// requests is the share of the job's part.
	requests int64
	// positions are those of the block of random arrivals from first on.
	first     int64
	positions []float64
}

func (s *rateSchedule) due(seq int64) instant {
	if seq >= s.requests {
		return never
	}
	n := s.job.Part.global(seq)
	if !s.job.Poisson {
		return s.job.dueAfter(float64(n))
	}
	if n < s.first || n-s.first >= int64(len(s.positions)) {
		s.drawBlock(n)
	}
	return s.job.dueAfter(s.positions[n-s.first])
}

// drawBlock places the block that holds the nth request, as a Poisson process with so many arrivals would.
func (s *rateSchedule) drawBlock(n int64) {
	start := n &^ (poissonBlock - 1)
	s.first = max(start, -s.job.rampRequests())
	count := min(start+poissonBlock, s.job.maxRequests()) - s.first
	s.positions = s.positions[:0]
	var sum float64
	for i := range count + 1 {
		sum -= math.Log(fraction(mix(mix(^uint64(s.job.Seed)+uint64(start)) + uint64(i))))
		s.positions = append(s.positions, sum)
	}
	s.positions = s.positions[:count]
	for i, position := range s.positions {
		s.positions[i] = float64(s.first) + position/sum*float64(count)
	}
}

func (s *rateSchedule) dueBefore(t instant) int64 {
	if s.job.Poisson {
		t -= s.job.dueAfter(poissonBlock)
	}
	if t < 0 {
		return math.MinInt64
	}
	return min(s.job.scheduledBefore(t), s.requests)
}

// dueAfter returns the time that the job's rate takes for n requests. In a ramp, it rises evenly from 0.
func (j *Job) dueAfter(n float64) time.Duration {
	if n < 0 {
		return time.Duration(float64(j.Ramp) * (math.Sqrt(max(1+2*n/j.Rate/j.Ramp.Seconds(), 0)) - 1))
	}
	return time.Duration(math.Min(n/j.Rate*float64(time.Second), float64(never/2)))
}

func (j *Job) rampRequests() int64 { return int64(j.Rate * j.Ramp.Seconds() / 2) }

// maxRequests returns the most that all parts of the job send after any ramp.
func (j *Job) maxRequests() int64 {
	requests := int64(math.MaxInt64)
	if j.Requests > 0 {
		requests = j.Requests
	}
	if j.Duration > 0 && j.Rate > 0 {
		requests = min(requests, j.allScheduledBefore(j.Duration))
	}
	return requests
}

// scheduledBefore returns how many of this part's requests an even rate makes due before t.
func (j *Job) scheduledBefore(t instant) int64 { return j.Part.Of(j.allScheduledBefore(t)) }

func (j *Job) allScheduledBefore(t instant) int64 {
	// The margin keeps 0.1 s at 30 per second from rounding up to 4 requests.
	return int64(math.Min(math.Ceil(t.Seconds()*j.Rate-1e-9), math.MaxInt64/2))
}
