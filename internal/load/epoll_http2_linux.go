package load

import (
	"crypto/tls"
	"errors"
	"io"
	"time"

	"golang.org/x/sys/unix"
)

// epollHTTP2 carries HTTP/2 on a loop's sockets.
type epollHTTP2 struct {
	*sockets
	*http2Streams
	// arrived is the time of the bytes that are being read.
	arrived instant
	// wakeAt is when the connections that sleep through a body are looked at anyway.
	wakeAt instant
}

// maxAwaitBody is how long a frame that ends a large body early can go unnoticed.
const maxAwaitBody = 20 * time.Millisecond

func newEpollHTTP2(l *loop) (_ transport, err error) {
	t := &epollHTTP2{wakeAt: never}
	t.http2Streams = newHTTP2Streams(l, t.dial)
	t.sockets, err = newSockets(l, t)
	return t, err
}

// epollWire is one connection of an epollHTTP2. Its conn is nil once that is closed.
type epollWire struct {
	sockets *sockets
	conn    *conn
}

func (w *epollWire) flush() {
	if w.conn != nil && w.conn.state == exchanging {
		w.sockets.flush(w.conn)
	}
}

func (w *epollWire) unsentBytes() int {
	if w.conn == nil {
		return 0
	}
	return len(w.conn.out) + len(w.conn.body) + unsentBytes(int(w.conn.socket))
}

func (w *epollWire) reset() {
	if w.conn != nil {
		w.sockets.reset(w.conn)
		w.conn = nil
	}
}

func (t *epollHTTP2) dial(link *http2Conn, s *slot) {
	wire := &epollWire{sockets: t.sockets}
	link.wire = wire
	c, failure := t.open(s.open, true)
	if failure != nil {
		link.fail(failure)
		return
	}
	wire.conn, c.http2 = c, link
	if t.connect(c) {
		// Asking again tells as soon as HTTP/1's first write does that the connection stands.
		t.connected(c, c.socket.connect(t.addresses[c.endpoint]))
	}
}

func (t *epollHTTP2) poll(wait instant) (more bool, err error) {
	t.http2Streams.flush()
	if t.wakeAt != never {
		wait = min(wait, max(t.wakeAt-t.sockets.loop.now(), 0))
	}
	if t.polledAt >= t.wakeAt {
		t.wakeAt = never
		for _, c := range t.sockets.conns {
			t.awaitBytes(c, 0)
		}
	}
	return t.sockets.poll(wait)
}

func (t *epollHTTP2) close() {
	t.http2Streams.conns.closeAll()
	t.sockets.close()
}

func (t *epollHTTP2) established(c *conn, now instant) {
	var handshake *tls.ConnectionState
	if c.tls != nil {
		handshake = &c.tls.state
	}
	t.begin(c, now)
	c.http2.established(handshake, now)
}

func (t *epollHTTP2) fail(c *conn, f *Failure) { c.http2.fail(f) }

func (t *epollHTTP2) refill(c *conn) bool {
	if c.state != exchanging || c.broken {
		return false
	}
	client, now := c.http2.client, t.sockets.loop.now()
	if client.OpenStreams() == 0 {
		c.wrote = now
	}
	c.body = client.Output(now)
	return len(c.body) > 0
}

func (t *epollHTTP2) feed(c *conn, data []byte) (extra bool, err error) {
	return false, c.http2.client.Feed(data, t.arrived)
}

// afterEvent lets as many users go on as a read may have freed, and sends their requests together.
func (t *epollHTTP2) afterEvent(bool) {
	for range t.sockets.loop.slotsPerUser * max(t.sockets.loop.job.Streams, 1) {
		if !t.sockets.loop.startNext() {
			break
		}
	}
	t.http2Streams.flush()
}

func (t *epollHTTP2) read(c *conn, closed bool) {
	link, generation := c.http2, c.generation
	for range readsPerTurn {
		size := len(t.receiver.buffer)
		got, errno := t.receive(c, size, 0, closed)
		switch {
		case errno == unix.EAGAIN:
			t.awaitMore(c)
			return
		case errno != 0:
			t.sockets.fail(c, errnoFailure(errno))
			return
		case got.size == 0:
			t.sockets.fail(c, closedEarly)
			return
		}
		t.arrived = got.at
		_, err := t.consume(c, t.receiver.buffer[:got.size])
		if c.generation != generation {
			return
		}
		// A request that starts now must not take a connection that is gone.
		link.retired = link.retired || closed || err != nil
		if link.deliver(got.at, got.stamped && err == nil) > 0 {
			t.coalescer.replied(got.stamped, int64(got.size), !link.retired)
		}
		switch {
		case c.generation != generation:
			return
		case errors.Is(err, io.EOF):
			t.sockets.fail(c, closedEarly)
			return
		case err != nil:
			t.sockets.fail(c, http2Failure(err, false))
			return
		case got.size < size && !closed:
			t.awaitMore(c)
			return
		}
	}
	t.rearm(c)
	t.awaitMore(c)
}

// awaitMore has what the frames call for sent, and sleeps through the rest of a large body. That could hide
// other frames, so it is not done on a shared connection, nor once the server has broken off a stream.
func (t *epollHTTP2) awaitMore(c *conn) {
	c.http2.flushSoon()
	var due int64
	if !t.sockets.loop.multiplexed && !t.hasBroken {
		due = c.http2.client.Due()
	}
	if c.tls != nil {
		due -= 2 * tlsRecordSize // That is more than a record, of which TLS may hold a part already.
	}
	if t.awaitBytes(c, due); c.lowWater > 1 {
		t.wakeAt = min(t.wakeAt, t.polledAt+maxAwaitBody)
	}
}
