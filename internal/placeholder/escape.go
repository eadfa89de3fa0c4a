package placeholder

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// Escape is a way to write a value so that it stays in its place.
type Escape = byte

// The escapes.
const (
	// Header percent-encodes control characters.
	Header Escape = 'h'
	// JSONString is for a value between the quotes of a JSON string.
	JSONString Escape = 'j'
	// JSONValue leaves a number, true, false and null, and makes a string of anything else.
	JSONValue Escape = 'v'
	// Path percent-encodes all but letters, digits, "-._~" and slashes. Query also encodes slashes.
	Path  Escape = 'p'
	Query Escape = 'q'
	// Target is for a value that is a whole URL. It keeps the path, without its first slash, and the query.
	Target Escape = 't'
	XML    Escape = 'x'
)

// Escaped adds an escape to each placeholder in the text.
func Escaped(text string, e Escape) string {
	return Replace(text, func(_ string, v Value) string { return v.with(e) })
}

// with adds e, unless the value's last escape is one of those that make it needless.
func (v Value) with(e Escape, enough ...Escape) string {
	if len(v.Escapes) == 0 || !slices.Contains(enough, v.Escapes[len(v.Escapes)-1]) {
		v.Escapes = append(v.Escapes, e)
	}
	return v.Placeholder()
}

// InURL gives the placeholders of a path and query the escapes of their places.
func InURL(target string) string {
	inQuery := false
	return Replace(target, func(before string, v Value) string {
		if inQuery = inQuery || strings.Contains(before, "?"); inQuery {
			return v.with(Query, Query)
		}
		return v.with(Path, Query, Target)
	})
}

var formStart = regexp.MustCompile(`^[\w.%\[\]-]+=`)

// InBody gives a body's placeholders the escapes of JSON, a form or XML. The body's start
// shows which of them it is, or else its Content-Type. A value that is the whole body, or
// stands in another kind of body, is sent as it is.
func InBody(body, contentType string) string {
	if _, whole := Whole(body); whole {
		return body
	}
	start, contentType := strings.TrimSpace(body), strings.ToLower(contentType)
	switch {
	case strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[") || strings.Contains(contentType, "json"):
		return inJSON(body)
	case strings.HasPrefix(start, "<") || strings.Contains(contentType, "xml"):
		return Escaped(body, XML)
	case strings.Contains(contentType, "x-www-form-urlencoded") || contentType == "" && formStart.MatchString(start):
		return Replace(body, func(_ string, v Value) string { return v.with(Query, Query) })
	}
	return body
}

func inJSON(body string) string {
	inString := false
	return Replace(body, func(before string, v Value) string {
		for i := 0; i < len(before); i++ {
			switch before[i] {
			case '\\':
				i++
			case '"':
				inString = !inString
			}
		}
		if inString {
			return v.with(JSONString, JSONString)
		}
		return v.with(JSONValue, JSONValue)
	})
}

const hexDigits = "0123456789ABCDEF"

var xmlEntities = [256]string{'<': "&lt;", '>': "&gt;", '&': "&amp;", '"': "&quot;", '\'': "&apos;"}

// appendEscaped allocates only to grow dst, which the library's escapes do not promise.
func appendEscaped(dst, value []byte, e Escape) []byte {
	switch e {
	case JSONValue:
		if isJSONScalar(value) {
			return append(dst, value...)
		}
		return append(appendEscaped(append(dst, '"'), value, JSONString), '"')
	case Target:
		value = pathAndQuery(value)
	}
	for i, c := range value {
		switch {
		case e == JSONString && c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&15])
		case e == JSONString && (c == '"' || c == '\\'):
			dst = append(dst, '\\', c)
		case e == XML && xmlEntities[c] != "":
			dst = append(dst, xmlEntities[c]...)
		case needsPercent(value[i:], e):
			dst = append(dst, '%', hexDigits[c>>4], hexDigits[c&15])
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

// needsPercent reports whether the first byte of rest has to be percent-encoded.
func needsPercent(rest []byte, e Escape) bool {
	switch c := rest[0]; e {
	case Header:
		return c < ' ' && c != '\t' || c == 0x7f
	case Path, Query:
		isUnreserved := (c|0x20)-'a' < 26 || c-'0' < 10 || c == '-' || c == '.' || c == '_' || c == '~'
		return !isUnreserved && (c != '/' || e == Query)
	case Target:
		return c <= ' ' || c > '~' || strings.IndexByte("\"<>\\^`{|}", c) >= 0 || c == '%' && (len(rest) < 3 || !isHex(rest[1]) || !isHex(rest[2]))
	}
	return false
}

func isHex(c byte) bool { return c-'0' < 10 || (c|0x20)-'a' < 6 }

func isJSONScalar(value []byte) bool {
	return len(value) > 0 && strings.IndexByte("-0123456789tfn", value[0]) >= 0 && json.Valid(value)
}

// pathAndQuery drops a URL's scheme and host, so that a value cannot choose where load goes.
func pathAndQuery(url []byte) []byte {
	url, _, _ = bytes.Cut(bytes.TrimSpace(url), []byte("#"))
	if scheme, rest, _ := bytes.Cut(url, []byte("://")); len(rest) > 0 && (bytes.EqualFold(scheme, []byte("http")) || bytes.EqualFold(scheme, []byte("https"))) {
		url = nil
		if end := bytes.IndexAny(rest, "/?"); end >= 0 {
			url = rest[end:]
		}
	}
	return bytes.TrimPrefix(url, []byte("/"))
}
