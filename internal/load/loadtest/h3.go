package loadtest

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/quic-go/quic-go/quicvarint"

	"benchmatrix/internal/load"
	"benchmatrix/internal/testbed"
)

var h3Tests = []test{
	{"h3 verifies certificates", overH3(verification)},
	{"h3 server names", overH3(serverNames)},
	{"h3 client certificates", overH3(h3ClientCertificates)},
	{"h3 resumes only if asked to", overH3(h3Resumption)},
	{"h3 streams that break", overH3(h3BrokenStreams)},
	{"h3 never falls back", h3NoFallback},
	{"h3 to a silent port", h3SilentPort},
	{"h3 streams wait for the server's limit", h3StreamLimit},
	{"an h3 stream times out alone", h3TimeoutOfOne},
	{"a rejected h3 request is sent again", h3Rejected},
	{"h3 requests past a GOAWAY are sent again", h3GoAway},
}

func overH3(run func(*check, wire)) func(*check) { return over([]wire{h3}, run) }

func (c *check) listenUDP() net.PacketConn {
	c.Helper()
	socket, err := new(net.ListenConfig).ListenPacket(c.Context(), "udp", "127.0.0.1:0")
	c.must(err)
	c.Cleanup(func() { _ = socket.Close() })
	return socket
}

// deadUDPAddress is deadAddress for UDP. The socket that holds the port hears only its own peer.
func (c *check) deadUDPAddress() string {
	c.Helper()
	conn, err := new(net.Dialer).DialContext(c.Context(), "udp", c.listenUDP().LocalAddr().String())
	c.must(err)
	c.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().String()
}

// serveQUIC plays the server on each connection. It counts those too whose handshake fails.
func (c *check) serveQUIC(config *tls.Config, limits *quic.Config, play func(*server, *quic.Conn)) *server {
	c.Helper()
	socket := c.listenUDP()
	s := newServer(socket.LocalAddr(), "https")
	transport := &quic.Transport{Conn: socket, ConnContext: func(ctx context.Context, _ *quic.ClientInfo) (context.Context, error) {
		s.connections.Add(1)
		return ctx, nil
	}}
	if config = config.Clone(); config.NextProtos == nil {
		config.NextProtos = []string{"h3"}
	}
	listener, err := transport.Listen(config, limits)
	c.must(err)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept(c.Context())
			if err != nil {
				return
			}
			running.Go(func() { play(s, conn) })
		}
	})
	c.Cleanup(func() {
		_ = transport.Close()
		running.Wait()
	})
	return s
}

func (c *check) serveH3(config *tls.Config, limits *quic.Config, handle handler) *server {
	c.Helper()
	return c.serveQUIC(config, limits, func(s *server, conn *quic.Conn) {
		web := http3.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.requests.Add(1)
			// The library ends a request's context only with its stream's sending side.
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			defer context.AfterFunc(conn.Context(), cancel)()
			handle(s, w, r.WithContext(ctx))
		})}
		_ = web.ServeQUICConn(conn)
	})
}

func h3Job(s *server, trust load.TLS, requests int64, streams int) load.Job {
	job := get(s.url, requests, 1)
	job.Protocol, job.Target.TLS, job.Streams = load.H3, trust, streams
	return job
}

func h3ClientCertificates(c *check, w wire) {
	config, trust := w.configs(c)
	config.ClientAuth = tls.RequireAnyClientCert
	s := c.serveH3(config, nil, sayHello)
	sample := c.measure(h3Job(s, trust, 2, 1))
	c.ended(sample, ended{connErrors: 2})
	c.failedWith(sample, load.FaultTLS, "client certificate")
	client := testbed.NewCertificates(c.T).Client
	trust.CertPEM, trust.KeyPEM = client.CertPEM, client.KeyPEM
	c.ended(c.measure(h3Job(s, trust, 2, 1)), ended{ok: 2})
	// The server may not get to see a connection whose handshake it refuses.
	c.equal("requests at the server", s.requests.Load(), 2)
}

func h3Resumption(c *check, w wire) {
	for resume, want := range map[bool]map[string]int64{false: {"false": 4}, true: {"false": 1, "true": 3}} {
		s, job := w.handle(c, 4, 1, func(s *server, _ http.ResponseWriter, r *http.Request) { s.note(fmt.Sprint(r.TLS.DidResume)) })
		job.Keepalive, job.Target.TLS.Resume = false, resume
		sample := c.measure(job)
		c.ended(sample, ended{ok: 4})
		c.noted(s, want)
		c.equal("resumed handshakes", sample.Resumed, want["true"])
	}
}

func h3BrokenStreams(c *check, w wire) {
	s, job := w.handle(c, 9, 1, func(s *server, w http.ResponseWriter, r *http.Request) {
		switch s.requests.Load() % 3 {
		case 1:
			w.Header().Set("Content-Length", "6")
		case 2:
			panic(http.ErrAbortHandler)
		}
		sayHello(s, w, r)
	})
	sample := c.measure(job)
	c.ended(sample, ended{ok: 3, connErrors: 6})
	c.failedWith(sample, load.FaultClosed, "")
	c.within("reasons, which must not differ by stream", int64(len(sample.Failures)), 1, 2)
	c.saw(s, 9, 1)
}

func h3NoFallback(c *check) {
	config, trust := h3.configs(c)
	config.NextProtos = []string{"doq"}
	otherProtocol := c.serveH3(config, nil, sayHello)
	overTCP, _ := h2.handle(c, 3, 1, sayHello)
	withoutTLS := h3Job(overTCP, trust, 3, 1)
	withoutTLS.Target.URLs[0] = strings.Replace(overTCP.url, "https:", "http:", 1)
	for fault, job := range map[load.Fault]load.Job{load.FaultTLS: h3Job(otherProtocol, trust, 3, 1), load.FaultOther: withoutTLS} {
		sample := c.measure(job)
		c.ended(sample, ended{connErrors: 3})
		c.failedWith(sample, fault, "HTTP/3")
	}
	c.saw(overTCP, 0, 0)
}

func h3SilentPort(c *check) {
	job := h3Job(newServer(c.listenUDP().LocalAddr(), "https"), load.TLS{}, 2, 2)
	job.Timeout = 100 * time.Millisecond
	sample := c.measure(job)
	c.ended(sample, ended{timeouts: 2})
	c.failedWith(sample, load.FaultTimeout, "UDP")
	c.equal("connections", sample.Connections, 0)
}

func h3StreamLimit(c *check) {
	config, trust := h3.configs(c)
	s := c.serveH3(config, &quic.Config{MaxIncomingStreams: 3}, func(s *server, _ http.ResponseWriter, _ *http.Request) {
		c.await(func() bool { return s.requests.Load() >= 3 })
	})
	sample := c.measure(h3Job(s, trust, 24, 8))
	c.ended(sample, ended{ok: 24})
	c.equal("retries", sample.Retries, 0)
	c.saw(s, 24, 1)
}

// The second request hangs. The third starts before that times out, and is answered after.
func h3TimeoutOfOne(c *check) {
	const timeout = 600 * time.Millisecond
	config, trust := h3.configs(c)
	var arrived atomic.Int64
	s := c.serveH3(config, nil, func(s *server, _ http.ResponseWriter, r *http.Request) {
		switch arrived.Add(1) {
		case 1:
			c.pause(timeout / 3)
		case 2:
			<-r.Context().Done()
			s.note("cancelled")
		case 3:
			c.await(func() bool { return s.noted()["cancelled"] > 0 })
		}
	})
	job := h3Job(s, trust, 4, 2)
	job.Timeout = timeout
	c.ended(c.measure(job), ended{ok: 3, timeouts: 1})
	c.saw(s, 4, 2)
}

// answerStream reads a request, and sends a HEADERS frame with status 200.
func answerStream(s *server, stream *quic.Stream) {
	_, _ = io.Copy(io.Discard, stream)
	s.requests.Add(1)
	_, _ = stream.Write([]byte{0x01, 3, 0, 0, 0xd9})
	_ = stream.Close()
}

func withForm(job load.Job) load.Job {
	job.Target.Method, job.Target.Body = http.MethodPost, []byte("form")
	return job
}

func h3Rejected(c *check) {
	config, trust := h3.configs(c)
	s := c.serveQUIC(config, nil, func(s *server, conn *quic.Conn) {
		for n := 0; ; n++ {
			stream, err := conn.AcceptStream(c.Context())
			if err != nil {
				return
			} else if n%2 == 0 {
				stream.CancelWrite(quic.StreamErrorCode(http3.ErrCodeRequestRejected))
			} else {
				answerStream(s, stream)
			}
		}
	})
	sample := c.measure(withForm(h3Job(s, trust, 5, 1)))
	c.ended(sample, ended{ok: 5})
	c.equal("retries", sample.Retries, 5)
	c.saw(s, 5, 1)
}

// Each connection answers two requests, after a GOAWAY, and leaves the others without a word.
func h3GoAway(c *check) {
	config, trust := h3.configs(c)
	s := c.serveQUIC(config, nil, func(s *server, conn *quic.Conn) {
		first, _ := conn.AcceptStream(c.Context())
		second, err := conn.AcceptStream(c.Context())
		if err != nil {
			return
		}
		c.pause(10 * time.Millisecond)
		if control, err := conn.OpenUniStream(); err == nil {
			const streamType, settings, goAway = 0, 4, 7
			_, _ = control.Write(quicvarint.Append([]byte{streamType, settings, 0, goAway, 1}, uint64(second.StreamID())+4))
		}
		c.pause(10 * time.Millisecond)
		answerStream(s, first)
		answerStream(s, second)
	})
	sample := c.measure(withForm(h3Job(s, trust, 6, 6)))
	c.ended(sample, ended{ok: 6})
	c.equal("retries", sample.Retries, 4+2)
	c.saw(s, 6, 3)
}
