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
	news   chan news
	timer  *time.Timer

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
	connected bool
	reply     reply
	software  string
	// reusable is false if the link has closed, or will by itself.
	reusable bool
}

func newPortableTransport(l *loop) (transport, error) {
	t := &portableTransport{
		loop:       l,
		bySlot:     make([]*link, l.slots()),
		news:       make(chan news, min(2*l.slots(), 1024)),
		timer:      time.NewTimer(0),
		finWaiters: make(chan struct{}, min(l.spareFiles, l.slots()+startsPerPoll)),
	}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	return t, nil
}

func (t *portableTransport) send(s *slot) {
	k := t.bySlot[s.index]
	if k != nil && k.spent() {
		t.drop(s)
		k, s.reused = nil, false
	}
	if k != nil {
		k.request(s.resource)
		return
	}
	k = newLink(t, s)
	t.bySlot[s.index], s.open = k, s.resource.endpoint
	first := s.resource
	t.goroutines.Go(func() { k.serve(first) })
}

func (t *portableTransport) drop(s *slot) {
	t.bySlot[s.index].reset()
	t.bySlot[s.index], s.open = nil, nil
}

func (t *portableTransport) timeout(s *slot) problem {
	switch k := t.bySlot[s.index]; {
	case !k.connected:
		return connectTimedOut
	case k.answered.Load():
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
	s := n.link.slot
	if t.bySlot[s.index] != n.link {
		return
	}
	if n.connected {
		n.link.connected = true
		t.loop.connected(s, n.reply.end)
		return
	}
	if !n.reusable {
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
			t.drop(k.slot)
		}
	}
	for end := time.Now().Add(lastFinWait); len(t.finWaiters) > 0 && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
	}
	t.cancel()
	t.goroutines.Wait()
}
