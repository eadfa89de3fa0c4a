package host

import (
	"encoding/binary"
	"errors"
	"net/netip"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// From linux/inet_diag.h and linux/tcp_states.h.
const (
	diagRequestSize = 56
	diagReplySize   = 72
	diagSkMeminfo   = 7
	diagSkV6Only    = 11

	timeWaitStates  = 1 << 6
	listeningStates = 1 << 10
	// All from ESTABLISHED to CLOSING, except SYN_RECV, CLOSE and LISTEN.
	outgoingStates = (1<<12 - 2) &^ (1<<3 | 1<<7 | listeningStates)
)

// socketQuery is filtered by the kernel, so that other sockets cost little. A port of 0 is any.
type socketQuery struct {
	family                byte
	states                uint32
	localPort, remotePort uint16
}

func readDestination(limits *Limits, destination netip.AddrPort, connections int) {
	// The kernel fills no larger batch than this.
	const batchBytes = 32 << 10
	conn, err := netlink.Dial(unix.NETLINK_SOCK_DIAG, &netlink.Config{MessageBufferSize: batchBytes})
	if err != nil {
		return
	}
	defer conn.Close()

	if IsLocal(destination.Addr()) {
		limits.Listener = readListener(conn, destination)
	}
	if limits.Ports.Usable.Known && !limits.Ports.ample(destination.Addr(), connections) {
		limits.Ports.countTaken(conn, destination)
	}
}

// ample holds if the connections would fit even if every socket had a port toward the address.
func (p *Ports) ample(address netip.Addr, connections int) bool {
	taken := p.Sockets
	if !p.Reuse.Toward(address) {
		taken = taken.plus(p.TimeWait)
	}
	return taken.Below(p.Usable.N - int64(connections))
}

// countTaken asks for one family, as each costs a walk over all of the kernel's sockets.
func (p *Ports) countTaken(conn *netlink.Conn, destination netip.AddrPort) {
	query := socketQuery{family: unix.AF_INET6, states: outgoingStates, remotePort: destination.Port()}
	if destination.Addr().Is4() {
		query.family = unix.AF_INET
	}
	reused := p.Reuse.Toward(destination.Addr())
	if reused {
		query.states &^= timeWaitStates
	}
	var live, closing int64
	var seen [1 << 16]bool
	err := query.each(conn, func(s socket) {
		port := int(s.local.Port())
		if s.remote != destination || port < p.First || port > p.Last || seen[port] {
			return
		}
		seen[port] = true
		if s.inode == 0 {
			closing++
		} else {
			live++
		}
	})
	if err != nil {
		return
	}
	p.Live = Known(live)
	if !reused {
		p.Closing = Known(closing)
	}
}

// readListener asks for both families, as an IPv6 socket may accept IPv4.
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
	header := netlink.Header{Type: unix.SOCK_DIAG_BY_FAMILY, Flags: netlink.Request | netlink.Dump}
	if _, err := conn.Send(netlink.Message{Header: header, Data: q.request()}); err != nil {
		return err
	}
	for reply, err := range conn.ReceiveIter() {
		if err != nil {
			return err
		}
		s, err := parseSocket(reply.Data, q.states == listeningStates)
		if err != nil {
			return err
		}
		visit(s)
	}
	return nil
}

// request lays out struct inet_diag_req_v2.
func (q socketQuery) request() []byte {
	request := make([]byte, diagRequestSize)
	request[0], request[1] = q.family, unix.IPPROTO_TCP
	if q.states == listeningStates {
		request[2] = 1 << (diagSkMeminfo - 1)
	}
	binary.NativeEndian.PutUint32(request[4:], q.states)
	binary.BigEndian.PutUint16(request[8:], q.localPort)
	binary.BigEndian.PutUint16(request[10:], q.remotePort)
	return request
}

// parseSocket reads struct inet_diag_msg, and the attributes that follow a listener's.
func parseSocket(data []byte, listening bool) (socket, error) {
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
	if !listening {
		return s, nil
	}
	s.queued, s.backlog = binary.NativeEndian.Uint32(data[56:]), binary.NativeEndian.Uint32(data[60:])
	attributes, err := netlink.UnmarshalAttributes(data[diagReplySize:])
	for _, attribute := range attributes {
		const dropsAt = 4 * unix.SK_MEMINFO_DROPS
		switch {
		case attribute.Type == diagSkV6Only && len(attribute.Data) > 0:
			s.v6Only = attribute.Data[0] != 0
		case attribute.Type == diagSkMeminfo && len(attribute.Data) >= dropsAt+4:
			s.drops = Known(int64(binary.NativeEndian.Uint32(attribute.Data[dropsAt:])))
		}
	}
	return s, err
}
