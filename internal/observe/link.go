package observe

import (
	"slices"

	"benchmatrix/internal/host"
)

// link counts the connections of one tier to one endpoint.
type link struct {
	// to is nil if the endpoint is on another host.
	to *tier
	// These sum the active connections to the endpoint over all surveys: those in the tier's hands,
	// those in another program's, and those that closed before anyone could tell.
	own, foreign, closed int
	// pending has, for each of the latest surveys, how many of the tier's own waited for a reply.
	pending []int64
}

// calls counts the tier's connections. Those that closed are taken to be its own unless most others were not.
func (l *link) calls() int {
	if l.own < l.foreign {
		return l.own
	}
	return l.own + l.closed
}

// isExclusive reports whether enough connections were looked for to say that the endpoint has no other client.
func (l *link) isExclusive() bool {
	const enough = 4
	return l.own >= enough && l.foreign == 0
}

// servesOthers reports whether a tier's load is nearly all another program's, as where a health check led to it.
func (f *follower) servesOthers(t *tier) bool {
	const minForeign = 3
	var ours, foreign int
	for _, q := range t.queues {
		for _, l := range q.links {
			ours, foreign = ours+l.own+l.closed, foreign+l.foreign
		}
	}
	return !t.named && (t.caller != nil && f.servesOthers(t.caller) ||
		float64(ours) < MinCalls*float64(f.surveys) && foreign > minForeign*max(ours, f.surveys/2))
}

func (l *link) medianPending() host.Value {
	const minSurveys = 3
	if len(l.pending) < minSurveys {
		return host.Value{}
	}
	return host.Known(slices.Sorted(slices.Values(l.pending))[len(l.pending)/2])
}

func (f *follower) isLinked(at host.Endpoint) bool {
	return slices.ContainsFunc(f.tiers, func(t *tier) bool { return t.links[at] != nil })
}

// isTaken reports whether a tier has been seen to be an endpoint's only client.
func (f *follower) isTaken(at host.Endpoint) bool {
	return slices.ContainsFunc(f.tiers, func(t *tier) bool { return t.links[at] != nil && t.links[at].foreign == 0 })
}
