package http1

import "math"

// feedChunkFraming consumes what lies between two chunks' data. It goes byte
// by byte, so that a split needs no buffer.
func (p *Parser) feedChunkFraming(b []byte) (int, error) {
	for i, c := range b {
		var err error
		if p.state == afterChunk || p.state == afterChunkCR {
			err = p.chunkEndByte(c)
		} else {
			err = p.chunkSizeByte(c)
		}
		if err != nil || p.state == inChunk || p.state == inTrailer {
			return i + 1, err
		}
	}
	return len(b), nil
}

func (p *Parser) chunkEndByte(c byte) error {
	switch {
	case c == '\n':
		p.state = atChunkSize
	case c == '\r' && p.state == afterChunk:
		p.state = afterChunkCR
	default:
		return errChunkEnd
	}
	return nil
}

func (p *Parser) chunkSizeByte(c byte) error {
	if p.chunkLineBytes++; p.chunkLineBytes > maxHeaderBytes {
		return errLongChunkLine
	}
	digit, isHex := hexValue(c)
	switch {
	case isHex && p.state <= inChunkSize:
		if p.remaining > math.MaxInt64>>4 {
			return errChunkSize
		}
		p.state, p.remaining = inChunkSize, p.remaining<<4|digit
	case p.state == atChunkSize:
		return errChunkSize
	case c == '\n' && p.remaining == 0:
		p.state = inTrailer
	case c == '\n':
		p.state, p.chunkLineBytes = inChunk, 0
	case c == ';' || p.state == inChunkExtension:
		p.state = inChunkExtension
	case c == '\r' || isSpace(c):
		p.state = afterChunkSize
	default:
		return errChunkSize
	}
	return nil
}

func hexValue(c byte) (int64, bool) {
	if isDigit(c) {
		return int64(c - '0'), true
	}
	letter := (c | 0x20) - 'a'
	return int64(letter) + 10, letter < 6
}
