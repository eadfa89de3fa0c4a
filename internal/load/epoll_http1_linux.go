package load

import (
	"errors"
	"io"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// Below minDiscard bytes, a copy is cheaper than one more system call.
	minDiscard = 16 << 10
	// headerRead is the first read of a reply whose body will be discarded.
	headerRead = 2 << 10
	// maxReadDelay is how long large replies may lie unread before the loop stops sending.
	maxReadDelay = 100 * time.Millisecond
)

// epollHTTP1 carries HTTP/1 on a loop's sockets. Each slot has its own connection.
type epollHTTP1 struct {
	*sockets
	bySlot []*conn
	// largeReplies is set while the last body was one to discard in the kernel.
	largeReplies bool
	// unreadFor is how long the start of the last reply lay in its socket.
	unreadFor time.Duration
	// finMisses is how many more times finFollows has failed than not, of late. finSkips counts down to its next try.
	finMisses, finSkips int
}

func newEpollHTTP1(l *loop) (_ transport, err error) {
	t := &epollHTTP1{bySlot: make([]*conn, l.slots())}
	t.sockets, err = newSockets(l, t)
	return t, err
}

func (t *epollHTTP1) send(s *slot) {
	if c := t.bySlot[s.index]; c != nil {
		t.prepare(c, s.started)
		t.flush(c)
		return
	}
	r := s.resource
	c, failure := t.open(r.endpoint, r.endpoint.tls != nil || len(r.head) > oneSegment || r.body != nil)
	if failure != nil {
		t.loop.finish(s, reply{failure: failure, end: t.loop.now()})
		return
	}
	t.bySlot[s.index], s.open, c.slot = c, r.endpoint, s
	if t.connect(c) {
		t.tryFirstWrite(c)
	}
}

// tryFirstWrite finds out whether the connection stands by writing to it.
func (t *epollHTTP1) tryFirstWrite(c *conn) {
	now := t.loop.now()
	switch n, errno := c.socket.write(c.slot.resource.head); errno {
	case 0:
		t.loop.connected(c.slot, c.slot.dialled, now)
		t.prepare(c, now)
		c.out = c.out[n:]
		t.flush(c)
	case unix.EAGAIN:
		t.watch(c, unix.EPOLLOUT)
	default:
		t.fail(c, errnoFailure(errno))
	}
}

func (t *epollHTTP1) established(c *conn, now instant) {
	t.loop.connected(c.slot, c.slot.dialled, now)
	t.prepare(c, now)
	t.flush(c)
}

// prepare sets the connection up for its slot's request, and writes nothing yet.
func (t *epollHTTP1) prepare(c *conn, now instant) {
	r := c.slot.resource
	c.parser.Reset(t.loop.expect(c.slot, &c.collector))
	t.begin(c, now)
	c.out, c.body, c.uploading = r.head, r.body, r.body != nil
	if c.tls != nil {
		c.tls.encrypt(c.out)
		c.out = nil
	}
}

func (*epollHTTP1) refill(*conn) bool { return false }

// detach frees the slot for another connection, and returns the one that it had.
func (t *epollHTTP1) detach(s *slot) *conn {
	c := t.bySlot[s.index]
	t.bySlot[s.index], s.open = nil, nil
	return c
}

func (t *epollHTTP1) drop(s *slot) { t.reset(t.detach(s)) }

func (t *epollHTTP1) timeout(s *slot) *Failure {
	c := t.bySlot[s.index]
	return timeoutFailure(c.state == exchanging, c.parser.Started())
}

func (t *epollHTTP1) fail(c *conn, f *Failure) {
	s, state := c.slot, c.state
	answered := state == exchanging && c.parser.Started()
	if t.drop(s); state != idle {
		t.loop.finish(s, reply{failure: f, answered: answered, end: t.loop.now()})
	}
}

func (t *epollHTTP1) close() {
	for _, c := range t.bySlot {
		if c != nil {
			t.drop(c.slot)
		}
	}
	t.sockets.close()
}

// afterEvent has a loop that is far behind read before it asks for more. Large bodies that
// pile up unread exhaust the kernel's socket memory, and the server would get the blame.
func (t *epollHTTP1) afterEvent(more bool) {
	if !t.largeReplies || !more || t.unreadFor <= maxReadDelay {
		t.loop.startNext()
	}
}

func (t *epollHTTP1) read(c *conn, closed bool) {
	generation := c.generation
	for range readsPerTurn {
		size, flags := t.nextRead(c)
		got, errno := t.receive(c, size, flags, closed)
		n, at := got.size, got.at
		switch {
		case errno == unix.EAGAIN:
			t.awaitMore(c)
			return
		case errno != 0:
			t.sockets.fail(c, errnoFailure(errno))
			return
		case n == 0:
			t.ended(c, at)
			return
		case c.state == exchanging && !c.parser.Started():
			c.firstByte, t.unreadFor = at, got.now-at
		}
		var extra bool
		var err error
		if flags == unix.MSG_TRUNC {
			body := int(min(int64(n), c.parser.Skippable()))
			c.parser.Skip(body)
			extra = n > body
		} else {
			extra, err = t.consume(c, t.receiver.buffer[:n])
		}
		switch {
		case c.generation != generation:
			return
		case c.state == exchanging && c.parser.Done():
			// What follows the reply, such as TLS's close_notify, has put its own time on the read.
			followed := extra || err != nil
			t.complete(c, at, got.stamped && !followed, closed, followed)
			return
		case errors.Is(err, io.EOF):
			t.ended(c, at)
			return
		case err != nil:
			t.sockets.fail(c, classify(err))
			return
		// After a short read the socket is usually empty. But on loopback, discarding lets
		// the next part in at once, so read again unless a low-water mark can be set.
		case n < size && !closed && (flags != unix.MSG_TRUNC || t.unreadAllowance >= maxLowWater):
			t.awaitMore(c)
			return
		}
	}
	t.awaitMore(c)
	t.rearm(c)
}

// nextRead returns the arguments of the next receive.
func (t *epollHTTP1) nextRead(c *conn) (size, flags int) {
	if c.discardsInKernel() {
		if due := c.parser.Skippable(); due >= minDiscard {
			// One byte more shows a body that is longer than it says, whose rest
			// would pass for the next reply.
			if _, sized := c.parser.ContentLength(); sized && due < maxDiscard {
				due++
			}
			return int(min(due, maxDiscard)), unix.MSG_TRUNC
		}
		if t.largeReplies && !c.parser.Started() {
			return headerRead, 0
		}
	}
	return len(t.receiver.buffer), 0
}

// discardsInKernel reports whether MSG_TRUNC can skip a body. Unix sockets copy in spite of it.
func (c *conn) discardsInKernel() bool {
	return c.state == exchanging && c.tls == nil && c.endpoint.unixPath == ""
}

func (*epollHTTP1) feed(c *conn, data []byte) (extra bool, err error) {
	if c.state == idle {
		return true, io.EOF // No request is pending, so the server is closing, as with a 408.
	}
	if c.parser.Done() {
		return true, nil
	}
	n, err := c.parser.Feed(data)
	return n < len(data), err
}

func (t *epollHTTP1) awaitMore(c *conn) {
	if c.discardsInKernel() {
		t.awaitBytes(c, c.parser.Skippable())
	} else {
		t.awaitBytes(c, 0)
	}
}

// finFollows waits a moment for the FIN behind a last reply. A worker of Apache serves nobody until
// we close, and would idle through our next connect. A server that is slower to close is tried less and less often.
func (t *epollHTTP1) finFollows(c *conn) bool {
	const patience, maxMisses = 50 * time.Microsecond, 10
	if t.finSkips--; t.finSkips > 0 {
		return false
	}
	for end := t.loop.now() + patience; t.loop.now() < end; {
		// What comes before the FIN, such as TLS's close_notify, is of no use.
		if n, _, errno := t.receiver.receive(c.socket, headerRead, 0); n <= 0 && errno != unix.EAGAIN {
			t.finMisses = max(t.finMisses-1, 0)
			return true
		}
	}
	t.finMisses = min(t.finMisses+1, maxMisses)
	t.finSkips = 1 << t.finMisses / 8
	return false
}

// ended handles the end of the server's side of the connection.
func (t *epollHTTP1) ended(c *conn, at instant) {
	switch {
	case c.state != exchanging || !c.parser.Started():
		t.sockets.fail(c, closedEarly)
	case c.parser.EOF() != nil:
		t.fail(c, closedMidReply)
	default:
		t.complete(c, at, false, true, false)
	}
}

// complete ends an exchange that has its complete reply. mustClose says that the
// connection cannot carry another, whatever the reply says.
func (t *epollHTTP1) complete(c *conn, at instant, stamped, closed, mustClose bool) {
	s := c.slot
	result := parsedReply(&c.parser, &c.collector, c.wrote, c.firstByte, at)
	result.stamped = stamped
	result.early = c.hasUnsent() || c.broken || s.resource.body != nil && unsentBytes(int(c.socket)) > 0
	t.largeReplies = result.bytes >= 2*minDiscard && s.resource.text == nil && !result.kept.hasBody()
	reusable := t.loop.job.Keepalive && c.parser.KeepAlive()
	t.coalescer.replied(stamped, result.bytes, reusable && !closed)
	switch {
	case c.hasUnsent() || c.broken || reusable && mustClose && !closed:
		t.drop(s)
	case closed || !reusable && t.finFollows(c):
		c.socket.close()
		t.recycle(t.detach(s))
	case !reusable:
		t.awaitFIN(t.detach(s), at)
	default:
		c.state = idle
		t.awaitBytes(c, 0)
	}
	t.loop.finish(s, result)
}
