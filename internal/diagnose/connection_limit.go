package diagnose

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/internal/human"
	"benchmatrix/internal/load"
	"benchmatrix/internal/observe"
	"benchmatrix/matrix"
)

// software identifies the server by its process name. The Server header is only the
// fallback, as a proxy may pass on that of its backend.
func (e *Evidence) software() software {
	if e.backend != nil {
		return identifySoftware(e.Server.Tier())
	}
	return identifySoftware(cmp.Or(e.Server.Tier(), e.Sample.Software))
}

// connectionLimit finds what kept the server from taking more connections. These
// causes have the same symptoms, so only the first is named.
func (e *Evidence) connectionLimit() Finding {
	findings := []Finding{
		{Cause: matrix.CauseServerNofile, Note: e.serverFiles()},
		{Cause: matrix.CauseServerNproc, Note: e.serverTasks()},
		{Cause: matrix.CauseServerWorkers, Note: e.workerConnections()},
	}
	growing := Finding{Topic: topicPool, Note: e.growingPool()}
	switch {
	// Its workers wait for that tier, and more of them would only wait too.
	case e.limitedBehind:
	case e.software() == haproxy:
		findings = append(findings, e.haproxyLimit())
	case e.software() == phpFPM:
		findings = append(findings, e.growingPHPPool(growing), e.fullPHPPool())
	default:
		findings = append(findings, Finding{Cause: matrix.CauseServerWorkers, Note: e.fullScoreboard()}, growing, e.fullPool())
	}
	for _, finding := range findings {
		if finding.Note != "" {
			return finding
		}
	}
	return Finding{}
}

// rejectedLoad reports whether the load saw the symptoms of a full server:
// server errors, failed connections, timeouts or a lasting accept queue.
func (e *Evidence) rejectedLoad() bool {
	return e.hasServerErrors() || e.Sample.Timeouts+e.Sample.ConnErrors > 0 || e.queuePersisted()
}

func (e *Evidence) hasServerErrors() bool {
	for status := range e.Sample.Statuses {
		// Apache answers 403 for a file that it cannot open.
		if e.Sample.BadStatus > 0 && (status >= http.StatusInternalServerError || status == http.StatusForbidden) {
			return true
		}
	}
	return false
}

func (e *Evidence) serverFiles() string {
	// A file that is open for one request may fall between two samples.
	const slack = 2
	limit, peak := e.Server.Server.OpenFiles, e.Server.PeakWorkerFiles
	full := peak.Known && limit.Below(peak.N+slack+1)
	logged := e.Server.Log.OutOfFiles
	if !logged && !full || !e.rejectedLoad() && (!logged || !full) {
		return ""
	}
	// Apache and nginx log EMFILE, so without that message a count near the limit is harmless.
	if !logged && peak.Below(limit.N) && e.Server.Log.Read && (e.software() == apache || e.software() == nginx) {
		return ""
	}
	note := e.subject() + " ran out of open files"
	if full {
		note += fmt.Sprintf(": a worker held %s, and its limit is %s", human.Count(peak.N), human.Count(limit.N))
	} else if limit.Known {
		note += ": its limit is " + human.Count(limit.N)
	}
	if logged {
		note += ` (its log says "Too many open files")`
	}
	// A request may hold a file or an upstream connection besides its own.
	return note + ". " + serverFilesFix(e.software(), max(2*e.connections(), limit.N))
}

func (e *Evidence) serverFileTable() string {
	if !e.Server.Log.FileTableFull || !e.rejectedLoad() || e.hasFault(load.FaultFileTable) {
		return ""
	}
	return "the server's log says that its system's file table was full. " + fileTableFix(e.Demand, e.Before)
}

func (e *Evidence) serverTasks() string {
	server, logged := e.Server.Server, e.Server.Log.CannotFork
	// nginx and haproxy start no task for a connection, and a pool may be large enough as it is.
	pool := e.pool()
	wanted := e.software() != nginx && e.software() != haproxy && !e.limitedBehind && e.queuePersisted() && pool.max < e.connections() && e.neededMoreWorkers(pool)
	if !wanted && (!logged || !e.rejectedLoad()) {
		return ""
	}
	note := e.subject() + " could not start more workers"
	if pool.max > 0 {
		note = e.subject() + " could not grow past " + human.Plural(pool.max, "worker")
	}
	if queue := e.queue().median; queue > 0 {
		note += " while " + human.Plural(queue, "connection") + " waited"
	}
	full := func(tasks host.Quota) bool { return tasks.Used.Known && tasks.Max.Below(tasks.Used.N+1) }
	reached := func(who string, tasks host.Quota, own int64, fix string) string {
		if own > 0 {
			fix = fmt.Sprintf("Of those, %s were benchmatrix's own, which would not count under another %s. %s", human.Count(own), who, fix)
		}
		return fmt.Sprintf("%s: its %s had %s processes and threads, and the limit is %s. %s", note, who, human.Count(tasks.Used.N), human.Count(tasks.Max.N), fix)
	}
	switch {
	case full(server.UserTasks):
		return reached("user", server.UserTasks, server.OwnUserTasks, userTasksFix)
	case full(server.GroupTasks):
		return reached("control group", server.GroupTasks, server.OwnGroupTasks, groupTasksFix)
	case logged:
		return note + ": its log says that the kernel refused a process or a thread. Raise LimitNPROC= and TasksMax= in its systemd unit, or ulimit -u."
	}
	return ""
}

func (e *Evidence) workerConnections() string {
	harmed := e.rejectedLoad() || e.Sample.Retries > 0
	fix := fmt.Sprintf("Raise worker_connections to %d, and worker_rlimit_nofile with it.", suggestedLimit(2*e.connections()))
	if limit := e.Server.Log.WorkerConnections; limit > 0 && harmed {
		return fmt.Sprintf("nginx closed connections: its log says that %s worker_connections are not enough, with %s open. %s",
			human.Count(limit), human.Count(e.connections()), fix)
	}
	if dropped := e.Server.Status.Dropped.N; dropped > 0 && harmed {
		return fmt.Sprintf("nginx accepted %s that it had no room for, by its status page. %s", human.Plural(dropped, "connection"), fix)
	}
	// Without a log, the sign is that nginx closed connections while its descriptors
	// stayed level, below the number of connections.
	held := summarize(e.steady(), func(m observe.Snapshot) host.Value { return m.Usage.Descriptors })
	perWorker := summarize(e.steady(), func(m observe.Snapshot) host.Value { return m.Usage.MaxWorkerFiles })
	if e.software() != nginx || e.H3 || e.Server.Log.Read || e.Sample.OK == 0 || !e.hasFault(load.FaultClosed) ||
		held.max == 0 || held.max >= e.connections() || 10*perWorker.median < 9*perWorker.max ||
		e.Server.Snapshots[0].Usage.MaxWorkerFiles.N+8 > perWorker.median {
		return ""
	}
	return fmt.Sprintf("nginx closed %s, and a worker never held over %s descriptors, with %s open. %s",
		human.Plural(e.Sample.Faults(load.FaultClosed), "connection"), human.Count(perWorker.max), human.Plural(e.Connections, "connection"), fix)
}

const apacheWorkersFix = "Raise MaxRequestWorkers, and ServerLimit with it"

// fullScoreboard finds a full Apache from its status page, for when its processes cannot be read.
func (e *Evidence) fullScoreboard() string {
	status := e.Server.Status
	full := status.Full
	// A timeout counts as a full scoreboard only where kept-alive connections occupy the workers.
	if e.Keepalive && !status.Async && !e.Paced {
		full += status.TimedOut
	}
	if !status.Slots.Below(e.connections()) || full == 0 || 2*full < status.Polls {
		return ""
	}
	return fmt.Sprintf("Apache has %s for %s, and its status page showed none free, or did not answer, %s of %s. %s.",
		human.Plural(status.Slots.N, "worker"), human.Plural(e.Connections, "connection"), human.Count(full), human.Plural(status.Polls, "time"), apacheWorkersFix)
}

// Apache and php-fpm resize their pools once a second, so a pool that keeps its size for longer is at its limit.
const poolInterval = time.Second

// atLimit reports whether the pool could not have grown further.
func (e *Evidence) atLimit(p pool) bool {
	mayGrow := false
	if e.software() == phpFPM {
		limit := e.maxChildren()
		if limit.Known && limit.N == p.max {
			return true
		}
		mayGrow = limit.N > p.max
	} else if slots := e.Server.Status.Slots; slots.Known && !p.threaded {
		return p.max >= slots.N
	}
	if p.max > p.initial || mayGrow {
		return p.stableFor > poolInterval*3/2 || e.Server.Log.PoolFull
	}
	return p.stableFor > poolInterval || e.Server.Log.PoolFull || e.software() != apache && e.software() != phpFPM
}

// apacheSpareFix names the directive of each MPM, as Apache does not start with another's.
// Threads do not tell the MPM: a module may start some under prefork.
const apacheSpareFix = ", or raise StartServers, and MinSpareServers (prefork) or MinSpareThreads (worker, event)"

// growingPool notes a pool that grew during the measurement. That is no cause, as the
// same server may be fine once it is warm.
func (e *Evidence) growingPool() string {
	p := e.pool()
	// Runtimes start threads for reasons of their own.
	grew := p.max > p.initial+p.initial/10 && (!p.threaded || e.software() == apache)
	if !grew || summarize(e.underLoad(0, 1), queued).max == 0 || e.atLimit(p) && e.queuePersisted() {
		return ""
	}
	return fmt.Sprintf(`%s's pool grew from %s to %s during the measurement, so the figures are those of a cold server. Set warmup = "auto"%s.`,
		e.subject(), human.Count(p.initial), human.Plural(p.max, "worker"), advice{apache: apacheSpareFix, phpFPM: ", or pm = static"}.of(e.software()))
}

// fullPool explains a lasting accept queue by the size of the pool of workers.
func (e *Evidence) fullPool() Finding {
	if !e.queuePersisted() || e.software() == nginx || e.BuiltIn {
		return Finding{}
	}
	p, waited := e.pool(), e.waited()
	switch {
	case e.Sample.OK == 0:
		return Finding{Topic: topicQueue, Note: waited + ", and none got a good reply."}
	case p.max == 0:
		return Finding{Topic: topicQueue, Note: waited + ": " + e.subject() + " is short of workers, files or CPU, and its processes could not be read to tell which."}
	case p.max >= e.connections() && !p.threaded, !e.neededMoreWorkers(p):
		return Finding{}
	case !e.atLimit(p):
		return e.tooShortToTell(p)
	}
	note := waited + " while " + e.subject() + " took no more"
	if !p.threaded {
		note = fmt.Sprintf("%s while %s's pool stayed at %s", waited, e.subject(), human.Plural(p.max, "worker"))
	}
	if share, known := e.Server.CPU(); known {
		note += fmt.Sprintf(", with its CPU at %.0f%%", 100*share)
	}
	note += ". " + advice{apache: apacheWorkersFix, otherSoftware: "Raise its number of workers, threads or connections"}.of(e.software())
	if e.software() == apache && e.keepaliveHeldWorkers(p) {
		note += "; or turn KeepAlive off or use the event MPM, as each open connection holds a worker"
	}
	return Finding{Cause: matrix.CauseServerWorkers, Note: note + "."}
}

func (e *Evidence) tooShortToTell(p pool) Finding {
	return Finding{Topic: topicPool, Note: fmt.Sprintf(`%s by %s, in too short a time to tell whether the pool would grow. Set warmup = "auto", or measure for longer.`,
		e.waited(), human.Plural(p.max, "worker"))}
}

// neededMoreWorkers reports whether more workers would have shortened the queue.
func (e *Evidence) neededMoreWorkers(p pool) bool {
	return e.keepaliveHeldWorkers(p) || e.hadCPUToSpare(p) && !e.hadIdleWorkers(p)
}

// keepaliveHeldWorkers reports whether kept-alive connections occupied the workers, so
// that the others waited however much CPU there was.
func (e *Evidence) keepaliveHeldWorkers(p pool) bool {
	const minReuses = 5
	if !e.Keepalive || e.Sample.Sent() < minReuses*(e.Sample.Connections-e.connections()) {
		return false
	}
	if e.software() == apache && !p.threaded {
		return true
	}
	// Any other server may only be slow to accept, and then its queue moves.
	queue := e.queue()
	return e.Sample.Connections <= e.connections() && queue.p20 == queue.max
}

// hadIdleWorkers reports whether the server held too few requests at a time, queued ones included, to occupy its workers.
func (e *Evidence) hadIdleWorkers(p pool) bool {
	good, other := &e.Sample.Processing, &e.Sample.Other.Processing
	held := (good.Sum + other.Sum) / float64(e.Sample.Elapsed)
	return !p.threaded && good.Count+other.Count > 0 && 2*held < float64(p.max)
}

// hadCPUToSpare reports whether the workers were mostly asleep. A server that
// waits for a core has a queue too, and more workers would not shorten it.
func (e *Evidence) hadCPUToSpare(p pool) bool {
	cpu := e.Server.CPUUsage
	if !cpu.Known || cpu.Server+cpu.Client >= 0.75*e.Server.Server.Cores || cpu.BusiestThread >= 0.5 {
		return false
	}
	if !cpu.Waiting.Known {
		return cpu.Server < 0.5 && cpu.Machine < 0.75*e.Server.Server.Cores
	}
	awake := cpu.Server + cpu.Waiting.Value
	// On saturated cores, workers also sleep because the client waits for a core.
	// Their sleep then proves nothing, unless the load takes little CPU.
	if cores := e.Server.Server.Cores; cpu.Machine >= saturated*cores && (cpu.Server+cpu.Client >= 0.2*cores || awake >= 0.35*float64(p.max)) {
		return false
	}
	if p.threaded && e.software() != apache {
		return awake < 0.5
	}
	// Each connection in the queue would have woken an idle worker.
	return awake < 0.5*float64(p.max) && awake < 0.5*float64(e.queue().median)
}
