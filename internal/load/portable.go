package load

import (
	"context"
	"sync"
	"time"
)

// Portable is the engine for any system and any protocol. It runs goroutines for
// each connection, on the standard library's sockets.
type Portable struct{}

// Run implements Engine.
func (Portable) Run(ctx context.Context, job Job, watch Watch) (Sample, error) {
	return localEngine{newTransport: protocols[job.Protocol].newTransport}.measure(ctx, &job, watch)
}

// eventQueue is the part that all portable transports share. It brings the events
// of their goroutines to the loop's goroutine.
type eventQueue struct {
	loop   *loop
	events chan event
	// handle is the transport's. It passes the events that still apply to deliver.
	handle func(event)
	timer  *time.Timer

	goroutines sync.WaitGroup
	// ctx ends when nobody reads the events any more.
	ctx    context.Context
	cancel context.CancelFunc
}

// event says that a connection is established, or that an exchange has ended.
type event struct {
	conn      *netConn
	slot      *slot
	connected bool
	reply     reply
	software  string
	// reusable is false if the slot cannot keep the connection.
	reusable bool
	// run takes the place of all that, for a transport that does its work on the loop's goroutine.
	run func()
}

func newEventQueue(l *loop, handle func(event)) *eventQueue {
	q := &eventQueue{loop: l, handle: handle, events: make(chan event, min(2*l.slots(), 1024)), timer: time.NewTimer(0)}
	q.ctx, q.cancel = context.WithCancel(context.Background())
	return q
}

// post queues an event, from any goroutine.
func (q *eventQueue) post(e event) {
	select {
	case q.events <- e:
	case <-q.ctx.Done():
	}
}

func (q *eventQueue) poll(wait time.Duration) (more bool, err error) {
	if len(q.events) == 0 && wait > 0 {
		q.timer.Reset(wait)
		select {
		case e := <-q.events:
			q.handle(e)
		case <-q.timer.C:
		}
	}
	for range len(q.events) {
		q.handle(<-q.events)
	}
	return len(q.events) > 0, nil
}

// pause and resume have nothing to do: the goroutines go on reading, and send takes no closed connection.
func (q *eventQueue) pause()  {}
func (q *eventQueue) resume() {}

// deliver reports an event to the loop.
func (q *eventQueue) deliver(e *event) {
	switch s := e.slot; {
	case e.connected:
		e.conn.connected = true
		if e.conn.handshake != nil {
			q.loop.shookHands(e.conn.handshake)
		}
		q.loop.connected(s, e.conn.dialled, e.reply.end)
	case s.resource != nil:
		if q.loop.software == "" && !s.user.pastFirst {
			q.loop.software = e.software
		}
		// The connection may have closed just before the request was made.
		e.reply.end = max(e.reply.end, s.started)
		if e.reply.failure != nil {
			// That may have been during a pause, after which the clock was set back.
			e.reply.end = min(e.reply.end, q.loop.now())
		}
		q.loop.finish(s, e.reply)
		q.loop.startNext()
	}
}

// stop discards further events, and waits for the goroutines.
func (q *eventQueue) stop() {
	q.cancel()
	q.goroutines.Wait()
}

type bodyBuffer [64 << 10]byte

// bodyBuffers serve the connections that are in the middle of a large reply.
var bodyBuffers = sync.Pool{New: func() any { return new(bodyBuffer) }}
