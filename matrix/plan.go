// Package matrix reads matrix files into plans, and defines the rows, columns and
// results that the other packages share. docs/language.md describes the language.
package matrix

import (
	"net/netip"
	"time"
)

// Plan is a matrix file, evaluated and checked: all that a run needs.
type Plan struct {
	// File is the path that was loaded, and SHA256 the hash of its bytes.
	File, SHA256 string
	// Digest is a hash of the file's meaning: comments and layout don't change it.
	Digest string
	// Variables are in printable form, with secrets left out.
	Variables map[string]string
	// SecretVariables names those whose values, or parts of them, are left out.
	SecretVariables []string
	// Inputs are what else the plan was made of, but for env() and sensitive variables.
	Inputs []Input
	// Axes names the axes of all matrices, in the order of their declaration, and may have StreamsAxis.
	Axes     []string
	Matrices []Matrix
	// Only holds the filters that narrowed the plan.
	Only []string
	// Against is set if the plan has an old and a new side, on the axis SideAxis.
	Against *Against

	secrets *secrets
}

// Input is a file that the matrix file reads, or a variable whose value is not printed.
type Input struct {
	// One of File and Variable is set. File is an absolute path, or the pattern of a fileset.
	File, Variable string
	// SHA256 must not be stored as it is: a short secret could be guessed from it.
	SHA256 [32]byte
}

// Matrix is one matrix block with its cells.
type Matrix struct {
	Name  string
	Cells []Cell
	// Dropped counts the cells left out for more users than requests.
	Dropped int
	// Collapsed counts the combinations that cannot have their streams, and got one.
	Collapsed int
	// Compare is the full name of the column to measure side by side, or "".
	Compare string
	// Before and After run once, around all of the matrix's measurements.
	Before, After Command
	// OldBefore and OldAfter are those of the old side, where they are not the same. They run in OldDir.
	OldBefore, OldAfter Command
	OldDir              string
	// Budget is the most time for the rounds of cells with AutoRepeats, or 0 for the default.
	Budget time.Duration
	// Tune is nil unless the matrix has a tune block.
	Tune *Tune
}

// Cell is one row of the plan: an identity, and how to measure it.
type Cell struct {
	ID     Identity
	Target *Target

	Repeats  int
	Warmup   time.Duration
	Cooldown time.Duration
	// AutoWarmup asks for a warm-up that lasts until throughput is steady.
	AutoWarmup bool
	// AutoRepeats asks for rounds until the comparison or the tuning has a verdict. Repeats is then 1.
	AutoRepeats bool
	// Slice is how long the cell is loaded before the others of its comparison. If it
	// is 0 the cell is loaded in one piece, unless AutoSlice asks for a length to be chosen.
	Slice     time.Duration
	AutoSlice bool
	Settle    *Settle
	Timeout   time.Duration
	Deadline  time.Duration
	Interval  time.Duration
	// Ramp is the time in which the load rises to the cell's, before it is measured.
	Ramp time.Duration
	// Poisson asks for random gaps under a rate, and for random pauses under a think time.
	Poisson bool

	MaxErrorPct        float64
	ConnectionsPerUser int
	Seed               int64
	OnLimit            OnLimit

	// Server is the one that gets the load. Backends are those that start before it, in their order.
	Server                *Server
	Backends              []*Server
	BeforeCell, AfterCell Command
	Search                *Search
	// Dir is where the cell's commands run, if not in the matrix file's folder.
	Dir string

	rules *rules
	// newRules are those of the new side, whose goal a cell of the old side shares.
	newRules *rules
}

// OnLimit says what to do with a cell that cannot fit the machine's limits.
type OnLimit string

// The choices of on_limit.
const (
	OnLimitSkip  OnLimit = "skip"
	OnLimitAbort OnLimit = "abort"
	OnLimitTry   OnLimit = "try"
)

// Settle holds the conditions to wait for after a cooldown. A zero one is not set.
type Settle struct {
	TimeWaitBelow int
	CPUBelow      float64
	Timeout       time.Duration
}

// Command is a program with its arguments. It runs in the matrix file's folder.
type Command []string

// Search asks for the highest value of an attribute at which a goal holds.
type Search struct {
	// Column is "concurrency" or "rate".
	Column   string
	From, To float64
}

// Target is a target block, evaluated for one cell. Cells may share one. Its text
// holds a placeholder for server.port until At fills that in. The placeholders of
// each.* and captured.* stay, as they differ in each request.
type Target struct {
	// URLs has the block's url or urls, the URL of each of its Requests, with those that are sent
	// only once last, or the base of its Replay. They are escaped for the wire, may hold a
	// password, and are absolute unless BuiltIn is set.
	URLs   []string
	Assets []string
	// BuiltIn says that the URLs which start with "/" are the built-in server's.
	BuiltIn bool
	Size    Measured[int64]

	Method string
	// Headers are in the order of their names, no two alike in any letter case.
	Headers []Header
	Body    string

	// ExpectStatus is empty for "any 2xx".
	ExpectStatus []int
	ExpectBody   string

	// Requests are the request blocks or, if InOrder is set, the steps. Each has what it inherits,
	// and they take the place of the fields from Size to ExpectBody.
	Requests []Request
	InOrder  bool
	// Data has the rows for each.row.
	Data                     Table
	Cookies, FollowRedirects bool
	// Origins are those that the file names elsewhere, to which a redirect may also lead.
	Origins []string
	Replay  *Replay

	// ConnectTo is "", "HOST:PORT" or "unix:" and an absolute path.
	ConnectTo string
	Proxy     string
	TLS       TLS
	// SourceAddresses, if set, are the local addresses to connect from.
	SourceAddresses []netip.Addr

	// holdsPort says that it has the placeholder, and dialsPort that its load connects there.
	holdsPort, dialsPort bool
}

// Request is a request block or a step block. Its other fields are as in a Target.
type Request struct {
	Name string
	// Weight is a request's share of a mix. Once says that a step comes before the measurement.
	Weight float64
	Once   bool

	URL          string
	Method       string
	Headers      []Header
	Body         string
	Size         Measured[int64]
	ExpectStatus []int
	ExpectBody   string
	Captures     []Capture
}

// Capture takes a value from a step's reply. One of JSON, Header and Regex is set.
type Capture struct {
	Name                string
	JSON, Header, Regex string
}

// Table is rows of text, each with a value for every column.
type Table struct {
	Columns []string
	Rows    [][]string
}

// Replay is a replay block.
type Replay struct {
	// File is the absolute path of the access log.
	File    string
	Speed   float64
	Methods []string
}

// Header is one header field of a request.
type Header struct {
	Name, Value string
}

// TLS is a tls block, with its files read.
type TLS struct {
	CAPEM, CertPEM, KeyPEM string
	ServerName             string
	Insecure, Resume       bool
	// Version is "1.2", "1.3", or "" for either. Ciphers and Groups are lists in
	// OpenSSL's form, or "" for the usual ones. With Ciphers, Version is "1.2".
	Version, Ciphers, Groups string
}

// Server is a server block, evaluated for one cell. Its text holds placeholders
// for server.dir, server.port and servers.NAME until In, At and Reaching fill them in.
type Server struct {
	Name        string
	Command     Command
	Env         map[string]string
	Start, Stop Command
	// Files maps a relative path inside server.dir to its content.
	Files map[string]string

	Ready        string
	ReadyTimeout time.Duration

	PIDFile, StatusURL, ErrorLog, SSH string

	holdsPort, hasReadyTimeout bool
	links                      []link
}
