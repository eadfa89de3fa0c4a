package load

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"benchmatrix/internal/http1"
)

// smallRequest always fits an idle socket's buffer, so writing it cannot block the loop.
const smallRequest = 2 << 10

// http1Transport carries HTTP/1. Each slot has its own connection, which a goroutine reads.
type http1Transport struct {
	*eventQueue
	bySlot []*http1Conn
	// finWaiters is a semaphore for the connections that wait for the server's FIN.
	finWaiters chan struct{}
}

func newHTTP1Transport(l *loop) (transport, error) {
	t := &http1Transport{
		bySlot:     make([]*http1Conn, l.slots()),
		finWaiters: make(chan struct{}, min(l.spareFiles, l.slots()+startsPerPoll)),
	}
	t.eventQueue = newEventQueue(l, t.handleEvent)
	return t, nil
}

func (t *http1Transport) send(s *slot) {
	r := s.resource
	// A connection may be closed before the event that says so is handled.
	if c := t.bySlot[s.index]; c != nil && c.ctx.Err() == nil {
		c.request(r)
		return
	}
	c := &http1Conn{netConn: newNetConn(t.loop, r.endpoint), transport: t, slot: s}
	t.bySlot[s.index], s.open, s.reused = c, r.endpoint, false
	t.goroutines.Go(func() { c.serve(r) })
}

func (t *http1Transport) drop(s *slot) {
	t.bySlot[s.index].reset()
	t.bySlot[s.index], s.open = nil, nil
}

func (t *http1Transport) timeout(s *slot) *Failure {
	c := t.bySlot[s.index]
	return timeoutFailure(c.connected, c.answered.Load())
}

func (t *http1Transport) handleEvent(e event) {
	s := e.slot
	if c := t.bySlot[s.index]; c == nil || c.netConn != e.conn {
		return
	}
	if !e.connected && !e.reusable {
		t.bySlot[s.index], s.open = nil, nil // Its goroutine closes the connection.
	}
	t.deliver(&e)
}

func (t *http1Transport) close() {
	for _, c := range t.bySlot {
		if c != nil {
			c.reset()
		}
	}
	for end := time.Now().Add(lastFinWait); len(t.finWaiters) > 0 && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
	}
	t.stop()
}

// http1Conn is one connection of an http1Transport.
type http1Conn struct {
	*netConn
	transport *http1Transport
	slot      *slot

	// pending is the resource whose reply is due, and wrote when its request left.
	pending   atomic.Pointer[resource]
	wrote     atomic.Int64
	uploading atomic.Bool
	answered  atomic.Bool
	// writing keeps a request from overtaking the last byte of an upload.
	writing sync.Mutex
}

func (c *http1Conn) now() instant { return c.transport.loop.now() }

// serve connects, sends the first request, and reads replies until the connection ends.
func (c *http1Conn) serve(first *resource) {
	if failure := c.connect(); failure != nil {
		c.fail(failure)
		return
	}
	c.transport.post(event{conn: c.netConn, slot: c.slot, connected: true, reply: reply{end: c.now()}})
	c.request(first)
	c.readReplies()
}

// request starts an exchange, and does not wait. It reports no write error: the reader
// finds the same, and also the reply that a server may have sent before it hung up.
func (c *http1Conn) request(r *resource) {
	c.answered.Store(false)
	c.wrote.Store(int64(c.now()))
	if len(r.head) <= smallRequest && r.body == nil && c.writing.TryLock() {
		c.pending.Store(r)
		_, _ = c.stream.Write(r.head)
		c.writing.Unlock()
		return
	}
	c.uploading.Store(true)
	c.pending.Store(r)
	c.transport.goroutines.Go(func() { c.upload(r) })
}

// upload writes a request that may block. If it fails it leaves uploading set, so
// that the connection is not used again.
func (c *http1Conn) upload(r *resource) {
	c.writing.Lock()
	defer c.writing.Unlock()
	last := r.head
	if r.body != nil {
		_, _ = c.stream.Write(r.head) // If it fails, so does the next.
		last = r.body
	}
	// A prompt server replies before the last write returns, so the upload
	// counts as over when only its last byte is left.
	if _, err := c.stream.Write(last[:len(last)-1]); err == nil {
		c.wrote.Store(int64(c.now()))
		c.uploading.Store(false)
		_, _ = c.stream.Write(last[len(last)-1:])
	}
}

// readReplies posts an event for each reply. It also reads while the connection is
// idle, to notice when the server closes it.
func (c *http1Conn) readReplies() {
	buffer := make([]byte, 4<<10)
	var parser http1.Parser
	var collector collector
	var software string
	for {
		n, err := c.stream.Read(buffer)
		firstByte, wrote := c.now(), instant(c.wrote.Load())
		r := c.pending.Swap(nil)
		switch {
		case r == nil:
			c.fail(closedEarly)
			return
		case n == 0:
			c.fail(classify(err))
			return
		}
		c.answered.Store(true)
		expect := collector.expect(r)
		if software == "" {
			expect.Server = &software
		}
		parser.Reset(expect)
		mustClose, err := c.readReply(&parser, buffer[:n], err)
		if err != nil {
			c.fail(classify(err))
			return
		}
		ended := event{conn: c.netConn, slot: c.slot, software: software, reply: parsedReply(&parser, &collector, min(wrote, firstByte), firstByte, c.now())}
		uploading := c.uploading.Load()
		ended.reply.early = uploading || r.body != nil && c.unsentBytes() > 0
		reusable := c.transport.loop.job.Keepalive && parser.KeepAlive()
		switch {
		case uploading || reusable && mustClose:
			c.reset()
			c.transport.post(ended)
			return
		case !reusable:
			c.closeAfter(ended)
			return
		}
		ended.reusable = true
		c.answered.Store(false)
		c.transport.post(ended)
	}
}

// readReply reads to the reply's end, starting with the result of the first
// read. mustClose says that the connection cannot carry another.
func (c *http1Conn) readReply(parser *http1.Parser, data []byte, readErr error) (mustClose bool, err error) {
	var buffer *bodyBuffer
	for {
		used, err := parser.Feed(data)
		switch {
		case err != nil:
			return true, err
		case parser.Done():
			return used < len(data) || readErr != nil, nil
		case errors.Is(readErr, io.EOF) || errors.Is(readErr, io.ErrUnexpectedEOF):
			return true, parser.EOF()
		case readErr != nil:
			return true, readErr
		}
		if buffer == nil {
			buffer = bodyBuffers.Get().(*bodyBuffer)
			defer bodyBuffers.Put(buffer)
		}
		var n int
		n, readErr = c.stream.Read(buffer[:])
		data = buffer[:n]
	}
}

func (c *http1Conn) fail(failure *Failure) {
	ended := reply{failure: failure, answered: c.answered.Load(), end: c.now()}
	c.reset()
	c.transport.post(event{conn: c.netConn, slot: c.slot, reply: ended})
}

// closeAfter posts the event of the last reply, and lets the server close first.
func (c *http1Conn) closeAfter(last event) {
	t := c.transport
	select {
	case t.finWaiters <- struct{}{}:
		defer func() { <-t.finWaiters }()
	default:
		c.reset()
		t.post(last)
		return
	}
	t.post(last)
	defer context.AfterFunc(t.ctx, c.reset)()
	_ = c.socket.SetReadDeadline(time.Now().Add(finWait))
	if _, err := io.Copy(io.Discard, struct{ io.Reader }{c.socket}); err == nil {
		_ = c.socket.Close()
	}
	c.reset()
}
