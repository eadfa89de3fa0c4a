package load

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/netip"
	"sync"
	"syscall"

	"benchmatrix/internal/http1"
)

// netConn is a TCP or Unix connection of a portable transport, with any tunnel and TLS.
type netConn struct {
	endpoint *endpoint
	dialled  instant
	// connected belongs to the loop's goroutine, which sets it on the event.
	connected bool
	// stream carries the protocol. It is set before that event is posted.
	stream net.Conn
	// handshake is set with it, if there was one.
	handshake *tls.ConnectionState
	source    netip.Addr

	// ctx ends when the connection is reset.
	ctx    context.Context
	cancel context.CancelFunc
	mutex  sync.Mutex
	socket net.Conn
}

func newNetConn(l *loop, to *endpoint) *netConn {
	c := &netConn{endpoint: to, dialled: l.now(), source: l.source(to)}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// connect dials, opens any tunnel and completes any TLS handshake.
func (c *netConn) connect() *Failure {
	network, address := "tcp", c.endpoint.address.String()
	if c.endpoint.unixPath != "" {
		network, address = "unix", c.endpoint.unixPath
	}
	dialer := net.Dialer{KeepAlive: -1}
	if c.source.IsValid() {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(c.source, 0))
	}
	socket, err := dialer.DialContext(c.ctx, network, address)
	if err != nil {
		return classify(err)
	}
	c.mutex.Lock()
	c.socket, c.stream = socket, socket
	c.mutex.Unlock()
	if err := c.ctx.Err(); err != nil {
		return classify(err)
	}
	if c.endpoint.tunnel != nil {
		if failure := c.openTunnel(); failure != nil {
			return failure
		}
	}
	if c.endpoint.tls != nil {
		client := tls.Client(socket, c.endpoint.tls)
		if err := shakeHands(client); err != nil {
			return handshakeFailure(err)
		}
		c.stream, c.handshake = client, new(client.ConnectionState())
	}
	return nil
}

func (c *netConn) openTunnel() *Failure {
	if _, err := c.socket.Write(c.endpoint.tunnel); err != nil {
		return classify(err)
	}
	var parser http1.Parser
	parser.Reset(http1.Expect{Tunnel: true})
	// Byte by byte, as what follows the header belongs to the server behind the proxy.
	var next [1]byte
	for !parser.Done() && parser.Status() < 300 {
		if _, err := io.ReadFull(c.socket, next[:]); err != nil {
			return classify(err)
		}
		if _, err := parser.Feed(next[:]); err != nil {
			return classify(err)
		}
	}
	return tunnelFailure(parser.Status())
}

// unsentBytes returns how much of what was written is still in this machine's kernel.
func (c *netConn) unsentBytes() (n int) {
	if raw, err := c.socket.(syscall.Conn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n = unsentBytes(int(fd)) }) // It fails only on a closed connection.
	}
	return n
}

// reset closes the connection at once, from any goroutine, and leaves no TIME_WAIT.
func (c *netConn) reset() {
	c.cancel()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if tcp, ok := c.socket.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // It fails only on a connection that is closed already.
	}
	if c.socket != nil {
		_ = c.socket.Close()
	}
}
