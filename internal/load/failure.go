package load

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"

	"benchmatrix/internal/http1"
)

// Fault is the kind of a request's failure.
type Fault string

// The faults. All but the first five count in ConnErrors.
const (
	// FaultStatus is a wrong status, and FaultRedirect a redirect that could not be followed.
	// Both count in BadStatus.
	FaultStatus   Fault = "status"
	FaultRedirect Fault = "redirect"
	// FaultBody is a body of the wrong size, and FaultContent one that cannot be decoded, or
	// a reply without the expected text or a captured value. Both count in BadBody.
	FaultBody    Fault = "body"
	FaultContent Fault = "content"
	FaultTimeout Fault = "timeout"

	FaultRefused     Fault = "refused"
	FaultUnreachable Fault = "unreachable"
	// FaultClosed is a reset, or a close before the reply was complete.
	FaultClosed    Fault = "closed"
	FaultMalformed Fault = "malformed"
	FaultTLS       Fault = "tls"
	FaultProxy     Fault = "proxy"
	FaultOther     Fault = "other"

	// These four are limits of the client's machine.
	FaultOpenFiles Fault = "open_files"
	FaultFileTable Fault = "file_table"
	FaultPorts     Fault = "ports"
	FaultMemory    Fault = "memory"
)

// Failure is why requests failed. Within the engine, a *Failure is the error of one
// request, and is never changed. In a Tally, it counts the requests that failed that way.
type Failure struct {
	Fault Fault `json:"fault"`
	// Status is the reply's status code, for FaultStatus.
	Status int `json:"status,omitempty"`
	// Reason is in plain words, such as "connection refused" or "status 503".
	Reason string `json:"reason"`
	// Quote is the range of bytes in Reason that a server, a certificate, a URL or a
	// library's error supplied. Only those can hold a secret.
	Quote [2]int `json:"quote,omitzero"`
	// Step names the step in which the requests failed, if their target has steps.
	Step  string `json:"step,omitempty"`
	Count int64  `json:"count"`
}

func newFailure(fault Fault, reason string) *Failure { return &Failure{Fault: fault, Reason: reason} }

// quoteFailure makes a failure whose reason has outside text between our own words.
func quoteFailure(fault Fault, before, quote, after string) *Failure {
	// JSON would replace invalid bytes, and so move the range.
	quote = strings.ToValidUTF8(quote, "\ufffd")
	return &Failure{Fault: fault, Reason: before + quote + after, Quote: [2]int{len(before), len(before) + len(quote)}}
}

func (f *Failure) Error() string { return f.Reason }

func (f *Failure) redact(hide func(string) string) {
	if start, end := f.Quote[0], f.Quote[1]; start < end {
		hidden := hide(f.Reason[start:end])
		f.Reason, f.Quote[1] = f.Reason[:start]+hidden+f.Reason[end:], start+len(hidden)
	}
}

// is reports whether there is a failure, and it is of that kind.
func (f *Failure) is(fault Fault) bool { return f != nil && f.Fault == fault }

func (f *Failure) isClientLimit() bool {
	return f.is(FaultOpenFiles) || f.is(FaultFileTable) || f.is(FaultPorts) || f.is(FaultMemory)
}

var (
	closedEarly     = newFailure(FaultClosed, "connection closed before any reply")
	closedMidReply  = newFailure(FaultClosed, "reply cut short")
	connectTimedOut = newFailure(FaultTimeout, "timed out connecting")
	waitTimedOut    = newFailure(FaultTimeout, "timed out waiting for a reply")
	replyTimedOut   = newFailure(FaultTimeout, "timed out in the middle of a reply")
	queueTimedOut   = newFailure(FaultTimeout, "timed out waiting for a free connection")
	pastDeadline    = newFailure(FaultTimeout, "still in flight at the deadline")
	missingText     = newFailure(FaultContent, "body without the expected text")
	otherWrongSize  = newFailure(FaultBody, "body of another wrong size")
	badStatusCode   = newFailure(FaultMalformed, "malformed reply: the status code does not have three digits")
)

var errnoFailures = map[syscall.Errno]*Failure{
	syscall.ECONNREFUSED:  newFailure(FaultRefused, "connection refused"),
	syscall.ENOENT:        newFailure(FaultRefused, "no such socket file"),
	syscall.EAGAIN:        newFailure(FaultOther, "the socket's accept queue is full"),
	syscall.EHOSTUNREACH:  newFailure(FaultUnreachable, "no route to the host"),
	syscall.ENETUNREACH:   newFailure(FaultUnreachable, "network unreachable"),
	syscall.ECONNRESET:    newFailure(FaultClosed, "connection reset"),
	syscall.ECONNABORTED:  newFailure(FaultClosed, "connection reset"),
	syscall.EPIPE:         newFailure(FaultClosed, "connection reset"),
	syscall.ETIMEDOUT:     newFailure(FaultTimeout, "the kernel gave up on the connection"),
	syscall.EMFILE:        newFailure(FaultOpenFiles, "out of open files on the client"),
	syscall.ENFILE:        newFailure(FaultFileTable, "with the client's system file table full"),
	syscall.EADDRNOTAVAIL: newFailure(FaultPorts, "out of ports on the client"),
	syscall.EADDRINUSE:    newFailure(FaultPorts, "out of ports on the client"),
	syscall.ENOBUFS:       newFailure(FaultMemory, "out of buffer space on the client"),
	syscall.ENOMEM:        newFailure(FaultMemory, "out of memory on the client"),
}

func errnoFailure(errno syscall.Errno) *Failure {
	if known, ok := errnoFailures[errno]; ok {
		return known
	}
	return quoteFailure(FaultOther, "", errno.Error(), "")
}

// bindFailure keeps an address that the machine has lost from reading as a lack of ports.
func bindFailure(errno syscall.Errno) *Failure {
	if errno == syscall.EADDRNOTAVAIL {
		return newFailure(FaultOther, "one of source_addresses is not this machine's")
	}
	return errnoFailure(errno)
}

// classify turns an error into a failure. The reason names no port, so that equal errors add up.
func classify(err error) *Failure {
	if known, ok := errors.AsType[*Failure](err); ok {
		return known
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errnoFailure(errno)
	}
	if malformed, ok := errors.AsType[http1.Malformed](err); ok {
		return newFailure(FaultMalformed, "malformed reply: "+string(malformed))
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return certificateFailure(untrusted.Err)
	}
	switch {
	case errors.Is(err, http1.ErrCutShort):
		return closedMidReply
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return closedEarly
	case errors.Is(err, os.ErrDeadlineExceeded):
		return waitTimedOut
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		if op.Op == "remote error" || op.Op == "local error" {
			return alertFailure(op)
		}
		err = op.Err
	}
	return quoteFailure(FaultOther, "", err.Error(), "")
}

// tunnelFailure returns nil if a proxy's reply to CONNECT opens the tunnel.
func tunnelFailure(status int) *Failure {
	if status/100 == 2 {
		return nil
	}
	return newFailure(FaultProxy, fmt.Sprintf("the proxy answered CONNECT with status %d", status))
}

// timeoutFailure says at which stage an exchange ran out of time.
func timeoutFailure(connected, answered bool) *Failure {
	switch {
	case !connected:
		return connectTimedOut
	case answered:
		return replyTimedOut
	}
	return waitTimedOut
}
