package http1

import "strings"

// header holds what the parser needs from a status line and its fields.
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
	locationField
	encodingField
)

var fieldNames = [...]string{
	connectionField: "connection", lengthField: "content-length", codingField: "transfer-encoding", serverField: "server",
	locationField: "location", encodingField: "content-encoding",
}

// fieldsByLength dismisses most names without a comparison.
var fieldsByLength = [...]field{
	len("connection"): connectionField, len("content-length"): lengthField,
	len("transfer-encoding"): codingField, len("server"): serverField,
	len("location"): locationField, len("content-encoding"): encodingField,
}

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
func (h *header) parseField(line []byte, expect *Expect) error {
	value, folded := line, isSpace(line[0])
	if !folded {
		colon := indexNear(line, ':')
		if colon < 0 {
			return errNoColon
		}
		h.field, h.needsComma, value = fieldOf(line[:colon]), false, line[colon+1:]
		if (expect.AllFields || h.field >= locationField) && expect.Observer != nil && h.status >= 200 {
			expect.Observer.Field(int(h.status), trim(line[:colon]), trim(value))
		}
	}
	switch h.field {
	case connectionField:
		h.parseConnection(value)
	case lengthField:
		h.parseLength(trim(value))
	case codingField:
		h.parseCodings(value)
	case serverField:
		if expect.Server != nil && h.status >= 200 {
			setServer(expect.Server, trim(value), folded)
		}
	case otherField, locationField, encodingField:
	}
	return nil
}

func fieldOf(name []byte) field {
	// Browsers allow space before the colon.
	for len(name) > 0 && isSpace(name[len(name)-1]) {
		name = name[:len(name)-1]
	}
	if len(name) < len(fieldsByLength) {
		if f := fieldsByLength[len(name)]; f != otherField && equalFold(name, fieldNames[f]) {
			return f
		}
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
