package observe

import (
	"slices"

	"benchmatrix/internal/host"
)

// noteUnseen tells of a tier whose processes or whose real program cannot be read.
func (f *follower) noteUnseen(from, to *tier, at host.Endpoint) {
	if to.tree == nil {
		to.noteUnread("%s connects to %s, whose processes cannot be found by this user, so their limits and CPU are unknown. "+
			"Name them with pid_file in a server block before the front server's, or use root%s.", from.name, at, to.sshSuffix())
	} else if slices.Contains(forwarders, to.name) {
		to.noteUnread("%s connects to a program behind %s, so its queue is unknown. "+
			"For its limits and CPU, name it with pid_file in a server block before the front server's.", from.name, to.name)
	}
}

// noteUnproven tells of connections that may be a tier's, and that were never put down to any.
func (f *follower) noteUnproven() {
	const few = 2
	for _, t := range f.tiers {
		for at, count := range t.unproven {
			if count > few && !f.ignored[at] && !f.isLinked(at) {
				t.noteUnread("The connections of %s cannot be read by this user, so a program behind it may be missed. "+
					"Name that with pid_file in a server block before the front server's, or use root%s.", t.name, t.sshSuffix())
				break
			}
		}
	}
}

// noteElsewhere tells of the connections that lead out of sight, unless a server block says where to look.
func (f *follower) noteElsewhere() {
	if slices.ContainsFunc(f.tiers, func(t *tier) bool { return t.named && (t.SSH != f.front.SSH || len(t.queues) == 0) }) {
		return
	}
	for _, t := range f.tiers {
		for _, at := range t.sortedLinks() {
			if l := t.links[at]; l.to == nil && 2*l.calls() >= f.surveys {
				t.noteUnread("%s connects to %s, which is on another host or in another network namespace, so its queue, limits and CPU are unknown. "+
					"Name it in a server block before the front server's, with pid_file and perhaps ssh.", t.name, at)
				break
			}
		}
	}
}
