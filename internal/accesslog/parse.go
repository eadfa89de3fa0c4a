package accesslog

import (
	"bytes"
	"encoding/hex"
	"net/http"
	"strings"
	"time"

	"benchmatrix/internal/weburl"
)

const (
	timeLayout = "02/Jan/2006:15:04:05 -0700"
	// secondsAt is the place of the seconds in timeLayout.
	secondsAt = len("02/Jan/2006:15:04:")
	// maxTarget is twice what nginx and Apache accept by default.
	maxTarget = 16 << 10
)

// record is what a line says. Its slices last until the next line is read.
type record struct {
	second         int64
	method, target []byte
	status         int
}

// parser reads lines. It keeps the last minute, as time.Parse costs more than the rest of a line.
type parser struct {
	stamp  [len(timeLayout)]byte
	minute int64
}

// parse reads `[time] "request" status size`, and ignores all before and after. Both servers
// escape the quotes in a user's name, so the first `] "` ends the time.
func (p *parser) parse(line []byte) (record, reason) {
	before, rest, found := bytes.Cut(line, []byte(`] "`))
	start := len(before) - len(timeLayout)
	if !found || start < 1 || before[start-1] != '[' {
		return record{}, notLogLine
	}
	second, isTime := p.parseTime([len(timeLayout)]byte(before[start:]))
	request, rest := cutQuoted(rest)
	if !isTime || len(rest) < len(" 200 0") || rest[0] != ' ' || rest[4] != ' ' {
		return record{}, notLogLine
	}
	status, isNumber := parseDigits(rest[1:4])
	if !isNumber {
		return record{}, notLogLine
	}
	method, target, why := parseRequest(request, status)
	return record{second, method, target, status}, why
}

func (p *parser) parseTime(stamp [len(timeLayout)]byte) (unix int64, ok bool) {
	seconds, ok := parseDigits(stamp[secondsAt : secondsAt+2])
	copy(stamp[secondsAt:], "00")
	if stamp != p.stamp {
		minute, err := time.Parse(timeLayout, string(stamp[:]))
		if err != nil {
			return 0, false
		}
		p.stamp, p.minute = stamp, minute.Unix()
	}
	return p.minute + int64(seconds), ok && seconds <= 60
}

func parseDigits(digits []byte) (n int, ok bool) {
	for _, c := range digits {
		if c-'0' > 9 {
			return 0, false
		}
		n = n*10 + int(c-'0')
	}
	return n, true
}

// cutQuoted cuts around the first quote that is not escaped.
func cutQuoted(text []byte) (inside, rest []byte) {
	for end := 0; ; end++ {
		next := bytes.IndexByte(text[end:], '"')
		if next < 0 {
			return nil, nil
		}
		end += next
		if backslashes := end - len(bytes.TrimRight(text[:end], `\`)); backslashes%2 == 0 {
			return text[:end], text[end+1:]
		}
	}
}

func parseRequest(request []byte, status int) (method, target []byte, why reason) {
	method, logged, _ := bytes.Cut(request, []byte(" "))
	space := bytes.LastIndexByte(logged, ' ')
	hasProtocol := space >= 0 && bytes.HasPrefix(logged[space:], []byte(" HTTP/"))
	if hasProtocol {
		logged = logged[:space]
	}
	if len(method) == 0 || len(logged) == 0 {
		return nil, nil, malformed
	}
	target = forWire(bytes.Trim(logged, " "))
	// What was refused for its form would be another request once that is mended.
	refused := status == http.StatusBadRequest || status == http.StatusRequestURITooLong
	switch {
	case string(logged) == "*" || string(method) == http.MethodConnect:
		why = noPath
	case target == nil || refused && (!hasProtocol || !bytes.Equal(target, logged)):
		why = malformed
	case len(target) > maxTarget:
		why = tooLong
	case status == http.StatusSwitchingProtocols:
		why = upgrade
	}
	return method, target, why
}

// isPlain has the bytes that go from a log to the wire as they are.
var isPlain = func() (plain [256]bool) {
	for c := range plain {
		text := string([]byte{byte(c)})
		plain[c] = c != '#' && weburl.Escape(text) == text
	}
	return plain
}()

// forWire returns the path and the query of a logged target, or nil if it has no path.
func forWire(logged []byte) []byte {
	if bytes.HasPrefix(logged, []byte("/")) && isEscaped(logged) {
		return logged
	}
	target, _, _ := strings.Cut(unescape(logged), "#")
	if !strings.HasPrefix(target, "/") {
		scheme, rest, found := strings.Cut(target, "://")
		if !found || !strings.EqualFold(scheme, "http") && !strings.EqualFold(scheme, "https") {
			return nil
		}
		target = "/" + strings.TrimPrefix(rest[strings.IndexAny(rest+"/", "/?"):], "/")
	}
	return []byte(weburl.Escape(target))
}

func isEscaped(target []byte) bool {
	for i, c := range target {
		if !isPlain[c] {
			if _, isHex := hexByte(target[i+1:]); c != '%' || !isHex {
				return false
			}
		}
	}
	return true
}

// hexByte reads the two digits at the start of text.
func hexByte(text []byte) (value byte, ok bool) {
	var decoded [1]byte
	n, _ := hex.Decode(decoded[:], text[:min(len(text), 2)])
	return decoded[0], n == 1
}

// unescape undoes nginx's \xHH, and Apache's \xhh and escapes in the style of C.
func unescape(logged []byte) string {
	const letters, meanings = `"\bnrtvf`, "\"\\\b\n\r\t\v\f"
	plain := make([]byte, 0, len(logged))
	for i := 0; i < len(logged); i++ {
		c := logged[i]
		if c == '\\' && i+1 < len(logged) {
			if value, isHex := hexByte(logged[i+2:]); logged[i+1] == 'x' && isHex {
				c, i = value, i+3
			} else if at := strings.IndexByte(letters, logged[i+1]); at >= 0 {
				c, i = meanings[at], i+1
			}
		}
		plain = append(plain, c)
	}
	return string(plain)
}
