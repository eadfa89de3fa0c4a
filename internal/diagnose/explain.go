package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/internal/human"
	"benchmatrix/internal/load"
	"benchmatrix/matrix"
)

// Evidence is what is known of one measurement.
type Evidence struct {
	Demand
	Sample *load.Sample
	// Before and After were read on the sending machine, on each side of the measurement.
	Before, After host.Limits
	// Paced says that a rate or a think time set the throughput.
	Paced bool
}

// Explain names what limited or broke a measurement, the root cause first.
// A healthy one has no findings.
func Explain(e Evidence) []Finding {
	if e.Sample == nil {
		return nil
	}
	var findings []Finding
	for _, check := range []struct {
		cause matrix.Cause
		note  func() string
	}{
		{matrix.CauseClientNofile, e.ranOutOfFiles},
		{matrix.CauseFileTable, e.filledFileTable},
		{matrix.CauseClientPorts, e.ranOutOfPorts},
		{matrix.CauseClientMemory, e.ranOutOfMemory},
		{matrix.CauseServerDown, e.serverDown},
		{matrix.CauseErrorResponses, e.errorResponses},
		{matrix.CauseSocketMemory, e.socketMemory},
		{matrix.CauseConntrack, e.conntrack},
		{matrix.CauseListenOverflow, e.listenOverflow},
		{matrix.CauseClientCPU, e.clientCPU},
	} {
		if note := check.note(); note != "" {
			findings = append(findings, Finding{check.cause, note})
		}
	}
	return findings
}

func (e *Evidence) met(fault load.Fault) bool { return e.Sample.Faults(fault) > 0 }

func (e *Evidence) ranOutOfFiles() string {
	if !e.met(load.FaultOpenFiles) {
		return ""
	}
	files := e.Before.OpenFiles
	if files.Soft.Below(files.Ceiling().N - 1) {
		return fmt.Sprintf("the client ran out of open files: the soft limit is %s. Raise it: ulimit -n.", human.Count(files.Soft.N))
	}
	return "the client ran out of open files: " + openFilesLimit(e.Before, max(e.openFiles(e.Before), files.Ceiling().N))
}

func (e *Evidence) filledFileTable() string {
	if !e.met(load.FaultFileTable) {
		return ""
	}
	size := ""
	if limit := e.Before.FileTable.Max; limit.Below(host.Unlimited) {
		size = " at " + human.Count(limit.N)
	}
	return fmt.Sprintf("the client's system file table was full%s. %s", size, fileTableFix(e.Demand, e.Before))
}

func (e *Evidence) ranOutOfPorts() string {
	if !e.met(load.FaultPorts) {
		return ""
	}
	// The kernel gives the same error when the machine has no address to send from.
	ports := e.After.Ports
	taken := ports.Live.N + cmp.Or(ports.Closing, ports.TimeWait).N + e.connections()
	if e.Sample.Connections == 0 && ports.Live.Known && taken < ports.Usable.N/2 {
		return "the client has free ports but no address from which to reach the server. Check its addresses and routes."
	}
	note := "the client ran out of ports"
	if ports.Usable.Known {
		note += ": it has " + human.Count(ports.Usable.N)
		if ports.Closing.N > 0 {
			note += ", with " + human.Count(ports.Closing.N) + " in TIME_WAIT"
		}
	}
	if ports.Closing.N > ports.Usable.N/2 && ports.Reuse != "" && !reusesPorts(e.Demand, e.After) {
		return note + ". Reuse them: sysctl -w net.ipv4.tcp_tw_reuse=1 net.ipv4.tcp_timestamps=1."
	}
	return note + ". " + portsFix(e.Demand, e.After)
}

func (e *Evidence) ranOutOfMemory() string {
	if !e.met(load.FaultMemory) {
		return ""
	}
	settings := socketMemorySetting(e.Before)
	if e.Before.Sockets.Max.Known {
		settings += " and kern.ipc.maxsockets"
	}
	return fmt.Sprintf("the client's kernel had no memory for %s. Free some, or raise %s.", human.Plural(e.Connections, "connection"), settings)
}

func (e *Evidence) serverDown() string {
	// So many refusals are no passing overload, whatever else failed.
	const manyRefusals = 500
	sample := e.Sample
	refused := sample.Faults(load.FaultRefused, load.FaultUnreachable)
	server := "the server"
	if sample.Address != "" {
		server = human.OneLine(sample.Address)
	}
	if refused > 0 && sample.Connections == 0 && replies(&sample.Tally) == 0 {
		if e.met(load.FaultRefused) {
			return "nothing accepts connections at " + server + ". Start it, or check the address."
		}
		return "there is no route to " + server + ". Check the address, and that its machine is up."
	}
	vanished := listening(e.Before) && e.After.Listener != nil && !listening(e.After) && sample.ConnErrors > 0
	refusing := sample.Stop == load.StopNoAnswer && refused >= min(manyRefusals, sample.Failed()/2+1) && !e.sameListener()
	if vanished || refusing {
		return fmt.Sprintf("%s went away after %s. See its error log.", server, human.Plural(sample.OK, "good request"))
	}
	return ""
}

func (e *Evidence) sameListener() bool {
	return listening(e.Before) && listening(e.After) && slices.Equal(e.Before.Listener.Inodes, e.After.Listener.Inodes)
}

func (e *Evidence) errorResponses() string {
	if e.Sample.BadStatus+e.Sample.BadBody == 0 {
		return ""
	}
	return Errors(&e.Sample.Tally)
}

func (e *Evidence) socketMemory() string {
	before, after := e.Before.Counters, e.After.Counters
	// Aborts alone prove nothing: the kernel also counts too many orphaned sockets there.
	pressures := after.MemoryPressures.Since(before.MemoryPressures)
	if e.Unix || pressures == 0 {
		return ""
	}
	note := "the kernel ran short of socket memory"
	if limit := e.After.SocketMemory.Pressure; limit.Known {
		note += " (" + human.Bytes(limit.N) + ")"
	}
	note += " " + human.Plural(pressures, "time")
	if aborts := after.MemoryAborts.Since(before.MemoryAborts); aborts > 0 {
		note += " and aborted " + human.Plural(aborts, "connection")
	}
	return note + ". Raise " + socketMemorySetting(e.After) + "."
}

// conntrack wants a full table and harm done: a full table that evicts old entries does none.
func (e *Evidence) conntrack() string {
	table := e.After.Conntrack
	used := max(table.Used.N, e.Before.Conntrack.Used.N)
	if e.Unix || !table.Max.Known || float64(used) < 0.9*float64(table.Max.N) {
		return ""
	}
	harm := ""
	if drops := e.After.Counters.ConntrackDrops.Since(e.Before.Counters.ConntrackDrops); drops > 0 {
		harm = " and dropped " + human.Plural(drops, "packet")
	} else if e.After.Counters.ConntrackDrops.Known || e.Sample.Timeouts == 0 || used < table.Max.N {
		return ""
	}
	return fmt.Sprintf("the connection tracking table was full (%s of %s)%s. %s",
		human.Count(used), human.Count(table.Max.N), harm, conntrackFix(table.Max.N+e.connections()))
}

// listenOverflow wants two witnesses: the socket's own drops, which have other
// reasons too, and the overflow counters, which cover other sockets too.
func (e *Evidence) listenOverflow() string {
	if !e.sameListener() {
		return ""
	}
	before, after := e.Before.Counters, e.After.Counters
	overflows := after.ListenOverflows.Since(before.ListenOverflows) + after.SYNQueueDrops.Since(before.SYNQueueDrops)
	drops := min(overflows, e.After.Listener.Drops.Since(e.Before.Listener.Drops))
	if drops == 0 {
		return ""
	}
	return fmt.Sprintf("the server's accept queue of %s overflowed %s. %s",
		human.Count(e.After.Listener.Backlog), human.Plural(drops, "time"), backlogFix(e.Demand, e.After))
}

func (e *Evidence) clientCPU() string {
	// Over less time, the kernel's accounting of CPU time is too coarse.
	const saturated, leastTime = 0.9, 500 * time.Millisecond
	sample := e.Sample
	if sample.CPU < saturated || sample.Elapsed < leastTime || sample.OK <= sample.Failed() {
		return ""
	}
	effect := "the rate is a lower bound"
	if e.Paced {
		effect = "latencies include its own delays"
	}
	return fmt.Sprintf("the client used %.0f%% of its CPU, so %s. Give it more cores, or use --workers.", 100*min(1, sample.CPU), effect)
}
