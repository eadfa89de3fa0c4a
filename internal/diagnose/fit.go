package diagnose

import (
	"cmp"
	"fmt"
	"net/netip"

	"benchmatrix/internal/host"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// Fit returns false, with the reason, if the cell certainly cannot fit the limits.
func Fit(d Demand, limits host.Limits) (Finding, bool) {
	for _, check := range []struct {
		cause    matrix.Cause
		shortage func(Demand, host.Limits) string
	}{
		{matrix.CauseClientNofile, lacksOpenFiles},
		{matrix.CauseFileTable, lacksFileTable},
		{matrix.CauseClientPorts, lacksPorts},
		{matrix.CauseClientMemory, lacksMemory},
		{matrix.CauseSocketMemory, lacksSockets},
		{matrix.CauseConntrack, lacksConntrack},
	} {
		if note := check.shortage(d, d.applicable(limits)); note != "" {
			return Finding{Cause: check.cause, Note: note}, false
		}
	}
	return Finding{}, true
}

// PortsBusy reports whether waiting would free ports that the cell needs.
func PortsBusy(d Demand, limits host.Limits) bool {
	if d.Unix || d.H3 || reusesPorts(d, limits) {
		return false
	}
	closing := limits.Ports.Closing
	// The machine's count is a fallback, but not with a local server, whose sockets may be most of it.
	if !closing.Known && !d.sameMachine() {
		closing = limits.Ports.TimeWait
		closing.N /= d.sources()
	}
	free := freePorts(limits)
	return free.Known && d.ports() <= free.N && d.ports() > free.N-closing.N
}

func reusesPorts(d Demand, limits host.Limits) bool {
	if d.BuiltIn {
		return limits.Ports.Reuse.AppliesTo(netip.IPv6Loopback())
	}
	return limits.Ports.Reuse.AppliesTo(d.Destination.Addr())
}

// freePorts returns the number of free ports, which includes those in TIME_WAIT.
func freePorts(limits host.Limits) host.Value {
	return host.Quota{Max: limits.Ports.Usable, Used: limits.Ports.Live}.Free()
}

func lacksOpenFiles(d Demand, limits host.Limits) string {
	need := d.openFiles(limits)
	if !limits.OpenFiles.Ceiling().Below(need) {
		return ""
	}
	return fmt.Sprintf("needs %s open files, and %s", human.Count(need), openFilesLimit(limits, need))
}

func lacksFileTable(d Demand, limits host.Limits) string {
	if limits.FileTableExempt || !limits.FileTable.Free().Below(d.sockets()) {
		return ""
	}
	return fmt.Sprintf("needs %s entries in the system's file table%s, and %s. %s",
		human.Count(d.sockets()), bothEnds(d), freeOf(limits.FileTable), fileTableFix(d, limits))
}

func lacksSockets(d Demand, limits host.Limits) string {
	if !limits.Sockets.Free().Below(d.sockets()) {
		return ""
	}
	return fmt.Sprintf("needs %s sockets%s, and %s. %s", human.Count(d.sockets()), bothEnds(d),
		freeOf(limits.Sockets), raise("kern.ipc.maxsockets", limits.Sockets.Used.N+d.sockets()))
}

func lacksPorts(d Demand, limits host.Limits) string {
	free := freePorts(limits)
	if d.Unix || !free.Below(d.ports()) {
		return ""
	}
	return fmt.Sprintf("needs %s%s, and the range %d-%d has %s free. %s", human.Plural(d.ports(), "port"), onEachSource(d),
		limits.Ports.First, limits.Ports.Last, human.Count(free.N), portsFix(d, limits))
}

func onEachSource(d Demand) string {
	if d.Sources < 2 {
		return ""
	}
	return " on each of " + human.Count(d.Sources) + " source addresses"
}

func lacksMemory(d Demand, limits host.Limits) string {
	memory, own := limits.Memory, d.processMemory(limits)
	// Another server's sockets count against its own control group.
	inGroup, onMachine := own+d.connections()*socketBytes, own+d.sockets()*socketBytes
	if d.BuiltIn {
		inGroup = onMachine
	}
	switch available := cmp.Or(memory.Available, memory.Total); {
	case memory.AddressSpace.Free().Below(own):
		return fmt.Sprintf(`needs about %s of memory, and the address-space limit leaves %s. Raise it: ulimit -v.`,
			human.Bytes(own), bytesLeft(memory.AddressSpace))
	case memory.Cgroup.Free().Below(inGroup):
		return fmt.Sprintf("needs about %s of memory, and the control group leaves %s. "+
			"Raise it: MemoryMax= in the systemd unit, or the container's memory limit.",
			human.Bytes(inGroup), bytesLeft(memory.Cgroup))
	case available.Below(onMachine):
		return fmt.Sprintf("needs about %s of memory, and %s is available. Free some, or share the load among machines with --workers.",
			human.Bytes(onMachine), human.Bytes(available.N))
	}
	return ""
}

// lacksConntrack compares the need with the whole table, as most entries in use expire or can be evicted.
func lacksConntrack(d Demand, limits host.Limits) string {
	if !d.usesConntrack(limits) || !limits.Conntrack.Max.Below(d.connections()) {
		return ""
	}
	return fmt.Sprintf("needs %s entries in the connection tracking table, which holds %s. %s", human.Count(d.Connections),
		human.Count(limits.Conntrack.Max.N), conntrackFix(limits.Conntrack.Used.N+d.connections()))
}

func bothEnds(d Demand) string {
	if d.sameMachine() {
		return " (with the local server's)"
	}
	return ""
}

func freeOf(q host.Quota) string {
	return fmt.Sprintf("%s of %s are free", human.Count(q.Free().N), human.Count(q.Max.N))
}

func bytesLeft(q host.Quota) string { return human.Bytes(q.Free().N) + " of " + human.Bytes(q.Max.N) }
