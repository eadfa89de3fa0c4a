package output

import (
	"slices"

	"benchmatrix/matrix"
)

// fixedColumns are the columns of results.csv but the axes.
var fixedColumns = matrix.Columns(nil)

// loadColumns are the identity columns but the axes, with streams, which not every result has.
var loadColumns = matrix.IdentityColumns([]string{matrix.StreamsAxis})

var colStreams = loadColumns[len(loadColumns)-1]

// Views refer to columns by these variables, so that the compiler checks each use.
var (
	colMatrix      = fixedColumn("matrix")
	colTarget      = fixedColumn("target")
	colRequests    = fixedColumn("requests")
	colDuration    = fixedColumn("duration_s")
	colConcurrency = fixedColumn("concurrency")
	colKeepalive   = fixedColumn("keepalive")
	colProtocol    = fixedColumn("protocol")
	colRate        = fixedColumn("rate")
	colThink       = fixedColumn("think_s")
	colStatus      = fixedColumn("status")
	colSent        = fixedColumn("sent")
	colOK          = fixedColumn("ok")
	colBadStatus   = fixedColumn("bad_status")
	colBadBody     = fixedColumn("bad_body")
	colTimeouts    = fixedColumn("timeouts")
	colConnErrors  = fixedColumn("conn_errors")
	colConnections = fixedColumn("connections")
	colRetries     = fixedColumn("retries")
	colInFlight    = fixedColumn("in_flight")
	colBytes       = fixedColumn("bytes")
	colElapsed     = fixedColumn("elapsed_s")
	colRPS         = fixedColumn("rps")
	colMBPerS      = fixedColumn("mb_per_s")
	colMean        = fixedColumn("mean_ms")
	colSD          = fixedColumn("sd_ms")
	colMin         = fixedColumn("min_ms")
	colP50         = fixedColumn("p50_ms")
	colP90         = fixedColumn("p90_ms")
	colP95         = fixedColumn("p95_ms")
	colP99         = fixedColumn("p99_ms")
	colP999        = fixedColumn("p999_ms")
	colMax         = fixedColumn("max_ms")
	colConnect     = fixedColumn("connect_ms")
	colWait        = fixedColumn("wait_ms")
	colClientCPU   = fixedColumn("client_cpu_pct")
	colServerCPU   = fixedColumn("server_cpu_pct")
	colServerCPUUS = fixedColumn("server_cpu_us")
	colDeferred    = fixedColumn("deferred_pct")
	colCapacity    = fixedColumn("capacity")
	colCause       = fixedColumn("cause")
	colNote        = fixedColumn("note")

	colRepeats        = fixedColumn("repeats")
	colLowerBound     = fixedColumn("lower_bound")
	colConfirmRepeats = fixedColumn("confirm_repeats")
	colInstance       = fixedColumn("instance")
	colReplaySpeed    = fixedColumn("replay_speed")

	errorColumns = []matrix.Column{colBadStatus, colBadBody, colTimeouts, colConnErrors}
)

// fixedColumn runs only when the package is initialised, so any test finds a wrong name.
func fixedColumn(name string) matrix.Column {
	return fixedColumns[slices.IndexFunc(fixedColumns, func(c matrix.Column) bool { return c.Name == name })]
}

// sameColumn returns a test for the column, since a Column cannot be compared with ==.
func sameColumn(column matrix.Column) func(matrix.Column) bool {
	return func(other matrix.Column) bool { return other.Name == column.Name }
}

// without returns a copy of the columns that lacks one of them.
func without(columns []matrix.Column, column matrix.Column) []matrix.Column {
	return slices.DeleteFunc(slices.Clone(columns), sameColumn(column))
}
