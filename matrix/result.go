package matrix

import (
	"time"

	"benchmatrix/internal/human"
)

// Result is a table of cells with what is known of the run behind it.
type Result struct {
	// Path is the run folder or the file that holds the result.
	Path string
	// Run is nil for a results.csv that was read on its own.
	Run *RunInfo
	// Axes names the axis columns, in the order of their declaration, and may have StreamsAxis.
	Axes []string
	Rows []Row
}

// Count returns the number of rows that have the status.
func (r *Result) Count(status Status) int {
	n := 0
	for i := range r.Rows {
		if r.Rows[i].Status == status {
			n++
		}
	}
	return n
}

// RunInfo is the setting in which a result was measured, as kept in run.json.
type RunInfo struct {
	FormatVersion int       `json:"format_version"`
	ToolVersion   string    `json:"tool_version"`
	Label         string    `json:"label,omitempty"`
	Started       time.Time `json:"started"`
	// Finished is zero for a run that is under way or did not reach its end.
	Finished time.Time `json:"finished,omitzero"`
	// Only holds the filters of a run that measured a part of its file.
	Only []string `json:"only,omitempty"`

	File       string `json:"file,omitempty"`
	FileSHA256 string `json:"file_sha256,omitempty"`
	// GitCommit ends in ModifiedSuffix if the tree differed from the commit.
	GitCommit string `json:"git_commit,omitempty"`
	// Against is set for a run with an old and a new side.
	Against *Against `json:"against,omitempty"`
	// Variables are in printable form, with secrets left out.
	Variables map[string]string `json:"variables,omitempty"`

	Machine        Machine           `json:"machine,omitzero"`
	Limits         map[string]string `json:"limits,omitempty"`
	KernelSettings map[string]string `json:"kernel_settings,omitempty"`
	Servers        []ServerInfo      `json:"servers,omitempty"`
	// ServerFiles has the hashes of each file that a server block rendered, and
	// ServerLimits each limit that a server was seen to have. An axis may make several.
	ServerFiles  map[string][]string `json:"server_files,omitempty"`
	ServerLimits map[string][]string `json:"server_limits,omitempty"`
	// Workers is empty unless the load came from other machines than Machine.
	Workers []WorkerInfo `json:"workers,omitempty"`

	// OtherCPUPct is the mean share of Machine's CPU that went to neither the client nor the server, or nil if unknown.
	OtherCPUPct *float64 `json:"other_cpu_pct,omitempty"`

	// TimeNeeded is about how much longer the comparisons would take that were open when the budget ran out.
	TimeNeeded time.Duration `json:"time_needed_ns,omitempty"`

	// Goals has the goal of each matrix with a search, as Cell.GoalText gives it.
	Goals map[string]string `json:"goals,omitempty"`
	// Tunings has one for each matrix with a tune block.
	Tunings []Tuning `json:"tunings,omitempty"`

	// Warnings hold for the run as a whole. Each is a full sentence.
	Warnings []string `json:"warnings,omitempty"`
}

// ModifiedSuffix marks a RunInfo.GitCommit, as git describe does.
const ModifiedSuffix = "-dirty"

// Whole reports whether the run finished and measured all of its file.
func (r *RunInfo) Whole() bool {
	return !r.Finished.IsZero() && len(r.Only) == 0
}

// Machine describes the computer that sent the load.
type Machine struct {
	Hostname    string `json:"hostname"`
	OS          string `json:"os"`
	Arch        string `json:"arch"`
	Kernel      string `json:"kernel,omitempty"`
	CPU         string `json:"cpu,omitempty"`
	Cores       int    `json:"cores"`
	MemoryBytes int64  `json:"memory_bytes,omitempty"`
}

// ServerInfo identifies a server that was measured.
type ServerInfo struct {
	// Origin is the scheme, host and port of its URLs. It is "built-in" for the
	// built-in server, whose port changes with each run.
	Origin  string `json:"origin"`
	BuiltIn bool   `json:"built_in,omitempty"`
	// Block names its server block, if its port changes with each start.
	Block string `json:"block,omitempty"`
	// Address is what was dialled.
	Address string `json:"address,omitempty"`
	// Software is the Server header of its replies.
	Software string `json:"software,omitempty"`
}

// WorkerInfo describes a machine that sends load for a run on another.
type WorkerInfo struct {
	Name  string `json:"name"`
	Cores int    `json:"cores"`
	// Allow lists the address blocks that it may send to.
	Allow string `json:"allow"`
	// BusyWith names the run that holds it. Only a Forecast has that.
	BusyWith string `json:"-"`
}

// String describes the worker in one line.
func (w WorkerInfo) String() string {
	text := w.Name + ": " + human.Plural(w.Cores, "core") + ", allows " + w.Allow
	if w.BusyWith != "" {
		text += "; busy with " + w.BusyWith
	}
	return text
}

// Forecast is what a plan would do on this machine.
type Forecast struct {
	// Result has one row for each cell: pending, or skipped with cause and note.
	Result
	// Requests is the total of the cells that would run, with their repeats.
	Requests int64
	// Uncounted is the number of cells that send further requests, whose number
	// depends on the server: durations, warm-ups and searches.
	Uncounted int
	// Dropped is the number of cells left out for more users than requests, and
	// Collapsed that of the combinations which cannot have their streams, and got one.
	Dropped, Collapsed int
	// Estimate is a rough time for the whole run, of which Pauses is cooldowns.
	Estimate, Pauses time.Duration
	// Assumption is the speed that Estimate rests on, such as "at the speeds of the last run".
	// It is empty if the time does not depend on the server.
	Assumption string
	// Budget is the most time for the cells that get rounds until they have a verdict.
	// Estimate includes all of it, and Requests only their first round.
	Budget time.Duration
	// Tuned lists the matrices with a tune block. Their rows are those of today's settings.
	Tuned []TuningForecast
	// Against is that of the plan.
	Against *Against
	// BuiltIn says that the built-in server is what would be measured.
	BuiltIn bool
	// Workers would send the load, if not this machine.
	Workers []WorkerInfo
	// Warnings name limits that the run may reach. Each is a full sentence.
	Warnings []string
}
