package load

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go/http3"
)

// http3Stream is one HTTP/3 exchange. It leaves its connection open whatever happens, as
// others may be under way on it.
type http3Stream struct {
	conn     *http3Conn
	slot     *slot
	resource *resource
	ctx      context.Context
	cancel   context.CancelCauseFunc

	// opened says that some of the request may have left.
	opened   bool
	answered atomic.Bool
	// upload is nil for a request without a body.
	upload *http3Upload
}

func newHTTP3Stream(c *http3Conn, s *slot) *http3Stream {
	stream := &http3Stream{conn: c, slot: s, resource: s.resource}
	stream.ctx, stream.cancel = context.WithCancelCause(c.transport.ctx)
	return stream
}

func (s *http3Stream) exchange() {
	c := s.conn
	defer s.cancel(nil)
	<-c.dialled
	ended := event{conn: c.netConn, slot: s.slot, reply: reply{failure: c.failure}}
	if c.failure == nil {
		if err := s.roundTrip(&ended); err != nil {
			ended.reply = s.failed(err)
		}
	}
	ended.reply.end = c.now()
	ended.reusable = c.transport.loop.job.Keepalive && c.failure == nil
	if s.upload != nil && ended.reply.failure == nil {
		whole, over := s.upload.result()
		ended.reply.early, ended.reusable = !whole, ended.reusable && over
	}
	c.release(s)
	c.transport.post(ended)
}

func (s *http3Stream) roundTrip(into *event) error {
	c, r := s.conn, s.resource
	select {
	case c.turn <- struct{}{}:
	case <-s.ctx.Done():
		return s.ctx.Err()
	}
	defer func() {
		if !s.opened {
			<-c.turn
		}
	}()
	if !c.admit(s) {
		return errPastGoAway
	}
	trace := &httptrace.ClientTrace{
		// Past the server's limit on streams, this comes once another has ended.
		WroteHeaderField: func(string, []string) {
			if !s.opened {
				s.opened, into.reply.wrote = true, c.now()
				c.nextID += http3StreamStep
				<-c.turn
			}
		},
		GotFirstResponseByte: func() {
			into.reply.firstByte = c.now()
			s.answered.Store(true)
		},
	}
	if len(r.body) > 0 {
		s.upload = &http3Upload{body: bytes.NewReader(r.body), written: make(chan error, 1)}
		trace.WroteRequest = func(wrote httptrace.WroteRequestInfo) { s.upload.written <- wrote.Err }
	}
	request := r.request.WithContext(httptrace.WithClientTrace(s.ctx, trace))
	if s.upload != nil {
		request.Body = io.NopCloser(s.upload)
	}
	response, err := c.client.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	into.software = response.Header.Get("Server")
	return readHTTP3Reply(response, r, &into.reply)
}

// failed describes an exchange that ended with an error.
func (s *http3Stream) failed(err error) reply {
	answered := s.answered.Load()
	if errors.Is(err, errPastGoAway) || errors.Is(context.Cause(s.ctx), errPastGoAway) {
		return reply{failure: pastHTTP3GoAway, answered: answered, unprocessed: !answered}
	}
	if code, isReset := resetCode(err); isReset {
		// A reset is the server's answer, and no retry may hide it. Only a rejected request was never looked at.
		rejected := code == http3.ErrCodeRequestRejected && !answered
		return reply{failure: newFailure(FaultClosed, "HTTP/3 stream reset with "+http3CodeName(code)), answered: !rejected, unprocessed: rejected}
	}
	failure := http3Failure(err, answered)
	return reply{failure: failure, answered: answered, unprocessed: !s.opened && failure.is(FaultClosed)}
}

// http3Buffer is small, as thousands of streams may each wait with one.
type http3Buffer [16 << 10]byte

var http3Buffers = sync.Pool{New: func() any { return new(http3Buffer) }}

func readHTTP3Reply(response *http.Response, r *resource, into *reply) error {
	into.answered, into.status, into.declared = true, response.StatusCode, response.ContentLength
	if into.status < 100 || into.status > 999 {
		return badStatusCode
	}
	collector := collector{resource: r}
	for name, values := range response.Header {
		for _, value := range values {
			collector.Field(response.StatusCode, []byte(name), []byte(value))
		}
	}
	observed := !r.isHead && collector.WantsBody(response.ContentLength)
	buffer := http3Buffers.Get().(*http3Buffer)
	defer http3Buffers.Put(buffer)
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

// http3Upload is a request's body, and follows how much of it the library sends.
type http3Upload struct {
	body *bytes.Reader
	// taken is set once the library has read all of the body. written gets the result of sending it.
	taken   atomic.Bool
	written chan error
}

func (u *http3Upload) Read(into []byte) (int, error) {
	n, err := u.body.Read(into)
	u.taken.Store(u.body.Len() == 0)
	return n, err
}

// result reports, after the reply, whether all of the body went to the connection, and
// whether the library has stopped sending it. A prompt reply can overtake its word of that.
func (u *http3Upload) result() (whole, over bool) {
	if u.taken.Load() || len(u.written) > 0 {
		select {
		case err := <-u.written:
			return err == nil, true
		case <-time.After(time.Second):
		}
	}
	return false, false
}
