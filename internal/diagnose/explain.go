package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/internal/human"
	"benchmatrix/internal/load"
	"benchmatrix/internal/observe"
	"benchmatrix/matrix"
)

// Evidence is what is known of one measurement.
type Evidence struct {
	Demand
	Sample *load.Sample
	// Before and After were read on the sending machine, on each side of the measurement.
	Before, After host.Limits
	// Use is how the sending process fared, with this many Users.
	Use            host.ClientUse
	Users          int
	Think, Timeout time.Duration
	// Client has what ExplainClient found on all sending machines, for ExplainServer.
	Client []Finding
	// Paced says that a rate, a think time or a replayed log set the throughput.
	Paced bool
	// Server is nil if the server was not watched.
	Server *observe.Observation
	// Remote names the server's host, if it was read through ssh.
	Remote string

	position
}

// causeOrder puts each cause before those that it can bring about.
var causeOrder = []matrix.Cause{
	matrix.CauseWorkerLost, matrix.CauseClientPaused,
	matrix.CauseClientNofile, matrix.CauseFileTable, matrix.CauseClientPorts, matrix.CauseClientMemory,
	matrix.CauseServerDown, matrix.CauseServerNofile, matrix.CauseServerNproc, matrix.CauseServerWorkers,
	matrix.CauseErrorResponses, matrix.CauseSocketMemory, matrix.CauseConntrack, matrix.CauseListenOverflow,
	matrix.CauseServerCPU, matrix.CauseClientCPU,
}

// Rank orders causes, from the root cause to its symptoms. A note without a cause comes last.
func Rank(cause matrix.Cause) int {
	if i := slices.Index(causeOrder, cause); i >= 0 {
		return i
	}
	return len(causeOrder)
}

// Sort puts the root cause first. A backend's causes come before those that they bring
// about in the tiers before it, and before the replies that fail.
func Sort(findings []Finding) {
	group := func(f Finding) int {
		if f.Depth > 0 && f.Cause != "" {
			return min(Rank(f.Cause), Rank(matrix.CauseServerNofile))
		}
		return Rank(f.Cause)
	}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(group(a)-group(b), b.Depth-a.Depth, Rank(a.Cause)-Rank(b.Cause))
	})
}

// Explain names what limited or broke a measurement, the root cause first. A healthy
// one has no cause. A finding without a cause is a note on how to read the figures.
// It is for load that was sent from this machine.
func Explain(e Evidence) []Finding {
	// What the kernel counted while the measurement was paused is due to the other side's load.
	if e.Server != nil {
		server := *e.Server
		e.Server, e.Before.Counters = &server, e.Before.Counters.Plus(server.PausedCounters)
		if e.Remote == "" {
			server.Before.Counters = server.Before.Counters.Plus(server.PausedCounters)
		}
	}
	e.Client = ExplainClient(e)
	return ranked(slices.Concat(ExplainServer(e), e.Client))
}

// ExplainClient is the part of Explain that is about one sending machine.
func ExplainClient(e Evidence) []Finding {
	if e.Sample == nil {
		return nil
	}
	e.Before, e.After = e.applicable(e.Before), e.applicable(e.After)
	limits := []Finding{
		{Cause: matrix.CauseClientNofile, Note: e.ranOutOfFiles()},
		{Cause: matrix.CauseFileTable, Note: e.filledFileTable()},
		{Cause: matrix.CauseClientPorts, Note: e.ranOutOfPorts()},
		{Cause: matrix.CauseClientMemory, Note: e.ranOutOfMemory()},
	}
	// The failures themselves prove those limits. The other causes are read from a load, and there was none.
	if e.Sample.Stop == load.StopSetup {
		return ranked(limits)
	}
	return ranked(slices.Concat(limits, []Finding{
		{Cause: matrix.CauseSocketMemory, Note: cmp.Or(e.socketMemory(), e.clientLostDatagrams())},
		{Cause: matrix.CauseConntrack, Note: e.conntrack()},
	}, e.clientDelay()))
}

// ExplainServer is the part of Explain that is about the server. It takes the whole load's sample and demand.
func ExplainServer(e Evidence) []Finding {
	if e.Sample == nil || e.Sample.Stop == load.StopSetup {
		return nil
	}
	if e.Server == nil {
		e.Server = &observe.Observation{}
	}
	e.Sample = ServersPart(e.Sample, e.Client)
	// From here on, the machine is the server's.
	watched := e.Server.Before.OS != ""
	if watched {
		e.Before, e.After = e.Server.Before, e.Server.After
	} else {
		e.Before, e.After = e.applicable(e.Before), e.applicable(e.After)
	}
	findings := append(e.explainTiers(), []Finding{
		{Cause: matrix.CauseFileTable, Note: e.serverFileTable()},
		{Cause: matrix.CauseSocketMemory, Note: e.serverLostDatagrams()},
		{Cause: matrix.CauseErrorResponses, Note: e.errorResponses()},
		{Topic: topicCappedRate, Note: e.cappedRate()},
		{Topic: topicResume, Note: e.resumedNothing()},
		{Topic: topicClientCert, Note: e.lateCertificateRequest()},
	}...)
	// ExplainClient covers a kernel that both sides share.
	if watched && !e.sameMachine() {
		findings = append(findings,
			Finding{Cause: matrix.CauseSocketMemory, Note: e.onServer(e.socketMemory())}, Finding{Cause: matrix.CauseConntrack, Note: e.onServer(e.conntrack())})
	}
	return ranked(findings)
}

// ranked drops the findings without a note, and sorts the rest.
func ranked(findings []Finding) []Finding {
	findings = slices.DeleteFunc(findings, func(f Finding) bool { return f.Note == "" })
	Sort(findings)
	return findings
}

func (e *Evidence) onServer(note string) string {
	if note == "" {
		return ""
	}
	return "on " + human.OneLine(cmp.Or(e.Remote, "the server's machine")) + ", " + note
}

func (e *Evidence) hasFault(fault load.Fault) bool { return e.Sample.Faults(fault) > 0 }

func (e *Evidence) ranOutOfFiles() string {
	if !e.hasFault(load.FaultOpenFiles) {
		return ""
	}
	files := e.Before.OpenFiles
	if files.Soft.Below(files.Ceiling().N - 1) {
		return fmt.Sprintf("the client ran out of open files: the soft limit is %s. Raise it: ulimit -n.", human.Count(files.Soft.N))
	}
	return "the client ran out of open files: " + openFilesLimit(e.Before, max(e.openFiles(e.Before), files.Ceiling().N))
}

func (e *Evidence) filledFileTable() string {
	if !e.hasFault(load.FaultFileTable) {
		return ""
	}
	size := ""
	if limit := e.Before.FileTable.Max; limit.Below(host.Unlimited) {
		size = " at " + human.Count(limit.N)
	}
	return fmt.Sprintf("the client's system file table was full%s. %s", size, fileTableFix(e.Demand, e.Before))
}

func (e *Evidence) ranOutOfPorts() string {
	if !e.hasFault(load.FaultPorts) {
		return ""
	}
	// The kernel gives the same error when the machine has no address to send from.
	ports := e.After.Ports
	taken := ports.Live.N + cmp.Or(ports.Closing, ports.TimeWait).N + e.ports()
	if e.Sample.Connections == 0 && ports.Live.Known && taken < ports.Usable.N/2 {
		return "the client has free ports but no address from which to reach the server. Check its addresses and routes."
	}
	note := "the client ran out of ports"
	if ports.Usable.Known {
		note += ": it has " + human.Count(ports.Usable.N) + onEachSource(e.Demand)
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
	if !e.hasFault(load.FaultMemory) {
		return ""
	}
	settings := socketMemorySetting(e.Before)
	if e.H3 && !isBSD(e.Before) {
		settings = "net.ipv4.udp_mem"
	}
	if e.Before.Sockets.Max.Known {
		settings += " and kern.ipc.maxsockets"
	}
	return fmt.Sprintf("the client's kernel had no memory for %s. Free some, or raise %s.", human.Plural(e.Connections, "connection"), settings)
}

func (e *Evidence) serverDown() string {
	// This many refusals are not a brief overload, whatever else failed.
	const manyRefusals = 500
	if e.backend != nil {
		return e.backendDown()
	}
	sample := e.Sample
	refused := sample.Faults(load.FaultRefused, load.FaultUnreachable)
	server := human.OneLine(cmp.Or(sample.Address, "the server"))
	if refused > 0 && sample.Connections == 0 && replies(&sample.Tally) == 0 {
		if e.H3 && e.hasFault(load.FaultRefused) {
			return "nothing accepts HTTP/3 at UDP " + server + ". Start the server, turn HTTP/3 on there, or check the address."
		} else if e.hasFault(load.FaultRefused) {
			return "nothing accepts connections at " + server + ". Start it, or check the address."
		}
		return "there is no route to " + server + ". Check the address, and that its machine is up."
	}
	vanished := e.Before.Listener.Listening() && e.After.Listener != nil && !e.After.Listener.Listening() && sample.ConnErrors > 0
	refusing := sample.Stop == load.StopNoAnswer && refused >= min(manyRefusals, sample.Failed()/2+1) && !e.sameListener()
	if vanished || refusing {
		return fmt.Sprintf("%s went away after %s. See its error log.", server, human.Plural(sample.OK, "good request"))
	}
	return ""
}

func (e *Evidence) sameListener() bool {
	return e.Before.Listener.Listening() && e.After.Listener.Listening() && slices.Equal(e.Before.Listener.Inodes, e.After.Listener.Inodes)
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
	if e.Unix || e.H3 || pressures == 0 {
		return ""
	}
	// The counter covers all processes, so a cell with no failure and little in transit is not blamed.
	const littleBytes = 10_000_000
	if e.BodyBytes > 0 && e.inTransit(e.After) < min(littleBytes, cmp.Or(e.After.SocketMemory.Pressure.N/10, littleBytes)) && e.Sample.Failed() == 0 {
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

// conntrack blames a full table only if packets were lost, as it may also just evict old entries.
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

// listenOverflow finds a full accept queue. It takes the finding on the tier's workers.
func (e *Evidence) listenOverflow(limit Finding) string {
	if e.H3 || !e.sameListener() {
		return ""
	}
	queue, fix := e.subject()+"'s accept queue", backlogFix(e.Demand, e.After, e.software())
	if backlog := e.After.Listener.SocketBacklog(); backlog.Known {
		queue += " of " + human.Count(backlog.N)
	}
	if e.limitedBehind || limit.Cause == matrix.CauseServerWorkers {
		longer := advice{apache: "a larger ListenBacklog", otherSoftware: "a longer queue"}.of(e.software())
		fix = "That follows from the first cause, and " + longer + " would serve no more requests."
	}
	if e.turnedAway() {
		return fmt.Sprintf("%s was full, so requests that %s passed on were refused. %s", queue, cmp.Or(e.caller().Tier(), "the front server"), fix)
	}
	if drops := e.overflows(); drops > 0 {
		return fmt.Sprintf("%s overflowed %s, and a dropped attempt waits a second or more. %s", queue, human.Plural(drops, "time"), fix)
	}
	return ""
}

// overflows counts the attempts that a TCP listener dropped. Both the socket's drops and the kernel's
// overflow counters must have risen: drops have other reasons too, and the counters cover all sockets.
func (e *Evidence) overflows() int64 {
	// Fewer connections than a queue holds cannot fill it, unless timed-out ones stay in it.
	backlog := e.After.Listener.SocketBacklog()
	if backlog.N >= e.connections() && e.Sample.Timeouts == 0 && summarize(e.Server.Snapshots, queued).max < backlog.N {
		return 0
	}
	before, after := e.Before.Counters, e.After.Counters
	overflows := after.ListenOverflows.Since(before.ListenOverflows) + after.SYNQueueDrops.Since(before.SYNQueueDrops)
	drops := min(overflows, e.After.Listener.Drops.Since(e.Before.Listener.Drops))
	// If the socket's drops are unknown, a queue and a retransmitted SYN confirm the counters.
	if !e.After.Listener.Drops.Known && !e.Unix && e.queue().max > 0 && e.Sample.Connect.Max >= time.Second {
		drops = overflows
	}
	return drops
}
