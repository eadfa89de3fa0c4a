package h2

import (
	"math"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// maxOutput is about the most that one call of Output takes from the bodies, of which it holds a copy.
const maxOutput = 64 << 10

// Output returns the next bytes to write, which stay valid until it is called again.
// Streams may end in it, if the connection has used up its ids.
func (c *Client) Output(now time.Duration) []byte {
	opened := 0
	for ; opened < len(c.waiting) && int64(len(c.open)) < c.maxStreams && c.nextID <= math.MaxInt32; opened++ {
		c.openStream(c.waiting[opened], now)
	}
	if opened > 0 {
		c.waiting = c.waiting[:copy(c.waiting, c.waiting[opened:])]
	}
	if c.nextID > math.MaxInt32 {
		c.stopOpening(ErrNotSent)
	} else if len(c.waiting) > 0 && c.hasSettings {
		c.HeldBack = c.maxStreams
	}
	for i := 0; i < len(c.open) && c.uploads > 0 && c.window > 0 && len(c.out) < maxOutput; i++ {
		c.upload(c.open[i], now)
	}
	c.taken, c.out = c.out, c.taken[:0]
	return c.taken
}

func (c *Client) openStream(s *Stream, now time.Duration) {
	s.id, s.window, s.Wrote = c.nextID, c.initialWindow, now
	c.nextID, c.open = c.nextID+2, append(c.open, s)
	if len(s.Body) > 0 {
		c.uploads++
	}
	block := c.requests.encode(s, c.codec)
	n := min(len(block), maxFrameSize)
	_ = c.framer().WriteHeaders(http2.HeadersFrameParam{StreamID: s.id, BlockFragment: block[:n], EndStream: len(s.Body) == 0, EndHeaders: n == len(block)})
	for block = block[n:]; len(block) > 0; block = block[n:] {
		n = min(len(block), maxFrameSize)
		_ = c.framer().WriteContinuation(s.id, n == len(block), block[:n])
	}
}

// upload sends as much of a body as the windows allow.
func (c *Client) upload(s *Stream, now time.Duration) {
	for len(c.out) < maxOutput {
		n := min(int64(len(s.Body)), s.window, c.window, maxFrameSize)
		if n <= 0 {
			return
		}
		_ = c.framer().WriteData(s.id, n == int64(len(s.Body)), s.Body[:n])
		if s.Body, s.window, c.window = s.Body[n:], s.window-n, c.window-n; len(s.Body) == 0 {
			c.uploads--
		}
		if !s.Answered {
			s.Wrote = now
		}
	}
}

// requestEncoder compresses header fields. It keeps the block of a constant request
// once that only refers to the table, as encoding it again would give the same.
type requestEncoder struct {
	encoder *hpack.Encoder
	fields  *hpack.HeaderField
	block   []byte
}

func (e *requestEncoder) encode(s *Stream, codec *Codec) []byte {
	if e.fields == &s.Fields[0] {
		return e.block
	}
	codec.block.Reset()
	for _, field := range s.Fields {
		_ = e.encoder.WriteField(field) // Memory takes every write.
	}
	// Any other form of a field takes over one byte.
	if e.fields = nil; s.IsConstant && codec.block.Len() == len(s.Fields) {
		e.fields, e.block = &s.Fields[0], append(e.block[:0], codec.block.Bytes()...)
	}
	return codec.block.Bytes()
}

func (e *requestEncoder) limitTable(size uint32) {
	e.encoder.SetMaxDynamicTableSizeLimit(size)
	e.fields = nil
}
