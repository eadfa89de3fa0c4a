package host

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// From linux/inet_diag.h and linux/tcp_states.h.
const (
	diagRequestSize = 56
	diagReplySize   = 72
	diagBytecode    = 1
	diagInfo        = 2
	diagSkMeminfo   = 7
	diagSkV6Only    = 11

	stateSynSent = 2

	establishedStates = 1 << 1
	openStates        = establishedStates | 1<<stateSynSent
	timeWaitStates    = 1 << 6
	listeningStates   = 1 << 10
	// All from ESTABLISHED to CLOSING, except SYN_RECV, CLOSE and LISTEN.
	outgoingStates = (1<<12 - 2) &^ (1<<3 | 1<<7 | listeningStates)
)

// The kernel fills no larger batch than this.
const batchBytes = 32 << 10

// socketQuery selects sockets in the kernel, so that the others cost little. A port of 0 matches any.
type socketQuery struct {
	family                byte
	states                uint32
	localPort, remotePort uint16
	// except, unless it is zero, leaves out the sockets that have this address at either end.
	except netip.AddrPort
}

func readDestination(limits *Limits, destination netip.AddrPort, connections int, sources []netip.Addr) {
	conn, err := netlink.Dial(unix.NETLINK_SOCK_DIAG, &netlink.Config{MessageBufferSize: batchBytes})
	if err != nil {
		return
	}
	defer conn.Close()

	if IsLocal(destination.Addr()) {
		limits.Listener = readListener(conn, destination)
	}
	if limits.Ports.Usable.Known && !limits.Ports.hasRoomFor(destination.Addr(), connections) {
		limits.Ports.countTaken(conn, destination, sources)
	}
}

// hasRoomFor reports whether the connections would fit even if every socket had a port toward the address.
func (p *Ports) hasRoomFor(address netip.Addr, connections int) bool {
	taken := p.Sockets
	if !p.Reuse.AppliesTo(address) {
		taken = taken.plus(p.TimeWait)
	}
	return taken.Below(p.Usable.N - int64(connections))
}

// countTaken counts the ports in use toward the destination. It asks for one address
// family only, as each costs a walk over all sockets.
func (p *Ports) countTaken(conn *netlink.Conn, destination netip.AddrPort, sources []netip.Addr) {
	query := socketQuery{family: unix.AF_INET6, states: outgoingStates, remotePort: destination.Port()}
	if destination.Addr().Is4() {
		query.family = unix.AF_INET
	}
	reused := p.Reuse.AppliesTo(destination.Addr())
	if reused {
		query.states &^= timeWaitStates
	}
	type use struct{ live, taken int64 }
	bySource, seen := map[netip.Addr]use{}, map[netip.AddrPort]bool{}
	err := query.each(conn, func(s socket) {
		port := int(s.local.Port())
		if s.remote != destination || port < p.First || port > p.Last || seen[s.local] {
			return
		}
		seen[s.local] = true
		u := bySource[s.local.Addr()]
		if u.taken++; s.inode != 0 {
			u.live++
		}
		bySource[s.local.Addr()] = u
	})
	if err != nil {
		return
	}
	var most use
	for source, u := range bySource {
		if len(sources) == 0 || slices.Contains(sources, source) {
			most = use{max(most.live, u.live), max(most.taken, u.taken)}
		}
	}
	p.Live = Known(most.live)
	if !reused {
		p.Closing = Known(most.taken - most.live)
	}
}

// readListener finds the listener at an address. It asks for both families, as an IPv6 socket may accept IPv4.
func readListener(conn *netlink.Conn, destination netip.AddrPort) *Listener {
	var sockets []socket
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		query := socketQuery{family: family, states: listeningStates, localPort: destination.Port()}
		if query.each(conn, func(s socket) { sockets = append(sockets, s) }) != nil {
			return nil
		}
	}
	return sumListeners(sockets, destination.Addr())
}

func (q socketQuery) each(conn *netlink.Conn, visit func(socket)) error {
	return dump(conn, q.request(), func(data []byte) error {
		s, err := parseSocket(data, q.states)
		if err == nil {
			visit(s)
		}
		return err
	})
}

// dump sends a request to sock_diag, and visits each reply.
func dump(conn *netlink.Conn, request []byte, visit func(reply []byte) error) error {
	header := netlink.Header{Type: unix.SOCK_DIAG_BY_FAMILY, Flags: netlink.Request | netlink.Dump}
	if _, err := conn.Send(netlink.Message{Header: header, Data: request}); err != nil {
		return err
	}
	for reply, err := range conn.ReceiveIter() {
		if err == nil {
			err = visit(reply.Data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// request lays out struct inet_diag_req_v2.
func (q socketQuery) request() []byte {
	request := make([]byte, diagRequestSize)
	request[0], request[1] = q.family, unix.IPPROTO_TCP
	switch q.states {
	case listeningStates:
		request[2] = 1 << (diagSkMeminfo - 1)
	case openStates:
		request[2] = 1 << (diagInfo - 1)
	}
	binary.NativeEndian.PutUint32(request[4:], q.states)
	binary.BigEndian.PutUint16(request[8:], q.localPort)
	binary.BigEndian.PutUint16(request[10:], q.remotePort)
	if q.except.IsValid() {
		filter, _ := netlink.MarshalAttributes([]netlink.Attribute{{Type: diagBytecode, Data: exceptFilter(q.except)}}) // It is short enough.
		return slices.Concat(request, filter)
	}
	return request
}

// parseSocket reads struct inet_diag_msg, and the attributes that the request for these states asked for.
func parseSocket(data []byte, states uint32) (socket, error) {
	if len(data) < diagReplySize {
		return socket{}, errors.New("the kernel's report on a socket is too short")
	}
	endpoint := func(portAt, addressAt int) netip.AddrPort {
		address := netip.AddrFrom16([16]byte(data[addressAt:])).Unmap()
		if data[0] == unix.AF_INET {
			address = netip.AddrFrom4([4]byte(data[addressAt:]))
		}
		return netip.AddrPortFrom(address, binary.BigEndian.Uint16(data[portAt:]))
	}
	s := socket{local: endpoint(4, 8), remote: endpoint(6, 24), inode: binary.NativeEndian.Uint32(data[68:])}
	if states != listeningStates && states != openStates {
		return s, nil
	}
	s.user, s.connecting = Known(int64(binary.NativeEndian.Uint32(data[64:]))), data[1] == stateSynSent
	s.queued, s.backlog = binary.NativeEndian.Uint32(data[56:]), binary.NativeEndian.Uint32(data[60:])
	attributes, err := netlink.UnmarshalAttributes(data[diagReplySize:])
	for _, attribute := range attributes {
		const dropsAt = 4 * unix.SK_MEMINFO_DROPS
		// These are in struct tcp_info.
		const sentAt, receivedAt = 44, 52
		switch {
		case attribute.Type == diagInfo && len(attribute.Data) >= receivedAt+4:
			s.sinceSent = time.Duration(binary.NativeEndian.Uint32(attribute.Data[sentAt:])) * time.Millisecond
			s.sinceReceived = time.Duration(binary.NativeEndian.Uint32(attribute.Data[receivedAt:])) * time.Millisecond
		case attribute.Type == diagSkV6Only && len(attribute.Data) > 0:
			s.v6Only = attribute.Data[0] != 0
		case attribute.Type == diagSkMeminfo && len(attribute.Data) >= dropsAt+4:
			s.drops = Known(int64(binary.NativeEndian.Uint32(attribute.Data[dropsAt:])))
		}
	}
	return s, err
}

// ReadListener returns the listener that would accept a connection to an address of
// this machine, or nil if the kernel does not tell.
func ReadListener(address netip.AddrPort) *Listener {
	conn, err := netlink.Dial(unix.NETLINK_SOCK_DIAG, nil)
	if err != nil {
		return nil
	}
	defer conn.Close()
	return readListener(conn, netip.AddrPortFrom(canonical(address.Addr()), address.Port()))
}
