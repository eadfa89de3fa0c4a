// Package h2 is the client's side of an HTTP/2 connection: bytes in, bytes out, no I/O.
package h2

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"benchmatrix/internal/http1"
)

// The ways in which a stream ends without a reply, beside ResetError, GoAwayError and those of package http1.
var (
	// ErrNotSent says that the connection ended before the request had left.
	ErrNotSent = errors.New("the request was not sent")
	// ErrRefused says that the server did not process the request (RFC 9113, 8.7).
	ErrRefused = errors.New("the server refused the stream")
	// ErrNotHTTP2 is an error of the connection.
	ErrNotHTTP2 = errors.New("the server does not speak HTTP/2")
)

// ResetError is the code with which the server reset a stream.
type ResetError http2.ErrCode

func (e ResetError) Error() string { return "HTTP/2 stream reset with " + codeName(http2.ErrCode(e)) }

// GoAwayError is the code with which the server gave up a connection.
type GoAwayError http2.ErrCode

func (e GoAwayError) Error() string {
	return "HTTP/2 connection closed with " + codeName(http2.ErrCode(e))
}

// codeName gives all unknown codes one name, so that a server's errors add up.
func codeName(code http2.ErrCode) string {
	if code > http2.ErrCodeHTTP11Required {
		return "an unknown code"
	}
	return code.String()
}

// Stream is one exchange.
type Stream struct {
	// Fields start with the pseudo-headers. If IsConstant is set, they never change.
	Fields     []hpack.HeaderField
	IsConstant bool
	// Body is what has yet to be sent.
	Body   []byte
	Expect http1.Expect

	// Err is nil if the stream ended with a complete reply.
	Err error
	// Answered says that some of the reply arrived.
	Answered bool
	// Taken says, once the connection has failed, that the server is known to have got the request.
	Taken  bool
	Status int
	// Length is the Content-Length, or -1, and Bytes the length of the body so far.
	Length, Bytes int64
	// Wrote and FirstByte are the times that Output and Feed were given.
	Wrote, FirstByte time.Duration
	// Tag is the caller's.
	Tag int

	id       uint32
	observed bool
	// window is how much may be sent, and unacknowledged what was received since the last WINDOW_UPDATE.
	window, unacknowledged int64
	matched                int
}

// Found reports whether the body has held the expected text, if there is one.
func (s *Stream) Found() bool { return s.Expect.Text == nil || s.Expect.Text.Found(s.matched) }

// Codec holds what the clients of one goroutine can share.
type Codec struct {
	framer *http2.Framer
	in     bytes.Reader
	// writing is the client that the framer writes for.
	writing *Client
	block   bytes.Buffer
	// blocks has the header blocks of recent replies, with nil for one that depends on its connection.
	blocks map[string]*sharedBlock
}

// NewCodec returns a Codec.
func NewCodec() *Codec {
	c := &Codec{blocks: map[string]*sharedBlock{}}
	c.framer = http2.NewFramer((*frameWriter)(c), &c.in)
	// The framer's check of the frames' order would span connections, so each client has its own.
	c.framer.AllowIllegalReads = true
	return c
}

type frameWriter Codec

func (w *frameWriter) Write(frame []byte) (int, error) {
	w.writing.out = append(w.writing.out, frame...)
	return len(frame), nil
}

const (
	// receiveWindow is so large that the server never waits for the client, as it would not with HTTP/1.
	receiveWindow = 1 << 30
	// These are the defaults of RFC 9113, 6.5.2.
	defaultWindow, maxFrameSize, headerTableSize = 65535, 16384, 4096
	maxWindow                                    = math.MaxInt32
	maxHeaderBytes                               = 256_000
)

// Client is one connection.
type Client struct {
	codec *Codec
	// out is yet to be taken, and taken the last that was.
	out, taken []byte

	// waiting streams have no id yet. open is in the order of the ids.
	waiting, open, ended []*Stream
	nextID               uint32
	// lastTaken is the highest id that the server has answered, or has accepted in a GOAWAY.
	lastTaken uint32
	// uploads counts the open streams with some of their body left.
	uploads int
	// HeldBack is the server's limit of streams, once a stream has had to wait for it.
	HeldBack int64

	hasSettings bool
	// maxStreams is 1 until the server has said how many it takes.
	maxStreams, initialWindow int64
	window, unacknowledged    int64
	// closing says that no further stream may open, and goAway is the error that the server gave for that.
	closing bool
	goAway  error

	requests requestEncoder
	reader   frameReader
	replies  replyDecoder
}

// NewClient returns a client whose first output is the connection preface.
func NewClient(codec *Codec) *Client {
	c := &Client{codec: codec, out: []byte(http2.ClientPreface), nextID: 1, maxStreams: 1, initialWindow: defaultWindow, window: defaultWindow}
	c.requests.encoder = hpack.NewEncoder(&codec.block)
	// The framer fails only on an argument out of range, here and in all other writes.
	_ = c.framer().WriteSettings(http2.Setting{ID: http2.SettingEnablePush}, http2.Setting{ID: http2.SettingInitialWindowSize, Val: receiveWindow})
	_ = c.framer().WriteWindowUpdate(0, receiveWindow-defaultWindow)
	return c
}

func (c *Client) framer() *http2.Framer {
	c.codec.writing = c
	return c.codec.framer
}

// IsClosing reports whether the connection takes no more streams.
func (c *Client) IsClosing() bool { return c.closing }

// OpenStreams counts the streams that have been sent and have not ended.
func (c *Client) OpenStreams() int { return len(c.open) }

// IsIdle reports whether the connection has no stream at any stage.
func (c *Client) IsIdle() bool { return len(c.waiting)+len(c.open)+len(c.ended) == 0 }

// Start queues a stream on a connection that is not closing. Output sends it when the server has room.
func (c *Client) Start(s *Stream) {
	s.Length = -1
	c.waiting = append(c.waiting, s)
}

// Cancel gives up a stream that Ended has not returned, and will not now.
func (c *Client) Cancel(s *Stream) {
	is := func(other *Stream) bool { return other == s }
	if c.find(s.id) == s {
		c.reset(s, http2.ErrCodeCancel, nil)
	}
	c.waiting, c.ended = slices.DeleteFunc(c.waiting, is), slices.DeleteFunc(c.ended, is)
}

// Ended returns the next stream that has ended, or nil.
func (c *Client) Ended() *Stream {
	if len(c.ended) == 0 {
		return nil
	}
	s := c.ended[0]
	c.ended = slices.Delete(c.ended, 0, 1)
	return s
}

// Fail ends all streams, as the connection has. The server's own reason, if it gave one, replaces err.
func (c *Client) Fail(err error) {
	for len(c.open) > 0 {
		c.open[0].Taken = c.open[0].id <= c.lastTaken
		c.end(c.open[0], cmp.Or(c.goAway, err))
	}
	// Behind a connection that never worked, another would fare no better.
	if !c.hasSettings || c.nextID == 1 {
		c.stopOpening(cmp.Or(c.goAway, err))
	}
	c.stopOpening(ErrNotSent)
}

func (c *Client) stopOpening(reason error) {
	for _, s := range c.waiting {
		s.Err = reason
	}
	c.closing, c.ended, c.waiting = true, append(c.ended, c.waiting...), nil
}

func (c *Client) search(id uint32) (int, bool) {
	return slices.BinarySearchFunc(c.open, id, func(s *Stream, id uint32) int { return cmp.Compare(s.id, id) })
}

// find returns nil for a stream that is not open.
func (c *Client) find(id uint32) *Stream {
	if i, found := c.search(id); found {
		return c.open[i]
	}
	return nil
}

func (c *Client) end(s *Stream, err error) {
	i, _ := c.search(s.id)
	s.Err, c.open, c.ended = err, slices.Delete(c.open, i, i+1), append(c.ended, s)
	if len(s.Body) > 0 {
		c.uploads--
	}
	if c.reader.stream == s {
		c.reader.stream = nil
	}
}

func (c *Client) reset(s *Stream, code http2.ErrCode, err error) {
	_ = c.framer().WriteRSTStream(s.id, code)
	c.end(s, err)
}
