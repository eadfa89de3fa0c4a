// Package http1 parses HTTP/1.x replies: bytes in, state out, no I/O.
package http1

import "errors"

// Malformed says why a reply is not HTTP. It never quotes the reply, so that
// like errors add up and nothing that a server echoes is stored.
type Malformed string

func (m Malformed) Error() string { return string(m) }

// ErrCutShort reports a connection that ended in the middle of a reply.
var ErrCutShort = errors.New("the connection ended before the reply did")
