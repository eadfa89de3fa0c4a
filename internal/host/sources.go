package host

import (
	"errors"
	"net"
	"net/netip"
	"syscall"
)

// CanBind reports whether a socket can have the address as its own. Unlike IsLocal it asks
// the kernel, as systems differ in which loopback addresses they have. It sends nothing.
func CanBind(address netip.Addr) bool {
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(address, 0)))
	if err == nil {
		_ = socket.Close()
	}
	return !errors.Is(err, syscall.EADDRNOTAVAIL) && !errors.Is(err, syscall.EAFNOSUPPORT)
}
