package load

import (
	"math"
	"testing"
	"time"
)

// spread returns the mean of the gaps in seconds, and their coefficient of variation, which is 1 for a Poisson process.
func spread(gaps []time.Duration) (mean, variation float64) {
	var r recorder
	for _, gap := range gaps {
		r.record(gap, 1)
	}
	return r.exact.Mean().Seconds(), float64(r.exact.SD()) / float64(r.exact.Mean())
}

func TestRandomArrivalsArePoissonOnAnyNumberOfMachines(t *testing.T) {
	job := Job{Rate: 1000, Duration: 10 * time.Second, Ramp: 10 * time.Second, Poisson: true, Seed: 1}
	part := job
	part.Part = Part{Index: 2, Count: 3}
	whole, third := rateSchedule{job: &job, requests: 10_000}, rateSchedule{job: &part, requests: 3333}
	var gaps []time.Duration
	last := -job.Ramp
	for n := -job.rampRequests(); n < 10_000; n++ {
		due := whole.due(n)
		if due < last || (due < 0) != (n < 0) || due >= job.Duration || whole.dueBefore(due) > n {
			t.Fatalf("request %d is due at %v, after one at %v", n, due, last)
		}
		if (n-2)%3 == 0 && third.due((n-2)/3) != due {
			t.Fatalf("request %d is due at %v in a part, and at %v in the whole", n, third.due((n-2)/3), due)
		}
		if n > 0 {
			gaps = append(gaps, due-last)
		}
		last = due
	}
	if mean, variation := spread(gaps); math.Abs(mean/0.001-1) > 0.002 || math.Abs(variation-1) > 0.05 {
		t.Errorf("gaps of %v s on average, which vary by %v", mean, variation)
	}
}

func TestUsersStartInOrderAndEvenly(t *testing.T) {
	const users, think = 5000, time.Second
	starts := func(job Job) (times []time.Duration) {
		job.Concurrency, job.Requests, job.Think = users, 10*users, think
		p := newLoop(newRun(&job, &script{}), 0, 1).pacer.(*closedLoop)
		for p.waiting.size() > 0 {
			if times = append(times, p.waiting.pop().until); len(times) > 1 && times[len(times)-1] < times[len(times)-2] {
				t.Fatalf("a start at %v follows one at %v", times[len(times)-1], times[len(times)-2])
			}
		}
		return times
	}
	if mean, variation := spread(starts(Job{Poisson: true})); math.Abs(mean-1) > 0.05 || math.Abs(variation-1) > 0.05 {
		t.Errorf("random pauses of %v s on average, which vary by %v", mean, variation)
	}
	// After a ramp that is no multiple of the pause, each tenth of a pause still has a tenth of the users.
	var tenths [10]float64
	for _, start := range starts(Job{Ramp: 5 * think / 2}) {
		if tenths[(start+3*think)%think*10/think]++; start > 0 {
			t.Fatalf("a user joins %v after the ramp", start)
		}
	}
	for _, n := range tenths {
		if math.Abs(n/(users/10)-1) > 0.02 {
			t.Fatalf("users by tenth of a pause: %v", tenths)
		}
	}
}
