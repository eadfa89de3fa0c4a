package measure

import (
	"slices"
	"testing"
	"time"

	"benchmatrix/internal/load"
	"benchmatrix/matrix"
)

// uniform is a repeat in which every reply has 1,000 bytes and takes the same time.
func uniform(replies int64, latency, elapsed time.Duration, cpu float64) *load.Sample {
	n, ns := float64(replies), float64(latency)
	total := load.Distribution{Count: replies, Min: latency, Max: latency, Sum: n * ns, SumSquares: n * ns * ns, Buckets: [][2]int64{{int64(latency), replies}}}
	return &load.Sample{Tally: load.Tally{OK: replies, Bytes: 1000 * replies, BusySeconds: n * latency.Seconds(), Total: total}, Elapsed: elapsed, CPU: cpu}
}

func TestRepeatsArePooledAndNotAveraged(t *testing.T) {
	o := ofRepeats([]*load.Sample{uniform(900, time.Millisecond, time.Second, 0.8), uniform(100, 31*time.Millisecond, 3*time.Second, 0.4)})
	for name, c := range map[string]struct {
		got  matrix.Measured[float64]
		want float64
	}{
		"elapsed_s": {o.ElapsedS, 4}, "rps": {o.RPS, 250}, "mb_per_s": {o.MBPerS, 0.25}, "in_flight": {o.InFlight, 1},
		"mean_ms": {o.MeanMS, 4}, "p90_ms": {o.P90MS, 1}, "p95_ms": {o.P95MS, 31}, "client_cpu_pct": {o.ClientCPUPct, 50},
	} {
		if c.got != matrix.Known(c.want) {
			t.Errorf("%s is %v, want %v", name, c.got, c.want)
		}
	}
	if !slices.Equal(o.RPSRuns, []float64{900, 100.0 / 3}) || !slices.Equal(o.P50MSRuns, []float64{1, 31}) {
		t.Errorf("the repeats have rps %v and p50 %v", o.RPSRuns, o.P50MSRuns)
	}
}

func TestWhatWasNotMeasuredIsNotZero(t *testing.T) {
	if o := ofRepeats(nil); o.Sent.Known || o.RPS.Known || o.Repeats.Known {
		t.Errorf("no repeats gave %+v", o)
	}
	o := ofRepeats([]*load.Sample{{Tally: load.Tally{BadStatus: 5}, Elapsed: time.Second}})
	if o.RPS != matrix.Known(0.0) || o.P50MS.Known || o.ConnectMS.Known || o.WaitMS.Known || o.P99MSRuns != nil {
		t.Errorf("error pages gave %+v", o)
	}
	if o := ofRepeats([]*load.Sample{uniform(1, time.Millisecond, time.Second, 0)}); o.SDMS.Known {
		t.Errorf("one reply has the deviation %v", o.SDMS.Value)
	}
}
