package http1

import "math"

// Expect is what the parser must know about the request, and what to look for in its reply.
type Expect struct {
	// Head is set for a HEAD request, and Tunnel for CONNECT, whose 2xx ends at its header.
	Head, Tunnel bool
	// Text, if not nil, is looked for in the body.
	Text *Needle
	// Server, if not nil, receives the final reply's Server header.
	Server *string
	// Observer, if not nil, is told the final reply's Location and Content-Encoding, or with AllFields every field.
	Observer  Observer
	AllFields bool
}

// Observer gets the parts of a reply that the parser itself has no use for. It must copy what it keeps.
type Observer interface {
	// Field gets a header field, without any lines that are folded under it.
	Field(status int, name, value []byte)
	// WantsBody is asked before a body, with its declared length or -1.
	WantsBody(length int64) bool
	Body(piece []byte)
}

type state uint8

const (
	inStatusLine state = iota
	inHeader
	inTrailer
	inSizedBody
	inOpenBody // It ends with the connection.
	atChunkSize
	inChunkSize
	afterChunkSize
	inChunkExtension
	inChunk
	afterChunk
	afterChunkCR
	done
)

// Parser reads one reply at a time. The zero value is ready for the reply to a GET.
type Parser struct {
	expect Expect
	header header
	// held is the start of a line that matters and that a read has split.
	held *[]byte

	// remaining is what is still due of a sized body or of the current chunk.
	remaining int64
	bodyBytes int64
	matched   int
	// headerBytes includes interim replies and trailers.
	headerBytes    int32
	chunkLineBytes int32

	state   state
	started bool
	// ignoring is set in the rest of a split line that does not matter.
	ignoring bool
	// observed is set if the body goes to the observer.
	observed bool
}

// Reset prepares for the next reply. It must also follow an error.
func (p *Parser) Reset(expect Expect) {
	p.release()
	*p = Parser{expect: expect}
}

// Feed consumes b up to the end of the reply and returns how much it took.
// Its errors are Malformed.
func (p *Parser) Feed(b []byte) (n int, err error) {
	p.started = p.started || len(b) > 0
	for n < len(b) && p.state != done && err == nil {
		var used int
		switch p.state {
		case inStatusLine, inHeader, inTrailer:
			used, err = p.feedLines(b[n:])
		case inSizedBody, inOpenBody, inChunk:
			used = p.feedBody(b[n:])
		default:
			used, err = p.feedChunkFraming(b[n:])
		}
		n += used
	}
	return n, err
}

func (p *Parser) feedBody(b []byte) int {
	n := int(min(int64(len(b)), p.due()))
	if !p.Found() {
		p.matched = p.expect.Text.Scan(p.matched, b[:n])
	}
	if p.observed {
		p.expect.Observer.Body(b[:n])
	}
	p.Skip(n)
	return n
}

// due returns how many of the next bytes are known to be body.
func (p *Parser) due() int64 {
	switch p.state {
	case inSizedBody, inChunk:
		return p.remaining
	case inOpenBody:
		return math.MaxInt64
	default:
		return 0
	}
}

// Skippable returns how many of the next bytes may be discarded unread. It is
// math.MaxInt64 in a body that ends with the connection, and 0 outside a body
// or while the text is still being looked for or the observer wants it.
func (p *Parser) Skippable() int64 {
	if !p.Found() || p.observed {
		return 0
	}
	return p.due()
}

// Skip counts n bytes of body that were discarded unread, at most Skippable.
func (p *Parser) Skip(n int) {
	p.bodyBytes += int64(n)
	if p.state != inSizedBody && p.state != inChunk {
		return
	}
	if p.remaining -= int64(n); p.remaining > 0 {
		return
	}
	if p.state == inChunk {
		p.state = afterChunk
	} else {
		p.state = done
	}
}

// EOF tells the parser that the connection has ended. It returns ErrCutShort
// unless that completes the reply.
func (p *Parser) EOF() error {
	p.release()
	if p.state != inOpenBody && p.state != done {
		return ErrCutShort
	}
	p.state, p.header.closes = done, true
	return nil
}

// Started reports whether any byte of the reply has arrived.
func (p *Parser) Started() bool { return p.started }

// Done reports whether the reply is complete.
func (p *Parser) Done() bool { return p.state == done }

// Status returns the status code of the latest status line.
func (p *Parser) Status() int { return int(p.header.status) }

// BodyBytes returns the length of the body so far, without chunk framing.
func (p *Parser) BodyBytes() int64 { return p.bodyBytes }

// ContentLength returns the declared length, unless it is missing, invalid or
// overridden by a Transfer-Encoding.
func (p *Parser) ContentLength() (int64, bool) {
	if h := &p.header; h.lengthState == lengthValid && h.coding == uncoded {
		return h.length, true
	}
	return 0, false
}

// KeepAlive reports whether the connection may carry another request after this reply.
func (p *Parser) KeepAlive() bool {
	h := &p.header
	if h.http10 {
		// HTTP/1.0 has no transfer codings, so such framing is not to be trusted (RFC 9112, 6.1).
		return h.keepAlive && !h.closes && h.coding == uncoded
	}
	return !h.closes
}

// Found reports whether the body has held the text. It is true if there is none to look for.
func (p *Parser) Found() bool { return p.expect.Text == nil || p.expect.Text.Found(p.matched) }

// endHeader decides how the body is framed, in the order of RFC 9112, 6.3.
func (p *Parser) endHeader() error {
	h := &p.header
	switch {
	case h.status == 101:
		// What follows is another protocol.
		p.state, h.closes = done, true
	case h.status < 200:
		p.state, *h = inStatusLine, header{}
	case p.expect.Head, h.status == 204, h.status == 304, p.expect.Tunnel && h.status < 300:
		p.state = done
	case h.coding == chunked:
		p.state = atChunkSize
	case h.coding == otherCoding, h.lengthState == lengthAbsent:
		p.state, h.closes = inOpenBody, true
	case h.lengthState == lengthConflicting:
		return errTwoLengths
	case h.lengthState != lengthValid:
		return errLength
	case h.length == 0:
		p.state = done
	default:
		p.state, p.remaining = inSizedBody, h.length
	}
	if o := p.expect.Observer; o != nil && p.state == inSizedBody {
		p.observed = o.WantsBody(h.length)
	} else if o != nil && (p.state == inOpenBody || p.state == atChunkSize) {
		p.observed = o.WantsBody(-1)
	}
	return nil
}
