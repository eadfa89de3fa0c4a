package host

import (
	"net"
	"testing"
)

func TestUDPDropsAreCounted(t *testing.T) {
	server, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	address := server.LocalAddr().(*net.UDPAddr)
	client, err := net.DialUDP("udp", nil, address)
	if err != nil || server.SetReadBuffer(1) != nil {
		t.Fatal("no sockets: ", err)
	}
	defer client.Close()
	listener, counters := ParseUDPListener(readFile, address.AddrPort()), ReadCounters()
	// Fewer than a diagnosis would notice, as the counter is that of other tests too.
	const sent = 6
	for range sent {
		_, _ = client.Write(make([]byte, 1200))
	}
	drops := ParseUDPListener(readFile, address.AddrPort()).DropsSince(listener).N
	if all := ReadCounters().Since(counters).UDPDrops.N; drops == 0 || drops >= sent || all < drops {
		t.Errorf("the socket dropped %d of %d datagrams, and the machine %d", drops, sent, all)
	}
	if ParseUDPListener(readFile, client.LocalAddr().(*net.UDPAddr).AddrPort()).Listening() {
		t.Error("a connected socket counts as a listener")
	}
	if buffers := readUDPBuffers(); buffers.Receive.N <= 0 || buffers.Send.N <= 0 {
		t.Errorf("the buffers are %+v", buffers)
	}
}
