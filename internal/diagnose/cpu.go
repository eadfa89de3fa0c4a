package diagnose

import (
	"fmt"
	"time"

	"benchmatrix/internal/human"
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
	note := fmt.Sprintf("%s of %s waited because all of %s were in use, and the latencies include that wait",
		human.Count(min(sample.Queued, sample.Sent())), human.Plural(sample.Sent(), "request"), human.Plural(e.Connections, "connection"))
	if reached := float64(sample.OK) / sample.Elapsed.Seconds(); reached < 0.95*e.Rate {
		note = fmt.Sprintf("the rate reached %s of %s a second: %s", human.Number(reached), human.Number(e.Rate), note)
	}
	return note + ". Raise concurrency, unless the server is at its limit."
}

func (e *Evidence) serverCPU() Finding {
	share, known := e.Server.CPU()
	if !known || !e.canJudgeCPU() {
		return Finding{}
	}
	server, cpu := e.Server.Server, e.Server.CPUUsage
	cores := human.Number(server.Cores) + " cores"
	if server.Cores == 1 {
		cores = "one core"
	}
	switch {
	case share >= saturated && server.HasCPUQuota:
		return Finding{Cause: matrix.CauseServerCPU, Note: fmt.Sprintf(
			"the server used %.0f%% of its quota of %s. Raise CPUQuota= in its systemd unit, or the container's CPU limit.", 100*share, cores)}
	case share >= saturated:
		return Finding{Cause: matrix.CauseServerCPU, Note: fmt.Sprintf(
			"the server used %.0f%% of its %s. Give it more cores, or less work for each request.", 100*share, cores)}
	// With one connection, no server can use more than one thread.
	case cpu.BusiestThread >= saturated && e.Connections > 1:
		return Finding{Cause: matrix.CauseServerCPU, Note: fmt.Sprintf("the server's busiest worker used %.0f%% of a core, and the server %.0f%% of its %s. %s",
			100*min(1, cpu.BusiestThread), 100*share, cores, e.busyWorkerFix())}
	}
	return Finding{Topic: topicContention, Note: e.contendedCores(cores)}
}

func (e *Evidence) busyWorkerFix() string {
	server, cpu := e.Server.Server, e.Server.CPUUsage
	switch {
	case cpu.Client > 0 && cpu.Machine >= saturated*server.Cores:
		return "The client took most of the rest: send the load from another machine."
	case float64(server.Usage.Threads.N) < server.Cores:
		return e.software().choose(apacheWorkersFix+".", "Raise worker_processes.", "Give it more workers.")
	}
	return e.software().choose("", "Spread the connections with reuseport on listen, or open more. ", "") + "One worker cannot use more than one core."
}

// contendedCores notes that the server's cores were saturated, but not by the server alone. That is
// no cause: neither side was at a limit of its own, and no setting of the server would help.
func (e *Evidence) contendedCores(cores string) string {
	server, cpu := e.Server.Server, e.Server.CPUUsage
	percent := func(used float64) float64 { return min(100, 100*used/server.Cores) }
	if delayed, _ := ClientDelay(e.Client); delayed || e.Paced || server.HasCPUQuota || cpu.Machine < saturated*server.Cores || e.clientCPU() != "" || e.connectionLimit().Note != "" {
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
