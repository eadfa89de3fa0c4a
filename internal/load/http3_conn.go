package load

import (
	"errors"
	"io"
	"net"
	"sync"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/quic-go/quic-go/quicvarint"
)

// From RFC 9114.
const (
	http3ControlStream = 0
	http3GoAwayFrame   = 7
	// http3StreamStep is the distance between the ids of two requests.
	http3StreamStep = 4
)

var (
	http3Client = &http3.Transport{DisableCompression: true, MaxResponseHeaderBytes: 256 << 10}

	errPastGoAway = errors.New("the request lies past a GOAWAY")
)

// http3Conn is one QUIC connection. Of netConn it has the state, and not the socket.
type http3Conn struct {
	*netConn
	sharing
	transport *http3Transport

	// dialled closes once failure, or else quic and client, are set.
	dialled chan struct{}
	failure *Failure
	quic    *quic.Conn
	client  *http3.RawClientConn

	// turn is held while a stream opens. The library does not tell a stream's id, which
	// a GOAWAY refers to, so they open one by one and are counted in nextID.
	turn   chan struct{}
	nextID uint64

	// requests guards the rest.
	requests sync.Mutex
	ids      map[*http3Stream]uint64
	// underWay also counts the streams that wait for their turn.
	underWay                  int
	goingAway, closesWhenIdle bool
}

func (t *http3Transport) newConn(to *endpoint) *http3Conn {
	return &http3Conn{
		netConn: newNetConn(t.loop, to), transport: t,
		dialled: make(chan struct{}), turn: make(chan struct{}, 1), ids: map[*http3Stream]uint64{},
	}
}

func (c *http3Conn) now() instant { return c.transport.loop.now() }

func (c *http3Conn) close() { c.cancel() }

// usable reports whether the connection takes, or will take, another stream.
func (c *http3Conn) usable() bool {
	c.requests.Lock()
	defer c.requests.Unlock()
	return !c.goingAway && c.ctx.Err() == nil && (!c.connected || c.quic.Context().Err() == nil)
}

// run connects for the slot, and holds the connection until either side closes it.
// The streams report a failure, each for its own slot.
func (c *http3Conn) run(s *slot) {
	c.transport.sockets <- struct{}{}
	defer func() { <-c.transport.sockets }()
	socket, err := dialQUICSocket(c.endpoint, c.source)
	if err == nil {
		defer socket.Close()
		sender := &quic.Transport{Conn: socket}
		defer sender.Close()
		c.quic, err = sender.Dial(c.ctx, net.UDPAddrFromAddrPort(c.endpoint.address), c.endpoint.tls, c.transport.config)
	}
	if err != nil {
		c.failure = quicDialFailure(err)
		c.cancel()
		close(c.dialled)
		return
	}
	connected := event{conn: c.netConn, slot: s, connected: true, reply: reply{end: c.now()}}
	c.handshake, c.client = new(c.quic.ConnectionState().TLS), http3Client.NewRawClientConn(c.quic)
	c.transport.post(connected)
	close(c.dialled)
	for {
		stream, err := c.quic.AcceptUniStream(c.ctx)
		if err != nil {
			c.closeWith(http3.ErrCodeNoError)
			return
		}
		c.transport.goroutines.Go(func() { c.receive(stream) })
	}
}

// closeWith does nothing to a connection that is closed.
func (c *http3Conn) closeWith(code http3.ErrCode) {
	_ = c.quic.CloseWithError(quic.ApplicationErrorCode(code), "")
}

// receive handles a stream that the server opened. It reads the control stream itself,
// as the library would leave the requests past a GOAWAY waiting.
func (c *http3Conn) receive(stream *quic.ReceiveStream) {
	if kind, err := quicvarint.Peek(stream); err != nil || kind != http3ControlStream {
		c.client.HandleUnidirectionalStream(stream)
		return
	}
	readControlStream(quicvarint.NewReader(stream), c.goAway)
	c.closeWith(http3.ErrCodeClosedCriticalStream)
}

// readControlStream reports each GOAWAY, until the stream ends or breaks. No setting bears on our requests.
func readControlStream(stream quicvarint.Reader, goAway func(firstUnprocessed uint64)) {
	_, err := quicvarint.Read(stream) // The stream's type.
	number := func() (n uint64) {
		if err == nil {
			n, err = quicvarint.Read(stream)
		}
		return n
	}
	for err == nil {
		if frame, length := number(), number(); err == nil && frame != http3GoAwayFrame {
			_, err = io.CopyN(io.Discard, stream, int64(length))
		} else if id := number(); err == nil {
			goAway(id)
		}
	}
}

func (c *http3Conn) goAway(firstUnprocessed uint64) {
	c.requests.Lock()
	defer c.requests.Unlock()
	c.goingAway = true
	for stream, id := range c.ids {
		if id >= firstUnprocessed {
			stream.cancel(errPastGoAway)
		}
	}
	c.closeIfDrained()
}

// closeIfDrained lets a server finish its shutdown without waiting for users who think.
func (c *http3Conn) closeIfDrained() {
	if c.goingAway && len(c.ids) == 0 || c.closesWhenIdle && c.underWay == 0 {
		c.cancel()
	}
}

// closeWhenIdle does not wait for the idle slots to let go, or a group would hold several connections.
func (c *http3Conn) closeWhenIdle() {
	c.requests.Lock()
	defer c.requests.Unlock()
	c.closesWhenIdle = true
	c.closeIfDrained()
}

// expect notes a stream that will be released.
func (c *http3Conn) expect() {
	c.requests.Lock()
	defer c.requests.Unlock()
	c.underWay++
}

// admit notes the stream whose turn it is, unless the server takes no more.
func (c *http3Conn) admit(s *http3Stream) bool {
	c.requests.Lock()
	defer c.requests.Unlock()
	if !c.goingAway {
		c.ids[s] = c.nextID
	}
	return !c.goingAway
}

func (c *http3Conn) release(s *http3Stream) {
	c.requests.Lock()
	defer c.requests.Unlock()
	delete(c.ids, s)
	c.underWay--
	c.closeIfDrained()
}
