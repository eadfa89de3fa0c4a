// Package diagnose turns facts about a machine and a measurement into causes, each
// with its evidence and its fix. It does no I/O. It names no cause from an unknown
// value, as a wrong cause is worse than none.
package diagnose

import (
	"cmp"
	"net/netip"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/internal/load"
	"benchmatrix/matrix"
)

// Demand is what one cell asks of the machine that sends it.
type Demand struct {
	// Streams is the number of requests in flight on each connection, or 0 for one.
	Connections, Streams int
	// Requests is 0 for a cell that runs for a Duration.
	Requests int64
	Duration time.Duration
	// Rate is in requests per second, or 0 for a closed loop.
	Rate float64

	Keepalive, TLS, H2, H3 bool
	// Resume says that TLS sessions are to be resumed.
	Resume bool
	// Unix says that the cell dials a socket file, Local that its server is on
	// the same machine, and BuiltIn that it is the built-in server.
	Unix, Local, BuiltIn bool
	// BodyBytes is the size of a reply, or 0 if it is not known.
	BodyBytes int64
	// Destination is zero if it is not known yet.
	Destination netip.AddrPort
	// Sources counts the addresses that the connections come from in turn, or is 0 for the kernel's choice.
	Sources int
}

// Finding is a cause with its evidence and its fix, or a note without a cause.
// The journal stores it, so its JSON keys must not change.
type Finding struct {
	Cause matrix.Cause `json:"cause,omitempty"`
	// Topic tells the notes without a cause apart, so that a row has each once.
	Topic Topic  `json:"topic,omitempty"`
	Note  string `json:"note"`
	// Delayed says that the client was paused or kept from the CPU, so that another try may go
	// better. Timeouts is how many requests timed out because of that.
	Delayed  bool  `json:"delayed,omitempty"`
	Timeouts int64 `json:"timeouts,omitempty"`
	// Tier is the server's program that it is about, and Depth how many others a request passes to get there.
	Tier  string `json:"tier,omitempty"`
	Depth int    `json:"depth,omitempty"`
}

// Topic is what a note without a cause is about.
type Topic string

const (
	topicResume     Topic = "resume"
	topicClientCert Topic = "client_cert"
	topicPool       Topic = "pool"
	topicQueue      Topic = "queue"
	topicContention Topic = "contention"
	topicLag        Topic = "lag"
	topicCappedRate Topic = "capped_rate"
	// TopicUnsettled is a machine that had not come to rest, and TopicStartSpread workers that started apart.
	TopicUnsettled   Topic = "unsettled"
	TopicStartSpread Topic = "start_spread"
)

// IsWarning reports whether the finding says that the figures may not be those of the server at work.
func (f Finding) IsWarning() bool {
	switch f.Topic {
	case topicPool, topicContention, topicLag, topicCappedRate, topicResume, TopicUnsettled, TopicStartSpread:
		return f.Note != ""
	}
	return false
}

const (
	// engineFiles is how many descriptors a cell opens at most, besides its connections.
	engineFiles = 16

	// Bytes for each connection.
	epollBytes    = 1_000
	tlsBytes      = 40_000
	portableBytes = 100_000
	// h2Bytes is what HTTP/2 adds, with a full table of reply headers.
	h2Bytes = 15_000
	// Over HTTP/3, each request in flight adds to that.
	h3Bytes, h3StreamBytes = 160_000, 35_000
	// socketBytes is the kernel's bookkeeping for a socket that holds no data.
	socketBytes = 4_000
)

func (d Demand) connections() int64 { return int64(d.Connections) }

func (d Demand) sources() int64 { return int64(max(d.Sources, 1)) }

// ports returns how many ports each source address needs.
func (d Demand) ports() int64 { return (d.connections() + d.sources() - 1) / d.sources() }

func (d Demand) sameMachine() bool { return d.Local || d.BuiltIn || d.Unix }

// sockets returns the number of sockets on this machine, with the server's if that runs here.
func (d Demand) sockets() int64 {
	if d.sameMachine() {
		return 2 * d.connections()
	}
	return d.connections()
}

func (d Demand) openFiles(limits host.Limits) int64 {
	return d.connections() + max(load.ReservedFiles, limits.OpenFiles.Used.N+engineFiles)
}

// processMemory is what the process needs for the connections, without the kernel's share.
func (d Demand) processMemory(limits host.Limits) int64 {
	switch {
	case d.H3:
		return d.connections() * (h3Bytes + int64(max(d.Streams, 1))*h3StreamBytes)
	case limits.OS != "linux":
		return d.connections() * portableBytes
	}
	each := int64(epollBytes)
	if d.TLS {
		each = tlsBytes
	}
	if d.H2 {
		each += h2Bytes + int64(max(d.Streams, 1))*epollBytes
	}
	return d.connections() * each
}

// inTransit is the most data that the kernel holds if every reply is under way at once.
func (d Demand) inTransit(limits host.Limits) int64 {
	const usualBuffer = 128 << 10
	buffers := cmp.Or(limits.SocketMemory.ReceiveBuffer.N, usualBuffer)
	if d.sameMachine() {
		buffers += limits.SocketMemory.SendBuffer.N
	}
	return d.connections() * min(d.BodyBytes, buffers)
}

// usesConntrack reports whether the kernel tracks the connections. With the module
// loaded and no firewall rule that uses it, the table stays empty.
func (d Demand) usesConntrack(limits host.Limits) bool {
	return !d.Unix && limits.Conntrack.Max.Known && limits.Conntrack.Used.N > 0
}
