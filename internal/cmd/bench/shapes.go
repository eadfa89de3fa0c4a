//go:build linux

package main

import (
	"fmt"
	"strconv"
	"time"

	"benchmatrix/internal/testbed"
)

// cellRun is the cost and the result of one cell of benchmatrix.
type cellRun struct {
	usage
	report
	rps float64
}

// runCell runs one cell against nginx. settings are further lines of its matrix.
func (h *harness) runCell(t *trial, c client, seconds int, settings string) cellRun {
	return h.runCellAt(t, c, startNginx(t, false).URL+"/small", seconds, settings)
}

func (h *harness) runCellAt(t *trial, c client, url string, seconds int, settings string) cellRun {
	text := fmt.Appendf(nil, `
target "small" { url = %q }
matrix "bench" {
  duration = "%ds"
  %s
}
`, url, seconds, settings)
	used := h.execute(t, time.Duration(seconds)*time.Second+gracePeriod, append([]string{c.path}, runArguments(t, text)...)...)
	reported := c.read(t, used)
	rows, err := readCSV(used.stdout)
	testbed.Must(t, err)
	rps, err := strconv.ParseFloat(rows[0]["rps"], 64)
	testbed.Must(t, err)
	return cellRun{used, reported, rps}
}

func (u usage) percentOfCore() float64 { return 100 * u.cpu.Seconds() / u.wall.Seconds() }

func atRate(rate int) string { return fmt.Sprintf("concurrency = %d\nrate = %d\n", connections, rate) }

func fastRateScenario() scenario {
	const rate = 20_000
	return scenario{
		name: "rate-fast", title: "20,000 per second", clients: []string{subject},
		metrics: []metric{rateError, scheduledP99, coreShare},
		measure: func(t *trial, h *harness, c client) figures {
			s := h.runCell(t, c, h.seconds, atRate(rate))
			return figures{rateError: 100 * (s.rps/rate - 1), scheduledP99: s.p99.Seconds() * 1000, coreShare: s.percentOfCore()}
		},
	}
}

// The two scenarios of a client that mostly waits run longer, or the process's
// start would be most of what they measure.
const idleFactor = 4

func slowRateScenario() scenario {
	return scenario{
		name: "rate-slow", title: "10 per second", clients: []string{subject},
		metrics: []metric{coreShare},
		measure: func(t *trial, h *harness, c client) figures {
			return figures{coreShare: h.runCell(t, c, idleFactor*h.seconds, atRate(10)).percentOfCore()}
		},
	}
}

// stackScenario sends so few requests that its CPU time is nearly all that of watching three tiers.
func stackScenario() scenario {
	return scenario{
		name: "stack", title: "haproxy, nginx and 80 children of php-fpm, 10 per second", clients: []string{subject}, needs: "haproxy",
		metrics: []metric{coreShare},
		measure: func(t *trial, h *harness, c client) figures {
			fpm := testbed.StartPHPFPM(t, testbed.PHPFPMOptions{Children: 80})
			nginx := testbed.StartNginx(t, testbed.NginxOptions{Server: fpm.NginxLocations(), NoAccessLog: true})
			url := testbed.StartHAProxy(t, testbed.HAProxyOptions{Upstream: nginx.Address}).URL + "/index.php?sleep=500"
			return figures{coreShare: h.runCellAt(t, c, url, idleFactor*h.seconds, atRate(10)).percentOfCore()}
		},
	}
}

func thinkScenario() scenario {
	return scenario{
		name: "think", title: "10,000 users who think for 4 s", clients: []string{subject},
		metrics: []metric{coreShare, memory},
		measure: func(t *trial, h *harness, c client) figures {
			s := h.runCell(t, c, idleFactor*h.seconds, "concurrency = 10000\nthink = \"4s\"")
			return figures{coreShare: s.percentOfCore(), memory: float64(s.peakBytes) / 1e6}
		},
	}
}

// soakScenario has, at the default length, about as many windows as six hours in minutes.
func soakScenario() scenario {
	return scenario{
		name: "soak", title: "A soak, ten times as long", clients: []string{subject},
		metrics: []metric{memory, memoryGrowth},
		measure: func(t *trial, h *harness, c client) figures {
			peak := func(seconds int) float64 {
				return float64(h.runCell(t, c, seconds, atRate(5000)+`interval = "100ms"`).peakBytes) / 1e6
			}
			short, long := peak(h.seconds), peak(10*h.seconds)
			return figures{memory: long, memoryGrowth: long / short}
		},
	}
}
