package load

import (
	"testing"
	"time"
)

func TestProgressPoolsTheLoops(t *testing.T) {
	const ms = time.Millisecond
	r := &run{job: &Job{}}
	loops := []*loop{{run: r}, {run: r}}
	var sum snapshot
	var reported Tally
	want := func(p99 time.Duration) {
		t.Helper()
		for _, l := range loops {
			l.takeSnapshot(0)
		}
		if got := r.progress(loops, &reported, &sum).P99; (got - p99).Abs() > p99/100 {
			t.Errorf("p99 is %v, not %v", got, p99)
		}
	}
	loops[0].counters.timed.total.record(50*ms, 9)
	want(0)
	loops[1].counters.timed.total.record(2*ms, 991)
	want(2 * ms)
	loops[1].counters.timed.total.record(20*ms, 5)
	want(20 * ms)
	loops[0].counters.other.total.record(ms, 10_000)
	want(20 * ms)
	loops[0].counters.other.total.record(900*ms, 200)
	want(900 * ms)
	if n := testing.AllocsPerRun(3, func() { loops[0].takeSnapshot(0) }); n > 4 {
		t.Errorf("a snapshot allocates %v times", n)
	}
	r.job.Interval, reported.Total = time.Second, loops[1].counters.timed.total.take()
	want(2 * ms)
}
