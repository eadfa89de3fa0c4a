package load

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

const (
	// Below minDiscard bytes, a copy is cheaper than one more system call.
	minDiscard = 16 << 10
	// headerRead is the first read of a reply whose body will be discarded.
	headerRead = 2 << 10
	// readsPerTurn keeps one endless body from holding up the loop.
	readsPerTurn = 32

	// While a body arrives, SO_RCVLOWAT keeps epoll quiet until much of it is
	// there. All sockets together may hold unreadBudget, far below tcp_mem.
	unreadBudget = 128 << 20
	minLowWater  = 32 << 10
	maxLowWater  = 1 << 20
)

// read takes what the socket holds. closed says that the server has hung up,
// so reading must go on after a short read, up to the EOF.
func (t *epollTransport) read(c *conn, closed bool) {
	generation := c.generation
	for range readsPerTurn {
		size, flags := t.nextRead(c)
		n, stamp, errno := t.receiver.receive(c.socket, size, flags)
		switch {
		case errno == unix.EAGAIN:
			t.awaitMore(c)
			return
		case errno != 0:
			t.fail(c, errnoFailure(errno))
			return
		}
		now := t.loop.now()
		at := t.clock.instant(c.socket, stamp, c.wrote, now)
		if n == 0 {
			t.ended(c, at)
			return
		}
		stamped := at < now
		// A FIN may also have come since the poll.
		if stamped && at-c.wrote > dataClockError && (closed || now-t.polledAt > dataClockError) {
			at = withoutFIN(c.socket, at, c.wrote, now)
		}
		if c.state == exchanging && !c.parser.Started() {
			c.firstByte, t.unreadFor = at, now-at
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
			t.complete(c, at, stamped && !followed, closed, followed)
			return
		case errors.Is(err, io.EOF):
			t.ended(c, at)
			return
		case err != nil:
			t.fail(c, classify(err))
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
func (t *epollTransport) nextRead(c *conn) (size, flags int) {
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
	return c.state == exchanging && c.tls == nil && c.slot.open.unixPath == ""
}

// consume passes data to the tunnel's parser, to TLS or to the reply's parser.
// extra reports bytes past a reply's end.
func (t *epollTransport) consume(c *conn, data []byte) (extra bool, err error) {
	switch {
	case c.state == tunnelling:
		if _, err := c.parser.Feed(data); err != nil || !c.parser.Done() && c.parser.Status() < 300 {
			return false, err
		}
		if refusal := tunnelFailure(c.parser.Status()); refusal != nil {
			return false, refusal
		}
		t.established(c)
		return false, nil
	case c.state == handshaking:
		generation := c.generation
		if t.handshake(c, data); c.generation != generation || c.state == handshaking {
			return false, nil
		}
	case c.tls == nil:
		return c.feed(data)
	default:
		c.tls.incoming = data
	}
	for !extra && err == nil {
		var n int
		if n, err = c.tls.decrypt(t.plaintext); n == 0 {
			break
		}
		var malformed error
		if extra, malformed = c.feed(t.plaintext[:n]); malformed != nil {
			err = malformed
		}
	}
	return extra, err
}

func (c *conn) feed(data []byte) (extra bool, err error) {
	if c.state == idle {
		return true, io.EOF // No request is pending, so the server is closing, as with a 408.
	}
	if c.parser.Done() {
		return true, nil
	}
	n, err := c.parser.Feed(data)
	return n < len(data), err
}

// awaitMore sets how many bytes must arrive before epoll reports the socket again.
func (t *epollTransport) awaitMore(c *conn) {
	var mark int64
	if c.discardsInKernel() {
		mark = min(c.parser.Skippable(), maxLowWater, t.unreadAllowance+int64(c.lowWater))
	}
	if mark < minLowWater {
		mark = 1
	}
	t.setLowWater(c, int32(mark))
}

func (t *epollTransport) setLowWater(c *conn, mark int32) {
	if c.lowWater != mark {
		t.unreadAllowance -= int64(mark - c.lowWater)
		c.lowWater = mark
		c.socket.set(unix.SOL_SOCKET, unix.SO_RCVLOWAT, mark)
	}
}

// ended handles the end of the server's side of the connection.
func (t *epollTransport) ended(c *conn, at instant) {
	switch {
	case c.state != exchanging || !c.parser.Started():
		t.fail(c, closedEarly)
	case c.parser.EOF() != nil:
		t.fail(c, closedMidReply)
	default:
		t.complete(c, at, false, true, false)
	}
}

// complete ends an exchange that has its complete reply. mustClose says that the
// connection cannot carry another, whatever the reply says.
func (t *epollTransport) complete(c *conn, at instant, stamped, closed, mustClose bool) {
	s := c.slot
	result := parsedReply(&c.parser, &c.collector, c.wrote, c.firstByte, at)
	result.stamped = stamped
	result.early = c.hasUnsent() || c.broken || s.resource.body != nil && unsentBytes(int(c.socket)) > 0
	t.largeReplies = result.bytes >= 2*minDiscard && s.resource.text == nil && !result.kept.hasBody()
	reusable := t.loop.job.Keepalive && c.parser.KeepAlive()
	t.coalescer.replied(&result, reusable && !closed)
	switch {
	case c.hasUnsent() || c.broken || reusable && mustClose && !closed:
		t.drop(s)
	case closed:
		c.socket.close()
		t.recycle(c)
	case !reusable:
		t.awaitFIN(c, at)
	default:
		c.state = idle
		t.setLowWater(c, 1)
	}
	t.loop.finish(s, result)
}
