package matrix

import "slices"

// Status says what became of a cell.
type Status string

// The statuses.
const (
	StatusOK      Status = "ok"
	StatusFailed  Status = "failed"
	StatusSkipped Status = "skipped"
	StatusPending Status = "pending"
)

// Cause names what limited or broke a cell.
type Cause string

// The causes.
const (
	CauseClientNofile   Cause = "client_nofile"
	CauseClientPorts    Cause = "client_ports"
	CauseClientMemory   Cause = "client_memory"
	CauseClientCPU      Cause = "client_cpu"
	CauseClientPaused   Cause = "client_paused"
	CauseFileTable      Cause = "file_table"
	CauseSocketMemory   Cause = "socket_memory"
	CauseConntrack      Cause = "conntrack"
	CauseListenOverflow Cause = "listen_overflow"
	CauseServerNofile   Cause = "server_nofile"
	CauseServerNproc    Cause = "server_nproc"
	CauseServerWorkers  Cause = "server_workers"
	CauseServerCPU      Cause = "server_cpu"
	CauseServerDown     Cause = "server_down"
	CauseWorkerLost     Cause = "worker_lost"
	CauseErrorResponses Cause = "error_responses"
	CauseCheckFailed    Cause = "check_failed"
	CauseGoalMissed     Cause = "goal_missed"
)

// Measured is a number that may be missing. The zero value is "not measured",
// which is not the same as a measured 0.
type Measured[T int64 | float64] struct {
	Value T
	Known bool
}

// Known returns value as a measured number.
func Known[T int64 | float64](value T) Measured[T] {
	return Measured[T]{Value: value, Known: true}
}

// Outcome holds the outcome columns of a row. docs/results.md defines each.
type Outcome struct {
	Status  Status
	Repeats Measured[int64]

	Sent, OK, BadStatus, BadBody, Timeouts, ConnErrors Measured[int64]
	Connections, Retries, Bytes                        Measured[int64]

	InFlight, ElapsedS, RPS, MBPerS Measured[float64]

	MeanMS, SDMS, MinMS, P50MS, P90MS, P95MS, P99MS, P999MS, MaxMS Measured[float64]
	ConnectMS, WaitMS                                              Measured[float64]

	ClientCPUPct, ServerCPUPct, Capacity Measured[float64]

	// One value for each repeat that had one, in the order of the rounds.
	RPSRuns, P50MSRuns, P99MSRuns, CapacityRuns []float64

	// Causes are in the order of their importance.
	Causes []Cause
	Note   string

	// LowerBound says that the server may be better than the row shows: the client
	// was the limit, or a search ended before its goal failed.
	LowerBound bool
	// ConfirmRepeats is how many of the repeats, the last ones, were added to
	// confirm a difference that the earlier ones suggested.
	ConfirmRepeats Measured[int64]

	// ServerCPUUS is the server's CPU time for each good request, in microseconds.
	ServerCPUUS     Measured[float64]
	ServerCPUUSRuns []float64
	// DeferredPct is the share of the server's work that it did after its load had paused.
	DeferredPct Measured[float64]
	// Instance is set if the cell got rounds until it had a verdict, or was tuned.
	Instance Instance

	// Tier is the program that the first cause is about, such as "php-fpm", or "" if it is about none.
	Tier string
	// TierCPU has each program that served the requests, from the front to the back, if there were several.
	TierCPU []TierCPU

	// ReplaySpeed is set if a log was replayed, so that its schedule set the rate.
	ReplaySpeed Measured[float64]

	// TLS is what the first handshake agreed on, or zero.
	TLS Handshake
}

// TierCPU is one program's CPU use, as a percentage of the cores or the quota that it may use.
type TierCPU struct {
	Tier string
	Pct  float64
}

// Instance says what served a cell that was compared under repeats = "auto", or that it was tuned.
type Instance string

// The kinds of instance.
const (
	// InstanceFresh is a server that the run started anew for each round.
	InstanceFresh Instance = "fresh"
	// InstanceShared is one running server for all sides.
	InstanceShared Instance = "shared"
	// InstanceKept is a running server for this side alone, the same in all rounds.
	InstanceKept Instance = "kept"
	// InstanceRaced marks a combination that a tuning measured. Its repeats do not pair with another row's.
	InstanceRaced Instance = "raced"
)

// IsLowerBound reports whether the server may be better than the figures show.
func (o *Outcome) IsLowerBound() bool {
	return o.LowerBound || o.ClientWasLimit()
}

// ClientWasLimit reports whether the client held the load back, for lack of CPU or by a pause.
func (o *Outcome) ClientWasLimit() bool {
	return slices.Contains(o.Causes, CauseClientCPU) || slices.Contains(o.Causes, CauseClientPaused)
}

// Row is one line of results.csv.
type Row struct {
	Identity
	Outcome
	// Detail is nil unless the cell was measured and its journal is at hand.
	Detail *Detail
}
