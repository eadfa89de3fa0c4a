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
	// Unread says, in sentences, what could not be read and how to get it.
	Unread []string
}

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

// LogMatches says which known messages the error log gained during a watch. It keeps no text.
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
}

// Status is what the server's status page showed.
type Status struct {
	// Slots is Apache's MaxRequestWorkers. Async says that idle connections take none of them.
	Slots host.Value
	Async bool
	// Dropped counts the connections that nginx accepted and had no room for.
	Dropped host.Value
	// Polls counts the requests under load. Full found every slot busy, and TimedOut got no reply.
	Polls    int
	Full     int
	TimedOut int
}
