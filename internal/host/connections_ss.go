package host

import (
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// ParseSockets reads the output of "ss -tnme state listening", "ss -xne" and "ss -tnie", the
// last two with a column for the state. The rows may come in any order.
func ParseSockets(text string) *Sockets {
	var sockets Sockets
	for row := range ssRows(text) {
		words := strings.Fields(row)
		if listener, ok := parseSSRow(words); ok {
			sockets.addListener(listener)
		} else if s, ok := parseSSConnection(words); ok {
			sockets.tcp = append(sockets.tcp, s)
		} else if u, ok := parseSSUnix(row); ok {
			sockets.unix = append(sockets.unix, u)
		}
	}
	return &sockets
}

func parseSSConnection(words []string) (socket, bool) {
	const state, local, remote, details = 0, 3, 4, 5
	if len(words) < details || words[state] != "ESTAB" && words[state] != "SYN-SENT" {
		return socket{}, false
	}
	// ss leaves out a user or a time of 0.
	s := socket{local: parseSSAddress(words[local]), remote: parseSSAddress(words[remote]), connecting: words[state] != "ESTAB", user: Known(0)}
	for _, word := range words[details:] {
		switch label, value, _ := strings.Cut(word, ":"); label {
		case "ino":
			s.inode = uint32(ParseValue(value).N)
		case "uid":
			s.user = ParseValue(value)
		case "lastsnd":
			s.sinceSent = time.Duration(uint32(ParseValue(value).N)) * time.Millisecond
		case "lastrcv":
			s.sinceReceived = time.Duration(uint32(ParseValue(value).N)) * time.Millisecond
		}
	}
	return s, s.local.IsValid() && s.remote.IsValid()
}

// parseSSAddress returns the zero value for a word that is no address.
func parseSSAddress(word string) netip.AddrPort {
	colon := strings.LastIndexByte(word, ':')
	name, _, _ := strings.Cut(word[:max(0, colon)], "%")
	if name == "*" {
		name = "::"
	}
	address, err := netip.ParseAddr(strings.Trim(name, "[]"))
	if err != nil {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(address.Unmap(), uint16(ParseValue(word[colon+1:]).N))
}

// ssUnixRow has the state, both queues, the path, which may hold spaces, the inode, the peer's inode and the details.
var ssUnixRow = regexp.MustCompile(`^u_str +(LISTEN|ESTAB) +(\d+) +(\d+) +(.*) (-?\d+) +\* ?(-?\d+)(.*)`)

func parseSSUnix(row string) (unixSocket, bool) {
	match := ssUnixRow.FindStringSubmatch(row)
	if match == nil {
		return unixSocket{}, false
	}
	// ss prints a large inode as a negative number.
	number := func(word string) uint32 {
		n, _ := strconv.ParseInt(word, 10, 64)
		return uint32(n)
	}
	u := unixSocket{listening: match[1] == "LISTEN", in: number(match[2]), out: number(match[3]), inode: number(match[5]), peer: number(match[6])}
	if path := strings.TrimSpace(match[4]); path != "*" {
		u.name.path = path
	}
	details, waiting, _ := strings.Cut(match[7], "peers:")
	for word := range strings.FieldsSeq(details) {
		if file, found := strings.CutPrefix(word, "ino:"); found {
			u.name.file = number(file)
		}
	}
	for word := range strings.FieldsSeq(waiting) {
		u.waiting = append(u.waiting, number(word))
	}
	return u, true
}
