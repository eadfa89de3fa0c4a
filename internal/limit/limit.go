// Package limit has the limits on a matrix file that other packages enforce too. They are not in
// package matrix, where the value of an exported constant could never be raised.
package limit

const (
	// MaxConcurrency is the limit of connections, and of users, in a cell.
	MaxConcurrency = 1_000_000
	// MaxStreams is the limit of streams on a connection.
	MaxStreams = 1000
	// MaxSourceAddresses is the limit of a target's source_addresses.
	MaxSourceAddresses = 1024
	// MaxTunedAxes is the limit of settings in a tuning.
	MaxTunedAxes = 32
)
