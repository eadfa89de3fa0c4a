package load

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Epoll is the engine of Linux: one loop on each core, with nothing shared but
// a counter. It leaves all but HTTP/1 to the Portable engine.
type Epoll struct{}

// Default returns the cheapest engine of this system.
func Default() Engine { return Epoll{} }

// Run implements Engine.
func (Epoll) Run(ctx context.Context, job Job, watch Watch) (Sample, error) {
	if !protocols[job.Protocol].epoll {
		return Portable{}.Run(ctx, job, watch)
	}
	keepProcessorIdle()
	// The kernel patches its own code when the first socket asks for timestamps
	// and when the last one goes. This one keeps that from happening per request.
	if anchor, errno := newSocket(unix.AF_INET); errno == 0 {
		anchor.set(unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1)
		defer anchor.close()
	}
	return localEngine{newTransport: newEpollTransport, onLoopsOnly: true}.measure(ctx, &job, watch)
}

// keepProcessorIdle adds one processor (P) to Go's scheduler.
// With none idle, Go's monitor thread takes a
// loop's P away in each epoll_wait, and that costs more than a request.
var keepProcessorIdle = sync.OnceFunc(func() { runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), usableCores+1)) })

// maxReadDelay is how long large replies may lie unread before the loop stops sending.
const maxReadDelay = 100 * time.Millisecond

// yieldPeriod is just under the 10 ms after which the monitor thread takes the P
// of a goroutine that has not yielded, and then wakes every 20 µs for a while.
const yieldPeriod = 8 * time.Millisecond

// epollTransport carries one loop's exchanges on edge-triggered sockets.
type epollTransport struct {
	loop      *loop
	poller    poller
	receiver  receiver
	clock     arrivalClock
	coalescer coalescer

	addresses map[*endpoint]socketAddress
	// bySlot has each slot's connection, and conns all that were ever made.
	bySlot, conns, unused []*conn
	// closing holds the connections that wait for the server's FIN.
	closing queue[closing]

	// unreadAllowance is how much more the loop's sockets may be asked to hold unread.
	unreadAllowance int64
	// largeReplies is set while the last body was one to discard in the kernel.
	largeReplies bool
	// unreadFor is how long the start of the last reply lay in its socket.
	unreadFor           time.Duration
	polledAt, yieldedAt instant
	// plaintext receives what TLS decrypts.
	plaintext []byte
}

type closing struct {
	conn       *conn
	generation int32
	until      instant
}

func newEpollTransport(l *loop) (transport, error) {
	t := &epollTransport{
		coalescer:       newCoalescer(l.job),
		yieldedAt:       -l.job.Ramp,
		loop:            l,
		addresses:       map[*endpoint]socketAddress{},
		bySlot:          make([]*conn, l.slots()),
		unreadAllowance: unreadBudget * int64(l.slots()) / int64(max(l.job.Connections(), 1)),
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
	if t.poller.fd, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, fmt.Errorf("creating an epoll instance: %w", err)
	}
	return t, nil
}

func (t *epollTransport) send(s *slot) {
	if c := t.bySlot[s.index]; c != nil {
		t.request(c, s.started)
	} else {
		t.dial(s)
	}
}

func (t *epollTransport) drop(s *slot) {
	c := t.bySlot[s.index]
	c.socket.reset()
	t.recycle(c)
}

func (t *epollTransport) timeout(s *slot) *Failure {
	c := t.bySlot[s.index]
	return timeoutFailure(c.state == exchanging, c.parser.Started())
}

func (t *epollTransport) poll(wait time.Duration) (more bool, err error) {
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
	t.clock.synchronise(*t.loop.epoch.Load())
	// Large bodies that pile up unread exhaust the kernel's socket memory, and the
	// server would get the blame. A loop that is far behind reads before it asks for more.
	behind := t.largeReplies && more && t.unreadFor > maxReadDelay
	for _, event := range events {
		// An earlier event of the batch may have closed this connection.
		if c := t.conns[event.Fd]; c.generation == event.Pad {
			if t.handle(c, event.Events); !behind {
				t.loop.startNext()
			}
		}
	}
	if t.closing.size > 0 {
		t.expireClosing(t.loop.now())
	}
	return more, err
}

// pause closes the finished connections, each of which may hold one of the server's workers.
func (t *epollTransport) pause() { t.awaitClosing(pauseFinWait) }

func (t *epollTransport) resume() {
	for t.handleIdle(0) == len(t.poller.events) {
	}
	// The job's clock is about to move, which is no step of the wall clock.
	t.clock.offset, t.clock.steppedAt, t.polledAt = 0, 0, 0
}

func (t *epollTransport) close() {
	for _, c := range t.bySlot {
		if c != nil {
			t.drop(c.slot)
		}
	}
	t.awaitClosing(lastFinWait)
	t.expireClosing(never)
	_ = unix.Close(t.poller.fd)
}

// awaitClosing waits for the server's FINs while no exchange is under way.
func (t *epollTransport) awaitClosing(maxWait time.Duration) {
	for end := time.Now().Add(maxWait); t.closing.size > 0 && time.Now().Before(end); {
		t.handleIdle(time.Until(end).Abs())
		t.expireClosing(t.loop.now())
	}
}

// handleIdle is a poll that starts no request. It returns the number of events.
func (t *epollTransport) handleIdle(wait time.Duration) int {
	events, _ := t.poller.wait(wait) // An error recurs in the next poll.
	for _, event := range events {
		if c := t.conns[event.Fd]; c.generation == event.Pad {
			t.handle(c, event.Events)
		}
	}
	return len(events)
}

// attach gives the slot a connection on the socket.
func (t *epollTransport) attach(s *slot, fd socket) *conn {
	var c *conn
	if last := len(t.unused) - 1; last >= 0 {
		c, t.unused = t.unused[last], t.unused[:last]
	} else {
		c = &conn{index: int32(len(t.conns))}
		t.conns = append(t.conns, c)
	}
	c.socket, c.slot, c.state, c.lowWater, c.watched, c.broken = fd, s, connecting, 1, 0, false
	t.coalescer.settingUp++
	t.bySlot[s.index], s.open = c, s.resource.endpoint
	return c
}

// detach frees the connection's slot for another.
func (t *epollTransport) detach(c *conn) {
	if c.state < exchanging {
		t.coalescer.settingUp--
	}
	if c.slot != nil {
		t.bySlot[c.slot.index], c.slot.open = nil, nil
	}
	if c.tls != nil {
		c.tls.abandon()
	}
	t.unreadAllowance += int64(c.lowWater - 1)
	c.slot, c.tls, c.out, c.body, c.lowWater = nil, nil, nil, nil, 1
}

// recycle takes back a connection whose socket is closed.
func (t *epollTransport) recycle(c *conn) {
	t.detach(c)
	c.generation++
	t.unused = append(t.unused, c)
}

// awaitFIN closes the connection once the server has, outside any latency.
func (t *epollTransport) awaitFIN(c *conn, now instant) {
	t.detach(c)
	c.state = awaitingFIN
	t.closing.push(closing{c, c.generation, now + finWait})
	t.expireClosing(now)
}

// expireClosing resets the connections that have waited too long, or that exceed
// the descriptors to spare.
func (t *epollTransport) expireClosing(now instant) {
	maxClosing := min(t.loop.spareFiles, len(t.bySlot)+startsPerPoll)
	for t.closing.size > 0 {
		oldest := t.closing.front()
		if oldest.conn.generation == oldest.generation {
			if oldest.until > now && t.closing.size <= maxClosing {
				return
			}
			oldest.conn.socket.reset()
			t.recycle(oldest.conn)
		}
		t.closing.pop()
	}
}
