package observe

import (
	"cmp"
	"slices"
	"time"

	"benchmatrix/internal/host"
)

// follower finds the tiers behind the front server, by surveys of the connections that the known ones hold.
type follower struct {
	*Watch
	// first is from before the load.
	first            *host.Sockets
	surveys, pursued int
	// previous has the connections of the last survey.
	previous map[uint32]bool
	// ignored has the endpoints that serve no requests.
	ignored map[host.Endpoint]bool
	// users has the user of each process, and phpPools the configuration of each php-fpm, once they were needed.
	users    map[int]host.Value
	phpPools map[int][]phpPool
	// claims has the answers of this survey.
	claims map[claim]bool
}

// start takes the reading from before the load. Without it no survey is made.
func (f *follower) start() {
	f.ignored = map[host.Endpoint]bool{}
	if f.first = f.front.system.Sockets(host.Selection{Unix: true}); f.first != nil {
		f.previous = inodesOf(f.first.Connections())
	} else if f.front.SSH != "" {
		f.front.noteUnread("The programs behind the server cannot be found, as %s has no ss. Install iproute2 there.", f.front.SSH)
	}
}

func (f *follower) readSockets() *host.Sockets {
	return f.front.system.Sockets(host.Selection{Unix: true, TCP: true, Except: f.front.Destination})
}

func inodesOf(connections []host.Connection) map[uint32]bool {
	inodes := make(map[uint32]bool, len(connections))
	for _, c := range connections {
		inodes[c.Inode] = true
	}
	return inodes
}

// isActive reports whether a connection shows signs of a request. One that is idle, or
// that only sends as to a log, does not.
func (f *follower) isActive(c host.Connection) bool {
	const maxSilence = 2 * time.Second
	if c.To.Inode != 0 {
		return c.Waiting || !f.previous[c.Inode]
	}
	return c.Silence < time.Since(f.clock.start) && (c.Waiting || c.Silence < maxSilence)
}

// candidates returns the connections that may be those of a tier to another.
func (f *follower) candidates(sockets *host.Sockets) []host.Connection {
	const dns = 53
	return slices.DeleteFunc(sockets.Connections(), func(c host.Connection) bool {
		return f.ignored[c.To] || c.To.Address.Port() == dns ||
			c.To.Inode != 0 && f.front.machine.Listener.Listening() && c.To.Inode == f.front.machine.Listener.Inodes[0]
	})
}

// survey looks at the connections once. cost is about the number of files that would take as long to read.
func (f *follower) survey() (cost int) {
	pauses := f.clock.pauseCount()
	sockets := f.readSockets()
	if sockets == nil || f.clock.isPaused() || f.clock.pauseCount() != pauses {
		return 0
	}
	f.surveys, f.claims = f.surveys+1, map[claim]bool{}
	// The kernel also walks past the load's own connections.
	cost = costOf(sockets) + int(f.front.server.Usage.Descriptors.N/10)
	all := f.candidates(sockets)
	rest := slices.Clone(all)
	// A tier that is found joins the list, and has its turn in the same survey.
	for i := 0; i < len(f.tiers); i++ {
		t := f.tiers[i]
		own, read := f.heldBy(t, rest)
		cost += read
		isOwn := inodesOf(own)
		rest = slices.DeleteFunc(rest, func(c host.Connection) bool { return isOwn[c.Inode] })
		f.count(t, own, sockets)
	}
	cost += f.countUnheld(rest)
	f.pursue(rest)
	f.previous = inodesOf(all)
	return cost
}

// heldBy returns those of the connections that a tier holds. Reading a pool's descriptors is
// costly, so it does that only for connections that are new and whose holder is in doubt.
func (f *follower) heldBy(t *tier, connections []host.Connection) (own []host.Connection, cost int) {
	const maxMisses, retryEvery = 2, 8
	var doubtful []host.Connection
	notHeld := map[uint32]bool{}
	for _, c := range connections {
		switch l := t.links[c.To]; {
		case !f.mayHold(t, c):
		case t.notHeld[c.Inode]:
			notHeld[c.Inode] = true
		case l != nil && l.isExclusive():
			own = append(own, c)
		case l != nil || !f.isTaken(c.To) && (t.misses[c.To] < maxMisses || f.surveys%retryEvery == 0):
			doubtful = append(doubtful, c)
		}
	}
	if t.notHeld = notHeld; len(doubtful) == 0 {
		return own, 0
	}
	held, missed := t.system.OpenSockets(t.tree.members), map[host.Endpoint]bool{}
	for _, c := range doubtful {
		if held[c.Inode] || f.isActive(c) && f.mustHold(t, c, len(held) > 0) {
			own = append(own, c)
		} else if len(held) > 0 {
			notHeld[c.Inode], missed[c.To] = true, true
		}
	}
	for to := range missed {
		t.misses[to]++
	}
	return own, 3*len(t.tree.members) + len(held)/2
}

// costOf returns the number of files that take as long to read as these sockets did.
func costOf(sockets *host.Sockets) int {
	const tables = 200
	return tables + sockets.Len()/3
}

// countUnheld looks again at the connections to a tier that no other was found to hold. One that
// is still open would have been found, and so is another program's.
func (f *follower) countUnheld(unheld []host.Connection) (cost int) {
	var open map[uint32]bool
	for _, c := range unheld {
		for _, t := range f.tiers {
			l := t.links[c.To]
			if l == nil || l.to == nil || !f.isActive(c) {
				continue
			}
			isForeign := f.previous[c.Inode] || !f.mayHold(t, c)
			if !isForeign && open == nil {
				sockets := f.readSockets()
				if sockets == nil {
					return 0
				}
				open, cost = inodesOf(sockets.Connections()), costOf(sockets)
			}
			if isForeign || open[c.Inode] {
				l.foreign++
			} else {
				l.closed++
			}
		}
	}
	return cost
}

// mayHold reports whether a connection is worth looking for among a tier's descriptors.
func (f *follower) mayHold(t *tier, c host.Connection) bool {
	if t.tree == nil || t.SSH != f.front.SSH || c.To.Inode == 0 && !f.isActive(c) && t.links[c.To] == nil {
		return false
	}
	if slices.ContainsFunc(t.queues, func(q *queue) bool { return q.at == c.To }) {
		return false
	}
	return !c.User.Known || f.hasUser(t, c.User)
}

// count records the connections that a tier holds, and follows those that lead somewhere new.
func (f *follower) count(t *tier, own []host.Connection, sockets *host.Sockets) {
	const maxPending = 64
	pending := map[host.Endpoint]int64{}
	// An accepted connection tells more of its listener.
	slices.SortStableFunc(own, func(a, b host.Connection) int { return cmp.Compare(b.Acceptor.N, a.Acceptor.N) })
	for _, c := range own {
		if t.links[c.To] == nil && !f.ignored[c.To] {
			f.connect(t, c, sockets)
		}
		if l := t.links[c.To]; l != nil && f.isActive(c) {
			l.own++
		}
		if !c.Answered {
			pending[c.To]++
		}
	}
	for to, l := range t.links {
		l.pending = append(l.pending[max(0, len(l.pending)-maxPending):], pending[to])
	}
}

// connect links a tier to the one at the other end of a connection, which it starts to watch if that is new.
func (f *follower) connect(from *tier, c host.Connection, sockets *host.Sockets) {
	const maxTiers, maxLinks = 12, 256
	listener := sockets.Listener(c.To)
	switch {
	case len(from.links) >= maxLinks:
		return
	case !c.Local || !listener.Listening():
		if f.isActive(c) {
			from.links[c.To] = &link{}
		}
		return
	}
	to, q := f.queueOf(listener)
	if q == nil {
		roots, isTier := f.owners(c, listener)
		program := Program(f.front.tree.name(roots))
		if len(roots) > 0 {
			to = f.tierOf(roots)
		}
		switch {
		case !isTier || to == from || to == f.front || slices.Contains(systemDaemons, program) || to == nil && len(f.tiers) >= maxTiers:
			f.ignored[c.To] = true
			return
		// A Unix socket that is kept open may carry requests and never show it. The known servers are there for nothing else.
		case to == nil && !f.isActive(c) && (c.To.Inode == 0 || !isKnownServer(program)):
			return
		case to == nil:
			to = f.openFound(roots, from.depth+1)
			f.noteUnseen(from, to, c.To)
			f.join(to)
		}
		if before := f.first.Listener(c.To); slices.Equal(before.Inodes, listener.Inodes) {
			listener = before
		}
		q = to.addQueue(c.To, listener)
	}
	if to == from || to == f.front {
		f.ignored[c.To] = true
		return
	}
	if to.caller == nil && !from.isBehind(to) {
		to.caller, to.depth = from, from.depth+1
	}
	from.links[c.To] = &link{to: to}
	q.links = append(q.links, from.links[c.To])
}

func (t *tier) isBehind(other *tier) bool {
	return t.caller != nil && (t.caller == other || t.caller.isBehind(other))
}

// queueOf returns the queue that follows a listener already, with its tier, or else nil.
func (f *follower) queueOf(listener *host.Listener) (*tier, *queue) {
	for _, t := range f.tiers {
		for _, q := range t.queues {
			if t.SSH == f.front.SSH && q.before.Listening() && slices.Equal(q.before.Inodes, listener.Inodes) {
				return t, q
			}
		}
	}
	return nil, nil
}
