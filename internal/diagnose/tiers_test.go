package diagnose

import (
	"fmt"
	"strings"
	"testing"

	"benchmatrix/internal/host"
	"benchmatrix/internal/load"
	"benchmatrix/internal/observe"
)

// behind adds a backend behind the last tier: a php-fpm with 8 children that has all the connections, after the mutations.
func behind(mutations ...mutation) mutation {
	return func(e *Evidence) {
		tier := watched(append([]mutation{named("php-fpm8.2")}, mutations...)...).Server
		tier.Server.PID, tier.Server.CPUs, e.Server.Server.CPUs = 2, "0-1", "0-1"
		n := len(e.Server.Backends)
		e.Server.Backends = append(e.Server.Backends, observe.Backend{Observation: *tier, Depth: n + 1, Caller: n, Calls: 100})
	}
}

func TestExplainTiers(t *testing.T) {
	queue := each(func(_ int64, m *observe.Snapshot) { m.Queued = known(92) })
	nginx, failed := named("nginx"), failing(load.FaultStatus, 502)
	first := func(change func(*observe.Backend)) mutation {
		return func(e *Evidence) { change(&e.Server.Backends[0]) }
	}
	configured := func(n int64) mutation { return func(e *Evidence) { e.Server.Config.MaxChildren = known(n) } }
	using := func(server, machine float64) mutation {
		return working(observe.CPUUsage{Server: server, Machine: machine})
	}
	fast := func(e *Evidence) { e.Sample.OK = 30_000 }
	socket := first(func(b *observe.Backend) { b.SocketPath = "/php.sock" })
	refused := logged(observe.LogMatches{FullSocket: "/php.sock"})

	for name, c := range map[string]struct {
		mutations    []mutation
		causes, note string
	}{
		"healthy":            {[]mutation{nginx, behind()}, "", ""},
		"a log line alone":   {[]mutation{nginx, behind(logged(observe.LogMatches{MaxChildren: 8}))}, "", ""},
		"children":           {[]mutation{nginx, behind(queue)}, "server_workers:php-fpm", "(now 8)"},
		"not reloaded":       {[]mutation{nginx, behind(queue, configured(50))}, "server_workers:php-fpm", "reload php-fpm"},
		"still growing":      {[]mutation{nginx, behind(queue, configured(9), workers(func(i int64) int64 { return 2 + i/10 }))}, "", "of 9 is also below"},
		"Apache waits too":   {[]mutation{queue, behind(queue)}, "server_workers:php-fpm", "from apache"},
		"Apache alone waits": {[]mutation{queue, behind()}, "server_workers:apache", "MaxRequestWorkers"},
		"the third tier":     {[]mutation{nginx, behind(queue), behind(named("mysqld"), using(1.9, 2))}, "server_cpu:mysqld", "mysqld used 95%"},

		"a health check":     {[]mutation{nginx, behind(queue), first(func(b *observe.Backend) { b.Calls = 1 })}, "", ""},
		"and what it's near": {[]mutation{nginx, behind(nginx), behind(queue), first(func(b *observe.Backend) { b.Calls = 1 })}, "", ""},

		"short of CPU":         {[]mutation{nginx, behind(queue, using(1.6, 2))}, "server_cpu:php-fpm", "no time left"},
		"all tiers together":   {[]mutation{nginx, using(0.6, 2), behind(using(1.3, 2))}, "server_cpu:php-fpm", "php-fpm (65%) and the other tiers used 95%"},
		"no other process":     {[]mutation{nginx, working(observe.CPUUsage{Server: 0.4, Client: 0.4, Machine: 2}), behind(using(1.2, 2))}, "", "the server (80%) and the client (20%)"},
		"waiting for its core": {[]mutation{nginx, fast, using(0.2, 2), behind(queue, using(0.3, 2))}, "", ""},
		"waiting for nginx":    {[]mutation{nginx, working(observe.CPUUsage{Server: 1, BusiestThread: 1}), behind(queue)}, "server_cpu:nginx", "worker_processes"},

		"a backlog":          {[]mutation{nginx, failed, refused, behind(), socket}, "listen_overflow:php-fpm error_responses:", "listen.backlog"},
		"the other side's":   {[]mutation{nginx, refused, behind(), socket}, "", ""},
		"an unseen backlog":  {[]mutation{nginx, failed, refused}, "listen_overflow: error_responses:", "Only otherwise"},
		"a backend went off": {[]mutation{nginx, failed, behind(func(e *Evidence) { e.Server.After.Listener = &host.Listener{} })}, "server_down:php-fpm error_responses:", "stopped listening"},
	} {
		findings := Explain(watched(c.mutations...))
		var causes []string
		for _, finding := range findings {
			if finding.Cause != "" {
				causes = append(causes, string(finding.Cause)+":"+finding.Tier)
			}
		}
		if strings.Join(causes, " ") != c.causes || !strings.Contains(fmt.Sprint(findings), c.note) || c.note == "" && len(findings) > 0 {
			t.Errorf("%s: %v, want %q with %q", name, findings, c.causes, c.note)
		}
	}
}
