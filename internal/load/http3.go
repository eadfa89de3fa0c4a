package load

import (
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/quic-go/quic-go"
)

// pingPeriod is Chrome's. Pings keep the server's idle timeout from ending a slow request.
const pingPeriod = 15 * time.Second

// encodeHTTP3 builds an HTTP/3 request, without its body.
func encodeHTTP3(_ *Job, m *message, into *resource) {
	// An opaque URL reaches the wire as it is.
	location := &url.URL{Scheme: m.origin.Scheme, Host: m.origin.Host}
	into.request = &http.Request{Method: m.method, URL: location, Header: http.Header{}, ContentLength: int64(len(m.body))}
	for _, field := range m.fields {
		// The library leaves out the fields that HTTP/3 forbids, such as Connection.
		if strings.EqualFold(field.name, "host") {
			into.request.Host = string(field.value)
		} else {
			into.request.Header.Set(field.name, string(field.value))
		}
	}
	if location.Opaque = string(m.target); strings.HasPrefix(location.Opaque, "//") {
		location.Opaque = "//" + into.request.Host + location.Opaque
	}
	into.body = m.body
}

// http3Transport carries HTTP/3 through quic-go, with a goroutine for each stream.
type http3Transport struct {
	*eventQueue
	conns sharedConns[*http3Conn]
	// streams has each slot's latest exchange.
	streams []*http3Stream
	config  *quic.Config
	// sockets has an entry for each open socket, as a connection closes while the next one starts.
	sockets chan struct{}
}

func newHTTP3Transport(l *loop) (transport, error) {
	// The limit checks tell of small buffers. This is the only way to keep quic-go from logging that too.
	if err := os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true"); err != nil {
		return nil, err
	}
	// The loop's timeout has to come first.
	patience := l.job.Timeout + time.Minute
	t := &http3Transport{
		conns: newSharedConns[*http3Conn](l), streams: make([]*http3Stream, l.slots()), sockets: make(chan struct{}, l.slots()+l.spareFiles),
		config: &quic.Config{HandshakeIdleTimeout: patience, MaxIdleTimeout: patience, KeepAlivePeriod: pingPeriod, MaxIncomingStreams: -1},
	}
	t.eventQueue = newEventQueue(l, t.handleEvent)
	return t, nil
}

func (t *http3Transport) send(s *slot) {
	c, isNew := t.conns.attach(s, t.newConn)
	for !isNew && !c.usable() {
		c.retired = true
		c, isNew = t.conns.attach(s, t.newConn)
	}
	if isNew {
		t.goroutines.Go(func() { c.run(s) })
	}
	t.streams[s.index] = newHTTP3Stream(c, s)
	c.expect()
	t.goroutines.Go(t.streams[s.index].exchange)
}

func (t *http3Transport) drop(s *slot) {
	// The connection may be dead, so it gets no new request. Those under way on it go on.
	if s.resource != nil {
		t.streams[s.index].cancel(nil)
		c := t.conns.bySlot[s.index]
		c.retired = true
		c.closeWhenIdle()
	}
	t.conns.detach(s)
}

func (t *http3Transport) timeout(s *slot) *Failure {
	if !t.conns.bySlot[s.index].connected {
		return quicTimedOut
	}
	return timeoutFailure(true, t.streams[s.index].answered.Load())
}

func (t *http3Transport) handleEvent(e event) {
	isOfEvent := func(c *http3Conn) bool { return c != nil && c.netConn == e.conn }
	c := t.conns.bySlot[e.slot.index]
	switch {
	case isOfEvent(c) && !e.connected:
		c.served = c.served || e.reply.failure == nil
		if !e.reusable {
			c.retired = true
			t.conns.detach(e.slot)
		}
	case isOfEvent(c):
	case e.connected:
		// The slot that dialled has timed out, and others may still wait for the connection.
		i := slices.IndexFunc(t.conns.bySlot, isOfEvent)
		if i < 0 {
			return
		}
		e.slot = t.streams[i].slot
	default:
		return
	}
	t.deliver(&e)
}

func (t *http3Transport) close() {
	t.conns.closeAll()
	t.stop()
}
