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
	// needs is a program without which the scenario is left out.
	needs string
	// long scenarios take minutes, and get fewer rounds.
	long    bool
	measure measurer
	metrics []metric
	// compared lists the figures that are also given as ratios.
	compared []ratio
}

type measurer func(*trial, *harness, client) figures

const (
	connections = 100
	fewRequests = 110_000
	replyDelay  = 20 * time.Millisecond
)

var replySizes = map[string]int64{"/small": 1500, "/medium": 140_000, "/large": 670_000}

func scenarios() []scenario {
	return slices.Concat([]scenario{
		cpuScenario("small", true),
		cpuScenario("medium", true),
		cpuScenario("large", true),
		cpuScenario("small", false),
		cpuScenario("medium", false),
		cpuScenario("large", false),
		{
			name: "https", title: "1.5 kB, HTTPS, keep-alive", clients: []string{subject, wrk, ab, h2load, bombardier}, measure: measureHTTPS,
			metrics:  []metric{cpuPerRequest},
			compared: []ratio{{cpuPerRequest, []string{wrk}}, {cpuPerRequest, []string{bombardier}}},
		},
		{
			name: "connections", title: "1.5 kB, 10,000 connections", measure: measureCost("small", 10_000, true),
			metrics:  []metric{cpuPerRequest, memory},
			compared: []ratio{{cpuPerRequest, []string{wrk}}, {memory, []string{wrk}}},
		},
		{
			name: "requests", title: "1,100,000 requests", clients: []string{subject}, measure: measureGrowth,
			metrics: []metric{memory, memoryGrowth},
		},
		{
			name: "matrix", title: "The 90-cell matrix", clients: []string{subject, ab}, long: true, measure: measureMatrix,
			metrics:  []metric{wallTime, failedCells},
			compared: []ratio{{wallTime, []string{ab}}},
		},
		{
			name: "latency", title: "20 ms delay, 1,000 connections", clients: []string{subject, wrk, ab, bombardier},
			measure: measureLatency, metrics: []metric{p50Error, p99Error, trueP99},
		},
		freshScenario(),
		loginScenario(),
		fastRateScenario(),
		slowRateScenario(),
		stackScenario(),
		thinkScenario(),
		soakScenario(),
		syscallScenario(true),
		syscallScenario(false),
		unchangedScenario(),
	}, protocolScenarios(), agreementScenarios())
}

func scenarioNames() (names []string) {
	for _, s := range scenarios() {
		names = append(names, s.name)
	}
	names = append(names, allKnownChanges)
	for _, k := range knownChanges {
		names = append(names, k.name)
	}
	return names
}

func mode(keepalive bool) (name, title string) {
	if keepalive {
		return "keepalive", "keep-alive"
	}
	return "close", "new connections"
}

func cpuScenario(reply string, keepalive bool) scenario {
	name, title := mode(keepalive)
	return scenario{
		name: name + "-" + reply, title: human.Bytes(replySizes["/"+reply]) + ", " + title,
		measure: measureCost(reply, connections, keepalive), metrics: []metric{cpuPerRequest},
		compared: []ratio{{cpuPerRequest, []string{wrk, ab}}, {cpuPerRequest, []string{h1load}}, {cpuPerRequest, []string{bombardier}}},
	}
}

// startNginx gives each run a port of its own, so that it does not inherit
// the TIME_WAIT sockets of the one before.
func startNginx(t *trial, secure bool) *testbed.Nginx {
	return testbed.StartNginx(t, testbed.NginxOptions{Files: replySizes, TLS: secure, NoH2: true, NoAccessLog: true})
}

// runClient makes a load with the client, which is called through wrap if there is one.
func (h *harness) runClient(t *trial, c client, l load, wrap ...string) (usage, report) {
	l.seconds = h.seconds
	timeout := time.Duration(l.seconds)*time.Second + gracePeriod
	if l.requests > 0 {
		timeout = requestsTimeout
	}
	if l.latency && c.name == h2load {
		l.log = filepath.Join(testbed.Dir(t), "latencies.tsv")
	}
	used := h.execute(t, timeout, slices.Concat(wrap, []string{c.path}, c.arguments(t, l))...)
	if l.log != "" {
		logged, err := os.ReadFile(l.log)
		testbed.Must(t, err)
		used.stdout += string(logged)
	}
	return used, c.read(t, used)
}

func (c client) read(t *trial, used usage) report {
	reported, err := c.parse(used.stdout)
	testbed.Must(t, err)
	testbed.Must(t, reported.check())
	return reported
}

func cost(used usage, reported report) figures {
	return figures{cpuPerRequest: used.cpu.Seconds() * 1e6 / float64(reported.good), memory: float64(used.peakBytes) / 1e6, requestRate: reported.rps}
}

func measureCost(reply string, connections int, keepalive bool) measurer {
	return func(t *trial, h *harness, c client) figures {
		return cost(h.runClient(t, c, load{url: startNginx(t, false).URL + "/" + reply, connections: connections, keepalive: keepalive}))
	}
}

func measureHTTPS(t *trial, h *harness, c client) figures {
	nginx := startNginx(t, true)
	return cost(h.runClient(t, c, load{url: nginx.TLSURL + "/small", caFile: nginx.Certificates.CAFile, connections: connections, keepalive: true}))
}

func measureGrowth(t *trial, h *harness, c client) figures {
	peak := func(requests int) float64 {
		l := load{url: startNginx(t, false).URL + "/small", connections: connections, keepalive: true, requests: requests}
		return cost(h.runClient(t, c, l))[memory]
	}
	few, many := peak(fewRequests), peak(10*fewRequests)
	return figures{memory: many, memoryGrowth: many / few}
}

func measureMatrix(t *trial, h *harness, c client) figures {
	url := startNginx(t, false).URL
	if c.name == subject {
		text, err := os.ReadFile(h.matrixFile)
		testbed.Must(t, err)
		used := h.execute(t, requestsTimeout, slices.Concat([]string{c.path}, runArguments(t, withoutPauses(text)), []string{"--base-url", url})...)
		c.read(t, used)
		return figures{wallTime: used.wall.Seconds(), failedCells: 0}
	}
	binary, err := filepath.Abs(h.binary)
	testbed.Must(t, err)
	cells, err := readCSV(h.execute(t, gracePeriod, binary, "plan", h.matrixFile, "--base-url", url, "--format", "csv").stdout)
	testbed.Must(t, err)
	total := figures{failedCells: 0}
	for _, cell := range cells {
		l := load{url: url + "/" + cell["target"], keepalive: cell["keepalive"] == "true"}
		l.requests, err = strconv.Atoi(cell["requests"])
		testbed.Must(t, err)
		l.connections, err = strconv.Atoi(cell["concurrency"])
		testbed.Must(t, err)
		// A shell loop goes on when ab gives up on a cell. That cell's time is left
		// out, which can only favour ab.
		took, err := runTrial(func(t *trial) figures {
			used, _ := h.runClient(t, c, l)
			return figures{wallTime: used.wall.Seconds()}
		})
		testbed.Must(t, h.ctx.Err())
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

func measureLatency(t *trial, h *harness, c client) figures {
	server := startDelayServer(t, replyDelay)
	_, reported := h.runClient(t, c, load{url: server.url + "/", connections: 1000, keepalive: true, latency: true})
	truth, err := server.stop()
	testbed.Must(t, err)
	if reported.p50 == 0 || int64(len(truth)) < reported.good {
		t.Fatalf("it reports a p50 of %s over %d replies, and the server sent %d", reported.p50, reported.good, len(truth))
	}
	milliseconds := func(d time.Duration) float64 { return d.Seconds() * 1000 }
	return figures{
		p50Error: milliseconds(reported.p50 - percentile(truth, 50)),
		p99Error: milliseconds(reported.p99 - percentile(truth, 99)),
		trueP99:  milliseconds(percentile(truth, 99)),
	}
}

func syscallScenario(keepalive bool) scenario {
	name, title := mode(keepalive)
	return scenario{
		name: "syscalls-" + name, title: fmt.Sprintf("1.5 kB, %s, under strace", title),
		needs: "strace", metrics: []metric{syscallsPerRequest},
		measure: func(t *trial, h *harness, c client) figures {
			nginx := startNginx(t, false)
			file := filepath.Join(nginx.Dir, "strace.txt")
			l := load{url: nginx.URL + "/small", connections: connections, keepalive: keepalive}
			_, reported := h.runClient(t, c, l, "strace", "-f", "-c", "-U", "calls,name", "-o", file)
			summary, err := os.ReadFile(file)
			testbed.Must(t, err)
			calls, err := parseStrace(string(summary))
			testbed.Must(t, err)
			return figures{syscallsPerRequest: float64(calls) / float64(reported.good)}
		},
	}
}
