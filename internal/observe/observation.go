package observe

import (
	"strconv"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/matrix"
)

// Server is one reading of a running server. In the zero value everything is unknown.
type Server struct {
	// Listener is nil if the kernel did not tell.
	Listener  *host.Listener
	Somaxconn host.Value
	// Software is the name of the main process, or empty if that was not found.
	Software string
	// PID is the main process on the server's machine, or 0 if that was not found.
	PID   int
	Usage Usage
	// OpenFiles is the soft limit of one worker.
	OpenFiles host.Value
	// UserTasks is the limit on the processes and threads of the server's user, unless the server is
	// exempt. Its use is counted only if the machine has that many. GroupTasks is its control group's limit.
	UserTasks  host.Quota
	GroupTasks host.Quota
	// OwnUserTasks and OwnGroupTasks are how many of those are threads of this process and its supervisors.
	OwnUserTasks, OwnGroupTasks int64
	// CPUs lists the cores that it may run on, as in "0-3,8". Cores is their number, or
	// its control group's quota if that is less, in which case HasCPUQuota is set.
	CPUs        string
	Cores       float64
	HasCPUQuota bool
	// Unread says, in sentences, what could not be read and how to get it.
	Unread []string
}

// Describe returns the server's limits for a run's record, without what changes by itself.
func (s Server) Describe() map[string]string {
	settings := map[string]string{}
	for name, value := range map[string]host.Value{
		"backlog": s.Listener.SocketBacklog(), "open_files": s.OpenFiles,
		"processes": s.UserTasks.Max, "cgroup_tasks": s.GroupTasks.Max,
	} {
		if value.Known {
			settings[name] = value.String()
		}
	}
	if s.Cores > 0 {
		settings["cores"] = strconv.FormatFloat(s.Cores, 'g', 4, 64)
	}
	return settings
}

// Usage is what a server's processes hold at one moment.
type Usage struct {
	// Workers counts the main process's children of the same name, or else
	// the main process itself. Threads counts the threads of those.
	Workers host.Value
	Threads host.Value
	// Memory sums the resident bytes of all processes, so shared pages count once for each.
	Memory      host.Value
	Descriptors host.Value
	// MaxWorkerFiles is the number of descriptors of the worker that holds the most.
	MaxWorkerFiles host.Value
}

// plus adds another tier's usage. What is unknown of this one stays so.
func (u Usage) plus(other Usage) Usage {
	add := func(a, b host.Value) host.Value {
		if a.Known {
			a.N += b.N
		}
		return a
	}
	return Usage{add(u.Workers, other.Workers), add(u.Threads, other.Threads), add(u.Memory, other.Memory),
		add(u.Descriptors, other.Descriptors), maxValue(u.MaxWorkerFiles, other.MaxWorkerFiles)}
}

// Snapshot is one sample of a watch. Queued is the length of the accept queue.
type Snapshot struct {
	At     time.Duration
	Queued host.Value
	Usage  Usage
}

// Observation is what was seen of a server during one measurement.
type Observation struct {
	// Server is the last reading, but with the highest numbers of tasks that were seen.
	Server Server
	// Before and After are the limits and counters of the server's machine.
	Before host.Limits
	After  host.Limits
	// PausedCounters is what this machine's counters gained during the pauses, under other load.
	PausedCounters host.Counters

	// Elapsed leaves out the pauses, as do the snapshots' times and CPUUsage.
	Elapsed time.Duration
	// CPUTime is the server's CPU time outside the pauses and RestCPUTime within them, in seconds.
	// Through ssh, CPUTime covers both, and is unknown if the pauses were another watch's turns on this server.
	CPUTime, RestCPUTime matrix.Measured[float64]
	// Snapshots are spread over the watch. The first is from before the load and the last from after it.
	Snapshots []Snapshot
	// PeakWorkerFiles is the highest MaxWorkerFiles of the watch.
	PeakWorkerFiles host.Value
	CPUUsage        CPUUsage
	Log             LogMatches
	Status          Status
	Config          Config
	// QuotaGroup is the control group that has the server's CPU quota.
	QuotaGroup string
	// Upstreams has each endpoint that the server connected to.
	Upstreams []Upstream

	// Only the front server has these. Backends are the tiers behind it, the nearest first. The
	// figures above are its own, and Whole adds theirs.
	Backends []Backend
	// Unread says, in sentences, what could not be read and how to get it.
	Unread []string
}

// Backend is a tier behind the front server. Its queue is that of its busiest listener.
type Backend struct {
	Observation
	// Depth is 1 for a tier that the front server connects to. Caller is the tier that
	// connects to it: 0 for the front server, and n for the nth backend.
	Depth, Caller int
	// Calls is the mean number of active connections that the other tiers had to it.
	Calls float64
	// Named says that the matrix file has it.
	Named bool
	// Host is where it was read through ssh, and Elsewhere says that this is not the front server's machine.
	Host      string
	Elsewhere bool
	// SocketPath is empty unless it listens on a Unix socket.
	SocketPath string
}

// MinCalls is more than a health check keeps open.
const MinCalls = 1.5

// Upstream is an endpoint that a server connected to.
type Upstream struct {
	// Pending is the median number of connections there that waited for a reply.
	Pending host.Value
	// Maxconn is zero unless haproxy's configuration limits them.
	Maxconn Maxconn
}

// Config is what the server's configuration files say of the listener that was watched. They may have changed since it started.
type Config struct {
	// Pool and MaxChildren are php-fpm's, and Frontend is haproxy's.
	Pool        string
	MaxChildren host.Value
	Frontend    Maxconn
}

// Maxconn is one of haproxy's limits on connections. Its Limit is 0 if there is none.
type Maxconn struct {
	Scope Scope
	// Name is that of the frontend, or "backend/server".
	Name  string
	Limit int64
	// Waiting is the number of requests in haproxy's queue for a server, by its stats.
	Waiting int64
}

// Scope is where a maxconn is set.
type Scope int

// The scopes.
const (
	ScopeGlobal Scope = iota
	ScopeFrontend
	ScopeBind
	ScopeServer
)

// CPU returns the share, from 0 to 1, that the server took of the cores that it may use.
func (o Observation) CPU() (share float64, known bool) {
	if !o.CPUUsage.Known || o.Server.Cores == 0 {
		return 0, false
	}
	return min(1, o.CPUUsage.Server/o.Server.Cores), true
}

// CPUUsage is the CPU time over a watch, in cores: 1 is one core all the time.
type CPUUsage struct {
	// Known is false if the processes were not found, or the watch was too short for the kernel's clock.
	Known bool
	// Server includes children that have exited.
	Server        float64
	BusiestThread float64
	// Waiting is the mean number of its threads that were ready to run and had no core.
	Waiting matrix.Measured[float64]
	// Client is this process's usage, if it may run only on the server's cores.
	Client float64
	// Machine is all that ran on the server's cores.
	Machine float64
}

// LogMatches says which known messages the error log gained during a watch. It keeps no line.
type LogMatches struct {
	Read bool
	// OutOfFiles is EMFILE, FileTableFull is ENFILE, and CannotFork is EAGAIN for a process or a thread.
	OutOfFiles    bool
	FileTableFull bool
	CannotFork    bool
	// PoolFull is Apache's "reached MaxRequestWorkers", which healthy servers log too.
	PoolFull bool
	// WorkerConnections is the number that nginx called not enough.
	WorkerConnections int64
	// FullSocket is the path of a backend's Unix socket that had no room for a connection from nginx.
	FullSocket string
	// MaxChildren is the limit that php-fpm said it had reached in Pool, which healthy servers say too.
	MaxChildren int64
	Pool        string
}

// Status is what the server's status page showed.
type Status struct {
	// Program is the one whose page it is.
	Program string
	// Maxconn is the last of haproxy's limits that a poll found reached.
	Maxconn Maxconn
	// Slots is Apache's MaxRequestWorkers or php-fpm's pm.max_children. Async says that idle connections take none of them.
	Slots host.Value
	Async bool
	// Dropped counts the connections that nginx accepted and had no room for.
	Dropped host.Value
	// Polls counts the requests under load. Full found every slot busy, and TimedOut got no reply.
	Polls    int
	Full     int
	TimedOut int
}
