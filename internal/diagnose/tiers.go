package diagnose

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"benchmatrix/internal/human"
	"benchmatrix/internal/observe"
	"benchmatrix/matrix"
)

// position is a tier's place in its stack.
type position struct {
	// front has all the tiers, and whole their CPU figures together.
	front, whole *observe.Observation
	// backend is nil for the front server.
	backend *observe.Backend
	// limitedBehind says that a tier behind this one is at a limit.
	limitedBehind bool
}

// explainTiers returns the findings on each program that served the load.
func (e *Evidence) explainTiers() (findings []Finding) {
	backends := e.Server.Backends
	e.position = position{front: e.Server, whole: e.Server.Whole()}
	// Those at the back come first, as a tier that waits for another has a full pool too.
	limitedBehind := make([]bool, len(backends)+1)
	for i := range slices.Backward(backends) {
		tier := e.behind(&backends[i], limitedBehind[i+1])
		if !tier.carriedLoad() {
			continue
		}
		own := tier.explainTier()
		findings = append(findings, own...)
		if tier.limitedBehind || slices.ContainsFunc(own, isLimit) {
			limitedBehind[0], limitedBehind[backends[i].Caller] = true, true
		}
	}
	e.limitedBehind = limitedBehind[0]
	findings = append(findings, e.explainTier()...)
	if !slices.ContainsFunc(findings, func(f Finding) bool { return f.Cause == matrix.CauseServerCPU }) {
		findings = append(findings, e.sharedCPU(findings))
	}
	if !slices.ContainsFunc(findings, func(f Finding) bool { return f.Cause == matrix.CauseListenOverflow && f.Depth > 0 }) {
		findings = append(findings, e.fullUnseenSocket())
	}
	return findings
}

// isLimit reports whether a finding explains why the tiers before its own had to wait.
func isLimit(f Finding) bool { return f.Cause != "" && f.Cause != matrix.CauseListenOverflow }

// behind returns the evidence on a backend. The client's side stays as it is, except for the kind of connection.
func (e *Evidence) behind(b *observe.Backend, limitedBehind bool) *Evidence {
	tier := *e
	tier.backend, tier.limitedBehind, tier.Server, tier.Before, tier.After = b, limitedBehind, &b.Observation, b.Before, b.After
	if b.Host == "" {
		tier.Before.Counters = tier.Before.Counters.Plus(b.PausedCounters)
	}
	tier.Keepalive, tier.BuiltIn, tier.H3, tier.Unix = false, false, false, b.SocketPath != ""
	return &tier
}

// carriedLoad reports whether the requests went to this tier, which a health check or an idle connection does not show.
func (e *Evidence) carriedLoad() bool {
	b := e.backend
	switch {
	case b == nil || b.Named:
		return true
	case b.Caller > 0 && !e.behind(&e.front.Backends[b.Caller-1], false).carriedLoad():
		return false
	}
	return b.Calls >= min(observe.MinCalls, float64(e.Connections)/2) || e.callerLoggedFullSocket()
}

// explainTier returns the findings on one program.
func (e *Evidence) explainTier() []Finding {
	limit := e.connectionLimit()
	findings := slices.DeleteFunc([]Finding{
		{Cause: matrix.CauseServerDown, Note: e.serverDown()},
		limit,
		{Cause: matrix.CauseListenOverflow, Note: e.listenOverflow(limit)},
		{Cause: matrix.CauseServerCPU, Note: e.serverCPU()},
	}, func(f Finding) bool { return f.Note == "" })
	for i := range findings {
		findings[i].Tier, findings[i].Depth = e.Server.Tier(), e.depth()
	}
	return findings
}

func (e *Evidence) depth() int {
	if e.backend == nil {
		return 0
	}
	return e.backend.Depth
}

func (e *Evidence) isStack() bool { return len(e.front.Backends) > 0 }

// subject is what a note calls the tier.
func (e *Evidence) subject() string {
	switch name := e.Server.Tier(); {
	case name != "" && e.isStack():
		return name
	case e.backend != nil:
		return "the backend"
	}
	return "the server"
}

// caller returns the tier that connects to this backend.
func (e *Evidence) caller() *observe.Observation {
	if e.backend.Caller == 0 {
		return e.front
	}
	return &e.front.Backends[e.backend.Caller-1].Observation
}

// waited says how many connections were in the accept queue.
func (e *Evidence) waited() string {
	if e.backend == nil {
		return fmt.Sprintf("%s of %s waited to be accepted", human.Count(min(e.queue().median, e.connections())), human.Plural(e.Connections, "connection"))
	}
	return fmt.Sprintf("%s from %s waited to be accepted", human.Plural(e.queue().median, "connection"), cmp.Or(e.caller().Tier(), "the front server"))
}

func (e *Evidence) backendDown() string {
	if !e.Before.Listener.Listening() || e.After.Listener == nil || e.After.Listener.Listening() || e.Sample.Failed() == 0 {
		return ""
	}
	return fmt.Sprintf("%s stopped listening, after %s. See its error log.", e.subject(), human.Plural(e.Sample.OK, "good request"))
}

func (e *Evidence) callerLoggedFullSocket() bool {
	logged := e.caller().Log.FullSocket
	return logged != "" && e.Unix && (logged == e.backend.SocketPath || !path.IsAbs(e.backend.SocketPath) && path.Base(logged) == path.Base(e.backend.SocketPath))
}

// turnedAway reports whether requests failed as a backend's Unix socket was full. The kernel
// counts no such refusals, and lets one connection more than the backlog wait.
func (e *Evidence) turnedAway() bool {
	if e.backend == nil || !e.Unix || !e.hasServerErrors() {
		return false
	}
	backlog := e.Before.Listener.SocketBacklog()
	return e.callerLoggedFullSocket() || backlog.Below(summarize(e.Server.Snapshots, queued).max)
}

// fullUnseenSocket is turnedAway for a backend that was not found.
func (e *Evidence) fullUnseenSocket() Finding {
	if e.Server.Log.FullSocket == "" || !e.hasServerErrors() {
		return Finding{}
	}
	return Finding{Cause: matrix.CauseListenOverflow, Depth: 1, Note: "nginx's log says that a backend's Unix socket had no room for another connection. " +
		"If all of that backend's workers were busy, give it more (php-fpm: pm.max_children). Only otherwise raise its backlog."}
}
