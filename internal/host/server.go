package host

import (
	"strconv"
	"time"
)

// Server is one reading of a running server. The zero value knows nothing.
type Server struct {
	// Listener is nil if the kernel did not tell.
	Listener  *Listener `json:"listener,omitempty"`
	Somaxconn Value     `json:"somaxconn,omitzero"`
	// Software is the name of the main process, or empty if that was not found.
	Software string `json:"software,omitempty"`
	Usage    Usage  `json:"usage,omitzero"`
	// OpenFiles is the soft limit of one worker.
	OpenFiles Value `json:"open_files,omitzero"`
	// UserTasks is the limit on the processes and threads of the server's user, unless the server
	// is exempt. Its use is counted only if the machine has that many. GroupTasks is its control group's.
	UserTasks  Quota `json:"user_tasks,omitzero"`
	GroupTasks Quota `json:"group_tasks,omitzero"`
	// CPUs lists the cores that it may run on, as in "0-3,8". Cores is their
	// number, or its control group's quota if that is less, as Throttled says.
	CPUs      string  `json:"cpus,omitempty"`
	Cores     float64 `json:"cores,omitempty"`
	Throttled bool    `json:"throttled,omitempty"`
	// Unread says, in sentences, what could not be read and how to get it.
	Unread []string `json:"unread,omitempty"`
}

// Describe returns the settings for a run's record, without whatever changes by itself.
func (s Server) Describe() map[string]string {
	settings := map[string]string{}
	for name, value := range map[string]Value{
		"backlog": s.Listener.EachBacklog(), "open_files": s.OpenFiles,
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
	Workers Value `json:"workers,omitzero"`
	Threads Value `json:"threads,omitzero"`
	// Memory sums the resident bytes of all processes, so shared pages count once for each.
	Memory      Value `json:"memory,omitzero"`
	Descriptors Value `json:"descriptors,omitzero"`
	// Fullest is the most descriptors that one worker holds.
	Fullest Value `json:"fullest,omitzero"`
}

// Moment is one sample of a watch.
type Moment struct {
	At     time.Duration `json:"at_ns"`
	Queued Value         `json:"queued,omitzero"`
	Usage  Usage         `json:"usage,omitzero"`
}

// Observation is what was seen of a server during one measurement.
type Observation struct {
	// Server is as at the end, but with the most tasks that were seen.
	Server Server `json:"server"`
	// Before and After are of the server's machine, with its listener.
	Before Limits `json:"before"`
	After  Limits `json:"after"`

	Elapsed time.Duration `json:"elapsed_ns"`
	// Moments are spread over the watch. The first is from before the load and the last from after it.
	Moments []Moment `json:"moments,omitempty"`
	// MostFiles is the most descriptors that one worker was seen to hold.
	MostFiles Value    `json:"most_files,omitzero"`
	Work      Work     `json:"work,omitzero"`
	Log       LogSigns `json:"log,omitzero"`
	Status    Status   `json:"status,omitzero"`
	// Unread says, in sentences, what could not be read and how to get it.
	Unread []string `json:"unread,omitempty"`
}

// CPU returns the share, from 0 to 1, that the server took of the cores that it may use.
func (o Observation) CPU() (share float64, known bool) {
	if !o.Work.Known || o.Server.Cores == 0 {
		return 0, false
	}
	return min(1, o.Work.Server/o.Server.Cores), true
}

// Work is CPU time over a watch, in cores: 1 is one core all the time.
type Work struct {
	// Known is false if the processes were not found, or the watch was too short for the kernel's clock.
	Known bool `json:"known,omitempty"`
	// Server includes children that have exited. Busiest is its busiest thread.
	Server  float64 `json:"server,omitempty"`
	Busiest float64 `json:"busiest,omitempty"`
	// Waiting is the mean number of its threads that were ready to run and had no core.
	Waiting      float64 `json:"waiting,omitempty"`
	WaitingKnown bool    `json:"waiting_known,omitempty"`
	// Client is this process, if it may run on none but the server's cores.
	Client float64 `json:"client,omitempty"`
	// Machine is all that ran on the server's cores.
	Machine float64 `json:"machine,omitempty"`
}

// LogSigns says what the error log gained during a watch. It keeps none of its text.
type LogSigns struct {
	Read bool `json:"read,omitempty"`
	// OutOfFiles is EMFILE, FileTableFull is ENFILE, and CannotFork is EAGAIN for a process or a thread.
	OutOfFiles    bool `json:"out_of_files,omitempty"`
	FileTableFull bool `json:"file_table_full,omitempty"`
	CannotFork    bool `json:"cannot_fork,omitempty"`
	// PoolFull is Apache's "reached MaxRequestWorkers", which healthy servers log too.
	PoolFull bool `json:"pool_full,omitempty"`
	// WorkerConnections is the number that nginx called not enough.
	WorkerConnections int64 `json:"worker_connections,omitempty"`
}

// Status is what the server's status page told.
type Status struct {
	// Slots is Apache's MaxRequestWorkers. Async says that idle connections take none of them.
	Slots Value `json:"slots,omitzero"`
	Async bool  `json:"async,omitempty"`
	// Dropped counts the connections that nginx accepted and had no room for.
	Dropped Value `json:"dropped,omitzero"`
	// Of the Polls under load, Full found every slot busy, and Unanswered timed out.
	Polls      int `json:"polls,omitempty"`
	Full       int `json:"full,omitempty"`
	Unanswered int `json:"unanswered,omitempty"`
}

// EachBacklog returns the backlog of one of the sockets. The listener may be nil.
func (l *Listener) EachBacklog() Value {
	if l == nil || len(l.Inodes) == 0 || l.Backlog == 0 {
		return Value{}
	}
	return Known(l.Backlog / int64(len(l.Inodes)))
}
