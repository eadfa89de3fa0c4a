// Package weburl reads URLs as people type them, and writes them for the wire.
// Its errors never quote the URL, which may hold a password.
package weburl

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/idna"

	"benchmatrix/internal/placeholder"
)

// ErrNoScheme is for a URL that has, or needs, a host but lacks http:// or https://.
var ErrNoScheme = errors.New("a URL with a host starts with http:// or https://, as in http://127.0.0.1:8080")

var errVaryingOrigin = errors.New("only the path and the query can differ in each request, not the scheme, host, port, user or password. " +
	"Put a / after the host, give each host a target, and send credentials in a header")

var (
	originPrefix = regexp.MustCompile(`^[^/?]*://[^/?]*`)
	schemePrefix = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*://`)
	// hostStart matches what would do as a relative path, but is surely meant as a host.
	hostStart = regexp.MustCompile(`(?i)^(https?:|[\w.-]+:\d+($|[/?])|[^/?]*:[^/?]*@|(localhost|\d+\.\d+\.\d+\.\d+|www\.[\w.-]+)($|/))`)
	hostName  = regexp.MustCompile(`^[a-z0-9_][a-z0-9_.-]*$`)
)

// URL is escaped and has no fragment. A relative one has nothing but Rest.
type URL struct {
	Scheme string
	User   *url.Userinfo
	// Host includes any port.
	Host string
	// Rest is the path and the query.
	Rest string
}

// IsAbsolute reports whether the URL has a scheme and a host.
func (u URL) IsAbsolute() bool { return u.Scheme != "" }

// Origin returns all that comes before the path.
func (u URL) Origin() string {
	switch {
	case !u.IsAbsolute():
		return ""
	case u.User == nil:
		return u.Scheme + "://" + u.Host
	default:
		return u.Scheme + "://" + u.User.String() + "@" + u.Host
	}
}

// HasHostOf reports whether u names the host and port of base. A placeholder in base stands for any port.
func (u URL) HasHostOf(base URL) bool {
	withoutDefault := func(u URL) string {
		return strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	}
	if host, anyPort := strings.CutSuffix(base.Host, ":"+PortPlaceholder); anyPort {
		return u.Host == host || strings.HasPrefix(u.Host, host+":")
	}
	return withoutDefault(u) == withoutDefault(base)
}

// Join resolves other, with u's path as a prefix. If both are relative, the result starts with "/".
func (u URL) Join(other URL) string {
	if other.IsAbsolute() {
		return other.Origin() + other.Rest
	}
	return u.Origin() + strings.TrimRight(u.Rest, "/") + "/" + strings.TrimPrefix(other.Rest, "/")
}

// Parse reads an absolute or a relative URL.
func Parse(text string) (URL, error) {
	text = strings.TrimSpace(text)
	if strings.ContainsFunc(text, unicode.IsControl) {
		return URL{}, errors.New("it holds a line break or another control character")
	}
	text, _, _ = strings.Cut(text, "#")
	switch {
	case strings.HasPrefix(text, "/"):
		return URL{Rest: Escape(text)}, nil
	case placeholder.In(text) && placeholder.In(originPrefix.FindString(text)):
		return URL{}, errVaryingOrigin
	case HasScheme(text):
		return parseAbsolute(text)
	case hostStart.MatchString(text):
		return URL{}, ErrNoScheme
	default:
		return URL{Rest: Escape(text)}, nil
	}
}

func parseAbsolute(text string) (URL, error) {
	scheme, text, _ := strings.Cut(text, "://")
	if scheme = strings.ToLower(scheme); scheme != "http" && scheme != "https" {
		return URL{}, ErrNoScheme
	}
	end := strings.IndexAny(text+"/", "/?")
	at := strings.LastIndexByte(text[:end], '@')
	host, err := ParseHost(text[at+1 : end])
	if err != nil {
		return URL{}, err
	}
	u := URL{Scheme: scheme, Host: host, Rest: "/" + Escape(strings.TrimPrefix(text[end:], "/"))}
	if at >= 0 {
		name, password, hasPassword := strings.Cut(text[:at], ":")
		if u.User = url.User(unescape(name)); hasPassword {
			u.User = url.UserPassword(unescape(name), unescape(password))
		}
	}
	return u, nil
}

func unescape(text string) string {
	plain, _ := url.PathUnescape(Escape(text)) // Escape leaves no stray %.
	return plain
}

// ParseHost reads HOST or HOST:PORT. The port may be a placeholder.
func ParseHost(text string) (string, error) {
	host, port := text, ""
	if colon := strings.LastIndexByte(text, ':'); colon > strings.LastIndexByte(text, ']') {
		number, err := strconv.ParseUint(text[colon+1:], 10, 64)
		if err != nil || number == 0 || number > math.MaxUint16 && !IsPortPlaceholder(text[colon+1:]) {
			return "", errors.New("a port is a number from 1 to 65535, and a password needs %2F for /, %3F for ? and %23 for #")
		}
		host, port = text[:colon], fmt.Sprintf(":%d", number)
	}
	if inner, ok := strings.CutPrefix(host, "["); ok {
		ip, err := netip.ParseAddr(strings.Replace(strings.TrimSuffix(inner, "]"), "%25", "%", 1))
		if err != nil || !ip.Is6() || !strings.HasSuffix(inner, "]") || ip.Zone() != "" && !hostName.MatchString(strings.ToLower(ip.Zone())) {
			return "", errors.New("the brackets hold no IPv6 address")
		}
		return "[" + strings.Replace(ip.String(), "%", "%25", 1) + "]" + port, nil
	}
	var err error
	if host = strings.ToLower(host); len(host) <= 1000 && strings.ContainsFunc(host, func(r rune) bool { return r > unicode.MaxASCII }) {
		host, err = idna.Lookup.ToASCII(host)
	}
	if err != nil || !hostName.MatchString(host) {
		return "", errors.New("the host is missing or is no valid name; an IPv6 address needs brackets, as in [::1]")
	}
	return host + port, nil
}

// Escape escapes what may not stand in a request line, and keeps each %XX.
func Escape(text string) string {
	isHex := func(i int) bool { return i < len(text) && strings.IndexByte("0123456789abcdefABCDEF", text[i]) >= 0 }
	var escaped strings.Builder
	escaped.Grow(len(text))
	for i := range len(text) {
		b := text[i]
		if b <= ' ' || b > '~' || strings.IndexByte("\"<>\\^`{|}", b) >= 0 || b == '%' && (!isHex(i+1) || !isHex(i+2)) {
			fmt.Fprintf(&escaped, "%%%02X", b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}

// UnixPrefix starts an address that is the path of a Unix socket, and no "HOST:PORT".
const UnixPrefix = "unix:"

// UnixPath returns the path of an address that names a Unix socket.
func UnixPath(address string) (path string, isUnix bool) {
	return strings.CutPrefix(address, UnixPrefix)
}

// HasScheme reports whether text starts with a scheme and "://".
func HasScheme(text string) bool { return schemePrefix.MatchString(text) }
