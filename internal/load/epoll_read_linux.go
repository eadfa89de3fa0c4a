package load

import (
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// readsPerTurn keeps one endless body from holding up the loop.
	readsPerTurn = 32

	// While a body arrives, SO_RCVLOWAT keeps epoll quiet until much of it is
	// there. All sockets together may hold unreadBudget, far below tcp_mem.
	unreadBudget = 128 << 20
	minLowWater  = 32 << 10
	maxLowWater  = 1 << 20
)

// arrival is what one receive got. stamped says that at is when the kernel got it, and not now.
type arrival struct {
	size    int
	at, now instant
	stamped bool
}

// receive reads into the receiver's buffer. closed says that the server has hung up.
func (t *sockets) receive(c *conn, size, flags int, closed bool) (arrival, syscall.Errno) {
	n, stamp, errno := t.receiver.receive(c.socket, size, flags)
	if errno != 0 {
		return arrival{}, errno
	}
	now := t.loop.now()
	at := t.clock.instant(c.socket, stamp, c.wrote, now)
	stamped := at < now
	// A FIN may also have come since the poll.
	if n > 0 && stamped && at-c.wrote > dataClockError && (closed || now-t.polledAt > dataClockError) {
		at = withoutFIN(c.socket, at, c.wrote, now)
	}
	return arrival{n, at, now, stamped}, 0
}

// consume passes data to the tunnel's parser, to TLS or to the application.
// extra reports bytes past a reply's end.
func (t *sockets) consume(c *conn, data []byte) (extra bool, err error) {
	switch {
	case c.state == tunnelling:
		n, err := c.parser.Feed(data)
		if err != nil || !c.parser.Done() && c.parser.Status() < 300 {
			return false, err
		}
		if refusal := tunnelFailure(c.parser.Status()); refusal != nil {
			return false, refusal
		}
		// Without TLS an HTTP/2 server speaks first, and its SETTINGS may come with the proxy's reply.
		generation := c.generation
		if t.established(c); c.generation != generation || c.http2 == nil || c.tls != nil {
			return false, nil
		}
		return t.app.feed(c, data[n:])
	case c.state == handshaking:
		generation := c.generation
		if t.handshake(c, data); c.generation != generation || c.state == handshaking {
			return false, nil
		}
	case c.tls == nil:
		return t.app.feed(c, data)
	default:
		c.tls.incoming = data
	}
	for !extra && err == nil {
		var n int
		if n, err = c.tls.decrypt(t.plaintext); n == 0 {
			break
		}
		var malformed error
		if extra, malformed = t.app.feed(c, t.plaintext[:n]); malformed != nil {
			err = malformed
		}
	}
	// A renegotiation and a key update need an answer.
	if err == nil && len(c.tls.outgoing) > 0 {
		t.flush(c)
	}
	return extra, err
}

// awaitBytes keeps epoll quiet about the socket until many of so many bytes that are due have arrived.
func (t *sockets) awaitBytes(c *conn, due int64) {
	mark := int32(min(due, maxLowWater, t.unreadAllowance+int64(c.lowWater)))
	if mark < minLowWater {
		mark = 1
	}
	if c.lowWater != mark {
		t.unreadAllowance -= int64(mark - c.lowWater)
		c.lowWater = mark
		c.socket.set(unix.SOL_SOCKET, unix.SO_RCVLOWAT, mark)
	}
}
