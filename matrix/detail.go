package matrix

import "time"

// Detail is what the journal knows of a cell beyond its columns.
type Detail struct {
	// Connect covers the connections that were established, TLS included.
	// Waiting runs from the request's end to the reply's first byte.
	// Processing is Total less any connect.
	Connect, Processing, Waiting, Total Spread
	// Percentiles of Total: the element at index p is the pth, from 0 to 100.
	// It is empty if no request was timed.
	Percentiles []time.Duration
	// StatusCodes counts complete replies, in the order of the codes.
	StatusCodes []StatusCount
	// Errors counts the failed requests by reason, the most frequent first.
	Errors []ErrorCount
	// FailedURLs counts the failures of a target with several URLs, in the same order.
	FailedURLs []ErrorCount
	// Requests splits the cell by its request blocks, its steps or its busiest paths.
	Requests []RequestOutcome
	// Intervals are in the order of time. They include those of a measurement
	// that was cut off, which the row's own figures leave out.
	Intervals []Interval
	// Probes are the steps of a search, in the order in which they were taken.
	Probes []Probe
	// Warnings are the parts of the row's note that cast doubt on its figures, such as a cold pool.
	Warnings []Warning
}

// Warning is a reason to doubt a cell's figures. Those of one Topic differ only in their details.
type Warning struct{ Topic, Text string }

// RequestOutcome is one kind of request within a cell. Its Outcome has figures only.
type RequestOutcome struct {
	// Name is that of the block, or a path. It is empty for all paths that have no row of their own.
	Name string
	// Once says that it is a step from before the measurement, which has no rate.
	Once bool
	Outcome
}

// Interval is one window of a measurement. Its Outcome has figures only.
type Interval struct {
	// Repeat counts from 1, and Start from the beginning of that repeat.
	// It is 0 for an attempt that was cut off and then measured anew.
	Repeat        int
	Start, Length time.Duration
	Outcome
	// ServerMemory, in bytes, and ServerFiles were read at the window's end.
	ServerMemory, ServerFiles Measured[int64]
}

// Probe is one measurement of a search.
type Probe struct {
	Repeat int
	// Value is the concurrency or rate that was tried, and Held says whether the goal did.
	Value float64
	Held  bool
	// Terms is empty for a probe whose load failed, and in a run of release 1.
	Terms []GoalTerm
	Outcome
}

// Spread summarises a set of times. It is not measured if Count is 0.
type Spread struct {
	Count                      int64
	Min, Mean, SD, Median, Max time.Duration
}

// StatusCount is the number of replies with one status code.
type StatusCount struct {
	Code  int
	Count int64
}

// ErrorCount is the number of requests that failed in one way.
type ErrorCount struct {
	What  string
	Count int64
}
