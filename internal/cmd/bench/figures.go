//go:build linux

package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"benchmatrix/internal/human"
)

// metric is a figure's name in the tables, with its unit.
type metric string

const (
	cpuPerRequest      metric = "CPU, µs"
	cpuOverPlain       metric = "CPU ÷ that of a plain request"
	memory             metric = "peak memory, MB"
	memoryGrowth       metric = "peak memory ÷ that at a tenth"
	requestRate        metric = "requests a second"
	medianLatency      metric = "p50, ms"
	cpuOverHTTP2       metric = "CPU ÷ that over HTTP/2"
	wallTime           metric = "time without pauses, s"
	failedCells        metric = "cells given up"
	p50Error           metric = "p50 − truth, ms"
	p99Error           metric = "p99 − truth, ms"
	trueP99            metric = "true p99, ms"
	rateError          metric = "rate − schedule, %"
	scheduledP99       metric = "p99 from the schedule, ms"
	coreShare          metric = "CPU, % of a core"
	falseAlarms        metric = "pairs that diff calls worse"
	saturatedCells     metric = "cells with a saturated client"
	syscallsPerRequest metric = "system calls per request"
)

// figures come from one client's run. They are nil if it failed.
type figures map[metric]float64

func (f figures) text(metrics []metric) string {
	var parts []string
	for _, m := range metrics {
		parts = append(parts, fmt.Sprintf("%s: %s", m, human.Number(f[m])))
	}
	return strings.Join(parts, "; ")
}

// result is a scenario, measured.
type result struct {
	scenario
	// rounds has each client's figures, in the order of the rounds.
	rounds        map[string][]figures
	notes         []string
	subjectFailed bool
}

func (r result) values(client string, m metric) (values []float64) {
	for _, round := range r.rounds[client] {
		if round != nil {
			values = append(values, round[m])
		}
	}
	return values
}

// ratio compares benchmatrix's figure with that of the best of some peers.
type ratio struct {
	metric metric
	peers  []string
}

// ratios returns the ratio in each round, and the peer with the lowest median.
// Each is taken within a round, as the machine's speed drifts between rounds.
func (r result) ratios(of ratio) (values []float64, peer string) {
	best := math.Inf(1)
	for _, name := range of.peers {
		if theirs := r.values(name, of.metric); len(theirs) > 0 && median(theirs) < best {
			best, peer = median(theirs), name
		}
	}
	theirs := r.rounds[peer]
	for i, ours := range r.rounds[subject] {
		if ours != nil && i < len(theirs) && theirs[i] != nil {
			values = append(values, ours[of.metric]/theirs[i][of.metric])
		}
	}
	return values, peer
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// percentile sorts times, and returns the one of nearest rank.
func percentile(times []time.Duration, percent int) time.Duration {
	slices.Sort(times)
	return times[(len(times)*percent+99)/100-1]
}
