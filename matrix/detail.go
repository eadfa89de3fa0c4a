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
	// StatusCodes counts whole replies, in the order of the codes.
	StatusCodes []StatusCount
	// Errors counts the failed requests by reason, the most frequent first.
	Errors []ErrorCount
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
