package observe

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"benchmatrix/internal/host"
)

// follower finds the tiers behind the front server, by surveys of the connections that the known ones hold.
type follower struct {
	*Watch
	// first is from before the load.
	first            *host.Sockets
	surveys, pursued int
	// old has the connections from before the load, and previous those of the last survey.
	old, previous map[uint32]bool
	// ignored has the endpoints that serve no requests.
	ignored map[host.Endpoint]bool
	// users has the user of each process, and phpPools the configuration of each php-fpm, once they were needed.
	users    map[int]host.Value
	phpPools map[int][]phpPool
	// claims has the answers of this survey.
	claims map[claim]bool
}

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

// start takes the reading from before the load. Without it no survey is made.
func (f *follower) start() {
	f.ignored = map[host.Endpoint]bool{}
	if f.first = f.front.system.Sockets(f.front.Destination); f.first != nil {
		f.old = inodesOf(f.first.Connections())
		f.previous = f.old
	} else if f.front.SSH != "" {
		f.front.noteUnread("The programs behind the server cannot be found, as %s has no ss. Install iproute2 there.", f.front.SSH)
	}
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
	return c.Waiting && !f.old[c.Inode] || c.Silence < min(maxSilence, time.Since(f.clock.start))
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
	sockets := f.front.system.Sockets(f.front.Destination)
	if sockets == nil || f.clock.isPaused() || f.clock.pauseCount() != pauses {
		return 0
	}
	f.surveys, f.claims = f.surveys+1, map[claim]bool{}
	cost = costOf(sockets)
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
				sockets := f.front.system.Sockets(f.front.Destination)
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
		case to == nil && !f.isActive(c) && (c.To.Inode == 0 || program != PHPFPM && !slices.Contains(webServers, program)):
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

func (f *follower) isLinked(at host.Endpoint) bool {
	return slices.ContainsFunc(f.tiers, func(t *tier) bool { return t.links[at] != nil })
}

// isTaken reports whether a tier has been seen to be an endpoint's only client.
func (f *follower) isTaken(at host.Endpoint) bool {
	return slices.ContainsFunc(f.tiers, func(t *tier) bool { return t.links[at] != nil && t.links[at].foreign == 0 })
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

// pursuit is one endpoint that may be behind one front server.
type pursuit struct {
	front int
	to    host.Endpoint
}

// pursue looks harder for the holder of connections that may have closed before they were looked
// for. It tries only a few times in a run, as they are just as likely to be another program's.
func (f *follower) pursue(unheld []host.Connection) {
	const maxInWatch, maxRounds = 2, 8
	if f.pursued == maxInWatch {
		return
	}
	suspects := map[host.Endpoint]bool{}
	var holders []*tier
	for _, c := range unheld {
		if suspects[c.To] || !c.Local || !f.isActive(c) || f.previous[c.Inode] || f.isLinked(c.To) {
			continue
		}
		possible := slices.DeleteFunc(slices.Clone(f.tiers), func(t *tier) bool { return !f.mayHold(t, c) })
		if len(possible) > 0 && f.observer.mayPursue(pursuit{f.front.mainPID, c.To}) {
			suspects[c.To], holders = true, append(holders, possible[0], possible[len(possible)-1])
		}
	}
	slices.SortFunc(holders, func(a, b *tier) int { return slices.Index(f.tiers, a) - slices.Index(f.tiers, b) })
	holders = slices.Compact(holders)
	if len(suspects) > 0 {
		f.pursued++
	}
	earlier := inodesOf(unheld)
	for round := 0; round < maxRounds && len(suspects) > 0 && !f.clock.isPaused(); round++ {
		sockets, held := f.catch(holders)
		if sockets == nil {
			return
		}
		connections := sockets.Connections()
		for _, c := range connections {
			if t := held[c.Inode]; t != nil && suspects[c.To] {
				f.connect(t, c, sockets)
				delete(suspects, c.To)
			}
		}
		// A connection that was open all the while, and in no tier's hands, is another program's.
		for _, c := range connections {
			if earlier[c.Inode] && held[c.Inode] == nil {
				delete(suspects, c.To)
			}
		}
		earlier = inodesOf(connections)
	}
}

// catch reads the sockets while it reads the tiers' descriptors again and again.
func (f *follower) catch(tiers []*tier) (*host.Sockets, map[uint32]*tier) {
	held := map[uint32]*tier{}
	read := func() {
		for _, t := range tiers {
			for inode := range t.system.OpenSockets(t.tree.workers) {
				held[inode] = t
			}
		}
	}
	read()
	var sockets *host.Sockets
	var done atomic.Bool
	go func() {
		sockets = f.front.system.Sockets(f.front.Destination)
		done.Store(true)
	}()
	for last := false; !last; read() {
		last = done.Load()
	}
	return sockets, held
}

func (o *Observer) mayPursue(p pursuit) bool {
	const maxPursuits = 3
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.pursuits == nil {
		o.pursuits = map[pursuit]int{}
	}
	o.pursuits[p]++
	return o.pursuits[p] <= maxPursuits
}
