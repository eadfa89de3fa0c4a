package host

import (
	"encoding/binary"
	"encoding/hex"
	"iter"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

// socket is the kernel's report on one TCP socket.
type socket struct {
	local, remote netip.AddrPort
	// inode is 0 once no process holds the socket.
	inode uint32

	// These describe a listener.
	queued, backlog uint32
	drops           Value
	v6Only          bool

	// These describe a connection. The times are since it last carried data.
	user                     Value
	connecting               bool
	sinceSent, sinceReceived time.Duration
}

// sumListeners sums the sockets that would accept a connection to the address. Like the kernel,
// it prefers those bound to the address, then to its wildcard, then to the dual-stack wildcard.
func sumListeners(sockets []socket, address netip.Addr) *Listener {
	bindings := []netip.Addr{address, netip.IPv6Unspecified()}
	if address.Is4() {
		bindings = slices.Insert(bindings, 1, netip.IPv4Unspecified())
	}
	for _, binding := range bindings {
		listener := Listener{Drops: Known(0)}
		for _, s := range sockets {
			if s.local.Addr() != binding || s.v6Only && address.Is4() {
				continue
			}
			listener.Inodes = append(listener.Inodes, s.inode)
			listener.Backlog += int64(s.backlog)
			listener.Queued += int64(s.queued)
			listener.Drops = listener.Drops.plus(s.drops)
		}
		if listener.Listening() {
			slices.Sort(listener.Inodes)
			return &listener
		}
	}
	return &Listener{}
}

// ParseListeners finds the listener at an address in the output of "ss -tnme state listening", or in
// /proc/net/tcp and tcp6 of a little-endian machine, which give no backlog and no drops.
func ParseListeners(text string, address netip.AddrPort) *Listener {
	var sockets []socket
	for row := range ssRows(text) {
		words := strings.Fields(row)
		s, ok := parseSSRow(words)
		if !ok {
			s, ok = parseProcRow(words, "0A")
		}
		if ok && s.local.Port() == address.Port() {
			sockets = append(sockets, s)
		}
	}
	return sumListeners(sockets, canonical(address.Addr()))
}

// ssRows has a row for each socket, which ss continues on an indented line.
func ssRows(text string) iter.Seq[string] {
	return strings.Lines(strings.ReplaceAll(text, "\n\t", " "))
}

func parseSSRow(words []string) (socket, bool) {
	const queued, backlog, local, details = 0, 1, 2, 4
	if len(words) < details || !ParseValue(words[queued]).Known {
		return socket{}, false
	}
	s := socket{local: parseSSAddress(words[local]), queued: uint32(ParseValue(words[queued]).N), backlog: uint32(ParseValue(words[backlog]).N)}
	for _, word := range words[details:] {
		switch label, value, _ := strings.Cut(word, ":"); label {
		case "ino":
			s.inode = uint32(ParseValue(value).N)
		case "v6only":
			s.v6Only = value == "1"
		case "skmem":
			_, drops, _ := strings.Cut(value, ",d")
			s.drops = ParseValue(strings.TrimSuffix(drops, ")"))
		}
	}
	return s, s.local.IsValid()
}

// parseProcRow parses a row of /proc/net/tcp or udp, if it is in the wanted state.
func parseProcRow(words []string, wanted string) (socket, bool) {
	const local, state, queues, inode = 1, 3, 4, 9
	if len(words) <= inode || words[state] != wanted {
		return socket{}, false
	}
	addressText, portText, _ := strings.Cut(words[local], ":")
	raw, _ := hex.DecodeString(addressText)
	for i := 0; i+4 <= len(raw); i += 4 {
		binary.BigEndian.PutUint32(raw[i:], binary.LittleEndian.Uint32(raw[i:]))
	}
	address, ok := netip.AddrFromSlice(raw)
	port, portErr := strconv.ParseUint(portText, 16, 16)
	_, queuedText, _ := strings.Cut(words[queues], ":")
	queued, queuedErr := strconv.ParseUint(queuedText, 16, 32)
	s := socket{local: netip.AddrPortFrom(address.Unmap(), uint16(port)), queued: uint32(queued), inode: uint32(ParseValue(words[inode]).N)}
	return s, ok && portErr == nil && queuedErr == nil
}

// Listening reports whether a socket is known to listen. The listener may be nil.
func (l *Listener) Listening() bool { return l != nil && len(l.Inodes) > 0 }

// SocketBacklog returns the backlog of one of the sockets. The listener may be nil.
func (l *Listener) SocketBacklog() Value {
	if !l.Listening() || l.Backlog == 0 {
		return Value{}
	}
	return Known(l.Backlog / int64(len(l.Inodes)))
}
