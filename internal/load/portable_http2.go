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
var http2Transport = &http2.Transport{AllowHTTP: true, DisableCompression: true, MaxHeaderListSize: 256 << 10}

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

func (k *link) exchangeHTTP2(r *resource) {
	request := r.h2.WithContext(k.ctx)
	if len(r.body) > 0 {
		request.Body = io.NopCloser(bytes.NewReader(r.body))
	}
	ended := news{link: k, reply: reply{answered: true, wrote: k.now()}}
	response, err := k.h2.RoundTrip(request)
	if err == nil {
		k.answered.Store(true)
		ended.reply.firstByte = k.now()
		err = readHTTP2Body(response, r, &ended.reply)
		_ = response.Body.Close()
	}
	if err != nil {
		// A reset stream is the server's answer, and no retry may hide it. Only a
		// refused one was never looked at.
		if stream, ok := errors.AsType[http2.StreamError](err); ok && stream.Code != http2.ErrCodeRefusedStream {
			k.answered.Store(true)
		}
		k.fail(k.http2Problem(err))
		return
	}
	ended.reply.end = k.now()
	ended.software = response.Header.Get("Server")
	if ended.reusable = k.transport.loop.job.Keepalive; !ended.reusable {
		k.reset()
	}
	k.transport.tell(ended)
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

func (k *link) http2Problem(err error) problem {
	if check, ok := k.stream.(*prefaceCheck); ok && check.wrong.Load() {
		return notHTTP2
	}
	if stream, ok := errors.AsType[http2.StreamError](err); ok {
		if stream.Code == http2.ErrCodeProtocol {
			return problem{FaultMalformed, "malformed reply: it breaks the rules of HTTP/2"}
		}
		return problem{FaultClosed, "HTTP/2 stream reset with " + stream.Code.String()}
	}
	if broken, ok := errors.AsType[http2.ConnectionError](err); ok {
		return problem{FaultMalformed, "malformed reply: HTTP/2 " + http2.ErrCode(broken).String()}
	}
	p := classify(err)
	// The library has several unexported errors for a connection that the server gave up.
	if p == closedEarly || p.fault == FaultOther && !k.h2.CanTakeNewRequest() {
		if k.answered.Load() {
			return closedMidReply
		}
		return closedEarly
	}
	return p
}
