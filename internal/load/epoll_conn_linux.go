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

// conn is one connection of an epollTransport. It is reused for the next when
// it closes, and its generation tells their events apart.
type conn struct {
	index, generation int32
	socket            socket
	watched           uint32
	lowWater          int32
	state             connState
	// broken is set once a write has found that the server is gone.
	broken bool

	slot *slot
	tls  *tlsSession
	// out and then body are still to be written.
	out, body        []byte
	wrote, firstByte instant
	parser           http1.Parser
	collector        collector
}

func (t *epollTransport) dial(s *slot) {
	e := s.resource.endpoint
	address := t.addresses[e]
	fd, errno := newSocket(address.family)
	if errno != 0 {
		t.loop.finish(s, reply{failure: errnoFailure(errno), end: t.loop.now()})
		return
	}
	c := t.attach(s, fd)
	if e.unixPath == "" {
		fd.set(unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1)
		if e.tls != nil || len(s.resource.head) > oneSegment || s.resource.body != nil {
			fd.set(unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
		}
		if t.loop.job.Concurrency > manyConnections {
			fd.set(unix.IPPROTO_IP, unix.IP_LOCAL_PORT_RANGE, anyPort)
		}
	}
	switch errno := fd.connect(address); {
	case errno == 0:
		t.established(c)
	case errno != unix.EINPROGRESS:
		t.fail(c, errnoFailure(errno))
	case e.address.Addr().IsLoopback() && e.tls == nil && e.tunnel == nil:
		t.tryFirstWrite(c)
	default:
		t.watch(c, unix.EPOLLOUT)
	}
}

// tryFirstWrite saves a round through epoll: on loopback the handshake is
// usually over when connect returns.
func (t *epollTransport) tryFirstWrite(c *conn) {
	now := t.loop.now()
	switch n, errno := c.socket.write(c.slot.resource.head); errno {
	case 0:
		t.loop.connected(c.slot, now)
		t.prepare(c, now)
		c.out = c.out[n:]
		t.flush(c)
	case unix.EAGAIN:
		t.watch(c, unix.EPOLLOUT)
	default:
		t.fail(c, errnoFailure(errno))
	}
}

// watch has epoll report the connection's input and the extra events. It
// returns false if it had to fail the connection.
func (t *epollTransport) watch(c *conn, extra uint32) bool {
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

func (t *epollTransport) handle(c *conn, events uint32) {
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
		t.read(c, events&hangup != 0)
	}
}

// established takes the connection to its next stage: tunnel, TLS, request.
func (t *epollTransport) established(c *conn) {
	switch e := c.slot.open; {
	case c.state < tunnelling && e.tunnel != nil:
		c.state, c.out = tunnelling, e.tunnel
		c.parser.Reset(http1.Expect{Tunnel: true})
		t.flush(c)
	case c.state < handshaking && e.tls != nil:
		c.state, c.tls = handshaking, newTLSSession(e.tls)
		t.handshake(c, nil)
	default:
		now := t.loop.now()
		t.loop.connected(c.slot, now)
		t.request(c, now)
	}
}

func (t *epollTransport) handshake(c *conn, data []byte) {
	switch done, err := c.tls.handshake(data); {
	case err != nil:
		t.fail(c, handshakeFailure(err))
	case done:
		state := c.tls.client.ConnectionState()
		t.loop.shookHands(&state)
		t.established(c)
	default:
		t.flush(c)
	}
}

func (t *epollTransport) request(c *conn, now instant) {
	t.prepare(c, now)
	t.flush(c)
}

// prepare sets the connection up for its slot's request, and writes nothing yet.
func (t *epollTransport) prepare(c *conn, now instant) {
	r := c.slot.resource
	expect := c.collector.expect(r)
	if t.loop.software == "" && !c.slot.user.pastFirst {
		expect.Server = &t.loop.software
	}
	c.parser.Reset(expect)
	if c.state < exchanging {
		t.coalescer.settingUp--
	}
	c.state, c.out, c.body, c.wrote = exchanging, r.head, r.body, now
	if c.tls != nil {
		c.tls.encrypt(c.out)
		c.out = nil
	}
}

func (c *conn) hasUnsent() bool {
	return len(c.out) > 0 || len(c.body) > 0 || c.tls != nil && len(c.tls.outgoing) > 0
}

// flush writes until all is written or the socket is full.
func (t *epollTransport) flush(c *conn) {
	for c.hasUnsent() {
		if len(c.out) == 0 {
			t.refill(c)
			continue
		}
		if c.slot.resource != nil && c.slot.resource.body != nil && !c.parser.Started() {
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

// refill moves the next bytes to write into out.
func (t *epollTransport) refill(c *conn) {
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
func (t *epollTransport) rearm(c *conn) {
	_ = t.poller.control(unix.EPOLL_CTL_MOD, c.socket, c.event()) // If it fails, the timeout ends the exchange.
}

// fail closes the connection and ends its exchange, if it has one.
func (t *epollTransport) fail(c *conn, f *Failure) {
	s, state := c.slot, c.state
	answered := state == exchanging && c.parser.Started()
	t.drop(s)
	if state == idle {
		return
	}
	if state == handshaking {
		f = handshakeFailure(f)
	}
	t.loop.finish(s, reply{failure: f, answered: answered, end: t.loop.now()})
}
