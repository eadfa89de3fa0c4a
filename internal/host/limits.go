// Package host reads a machine's limits and counters, and leaves judging them to
// package diagnose. The JSON keys are part of the protocol between a run and its workers.
package host

import (
	"maps"
	"math"
	"net/netip"
	"runtime"
	"strconv"
)

// Value is a number that may be unknown. The zero value is unknown, not 0.
// Unlike matrix.Measured, it has a JSON form that workers send.
type Value struct {
	N     int64 `json:"n"`
	Known bool  `json:"known"`
}

// Unlimited is the value of a limit that is not set.
const Unlimited = math.MaxInt64

// Known returns n as a known value.
func Known(n int64) Value { return Value{N: n, Known: true} }

// Below reports whether the value is known to be less than n.
func (v Value) Below(n int64) bool { return v.Known && v.N < n }

// Since returns how far a counter rose, or 0 if either reading is unknown or it was reset.
func (v Value) Since(earlier Value) int64 {
	if !v.Known || !earlier.Known {
		return 0
	}
	return max(0, v.N-earlier.N)
}

func (v Value) String() string {
	switch {
	case !v.Known:
		return "unknown"
	case v.N == Unlimited:
		return "unlimited"
	}
	return strconv.FormatInt(v.N, 10)
}

func (v Value) plus(other Value) Value {
	if !v.Known || !other.Known {
		return Value{}
	}
	return Known(v.N + min(other.N, Unlimited-v.N))
}

// Times returns the product, or Unlimited if that overflows.
func (v Value) Times(factor int64) Value {
	if factor > 0 && v.N > Unlimited/factor {
		return Known(Unlimited)
	}
	return Value{N: v.N * factor, Known: v.Known}
}

// Quota is a limit and how much of it is taken.
type Quota struct {
	Max  Value `json:"max,omitzero"`
	Used Value `json:"used,omitzero"`
}

// Free returns what is left, or all of Max if the use is unknown.
func (q Quota) Free() Value {
	return Value{N: max(0, q.Max.N-q.Used.N), Known: q.Max.Known}
}

// Limits holds what bounds the load that this process can send, at one moment.
type Limits struct {
	// OS is a value of GOOS.
	OS        string    `json:"os"`
	OpenFiles OpenFiles `json:"open_files,omitzero"`
	// FileTable is the whole system's. FileTableExempt says that this process is privileged to exceed it.
	FileTable       Quota `json:"file_table,omitzero"`
	FileTableExempt bool  `json:"file_table_exempt,omitempty"`
	// Sockets is FreeBSD's limit on the number of sockets.
	Sockets      Quota        `json:"sockets,omitzero"`
	Ports        Ports        `json:"ports,omitzero"`
	Memory       Memory       `json:"memory,omitzero"`
	SocketMemory SocketMemory `json:"socket_memory,omitzero"`
	UDPBuffers   UDPBuffers   `json:"udp_buffers,omitzero"`
	// Conntrack is unknown where the kernel has no connection tracking loaded.
	Conntrack Quota `json:"conntrack,omitzero"`
	Somaxconn Value `json:"somaxconn,omitzero"`
	// Listener is nil unless the destination is on this machine and the kernel told.
	Listener *Listener `json:"listener,omitempty"`
	Counters Counters  `json:"counters,omitzero"`
	// Settings holds the kernel settings that bear on a result, by their sysctl names.
	Settings map[string]string `json:"settings,omitempty"`
}

// OpenFiles holds the limits on the descriptors of this process.
type OpenFiles struct {
	Soft Value `json:"soft,omitzero"`
	Hard Value `json:"hard,omitzero"`
	// KernelCap is kern.maxfilesperproc, which applies even if Hard is higher.
	KernelCap Value `json:"kernel_cap,omitzero"`
	Used      Value `json:"used,omitzero"`
}

// Ceiling returns the most that the soft limit can be raised to.
func (f OpenFiles) Ceiling() Value {
	if !f.Hard.Known || f.KernelCap.Below(f.Hard.N) {
		return f.KernelCap
	}
	return f.Hard
}

// Ports describes the ephemeral ports, of which each connection takes one.
type Ports struct {
	First int `json:"first,omitempty"`
	Last  int `json:"last,omitempty"`
	// Usable is the size of the range, less its reserved ports.
	Usable Value `json:"usable,omitzero"`
	// Live and Closing count the ports in use toward the destination. Live ones belong to a
	// process, and Closing ones to closed sockets, as in TIME_WAIT, that go away on their own.
	// They are those of the busiest source address, as each has the whole range.
	// Closing is not counted where Reuse applies.
	Live    Value `json:"live,omitzero"`
	Closing Value `json:"closing,omitzero"`
	// TimeWait counts the machine's TIME_WAIT sockets, whatever their address.
	TimeWait Value `json:"time_wait,omitzero"`
	// Sockets counts its other TCP sockets.
	Sockets Value `json:"sockets,omitzero"`
	Reuse   Reuse `json:"reuse,omitempty"`
}

// Reuse says where a new connection may take over a port in TIME_WAIT.
// It is empty if that is not known.
type Reuse string

// The values of net.ipv4.tcp_tw_reuse.
const (
	ReuseNever    Reuse = "never"
	ReuseAlways   Reuse = "always"
	ReuseLoopback Reuse = "loopback"
)

// AppliesTo reports whether ports in TIME_WAIT are free for connections to the address.
func (r Reuse) AppliesTo(address netip.Addr) bool {
	return r == ReuseAlways || r == ReuseLoopback && canonical(address).IsLoopback()
}

// Memory holds the memory of the machine and the limits on this process, in bytes.
type Memory struct {
	Total Value `json:"total,omitzero"`
	// Available can be had without swapping.
	Available Value `json:"available,omitzero"`
	// Cgroup is the enclosing control group with the least room, if any has a
	// limit. Its use leaves out the file cache, which the kernel can drop.
	Cgroup       Quota `json:"cgroup,omitzero"`
	AddressSpace Quota `json:"address_space,omitzero"`
}

// SocketMemory is the kernel's memory for data in transit, in bytes.
type SocketMemory struct {
	// Pressure is the use at which the kernel starts to hold sockets back.
	Pressure Value `json:"pressure,omitzero"`
	Used     Value `json:"used,omitzero"`
	// ReceiveBuffer is what one socket starts with, and SendBuffer what it may grow to.
	ReceiveBuffer Value `json:"receive_buffer,omitzero"`
	SendBuffer    Value `json:"send_buffer,omitzero"`
}

// Listener sums the sockets that accept connections at one address: several
// with SO_REUSEPORT, and none if nothing listens there.
type Listener struct {
	// Inodes identifies the sockets, in rising order.
	Inodes []uint32 `json:"inodes,omitempty"`
	// Backlog is the real one, after somaxconn has cut it.
	Backlog int64 `json:"backlog"`
	Queued  int64 `json:"queued"`
	Drops   Value `json:"drops,omitzero"`
}

// Counters holds the kernel's counts of network trouble, for the whole network namespace.
type Counters struct {
	MemoryPressures Value `json:"memory_pressures,omitzero"`
	MemoryAborts    Value `json:"memory_aborts,omitzero"`
	ListenOverflows Value `json:"listen_overflows,omitzero"`
	// SYNQueueDrops counts attempts dropped for a full queue of half-open connections.
	SYNQueueDrops  Value `json:"syn_queue_drops,omitzero"`
	ConntrackDrops Value `json:"conntrack_drops,omitzero"`
	// UDPDrops counts the datagrams that met a full receive buffer.
	UDPDrops Value `json:"udp_drops,omitzero"`
}

// Since returns how far each counter rose.
func (c Counters) Since(earlier Counters) Counters {
	return c.combine(earlier, func(now, then Value) Value { return Known(now.Since(then)) })
}

// Plus returns the counters after a rise. Adding a rise to a first reading leaves it out of the difference.
func (c Counters) Plus(rise Counters) Counters {
	return c.combine(rise, func(v, rise Value) Value { return Value{N: v.N + rise.N, Known: v.Known} })
}

func (c Counters) combine(other Counters, with func(Value, Value) Value) Counters {
	return Counters{
		MemoryPressures: with(c.MemoryPressures, other.MemoryPressures),
		MemoryAborts:    with(c.MemoryAborts, other.MemoryAborts),
		ListenOverflows: with(c.ListenOverflows, other.ListenOverflows),
		SYNQueueDrops:   with(c.SYNQueueDrops, other.SYNQueueDrops),
		ConntrackDrops:  with(c.ConntrackDrops, other.ConntrackDrops),
		UDPDrops:        with(c.UDPDrops, other.UDPDrops),
	}
}

// ReadLimits reads this machine's limits, and how much of them is in use toward the
// destination, which may be zero, from the sources or else from any address. It sends nothing. What it cannot read stays unknown.
func ReadLimits(destination netip.AddrPort, sources ...netip.Addr) Limits {
	return ReadLimitsFor(destination, math.MaxInt32, sources...)
}

// ReadLimitsFor is ReadLimits, but does not count the ports in use if there are certainly
// enough for the connections. Counting walks over all sockets, which costs as much as a
// thousand requests.
func ReadLimitsFor(destination netip.AddrPort, connections int, sources ...netip.Addr) Limits {
	limits := readSystem()
	limits.OS, limits.UDPBuffers = runtime.GOOS, readUDPBuffers()
	readProcess(&limits)
	if destination.IsValid() && destination.Port() != 0 {
		readDestination(&limits, netip.AddrPortFrom(canonical(destination.Addr()), destination.Port()), connections, sources)
	}
	return limits
}

// TimeWaitSockets returns the number of this machine's sockets in TIME_WAIT, if it can be read.
func TimeWaitSockets() (int, bool) {
	count := readTimeWait()
	return int(count.N), count.Known
}

// Describe returns the settings for a run's record. It leaves out whatever
// changes by itself, so that two runs differ only if someone changed something.
func (l Limits) Describe() (limits, kernelSettings map[string]string) {
	limits = map[string]string{}
	for name, value := range map[string]Value{
		"open_files":          l.OpenFiles.Ceiling(),
		"ephemeral_ports":     l.Ports.Usable,
		"cgroup_memory_bytes": l.Memory.Cgroup.Max,
		"address_space_bytes": l.Memory.AddressSpace.Max,
	} {
		if value.Known {
			limits[name] = value.String()
		}
	}
	return limits, maps.Clone(l.Settings)
}
