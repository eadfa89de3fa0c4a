package load

import (
	"testing"
	"time"
)

func TestAPollIsDelayedOnlyWhereTheNextRequestWouldWaitAnyway(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		coalescer      coalescer
		users          int
		bytes          int64
		first, replies time.Duration
		unstamped      bool
		low, high      time.Duration
	}{
		"a server with a queue":       {coalescer: coalescer{allowed: true}, users: 100, first: ms / 10, replies: 5 * ms, low: 199 * time.Microsecond, high: ms / 5},
		"a long queue":                {coalescer: coalescer{allowed: true}, users: 100, first: ms, replies: time.Second, low: maxQueueDelay, high: maxQueueDelay},
		"a server that is only slow":  {coalescer: coalescer{allowed: true}, users: 1000, first: 20 * ms, replies: 21 * ms},
		"few users":                   {coalescer: coalescer{allowed: true}, users: 10, first: ms / 10, replies: 5 * ms},
		"a short queue":               {coalescer: coalescer{allowed: true}, users: 100, first: ms / 10, replies: ms},
		"no timestamps":               {coalescer: coalescer{allowed: true}, users: 100, first: ms / 10, replies: 5 * ms, unstamped: true},
		"a connect under way":         {coalescer: coalescer{allowed: true, settingUp: 1, dialled: 999 * ms}, users: 100, first: ms / 10, replies: 5 * ms},
		"a connect that is stuck":     {coalescer: coalescer{allowed: true, settingUp: 1}, users: 100, first: ms, replies: time.Second, low: maxQueueDelay, high: maxQueueDelay},
		"users who think":             {coalescer: coalescer{allowed: true, thinkDelay: 4 * ms}, users: 10, first: ms, replies: ms, low: 4 * ms, high: 4 * ms},
		"large bodies for such users": {coalescer: coalescer{allowed: true, thinkDelay: 4 * ms}, users: 10, bytes: 1e6, first: ms, replies: ms},
	} {
		d := c.coalescer
		d.minLatency = c.first
		for range 500 {
			d.replied(c.bytes, c.replies, !c.unstamped)
		}
		if period := d.period(c.users, time.Second); period < c.low || period > c.high {
			t.Errorf("%s: the period is %s, want %s to %s", name, period, c.low, c.high)
		}
	}
}
