package load

import (
	"errors"
	"net"
	"net/netip"
	"syscall"

	"golang.org/x/net/ipv4"
)

// quicSocket is the UDP socket of one connection. As in a browser each has its own, so that
// a server with SO_REUSEPORT spreads them. It is connected, so that it hears of ICMP errors.
type quicSocket struct {
	*net.UDPConn
	batches *ipv4.PacketConn
}

func dialQUICSocket(to *endpoint, source netip.Addr) (*quicSocket, error) {
	if to.tls == nil || to.tunnel != nil || to.unixPath != "" {
		return nil, noRouteForQUIC
	}
	var local *net.UDPAddr
	if source.IsValid() {
		local = net.UDPAddrFromAddrPort(netip.AddrPortFrom(source, 0))
	}
	socket, err := net.DialUDP("udp", local, net.UDPAddrFromAddrPort(to.address))
	if err != nil {
		return nil, err
	}
	return &quicSocket{socket, ipv4.NewPacketConn(socket)}, nil
}

// WriteMsgUDP leaves out the address, which a connected socket refuses.
func (s *quicSocket) WriteMsgUDP(data, control []byte, _ *net.UDPAddr) (n, controlBytes int, err error) {
	return s.UDPConn.WriteMsgUDP(data, control, nil)
}

// ReadBatch ignores a router's word that a probe of the path's MTU was too large, which would end the connection.
func (s *quicSocket) ReadBatch(messages []ipv4.Message, flags int) (int, error) {
	for {
		if n, err := s.batches.ReadBatch(messages, flags); !errors.Is(err, syscall.EMSGSIZE) {
			return n, err
		}
	}
}
