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
	memory             metric = "peak memory, MB"
	memoryGrowth       metric = "peak memory ÷ that at a tenth"
	wallTime           metric = "time without pauses, s"
	failedCells        metric = "cells given up"
	p50Error           metric = "p50 − truth, ms"
	p99Error           metric = "p99 − truth, ms"
	trueP99            metric = "true p99, ms"
	rateError          metric = "rate − schedule, %"
	scheduledP99       metric = "p99 from the schedule, ms"
	coreShare          metric = "CPU, % of a core"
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

// goal bounds benchmatrix's figure as a share of the best of some peers'.
// Without peers, it bounds the figure's distance from zero.
type goal struct {
	metric  metric
	against []string
	limit   float64
	strict  bool
}

// score returns the bounded value for each round, and the peer that it is a
// share of. Shares are taken within a round, as the machine drifts between them.
func (r result) score(g goal) (values []float64, peer string) {
	best := math.Inf(1)
	for _, name := range g.against {
		if theirs := r.values(name, g.metric); len(theirs) > 0 && median(theirs) < best {
			best, peer = median(theirs), name
		}
	}
	for i, ours := range r.rounds[subject] {
		switch theirs := r.rounds[peer]; {
		case ours == nil:
		case g.against == nil:
			values = append(values, math.Abs(ours[g.metric]))
		case i < len(theirs) && theirs[i] != nil:
			values = append(values, ours[g.metric]/theirs[i][g.metric])
		}
	}
	return values, peer
}

func (r result) verdict(g goal) string {
	values, _ := r.score(g)
	if len(values) == 0 {
		return "not measured"
	}
	if value := median(values); value > g.limit || g.strict && value == g.limit {
		return "MISSED"
	}
	for _, name := range g.against {
		if len(r.values(name, g.metric)) == 0 {
			return "met, without " + name
		}
	}
	return "met"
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
