package diagnose

import (
	"fmt"
	"slices"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/internal/human"
	"benchmatrix/internal/load"
	"benchmatrix/matrix"
)

// These are shares of a measurement's time.
const (
	minPausedShare    = 0.01
	minThrottledShare = 0.1
	minWaitingShare   = 0.2
	// minOthersShare is how much of the client's cores other processes must take to be blamed.
	minOthersShare = 0.25
)

// ClientDelay reports whether findings show a client that was paused or kept from the CPU,
// and how many timeouts were its own.
func ClientDelay(findings []Finding) (delayed bool, timeouts int64) {
	for _, f := range findings {
		delayed, timeouts = delayed || f.Delayed, timeouts+f.Timeouts
	}
	return delayed, timeouts
}

// clientDelay finds what kept the client from sending, or else whether it had too much to do.
func (e *Evidence) clientDelay() []Finding {
	starved := Finding{Cause: matrix.CauseClientCPU, Note: e.starved(), Delayed: true}
	paused := Finding{Cause: matrix.CauseClientPaused, Note: e.paused(), Delayed: true}
	// A long wait for the CPU looks like a pause.
	if starved.Note != "" && e.Use.Paused <= e.Use.Waited+e.Use.Throttled {
		paused.Note = ""
	}
	root := &paused
	if paused.Note == "" {
		root = &starved
	}
	if root.Note != "" && e.causedTimeouts(starved.Note != "") {
		root.Timeouts = e.Sample.Timeouts
		root.Note += " The timeouts are the client's own, and do not count against the server."
	}
	if starved.Note == "" {
		starved = Finding{Cause: matrix.CauseClientCPU, Note: e.clientCPU()}
	}
	if root.Note != "" && root.Delayed {
		return []Finding{paused, starved}
	}
	return []Finding{starved, {Topic: topicLag, Note: e.fellBehind()}}
}

func (e *Evidence) share(d time.Duration) float64 { return float64(d) / float64(max(e.Use.Elapsed, 1)) }

func (e *Evidence) paused() string {
	use := &e.Use
	if use.Pauses == 0 || e.share(use.Paused) < minPausedShare && !e.causedTimeouts(false) {
		return ""
	}
	length := human.Duration(use.Paused)
	if use.Pauses > 1 {
		length += ", in " + human.Plural(use.Pauses, "pause")
	}
	return "the client did not run for " + length + ", so the server may be better than these figures. " +
		"It was stopped or swapped out, or its machine was suspended. Measure again."
}

// causedTimeouts reports whether the client's delays account for all the timeouts.
func (e *Evidence) causedTimeouts(starved bool) bool {
	var explained int64
	// A pause costs the requests that were in flight, if it leaves them too little of their time.
	if e.Use.Pauses > 0 && e.Use.MaxPause+e.Sample.Waiting.Max >= e.Timeout/2 {
		explained = e.Use.Pauses * int64(e.Users)
	}
	// Under a rate, those that fell due meanwhile may never have been sent.
	if starved {
		explained += e.Sample.Queued
	} else if explained > 0 {
		explained += int64(e.scheduledRate() * (e.Use.Paused + time.Duration(e.Use.Pauses)*e.Timeout).Seconds())
	}
	return e.Sample.OK > 0 && e.Sample.Timeouts > 0 && e.Sample.Timeouts <= explained
}

// starved describes a lack of CPU that held the load back, unless the server was the one to take it.
func (e *Evidence) starved() string {
	use := &e.Use
	if use.Elapsed < minCPUTime || e.Sample.OK == 0 || !e.Paced && e.serverIsSaturated() {
		return ""
	}
	const effect = "so the server may be better than these figures"
	if throttled := e.share(use.Throttled); throttled >= minThrottledShare && !e.sharesQuota() && (e.usedQuota() || e.heldBack(throttled)) {
		return fmt.Sprintf("the client was throttled by its CPU quota of %.0f%% of a core, %s. Raise CPUQuota= or the container's CPU limit, or use --workers.",
			100*use.Quota, effect)
	}
	waiting := e.share(use.Waited) / e.loops()
	if waiting < minWaitingShare || !e.heldBack(waiting) {
		return ""
	}
	others, known := e.othersShare()
	// A server that cannot be seen may be what took the cores. It does not do so while it has next to no requests.
	if others < minOthersShare || !known && (waiting < 0.5 || e.isScheduled() || e.idleShare() < 0.75) {
		return ""
	}
	return fmt.Sprintf("the client waited for a core %.0f%% of the time while other processes took %.0f%% of its cores, %s. "+
		"Measure on a quiet machine, or give the client cores of its own.", 100*min(1, waiting), 100*min(1, others), effect)
}

// isScheduled reports whether requests fell due whatever the replies did, by a rate or by a replayed log.
func (e *Evidence) isScheduled() bool { return e.Rate > 0 || e.Paced && e.Think == 0 }

// scheduledRate is the cell's rate, a replay's average one, or 0 for a closed loop.
func (e *Evidence) scheduledRate() float64 {
	if e.Rate > 0 || !e.isScheduled() || e.Sample.Elapsed <= 0 {
		return e.Rate
	}
	return float64(e.Sample.Sent()) / e.Sample.Elapsed.Seconds()
}

// loops is about how many threads send at a time. Paced load mostly needs one.
func (e *Evidence) loops() float64 {
	if e.Paced {
		return 1
	}
	return float64(max(1, min(e.Users, len(e.Use.CPUs))))
}

// heldBack reports whether the load was any lower or later for the share of the time that the client had to wait.
func (e *Evidence) heldBack(waiting float64) bool {
	if e.isScheduled() {
		return e.scheduleLag() != ""
	}
	neverSlept := e.share(e.Use.Ran)/e.loops()+waiting >= saturated
	// HTTP/3 times a reply when it is read, so there the client's delay counts as time in flight.
	return e.idleShare() >= 0.25 || neverSlept && (e.H3 || e.idleShare() >= 0.1)
}

// idleShare is the share of their time in which the users neither had a request in flight nor thought.
func (e *Evidence) idleShare() float64 {
	occupied := e.Sample.BusySeconds + float64(e.Sample.Sent())*e.Think.Seconds()
	return 1 - occupied/(float64(max(e.Users, 1))*e.Sample.Elapsed.Seconds())
}

// othersShare returns how much of the client's cores went to neither the client nor the server.
// If it is not known, it includes the server.
func (e *Evidence) othersShare() (share float64, known bool) {
	cores := float64(max(len(e.Use.CPUs), 1))
	others := e.share(e.Use.Busy - e.Use.Ran)
	switch {
	case !e.sameMachine():
		return others / cores, true
	case e.Server == nil || !e.Server.Whole().CPUUsage.Known:
		return others / cores, false
	}
	whole := e.Server.Whole()
	cpu, serverCPUs := whole.CPUUsage, host.ParseCPUList(whole.Server.CPUs)
	switch {
	case !slices.ContainsFunc(e.Use.CPUs, func(cpu int) bool { return slices.Contains(serverCPUs, cpu) }):
	// The server has further cores, and which of them it used is not known.
	case cpu.Client > 0 && len(serverCPUs) > len(e.Use.CPUs):
		others = min(others, cpu.Machine-cpu.Server-cpu.Client)
	default:
		others -= cpu.Server
	}
	return others / cores, true
}

func (e *Evidence) usedQuota() bool { return e.share(e.Use.Ran) >= saturated*e.Use.Quota }

// sharesQuota reports whether the server seems to draw on the client's quota, as in one container.
func (e *Evidence) sharesQuota() bool {
	return e.sameMachine() && e.Server != nil && e.Server.Server.HasCPUQuota && e.Server.Server.Cores == e.Use.Quota && !e.usedQuota()
}

func (e *Evidence) serverIsSaturated() bool {
	if e.Server == nil {
		return false
	}
	share, known := e.Server.StackCPU()
	return known && (share >= saturated || e.Server.Whole().CPUUsage.BusiestThread >= saturated)
}

// ServersPart returns the sample without its timeouts, if the findings put them all down to the client.
func ServersPart(whole *load.Sample, findings []Finding) *load.Sample {
	if _, own := ClientDelay(findings); own == 0 || own < whole.Timeouts {
		return whole
	}
	sample := *whole
	sample.Timeouts = 0
	sample.Failures = slices.DeleteFunc(slices.Clone(sample.Failures), func(f load.Failure) bool { return f.Fault == load.FaultTimeout })
	if sample.Stop == load.StopNoAnswer && sample.ConnErrors == 0 {
		sample.Stop = ""
	}
	return &sample
}
