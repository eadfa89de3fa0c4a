package load

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2"

	"benchmatrix/internal/http1"
)

// link is one connection of a portableTransport.
type link struct {
	transport *portableTransport
	// slot is the one that dialled.
	slot     *slot
	endpoint *endpoint
	// connected and holders, the number of slots on the link, are the loop's own notes.
	connected bool
	holders   int

	// dialled closes when the connect has ended, with failure if it failed.
	dialled chan struct{}
	failure problem

	// stream and h2 are set before the link tells the loop that it has connected.
	stream net.Conn
	h2     *http2.ClientConn //nolint:staticcheck // See http2Transport.

	// asked is the resource whose reply is due, and wrote when its request left.
	asked     atomic.Pointer[resource]
	wrote     atomic.Int64
	uploading atomic.Bool
	answered  atomic.Bool
	// writing keeps a request from overtaking the last byte of an upload.
	writing sync.Mutex

	ctx    context.Context
	cancel context.CancelFunc
	mutex  sync.Mutex
	socket net.Conn
}

func newLink(t *portableTransport, s *slot) *link {
	k := &link{transport: t, slot: s, endpoint: s.resource.endpoint, dialled: make(chan struct{})}
	k.ctx, k.cancel = context.WithCancel(context.Background())
	return k
}

func (k *link) now() instant { return k.transport.loop.now() }

// serve connects, and for HTTP/1 reads replies until the connection ends.
func (k *link) serve(first *resource) {
	if err := k.connect(first.h2 != nil); err != nil {
		k.failure = classify(err)
		k.reset()
	} else {
		k.transport.tell(news{link: k, slot: k.slot, connected: true, reply: reply{end: k.now()}})
	}
	close(k.dialled)
	switch {
	case first.h2 != nil:
		// Its streams take it from here.
	case k.failure.failed():
		k.fail(k.failure)
	default:
		k.request(first)
		k.readReplies()
	}
}

func (k *link) connect(h2 bool) error {
	network, address := "tcp", k.endpoint.address.String()
	if k.endpoint.unixPath != "" {
		network, address = "unix", k.endpoint.unixPath
	}
	socket, err := (&net.Dialer{KeepAlive: -1}).DialContext(k.ctx, network, address)
	if err != nil {
		return err
	}
	k.mutex.Lock()
	k.socket, k.stream = socket, socket
	k.mutex.Unlock()
	if err := k.ctx.Err(); err != nil {
		return err
	}
	if k.endpoint.tunnel != nil {
		if err := k.openTunnel(); err != nil {
			return err
		}
	}
	if k.endpoint.tls != nil {
		client := tls.Client(socket, k.endpoint.tls)
		var failure problem
		if err := client.Handshake(); err != nil {
			failure = handshakeProblem(err)
		}
		if h2 && (failure == noProtocol || !failure.failed() && client.ConnectionState().NegotiatedProtocol != string(H2)) {
			return noHTTP2
		}
		if failure.failed() {
			return failure
		}
		k.stream = client
	}
	if h2 {
		return k.startHTTP2()
	}
	return nil
}

func (k *link) openTunnel() error {
	if _, err := k.socket.Write(k.endpoint.tunnel); err != nil {
		return err
	}
	var parser http1.Parser
	parser.Reset(http1.Expect{Tunnel: true})
	// Byte by byte, as what follows the header belongs to the server behind the proxy.
	var next [1]byte
	for !parser.Done() && parser.Status() < 300 {
		if _, err := io.ReadFull(k.socket, next[:]); err != nil {
			return err
		}
		if _, err := parser.Feed(next[:]); err != nil {
			return err
		}
	}
	if refusal := tunnelProblem(parser.Status()); refusal.failed() {
		return refusal
	}
	return nil
}

// spent reports that a link takes no more requests, although the news may still be on its way.
func (k *link) spent() bool {
	return k.ctx.Err() != nil || k.connected && k.h2 != nil && !k.h2.CanTakeNewRequest()
}

// request starts an HTTP/1 exchange on the open connection, and does not wait.
func (k *link) request(r *resource) {
	k.answered.Store(false)
	k.writeRequest(r)
}

// reset closes the connection at once, from any goroutine, and leaves no TIME_WAIT.
func (k *link) reset() {
	k.cancel()
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if tcp, ok := k.socket.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // It fails only on a connection that is closed already.
	}
	if k.socket != nil {
		_ = k.socket.Close()
	}
}

func (k *link) fail(p problem) {
	ended := reply{problem: p, answered: k.answered.Load(), end: k.now()}
	k.reset()
	k.transport.tell(news{link: k, slot: k.slot, reply: ended})
}

// closeAfter tells the news of the link's last reply, and lets the server close first.
func (k *link) closeAfter(n news) {
	t := k.transport
	select {
	case t.finWaiters <- struct{}{}:
		defer func() { <-t.finWaiters }()
	default:
		k.reset()
		t.tell(n)
		return
	}
	t.tell(n)
	defer context.AfterFunc(t.ctx, k.reset)()
	_ = k.socket.SetReadDeadline(time.Now().Add(finWait))
	if _, err := io.Copy(io.Discard, struct{ io.Reader }{k.socket}); err == nil {
		_ = k.socket.Close()
	}
	k.reset()
}
