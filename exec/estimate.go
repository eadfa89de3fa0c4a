package exec

import (
	"math"
	"strings"
	"time"

	"benchmatrix/matrix"
)

// timeGuess is how long one step may take. Only guessed depends on the server.
type timeGuess struct {
	pause, fixed, guessed time.Duration
}

func (g timeGuess) times(n int) timeGuess {
	return timeGuess{product(g.pause, n), product(g.fixed, n), product(g.guessed, n)}
}

// guess assumes static files from a modest server, and a gigabit link to one that is not local.
func guess(c *matrix.Cell, local bool) timeGuess {
	const (
		requestSeconds, connectSeconds, handshakeSeconds = 30e-6, 50e-6, 1e-3
		localBytesPerSecond, remoteBytesPerSecond        = 2e9, 110e6
		autoWarmup                                       = 5 * time.Second
	)
	g := timeGuess{pause: c.Cooldown, fixed: sum(c.Warmup, c.ID.Duration)}
	if c.AutoWarmup {
		g.fixed = sum(g.fixed, autoWarmup)
	}
	requests := float64(c.ID.Requests)
	paced := requests * c.ID.Think.Seconds() / float64(c.ID.Concurrency)
	if c.ID.Rate > 0 {
		paced = requests / c.ID.Rate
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
	unpaced := requests * (each*float64(1+len(c.Target.Assets)) + float64(c.Target.Size.Value)/bandwidth)
	bounded := func(seconds float64) time.Duration {
		return time.Duration(math.Min(seconds, c.Deadline.Seconds()) * float64(time.Second))
	}
	if paced > unpaced {
		g.fixed = sum(g.fixed, bounded(paced))
	} else {
		g.guessed = bounded(unpaced)
	}
	return g
}
