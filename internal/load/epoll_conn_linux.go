package load

import (
	"syscall"

	"golang.org/x/sys/unix"

	"benchmatrix/internal/http1"
)

const (
	// Linux gives connect the even ports first and slows down sharply once those
	// are taken. A socket with a range of its own is offered all of them.
	manyConnections = 4096
	anyPort         = -1<<16 | 1
	// A request up to this size is one segment, which Nagle's algorithm never delays.
	oneSegment = 500

	hangup = unix.EPOLLRDHUP | unix.EPOLLHUP | unix.EPOLLERR
)

type connState uint8

const (
	connecting connState = iota
	tunnelling
	handshaking
	exchanging
	idle
	awaitingFIN
)

// conn is one connection of a loop's sockets. It is reused for the next when
// it closes, and its generation tells their events apart.
type conn struct {
	index, generation int32
	socket            socket
	watched           uint32
	lowWater          int32
	state             connState
	// broken is set once a write has found that the server is gone.
	broken bool
	// uploading says that wrote is to follow the writes.
	uploading bool

	endpoint *endpoint
	tls      *tlsSession
	// out and then body are still to be written.
	out, body []byte
	// wrote is the earliest time at which a reply can have come.
	wrote instant
	// parser reads a proxy's reply, and those of HTTP/1.
	parser http1.Parser

	// These are HTTP/1's.
	slot      *slot
	firstByte instant
	collector collector

	http2 *http2Conn
}

// open makes a connection that has yet to connect.
func (t *sockets) open(e *endpoint, noDelay bool) (c *conn, _ *Failure) {
	fd, errno := newSocket(t.addresses[e].family)
	if errno != 0 {
		return nil, errnoFailure(errno)
	}
	if e.unixPath == "" {
		fd.set(unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1)
		if noDelay {
			fd.set(unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
		}
		if t.loop.job.Concurrency > manyConnections {
			fd.set(unix.IPPROTO_IP, unix.IP_LOCAL_PORT_RANGE, anyPort)
		}
	}
	if source := t.loop.source(e); source.IsValid() {
		// Otherwise bind would take a port that no connection to any other address could share.
		fd.set(unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT, 1)
		if errno := fd.bind(t.sources[source]); errno != 0 {
			fd.close()
			return nil, bindFailure(errno)
		}
	}
	if last := len(t.unused) - 1; last >= 0 {
		c, t.unused = t.unused[last], t.unused[:last]
	} else {
		c = &conn{index: int32(len(t.conns))}
		t.conns = append(t.conns, c)
	}
	c.socket, c.endpoint, c.state, c.lowWater, c.watched, c.broken, c.uploading = fd, e, connecting, 1, 0, false, false
	t.coalescer.settingUp++
	return c, nil
}

// connect returns true if it leaves the next step to the caller. That saves a round through
// epoll: on loopback the handshake is usually over when connect returns.
func (t *sockets) connect(c *conn) (isLikelyConnected bool) {
	e := c.endpoint
	errno := c.socket.connect(t.addresses[e])
	if errno == unix.EINPROGRESS && e.address.Addr().IsLoopback() && e.tls == nil && e.tunnel == nil {
		return true
	}
	t.connected(c, errno)
	return false
}

// connected takes the result of a connect.
func (t *sockets) connected(c *conn, errno syscall.Errno) {
	switch errno {
	case 0:
		t.established(c)
	case unix.EINPROGRESS, unix.EALREADY:
		t.watch(c, unix.EPOLLOUT)
	default:
		t.fail(c, errnoFailure(errno))
	}
}

// watch has epoll report the connection's input and the extra events. It
// returns false if it had to fail the connection.
func (t *sockets) watch(c *conn, extra uint32) bool {
	events := c.watched | unix.EPOLLIN | unix.EPOLLRDHUP | unix.EPOLLET | extra
	if events == c.watched {
		return true
	}
	operation := unix.EPOLL_CTL_MOD
	if c.watched == 0 {
		operation = unix.EPOLL_CTL_ADD
	}
	c.watched = events
	errno := t.poller.control(operation, c.socket, c.event())
	if errno != 0 {
		t.fail(c, errnoFailure(errno))
	}
	return errno == 0
}

func (c *conn) event() unix.EpollEvent {
	return unix.EpollEvent{Events: c.watched, Fd: c.index, Pad: c.generation}
}

func (t *sockets) handle(c *conn, events uint32) {
	generation := c.generation
	switch {
	case c.state == awaitingFIN:
		if events&hangup != 0 {
			c.socket.close()
			t.recycle(c)
		}
		return
	case c.state == connecting:
		if events&unix.EPOLLERR != 0 {
			code, _ := unix.GetsockoptInt(int(c.socket), unix.SOL_SOCKET, unix.SO_ERROR)
			t.fail(c, errnoFailure(syscall.Errno(code)))
			return
		}
		t.established(c)
	case events&unix.EPOLLOUT != 0 && c.hasUnsent():
		t.flush(c)
	}
	if c.generation == generation && c.state != awaitingFIN && events&(unix.EPOLLIN|hangup) != 0 {
		t.app.read(c, events&hangup != 0)
	}
}

// established takes the connection to its next stage: tunnel, TLS, request.
func (t *sockets) established(c *conn) {
	switch e := c.endpoint; {
	case c.state < tunnelling && e.tunnel != nil:
		c.state, c.out = tunnelling, e.tunnel
		c.parser.Reset(http1.Expect{Tunnel: true})
		t.flush(c)
	case c.state < handshaking && e.tls != nil:
		c.state, c.tls = handshaking, newTLSSession(e.tls)
		t.handshake(c, nil)
	default:
		t.app.established(c, t.loop.now())
	}
}

func (t *sockets) handshake(c *conn, data []byte) {
	switch done, err := c.tls.handshake(data); {
	case err != nil:
		t.fail(c, handshakeFailure(err))
	case done:
		t.loop.shookHands(&c.tls.state)
		t.established(c)
	default:
		t.flush(c)
	}
}

// begin notes that the connection carries a request from now on.
func (t *sockets) begin(c *conn, now instant) {
	if c.state < exchanging {
		t.coalescer.settingUp--
	}
	c.state, c.wrote = exchanging, now
}

func (c *conn) hasUnsent() bool {
	return len(c.out) > 0 || len(c.body) > 0 || c.tls != nil && len(c.tls.outgoing) > 0
}

// flush writes until all is written or the socket is full.
func (t *sockets) flush(c *conn) {
	for c.hasUnsent() || t.app.refill(c) {
		if len(c.out) == 0 {
			c.takeNext()
			continue
		}
		if c.uploading && !c.parser.Started() {
			c.wrote = t.loop.now()
		}
		switch n, errno := c.socket.write(c.out); errno {
		case 0:
			c.out = c.out[n:]
		case unix.EAGAIN:
			t.watch(c, unix.EPOLLOUT)
			return
		case unix.EPIPE, unix.ECONNRESET:
			// The server may have replied before it hung up. Epoll reports both.
			c.out, c.body, c.broken = nil, nil, true
			if t.watch(c, 0) {
				t.rearm(c)
			}
			return
		default:
			t.fail(c, errnoFailure(errno))
			return
		}
	}
	t.watch(c, 0)
}

// takeNext moves the next bytes to write into out.
func (c *conn) takeNext() {
	if c.tls == nil {
		c.out, c.body = c.body, nil
		return
	}
	if len(c.tls.outgoing) == 0 {
		// Piece by piece, or each connection would hold a copy of a large upload.
		piece := min(len(c.body), 4*tlsRecordSize)
		c.tls.encrypt(c.body[:piece])
		c.body = c.body[piece:]
	}
	c.out = c.tls.takeOutgoing()
}

// rearm has epoll report again what is ready, although that is no new edge.
func (t *sockets) rearm(c *conn) {
	_ = t.poller.control(unix.EPOLL_CTL_MOD, c.socket, c.event()) // If it fails, the timeout ends the exchange.
}

func (t *sockets) fail(c *conn, f *Failure) {
	if c.state == handshaking {
		f = handshakeFailure(f)
	}
	t.app.fail(c, f)
}
