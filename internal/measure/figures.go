package measure

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/human"
	"benchmatrix/internal/load"
	"benchmatrix/internal/tlsname"
	"benchmatrix/matrix"
)

// latencyDigits is as many as the histogram can stand behind, and one more.
const latencyDigits = 4

var uncounted matrix.Measured[int64]

// merge adds up the repeats of a cell. It leaves out their Requests, which would cost
// twenty times as much after each round, and which no column needs.
func merge(samples []*load.Sample) load.Sample {
	var sum load.Sample
	var cpuSeconds float64
	for _, sample := range samples {
		sum.Add(&sample.Tally)
		sum.Elapsed += sample.Elapsed
		cpuSeconds += sample.CPU * sample.Elapsed.Seconds()
	}
	if sum.Elapsed > 0 {
		sum.CPU = cpuSeconds / sum.Elapsed.Seconds()
	}
	return sum
}

// ofRepeats returns the figures of a cell. It sets no status.
func ofRepeats(samples []*load.Sample) matrix.Outcome {
	if len(samples) == 0 {
		return matrix.Outcome{}
	}
	sum := merge(samples)
	outcome := OfTally(&sum.Tally, sum.Elapsed)
	outcome.Repeats = matrix.Known(int64(len(samples)))
	if sum.Elapsed > 0 {
		outcome.ClientCPUPct = percent(sum.CPU)
	}
	if !slices.ContainsFunc(samples, func(s *load.Sample) bool { return s.Stop != load.StopSetup }) {
		outcome.Connections, outcome.Retries, outcome.Bytes = uncounted, uncounted, uncounted
	}
	outcome.TLS = handshakeOf(samples)
	for _, sample := range samples {
		repeat := OfTally(&sample.Tally, sample.Elapsed)
		outcome.RPSRuns = appendKnown(outcome.RPSRuns, repeat.RPS)
		outcome.P50MSRuns = appendKnown(outcome.P50MSRuns, repeat.P50MS)
		outcome.P99MSRuns = appendKnown(outcome.P99MSRuns, repeat.P99MS)
	}
	return outcome
}

// handshakeOf returns what the first repeat with a TLS handshake agreed on.
func handshakeOf(samples []*load.Sample) matrix.Handshake {
	for _, sample := range samples {
		if n := sample.TLS; n.Version != 0 {
			return matrix.Handshake{Version: tlsname.VersionName(n.Version), Cipher: tlsname.CipherName(n.Cipher), Group: tlsname.GroupName(n.Group)}
		}
	}
	return matrix.Handshake{}
}

// OfTally returns the figures of the requests that ended within a time.
func OfTally(t *load.Tally, elapsed time.Duration) matrix.Outcome {
	known := matrix.Known[int64]
	o := matrix.Outcome{
		Sent: known(t.Sent()), OK: known(t.OK), BadStatus: known(t.BadStatus), BadBody: known(t.BadBody),
		Timeouts: known(t.Timeouts), ConnErrors: known(t.ConnErrors),
		Connections: known(t.Connections), Retries: known(t.Retries), Bytes: known(t.Bytes),
	}
	if seconds := elapsed.Seconds(); seconds > 0 {
		o.ElapsedS = matrix.Known(seconds)
		o.RPS = matrix.Known(float64(t.OK) / seconds)
		o.MBPerS = matrix.Known(float64(t.Bytes) / seconds / 1e6)
		o.InFlight = matrix.Known(human.Round(t.BusySeconds/seconds, latencyDigits))
	}
	total, _, waiting := t.Latencies()
	if total.Count() > 0 {
		at := func(p float64) matrix.Measured[float64] { return milliseconds(total.Percentile(p)) }
		o.MeanMS, o.MinMS, o.MaxMS = milliseconds(total.Mean()), at(0), at(100)
		o.P50MS, o.P90MS, o.P95MS, o.P99MS, o.P999MS = at(50), at(90), at(95), at(99), at(99.9)
	}
	if total.Count() > 1 {
		o.SDMS = milliseconds(total.SD())
	}
	if t.Connect.Count > 0 {
		o.ConnectMS = milliseconds(t.Connect.Mean())
	}
	if waiting.Count() > 0 {
		o.WaitMS = milliseconds(waiting.Mean())
	}
	return o
}

// percent writes a share from 0 to 1 as a column holds it.
func percent(share float64) matrix.Measured[float64] { return matrix.Known(human.Round(100*share, 3)) }

// Detail returns what the rounds know beyond the columns.
func (r Rounds) Detail() *matrix.Detail {
	var sum load.Sample
	for _, sample := range samplesOf(r.InOrder()) {
		sum.Merge(sample)
		sum.Elapsed += sample.Elapsed
	}
	t := &sum.Tally
	total, processing, waiting := t.Latencies()
	d := &matrix.Detail{
		Connect: spread(t.Connect.Count, &t.Connect), Processing: spread(processing.Count(), &processing),
		Waiting: spread(waiting.Count(), &waiting), Total: spread(total.Count(), &total),
		Requests: requestOutcomes(&sum), Warnings: r.warnings(),
	}
	for p := 0; p <= 100 && total.Count() > 0; p++ {
		d.Percentiles = append(d.Percentiles, total.Percentile(float64(p)))
	}
	for _, code := range slices.Sorted(maps.Keys(t.Statuses)) {
		d.StatusCodes = append(d.StatusCodes, matrix.StatusCount{Code: code, Count: t.Statuses[code]})
	}
	for _, failure := range t.Failures {
		d.Errors = append(d.Errors, matrix.ErrorCount{What: diagnose.Reason(failure), Count: failure.Count})
	}
	for url, count := range t.FailedURLs {
		d.FailedURLs = append(d.FailedURLs, matrix.ErrorCount{What: url, Count: count})
	}
	slices.SortFunc(d.FailedURLs, func(a, b matrix.ErrorCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.What, b.What))
	})
	return d
}

// requestOutcomes keeps the engine's order, but has the other paths last.
func requestOutcomes(sum *load.Sample) []matrix.RequestOutcome {
	var named, others []matrix.RequestOutcome
	for i := range sum.Requests {
		r, elapsed := &sum.Requests[i], sum.Elapsed
		if r.Once {
			elapsed = 0
		}
		outcome := matrix.RequestOutcome{Name: r.Name, Once: r.Once, Outcome: OfTally(&r.Tally, elapsed)}
		// These are counted for the whole cell only.
		outcome.Connections, outcome.Retries, outcome.InFlight = uncounted, uncounted, matrix.Measured[float64]{}
		if r.Name == "" {
			others = append(others, outcome)
		} else {
			named = append(named, outcome)
		}
	}
	return append(named, others...)
}

// times is a load.Distribution or a load.Latency.
type times interface {
	Mean() time.Duration
	SD() time.Duration
	Percentile(float64) time.Duration
}

func spread(count int64, d times) matrix.Spread {
	return matrix.Spread{Count: count, Min: d.Percentile(0), Mean: d.Mean(), SD: d.SD(), Median: d.Percentile(50), Max: d.Percentile(100)}
}

func milliseconds(d time.Duration) matrix.Measured[float64] {
	return matrix.Known(human.Round(float64(d)/float64(time.Millisecond), latencyDigits))
}

func appendKnown(values []float64, value matrix.Measured[float64]) []float64 {
	if !value.Known {
		return values
	}
	return append(values, value.Value)
}
