package loadtest

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"benchmatrix/internal/load"
)

const (
	okLine = "HTTP/1.1 200 OK\r\n"
	hello  = okLine + "Content-Length: 5\r\n\r\nhello"
)

func sized(status int, body string) string {
	return fmt.Sprintf("HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s", status, len(body), body)
}

// server keeps a test server's own counts.
type server struct {
	address, url          string
	connections, requests atomic.Int64

	mu    sync.Mutex
	notes map[string]int64
}

// note counts something that the server saw.
func (s *server) note(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notes[what]++
}

func (s *server) noted() map[string]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.notes)
}

func newServer(at net.Addr, scheme string) *server {
	address := at.String()
	return &server{address: address, url: scheme + "://" + address + "/", notes: map[string]int64{}}
}

// saw checks the server's counts, once it has caught up with the client.
func (c *check) saw(s *server, requests, connections int64) {
	c.Helper()
	c.await(func() bool { return c.Failed() || s.requests.Load() >= requests && s.connections.Load() >= connections })
	c.equal("requests at the server", s.requests.Load(), requests)
	c.equal("connections at the server", s.connections.Load(), connections)
}

func (c *check) noted(s *server, want map[string]int64) {
	c.Helper()
	if got := s.noted(); !maps.Equal(got, want) {
		c.Errorf("the server saw\n     %#v,\nwant %#v", got, want)
	}
}

func (c *check) listen() net.Listener {
	c.Helper()
	listener, err := new(net.ListenConfig).Listen(c.Context(), "tcp", "127.0.0.1:0")
	c.must(err)
	return listener
}

// deadAddress returns an address that refuses connections. A connected socket
// holds its port, so that no other test can come to listen there.
func (c *check) deadAddress() string {
	c.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn, err := dialer.DialContext(c.Context(), "tcp", c.serve(silence).address)
	c.must(err)
	c.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().String()
}

// peer is the server's end of one connection.
type peer struct {
	conn   net.Conn
	in     *bufio.Reader
	server *server

	// head and body are the latest request as it was sent, and number is
	// its place among all that the server got, from 1.
	head, body string
	number     int64
}

// script plays the server on one connection, which is closed when it returns.
type script func(*peer)

// answer sends one reply to every request.
func answer(reply string) script {
	return func(p *peer) {
		for p.next() {
			p.send(reply)
		}
	}
}

// answerOnce closes the connection after one reply.
func answerOnce(reply string) script {
	return func(p *peer) {
		if p.next() {
			p.send(reply)
		}
	}
}

func silence(p *peer) { answer("")(p) }

func (c *check) serve(play script) *server {
	c.Helper()
	return c.serveOn(c.listen(), play)
}

func (c *check) serveOn(listener net.Listener, play script) *server {
	s := newServer(listener.Addr(), "http")
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			s.connections.Add(1)
			running.Go(func() {
				defer closeWithTest(c, conn)()
				play(&peer{conn: conn, in: bufio.NewReader(conn), server: s})
			})
		}
	})
	c.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return s
}

// closeWithTest closes conn when the test ends or the returned function is called.
func closeWithTest(c *check, conn net.Conn) func() {
	stop := context.AfterFunc(c.Context(), func() { _ = conn.Close() })
	return func() {
		stop()
		_ = conn.Close()
	}
}

// nextHead reads a request's header and leaves its body unread.
func (p *peer) nextHead() bool {
	var head []byte
	for {
		line, err := p.in.ReadSlice('\n')
		if err != nil {
			return false
		}
		if head = append(head, line...); string(line) == "\r\n" {
			p.head, p.number = string(head), p.server.requests.Add(1)
			return true
		}
	}
}

func (p *peer) readBody() bool {
	length, _ := strconv.Atoi(p.field("Content-Length"))
	body := make([]byte, length)
	_, err := io.ReadFull(p.in, body)
	p.body = string(body)
	return err == nil
}

func (p *peer) next() bool { return p.nextHead() && p.readBody() }

// field returns the values of a header field, joined by "|".
func (p *peer) field(name string) string {
	var values []string
	for line := range strings.Lines(p.head) {
		if key, value, _ := strings.Cut(line, ":"); strings.EqualFold(key, name) {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return strings.Join(values, "|")
}

func (p *peer) requestLine() string {
	line, _, _ := strings.Cut(p.head, "\r\n")
	return line
}

func (p *peer) path() string { return strings.Fields(p.requestLine())[1] }

// send ignores errors: a client that has left shows at the next read.
func (p *peer) send(text string) {
	if text != "" {
		_, _ = io.WriteString(p.conn, text)
	}
}

// reset makes the close that follows a TCP reset.
func (p *peer) reset() {
	if conn, ok := p.conn.(*net.TCPConn); ok {
		_ = conn.SetLinger(0)
	}
}

// handler answers for a net/http server.
type handler func(s *server, w http.ResponseWriter, r *http.Request)

func sayHello(_ *server, w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }

// connKey finds the connection in a request's context.
type connKey struct{}

// serveHTTP starts a net/http server that speaks only protocol, over TLS if config is not nil.
func (c *check) serveHTTP(protocol load.Protocol, config *tls.Config, handle handler) *server {
	c.Helper()
	if protocol == load.H3 {
		return c.serveH3(config, nil, handle)
	}
	listener := c.listen()
	s := newServer(listener.Addr(), "http")
	web := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.requests.Add(1)
			handle(s, w, r)
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				s.connections.Add(1)
			}
		},
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
		TLSConfig: config, Protocols: new(http.Protocols),
		ErrorLog: log.New(io.Discard, "", 0), ReadHeaderTimeout: testTimeout,
	}
	web.Protocols.SetHTTP1(protocol != load.H2)
	web.Protocols.SetHTTP2(protocol == load.H2)
	web.Protocols.SetUnencryptedHTTP2(protocol == load.H2 && config == nil)

	var running sync.WaitGroup
	if config == nil {
		running.Go(func() { _ = web.Serve(listener) })
	} else {
		s.url = "https://" + s.address + "/"
		running.Go(func() { _ = web.ServeTLS(listener, "", "") })
	}
	c.Cleanup(func() {
		_ = web.Close()
		running.Wait()
	})
	return s
}
