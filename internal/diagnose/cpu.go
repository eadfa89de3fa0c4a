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
	leastCPUTime = 500 * time.Millisecond
)

// worked reports whether CPU time went into good replies, for long enough to tell.
func (e *Evidence) worked() bool {
	return e.Sample.Elapsed >= leastCPUTime && e.Sample.OK > e.Sample.Failed()
}

func (e *Evidence) clientCPU() string {
	if e.Sample.CPU < saturated || !e.worked() {
		return ""
	}
	effect := "the rate is a lower bound"
	if e.Paced {
		effect = "latencies include its own delays"
	}
	if late := e.lateness(); late != "" {
		effect = late
	}
	return fmt.Sprintf("the client used %.0f%% of its CPU, so %s. Give it more cores, or use --workers.", 100*min(1, e.Sample.CPU), effect)
}

// lateness tells of a schedule that the client itself did not keep, where that shows in the latencies.
func (e *Evidence) lateness() string {
	const noticeable = 10 * time.Millisecond
	lag := &e.Sample.Lag
	if lag.Count == 0 || lag.Percentile(90) < max(noticeable, e.Sample.Total.Percentile(90)/4) {
		return ""
	}
	return fmt.Sprintf("it started one request in ten %s or more behind schedule, which the latencies include", human.Duration(lag.Percentile(90)))
}

func (e *Evidence) fellBehind() string {
	if e.lateness() == "" || e.clientCPU() != "" {
		return ""
	}
	return "the client could not keep the rate: " + e.lateness() + ". Give it cores of its own, or use --workers."
}

func (e *Evidence) cappedRate() string {
	sample := e.Sample
	if sample.Queued == 0 || 10*sample.Queued < sample.Sent() || sample.OK == 0 {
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
	if !known || !e.worked() {
		return Finding{}
	}
	server, work := e.Server.Server, e.Server.Work
	cores := human.Number(server.Cores) + " cores"
	if server.Cores == 1 {
		cores = "one core"
	}
	switch {
	case share >= saturated && server.Throttled:
		return Finding{matrix.CauseServerCPU, fmt.Sprintf(
			"the server used %.0f%% of its quota of %s. Raise CPUQuota= in its systemd unit, or the container's CPU limit.", 100*share, cores)}
	case share >= saturated:
		return Finding{matrix.CauseServerCPU, fmt.Sprintf(
			"the server used %.0f%% of its %s. Give it more cores, or less work for each request.", 100*share, cores)}
	// With one connection, one thread at work is all that any server can do.
	case work.Busiest >= saturated && e.Connections > 1:
		return Finding{matrix.CauseServerCPU, fmt.Sprintf("the server's busiest worker used %.0f%% of a core, and the server %.0f%% of its %s. %s",
			100*min(1, work.Busiest), 100*share, cores, e.spreadFix())}
	}
	return Finding{Note: e.crowded(cores)}
}

func (e *Evidence) spreadFix() string {
	server, work := e.Server.Server, e.Server.Work
	switch {
	case work.Client > 0 && work.Machine >= saturated*server.Cores:
		return "The client took most of the rest: send the load from another machine."
	case float64(server.Usage.Threads.N) < server.Cores:
		return e.software().says(apacheWorkersFix+".", "Raise worker_processes.", "Give it more workers.")
	}
	return e.software().says("", "Spread the connections with reuseport on listen, or open more. ", "") + "One worker cannot use more than one core."
}

// crowded tells of cores that were full although the server did not fill them. That is a note
// alone: neither side was at a limit of its own, and no setting of the server would help.
func (e *Evidence) crowded(cores string) string {
	server, work := e.Server.Server, e.Server.Work
	percent := func(used float64) float64 { return min(100, 100*used/server.Cores) }
	if e.Paced || server.Throttled || work.Machine < saturated*server.Cores || e.clientCPU() != "" || e.ceiling().Note != "" {
		return ""
	}
	others := work.Machine - work.Server - work.Client
	switch {
	case work.Client > 0 && percent(others) < 15:
		return fmt.Sprintf("the server (%.0f%%) and the client (%.0f%%) filled the %s that they share, so the rate is a lower bound. "+
			"Give each its own cores with taskset, or send the load from another machine.", percent(work.Server), percent(work.Client), cores)
	case percent(others) >= 15 && work.Waiting >= 0.25 && percent(work.Server) >= 10:
		return fmt.Sprintf("other processes took %.0f%% of the server's %s and kept it waiting, so the rate is a lower bound. "+
			"Measure on a quiet machine.", percent(others), cores)
	}
	return ""
}
