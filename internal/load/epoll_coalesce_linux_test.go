package load

import (
	"testing"
	"time"
)

func TestAPollIsDelayedOnlyWhileUsersThink(t *testing.T) {
	thinking, small := Job{Keepalive: true, Think: time.Second}, reply{stamped: true}
	with := func(target Target) Job { return Job{Keepalive: true, Think: time.Second, Target: target} }
	for name, c := range map[string]struct {
		job       Job
		reply     reply
		closed    bool
		settingUp int
		want      time.Duration
	}{
		"users who think":       {job: thinking, reply: small, want: time.Millisecond},
		"a server with a queue": {job: Job{Keepalive: true, Concurrency: 1000}, reply: reply{stamped: true, end: time.Second}},
		"new connections":       {job: Job{Think: time.Second}, reply: small},
		"a server that closes":  {job: thinking, reply: small, closed: true},
		"a connect under way":   {job: thinking, reply: small, settingUp: 1},
		"no timestamps":         {job: thinking},
		"large bodies":          {job: thinking, reply: reply{stamped: true, bytes: 1e6}},
		"uploads":               {job: with(Target{Body: make([]byte, 1e4)}), reply: small},
		"pages":                 {job: with(Target{Assets: []string{"/a"}}), reply: small},
	} {
		d := newCoalescer(&c.job)
		d.settingUp = c.settingUp
		d.replied(c.reply.stamped, c.reply.bytes, !c.closed)
		if period := d.period(); period != c.want {
			t.Errorf("%s: the period is %s, want %s", name, period, c.want)
		}
	}
}
