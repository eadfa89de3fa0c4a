package matrix

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const axisPrefix = "axis."

// StreamsAxis stands among the Axes of a plan or a result that has the column streams,
// which is there only if a matrix sets it. No axis block can have this name.
const StreamsAxis = "cell.streams"

// Kind is the type of a column's values.
type Kind int

// The kinds.
const (
	KindText Kind = iota
	KindBool
	KindInteger
	KindNumber
	// KindNumbers is a list of numbers separated by spaces.
	KindNumbers
	// KindAxis is text that may stand for a number or a bool.
	KindAxis
)

// Column is one column of results.csv.
type Column struct {
	Name string
	Kind Kind

	identity bool
	text     func(*Row) string
	set      func(*Row, string) error
	number   func(*Row) (float64, bool)
}

// IsIdentity reports whether the column is part of a cell's identity.
func (c Column) IsIdentity() bool { return c.identity }

// Text returns the row's value as results.csv has it: "" if it is not measured.
func (c Column) Text(row *Row) string {
	if c.text == nil {
		return ""
	}
	return c.text(row)
}

// Set is the reverse of Text. Empty text sets the column's default.
func (c Column) Set(row *Row, text string) error {
	if c.set == nil {
		return fmt.Errorf("the column %q does not come from Columns or FindColumn", c.Name)
	}
	return c.set(row, text)
}

// Number returns the row's value if the column holds one number and it is known.
func (c Column) Number(row *Row) (float64, bool) {
	if c.number == nil {
		return 0, false
	}
	return c.number(row)
}

// Columns returns the columns of a result with the given axes, in their order.
func Columns(axes []string) []Column {
	return slices.Concat(IdentityColumns(axes), outcomeColumns)
}

// IdentityColumns returns the leading columns, which name a cell.
func IdentityColumns(axes []string) []Column {
	columns := slices.Clone(identityColumns)
	if slices.Contains(axes, StreamsAxis) {
		columns = append(columns, streamsColumn)
	}
	for _, name := range axes {
		if name != StreamsAxis {
			columns = append(columns, axisColumn(name))
		}
	}
	return columns
}

// FindColumn looks a name up as a user types it: letter case does not matter,
// and an axis may lack its "axis." prefix.
func FindColumn(columns []Column, name string) (Column, error) {
	name = strings.TrimSpace(name)
	exact := func(a, b string) bool { return a == b }
	for _, equal := range []func(a, b string) bool{exact, strings.EqualFold} {
		for _, candidate := range []string{name, axisPrefix + name} {
			if i := slices.IndexFunc(columns, func(c Column) bool { return equal(c.Name, candidate) }); i >= 0 {
				return columns[i], nil
			}
		}
	}
	return Column{}, fmt.Errorf("there is no column %q; choose from %s", name, strings.Join(columnNames(columns), ", "))
}

func columnNames(columns []Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}

var identityColumns = asIdentity(
	textColumn("matrix", func(r *Row) *string { return &r.Matrix }),
	textColumn("target", func(r *Row) *string { return &r.Target }),
	amountColumn("requests", func(r *Row) *int64 { return &r.Requests }),
	secondsColumn("duration_s", func(r *Row) *time.Duration { return &r.Duration }),
	amountColumn("concurrency", func(r *Row) *int { return &r.Concurrency }),
	keepaliveColumn(),
	choiceColumn("protocol", func(r *Row) *Protocol { return &r.Protocol }, HTTP11, HTTP10, HTTP11, H2, H3),
	amountColumn("rate", func(r *Row) *float64 { return &r.Rate }),
	secondsColumn("think_s", func(r *Row) *time.Duration { return &r.Think }),
)

var outcomeColumns = []Column{
	choiceColumn("status", func(r *Row) *Status { return &r.Status }, "", StatusOK, StatusFailed, StatusSkipped, StatusPending),
	measuredColumn("repeats", func(r *Row) *count { return &r.Repeats }),
	measuredColumn("sent", func(r *Row) *count { return &r.Sent }),
	measuredColumn("ok", func(r *Row) *count { return &r.OK }),
	measuredColumn("bad_status", func(r *Row) *count { return &r.BadStatus }),
	measuredColumn("bad_body", func(r *Row) *count { return &r.BadBody }),
	measuredColumn("timeouts", func(r *Row) *count { return &r.Timeouts }),
	measuredColumn("conn_errors", func(r *Row) *count { return &r.ConnErrors }),
	measuredColumn("connections", func(r *Row) *count { return &r.Connections }),
	measuredColumn("retries", func(r *Row) *count { return &r.Retries }),
	measuredColumn("in_flight", func(r *Row) *figure { return &r.InFlight }),
	measuredColumn("bytes", func(r *Row) *count { return &r.Bytes }),
	measuredColumn("elapsed_s", func(r *Row) *figure { return &r.ElapsedS }),
	measuredColumn("rps", func(r *Row) *figure { return &r.RPS }),
	measuredColumn("mb_per_s", func(r *Row) *figure { return &r.MBPerS }),
	measuredColumn("mean_ms", func(r *Row) *figure { return &r.MeanMS }),
	measuredColumn("sd_ms", func(r *Row) *figure { return &r.SDMS }),
	measuredColumn("min_ms", func(r *Row) *figure { return &r.MinMS }),
	measuredColumn("p50_ms", func(r *Row) *figure { return &r.P50MS }),
	measuredColumn("p90_ms", func(r *Row) *figure { return &r.P90MS }),
	measuredColumn("p95_ms", func(r *Row) *figure { return &r.P95MS }),
	measuredColumn("p99_ms", func(r *Row) *figure { return &r.P99MS }),
	measuredColumn("p999_ms", func(r *Row) *figure { return &r.P999MS }),
	measuredColumn("max_ms", func(r *Row) *figure { return &r.MaxMS }),
	measuredColumn("connect_ms", func(r *Row) *figure { return &r.ConnectMS }),
	measuredColumn("wait_ms", func(r *Row) *figure { return &r.WaitMS }),
	measuredColumn("client_cpu_pct", func(r *Row) *figure { return &r.ClientCPUPct }),
	measuredColumn("server_cpu_pct", func(r *Row) *figure { return &r.ServerCPUPct }),
	measuredColumn("capacity", func(r *Row) *figure { return &r.Capacity }),
	runsColumn("rps_runs", func(r *Row) *[]float64 { return &r.RPSRuns }),
	runsColumn("p50_ms_runs", func(r *Row) *[]float64 { return &r.P50MSRuns }),
	runsColumn("p99_ms_runs", func(r *Row) *[]float64 { return &r.P99MSRuns }),
	runsColumn("capacity_runs", func(r *Row) *[]float64 { return &r.CapacityRuns }),
	causeColumn(),
	textColumn("note", func(r *Row) *string { return &r.Note }),
	// New columns go last, so that scripts which count columns keep working.
	lowerBoundColumn(),
	measuredColumn("confirm_repeats", func(r *Row) *count { return &r.ConfirmRepeats }),
	measuredColumn("server_cpu_us", func(r *Row) *figure { return &r.ServerCPUUS }),
	runsColumn("server_cpu_us_runs", func(r *Row) *[]float64 { return &r.ServerCPUUSRuns }),
	measuredColumn("deferred_pct", func(r *Row) *figure { return &r.DeferredPct }),
	choiceColumn("instance", func(r *Row) *Instance { return &r.Instance }, "", InstanceFresh, InstanceShared, InstanceKept, InstanceRaced),
	textColumn("tier", func(r *Row) *string { return &r.Tier }),
	tierCPUColumn(),
	measuredColumn("replay_speed", func(r *Row) *figure { return &r.ReplaySpeed }),
	handshakeColumn(),
}
