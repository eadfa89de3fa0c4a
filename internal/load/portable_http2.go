package load

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"sync/atomic"

	"golang.org/x/net/http2"
)

// http2Transport is deprecated, but its successor in net/http exports no type
// for a connection error, which a note has to name.
//
//nolint:staticcheck // As above.
var http2Transport = &http2.Transport{
	AllowHTTP: true, DisableCompression: true, MaxHeaderListSize: 256 << 10,
	// Past the server's limit, a stream waits its turn on the same connection.
	StrictMaxConcurrentStreams: true,
}

var notHTTP2 = problem{FaultMalformed, "the server does not speak HTTP/2 on this port"}

func (k *link) startHTTP2() (err error) {
	k.stream = &prefaceCheck{Conn: k.stream}
	k.h2, err = http2Transport.NewClientConn(k.stream) //nolint:staticcheck // See http2Transport.
	return err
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

// stream is one HTTP/2 exchange. It leaves its link open whatever happens, as
// others may be under way on it.
type stream struct {
	link     *link
	slot     *slot
	resource *resource
	answered atomic.Bool
}

func (s *stream) exchange() {
	k := s.link
	<-k.dialled
	ended := news{link: k, slot: s.slot, reply: reply{problem: k.failure}}
	if !k.failure.failed() {
		if err := s.roundTrip(&ended); err != nil {
			// A reset stream is the server's answer, and no retry may hide it. Only a
			// refused one was never looked at.
			if reset, ok := errors.AsType[http2.StreamError](err); ok && reset.Code != http2.ErrCodeRefusedStream {
				s.answered.Store(true)
			}
			ended.reply = reply{problem: s.problem(err)}
		}
	}
	ended.reply.answered, ended.reply.end = s.answered.Load(), k.now()
	ended.reusable = k.transport.loop.job.Keepalive && !ended.reply.problem.failed()
	k.transport.tell(ended)
}

func (s *stream) roundTrip(into *news) error {
	k, r := s.link, s.resource
	request := r.h2.WithContext(k.ctx)
	if len(r.body) > 0 {
		request.Body = io.NopCloser(bytes.NewReader(r.body))
	}
	into.reply.wrote = k.now()
	response, err := k.h2.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	s.answered.Store(true)
	into.reply.firstByte, into.software = k.now(), response.Header.Get("Server")
	return readHTTP2Body(response, r, &into.reply)
}

func readHTTP2Body(response *http.Response, r *resource, into *reply) error {
	into.status, into.declared = response.StatusCode, response.ContentLength
	buffer := bodyBuffers.Get().(*bodyBuffer)
	defer bodyBuffers.Put(buffer)
	for matched := 0; ; {
		n, err := response.Body.Read(buffer[:])
		into.bytes += int64(n)
		if r.text != nil && !into.found {
			matched = r.text.Scan(matched, buffer[:n])
			into.found = r.text.Found(matched)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (s *stream) problem(err error) problem {
	k := s.link
	if check, ok := k.stream.(*prefaceCheck); ok && check.wrong.Load() {
		return notHTTP2
	}
	if reset, ok := errors.AsType[http2.StreamError](err); ok {
		if reset.Code == http2.ErrCodeProtocol {
			return problem{FaultMalformed, "malformed reply: it breaks the rules of HTTP/2"}
		}
		return problem{FaultClosed, "HTTP/2 stream reset with " + reset.Code.String()}
	}
	if broken, ok := errors.AsType[http2.ConnectionError](err); ok {
		return problem{FaultMalformed, "malformed reply: HTTP/2 " + http2.ErrCode(broken).String()}
	}
	p := classify(err)
	// The library has several unexported errors for a connection that the server gave up.
	if p == closedEarly || p.fault == FaultOther && !k.h2.CanTakeNewRequest() {
		if s.answered.Load() {
			return closedMidReply
		}
		return closedEarly
	}
	return p
}
