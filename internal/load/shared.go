package load

// sharing is the part of a multiplexed connection that sharedConns keeps.
type sharing struct {
	key   sharingKey
	slots int
	// retired says that the connection takes no more requests, and served that it has had a reply.
	retired, served bool
}

type sharingKey struct {
	group    int32
	endpoint *endpoint
}

func (s *sharing) share() *sharing { return s }

// sharedConn is a pointer to a struct that embeds sharing.
type sharedConn interface {
	comparable
	share() *sharing
	close()
}

// sharedConns gives the slots of a group one connection to each endpoint, which closes with its last slot.
type sharedConns[C sharedConn] struct {
	bySlot []C
	latest map[sharingKey]C
}

func newSharedConns[C sharedConn](l *loop) sharedConns[C] {
	return sharedConns[C]{bySlot: make([]C, l.slots()), latest: map[sharingKey]C{}}
}

// attach returns the connection for the slot's resource. One that is new has yet to be dialled.
func (p *sharedConns[C]) attach(s *slot, create func(*endpoint) C) (c C, isNew bool) {
	var none C
	if c = p.bySlot[s.index]; c != none && c.share().retired {
		p.detach(s)
	}
	if c = p.bySlot[s.index]; c == none {
		key := sharingKey{s.group, s.resource.endpoint}
		if c = p.latest[key]; c == none || c.share().retired {
			c, isNew = create(key.endpoint), true
			p.latest[key], c.share().key = c, key
		}
		c.share().slots++
		p.bySlot[s.index], s.open = c, key.endpoint
	}
	s.reused = c.share().served
	return c, isNew
}

func (p *sharedConns[C]) detach(s *slot) {
	var none C
	c := p.bySlot[s.index]
	p.bySlot[s.index], s.open = none, nil
	shared := c.share()
	if shared.slots--; shared.slots > 0 {
		return
	}
	if p.latest[shared.key] == c {
		delete(p.latest, shared.key)
	}
	c.close()
}

// closeAll may close a connection more than once.
func (p *sharedConns[C]) closeAll() {
	var none C
	for _, c := range p.bySlot {
		if c != none {
			c.close()
		}
	}
}
