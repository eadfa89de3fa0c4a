package diagnose

import (
	"fmt"

	"benchmatrix/internal/human"
	"benchmatrix/internal/observe"
	"benchmatrix/matrix"
)

// haproxyLimit finds a maxconn that kept requests waiting. That of a server comes first, as it fills the frontend too.
func (e *Evidence) haproxyLimit() Finding {
	for _, note := range []string{e.fullServerByStats(), e.fullServerByConnections(), e.fullFrontend()} {
		if note != "" && e.Sample.OK > 0 {
			return Finding{Cause: matrix.CauseServerWorkers, Note: note}
		}
	}
	return Finding{}
}

// reachedMaxconn returns the limit that the stats showed reached in half of the polls, if the load can have reached it.
func (e *Evidence) reachedMaxconn() (observe.Maxconn, bool) {
	status := e.Server.Status
	return status.Maxconn, status.Full > 0 && 2*status.Full >= status.Polls && status.Maxconn.Limit < e.connections()
}

// maxconnCostThroughput reports whether a queue in haproxy held the load back. With the CPU used up, it only keeps order.
func (e *Evidence) maxconnCostThroughput(limit observe.Maxconn) bool {
	cpu := e.Server.CPUUsage
	return e.Server.Server.PID == 0 || cpu.BusiestThread < saturated && e.hadCoresToSpare(max(limit.Limit, e.pool().max))
}

func maxconnFix(limit observe.Maxconn) string {
	name, now := human.OneLine(limit.Name), human.Count(limit.Limit)
	switch limit.Scope {
	case observe.ScopeServer:
		return fmt.Sprintf("Raise maxconn (now %s) on the server %s, if that can take more.", now, name)
	case observe.ScopeFrontend:
		return fmt.Sprintf("Raise maxconn (now %s) in the frontend %s, and in the global section if that is no higher.", now, name)
	case observe.ScopeBind:
		return fmt.Sprintf("Raise maxconn (now %s) on the bind line of the frontend %s.", now, name)
	}
	return fmt.Sprintf("Raise maxconn (now %s) in the global section.", now)
}

func (e *Evidence) fullServerByStats() string {
	limit, reached := e.reachedMaxconn()
	if !reached || limit.Scope != observe.ScopeServer || !e.maxconnCostThroughput(limit) {
		return ""
	}
	return fmt.Sprintf("%s waited in haproxy's queue while a server was at its maxconn, by its stats. %s", human.Plural(limit.Waiting, "request"), maxconnFix(limit))
}

// fullServerByConnections finds that haproxy held more requests than it had passed on, while a
// server had as many as its configuration allows.
func (e *Evidence) fullServerByConnections() string {
	var passed float64
	var full observe.Maxconn
	for _, upstream := range e.Server.Upstreams {
		pending, limit := upstream.Pending.N, upstream.Maxconn.Limit
		// A reading may fall between a reply and the next request, or count a connection that is kept for later.
		if passed += float64(pending); limit > 0 && 5*pending >= 4*limit && 4*pending <= 5*limit {
			full = upstream.Maxconn
		}
	}
	status := e.Server.Status
	held := e.requestsHeld() - float64(e.queue().median)
	// Stats that never showed it know better.
	if full.Limit == 0 || status.Polls > status.TimedOut && status.Full == 0 || held < max(1.25*passed, passed+1) || !e.maxconnCostThroughput(full) {
		return ""
	}
	return fmt.Sprintf("haproxy held about %s at a time and passed on %s, as a server was at its maxconn. %s",
		human.Plural(int64(held+0.5), "request"), human.Count(int64(passed)), maxconnFix(full))
}

// requestsHeld returns the mean number of requests at a tier, those in its accept queue included.
func (e *Evidence) requestsHeld() float64 {
	good, other := &e.Sample.Processing, &e.Sample.Other.Processing
	// Each request spends a round trip on the network.
	held := (good.Sum + other.Sum - float64(good.Count+other.Count)*float64(e.Sample.Connect.Min)) / float64(e.Sample.Elapsed)
	if e.backend != nil {
		return min(held, e.backend.Calls)
	}
	return held
}

func (e *Evidence) fullFrontend() string {
	limit, reached := e.reachedMaxconn()
	reached = reached && limit.Scope == observe.ScopeFrontend
	configured := e.Server.Config.Frontend
	// The stats give a frontend without a maxconn the global one.
	if !reached || configured.Limit == limit.Limit {
		limit = configured
	}
	// Kept-alive connections keep their places, so that the others wait however much CPU there is.
	if !e.keepaliveHeldWorkers(pool{threaded: true}) && !e.maxconnCostThroughput(limit) {
		return ""
	}
	switch {
	case reached && !e.Before.Listener.Listening():
		return fmt.Sprintf("haproxy's stats showed a full frontend, with %s open. %s", human.Plural(e.Connections, "connection"), maxconnFix(limit))
	case !e.queuePersisted():
		return ""
	case limit.Limit > 0 && limit.Limit < e.connections():
		return fmt.Sprintf("%s while haproxy was at its maxconn. %s", e.waited(), maxconnFix(limit))
	case e.Server.Server.PID == 0 || !e.hadCPUToSpare(e.pool()):
		return ""
	}
	return e.waited() + " while haproxy took no more. Raise maxconn in its frontend or its global section, or any limit on its rate of sessions."
}
