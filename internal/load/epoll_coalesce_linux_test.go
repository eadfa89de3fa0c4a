package load

import (
	"testing"
	"time"
)

func TestALoopDozesOnlyWhereTheNextRequestWouldWaitAnyway(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		dozer           dozer
		users           int
		bytes           int64
		first, replies  time.Duration
		unstamped       bool
		least, greatest time.Duration
	}{
		"a server with a queue":       {dozer: dozer{allowed: true}, users: 100, first: ms / 10, replies: 5 * ms, least: 199 * time.Microsecond, greatest: ms / 5},
		"a long queue":                {dozer: dozer{allowed: true}, users: 100, first: ms, replies: time.Second, least: longestQueueDoze, greatest: longestQueueDoze},
		"a server that is only slow":  {dozer: dozer{allowed: true}, users: 1000, first: 20 * ms, replies: 21 * ms},
		"few users":                   {dozer: dozer{allowed: true}, users: 10, first: ms / 10, replies: 5 * ms},
		"a short queue":               {dozer: dozer{allowed: true}, users: 100, first: ms / 10, replies: ms},
		"no timestamps":               {dozer: dozer{allowed: true}, users: 100, first: ms / 10, replies: 5 * ms, unstamped: true},
		"a connect under way":         {dozer: dozer{allowed: true, settingUp: 1, dialled: 999 * ms}, users: 100, first: ms / 10, replies: 5 * ms},
		"a connect that is stuck":     {dozer: dozer{allowed: true, settingUp: 1}, users: 100, first: ms, replies: time.Second, least: longestQueueDoze, greatest: longestQueueDoze},
		"users who think":             {dozer: dozer{allowed: true, thinking: 4 * ms}, users: 10, first: ms, replies: ms, least: 4 * ms, greatest: 4 * ms},
		"large bodies for such users": {dozer: dozer{allowed: true, thinking: 4 * ms}, users: 10, bytes: 1e6, first: ms, replies: ms},
	} {
		d := c.dozer
		d.quickest = c.first
		for range 500 {
			d.replied(c.bytes, c.replies, !c.unstamped)
		}
		if period := d.period(c.users, time.Second); period < c.least || period > c.greatest {
			t.Errorf("%s: the period is %s, want %s to %s", name, period, c.least, c.greatest)
		}
	}
}
