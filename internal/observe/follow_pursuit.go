package observe

import (
	"slices"
	"sync/atomic"

	"benchmatrix/internal/host"
)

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
		sockets = f.readSockets()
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
