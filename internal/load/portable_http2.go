package load

// portableHTTP2 carries HTTP/2 on the standard library's sockets. Goroutines only read
// and write, and leave all else to the loop's.
type portableHTTP2 struct {
	*eventQueue
	*http2Streams
}

func newPortableHTTP2(l *loop) (transport, error) {
	t := &portableHTTP2{eventQueue: newEventQueue(l, func(e event) { e.run() })}
	t.http2Streams = newHTTP2Streams(l, func(c *http2Conn, s *slot) {
		w := &portableWire{netConn: newNetConn(l, s.open), transport: t, conn: c, consumed: make(chan struct{}, 1)}
		c.wire = w
		t.goroutines.Go(w.serve)
	})
	return t, nil
}

func (t *portableHTTP2) poll(wait instant) (more bool, err error) {
	t.flush()
	return t.eventQueue.poll(wait)
}

// resume learns which connections the server has closed, or is about to.
func (t *portableHTTP2) resume() { _, _ = t.poll(0) } // It never fails.

func (t *portableHTTP2) close() {
	t.conns.closeAll()
	t.stop()
}

// portableWire is one connection of a portableHTTP2.
type portableWire struct {
	*netConn
	transport *portableHTTP2
	conn      *http2Conn
	// consumed tells the reader that the loop is done with its buffer.
	consumed chan struct{}
	// writing belongs to the loop's goroutine.
	writing bool
}

func (w *portableWire) now() instant { return w.conn.streams.loop.now() }

// onLoop has the loop's goroutine do some work, unless the connection is closed by then.
func (w *portableWire) onLoop(work func()) {
	w.transport.post(event{run: func() {
		if w.ctx.Err() == nil {
			work()
		}
	}})
}

func (w *portableWire) serve() {
	defer w.close()
	if failure := w.connect(); failure != nil {
		w.onLoop(func() { w.conn.fail(failure) })
		return
	}
	connected := w.now()
	w.onLoop(func() {
		if w.handshake != nil {
			w.conn.streams.loop.shookHands(w.handshake)
		}
		w.conn.established(w.handshake, connected)
	})
	buffer := make([]byte, 4<<10)
	for {
		n, err := w.stream.Read(buffer)
		at := w.now()
		w.onLoop(func() { w.received(buffer[:n], at, err) })
		select {
		case <-w.consumed:
		case <-w.ctx.Done():
			return
		}
		if n == len(buffer) && n < len(bodyBuffer{}) {
			buffer = make([]byte, 4*n)
		}
	}
}

// close waits for the loop to reset the connection, which may be before the dial has given it a socket.
func (w *portableWire) close() {
	<-w.ctx.Done()
	w.reset()
}

func (w *portableWire) received(data []byte, at instant, readErr error) {
	c, l := w.conn, w.conn.streams.loop
	// The clock is set back after a pause.
	at = min(at, l.now())
	err := c.client.Feed(data, at)
	w.consumed <- struct{}{}
	if err == nil {
		err = readErr
	}
	c.retired = c.retired || err != nil
	ended := c.deliver(at, false)
	if err != nil {
		c.fail(http2Failure(err, false))
	}
	for range ended {
		l.startNext()
	}
	w.flush()
	w.transport.flush()
}

// flush reports no error of a write: the reader finds the same, and any reply before it.
func (w *portableWire) flush() {
	if w.writing || !w.conn.connected || w.ctx.Err() != nil {
		return
	}
	data := w.conn.client.Output(w.now())
	if w.writing = len(data) > 0; !w.writing {
		return
	}
	w.transport.goroutines.Go(func() {
		if _, err := w.stream.Write(data); err == nil {
			w.onLoop(func() {
				w.writing = false
				w.flush()
			})
		}
	})
}
