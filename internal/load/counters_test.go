package load

import (
	"testing"
	"time"
)

func TestCountersStayExactPastAMillionRequestsAnd4GB(t *testing.T) {
	const requests, size = 1_000_500, 5000
	c := newCounters(0)
	var sum Tally
	for i := range requests {
		c.complete(&user{end: time.Duration(i+1) * time.Microsecond, bytes: size})
		if i == 999_999 || i == requests-1 {
			window := c.take()
			sum.Add(&window)
		}
	}
	var inBuckets int64
	for _, bucket := range sum.Total.Buckets {
		inBuckets += bucket[1]
	}
	if sum.OK != requests || inBuckets != requests || sum.Bytes != requests*size {
		t.Errorf("%d good requests, %d in the histogram, %d bytes", sum.OK, inBuckets, sum.Bytes)
	}
	for _, p := range []float64{0.1, 50, 90, 99, 99.9, 100} {
		want := time.Duration(p / 100 * requests * float64(time.Microsecond))
		if got := sum.Total.Percentile(p); (got - want).Abs() > want/100 {
			t.Errorf("percentile %v is %v, want %v", p, got, want)
		}
	}
}
