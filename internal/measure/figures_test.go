package measure

import (
	"slices"
	"strings"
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

func TestAnErrorImprovesNoLatency(t *testing.T) {
	const ms = time.Millisecond
	failing := func(n int64, latency time.Duration) *load.Sample {
		times := uniform(n, latency, 0, 0).Total
		return &load.Sample{Tally: load.Tally{BadStatus: n, Other: load.OtherTimes{Total: times}}, Elapsed: time.Second}
	}
	timeouts := failing(5, 2000*ms)
	timeouts.Timeouts, timeouts.BadStatus = 5, 0
	good := uniform(90, 10*ms, time.Second, 0)
	for name, c := range map[string]struct {
		repeats []*load.Sample
		// want is the minimum, the median, the mean, p95 and the maximum, or zeros for none.
		want [5]float64
	}{
		"slow errors":   {[]*load.Sample{good, failing(10, 2000*ms)}, [5]float64{10, 10, 209, 2000, 2000}},
		"quick errors":  {[]*load.Sample{failing(9000, ms), good}, [5]float64{10, 10, 10, 10, 10}},
		"only errors":   {[]*load.Sample{failing(10, ms), timeouts}, [5]float64{}},
		"only timeouts": {[]*load.Sample{timeouts}, [5]float64{2000, 2000, 2000, 2000, 2000}},
	} {
		o := ofRepeats(c.repeats)
		if got := [5]float64{o.MinMS.Value, o.P50MS.Value, o.MeanMS.Value, o.P95MS.Value, o.MaxMS.Value}; got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestTheNoteSaysThatUploadsWereNotSent(t *testing.T) {
	sample := uniform(8, time.Millisecond, time.Second, 0)
	sample.EarlyReplies = 3
	row := Row(&matrix.Cell{}, Rounds{1: {Sample: sample}, 2: {Sample: sample}})
	if want := "answered 6 of 16 requests before the body was sent"; !strings.Contains(row.Note, want) {
		t.Errorf("the note %q lacks %q", row.Note, want)
	}
}
