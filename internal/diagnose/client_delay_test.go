package diagnose

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/internal/load"
	"benchmatrix/internal/observe"
)

func TestADelayedClient(t *testing.T) {
	const ms = time.Millisecond
	type edit = func(*Evidence)
	// Ten users on two cores for 2 s, of which the server takes 0.6 and the client 0.4.
	waits := func(e *Evidence) { e.Use.Waited = 2000 * ms }
	idle := func(e *Evidence) { e.Sample.BusySeconds = 10 }
	others := func(e *Evidence) { e.Use.Busy = 4000 * ms }
	unseen := func(e *Evidence) { e.Server = nil }
	quota := func(e *Evidence) { e.Use.Quota, e.Use.Throttled = 0.4, 900*ms }
	pause := func(d time.Duration) edit {
		return func(e *Evidence) { e.Use.Pauses, e.Use.Paused, e.Use.MaxPause = 1, d, d }
	}
	timeouts := func(n int64) edit {
		return func(e *Evidence) {
			e.Sample.Timeouts, e.Sample.Failures = n, []load.Failure{failed(n, load.FaultTimeout, "")}
		}
	}
	rate := func(lag time.Duration) edit {
		return func(e *Evidence) {
			e.Rate, e.Paced, e.Sample.Lag = 500, true, load.Distribution{Count: 1000, Min: lag, Max: lag}
		}
	}
	outOfFiles := func(e *Evidence) { e.Server.Log.OutOfFiles = true }
	for name, c := range map[string]struct {
		edits []edit
		// want has each cause with its number of timeouts.
		want string
	}{
		"starved":                        {[]edit{waits, idle, others}, "client_cpu:0"},
		"sharing cores with the server":  {[]edit{waits, idle}, ""},
		"waiting while the server works": {[]edit{waits, others}, ""},
		"idle without waiting":           {[]edit{idle, others}, ""},
		"a saturated server":             {[]edit{waits, idle, others, func(e *Evidence) { e.Server.CPUUsage.BusiestThread = 0.95 }}, "server_cpu:0"},
		"a server on other cores":        {[]edit{waits, idle, func(e *Evidence) { e.Server.Server.CPUs = "2-3" }}, "client_cpu:0"},
		"a server that cannot be seen":   {[]edit{waits, idle, others, unseen}, ""},
		"and has next to no requests":    {[]edit{waits, others, unseen, func(e *Evidence) { e.Sample.BusySeconds = 1 }}, "client_cpu:0"},
		"HTTP/3 that never sleeps":       {[]edit{others, func(e *Evidence) { e.H3, e.Use.Waited = true, 3000*ms }}, "client_cpu:0"},
		"users who think":                {[]edit{waits, idle, others, func(e *Evidence) { e.Paced, e.Think = true, 10*ms }}, ""},
		"a rate that was kept":           {[]edit{waits, idle, others, rate(ms)}, ""},
		"a rate that fell behind":        {[]edit{waits, others, rate(80 * ms), timeouts(300), func(e *Evidence) { e.Sample.Queued = 400 }}, "client_cpu:300"},

		"throttled": {[]edit{quota}, "client_cpu:0"},
		"one quota for both": {[]edit{quota, idle, func(e *Evidence) {
			e.Use.Quota, e.Server.Server.Cores, e.Server.Server.HasCPUQuota = 1, 1, true
		}}, ""},

		"paused":                       {[]edit{pause(1500 * ms), timeouts(10), outOfFiles}, "client_paused:10"},
		"more timeouts than it caused": {[]edit{pause(1500 * ms), timeouts(11), outOfFiles}, "client_paused:0 server_nofile:0"},
		"too briefly for a timeout":    {[]edit{pause(300 * ms), timeouts(10)}, "client_paused:0"},
		"briefly in a long soak":       {[]edit{pause(300 * ms), func(e *Evidence) { e.Use.Elapsed = time.Hour }}, ""},
		"a wait that looks like one":   {[]edit{waits, idle, others, pause(300 * ms)}, "client_cpu:0"},
	} {
		e := Evidence{
			Demand: Demand{Connections: 10, Local: true}, Users: 10, Timeout: time.Second, Sample: sample(1000, ""),
			Use:    host.ClientUse{Elapsed: 2 * time.Second, CPUUse: host.CPUUse{CPUShare: host.CPUShare{CPUs: []int{0, 1}}, Ran: 800 * ms, Busy: 2100 * ms}},
			Server: &observe.Observation{Server: observe.Server{CPUs: "0-1", Cores: 2}, CPUUsage: observe.CPUUsage{Known: true, Server: 0.6}},
		}
		e.Sample.BusySeconds = 19
		for _, edit := range c.edits {
			edit(&e)
		}
		var got []string
		for _, finding := range Explain(e) {
			if finding.Cause != "" {
				got = append(got, fmt.Sprintf("%s:%d", finding.Cause, finding.Timeouts))
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %q", name, Explain(e), c.want)
		}
	}
}
