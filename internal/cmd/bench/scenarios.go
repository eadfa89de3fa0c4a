//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"benchmatrix/internal/human"
	"benchmatrix/internal/testbed"
)

// scenario is one setting in which the clients are compared.
type scenario struct {
	name, title string
	// clients is nil for all of them.
	clients []string
	needs   string
	long    bool
	measure measurer
	metrics []metric
	goals   []goal
}

type measurer func(*trial, *rig, client) figures

const (
	connections = 100
	fewRequests = 110_000
	replyDelay  = 20 * time.Millisecond
)

var replySizes = map[string]int64{"/small": 1500, "/medium": 140_000, "/large": 670_000}

var belowBombardier = goal{metric: cpuPerRequest, against: []string{bombardier}, limit: 1, strict: true}

func scenarios() []scenario {
	return []scenario{
		cpuScenario("small", true, 1),
		cpuScenario("medium", true, 0.55),
		cpuScenario("large", true, 0.25),
		cpuScenario("small", false, 1),
		cpuScenario("medium", false, 0.75),
		cpuScenario("large", false, 0.40),
		{
			name: "https", title: "1.5 kB, HTTPS, keep-alive", measure: measureHTTPS,
			metrics: []metric{cpuPerRequest},
			goals:   []goal{{metric: cpuPerRequest, against: []string{wrk}, limit: 1.25}, belowBombardier},
		},
		{
			name: "connections", title: "1.5 kB, 10,000 connections", measure: measureCost("small", 10_000, true),
			metrics: []metric{cpuPerRequest, memory},
			goals: []goal{
				{metric: cpuPerRequest, against: []string{wrk}, limit: 0.75},
				{metric: memory, against: []string{wrk}, limit: 0.5},
			},
		},
		{
			name: "requests", title: "1,100,000 requests", clients: []string{subject}, measure: measureGrowth,
			metrics: []metric{memory, memoryGrowth},
			// Two equal runs differ by a few percent, too.
			goals: []goal{{metric: memoryGrowth, limit: 1.05}},
		},
		{
			name: "matrix", title: "The 90-cell matrix", clients: []string{subject, ab}, long: true, measure: measureMatrix,
			metrics: []metric{wallTime, failedCells},
			goals:   []goal{{metric: wallTime, against: []string{ab}, limit: 0.6}},
		},
		{
			name: "latency", title: "20 ms delay, 1,000 connections", clients: []string{subject, wrk, ab, bombardier},
			measure: measureLatency, metrics: []metric{p50Error, p99Error, trueP99},
			goals: []goal{{metric: p50Error, limit: 1}, {metric: p99Error, limit: 1}},
		},
		fastRateScenario(),
		slowRateScenario(),
		thinkScenario(),
		soakScenario(),
		syscallScenario(true),
		syscallScenario(false),
	}
}

func scenarioNames() (names []string) {
	for _, s := range scenarios() {
		names = append(names, s.name)
	}
	return names
}

func mode(keepalive bool) (name, title string) {
	if keepalive {
		return "keepalive", "keep-alive"
	}
	return "close", "new connections"
}

func cpuScenario(reply string, keepalive bool, limit float64) scenario {
	name, title := mode(keepalive)
	return scenario{
		name: name + "-" + reply, title: human.Bytes(replySizes["/"+reply]) + ", " + title,
		measure: measureCost(reply, connections, keepalive), metrics: []metric{cpuPerRequest},
		goals: []goal{{metric: cpuPerRequest, against: []string{wrk, ab}, limit: limit}, belowBombardier},
	}
}

// startNginx gives each run a port of its own, so that it does not inherit
// the TIME_WAIT sockets of the one before.
func startNginx(t *trial, secure bool) *testbed.Nginx {
	return testbed.StartNginx(t, testbed.NginxOptions{Files: replySizes, TLS: secure, NoH2: true, NoAccessLog: true})
}

// drive has the client, called through wrap if there is one, make the load.
func (r *rig) drive(t *trial, c client, l load, wrap ...string) (usage, report) {
	l.seconds = r.seconds
	limit := time.Duration(l.seconds)*time.Second + timedLimit
	if l.requests > 0 {
		limit = countedLimit
	}
	used := r.execute(t, limit, slices.Concat(wrap, []string{c.path}, c.arguments(t, l))...)
	return used, c.read(t, used)
}

func (c client) read(t *trial, used usage) report {
	told, err := c.parse(used.stdout)
	t.must(err)
	t.must(told.check())
	return told
}

func cost(used usage, told report) figures {
	return figures{cpuPerRequest: used.cpu.Seconds() * 1e6 / float64(told.good), memory: float64(used.peakBytes) / 1e6}
}

func measureCost(reply string, connections int, keepalive bool) measurer {
	return func(t *trial, r *rig, c client) figures {
		return cost(r.drive(t, c, load{url: startNginx(t, false).URL + "/" + reply, connections: connections, keepalive: keepalive}))
	}
}

func measureHTTPS(t *trial, r *rig, c client) figures {
	nginx := startNginx(t, true)
	return cost(r.drive(t, c, load{url: nginx.TLSURL + "/small", caFile: nginx.Certificates.CAFile, connections: connections, keepalive: true}))
}

func measureGrowth(t *trial, r *rig, c client) figures {
	peak := func(requests int) float64 {
		l := load{url: startNginx(t, false).URL + "/small", connections: connections, keepalive: true, requests: requests}
		return cost(r.drive(t, c, l))[memory]
	}
	few, many := peak(fewRequests), peak(10*fewRequests)
	return figures{memory: many, memoryGrowth: many / few}
}

func measureMatrix(t *trial, r *rig, c client) figures {
	url := startNginx(t, false).URL
	if c.name == subject {
		text, err := os.ReadFile(r.matrixFile)
		t.must(err)
		used := r.execute(t, countedLimit, slices.Concat([]string{c.path}, runArguments(t, withoutPauses(text)), []string{"--base-url", url})...)
		c.read(t, used)
		return figures{wallTime: used.wall.Seconds(), failedCells: 0}
	}
	binary, err := filepath.Abs(r.binary)
	t.must(err)
	cells, err := readCSV(r.execute(t, timedLimit, binary, "plan", r.matrixFile, "--base-url", url, "--format", "csv").stdout)
	t.must(err)
	total := figures{failedCells: 0}
	for _, cell := range cells {
		l := load{url: url + "/" + cell["target"], keepalive: cell["keepalive"] == "true"}
		l.requests, err = strconv.Atoi(cell["requests"])
		t.must(err)
		l.connections, err = strconv.Atoi(cell["concurrency"])
		t.must(err)
		// A shell loop goes on when ab gives up on a cell. That cell's time is left
		// out, which can only favour ab.
		took, err := attempt(func(t *trial) figures {
			used, _ := r.drive(t, c, l)
			return figures{wallTime: used.wall.Seconds()}
		})
		t.must(r.ctx.Err())
		if total[wallTime] += took[wallTime]; err != nil {
			total[failedCells]++
		}
	}
	return total
}

// withoutPauses sets every cooldown to zero. Subtracting them from the time
// would also hide whatever work is done during them.
func withoutPauses(matrixFile []byte) []byte {
	matrixFile = regexp.MustCompile(`(?m)^[ \t]*cooldown\s*=.*\n`).ReplaceAll(matrixFile, nil)
	return regexp.MustCompile(`(?m)^matrix .*\n`).ReplaceAll(matrixFile, []byte("${0}  cooldown = \"0s\"\n"))
}

func measureLatency(t *trial, r *rig, c client) figures {
	server := startDelayServer(t, replyDelay)
	_, told := r.drive(t, c, load{url: server.url + "/", connections: 1000, keepalive: true, latency: true})
	truth, err := server.stop()
	t.must(err)
	if told.p50 == 0 || int64(len(truth)) < told.good {
		t.Fatalf("it reports a p50 of %s over %d replies, and the server sent %d", told.p50, told.good, len(truth))
	}
	milliseconds := func(d time.Duration) float64 { return d.Seconds() * 1000 }
	return figures{
		p50Error: milliseconds(told.p50 - percentile(truth, 50)),
		p99Error: milliseconds(told.p99 - percentile(truth, 99)),
		trueP99:  milliseconds(percentile(truth, 99)),
	}
}

func syscallScenario(keepalive bool) scenario {
	name, title := mode(keepalive)
	return scenario{
		name: "syscalls-" + name, title: fmt.Sprintf("1.5 kB, %s, under strace", title),
		needs: "strace", metrics: []metric{syscallsPerRequest},
		measure: func(t *trial, r *rig, c client) figures {
			nginx := startNginx(t, false)
			file := filepath.Join(nginx.Dir, "strace.txt")
			l := load{url: nginx.URL + "/small", connections: connections, keepalive: keepalive}
			_, told := r.drive(t, c, l, "strace", "-f", "-c", "-U", "calls,name", "-o", file)
			summary, err := os.ReadFile(file)
			t.must(err)
			calls, err := parseStrace(string(summary))
			t.must(err)
			return figures{syscallsPerRequest: float64(calls) / float64(told.good)}
		},
	}
}
