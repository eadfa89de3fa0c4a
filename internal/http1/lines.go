package http1

import (
	"bytes"
	"sync"
)

const maxHeaderBytes = 256_000

// spareLines lets thousands of parsers share the few buffers in use at one time.
var spareLines = sync.Pool{New: func() any { return new([]byte) }}

// feedLines consumes status, header and trailer lines until b or they end.
func (p *Parser) feedLines(b []byte) (n int, err error) {
	for n < len(b) && p.state <= inTrailer && err == nil {
		piece := b[n:]
		end := bytes.IndexByte(piece, '\n')
		if end >= 0 {
			piece = piece[:end+1]
		}
		if len(piece) > maxHeaderBytes-int(p.headerBytes) {
			return n, errLongHeader
		}
		p.headerBytes += int32(len(piece))
		n += len(piece)

		switch {
		case p.ignoring:
			p.ignoring = end < 0
		case end < 0:
			err = p.splitLine(piece)
		case p.held != nil:
			err = p.line(p.hold(piece[:end]))
			p.release()
		case p.state == inHeader && end > 1 && piece[end-1] == '\r':
			// This is the fast path, for a header line that ends in CRLF.
			err = p.header.parseField(piece[:end-1], &p.expect)
		default:
			err = p.line(piece[:end])
		}
	}
	return n, err
}

// line takes a complete line without its LF.
func (p *Parser) line(line []byte) error {
	if last := len(line) - 1; last >= 0 && line[last] == '\r' {
		line = line[:last]
	}
	switch {
	case p.state == inHeader && len(line) > 0:
		return p.header.parseField(line, &p.expect)
	case p.state == inHeader:
		return p.endHeader()
	case p.state == inStatusLine && len(line) > 0:
		p.state = inHeader
		return p.header.parseStatus(line)
	case p.state == inTrailer && len(line) == 0:
		p.state = done
	}
	return nil
}

// splitLine takes a piece of a line whose end has not arrived, and keeps it
// only for as long as the line may matter.
func (p *Parser) splitLine(piece []byte) error {
	line := p.hold(piece)
	if len(line) == 1 && line[0] == '\r' {
		return nil
	}
	switch p.state {
	case inStatusLine:
		// Another protocol may never send a line end, so don't wait for one.
		if n := min(len(line), len(versionPrefix)); !equalFold(line[:n], versionPrefix[:n]) {
			return errNotHTTP
		}
	case inHeader:
		if isSpace(line[0]) {
			p.ignoring = p.header.field == otherField
		} else if !p.expect.AllFields && bytes.IndexByte(piece, ':') >= 0 && fieldOf(line[:bytes.IndexByte(line, ':')]) == otherField {
			p.ignoring, p.header.field = true, otherField
		}
	default:
		p.ignoring = true
	}
	if p.ignoring {
		p.release()
	}
	return nil
}

func (p *Parser) hold(piece []byte) []byte {
	if p.held == nil {
		p.held, _ = spareLines.Get().(*[]byte)
	}
	*p.held = append(*p.held, piece...)
	return *p.held
}

func (p *Parser) release() {
	if p.held != nil {
		*p.held = (*p.held)[:0]
		spareLines.Put(p.held)
		p.held = nil
	}
}
