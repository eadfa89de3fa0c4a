package load

import (
	"context"
	"sync"
	"time"
)

// Portable is the engine for any system, and for HTTP/2: a goroutine for each
// connection, on the standard library's sockets.
type Portable struct{}

// Run implements Engine.
func (Portable) Run(ctx context.Context, job Job, watch Watch) (Sample, error) {
	return localEngine{newTransport: newPortableTransport}.measure(ctx, &job, watch)
}

// portableTransport turns what its links' goroutines find into calls on the loop.
type portableTransport struct {
	loop   *loop
	bySlot []*link
	// streams has each slot's latest exchange, under HTTP/2.
	streams []*stream
	news    chan news
	timer   *time.Timer

	goroutines sync.WaitGroup
	// finWaiters has a place for each connection that may wait for its FIN.
	finWaiters chan struct{}
	// ctx ends when nobody reads the news any more.
	ctx    context.Context
	cancel context.CancelFunc
}

// news is a link's message to the loop: it has connected, or an exchange has ended.
type news struct {
	link      *link
	slot      *slot
	connected bool
	reply     reply
	software  string
	// reusable is false if the slot cannot keep the link. Under HTTP/1 it has
	// then closed, or will by itself.
	reusable bool
}

func newPortableTransport(l *loop) (transport, error) {
	t := &portableTransport{
		loop:       l,
		bySlot:     make([]*link, l.slots()),
		streams:    make([]*stream, l.slots()),
		news:       make(chan news, min(2*l.slots(), 1024)),
		timer:      time.NewTimer(0),
		finWaiters: make(chan struct{}, min(l.spareFiles, l.slots()+startsPerPoll)),
	}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	return t, nil
}

func (t *portableTransport) send(s *slot) {
	if k := t.bySlot[s.index]; k != nil && k.spent() {
		t.release(s)
		s.reused = s.reused && t.shared(s) != nil
	}
	k, r := t.bySlot[s.index], s.resource
	if k == nil {
		k = t.attach(s)
	} else if r.h2 == nil {
		k.request(r)
	}
	if r.h2 != nil {
		t.streams[s.index] = &stream{link: k, slot: s, resource: r}
		t.goroutines.Go(t.streams[s.index].exchange)
	}
}

// attach gives the slot a link. A new one sends its first HTTP/1 request itself.
func (t *portableTransport) attach(s *slot) *link {
	k, first := t.shared(s), s.resource
	if k == nil {
		k = newLink(t, s)
		t.goroutines.Go(func() { k.serve(first) })
	}
	k.holders++
	t.bySlot[s.index], s.open = k, k.endpoint
	return k
}

// shared returns the user's link that the slot can join, or nil.
func (t *portableTransport) shared(s *slot) *link {
	if !t.loop.multiplexed {
		return nil
	}
	for i := range s.user.slots {
		if k := t.bySlot[s.user.slots[i].index]; k != nil && k.endpoint == s.resource.endpoint && !k.spent() {
			return k
		}
	}
	return nil
}

// release takes the slot off its link, which closes with the last one.
func (t *portableTransport) release(s *slot) {
	k := t.bySlot[s.index]
	if k.holders--; k.holders == 0 {
		k.reset()
	}
	t.bySlot[s.index], s.open = nil, nil
}

func (t *portableTransport) drop(s *slot) {
	// An exchange is given up only with its whole page, so no other needs the link.
	if s.resource != nil {
		t.bySlot[s.index].reset()
	}
	t.release(s)
}

func (t *portableTransport) timeout(s *slot) problem {
	k := t.bySlot[s.index]
	answered := &k.answered
	if stream := t.streams[s.index]; stream != nil {
		answered = &stream.answered
	}
	switch {
	case !k.connected:
		return connectTimedOut
	case answered.Load():
		return replyTimedOut
	}
	return waitTimedOut
}

func (t *portableTransport) poll(wait time.Duration) error {
	if len(t.news) == 0 && wait > 0 {
		t.timer.Reset(wait)
		select {
		case n := <-t.news:
			t.handle(&n)
		case <-t.timer.C:
		}
	}
	for range len(t.news) {
		n := <-t.news
		t.handle(&n)
	}
	return nil
}

func (t *portableTransport) handle(n *news) {
	s := n.slot
	if t.bySlot[s.index] != n.link {
		return
	}
	if n.connected {
		n.link.connected = true
		t.loop.connected(s, n.reply.end)
		return
	}
	switch {
	case n.reusable:
	case t.loop.job.Protocol == H2:
		t.release(s)
	default:
		t.bySlot[s.index], s.open = nil, nil
	}
	if s.resource == nil {
		return
	}
	if t.loop.software == "" && !s.user.hasDocument {
		t.loop.software = n.software
	}
	// A link may have found itself closed just before the request was made.
	n.reply.end = max(n.reply.end, s.started)
	t.loop.finish(s, n.reply)
	t.loop.startNext()
}

func (t *portableTransport) tell(n news) {
	select {
	case t.news <- n:
	case <-t.ctx.Done():
	}
}

func (t *portableTransport) close() {
	for _, k := range t.bySlot {
		if k != nil {
			k.reset()
		}
	}
	for end := time.Now().Add(lastFinWait); len(t.finWaiters) > 0 && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
	}
	t.cancel()
	t.goroutines.Wait()
}
