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

func TestRatiosAreTakenWithinRoundsAgainstTheBestPeer(t *testing.T) {
	r := result{
		scenario: scenario{title: "small", compared: []ratio{{cpuPerRequest, []string{h2load, wrk, ab}}, {cpuPerRequest, []string{bombardier}}}},
		rounds: map[string][]figures{
			subject: cpuRounds(5, 0, 12, 9, 8), wrk: cpuRounds(4, 30, 40, 50, 60), ab: cpuRounds(10, 20, 20, 0, 10),
		},
	}
	const want = `| Scenario | Figure  | Peer | benchmatrix ÷ peer |
|----------|---------|------|-------------------:|
| small    | CPU, µs | ab   |   0.6 (0.5 to 0.8) |
`
	if got := render([]result{r}); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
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
	if want := []string{"keepalive-small", "close-small", "h2-small", "https"}; err != nil || !slices.Equal(got, want) {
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
	if _, err := runTrial(func(run *trial) figures { body(run); return nil }); err != nil {
		t.Fatal(err)
	}
}

func unpinnedHarness(t *testing.T) *harness {
	t.Helper()
	testbed.Need(t, "taskset")
	var usable unix.CPUSet
	if err := unix.SchedGetaffinity(0, &usable); err != nil {
		t.Fatal(err)
	}
	h := &harness{ctx: t.Context(), options: options{seconds: 1}}
	for !usable.IsSet(h.clientCore) {
		h.clientCore++
	}
	return h
}

func TestDelayServerTellsTheTruth(t *testing.T) {
	inTrial(t, func(run *trial) {
		server := startDelayServer(run, replyDelay)
		started := time.Now()
		for range 3 {
			reply, err := http.Get(server.url)
			testbed.Must(run, err)
			_, err = io.Copy(io.Discard, reply.Body)
			testbed.Must(run, err)
			reply.Body.Close()
		}
		seen := time.Since(started)
		took, err := server.stop()
		testbed.Must(run, err)
		if len(took) != 3 || slices.Min(took) < replyDelay || took[0]+took[1]+took[2] > seen {
			t.Errorf("the server took %v, and the client %s in all", took, seen)
		}
	})
}

func TestPeakMemoryIsTheChildsOwn(t *testing.T) {
	h := unpinnedHarness(t)
	ballast := strings.Repeat("x", 64<<20)
	inTrial(t, func(run *trial) {
		if peak := h.execute(run, gracePeriod, "sleep", "0.1").peakBytes; peak > 32<<20 {
			t.Errorf("sleep took %d bytes", peak)
		}
	})
	runtime.KeepAlive(ballast)
}

func TestClientThatHangsIsEnded(t *testing.T) {
	h := unpinnedHarness(t)
	_, err := runTrial(func(run *trial) figures { h.execute(run, 10*time.Millisecond, "sleep", "60"); return nil })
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
			h := unpinnedHarness(t)
			// The rate limit keeps the test from taking a core from its neighbours.
			nginx := testbed.StartNginx(t, testbed.NginxOptions{
				Files: replySizes, HTTP: "limit_req_zone $server_port zone=slow:1m rate=200r/s;", Server: "limit_req zone=slow burst=100;",
			})
			inTrial(t, func(run *trial) {
				_, reported := h.runClient(run, c, load{url: nginx.URL + "/small", connections: inFlight, keepalive: true})
				served := len(nginx.AccessLog(t, int(reported.good)))
				if unseen := served - int(reported.good); unseen < 0 || unseen > inFlight {
					t.Errorf("it counts %d, and nginx %d", reported.good, served)
				}
			})
		})
	}
}
