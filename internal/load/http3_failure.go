package load

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"syscall"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
)

var (
	noRouteForQUIC  = newFailure(FaultOther, "HTTP/3 needs an https URL, and takes no proxy or Unix socket")
	noQUICPort      = newFailure(FaultRefused, "connection refused: nothing serves HTTP/3 on this UDP port (turn it on there, or set another protocol)")
	quicTimedOut    = newFailure(FaultTimeout, "timed out connecting (the server may not serve HTTP/3, or a firewall may drop UDP)")
	quicRefused     = newFailure(FaultRefused, "the server refused the QUIC connection (it may be full, or shutting down)")
	noQUICVersion   = newFailure(FaultTLS, "no shared QUIC version (the server must offer version 1 or 2 for HTTP/3)")
	noHTTP3Offer    = newFailure(FaultTLS, "the server speaks QUIC, but does not offer HTTP/3 (turn it on there, or set another protocol)")
	quicIdle        = newFailure(FaultTimeout, "the server was silent for all of its QUIC idle timeout")
	pastHTTP3GoAway = newFailure(FaultClosed, "the server kept turning the request away with an HTTP/3 GOAWAY")
	notHTTP3        = newFailure(FaultMalformed, "malformed reply: it breaks the rules of HTTP/3")
)

// quicDialFailure classifies an error before the end of the handshake.
func quicDialFailure(err error) *Failure {
	_, noVersion := errors.AsType[*quic.VersionNegotiationError](err)
	timeout, _ := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return noQUICPort
	case errors.Is(err, syscall.EAGAIN):
		// That is how Linux says that it has no UDP port left.
		return errnoFailure(syscall.EADDRNOTAVAIL)
	case noVersion:
		return noQUICVersion
	case timeout != nil && timeout.Timeout():
		return quicTimedOut
	}
	switch failure := quicFailure(err); failure {
	case closedEarly:
		return closedInHandshake
	case nil:
		return classify(err)
	default:
		return failure
	}
}

// http3Failure classifies an error of a stream that the server did not reset.
func http3Failure(err error, answered bool) *Failure {
	failure := quicFailure(err)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		failure = closedEarly
	}
	switch {
	case failure == nil:
		// The library has many unexported errors for a reply that it cannot accept.
		return notHTTP3
	case failure == closedEarly && answered:
		return closedMidReply
	}
	return failure
}

// quicFailure says why a connection ended, or returns nil for another error.
// It leaves out the peer's own words, which may differ each time.
func quicFailure(err error) *Failure {
	if _, isReset := errors.AsType[*quic.StatelessResetError](err); isReset || errors.Is(err, syscall.ECONNREFUSED) {
		return errnoFailure(syscall.ECONNRESET)
	}
	if _, ok := errors.AsType[*quic.IdleTimeoutError](err); ok {
		return quicIdle
	}
	if closed, ok := errors.AsType[*quic.ApplicationError](err); ok {
		if code := http3.ErrCode(closed.ErrorCode); code == 0 || code == http3.ErrCodeNoError {
			return closedEarly
		} else if closed.Remote {
			return newFailure(FaultClosed, "HTTP/3 connection closed with "+http3CodeName(code))
		}
		return notHTTP3
	}
	if broken, ok := errors.AsType[*quic.TransportError](err); ok {
		return quicTransportFailure(broken)
	}
	if known, ok := errors.AsType[*Failure](err); ok {
		return known
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errnoFailure(errno)
	}
	return nil
}

func quicTransportFailure(err *quic.TransportError) *Failure {
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return certificateFailure(untrusted.Err)
	}
	switch code := err.ErrorCode; {
	case code.IsCryptoError():
		// The code's low byte is a TLS alert (RFC 9001, 4.8).
		alert := tls.AlertError(code & 0xff)
		if known := alertFailures[alert]; known == noProtocol {
			return noHTTP3Offer
		} else if known != nil && err.Remote {
			return known
		}
		return quoteFailure(FaultTLS, "TLS failure: ", alert.Error(), "")
	case !err.Remote:
		return newFailure(FaultMalformed, "malformed reply: QUIC "+code.String())
	case code == quic.ConnectionRefused:
		return quicRefused
	case code == quic.NoError || code == quic.ApplicationErrorErrorCode:
		return closedEarly
	default:
		return newFailure(FaultClosed, "QUIC connection closed with "+code.String())
	}
}

// resetCode returns the code with which the server reset a stream, if it did.
func resetCode(err error) (http3.ErrCode, bool) {
	if reset, ok := errors.AsType[*quic.StreamError](err); ok && reset.Remote {
		return http3.ErrCode(reset.ErrorCode), true
	}
	return 0, false
}

// http3CodeName has one name for all unknown codes, as a server may draw them at random (RFC 9114, 8.1).
func http3CodeName(code http3.ErrCode) string {
	if code >= http3.ErrCodeNoError && code <= http3.ErrCodeVersionFallback {
		return code.String()
	}
	return "another code"
}
