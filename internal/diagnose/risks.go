package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/internal/human"
)

// risk is one kind of warning.
type risk struct {
	// size is above 0 for a cell that runs the risk. The warning quotes the largest.
	size func(Demand, host.Limits) int64
	warn func(cells string, worst Demand, limits host.Limits) string
}

var risks = []risk{
	{socketMemoryExcess, warnSocketMemory},
	{backlogExcess, warnBacklog},
	{udpBufferShortfall, warnUDPBuffers},
	{usesH3, warnUnseenOverH3},
	{conntrackExcess, warnConntrack},
	{lengthShortfall, warnShort},
	{func(d Demand, limits host.Limits) int64 { return int64(len(unreadLimits(d, limits))) }, warnUnread},
}

// Risks returns a warning for each kind of trouble that the cells may meet.
// It calls limitsFor once for each cell.
func Risks(cells []Demand, limitsFor func(Demand) host.Limits) []string {
	found := make([]struct {
		cells  int
		size   int64
		worst  Demand
		limits host.Limits
	}, len(risks))
	for _, cell := range cells {
		limits := cell.applicable(limitsFor(cell))
		for i, kind := range risks {
			size, f := kind.size(cell, limits), &found[i]
			if size > 0 {
				f.cells++
			}
			if size > f.size {
				f.size, f.worst, f.limits = size, cell, limits
			}
		}
	}
	var warnings []string
	for i, f := range found {
		if f.cells > 0 {
			warnings = append(warnings, risks[i].warn(human.Plural(f.cells, "cell"), f.worst, f.limits))
		}
	}
	return warnings
}

func socketMemoryExcess(d Demand, limits host.Limits) int64 {
	if d.Unix || !limits.SocketMemory.Pressure.Known {
		return 0
	}
	return d.inTransit(limits) - limits.SocketMemory.Pressure.N
}

func warnSocketMemory(cells string, d Demand, limits host.Limits) string {
	return fmt.Sprintf("%s may run short of socket memory: up to %s can be in transit, and the kernel holds sockets back from %s. "+
		"If throughput collapses there, raise %s.",
		cells, human.Bytes(d.inTransit(limits)), human.Bytes(limits.SocketMemory.Pressure.N), socketMemorySetting(limits))
}

// backlog returns the listener's backlog if the server is up, and otherwise the kernel's maximum.
func backlog(limits host.Limits) host.Value {
	if limits.Listener.Listening() {
		return host.Known(limits.Listener.Backlog)
	}
	return limits.Somaxconn
}

func backlogExcess(d Demand, limits host.Limits) int64 {
	if !d.sameMachine() || !backlog(limits).Known {
		return 0
	}
	return d.connections() - backlog(limits).N
}

func warnBacklog(cells string, d Demand, limits host.Limits) string {
	size := human.Count(backlog(limits).N)
	if !limits.Listener.Listening() {
		size = "at most " + size
	}
	return fmt.Sprintf("%s may overflow the server's accept queue, which holds %s, with up to %s: "+
		"a dropped attempt waits a second or more. %s", cells, size, human.Plural(d.Connections, "connection"), backlogFix(d, limits, otherSoftware))
}

// conntrackEntries estimates the entries that a cell needs. Closed connections stay for
// two minutes, but a port that is used again takes over its old entry.
func conntrackEntries(d Demand, limits host.Limits) int64 {
	if d.Keepalive {
		return d.connections()
	}
	ports := cmp.Or(limits.Ports.Usable.N, 65535) * d.sources()
	return min(cmp.Or(d.Requests, ports), ports)
}

func conntrackExcess(d Demand, limits host.Limits) int64 {
	if !d.usesConntrack(limits) {
		return 0
	}
	return conntrackEntries(d, limits) - limits.Conntrack.Free().N
}

func warnConntrack(cells string, d Demand, limits host.Limits) string {
	entries := conntrackEntries(d, limits)
	return fmt.Sprintf("%s may fill the connection tracking table, which keeps closed connections too: up to %s entries are needed, and %s. %s",
		cells, human.Count(entries), freeOf(limits.Conntrack), conntrackFix(limits.Conntrack.Used.N+entries))
}

// Below these, starting and ending are most of a measurement, and p99 rests on a handful of replies.
const (
	minRequests      = 1000
	minPerConnection = 5
	minDuration      = time.Second
)

func lengthShortfall(d Demand, _ host.Limits) int64 {
	if d.Requests > 0 {
		return max(minRequests, minPerConnection*d.connections()) - d.Requests
	}
	if d.Duration > 0 {
		return int64(minDuration - d.Duration)
	}
	return 0
}

func warnShort(cells string, _ Demand, _ host.Limits) string {
	return fmt.Sprintf("%s may be too short to trust. For steady figures, send at least %s requests and %d per connection, or run for %s or more.",
		cells, human.Count(minRequests), minPerConnection, human.Duration(minDuration))
}

// unreadLimits names the unknown limits that could matter to the cell.
func unreadLimits(d Demand, limits host.Limits) []string {
	// Containers hide tcp_mem. On any machine with a gigabyte, it is above this.
	const harmlessBytes = 50_000_000
	var names []string
	for name, unread := range map[string]bool{
		"open files":      !limits.OpenFiles.Ceiling().Known,
		"the file table":  !limits.FileTable.Max.Known,
		"ephemeral ports": !limits.Ports.Usable.Known && !d.Unix,
		"memory":          !limits.Memory.Total.Known,
		"socket memory":   !limits.SocketMemory.Pressure.Known && !d.Unix && !d.H3 && d.inTransit(limits) > harmlessBytes,
	} {
		if unread {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func warnUnread(cells string, d Demand, limits host.Limits) string {
	return fmt.Sprintf("%s could not be checked against limits that cannot be read here: %s.",
		cells, strings.Join(unreadLimits(d, limits), ", "))
}
