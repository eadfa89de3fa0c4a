package diagnose

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/internal/load"
	"benchmatrix/internal/observe"
	"benchmatrix/matrix"
)

type mutation func(*Evidence)

// watched is 100 connections for three seconds, without keep-alive, against an idle Apache with 8 workers and no queue.
func watched(mutations ...mutation) Evidence {
	const length = 3 * time.Second
	e := Evidence{
		Demand: Demand{Connections: 100, Duration: length, Local: true}, Sample: sample(1000, ""),
		Server: &observe.Observation{
			Server: observe.Server{Software: "apache2", Cores: 2, OpenFiles: known(1024), Usage: observe.Usage{Threads: known(1)}},
			Before: machine(), After: machine(), Elapsed: length, PeakWorkerFiles: known(12), Log: observe.LogMatches{Read: true},
			CPUUsage: observe.CPUUsage{Known: true, Server: 0.1, BusiestThread: 0.02, Waiting: matrix.Known(0.0), Machine: 0.2},
		},
	}
	e.Sample.Elapsed = length
	for at := time.Duration(0); at <= length; at += length / 30 {
		e.Server.Snapshots = append(e.Server.Snapshots, observe.Snapshot{At: at, Queued: known(0), Usage: observe.Usage{Workers: known(8), Threads: known(8)}})
	}
	for _, mutate := range mutations {
		mutate(&e)
	}
	return e
}

// each changes every snapshot, given its number.
func each(change func(i int64, m *observe.Snapshot)) mutation {
	return func(e *Evidence) {
		for i := range e.Server.Snapshots {
			change(int64(i), &e.Server.Snapshots[i])
		}
	}
}

func workers(count func(i int64) int64) mutation {
	return each(func(i int64, m *observe.Snapshot) {
		m.Usage.Workers, m.Usage.Threads = known(count(i)), known(count(i))
	})
}

func named(name string) mutation { return func(e *Evidence) { e.Server.Server.Software = name } }

func working(cpu observe.CPUUsage) mutation {
	cpu.Known, cpu.Waiting.Known = true, true
	return func(e *Evidence) { e.Server.CPUUsage = cpu }
}

func logged(matches observe.LogMatches) mutation {
	matches.Read = true
	return func(e *Evidence) { e.Server.Log = matches }
}

func failing(fault load.Fault, status int) mutation {
	return func(e *Evidence) {
		elapsed := e.Sample.Elapsed
		e.Sample = sample(1000, "", failed(50, fault, "so"))
		e.Sample.Elapsed, e.Sample.Statuses = elapsed, map[int]int64{status: 50}
	}
}

func TestExplainServer(t *testing.T) {
	queue := each(func(_ int64, m *observe.Snapshot) { m.Queued = known(92) })
	draining := each(func(i int64, m *observe.Snapshot) { m.Queued = known(92 - 3*i) })
	threads := each(func(_ int64, m *observe.Snapshot) { m.Usage.Workers = known(1) })
	unseen := each(func(_ int64, m *observe.Snapshot) { m.Usage = observe.Usage{} })
	keepalive := func(e *Evidence) { e.Keepalive, e.Sample.Connections = true, 100 }
	short := func(e *Evidence) { e.Server.Elapsed = 900 * time.Millisecond }
	files := func(n int64) mutation { return func(e *Evidence) { e.Server.PeakWorkerFiles = known(n) } }
	userTasks := func(e *Evidence) { e.Server.Server.UserTasks = quota(9, 9) }
	status := func(s observe.Status) mutation { return func(e *Evidence) { e.Server.Status = s } }
	overflow := func(e *Evidence) {
		e.Server.After.Listener.Drops, e.Server.After.Counters.ListenOverflows = known(45), known(109)
	}
	pressure := func(e *Evidence) { e.Server.After.Counters.MemoryPressures = known(4) }
	far := func(e *Evidence) { e.Local, e.Remote = false, "web1" }
	starved := working(observe.CPUUsage{Server: 0.3, Waiting: matrix.Known(5.0), Machine: 2})

	for name, c := range map[string]struct {
		mutations    []mutation
		causes, note string
	}{
		"healthy":       {nil, "", ""},
		"AH00161 alone": {[]mutation{logged(observe.LogMatches{PoolFull: true})}, "", ""},

		"workers":              {[]mutation{queue}, "server_workers", "92 of 100 connections waited"},
		"pinned and starved":   {[]mutation{queue, keepalive, starved}, "server_workers", "KeepAlive"},
		"starved":              {[]mutation{queue, starved}, "", "other processes took 85%"},
		"a starved client":     {[]mutation{queue, working(observe.CPUUsage{Server: 0.6, Client: 0.3, Waiting: matrix.Known(1.0), Machine: 2})}, "", "other processes"},
		"idle among busy ones": {[]mutation{queue, working(observe.CPUUsage{Server: 0.08, Client: 0.1, Waiting: matrix.Known(0.8), Machine: 2})}, "server_workers", "CPU at 4%"},
		"enough workers":       {[]mutation{queue, workers(func(int64) int64 { return 100 })}, "", ""},
		"a queue that drains":  {[]mutation{draining, keepalive, threads, named("caddy")}, "", ""},
		"another server":       {[]mutation{queue, named("gunicorn")}, "server_workers", "Raise its number of workers"},
		"threads on a core":    {[]mutation{queue, threads, named("caddy"), working(observe.CPUUsage{Server: 0.9, BusiestThread: 0.3})}, "", ""},
		"a slow nginx":         {[]mutation{queue, named("nginx")}, "", ""},
		"unseen processes":     {[]mutation{queue, unseen}, "", "could not be read"},
		"too short":            {[]mutation{queue, short}, "", "too short a time"},
		"short, slots known":   {[]mutation{queue, short, status(observe.Status{Slots: known(8)})}, "server_workers", "8 workers"},
		"growing":              {[]mutation{queue, workers(func(i int64) int64 { return 5 + i/10 })}, "", "grew from 5 to 8 workers"},
		"grown to its limit":   {[]mutation{queue, workers(func(i int64) int64 { return min(8, 5+i) })}, "server_workers", "8 workers"},
		"hung":                 {[]mutation{queue, func(e *Evidence) { e.Sample.OK = 0 }}, "", "none got a good reply"},

		"process limit":          {[]mutation{queue, userTasks}, "server_nproc", "the limit is 9"},
		"harmless process limit": {[]mutation{userTasks}, "", ""},
		"TasksMax":               {[]mutation{queue, func(e *Evidence) { e.Server.Server.GroupTasks = quota(9, 9) }}, "server_nproc", "TasksMax="},
		"fork failed":            {[]mutation{queue, logged(observe.LogMatches{CannotFork: true})}, "server_nproc", "its log says"},

		"files":               {[]mutation{files(1024), failing(load.FaultStatus, 500)}, "server_nofile error_responses", "APACHE_ULIMIT_MAX_FILES"},
		"files before queue":  {[]mutation{files(1024), queue}, "server_nofile", "held 1,024"},
		"full of files, 404s": {[]mutation{files(1024), failing(load.FaultStatus, 404)}, "error_responses", "50 so"},
		"close, a silent log": {[]mutation{files(1023), failing(load.FaultStatus, 500)}, "error_responses", "50 so"},
		"file table":          {[]mutation{logged(observe.LogMatches{FileTableFull: true}), failing(load.FaultClosed, 200)}, "file_table", "fs.file-max"},

		"nginx dropped":    {[]mutation{named("nginx"), status(observe.Status{Dropped: known(7)}), failing(load.FaultClosed, 200)}, "server_workers", "accepted 7 connections"},
		"nginx only shut":  {[]mutation{named("nginx"), failing(load.FaultClosed, 200)}, "", ""},
		"status timed out": {[]mutation{status(observe.Status{Slots: known(8), Polls: 3, TimedOut: 3})}, "", ""},

		"others' overflows":     {[]mutation{overflow}, "", ""},
		"far socket memory":     {[]mutation{far, pressure}, "socket_memory", "on web1, the kernel"},
		"others' socket memory": {[]mutation{far, pressure, func(e *Evidence) { e.BodyBytes = 1000 }}, "", ""},

		"all cores":    {[]mutation{working(observe.CPUUsage{Server: 1.9})}, "server_cpu", "95% of its 2 cores"},
		"one worker":   {[]mutation{named("nginx"), working(observe.CPUUsage{Server: 0.98, BusiestThread: 0.98})}, "server_cpu", "Raise worker_processes"},
		"a quota":      {[]mutation{working(observe.CPUUsage{Server: 1.9}), func(e *Evidence) { e.Server.Server.HasCPUQuota = true }}, "server_cpu", "CPUQuota="},
		"shared cores": {[]mutation{working(observe.CPUUsage{Server: 1.2, Client: 0.7, Machine: 2})}, "", "the server (60%) and the client (35%)"},
	} {
		findings := Explain(watched(c.mutations...))
		var causes []string
		for _, finding := range findings {
			causes = append(causes, string(finding.Cause))
		}
		if strings.TrimSpace(strings.Join(causes, " ")) != c.causes || !strings.Contains(fmt.Sprint(findings), c.note) || c.note == "" && len(findings) > 0 {
			t.Errorf("%s: %v, want %q with %q", name, findings, c.causes, c.note)
		}
	}
}

func TestARateThatWasNotKept(t *testing.T) {
	always := func(d time.Duration) load.Distribution { return load.Distribution{Count: 1000, Min: d, Max: d} }
	for want, change := range map[string]func(*load.Sample){
		"[]":                               func(s *load.Sample) { s.Lag, s.Queued = always(time.Millisecond), 20 },
		"[{ lag the client could not keep": func(s *load.Sample) { s.Lag = always(80 * time.Millisecond) },
		"[{client_cpu  the client used 97% of its CPU, so it started": func(s *load.Sample) { s.Lag, s.CPU = always(80*time.Millisecond), 0.97 },
		"[{ capped_rate the rate reached 500 of 900 a second":         func(s *load.Sample) { s.Queued = 990 },
	} {
		e := Evidence{Demand: Demand{Connections: 10, Rate: 900}, Sample: sample(1000, ""), Paced: true}
		change(e.Sample)
		if got := fmt.Sprint(Explain(e)); !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestServerRisks(t *testing.T) {
	cells := []Demand{{Connections: 10}, {Connections: 600}, {Connections: 3000}}
	two := observe.Usage{Workers: known(2), MaxWorkerFiles: known(10)}
	for want, server := range map[string]observe.Server{
		"[]": {Software: "apache2", Usage: two, OpenFiles: known(64), UserTasks: host.Quota{Max: known(host.Unlimited)}},
		"[1 cell, with up to 3,000 connections, may run the server out of open files": {Software: "nginx", Usage: two, OpenFiles: known(1024)},
		"[1 cell, with up to 3,000 connections, may need more workers":                {Software: "httpd", UserTasks: quota(1024, 0)},
		"[2 cells, with up to 3,000 connections, may overflow":                        {Listener: machine().Listener},
	} {
		if got := ServerRisks(cells, server); !strings.HasPrefix(fmt.Sprint(got), want) || len(got) > 1 {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}
