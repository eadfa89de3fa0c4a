package server

import (
	"context"
	"net"
	"slices"
	"time"
)

const (
	// quicProbeTimeout is short, as a port that does not answer may not refuse either.
	quicProbeTimeout = 200 * time.Millisecond
	// quicWait is how long after its TCP port a server may open its UDP port.
	quicWait = time.Second
)

// answersQUIC offers a reserved version, to which a server replies with its own (RFC 9000, 6). That opens no connection.
func (p probe) answersQUIC(ctx context.Context) bool {
	conn, err := (&net.Dialer{Timeout: probeTimeout}).DialContext(ctx, "udp", p.address)
	if err != nil {
		return false
	}
	defer conn.Close()
	// A long header, the version and two connection ids, padded to the least size that gets a reply.
	packet := make([]byte, 1200)
	copy(packet, "\xc0\x1a\x2a\x3a\x4a\x08to-probe\x08benchmtx")
	_ = conn.SetDeadline(time.Now().Add(quicProbeTimeout)) // It fails only on a closed socket.
	if _, err = conn.Write(packet); err == nil {
		_, err = conn.Read(packet)
	}
	return err == nil
}

// awaitQUIC gives a server that is otherwise ready the time to open its UDP port. One
// that never does is still measured, so that its cell says why and the others run.
func (all probes) awaitQUIC(ctx context.Context) {
	answers := func(p probe) bool { return !p.quic || p.answersQUIC(ctx) }
	for end := time.Now().Add(quicWait); len(all) > 0 && !slices.ContainsFunc(all, answers) && time.Now().Before(end) && ctx.Err() == nil; {
		time.Sleep(5 * time.Millisecond)
	}
}
