package load

import (
	"math"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Distribution is a histogram of times that keeps only the buckets in use.
// Count, Min, Max, the mean and the deviation are exact; quantiles are within 0.4%.
type Distribution struct {
	Count int64         `json:"count"`
	Min   time.Duration `json:"min_ns"`
	Max   time.Duration `json:"max_ns"`
	// Sum and SumSquares are in nanoseconds, which an int64 could not hold for a soak.
	Sum        float64 `json:"sum"`
	SumSquares float64 `json:"sum_squares"`
	// Buckets are pairs of a bucket's middle, in nanoseconds, and its count, in rising order.
	Buckets [][2]int64 `json:"buckets,omitempty"`
}

// Mean returns the average, or 0 for an empty distribution.
func (d *Distribution) Mean() time.Duration {
	return time.Duration(d.Sum / float64(max(d.Count, 1)))
}

// SD returns the sample standard deviation.
func (d *Distribution) SD() time.Duration {
	if d.Count < 2 {
		return 0
	}
	n := float64(d.Count)
	return time.Duration(math.Sqrt(max(0, d.SumSquares-d.Sum*d.Sum/n) / (n - 1)))
}

// Percentile returns the lowest time that p percent of the values do not exceed.
func (d *Distribution) Percentile(p float64) time.Duration {
	// The margin keeps 99.9% of 1,000 from rounding up to rank 1,000.
	rank := int64(math.Ceil(p*float64(d.Count)/100 - 1e-6))
	if rank <= 1 {
		return d.Min
	}
	var seen int64
	for _, bucket := range d.Buckets {
		if seen += bucket[1]; seen >= rank && rank < d.Count {
			return min(max(time.Duration(bucket[0]), d.Min), d.Max)
		}
	}
	return d.Max
}

func (d *Distribution) add(other *Distribution) {
	if other.Count == 0 {
		return
	}
	if d.Count == 0 {
		*d = *other
		return
	}
	d.Count += other.Count
	d.Sum += other.Sum
	d.SumSquares += other.SumSquares
	d.Min, d.Max = min(d.Min, other.Min), max(d.Max, other.Max)

	a, b := d.Buckets, other.Buckets
	merged := make([][2]int64, 0, max(len(a), len(b)))
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0][0] < b[0][0]:
			merged, a = append(merged, a[0]), a[1:]
		case a[0][0] > b[0][0]:
			merged, b = append(merged, b[0]), b[1:]
		default:
			merged, a, b = append(merged, [2]int64{a[0][0], a[0][1] + b[0][1]}), a[1:], b[1:]
		}
	}
	d.Buckets = append(append(merged, a...), b...)
}

const (
	// Two digits give buckets at most 0.8% wide, in 42 kB.
	histogramDigits = 2
	maxTime         = 30 * 24 * time.Hour
)

// recorder fills a Distribution without allocating.
type recorder struct {
	exact     Distribution
	histogram *hdrhistogram.Histogram
}

func (r *recorder) record(d time.Duration, times int64) {
	if r.histogram == nil {
		r.histogram = hdrhistogram.New(1, int64(maxTime), histogramDigits)
	}
	d = min(max(d, 0), maxTime)
	_ = r.histogram.RecordValues(int64(d), times) // It fails only out of range.
	e := &r.exact
	if e.Count == 0 || d < e.Min {
		e.Min = d
	}
	e.Max = max(e.Max, d)
	e.Count += times
	e.Sum += float64(d) * float64(times)
	e.SumSquares += float64(d) * float64(d) * float64(times)
}

// take returns what was recorded and starts afresh.
func (r *recorder) take() Distribution {
	d := r.exact
	if d.Count == 0 {
		return d
	}
	for _, bar := range r.histogram.Distribution() {
		if bar.Count > 0 {
			d.Buckets = append(d.Buckets, [2]int64{(bar.From + bar.To) / 2, bar.Count})
		}
	}
	r.exact = Distribution{}
	r.histogram.Reset()
	return d
}
