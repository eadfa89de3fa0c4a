package load

import (
	"crypto/tls"
	"errors"
	"strings"

	"golang.org/x/net/http2/hpack"

	"benchmatrix/internal/h2"
)

var (
	notHTTP2      = newFailure(FaultMalformed, "the server does not speak HTTP/2 on this port")
	noHTTP2Offer  = newFailure(FaultTLS, "the server does not offer HTTP/2 (turn it on there, or set another protocol)")
	streamRefused = newFailure(FaultClosed, "the server refused the HTTP/2 stream again and again")
)

func http2Framing(_ *Job, r *request) []Header { return r.contentLength() }

// encodeHTTP2 lists the fields of a request. Of a resource that is used again, it keeps the strings that are the same.
func encodeHTTP2(_ *Job, m *message, into *resource) {
	old, fields := into.fields, into.fields[:0]
	add := func(name string, value []byte) {
		field := hpack.HeaderField{}
		if len(fields) < len(old) {
			field = old[len(fields)]
		}
		if !strings.EqualFold(field.Name, name) {
			field.Name = strings.ToLower(name)
		}
		if field.Value != string(value) {
			field.Value = string(value)
		}
		fields = append(fields, field)
	}
	add(":method", []byte(m.method))
	add(":scheme", []byte(m.origin.Scheme))
	add(":authority", m.host)
	add(":path", m.target)
	for _, f := range m.fields[1:] {
		// HTTP/2 forbids these, and one target may be measured in both protocols.
		is := func(name string) bool { return strings.EqualFold(f.name, name) }
		if !is("connection") && !is("keep-alive") && !is("proxy-connection") && !is("upgrade") {
			add(f.name, f.value)
		}
	}
	if into.fields, into.body = fields, m.body; len(m.body) == 0 {
		into.body = nil
	}
}

// http2Wire moves the bytes of one connection, for epoll or for a goroutine.
type http2Wire interface {
	// flush writes the client's output, for as long as that does not block.
	flush()
	// unsentBytes returns how much of what was written has not left this machine.
	unsentBytes() int
	// reset closes the connection, and may be called again.
	reset()
}

// http2Streams is the part of the HTTP/2 transports that does no I/O.
type http2Streams struct {
	loop  *loop
	codec *h2.Codec
	conns sharedConns[*http2Conn]
	// dial gives a connection its wire, and leads to its established or fail.
	dial func(*http2Conn, *slot)
	// streams has each slot's exchange, and spare those to use again.
	streams, spare []*http2Stream
	// unflushed has the connections with new streams, so that several share one write.
	unflushed []*http2Conn
	// hasBroken is set once a reply has begun and failed.
	hasBroken bool
}

type http2Stream struct {
	h2.Stream
	collector collector
	slot      *slot
}

type http2Conn struct {
	sharing
	streams *http2Streams
	client  *h2.Client
	wire    http2Wire
	// opener is the slot that the connect is counted for. It may time out and dial again meanwhile.
	opener               *slot
	dialled              instant
	connected, unflushed bool
}

func newHTTP2Streams(l *loop, dial func(*http2Conn, *slot)) *http2Streams {
	return &http2Streams{loop: l, codec: h2.NewCodec(), conns: newSharedConns[*http2Conn](l), dial: dial, streams: make([]*http2Stream, l.slots())}
}

func (t *http2Streams) newConn(*endpoint) *http2Conn {
	return &http2Conn{streams: t, client: h2.NewClient(t.codec)}
}

func (t *http2Streams) send(s *slot) {
	c, isNew := t.conns.attach(s, t.newConn)
	if len(t.spare) == 0 {
		t.spare = append(t.spare, new(http2Stream))
	}
	stream, r := t.spare[len(t.spare)-1], s.resource
	t.streams[s.index], t.spare = stream, t.spare[:len(t.spare)-1]
	stream.slot = s
	stream.Stream = h2.Stream{Fields: r.fields, IsConstant: r.draft == nil, Body: r.body, Expect: t.loop.expect(s, &stream.collector), Tag: s.index}
	// A stream may fail before it is written, and during a ramp a time of 0 lies ahead.
	stream.Wrote = s.started
	c.client.Start(&stream.Stream)
	switch {
	case isNew:
		c.opener, c.dialled = s, s.dialled
		t.dial(c, s)
	case !t.loop.multiplexed:
		c.wire.flush()
	default:
		c.flushSoon()
	}
}

func (c *http2Conn) flushSoon() {
	if !c.unflushed {
		c.unflushed, c.streams.unflushed = true, append(c.streams.unflushed, c)
	}
}

// flush writes the streams that have started since the last call.
func (t *http2Streams) flush() {
	// A write that fails may start further streams.
	for i := 0; i < len(t.unflushed); i++ {
		t.unflushed[i].unflushed = false
		t.unflushed[i].wire.flush()
	}
	clear(t.unflushed)
	t.unflushed = t.unflushed[:0]
}

// drop retires a connection on which an exchange is given up, as it may be dead. Its other streams go on.
func (t *http2Streams) drop(s *slot) {
	if stream := t.streams[s.index]; stream != nil {
		c := t.conns.bySlot[s.index]
		c.client.Cancel(&stream.Stream)
		t.release(stream)
		c.retired = true
		c.flushSoon()
		c.closeIfSpent()
	}
	t.conns.detach(s)
}

func (t *http2Streams) release(stream *http2Stream) {
	t.streams[stream.Tag], t.spare = nil, append(t.spare, stream)
}

func (t *http2Streams) timeout(s *slot) *Failure {
	return timeoutFailure(t.conns.bySlot[s.index].connected, t.streams[s.index].Answered)
}

func (c *http2Conn) close() { c.wire.reset() }

// closeIfSpent does not wait for the idle slots to let go, or a group would hold several connections.
func (c *http2Conn) closeIfSpent() {
	if c.retired && c.client.IsIdle() {
		c.close()
	}
}

// established starts a connection that is ready for HTTP/2. handshake is nil without TLS.
func (c *http2Conn) established(handshake *tls.ConnectionState, now instant) {
	if handshake != nil && handshake.NegotiatedProtocol != string(H2) {
		c.fail(noProtocol)
		return
	}
	c.connected = true
	c.streams.loop.connected(c.opener, c.dialled, now)
	c.wire.flush()
}

// fail closes the connection and ends its exchanges.
func (c *http2Conn) fail(f *Failure) {
	if f == noProtocol {
		f = noHTTP2Offer
	}
	c.wire.reset()
	c.client.Fail(f)
	c.deliver(c.streams.loop.now(), false)
}

// deliver ends the exchanges of the streams that ended at the given time, and returns their number.
func (c *http2Conn) deliver(at instant, stamped bool) (ended int) {
	t := c.streams
	c.retired = c.retired || c.client.IsClosing()
	if limit := c.client.HeldBack; limit > 0 {
		t.loop.counters.tally.StreamLimit, c.client.HeldBack = limit, 0
	}
	for s := c.client.Ended(); s != nil; s = c.client.Ended() {
		stream := t.streams[s.Tag]
		slot, r := stream.slot, c.reply(stream, at, stamped)
		notSent := r.failure != nil && errors.Is(s.Err, h2.ErrNotSent)
		t.hasBroken = t.hasBroken || r.failure != nil && r.answered
		t.release(stream)
		if c.served = c.served || r.failure == nil; c.retired || !t.loop.job.Keepalive {
			t.conns.detach(slot)
		}
		if notSent {
			slot.dialled = t.loop.now()
			t.send(slot)
		} else {
			t.loop.finish(slot, r)
		}
		ended++
	}
	c.closeIfSpent()
	return ended
}

// maxControlBytes is more than the frames take that acknowledge a reply.
const maxControlBytes = 256

func (c *http2Conn) reply(s *http2Stream, at instant, stamped bool) reply {
	// A read has one time, which a stream that left after its first bytes came must not precede.
	r := reply{answered: s.Answered, end: max(at, s.Wrote)}
	if s.Err != nil {
		r.failure, r.unprocessed = http2Failure(s.Err, s.Answered), errors.Is(s.Err, h2.ErrRefused)
		r.taken = s.Taken
		return r
	}
	r.status, r.bytes, r.declared, r.found, r.kept = s.Status, s.Bytes, s.Length, s.Found(), s.collector.take()
	r.wrote, r.firstByte, r.stamped = s.Wrote, max(s.FirstByte, s.Wrote), stamped
	// With other streams open, there is no telling whose the unsent bytes are.
	r.early = len(s.Body) > 0 || s.slot.resource.body != nil && c.client.OpenStreams() == 0 && c.wire.unsentBytes() > maxControlBytes
	return r
}

func http2Failure(err error, answered bool) *Failure {
	if reset, ok := errors.AsType[h2.ResetError](err); ok {
		return newFailure(FaultClosed, reset.Error())
	}
	if goAway, ok := errors.AsType[h2.GoAwayError](err); ok {
		return newFailure(FaultClosed, goAway.Error())
	}
	switch f := classify(err); {
	case errors.Is(err, h2.ErrRefused):
		return streamRefused
	case errors.Is(err, h2.ErrNotHTTP2):
		return notHTTP2
	case f == closedEarly && answered:
		return closedMidReply
	default:
		return f
	}
}
