//go:build linux

package main

import (
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"benchmatrix/internal/testbed"
)

// cpuRounds takes 0 for a failed round.
func cpuRounds(values ...float64) []figures {
	rounds := make([]figures, len(values))
	for i, value := range values {
		if value != 0 {
			rounds[i] = figures{cpuPerRequest: value}
		}
	}
	return rounds
}

func TestGoals(t *testing.T) {
	r := result{rounds: map[string][]figures{
		subject: cpuRounds(5, 0, 12, 9, 8), wrk: cpuRounds(4, 30, 40, 50, 60), ab: cpuRounds(10, 20, 20, 0, 10),
	}}
	for _, c := range []struct {
		goal goal
		want string
	}{
		{goal{against: []string{wrk, ab}, limit: 0.6}, "CPU ÷ ab's|met|≤ 0.6|0.6 (0.5 to 0.8)"},
		{goal{against: []string{wrk, ab}, limit: 0.55}, "CPU ÷ ab's|MISSED|≤ 0.55|0.6 (0.5 to 0.8)"},
		{goal{against: []string{ab}, limit: 0.6, strict: true}, "CPU ÷ ab's|MISSED|< 0.6|0.6 (0.5 to 0.8)"},
		{goal{against: []string{h2load, ab}, limit: 1}, "CPU ÷ ab's|met, without h2load|≤ 1|0.6 (0.5 to 0.8)"},
		{goal{against: []string{bombardier}, limit: 1}, "CPU ÷ bombardier's|not measured|≤ 1|"},
		{goal{limit: 8}, "CPU, µs|MISSED|≤ 8|8.5 (5 to 12)"},
	} {
		c.goal.metric = cpuPerRequest
		if got := strings.Join(goalRow(r, c.goal)[1:], "|"); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestLatencyThatReadsTooLowMissesToo(t *testing.T) {
	r := result{rounds: map[string][]figures{subject: {{p99Error: -3}}}}
	if got := r.verdict(goal{metric: p99Error, limit: 1}); got != "MISSED" {
		t.Errorf("got %q", got)
	}
}

func TestPercentile(t *testing.T) {
	var times []time.Duration
	for i := range time.Duration(200) {
		times = append(times, 200-i)
	}
	if p50, p99 := percentile(times, 50), percentile(times, 99); p50 != 100 || p99 != 198 {
		t.Errorf("got %d and %d", p50, p99)
	}
}

func TestTable(t *testing.T) {
	got := table([][]string{{"a", "µs"}, {"long", "1"}}, 1)
	if want := "| a    | µs |\n|------|---:|\n| long |  1 |\n\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestChoose(t *testing.T) {
	got, err := choose(scenarioNames(), "*-small, https")
	if want := []string{"keepalive-small", "close-small", "https"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := choose(scenarioNames(), "https,typo"); err == nil {
		t.Error("an unknown name was accepted")
	}
}

func TestWithoutPauses(t *testing.T) {
	got := withoutPauses([]byte("matrix \"a\" {\n  requests = 1\n  cooldown = \"1s\" # rest\n}\n"))
	if want := "matrix \"a\" {\n  cooldown = \"0s\"\n  requests = 1\n}\n"; string(got) != want {
		t.Errorf("got\n%s", got)
	}
}

func inTrial(t *testing.T, body func(*trial)) {
	t.Helper()
	if _, err := attempt(func(run *trial) figures { body(run); return nil }); err != nil {
		t.Fatal(err)
	}
}

func unpinnedRig(t *testing.T) *rig {
	t.Helper()
	testbed.Need(t, "taskset")
	var usable unix.CPUSet
	if err := unix.SchedGetaffinity(0, &usable); err != nil {
		t.Fatal(err)
	}
	r := &rig{ctx: t.Context(), options: options{seconds: 1}}
	for !usable.IsSet(r.clientCore) {
		r.clientCore++
	}
	return r
}

func TestDelayServerTellsTheTruth(t *testing.T) {
	inTrial(t, func(run *trial) {
		server := startDelayServer(run, replyDelay)
		started := time.Now()
		for range 3 {
			reply, err := http.Get(server.url)
			run.must(err)
			_, err = io.Copy(io.Discard, reply.Body)
			run.must(err)
			reply.Body.Close()
		}
		seen := time.Since(started)
		took, err := server.stop()
		run.must(err)
		if len(took) != 3 || slices.Min(took) < replyDelay || took[0]+took[1]+took[2] > seen {
			t.Errorf("the server took %v, and the client %s in all", took, seen)
		}
	})
}

func TestPeakMemoryIsTheChildsOwn(t *testing.T) {
	r := unpinnedRig(t)
	ballast := strings.Repeat("x", 64<<20)
	inTrial(t, func(run *trial) {
		if peak := r.execute(run, timedLimit, "sleep", "0.1").peakBytes; peak > 32<<20 {
			t.Errorf("sleep took %d bytes", peak)
		}
	})
	runtime.KeepAlive(ballast)
}

func TestClientThatHangsIsEnded(t *testing.T) {
	r := unpinnedRig(t)
	_, err := attempt(func(run *trial) figures { r.execute(run, 10*time.Millisecond, "sleep", "60"); return nil })
	if err == nil || !strings.Contains(err.Error(), "not finished") {
		t.Errorf("got %v", err)
	}
}

func TestPeersCountsAgreeWithNginx(t *testing.T) {
	const inFlight = 2
	for _, c := range clients {
		if !slices.Contains([]string{wrk, ab, h2load}, c.name) {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			c.path = testbed.Need(t, c.name)
			r := unpinnedRig(t)
			// The rate limit keeps the test from taking a core from its neighbours.
			nginx := testbed.StartNginx(t, testbed.NginxOptions{
				Files: replySizes, HTTP: "limit_req_zone $server_port zone=slow:1m rate=200r/s;", Server: "limit_req zone=slow burst=100;",
			})
			inTrial(t, func(run *trial) {
				_, told := r.drive(run, c, load{url: nginx.URL + "/small", connections: inFlight, keepalive: true})
				served := len(nginx.AccessLog(t, int(told.good)))
				if unseen := served - int(told.good); unseen < 0 || unseen > inFlight {
					t.Errorf("it counts %d, and nginx %d", told.good, served)
				}
			})
		})
	}
}
