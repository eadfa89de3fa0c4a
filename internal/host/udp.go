package host

import (
	"net/netip"
	"slices"
	"strings"
)

// QUICBuffer is the size that quic-go asks for, for each of a socket's two buffers.
const QUICBuffer = 7 << 20

// UDPBuffers are the sizes that this process gets when it asks for QUICBuffer.
// Linux grants up to twice its maximum, as it counts its own bookkeeping.
type UDPBuffers struct {
	Receive Value `json:"receive,omitzero"`
	Send    Value `json:"send,omitzero"`
}

// parseUDPDrops counts the datagrams that met a full receive buffer. IPv6 may be turned off.
func parseUDPDrops(snmp, snmp6 string) Value {
	var table []string
	for row := range strings.Lines(snmp) {
		if rest, ok := strings.CutPrefix(row, "Udp:"); ok {
			table = append(table, rest)
		}
	}
	return sumColumn(table, "RcvbufErrors", 10).plus(Known(valueAfter(snmp6, "Udp6RcvbufErrors").N))
}

// ParseUDPListener finds the sockets that take datagrams at an address, in /proc/net/udp and udp6
// of a little-endian machine. They have no backlog or queue. It returns nil if the kernel does not tell.
func ParseUDPListener(file Source, address netip.AddrPort) *Listener {
	const unconnected, drops = "07", 12
	text := file("/proc/net/udp") + file("/proc/net/udp6")
	if text == "" {
		return nil
	}
	var sockets []socket
	for row := range strings.Lines(text) {
		if s, ok := parseProcRow(strings.Fields(row), unconnected); ok && s.local.Port() == address.Port() {
			sockets = append(sockets, socket{local: s.local, inode: s.inode, drops: Field(row, drops)})
		}
	}
	return sumListeners(sockets, canonical(address.Addr()))
}

// DropsSince returns how many packets the same sockets have dropped. Either listener may be nil.
func (l *Listener) DropsSince(earlier *Listener) Value {
	if !l.Listening() || !earlier.Listening() || !slices.Equal(l.Inodes, earlier.Inodes) || !l.Drops.Known {
		return Value{}
	}
	return Known(l.Drops.Since(earlier.Drops))
}
