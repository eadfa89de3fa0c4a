// Package accesslog reads the common and combined log formats of nginx and Apache, plain or gzipped.
package accesslog

import "time"

// Entry is one logged request.
type Entry struct {
	// At counts from the first entry, and never falls. The entries of a logged second are spread evenly over it.
	At     time.Duration
	Method string
	// Target is the path and the query. It starts with a slash, and is fit for a request line.
	Target string
	Status int
}
