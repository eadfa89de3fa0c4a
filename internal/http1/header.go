package http1

import (
	"bytes"
	"math"
	"strings"
)

// header is what matters in a status line and its fields.
type header struct {
	length      int64
	status      int16
	lengthState lengthState
	coding      coding
	// field is that of the latest line, which a folded line continues.
	field field
	// needsComma is set when the latest Content-Length line ended in a number.
	needsComma bool

	http10, closes, keepAlive bool
}

type lengthState uint8

const (
	lengthAbsent lengthState = iota
	lengthEmpty
	lengthValid
	lengthInvalid
	lengthConflicting
)

// coding is the last transfer coding, which decides the framing.
type coding uint8

const (
	uncoded coding = iota
	chunked
	otherCoding
)

type field uint8

const (
	otherField field = iota
	connectionField
	lengthField
	codingField
	serverField
)

const versionPrefix = "http/"

func (h *header) parseStatus(line []byte) error {
	if len(line) < len(versionPrefix) || !equalFold(line[:len(versionPrefix)], versionPrefix) {
		return errNotHTTP
	}
	rest := line[len(versionPrefix):]
	if len(rest) < 3 || rest[0] != '1' || rest[1] != '.' || !isDigit(rest[2]) {
		return errVersion
	}
	h.http10 = rest[2] == '0'
	if rest = rest[3:]; len(rest) == 0 || !isSpace(rest[0]) {
		return errStatus
	}
	if rest = trim(rest); len(rest) < 3 || len(rest) > 3 && !isSpace(rest[3]) {
		return errStatus
	}
	status, ok := parseNumber(rest[:3])
	if !ok || status < 100 {
		return errStatus
	}
	h.status = int16(status)
	return nil
}

// parseField takes a line that is not empty.
func (h *header) parseField(line []byte, server *string) error {
	value, folded := line, isSpace(line[0])
	if !folded {
		colon := bytes.IndexByte(line, ':')
		if colon < 0 {
			return errNoColon
		}
		h.field, h.needsComma, value = fieldOf(line[:colon]), false, line[colon+1:]
	}
	switch h.field {
	case connectionField:
		h.parseConnection(value)
	case lengthField:
		h.parseLength(trim(value))
	case codingField:
		h.parseCodings(value)
	case serverField:
		if server != nil && h.status >= 200 {
			setServer(server, trim(value), folded)
		}
	case otherField:
	}
	return nil
}

func fieldOf(name []byte) field {
	// Browsers allow space before the colon.
	for len(name) > 0 && isSpace(name[len(name)-1]) {
		name = name[:len(name)-1]
	}
	switch {
	case equalFold(name, "content-length"):
		return lengthField
	case equalFold(name, "connection"):
		return connectionField
	case equalFold(name, "transfer-encoding"):
		return codingField
	case equalFold(name, "server"):
		return serverField
	}
	return otherField
}

func (h *header) parseConnection(list []byte) {
	for len(list) > 0 {
		var option []byte
		option, list = nextItem(list)
		h.closes = h.closes || equalFold(option, "close")
		h.keepAlive = h.keepAlive || equalFold(option, "keep-alive")
	}
}

func (h *header) parseCodings(list []byte) {
	for len(list) > 0 {
		var name []byte
		name, list = nextItem(list)
		switch {
		case equalFold(name, "chunked"):
			h.coding = chunked
		case len(name) > 0 && !equalFold(name, "identity"):
			h.coding = otherCoding
		}
	}
}

// parseLength accepts repeats of one number. A bad length is only noted,
// because it is no fault in a reply that is framed in another way.
func (h *header) parseLength(list []byte) {
	h.lengthState = max(h.lengthState, lengthEmpty)
	if len(list) == 0 {
		return
	}
	if h.needsComma && list[0] != ',' {
		h.lengthState = lengthInvalid
	}
	h.needsComma = list[len(list)-1] != ','
	for len(list) > 0 && h.lengthState <= lengthValid {
		var item []byte
		if item, list = nextItem(list); len(item) == 0 {
			continue
		}
		switch length, ok := parseNumber(item); {
		case !ok:
			h.lengthState = lengthInvalid
		case h.lengthState == lengthValid && length != h.length:
			h.lengthState = lengthConflicting
		default:
			h.lengthState, h.length = lengthValid, length
		}
	}
}

func setServer(server *string, value []byte, folded bool) {
	if folded {
		*server = strings.TrimSpace(*server + " " + string(value))
	} else if *server != string(value) {
		*server = string(value)
	}
}

func nextItem(list []byte) (item, rest []byte) {
	if comma := bytes.IndexByte(list, ','); comma >= 0 {
		return trim(list[:comma]), list[comma+1:]
	}
	return trim(list), nil
}

func parseNumber(digits []byte) (n int64, ok bool) {
	for _, c := range digits {
		if !isDigit(c) || n > (math.MaxInt64-int64(c-'0'))/10 {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return n, true
}

// equalFold compares in ASCII alone, where bytes.EqualFold would take a Kelvin sign for a k.
func equalFold(b []byte, lower string) bool {
	if len(b) != len(lower) {
		return false
	}
	for i, c := range b {
		if c-'A' < 26 {
			c += 'a' - 'A'
		}
		if c != lower[i] {
			return false
		}
	}
	return true
}

func trim(b []byte) []byte {
	for len(b) > 0 && isSpace(b[0]) {
		b = b[1:]
	}
	for len(b) > 0 && isSpace(b[len(b)-1]) {
		b = b[:len(b)-1]
	}
	return b
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' }

func isDigit(c byte) bool { return c-'0' < 10 }
