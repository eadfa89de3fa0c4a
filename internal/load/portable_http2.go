package load

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2"
)

// http2Client is deprecated, but its successor in net/http exports no type for a
// connection error, which a note has to name.
//
//nolint:staticcheck // As above.
var http2Client = &http2.Transport{
	AllowHTTP: true, DisableCompression: true, MaxHeaderListSize: 256 << 10,
	// Past the server's limit, a stream waits its turn on the same connection.
	StrictMaxConcurrentStreams: true,
}

var (
	notHTTP2     = newFailure(FaultMalformed, "the server does not speak HTTP/2 on this port")
	noHTTP2Offer = newFailure(FaultTLS, "the server does not offer HTTP/2 (turn it on there, or set another protocol)")
)

// encodeHTTP2 builds an HTTP/2 request, without its body.
func encodeHTTP2(_ *Job, m *message, into *resource) {
	// An opaque URL reaches the wire as it is.
	location := &url.URL{Scheme: m.origin.Scheme, Host: m.origin.Host}
	into.request = &http.Request{Method: m.method, URL: location, Header: http.Header{}, ContentLength: int64(len(m.body))}
	for _, field := range m.fields {
		switch strings.ToLower(field.name) {
		case "host":
			into.request.Host = string(field.value)
		case "connection", "keep-alive", "proxy-connection", "upgrade":
			// HTTP/2 forbids these, and one target may be measured in both protocols.
		default:
			into.request.Header.Set(field.name, string(field.value))
		}
	}
	if location.Opaque = string(m.target); strings.HasPrefix(location.Opaque, "//") {
		location.Opaque = "//" + into.request.Host + location.Opaque
	}
	into.body = m.body
}

// http2Transport carries HTTP/2, with a goroutine for each stream. In a multiplexed
// job, a user's slots share one connection to each origin.
type http2Transport struct {
	*eventQueue
	bySlot []*http2Conn
	// streams has each slot's latest exchange.
	streams []*stream
}

func newHTTP2Transport(l *loop) (transport, error) {
	t := &http2Transport{bySlot: make([]*http2Conn, l.slots()), streams: make([]*stream, l.slots())}
	t.eventQueue = newEventQueue(l, t.handleEvent)
	return t, nil
}

func (t *http2Transport) send(s *slot) {
	if c := t.bySlot[s.index]; c != nil && !c.usable() {
		t.detach(s)
		s.reused = s.reused && t.shared(s) != nil
	}
	if t.bySlot[s.index] == nil {
		t.attach(s)
	}
	t.streams[s.index] = &stream{conn: t.bySlot[s.index], slot: s, resource: s.resource}
	t.goroutines.Go(t.streams[s.index].exchange)
}

// attach gives the slot a shared connection, or else a new one.
func (t *http2Transport) attach(s *slot) {
	c := t.shared(s)
	if c == nil {
		c = &http2Conn{netConn: newNetConn(t.loop, s.resource.endpoint), transport: t, dialled: make(chan struct{})}
		t.goroutines.Go(func() { c.dial(s) })
	}
	c.slots++
	t.bySlot[s.index], s.open = c, c.endpoint
}

// shared returns the user's connection that the slot can join, or nil.
func (t *http2Transport) shared(s *slot) *http2Conn {
	if !t.loop.multiplexed {
		return nil
	}
	for i := range s.user.slots {
		if c := t.bySlot[s.user.slots[i].index]; c != nil && c.endpoint == s.resource.endpoint && c.usable() {
			return c
		}
	}
	return nil
}

// detach takes the slot off its connection, which closes with its last slot.
func (t *http2Transport) detach(s *slot) {
	c := t.bySlot[s.index]
	if c.slots--; c.slots == 0 {
		c.reset()
	}
	t.bySlot[s.index], s.open = nil, nil
}

func (t *http2Transport) drop(s *slot) {
	// An exchange is given up only with its page, so no other stream needs the connection.
	if s.resource != nil {
		t.bySlot[s.index].reset()
	}
	t.detach(s)
}

func (t *http2Transport) timeout(s *slot) *Failure {
	return timeoutFailure(t.bySlot[s.index].connected, t.streams[s.index].answered.Load())
}

func (t *http2Transport) handleEvent(e event) {
	if c := t.bySlot[e.slot.index]; c == nil || c.netConn != e.conn {
		return
	}
	if !e.connected && !e.reusable {
		t.detach(e.slot)
	}
	t.deliver(&e)
}

func (t *http2Transport) close() {
	for _, c := range t.bySlot {
		if c != nil {
			c.reset()
		}
	}
	t.stop()
}

// http2Conn is one connection of an http2Transport.
type http2Conn struct {
	*netConn
	transport *http2Transport
	// slots counts those that use the connection. It belongs to the loop's goroutine.
	slots int

	// dialled closes once client or failure is set.
	dialled chan struct{}
	client  *http2.ClientConn //nolint:staticcheck // See http2Client.
	failure *Failure
}

func (c *http2Conn) now() instant { return c.transport.loop.now() }

// usable reports whether the connection takes, or will take, another stream.
func (c *http2Conn) usable() bool {
	return c.ctx.Err() == nil && (!c.connected || c.client.CanTakeNewRequest())
}

// dial connects for the slot. The streams report a failure, each for its own slot.
func (c *http2Conn) dial(s *slot) {
	defer close(c.dialled)
	if c.failure = c.start(); c.failure != nil {
		c.reset()
		return
	}
	c.transport.post(event{conn: c.netConn, slot: s, connected: true, reply: reply{end: c.now()}})
}

func (c *http2Conn) start() *Failure {
	failure := c.connect()
	if secure, ok := c.stream.(*tls.Conn); failure == noProtocol || ok && secure.ConnectionState().NegotiatedProtocol != string(H2) {
		return noHTTP2Offer
	}
	if failure != nil {
		return failure
	}
	c.stream = &prefaceCheck{Conn: c.stream}
	var err error
	if c.client, err = http2Client.NewClientConn(c.stream); err != nil { //nolint:staticcheck // See http2Client.
		return classify(err)
	}
	return nil
}

// prefaceCheck notices a server that answers in HTTP/1, which the library would
// take for the start of a huge frame.
type prefaceCheck struct {
	net.Conn
	started bool
	wrong   atomic.Bool
}

func (c *prefaceCheck) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	if n > 0 && !c.started {
		c.started = true
		// The first frame holds a few settings, so its length starts with a zero.
		if into[0] != 0 {
			c.wrong.Store(true)
			return 0, notHTTP2
		}
	}
	return n, err
}

// stream is one HTTP/2 exchange. It leaves its connection open whatever happens, as
// others may be under way on it.
type stream struct {
	conn     *http2Conn
	slot     *slot
	resource *resource
	answered atomic.Bool
	// upload is nil for a request without a body.
	upload *http2Upload
}

// http2Upload is a request's body, and follows how much of it the library sends.
type http2Upload struct {
	body *bytes.Reader
	// taken is set once the library has read all of the body. written then gets the result of sending it.
	taken   atomic.Bool
	written chan error
}

func (u *http2Upload) Read(into []byte) (int, error) {
	n, err := u.body.Read(into)
	u.taken.Store(u.body.Len() == 0)
	return n, err
}

// wasWritten reports, after the reply, whether all of the body went to the connection.
// A prompt reply can overtake the library's word of that.
func (u *http2Upload) wasWritten() bool {
	if !u.taken.Load() {
		return false
	}
	select {
	case err := <-u.written:
		return err == nil
	case <-time.After(time.Second):
		return false
	}
}

// maxControlBytes is more than the frames take that acknowledge a reply.
const maxControlBytes = 256

func (s *stream) exchange() {
	c := s.conn
	<-c.dialled
	ended := event{conn: c.netConn, slot: s.slot, reply: reply{failure: c.failure}}
	if c.failure == nil {
		if err := s.roundTrip(&ended); err != nil {
			// A reset stream is the server's answer, and no retry may hide it. Only a
			// refused one was never looked at.
			if reset, ok := errors.AsType[http2.StreamError](err); ok && reset.Code != http2.ErrCodeRefusedStream {
				s.answered.Store(true)
			}
			ended.reply = reply{failure: s.classify(err)}
		}
	}
	ended.reply.answered, ended.reply.end = s.answered.Load(), c.now()
	ended.reusable = c.transport.loop.job.Keepalive && ended.reply.failure == nil
	if s.upload != nil && ended.reply.failure == nil {
		written := s.upload.wasWritten()
		ended.reply.early = !written || c.unsentBytes() > maxControlBytes
		ended.reusable = ended.reusable && written
	}
	c.transport.post(ended)
}

func (s *stream) roundTrip(into *event) error {
	c, r := s.conn, s.resource
	request := r.request.WithContext(c.ctx)
	if len(r.body) > 0 {
		s.upload = &http2Upload{body: bytes.NewReader(r.body), written: make(chan error, 1)}
		trace := &httptrace.ClientTrace{WroteRequest: func(wrote httptrace.WroteRequestInfo) { s.upload.written <- wrote.Err }}
		request = request.WithContext(httptrace.WithClientTrace(c.ctx, trace))
		request.Body = io.NopCloser(s.upload)
	}
	into.reply.wrote = c.now()
	response, err := c.client.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	s.answered.Store(true)
	into.reply.firstByte, into.software = c.now(), response.Header.Get("Server")
	return readHTTP2Body(response, r, &into.reply)
}

func readHTTP2Body(response *http.Response, r *resource, into *reply) error {
	into.status, into.declared = response.StatusCode, response.ContentLength
	collector := collector{resource: r}
	for name, values := range response.Header {
		for _, value := range values {
			collector.Field(response.StatusCode, []byte(name), []byte(value))
		}
	}
	observed := !r.isHead && collector.WantsBody(response.ContentLength)
	buffer := bodyBuffers.Get().(*bodyBuffer)
	defer bodyBuffers.Put(buffer)
	for matched := 0; ; {
		n, err := response.Body.Read(buffer[:])
		into.bytes += int64(n)
		if r.text != nil && !into.found {
			matched = r.text.Scan(matched, buffer[:n])
			into.found = r.text.Found(matched)
		}
		if observed {
			collector.Body(buffer[:n])
		}
		if errors.Is(err, io.EOF) {
			into.kept = collector.take()
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (s *stream) classify(err error) *Failure {
	c := s.conn
	if check, ok := c.stream.(*prefaceCheck); ok && check.wrong.Load() {
		return notHTTP2
	}
	if reset, ok := errors.AsType[http2.StreamError](err); ok {
		if reset.Code == http2.ErrCodeProtocol {
			return newFailure(FaultMalformed, "malformed reply: it breaks the rules of HTTP/2")
		}
		return newFailure(FaultClosed, "HTTP/2 stream reset with "+reset.Code.String())
	}
	if broken, ok := errors.AsType[http2.ConnectionError](err); ok {
		return newFailure(FaultMalformed, "malformed reply: HTTP/2 "+http2.ErrCode(broken).String())
	}
	f := classify(err)
	// The library has several unexported errors for a connection that the server gave up.
	if f == closedEarly || f.Fault == FaultOther && !c.client.CanTakeNewRequest() {
		if s.answered.Load() {
			return closedMidReply
		}
		return closedEarly
	}
	return f
}
