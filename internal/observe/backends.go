package observe

import (
	"cmp"
	"context"
	"slices"

	"benchmatrix/internal/host"
)

// openNamed finds a backend that the matrix file names, with all its listeners. It has no
// tree if its block does not lead to a process.
func (w *Watch) openNamed(ctx context.Context, place Location, depth int) *tier {
	t := &tier{observed: &observed{Location: place, subject: "A backend"}, watch: w, named: true, depth: depth, status: openStatus(ctx, place.StatusURL)}
	w.observer.mutex.Lock()
	if t.Local = true; place.SSH != "" || place.PID != 0 || place.PIDFile != "" || place.ErrorLog != "" {
		w.observer.connect(ctx, t.observed)
	}
	w.observer.mutex.Unlock()
	if t.system == nil {
		return t
	}
	var tree *processTree
	if t.SSH == w.front.SSH && w.front.tree != nil {
		t.machine, tree = w.front.machine, w.front.tree.sibling()
	} else {
		t.machine, tree = readLimits(t.system, Location{Destination: t.Destination}), newProcessTree(t.system)
	}
	roots := t.readPIDFile(tree)
	if len(roots) == 0 {
		roots = tree.lookup(t.PID)
	}
	listeners := t.system.Sockets(host.Selection{})
	if len(roots) == 0 || listeners == nil {
		t.open()
		return t
	}
	held := t.system.OpenSockets(tree.descendants([]int{roots[0].pid}))
	endpoints := listeners.Endpoints(func(inode uint32) bool { return held[inode] })
	// The command may be a wrapper around the program that listens.
	if len(endpoints) > 0 {
		if owners := tree.socketOwners(listeners.Listener(endpoints[0]).Inodes, roots[0].pid); len(owners) > 0 {
			roots = owners
		}
	}
	t.follow(tree, roots)
	t.open()
	if len(endpoints) == 0 {
		endpoints = slices.DeleteFunc(listeners.Endpoints(func(uint32) bool { return true }), func(at host.Endpoint) bool {
			_, configured := poolAt(t.pools, at)
			return !configured
		})
	}
	for _, at := range endpoints {
		t.addQueue(at, listeners.Listener(at))
	}
	return t
}

// openFound makes a tier of a program on the front server's machine. roots is empty if its processes are not known.
func (w *Watch) openFound(roots []processID, depth int) *tier {
	front := w.front
	t := &tier{observed: &observed{Location: Location{Local: true, SSH: front.SSH}, system: front.system, machine: front.machine}, watch: w, depth: depth}
	if tree := front.tree.sibling(); tree.name(roots) != "" {
		t.follow(tree, roots)
	}
	t.open()
	return t
}

// tierOf returns the tier that has these main processes on the front server's machine, or nil.
func (w *Watch) tierOf(roots []processID) *tier {
	for _, t := range w.tiers {
		if t.tree == nil || t.SSH != w.front.SSH {
			continue
		}
		// A worker may listen by itself. A child with another name is another program.
		if slices.Contains(t.tree.roots, roots[0]) || slices.Contains(t.tree.members, roots[0].pid) && t.tree.name(roots) == t.server.Software {
			return t
		}
	}
	return nil
}

// observeBackends takes the last reading of the tiers behind the front server, and adds them to its observation.
func (w *Watch) observeBackends(ctx context.Context, front *Observation) {
	backends := slices.SortedStableFunc(slices.Values(w.tiers[1:]), func(a, b *tier) int { return cmp.Compare(a.depth, b.depth) })
	// A block that leads to no process only lends its log and its status page to the tier that they are of.
	var lenders []Observation
	var watched []*tier
	listeners := w.readListeners()
	for _, t := range backends {
		q, b := t.busiestQueue(), Backend{Depth: t.depth, Named: t.named, Host: t.SSH, Elsewhere: t.SSH != w.front.SSH}
		if t.system != nil {
			after := front.After
			if b.Elsewhere || w.front.system == nil {
				after = readLimits(t.system, Location{Destination: t.Destination})
			}
			if after.Listener = nil; q.before != nil {
				after.Listener = listeners[t.SSH].Listener(q.at)
			}
			b.Observation = t.observe(q, after, front.Elapsed)
		}
		b.SocketPath, b.Calls = q.at.Path, float64(q.calls())/float64(max(w.follower.surveys, 1))
		status, unread := t.status.close(ctx)
		b.Status, front.Unread = status, slices.Concat(front.Unread, t.unreadNotes(), unread)
		if t.tree == nil && len(t.queues) == 0 {
			lenders = append(lenders, b.Observation)
		} else {
			watched, front.Backends = append(watched, t), append(front.Backends, b)
		}
	}
	for i, t := range watched {
		front.Backends[i].Caller = slices.Index(watched, t.caller) + 1
	}
	front.leaveOutNested(append([]*tier{w.front}, watched...))
	// php-fpm's page is reached through the front server, so it may be in that one's block.
	if front.Status.Program == PHPFPM {
		lenders, front.Status = append(lenders, Observation{Status: front.Status}), Status{}
	}
	for _, lender := range lenders {
		front.lend(lender)
	}
}

// lend gives a log and a status page to the backend that they must be of, or else makes a backend of them.
func (o *Observation) lend(from Observation) {
	program := from.Status.Program
	if program == "" && from.Log.MaxChildren > 0 {
		program = PHPFPM
	}
	var owners []*Backend
	for i := range o.Backends {
		if b := &o.Backends[i]; program == "" || b.Tier() == program || b.Tier() == "" {
			owners = append(owners, b)
		}
	}
	switch {
	case len(owners) == 1:
		owners[0].Status = cmp.Or(owners[0].Status, from.Status)
		if from.Log.Read {
			owners[0].Log = from.Log
		}
	case len(owners) == 0 && program != "":
		o.Backends = append(o.Backends, Backend{Observation: Observation{Status: from.Status, Log: from.Log}, Depth: len(o.Backends) + 1, Named: true, Elsewhere: true})
	}
}

// leaveOutNested keeps a tier from counting the CPU time of another that descends from it, as when one script starts both.
func (o *Observation) leaveOutNested(tiers []*tier) {
	observations := o.tiers()
	for i, inner := range tiers {
		// The smallest tier around it has the time. Any larger one loses it with that one's.
		outer := -1
		for j, t := range tiers {
			if j != i && t.tree != nil && t.SSH == inner.SSH && slices.Contains(t.tree.members, inner.mainPID) &&
				(outer < 0 || len(t.tree.members) < len(tiers[outer].tree.members)) {
				outer = j
			}
		}
		if outer >= 0 {
			from, whole := observations[outer], inner.meter.whole
			from.CPUUsage.Server = max(0, from.CPUUsage.Server-whole.loaded/o.Elapsed.Seconds())
			from.CPUTime.Value, from.RestCPUTime.Value = max(0, from.CPUTime.Value-whole.loaded), max(0, from.RestCPUTime.Value-whole.rested)
		}
	}
}

// readListeners returns the listeners of each machine on which a backend's queue is followed.
func (w *Watch) readListeners() map[string]*host.Sockets {
	listeners := map[string]*host.Sockets{}
	for _, t := range w.tiers[1:] {
		if _, read := listeners[t.SSH]; !read && len(t.queues) > 0 {
			listeners[t.SSH] = t.system.Sockets(host.Selection{})
		}
	}
	return listeners
}
