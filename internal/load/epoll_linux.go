package load

import (
	"context"
	"fmt"
	"net/netip"
	"runtime"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Epoll is the engine of Linux: one loop on each core, with nothing shared but
// a counter. It leaves HTTP/3 to the Portable engine.
type Epoll struct{}

// Default returns the cheapest engine of this system.
func Default() Engine { return Epoll{} }

var epollTransports = map[Protocol]func(*loop) (transport, error){HTTP10: newEpollHTTP1, HTTP11: newEpollHTTP1, H2: newEpollHTTP2}

// Run implements Engine.
func (Epoll) Run(ctx context.Context, job Job, watch Watch) (Sample, error) {
	newTransport := epollTransports[job.Protocol]
	if newTransport == nil {
		return Portable{}.Run(ctx, job, watch)
	}
	keepProcessorIdle()
	if urls := job.Target.urls(); job.Keepalive && job.Concurrency >= manyHandshakes && len(urls) > 0 && strings.HasPrefix(urls[0], "https:") {
		eagerGC.begin()
		defer eagerGC.end()
	}
	// The kernel patches its own code when the first socket asks for timestamps
	// and when the last one goes. This one keeps that from happening per request.
	if anchor, errno := newSocket(unix.AF_INET); errno == 0 {
		anchor.set(unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1)
		defer anchor.close()
	}
	return localEngine{newTransport: newTransport, onLoopsOnly: true}.measure(ctx, &job, watch)
}

// keepProcessorIdle adds one processor (P) to Go's scheduler.
// With none idle, Go's monitor thread takes a
// loop's P away in each epoll_wait, and that costs more than a request.
var keepProcessorIdle = sync.OnceFunc(func() { runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), usableCores+1)) })

// yieldPeriod is just under the 10 ms after which the monitor thread takes the P
// of a goroutine that has not yielded, and then wakes every 20 µs for a while.
const yieldPeriod = 8 * time.Millisecond

// application is the protocol that speaks on a loop's sockets.
type application interface {
	// established takes a connection that is past any tunnel and TLS handshake.
	established(c *conn, now instant)
	// read takes what a socket holds, in any state, through receive and consume. closed says
	// that the server has hung up, so reading must go on after a short read, up to the EOF.
	read(c *conn, closed bool)
	// feed takes plaintext. extra reports bytes past a reply's end.
	feed(c *conn, data []byte) (extra bool, err error)
	// refill may give a connection that has written all a further body to write.
	refill(*conn) bool
	// fail must close the connection, and end its exchanges.
	fail(*conn, *Failure)
	// afterEvent starts requests. more says that the poll has left events for the next.
	afterEvent(more bool)
}

// sockets holds one loop's edge-triggered sockets, and takes each through its connect, tunnel and TLS.
type sockets struct {
	loop      *loop
	app       application
	poller    poller
	receiver  receiver
	clock     arrivalClock
	coalescer coalescer

	addresses map[*endpoint]socketAddress
	sources   map[netip.Addr]socketAddress
	// conns has all that were ever made.
	conns, unused []*conn
	// closing holds the connections that wait for the server's FIN.
	closing queue[closing]

	// unreadAllowance is how much more the loop's sockets may be asked to hold unread.
	unreadAllowance     int64
	polledAt, yieldedAt instant
	// plaintext receives what TLS decrypts.
	plaintext []byte
}

type closing struct {
	conn       *conn
	generation int32
	until      instant
}

func newSockets(l *loop, app application) (*sockets, error) {
	t := &sockets{
		app:             app,
		coalescer:       newCoalescer(l.job),
		yieldedAt:       -l.job.Ramp,
		loop:            l,
		addresses:       map[*endpoint]socketAddress{},
		sources:         map[netip.Addr]socketAddress{},
		unreadAllowance: unreadBudget * int64(len(l.users)) / int64(l.run.users),
	}
	var err error
	for _, e := range l.script.endpoints {
		if t.addresses[e], err = newSocketAddress(e); err != nil {
			return nil, err
		}
		if e.tls != nil && t.plaintext == nil {
			t.plaintext = make([]byte, tlsRecordSize)
		}
	}
	for _, source := range l.job.Target.Sources {
		if t.sources[source], err = newSocketAddress(&endpoint{address: netip.AddrPortFrom(source, 0)}); err != nil {
			return nil, err
		}
	}
	if t.poller.fd, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, fmt.Errorf("creating an epoll instance: %w", err)
	}
	return t, nil
}

func (t *sockets) poll(wait time.Duration) (more bool, err error) {
	if t.polledAt-t.yieldedAt > yieldPeriod {
		t.yieldedAt = t.polledAt
		runtime.Gosched()
	}
	wait = t.delayPoll(wait)
	called := t.loop.now()
	events, err := t.poller.wait(wait)
	t.polledAt = t.loop.now()
	more = len(events) == len(t.poller.events)
	t.clock.polled(called, t.polledAt, !more)
	if t.clock.offset == 0 || t.polledAt-t.clock.synchronisedAt > syncPeriod {
		t.clock.synchronise(*t.loop.epoch.Load())
	}
	keepalive := t.loop.job.Keepalive
	for _, event := range events {
		// An earlier event of the batch may have closed this connection.
		if c := t.conns[event.Fd]; c.generation == event.Pad {
			if t.handle(c, event.Events); keepalive {
				t.app.afterEvent(more)
			}
		}
	}
	// Without keep-alive all closes come first, as a worker may be waiting for one. Connects
	// in a row also find the server awake, and waking it is a tenth of their cost.
	for i := 0; i < len(events) && !keepalive; i++ {
		t.app.afterEvent(more)
	}
	if t.closing.size > 0 {
		t.expireClosing(t.loop.now())
	}
	return more, err
}

// pause closes the finished connections, each of which may hold one of the server's workers.
func (t *sockets) pause() { t.awaitClosing(pauseFinWait) }

func (t *sockets) resume() {
	for t.handleIdle(0) == len(t.poller.events) {
	}
	// The job's clock is about to move, which is no step of the wall clock.
	t.clock.offset, t.clock.steppedAt, t.polledAt = 0, 0, 0
}

// close follows the application's closing of its connections.
func (t *sockets) close() {
	t.awaitClosing(lastFinWait)
	t.expireClosing(never)
	_ = unix.Close(t.poller.fd)
}

// awaitClosing waits for the server's FINs while no exchange is under way.
func (t *sockets) awaitClosing(maxWait time.Duration) {
	for end := time.Now().Add(maxWait); t.closing.size > 0 && time.Now().Before(end); {
		t.handleIdle(time.Until(end).Abs())
		t.expireClosing(t.loop.now())
	}
}

// handleIdle is a poll that starts no request. It returns the number of events.
func (t *sockets) handleIdle(wait time.Duration) int {
	events, _ := t.poller.wait(wait) // An error recurs in the next poll.
	for _, event := range events {
		if c := t.conns[event.Fd]; c.generation == event.Pad {
			t.handle(c, event.Events)
		}
	}
	return len(events)
}

// release frees what a connection holds, but for its socket.
func (t *sockets) release(c *conn) {
	if c.state < exchanging {
		t.coalescer.settingUp--
	}
	if c.tls != nil {
		c.tls.abandon()
	}
	t.unreadAllowance += int64(c.lowWater - 1)
	c.state, c.slot, c.http2, c.tls, c.out, c.body, c.lowWater = awaitingFIN, nil, nil, nil, nil, nil, 1
}

// recycle takes back a connection whose socket is closed.
func (t *sockets) recycle(c *conn) {
	t.release(c)
	c.generation++
	t.unused = append(t.unused, c)
}

func (t *sockets) reset(c *conn) {
	c.socket.reset()
	t.recycle(c)
}

// awaitFIN closes the connection once the server has, outside any latency.
func (t *sockets) awaitFIN(c *conn, now instant) {
	t.release(c)
	t.closing.push(closing{c, c.generation, now + finWait})
	t.expireClosing(now)
}

// expireClosing resets the connections that have waited too long, or that exceed
// the descriptors to spare.
func (t *sockets) expireClosing(now instant) {
	maxClosing := min(t.loop.spareFiles, t.loop.slots()+startsPerPoll)
	for t.closing.size > 0 {
		oldest := t.closing.front()
		if oldest.conn.generation == oldest.generation {
			if oldest.until > now && t.closing.size <= maxClosing {
				return
			}
			t.reset(oldest.conn)
		}
		t.closing.pop()
	}
}
