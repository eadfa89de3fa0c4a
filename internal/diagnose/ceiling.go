package diagnose

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/internal/human"
	"benchmatrix/internal/load"
	"benchmatrix/matrix"
)

// software goes by the process, and by the Server header only without one: a proxy may pass that on.
func (e *Evidence) software() software {
	return recognise(cmp.Or(e.Server.Server.Software, e.Sample.Software))
}

// ceiling finds what kept the server from taking more connections. Each of
// these looks like the next from outside, so only the first is named.
func (e *Evidence) ceiling() Finding {
	for _, finding := range []Finding{
		{matrix.CauseServerNofile, e.serverFiles()},
		{matrix.CauseServerNproc, e.serverTasks()},
		{matrix.CauseServerWorkers, e.workerConnections()},
		{matrix.CauseServerWorkers, e.fullScoreboard()},
		{Note: e.growingPool()},
		e.fullPool(),
	} {
		if finding.Note != "" {
			return finding
		}
	}
	return Finding{}
}

// turnedAway reports whether the load met what a server does when it has no room.
func (e *Evidence) turnedAway() bool {
	for status := range e.Sample.Statuses {
		// Apache answers 403 for a file that it cannot open.
		if e.Sample.BadStatus > 0 && (status >= http.StatusInternalServerError || status == http.StatusForbidden) {
			return true
		}
	}
	return e.Sample.Timeouts+e.Sample.ConnErrors > 0 || e.queueStood()
}

func (e *Evidence) serverFiles() string {
	// A file that is open for one request may fall between two samples.
	const slack = 2
	limit, most := e.Server.Server.OpenFiles, e.Server.MostFiles
	full := most.Known && limit.Below(most.N+slack+1)
	logged := e.Server.Log.OutOfFiles
	if !logged && !full || !e.turnedAway() && (!logged || !full) {
		return ""
	}
	// A log that says nothing clears a server that only came close.
	if !logged && most.Below(limit.N) && e.Server.Log.Read && e.software() != otherSoftware {
		return ""
	}
	note := "the server ran out of open files"
	if full {
		note += fmt.Sprintf(": a worker held %s, and its limit is %s", human.Count(most.N), human.Count(limit.N))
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
	if !e.Server.Log.FileTableFull || !e.turnedAway() || e.met(load.FaultFileTable) {
		return ""
	}
	return "the server's log says that its system's file table was full. " + fileTableFix(e.Demand, e.Before)
}

func (e *Evidence) serverTasks() string {
	server, logged := e.Server.Server, e.Server.Log.CannotFork
	// nginx starts no task for a connection, and a pool may be large enough as it is.
	pool := e.pool()
	wanted := e.software() != nginx && e.queueStood() && pool.most < e.connections() && e.wantedWorkers(pool)
	if !wanted && (!logged || !e.turnedAway()) {
		return ""
	}
	note := "the server could not start more workers"
	if pool.most > 0 {
		note = "the server could not grow past " + human.Plural(pool.most, "worker")
	}
	if queue := e.queue().usual; queue > 0 {
		note += " while " + human.Plural(queue, "connection") + " waited"
	}
	full := func(tasks host.Quota) bool { return tasks.Used.Known && tasks.Max.Below(tasks.Used.N+1) }
	reached := func(who string, tasks host.Quota, fix string) string {
		return fmt.Sprintf("%s: its %s had %s processes and threads, and the limit is %s. %s", note, who, human.Count(tasks.Used.N), human.Count(tasks.Max.N), fix)
	}
	switch {
	case full(server.UserTasks):
		return reached("user", server.UserTasks, userTasksFix)
	case full(server.GroupTasks):
		return reached("control group", server.GroupTasks, groupTasksFix)
	case logged:
		return note + ": its log says that the kernel refused a process or a thread. Raise LimitNPROC= and TasksMax= in its systemd unit, or ulimit -u."
	}
	return ""
}

func (e *Evidence) workerConnections() string {
	harmed := e.turnedAway() || e.Sample.Retries > 0
	fix := fmt.Sprintf("Raise worker_connections to %d, and worker_rlimit_nofile with it.", roomy(2*e.connections()))
	if limit := e.Server.Log.WorkerConnections; limit > 0 && harmed {
		return fmt.Sprintf("nginx closed connections: its log says that %s worker_connections are not enough, with %s open. %s",
			human.Count(limit), human.Count(e.connections()), fix)
	}
	if dropped := e.Server.Status.Dropped.N; dropped > 0 && harmed {
		return fmt.Sprintf("nginx accepted %s that it had no room for, by its status page. %s", human.Plural(dropped, "connection"), fix)
	}
	// With no log to ask: it closed connections while its workers stayed level, well short of the load and of their files.
	held := spreadOf(e.steady(), func(m host.Moment) host.Value { return m.Usage.Descriptors })
	fullest := spreadOf(e.steady(), func(m host.Moment) host.Value { return m.Usage.Fullest })
	if e.software() != nginx || e.Server.Log.Read || e.Sample.OK == 0 || !e.met(load.FaultClosed) ||
		held.most == 0 || held.most >= e.connections() || 10*fullest.usual < 9*fullest.most ||
		e.Server.Moments[0].Usage.Fullest.N+8 > fullest.usual {
		return ""
	}
	return fmt.Sprintf("nginx closed %s, and a worker never held over %s descriptors, with %s open. %s",
		human.Plural(e.Sample.Faults(load.FaultClosed), "connection"), human.Count(fullest.most), human.Plural(e.Connections, "connection"), fix)
}

const apacheWorkersFix = "Raise MaxRequestWorkers, and ServerLimit with it"

// fullScoreboard is for an Apache of which only the status page can be seen.
func (e *Evidence) fullScoreboard() string {
	status := e.Server.Status
	full := status.Full
	// A page that does not answer proves nothing, unless kept-alive connections must have taken every worker.
	if e.Keepalive && !status.Async && !e.Paced {
		full += status.Unanswered
	}
	if !status.Slots.Below(e.connections()) || full == 0 || 2*full < status.Polls {
		return ""
	}
	return fmt.Sprintf("Apache has %s for %s, and its status page showed none free, or did not answer, %s of %s. %s.",
		human.Plural(status.Slots.N, "worker"), human.Plural(e.Connections, "connection"), human.Count(full), human.Plural(status.Polls, "time"), apacheWorkersFix)
}

// Apache looks at its pool once a second, so a pool that stays as it is for longer is at its limit.
const poolCheck = time.Second

// atLimit reports whether the pool could not have grown further.
func (e *Evidence) atLimit(p pool) bool {
	if slots := e.Server.Status.Slots; slots.Known && !p.threaded {
		return p.most >= slots.N
	}
	if p.most > p.first {
		return p.still > poolCheck*3/2 || e.Server.Log.PoolFull
	}
	return p.still > poolCheck || e.Server.Log.PoolFull || e.software() != apache
}

// growingPool is a note alone, as the same server may be well once it is warm.
func (e *Evidence) growingPool() string {
	p := e.pool()
	// Runtimes start threads for reasons of their own.
	grew := p.most > p.first+p.first/10 && (!p.threaded || e.software() == apache)
	if !grew || spreadOf(e.underLoad(0, 1), queued).most == 0 || e.atLimit(p) && e.queueStood() {
		return ""
	}
	return fmt.Sprintf(`the server's pool grew from %s to %s during the measurement, so the figures are those of a cold server. Set warmup = "auto"%s.`,
		human.Count(p.first), human.Plural(p.most, "worker"), e.software().says(", or raise StartServers and MinSpareServers", "", ""))
}

func (e *Evidence) fullPool() Finding {
	if !e.queueStood() || e.software() == nginx || e.BuiltIn {
		return Finding{}
	}
	p := e.pool()
	waited := fmt.Sprintf("%s of %s waited to be accepted", human.Count(min(e.queue().usual, e.connections())), human.Plural(e.Connections, "connection"))
	switch {
	case e.Sample.OK == 0:
		return Finding{Note: waited + ", and none got a good reply."}
	case p.most == 0:
		return Finding{Note: waited + ": the server is short of workers, files or CPU, and its processes could not be read to tell which."}
	case p.most >= e.connections() && !p.threaded, !e.wantedWorkers(p):
		return Finding{}
	case !e.atLimit(p):
		return Finding{Note: fmt.Sprintf(`%s by %s, in too short a time to tell whether the pool would grow. Set warmup = "auto", or measure for longer.`,
			waited, human.Plural(p.most, "worker"))}
	}
	note := waited + " while the server took no more"
	if !p.threaded {
		note = fmt.Sprintf("%s while the server's pool stayed at %s", waited, human.Plural(p.most, "worker"))
	}
	if share, known := e.Server.CPU(); known {
		note += fmt.Sprintf(", with its CPU at %.0f%%", 100*share)
	}
	note += ". " + e.software().says(apacheWorkersFix, "", "Raise its number of workers, threads or connections")
	if e.software() == apache && e.pinned(p) {
		note += "; or turn KeepAlive off or use the event MPM, as each open connection holds a worker"
	}
	return Finding{matrix.CauseServerWorkers, note + "."}
}

// wantedWorkers reports whether more workers would have shortened the queue.
func (e *Evidence) wantedWorkers(p pool) bool {
	return e.pinned(p) || e.hadCPUToSpare(p) && !e.hadIdleWorkers(p)
}

// pinned reports whether kept-alive connections held the workers, so that others waited however much CPU there was.
func (e *Evidence) pinned(p pool) bool {
	const reuses = 5
	if !e.Keepalive || e.Sample.Sent() < reuses*(e.Sample.Connections-e.connections()) {
		return false
	}
	if e.software() == apache && !p.threaded {
		return true
	}
	// Any other server may only be slow to accept, and then its queue moves.
	queue := e.queue()
	return e.Sample.Connections <= e.connections() && queue.low == queue.most
}

// hadIdleWorkers reports whether the server held too few requests at a time, queued ones included, to occupy its workers.
func (e *Evidence) hadIdleWorkers(p pool) bool {
	held := e.Sample.Processing.Sum / float64(e.Sample.Elapsed)
	return !p.threaded && e.Sample.Processing.Count > 0 && 2*held < float64(p.most)
}

// hadCPUToSpare reports whether the workers were mostly asleep. A server that
// waits for a core has a queue too, and more workers would not shorten it.
func (e *Evidence) hadCPUToSpare(p pool) bool {
	work := e.Server.Work
	if !work.Known || work.Server+work.Client >= 0.75*e.Server.Server.Cores || work.Busiest >= 0.5 {
		return false
	}
	if !work.WaitingKnown {
		return work.Server < 0.5 && work.Machine < 0.75*e.Server.Server.Cores
	}
	awake := work.Server + work.Waiting
	// On full cores, workers also sleep while the client waits for one. Only a load that takes little CPU is clear of that.
	if cores := e.Server.Server.Cores; work.Machine >= saturated*cores && (work.Server+work.Client >= 0.2*cores || awake >= 0.35*float64(p.most)) {
		return false
	}
	if p.threaded && e.software() != apache {
		return awake < 0.5
	}
	// Each connection in the queue would have woken an idle worker.
	return awake < 0.5*float64(p.most) && awake < 0.5*float64(e.queue().usual)
}
