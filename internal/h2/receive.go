package h2

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	"golang.org/x/net/http2"

	"benchmatrix/internal/http1"
)

const (
	frameHeaderSize = 9
	// maxUnsent bounds the acknowledgements for a server that sends PINGs and reads nothing.
	maxUnsent = 1 << 20

	errBrokenStream http1.Malformed = "it breaks the rules of HTTP/2"
)

func connectionError(code http2.ErrCode) error { return http1.Malformed("HTTP/2 " + code.String()) }

// frameReader is where a connection's input stands. DATA passes through it without a copy.
type frameReader struct {
	// held is the start of a frame that a read has split.
	held []byte

	// data and padding are what is left of a DATA frame. stream is nil if nobody waits for it.
	data, padding int
	stream        *Stream
	// block is a header block that is to be continued, on the stream with the id blockID.
	block   []byte
	blockID uint32
	// ends says that the DATA frame or the header block is its stream's last.
	ends bool
}

func payloadSize(frame []byte) int { return int(binary.BigEndian.Uint32(frame) >> 8) }

// needed returns how much of a frame has to be there, as far as its start shows.
func needed(start []byte) int {
	switch {
	case len(start) < frameHeaderSize || payloadSize(start) > maxFrameSize:
		return frameHeaderSize
	case http2.FrameType(start[3]) != http2.FrameData:
		return frameHeaderSize + payloadSize(start)
	case http2.Flags(start[4]).Has(http2.FlagDataPadded):
		return frameHeaderSize + min(payloadSize(start), 1)
	}
	return frameHeaderSize
}

// Feed takes the bytes that arrived at a time. After an error, which is
// ErrNotHTTP2 or http1.Malformed, the caller must close the connection and call Fail.
func (c *Client) Feed(b []byte, at time.Duration) (err error) {
	r := &c.reader
	for len(b) > 0 && err == nil {
		switch {
		case r.data+r.padding > 0:
			b = c.feedData(b)
		case len(r.held) == 0 && len(b) >= needed(b):
			n := needed(b)
			b, err = b[n:], c.frame(b[:n], at)
		default:
			n := min(len(b), needed(r.held)-len(r.held))
			if r.held, b = append(r.held, b[:n]...), b[n:]; len(r.held) == needed(r.held) {
				r.held, err = r.held[:0], c.frame(r.held, at)
			}
		}
	}
	if err == nil && len(c.out) > maxUnsent {
		return connectionError(http2.ErrCodeEnhanceYourCalm)
	}
	return err
}

// Due returns how many more bytes are certain to come before any stream can end well.
func (c *Client) Due() int64 {
	if len(c.open) != 1 || len(c.waiting)+c.uploads > 0 || !c.open[0].hasBody() {
		return 0
	}
	return max(c.open[0].Length-c.open[0].Bytes, 0)
}

func (c *Client) frame(frame []byte, at time.Duration) error {
	kind, flags, id := http2.FrameType(frame[3]), http2.Flags(frame[4]), binary.BigEndian.Uint32(frame[5:])&math.MaxInt32
	switch r := &c.reader; {
	case !c.hasSettings && kind != http2.FrameSettings && kind != http2.FrameGoAway:
		return ErrNotHTTP2
	case payloadSize(frame) > maxFrameSize:
		return connectionError(http2.ErrCodeFrameSize)
	case (kind == http2.FrameContinuation) != (r.blockID != 0), r.blockID != 0 && id != r.blockID, kind == http2.FramePushPromise:
		return connectionError(http2.ErrCodeProtocol)
	// These frames belong to a stream, which only the client can have opened.
	case (kind == http2.FrameData || kind == http2.FrameHeaders || kind == http2.FrameRSTStream) && (id%2 == 0 || id >= c.nextID):
		return connectionError(http2.ErrCodeProtocol)
	case kind == http2.FrameData:
		return c.startData(frame, id, flags)
	// The framer allocates for each frame, which the usual reply can do without.
	case kind == http2.FrameHeaders && flags&(http2.FlagHeadersPadded|http2.FlagHeadersPriority) == 0:
		r.ends = flags.Has(http2.FlagHeadersEndStream)
		return c.headerFragment(id, frame[frameHeaderSize:], flags.Has(http2.FlagHeadersEndHeaders), at)
	}
	c.codec.in.Reset(frame)
	parsed, err := c.codec.framer.ReadFrame()
	if broken, ok := errors.AsType[http2.ConnectionError](err); ok {
		return connectionError(http2.ErrCode(broken))
	} else if err != nil {
		return connectionError(http2.ErrCodeProtocol)
	}
	return c.parsedFrame(parsed, at)
}

func (c *Client) parsedFrame(frame http2.Frame, at time.Duration) error {
	id := frame.Header().StreamID
	switch f := frame.(type) {
	case *http2.HeadersFrame:
		c.reader.ends = f.StreamEnded()
		return c.headerFragment(id, f.HeaderBlockFragment(), f.HeadersEnded(), at)
	case *http2.ContinuationFrame:
		return c.headerFragment(id, f.HeaderBlockFragment(), f.HeadersEnded(), at)
	case *http2.SettingsFrame:
		if !f.IsAck() {
			return c.settings(f)
		}
	case *http2.PingFrame:
		if !f.IsAck() {
			_ = c.framer().WritePing(true, f.Data)
		}
	case *http2.WindowUpdateFrame:
		return c.windowUpdate(id, int64(f.Increment))
	case *http2.RSTStreamFrame:
		if s := c.find(id); s != nil && f.ErrCode == http2.ErrCodeRefusedStream && !s.Answered {
			c.end(s, ErrRefused)
		} else if s != nil {
			s.Answered = true // A reset is the server's answer, and no retry may hide it.
			c.end(s, ResetError(f.ErrCode))
		}
	case *http2.GoAwayFrame:
		c.goneAway(f)
	}
	return nil
}

func (c *Client) settings(f *http2.SettingsFrame) error {
	if !c.hasSettings {
		c.hasSettings, c.maxStreams = true, math.MaxInt32
	}
	_ = c.framer().WriteSettingsAck()
	return f.ForeachSetting(func(setting http2.Setting) error {
		if broken, ok := errors.AsType[http2.ConnectionError](setting.Valid()); ok {
			return connectionError(http2.ErrCode(broken))
		}
		switch value := int64(setting.Val); setting.ID {
		case http2.SettingMaxConcurrentStreams:
			c.maxStreams = value
		case http2.SettingHeaderTableSize:
			c.requests.limitTable(setting.Val)
		case http2.SettingInitialWindowSize:
			for _, s := range c.open {
				s.window += value - c.initialWindow
			}
			c.initialWindow = value
		default:
		}
		return nil
	})
}

func (c *Client) windowUpdate(id uint32, increment int64) error {
	if s := c.find(id); s != nil {
		if s.window += increment; s.window > maxWindow {
			c.reset(s, http2.ErrCodeFlowControl, errBrokenStream)
		}
	} else if id == 0 {
		if c.window += increment; c.window > maxWindow {
			return connectionError(http2.ErrCodeFlowControl)
		}
	}
	return nil
}

// goneAway ends the streams that the server will not process. It still answers the others.
func (c *Client) goneAway(f *http2.GoAwayFrame) {
	if f.ErrCode != http2.ErrCodeNo {
		c.goAway = GoAwayError(f.ErrCode)
	}
	// A higher id only warns of a shutdown (RFC 9113, 6.8).
	if f.LastStreamID < c.nextID {
		c.lastTaken = max(c.lastTaken, f.LastStreamID)
	}
	first, _ := c.search(f.LastStreamID + 1)
	for first < len(c.open) {
		if s := c.open[first]; s.Answered {
			c.end(s, http1.ErrCutShort)
		} else {
			c.end(s, errors.Join(ErrRefused, c.goAway))
		}
	}
	// Each connection must bring a request nearer to its end, or it would be moved for ever.
	if c.nextID == 1 {
		c.stopOpening(errors.Join(ErrRefused, c.goAway))
	}
	c.stopOpening(ErrNotSent)
}

func (c *Client) startData(frame []byte, id uint32, flags http2.Flags) error {
	r, size := &c.reader, payloadSize(frame)
	r.data, r.ends, r.stream = size, flags.Has(http2.FlagDataEndStream), c.find(id)
	if flags.Has(http2.FlagDataPadded) {
		if size == 0 || int(frame[frameHeaderSize]) >= size {
			return connectionError(http2.ErrCodeProtocol)
		}
		r.padding = int(frame[frameHeaderSize])
		r.data -= 1 + r.padding
	}
	c.acknowledge(0, &c.unacknowledged, size)
	switch s := r.stream; {
	case s == nil:
	case s.Status == 0, r.data > 0 && (s.Expect.Head || s.Length >= 0 && s.Bytes+int64(r.data) > s.Length):
		s.Answered = true
		c.reset(s, http2.ErrCodeProtocol, errBrokenStream)
	case !r.ends:
		c.acknowledge(id, &s.unacknowledged, size)
	}
	c.feedData(nil)
	return nil
}

// acknowledge opens a window again when half of it is used.
func (c *Client) acknowledge(id uint32, unacknowledged *int64, size int) {
	if *unacknowledged += int64(size); *unacknowledged >= receiveWindow/2 {
		_ = c.framer().WriteWindowUpdate(id, uint32(*unacknowledged))
		*unacknowledged = 0
	}
}

// feedData consumes b up to the end of the DATA frame, and returns the rest.
func (c *Client) feedData(b []byte) []byte {
	r, s := &c.reader, c.reader.stream
	n := min(len(b), r.data)
	if s != nil && n > 0 {
		if s.Bytes += int64(n); !s.Found() {
			s.matched = s.Expect.Text.Scan(s.matched, b[:n])
		}
		if s.observed {
			s.Expect.Observer.Body(b[:n])
		}
	}
	padding := min(len(b)-n, r.padding)
	if r.data, r.padding = r.data-n, r.padding-padding; r.data+r.padding == 0 && r.ends && s != nil {
		c.complete(s)
	}
	return b[n+padding:]
}

// complete ends a stream at the server's END_STREAM.
func (c *Client) complete(s *Stream) {
	var err error
	if s.Length >= 0 && s.Bytes < s.Length && s.hasBody() {
		err = http1.ErrCutShort
	}
	if len(s.Body) > 0 {
		c.reset(s, http2.ErrCodeCancel, err)
	} else {
		c.end(s, err)
	}
}

func (s *Stream) hasBody() bool { return !s.Expect.Head && s.Status != 204 && s.Status != 304 }
