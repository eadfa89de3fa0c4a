package load

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"os"
	"syscall"

	"benchmatrix/internal/http1"
)

// Fault is the kind of a request's failure.
type Fault string

// The faults. All but the first three count in ConnErrors.
const (
	FaultStatus  Fault = "status"
	FaultBody    Fault = "body"
	FaultContent Fault = "content"
	FaultTimeout Fault = "timeout"

	FaultRefused     Fault = "refused"
	FaultUnreachable Fault = "unreachable"
	// FaultClosed is a reset, or a close before the reply was whole.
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

// problem is why one request failed. The zero value is no failure.
type problem struct {
	fault  Fault
	reason string
}

func (p problem) Error() string { return p.reason }

func (p problem) failed() bool { return p.fault != "" }

func (p problem) isClients() bool {
	return p.fault == FaultOpenFiles || p.fault == FaultFileTable || p.fault == FaultPorts || p.fault == FaultMemory
}

var (
	closedEarly     = problem{FaultClosed, "connection closed before any reply"}
	closedMidReply  = problem{FaultClosed, "reply cut short"}
	connectTimedOut = problem{FaultTimeout, "timed out connecting"}
	waitTimedOut    = problem{FaultTimeout, "timed out waiting for a reply"}
	replyTimedOut   = problem{FaultTimeout, "timed out in the middle of a reply"}
	overdue         = problem{FaultTimeout, "timed out waiting for a free connection"}
	pastDeadline    = problem{FaultTimeout, "still in flight at the deadline"}
	missingText     = problem{FaultBody, "body without the expected text"}
)

var errnoProblems = map[syscall.Errno]problem{
	syscall.ECONNREFUSED:  {FaultRefused, "connection refused"},
	syscall.ENOENT:        {FaultRefused, "no such socket file"},
	syscall.EAGAIN:        {FaultOther, "the socket's accept queue is full"},
	syscall.EHOSTUNREACH:  {FaultUnreachable, "no route to the host"},
	syscall.ENETUNREACH:   {FaultUnreachable, "network unreachable"},
	syscall.ECONNRESET:    {FaultClosed, "connection reset"},
	syscall.ECONNABORTED:  {FaultClosed, "connection reset"},
	syscall.EPIPE:         {FaultClosed, "connection reset"},
	syscall.ETIMEDOUT:     {FaultTimeout, "the kernel gave up on the connection"},
	syscall.EMFILE:        {FaultOpenFiles, "out of open files on the client"},
	syscall.ENFILE:        {FaultFileTable, "with the client's system file table full"},
	syscall.EADDRNOTAVAIL: {FaultPorts, "out of ports on the client"},
	syscall.EADDRINUSE:    {FaultPorts, "out of ports on the client"},
	syscall.ENOBUFS:       {FaultMemory, "out of buffer space on the client"},
	syscall.ENOMEM:        {FaultMemory, "out of memory on the client"},
}

func errnoProblem(errno syscall.Errno) problem {
	if known, ok := errnoProblems[errno]; ok {
		return known
	}
	return problem{FaultOther, errno.Error()}
}

// classify puts an error in words that name no port, so that like errors add up.
func classify(err error) problem {
	if known, ok := errors.AsType[problem](err); ok {
		return known
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errnoProblem(errno)
	}
	if malformed, ok := errors.AsType[http1.Malformed](err); ok {
		return problem{FaultMalformed, "malformed reply: " + string(malformed)}
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return problem{FaultTLS, describeCertificate(untrusted.Err)}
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
			return problem{FaultTLS, "TLS failure: " + op.Error()}
		}
		err = op.Err
	}
	return problem{FaultOther, err.Error()}
}

func describeCertificate(err error) string {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "the TLS certificate is not trusted (set ca_file or insecure in the tls block)"
	}
	if wrong, ok := errors.AsType[x509.HostnameError](err); ok {
		return "the TLS certificate is not for " + wrong.Host + " (set server_name in the tls block)"
	}
	// The library's own words for this hold the current time, so they would not add up.
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return "the TLS certificate has expired or is not valid yet"
	}
	return "the TLS certificate is not valid: " + err.Error()
}
