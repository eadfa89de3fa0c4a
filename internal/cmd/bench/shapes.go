//go:build linux

package main

import (
	"fmt"
	"strconv"
	"time"
)

// shaped is what one cell of benchmatrix took and found.
type shaped struct {
	usage
	report
	rps float64
}

// driveShape runs one cell against nginx. settings are further lines of its matrix.
func (r *rig) driveShape(t *trial, c client, seconds int, settings string) shaped {
	text := fmt.Appendf(nil, `
target "small" { url = %q }
matrix "bench" {
  duration = "%ds"
  %s
}
`, startNginx(t, false).URL+"/small", seconds, settings)
	used := r.execute(t, time.Duration(seconds)*time.Second+timedLimit, append([]string{c.path}, runArguments(t, text)...)...)
	told := c.read(t, used)
	rows, err := readCSV(used.stdout)
	t.must(err)
	rps, err := strconv.ParseFloat(rows[0]["rps"], 64)
	t.must(err)
	return shaped{used, told, rps}
}

func (u usage) percentOfCore() float64 { return 100 * u.cpu.Seconds() / u.wall.Seconds() }

func atRate(rate int) string { return fmt.Sprintf("concurrency = %d\nrate = %d\n", connections, rate) }

func fastRateScenario() scenario {
	const rate = 20_000
	return scenario{
		name: "rate-fast", title: "20,000 per second", clients: []string{subject},
		metrics: []metric{rateError, scheduledP99, coreShare}, goals: []goal{{metric: rateError, limit: 1}},
		measure: func(t *trial, r *rig, c client) figures {
			s := r.driveShape(t, c, r.seconds, atRate(rate))
			return figures{rateError: 100 * (s.rps/rate - 1), scheduledP99: s.p99.Seconds() * 1000, coreShare: s.percentOfCore()}
		},
	}
}

// The two scenarios of a client that mostly waits run longer, or the process's
// start would be most of what they measure.
const idleStretch = 4

func slowRateScenario() scenario {
	return scenario{
		name: "rate-slow", title: "10 per second", clients: []string{subject},
		metrics: []metric{coreShare}, goals: []goal{{metric: coreShare, limit: 2}},
		measure: func(t *trial, r *rig, c client) figures {
			return figures{coreShare: r.driveShape(t, c, idleStretch*r.seconds, atRate(10)).percentOfCore()}
		},
	}
}

func thinkScenario() scenario {
	return scenario{
		name: "think", title: "10,000 users who think for 4 s", clients: []string{subject},
		metrics: []metric{coreShare, memory}, goals: []goal{{metric: coreShare, limit: 10, strict: true}},
		measure: func(t *trial, r *rig, c client) figures {
			s := r.driveShape(t, c, idleStretch*r.seconds, "concurrency = 10000\nthink = \"4s\"")
			return figures{coreShare: s.percentOfCore(), memory: float64(s.peakBytes) / 1e6}
		},
	}
}

// soakScenario has, at the default length, about as many windows as six hours in minutes.
func soakScenario() scenario {
	return scenario{
		name: "soak", title: "A soak, ten times as long", clients: []string{subject},
		metrics: []metric{memory, memoryGrowth}, goals: []goal{{metric: memoryGrowth, limit: 1.1}},
		measure: func(t *trial, r *rig, c client) figures {
			peak := func(seconds int) float64 {
				return float64(r.driveShape(t, c, seconds, atRate(5000)+`interval = "100ms"`).peakBytes) / 1e6
			}
			short, long := peak(r.seconds), peak(10*r.seconds)
			return figures{memory: long, memoryGrowth: long / short}
		},
	}
}
