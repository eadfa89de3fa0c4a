package diagnose

import (
	"fmt"

	"benchmatrix/internal/host"
	"benchmatrix/internal/human"
)

// applicable returns the limits without those that only TCP has, if the cell uses UDP.
func (d Demand) applicable(limits host.Limits) host.Limits {
	if d.H3 {
		ports := limits.Ports
		limits.Ports = host.Ports{First: ports.First, Last: ports.Last, Usable: ports.Usable}
		limits.SocketMemory, limits.Somaxconn, limits.Listener = host.SocketMemory{}, host.Value{}, nil
	}
	return limits
}

// udpBufferShortfall is by how much the smaller buffer falls short.
func udpBufferShortfall(d Demand, limits host.Limits) int64 {
	if buffers := limits.UDPBuffers; d.H3 && buffers.Receive.Known && buffers.Send.Known {
		return host.QUICBuffer - min(buffers.Receive.N, buffers.Send.N)
	}
	return 0
}

func udpBufferFix(limits host.Limits) string {
	if isBSD(limits) {
		// These count their bookkeeping against the maximum.
		return raise("kern.ipc.maxsockbuf", host.QUICBuffer)
	}
	return fmt.Sprintf("Raise them: sysctl -w net.core.rmem_max=%[1]d net.core.wmem_max=%[1]d.", host.QUICBuffer)
}

func warnUDPBuffers(cells string, _ Demand, limits host.Limits) string {
	return fmt.Sprintf("%s may lose datagrams: HTTP/3 asks for UDP buffers of %s, and gets %s to receive and %s to send. %s", cells,
		human.Bytes(host.QUICBuffer), human.Bytes(limits.UDPBuffers.Receive.N), human.Bytes(limits.UDPBuffers.Send.N), udpBufferFix(limits))
}

func usesH3(d Demand, _ host.Limits) int64 {
	if d.H3 {
		return 1
	}
	return 0
}

func warnUnseenOverH3(cells string, _ Demand, _ host.Limits) string {
	return cells + " will use HTTP/3, where the kernel sees no connections. A server's full queue or pool of workers " +
		"is named only if its log or status page tells, and packets that the network loses are not counted."
}

// lostMany tells loss that shows in the figures from the odd datagram, which may be another program's.
func (e *Evidence) lostMany(drops int64) bool { return e.H3 && drops >= max(10, e.Sample.Sent()/1000) }

// serverDrops counts the datagrams that the server's own sockets dropped.
func (e *Evidence) serverDrops() host.Value {
	if e.Server == nil {
		return host.Value{}
	}
	return e.Server.After.Listener.DropsSince(e.Server.Before.Listener)
}

func (e *Evidence) udpDrops() int64 {
	return e.After.Counters.UDPDrops.Since(e.Before.Counters.UDPDrops)
}

// clientLostDatagrams takes the machine's count, less a local server's share.
func (e *Evidence) clientLostDatagrams() string {
	drops, whose := e.udpDrops(), "the client's"
	if server := e.serverDrops(); e.sameMachine() && server.Known {
		drops -= server.N
	} else if e.sameMachine() {
		whose = "the client's or the server's"
	}
	if !e.lostMany(drops) {
		return ""
	}
	fix := "They are as large as QUIC asks for, so give the reader more CPU."
	if udpBufferShortfall(e.Demand, e.After) > 0 {
		fix = udpBufferFix(e.After)
	}
	return fmt.Sprintf("%s UDP buffers were full and dropped %s, which QUIC had to send again. %s", whose, human.Plural(drops, "datagram"), fix)
}

// serverLostDatagrams needs both counts to have risen: a socket's has other reasons too, and the machine's covers all sockets.
func (e *Evidence) serverLostDatagrams() string {
	drops := min(e.serverDrops().N, e.udpDrops())
	if !e.lostMany(drops) {
		return ""
	}
	return fmt.Sprintf("the server's UDP buffer was full and dropped %s, which QUIC had to send again. "+
		"Give the server more CPU or a larger buffer, which net.core.rmem_max bounds.", human.Plural(drops, "datagram"))
}
