// Package http1 parses HTTP/1.x replies: bytes in, state out, no I/O.
package http1

import "errors"

// Malformed says why a reply is not HTTP. It never quotes the reply, so that
// equal errors add up and nothing that a server echoes is stored.
type Malformed string

func (m Malformed) Error() string { return string(m) }

// ErrCutShort reports a connection that ended in the middle of a reply.
var ErrCutShort = errors.New("the connection ended before the reply did")

const (
	errNotHTTP       Malformed = "it does not start with HTTP/"
	errVersion       Malformed = "the version is not HTTP/1.x"
	errStatus        Malformed = "no three-digit status code"
	errNoColon       Malformed = "a header line without a colon"
	errLongHeader    Malformed = "over 256 kB of headers"
	errLength        Malformed = "an invalid Content-Length"
	errTwoLengths    Malformed = "Content-Length values that differ"
	errChunkSize     Malformed = "an invalid chunk size"
	errLongChunkLine Malformed = "a chunk size line of over 256 kB"
	errChunkEnd      Malformed = "a chunk that is longer than its size"
)
