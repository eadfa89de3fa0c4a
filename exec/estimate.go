package exec

import (
	"cmp"
	"math"
	"path/filepath"
	"strings"
	"time"

	"benchmatrix/internal/load"
	"benchmatrix/internal/store"
	"benchmatrix/matrix"
)

// timeEstimate is how long something may take. Only guessed depends on the server.
type timeEstimate struct {
	pause, fixed, guessed time.Duration
}

func (e timeEstimate) times(n int) timeEstimate {
	return timeEstimate{product(e.pause, n), product(e.fixed, n), product(e.guessed, n)}
}

// lastSpeeds has the seconds for each request in the plan's last run, by the keys of its cells.
type lastSpeeds map[string]float64

// readLastSpeeds returns none if that run went to other servers, or cannot be read.
func readLastSpeeds(plan *matrix.Plan, options Options) lastSpeeds {
	speeds := lastSpeeds{}
	last, err := store.Reader{NoDetails: true}.Read(filepath.Join(homeOf(plan, options), store.LatestLink))
	if err != nil || last.Run == nil || len(last.Run.Servers) == 0 || !measured(last.Run, plannedEndpoints(plan)) {
		return speeds
	}
	for _, row := range last.Rows {
		if row.Status == matrix.StatusOK && row.Sent.Value > 0 && row.ElapsedS.Known {
			speeds[row.Key()] = row.ElapsedS.Value / float64(row.Sent.Value)
		}
	}
	return speeds
}

// estimate returns the time of one measurement. Without the seconds for each request from an
// earlier run, it assumes static files from a modest server, and a gigabit link to one that is not local.
func estimate(c *matrix.Cell, job *load.Job, local bool, known float64) timeEstimate {
	const (
		requestSeconds, connectSeconds, handshakeSeconds = 30e-6, 50e-6, 1e-3
		localBytesPerSecond, remoteBytesPerSecond        = 2e9, 110e6
		autoWarmup                                       = 5 * time.Second
	)
	e := timeEstimate{pause: c.Cooldown, fixed: sum(c.Warmup, c.Ramp)}
	if c.AutoWarmup {
		e.fixed = sum(e.fixed, autoWarmup)
	}
	if c.AutoWarmup || c.Warmup > 0 {
		e.fixed = sum(e.fixed, c.Ramp)
	}
	requests := float64(job.Requests)
	if job.Target.Replay != nil {
		e.fixed = sum(e.fixed, replayTime(job))
		return e
	}
	e.fixed = sum(e.fixed, job.Duration)
	paced := requests * job.Think.Seconds() / float64(job.Users())
	if job.Rate > 0 {
		paced = requests / job.Rate
	}
	each, bandwidth := requestSeconds, remoteBytesPerSecond
	if local {
		bandwidth = localBytesPerSecond
	}
	if !c.ID.Keepalive {
		if each += connectSeconds; strings.HasPrefix(c.Target.URLs[0], "https:") {
			each += handshakeSeconds
		}
	}
	unpaced := requests * cmp.Or(known, each*float64(job.Target.Exchanges())+float64(c.Target.Size.Value)/bandwidth)
	bounded := func(seconds float64) time.Duration {
		return time.Duration(math.Min(seconds, c.Deadline.Seconds()) * float64(time.Second))
	}
	if paced > unpaced {
		e.fixed = sum(e.fixed, bounded(paced))
	} else {
		e.guessed = bounded(unpaced)
	}
	return e
}

// sum and product stop at the largest value: a plan can ask for centuries.
func sum[T time.Duration | int64](a, b T) T { return a + min(b, math.MaxInt64-max(a, 0)) }

func product[T time.Duration | int64](a T, n int) T {
	if n > 0 && a > math.MaxInt64/T(n) {
		return math.MaxInt64
	}
	return a * T(n)
}
