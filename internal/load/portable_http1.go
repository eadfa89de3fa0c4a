package load

import (
	"errors"
	"io"
	"sync"

	"benchmatrix/internal/http1"
)

// smallRequest always fits an idle socket's buffer, so writing it cannot block the loop.
const smallRequest = 2 << 10

type bodyBuffer [64 << 10]byte

// bodyBuffers serve the connections that are in the middle of a large reply.
var bodyBuffers = sync.Pool{New: func() any { return new(bodyBuffer) }}

// writeRequest reports no write error: the reader finds the same, and also the
// reply that a server may have sent before it hung up.
func (k *link) writeRequest(r *resource) {
	k.wrote.Store(int64(k.now()))
	if len(r.head) <= smallRequest && r.body == nil && k.writing.TryLock() {
		k.asked.Store(r)
		_, _ = k.stream.Write(r.head)
		k.writing.Unlock()
		return
	}
	k.uploading.Store(true)
	k.asked.Store(r)
	k.transport.goroutines.Go(func() { k.upload(r) })
}

// upload leaves uploading set if it fails, so that the connection is not used again.
func (k *link) upload(r *resource) {
	k.writing.Lock()
	defer k.writing.Unlock()
	last := r.head
	if r.body != nil {
		_, _ = k.stream.Write(r.head) // If it fails, so does the next.
		last = r.body
	}
	// A prompt server replies before the last write returns, so the upload
	// counts as over when only its last byte is left.
	if _, err := k.stream.Write(last[:len(last)-1]); err == nil {
		k.wrote.Store(int64(k.now()))
		k.uploading.Store(false)
		_, _ = k.stream.Write(last[len(last)-1:])
	}
}

// readReplies also reads while the connection is idle, to notice when it closes.
func (k *link) readReplies() {
	buffer := make([]byte, 4<<10)
	var parser http1.Parser
	var software string
	for {
		n, err := k.stream.Read(buffer)
		firstByte, wrote := k.now(), instant(k.wrote.Load())
		r := k.asked.Swap(nil)
		switch {
		case r == nil:
			k.fail(closedEarly)
			return
		case n == 0:
			k.fail(classify(err))
			return
		}
		k.answered.Store(true)
		expect := http1.Expect{Head: r.isHead, Text: r.text}
		if software == "" {
			expect.Server = &software
		}
		parser.Reset(expect)
		spoilt, err := k.readReply(&parser, buffer[:n], err)
		if err != nil {
			k.fail(classify(err))
			return
		}
		ended := news{link: k, slot: k.slot, software: software, reply: whole(&parser, min(wrote, firstByte), firstByte, k.now())}
		reusable := k.transport.loop.job.Keepalive && parser.KeepAlive()
		switch {
		case k.uploading.Load() || reusable && spoilt:
			k.reset()
			k.transport.tell(ended)
			return
		case !reusable:
			k.closeAfter(ended)
			return
		}
		ended.reusable = true
		k.answered.Store(false)
		k.transport.tell(ended)
	}
}

// readReply reads to the reply's end, starting with the result of the first
// read. spoilt says that the connection cannot carry another.
func (k *link) readReply(parser *http1.Parser, data []byte, readErr error) (spoilt bool, err error) {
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
		n, readErr = k.stream.Read(buffer[:])
		data = buffer[:n]
	}
}
