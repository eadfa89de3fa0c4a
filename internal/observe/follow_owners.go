package observe

import (
	"slices"

	"benchmatrix/internal/host"
)

// This file tells whose a socket is where the descriptors do not: because it closed too soon,
// or because they are another user's.

// owners returns the main processes of the program that listens where a connection leads, or none if
// they cannot be found. isTier is false if that is this process.
func (f *follower) owners(c host.Connection, listener *host.Listener) (roots []processID, isTier bool) {
	sys, tree := f.front.system, f.front.tree
	place := Location{Destination: c.To.Address, UnixPath: c.To.Path, SSH: f.front.SSH}
	f.observer.mutex.Lock()
	roots = f.observer.holders(place, listener, tree)
	f.observer.mutex.Unlock()
	if len(roots) > 0 {
		return roots, true
	}
	if self := sys.Self(); self != 0 && len(sys.SocketHolders([]int{self}, listener.Inodes)) > 0 {
		return nil, false
	}
	if roots = f.phpFPMAt(c.To); len(roots) > 0 {
		return roots, true
	}
	if named := f.namedAcceptor(c); named != nil {
		return named.tree.roots, true
	}
	return f.onlyProgramOf(c.Acceptor), true
}

// namedAcceptor returns the one named backend whose listeners could not be read and whose user accepted the connection, or nil.
func (f *follower) namedAcceptor(c host.Connection) *tier {
	named := slices.DeleteFunc(slices.Clone(f.tiers), func(t *tier) bool {
		return !t.named || t.tree == nil || t.SSH != f.front.SSH || len(t.queues) > 0 || !c.Acceptor.Known || !f.hasUser(t, c.Acceptor)
	})
	if len(named) != 1 {
		return nil
	}
	return named[0]
}

// onlyProgramOf returns the main process of a program that is no tier yet, if no other of that user has run since the start.
func (f *follower) onlyProgramOf(user host.Value) (roots []processID) {
	tree := f.front.tree
	if !user.Known || user.N == 0 {
		return nil
	}
	for _, pid := range f.ranAs(user, tree.programs()) {
		if parent := tree.table[pid].parent; tree.table[parent].name == tree.table[pid].name {
			pid = parent
		}
		roots = slices.Compact(append(roots, tree.lookup(pid)...))
	}
	if len(roots) != 1 || f.tierOf(roots) != nil {
		return nil
	}
	return roots
}

// ranAs keeps those of the processes that have a user, if that is known, and may have run since the start.
func (f *follower) ranAs(user host.Value, pids []int) []int {
	if f.front.isLocal() {
		pids = slices.DeleteFunc(pids, func(pid int) bool { return f.front.system.CPUClock(pid) == f.baseline.first[pid] })
	}
	if !user.Known {
		return pids
	}
	users := f.userOf(pids)
	return slices.DeleteFunc(pids, func(pid int) bool { return users[pid] != user })
}

// phpFPMAt returns the master process of the one php-fpm whose configuration has an endpoint.
func (f *follower) phpFPMAt(at host.Endpoint) (roots []processID) {
	tree := f.front.tree
	if f.phpPools == nil {
		f.phpPools = map[int][]phpPool{}
		for pid, p := range tree.table {
			if Program(p.name) == PHPFPM && tree.table[p.parent].name != p.name {
				f.phpPools[pid] = readPHPPools(tree.system, pid)
			}
		}
	}
	for pid, pools := range f.phpPools {
		if _, found := poolAt(pools, at); found {
			roots = append(roots, tree.lookup(pid)...)
		}
	}
	if len(roots) != 1 {
		return nil
	}
	return roots
}

// userOf returns the users of processes, which it reads once.
func (f *follower) userOf(pids []int) map[int]host.Value {
	if f.users == nil {
		f.users = map[int]host.Value{}
	}
	missing := slices.DeleteFunc(slices.Clone(pids), func(pid int) bool { _, read := f.users[pid]; return read })
	files := f.front.system.Files(formatEach("/proc/%d/status", missing))
	for _, pid := range missing {
		// A socket belongs to the last of the four ids.
		f.users[pid] = host.Field(host.Line(files[procPath(pid, "status")], "Uid:"), 3)
	}
	return f.users
}

// hasUser reports whether a tier's workers run as a user. Only php-fpm has several users for them.
func (f *follower) hasUser(t *tier, user host.Value) bool {
	pids := t.tree.workers
	if len(pids) > 2 && t.childPools == nil {
		pids = []int{pids[0], pids[len(pids)-1]}
	}
	for _, pid := range pids {
		if _, read := f.users[pid]; !read {
			f.userOf(pids)
		}
		if f.users[pid] == user {
			return true
		}
	}
	return false
}

// mustHold reports whether nothing but this tier can have opened a connection that was not found
// among its descriptors. isReadable says that those could be read.
func (f *follower) mustHold(t *tier, c host.Connection, isReadable bool) bool {
	// A connection that lasts would have been found.
	if isReadable && f.previous[c.Inode] {
		return false
	}
	key := claim{t, c.To, c.User, c.Acceptor}
	must, judged := f.claims[key]
	if !judged {
		named := f.namedAcceptor(c)
		must = !isReadable && (t.links[c.To] != nil || named != nil && named != t) || f.isOnlyCaller(t, c)
		f.claims[key] = must
	}
	if !must && !isReadable && c.Local && c.User.Known {
		t.unproven[c.To]++
	}
	return must
}

// claim is the question whether a user's connections to an endpoint are a tier's.
type claim struct {
	from           *tier
	to             host.Endpoint
	user, acceptor host.Value
}

// isOnlyCaller rules out the machine's other processes: all of the connection's user, or for php-fpm all web servers.
func (f *follower) isOnlyCaller(t *tier, c host.Connection) bool {
	tree := f.front.tree
	toPHP := c.Local && len(f.phpFPMAt(c.To)) > 0
	if toPHP && !slices.Contains(webServers, t.name) || !toPHP && (!c.User.Known || c.User.N == 0) {
		return false
	}
	others := slices.DeleteFunc(tree.programs(), func(pid int) bool {
		_, isMember := slices.BinarySearch(t.tree.members, pid)
		// haproxy's master holds no listener, and so is no member.
		isMaster := Program(tree.table[pid].name) == HAProxy && slices.ContainsFunc(f.tiers, func(t *tier) bool {
			return t.name == HAProxy && tree.table[t.mainPID].parent == pid
		})
		return isMember || isMaster || toPHP && !slices.Contains(webServers, Program(tree.table[pid].name))
	})
	// The tiers before this one pass their requests here, so the connection is taken to be this one's.
	for _, other := range f.tiers {
		if t.isBehind(other) {
			others = slices.DeleteFunc(others, func(pid int) bool { return slices.Contains(other.tree.members, pid) })
		}
	}
	return len(f.ranAs(c.User, others)) == 0
}
