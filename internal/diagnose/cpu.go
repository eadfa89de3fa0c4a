package diagnose

import (
	"fmt"
	"slices"
	"time"

	"benchmatrix/internal/human"
	"benchmatrix/internal/observe"
	"benchmatrix/matrix"
)

const (
	saturated = 0.9
	// Over less time, the kernel's accounting of CPU time is too coarse.
	minCPUTime = 500 * time.Millisecond
)

// canJudgeCPU reports whether the measurement was long enough, and had mostly good replies.
func (e *Evidence) canJudgeCPU() bool {
	return e.Sample.Elapsed >= minCPUTime && e.Sample.OK > e.Sample.Failed()
}

func (e *Evidence) clientCPU() string {
	if e.Sample.CPU < saturated || !e.canJudgeCPU() {
		return ""
	}
	effect := "the rate is a lower bound"
	if e.Paced {
		effect = "latencies include its own delays"
	}
	if late := e.scheduleLag(); late != "" {
		effect = late
	}
	return fmt.Sprintf("the client used %.0f%% of its CPU, so %s. Give it more cores, or use --workers.", 100*min(1, e.Sample.CPU), effect)
}

// scheduleLag describes how late the client started its requests, if that shows in the latencies.
func (e *Evidence) scheduleLag() string {
	const noticeable = 10 * time.Millisecond
	lag := &e.Sample.Lag
	total, _, _ := e.Sample.Latencies()
	if lag.Count == 0 || lag.Percentile(90) < max(noticeable, total.Percentile(90)/4) {
		return ""
	}
	return fmt.Sprintf("it started one request in ten %s or more behind schedule, which the latencies include", human.Duration(lag.Percentile(90)))
}

func (e *Evidence) fellBehind() string {
	if e.scheduleLag() == "" || e.clientCPU() != "" {
		return ""
	}
	return "the client could not keep the rate: " + e.scheduleLag() + ". Give it cores of its own, or use --workers."
}

func (e *Evidence) cappedRate() string {
	sample := e.Sample
	if delayed, _ := ClientDelay(e.Client); delayed || sample.Queued == 0 || 10*sample.Queued < sample.Sent() || sample.OK == 0 {
		return ""
	}
	inUse := "all of " + human.Plural(e.Connections, "connection") + " were"
	if e.Connections == 1 {
		inUse = "the one connection was"
	}
	note := fmt.Sprintf("%s of %s waited because %s in use, and the latencies include that wait",
		human.Count(min(sample.Queued, sample.Sent())), human.Plural(sample.Sent(), "request"), inUse)
	if reached := float64(sample.OK) / sample.Elapsed.Seconds(); reached < 0.95*e.Rate {
		note = fmt.Sprintf("the rate reached %s of %s a second: %s", human.Number(reached), human.Number(e.Rate), note)
	}
	return note + ". Raise concurrency, unless the server is at its limit."
}

func coresOf(server observe.Server) string {
	if server.Cores == 1 {
		return "one core"
	}
	return human.Number(server.Cores) + " cores"
}

// usedAllCPU describes a server that used its cores or its quota, or returns "".
func usedAllCPU(subject, its string, o *observe.Observation) string {
	share, _ := o.CPU()
	switch {
	case share < saturated:
		return ""
	case o.Server.HasCPUQuota:
		return fmt.Sprintf("%s used %.0f%% of %s quota of %s. Raise CPUQuota= in its systemd unit, or the container's CPU limit.", subject, 100*share, its, coresOf(o.Server))
	}
	return fmt.Sprintf("%s used %.0f%% of %s %s. Give it more cores, or less work for each request.", subject, 100*share, its, coresOf(o.Server))
}

func (e *Evidence) serverCPU() string {
	share, known := e.Server.CPU()
	if !known || !e.canJudgeCPU() {
		return ""
	}
	server, cpu := e.Server.Server, e.Server.CPUUsage
	switch note := usedAllCPU(e.subject(), "its", e.Server); {
	case note != "":
		return note
	// The tiers before it and the client need some of the cores too.
	case e.backend != nil && share >= 0.75 && cpu.Machine >= saturated*server.Cores && e.queuePersisted():
		return fmt.Sprintf("%s used %.0f%% of its %s, which had no time left, and %s. Give it more cores, or less work for each request.",
			e.subject(), 100*share, coresOf(server), e.waited())
	// With one connection, no server can use more than one thread.
	case cpu.BusiestThread >= saturated && e.Connections > 1:
		return fmt.Sprintf("%s's busiest worker used %.0f%% of a core, and %[1]s %.0[3]f%% of its %[4]s. %[5]s",
			e.subject(), 100*min(1, cpu.BusiestThread), 100*share, coresOf(server), e.busyWorkerFix())
	}
	return ""
}

func (e *Evidence) busyWorkerFix() string {
	server, cpu := e.Server.Server, e.Server.CPUUsage
	switch {
	case cpu.Client > 0 && cpu.Machine >= saturated*server.Cores && (!e.isStack() || 2*cpu.Client >= cpu.Machine-cpu.Server):
		return "The client took most of the rest: send the load from another machine."
	case float64(server.Usage.Threads.N) < server.Cores:
		return advice{
			apache: apacheWorkersFix + ".", nginx: "Raise worker_processes.", phpFPM: "Raise pm.max_children.", haproxy: "Raise nbthread.",
			otherSoftware: "Give it more workers.",
		}.of(e.software())
	}
	return advice{nginx: "Spread the connections with reuseport on listen, or open more. "}.of(e.software()) + "One worker cannot use more than one core."
}

// sharedCPU is about cores that no tier has filled by itself. It takes the findings on the tiers.
func (e *Evidence) sharedCPU(findings []Finding) Finding {
	if _, known := e.whole.CPU(); !known || !e.canJudgeCPU() {
		return Finding{}
	}
	busiest := e
	for i := range e.front.Backends {
		if b := &e.front.Backends[i]; !b.Elsewhere && b.CPUUsage.Server > busiest.Server.CPUUsage.Server {
			busiest = e.behind(b, false)
		}
	}
	share, _ := busiest.Server.CPU()
	if note := usedAllCPU(fmt.Sprintf("%s (%.0f%%) and the other tiers", busiest.subject(), 100*share), "their", e.whole); note != "" && busiest.carriedLoad() {
		return Finding{Cause: matrix.CauseServerCPU, Note: note, Tier: busiest.Server.Tier(), Depth: busiest.depth()}
	}
	if slices.ContainsFunc(findings, func(f Finding) bool {
		return f.Cause != matrix.CauseListenOverflow && f.Cause != matrix.CauseServerDown
	}) {
		return Finding{}
	}
	return Finding{Topic: topicContention, Note: e.contendedCores()}
}

// contendedCores notes that the server's cores were saturated, but not by the server alone. That is
// no cause: neither side was at a limit of its own, and no setting of the server would help.
func (e *Evidence) contendedCores() string {
	server, cpu, cores := e.whole.Server, e.whole.CPUUsage, coresOf(e.whole.Server)
	percent := func(used float64) float64 { return min(100, 100*used/server.Cores) }
	if delayed, _ := ClientDelay(e.Client); delayed || e.Paced || server.HasCPUQuota || cpu.Machine < saturated*server.Cores || e.clientCPU() != "" {
		return ""
	}
	others := cpu.Machine - cpu.Server - cpu.Client
	switch {
	case cpu.Client > 0 && percent(others) < 15:
		return fmt.Sprintf("the server (%.0f%%) and the client (%.0f%%) filled the %s that they share, so this is the rate of the two together. "+
			"Give each its own cores with taskset, or send the load from another machine.", percent(cpu.Server), percent(cpu.Client), cores)
	case percent(others) >= 15 && cpu.Waiting.Value >= 0.25 && percent(cpu.Server) >= 10:
		return fmt.Sprintf("other processes took %.0f%% of the server's %s and kept it waiting, which lowers the rate. "+
			"Measure on a quiet machine.", percent(others), cores)
	}
	return ""
}

// hadCoresToSpare reports whether a tier could have done more if it had taken more requests at a time.
func (e *Evidence) hadCoresToSpare(atATime int64) bool {
	// A shorter sleep may be the wait for another process to get a core.
	const minSleep = 5 * time.Millisecond
	cpu, cores := e.Server.CPUUsage, e.Server.Server.Cores
	// Requests that are turned away keep the client and the tiers before this one busy for nothing.
	turnedAway := e.turnedAway()
	switch {
	case !cpu.Known || cpu.Server >= 0.75*cores:
		return false
	// Its workers also wait for their caller to take each reply.
	case e.backend != nil && !turnedAway && e.caller().CPUUsage.BusiestThread >= saturated:
		return false
	case !e.Server.Server.HasCPUQuota && cpu.Machine < 0.8*cores:
		return true
	}
	// The cores were full, or may have been. That is no limit if the load took little of them, and the workers slept.
	used := cpu.Server
	if whole := e.whole; !turnedAway && whole.CPUUsage.Known {
		used, cores = whole.CPUUsage.Server+whole.CPUUsage.Client, whole.Server.Cores
	}
	asleep := float64(atATime) - cpu.Server - cpu.Waiting.Value
	return used < 0.6*cores && asleep > 0.4*float64(atATime) && asleep*e.Sample.Elapsed.Seconds() > minSleep.Seconds()*float64(e.Sample.OK)
}
