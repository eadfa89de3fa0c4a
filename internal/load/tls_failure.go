package load

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"strings"
)

const setInsecure = "set insecure in the tls block"

var (
	notTLS            = newFailure(FaultTLS, "the server does not speak TLS on this port (use http:// in the url, or another port)")
	closedInHandshake = newFailure(FaultClosed, "connection closed during the TLS handshake (the server may be full, or need another server_name in the tls block)")
	noProtocol        = newFailure(FaultTLS, "the server does not offer the cell's protocol (set another protocol)")
	noCipher          = newFailure(FaultTLS, "the TLS handshake was refused, probably for want of a shared cipher or group (check ciphers and groups in the tls block; the server must offer TLS 1.3, or ECDHE or RSA with AES or ChaCha20, and for HTTP/2 ECDHE)")
	noVersion         = newFailure(FaultTLS, "no shared TLS version (the server must offer TLS 1.2 or 1.3, and any version that the tls block asks for)")
	unknownName       = newFailure(FaultTLS, "the server does not know the TLS server name (set server_name in the tls block)")
	serverTLSError    = newFailure(FaultTLS, "the server had an internal TLS error, perhaps for want of a certificate for this name (set server_name in the tls block)")
	renegotiation     = newFailure(FaultTLS, "the server asked for TLS renegotiation, probably for a client certificate (set cert_file and key_file in the tls block, and use HTTP/1)")
	// crypto/tls withholds a certificate whose authority the server does not list.
	certificateWanted  = newFailure(FaultTLS, "the server wants a client certificate from an authority that it trusts (set cert_file and key_file in the tls block)")
	certificateRefused = newFailure(FaultTLS, "the server refused the client certificate (check the dates, purpose and authority of cert_file in the tls block)")
)

// alertFailures has the likely reason for each alert of RFC 8446 that a setting can bring about.
var alertFailures = map[tls.AlertError]*Failure{
	40:  noCipher,           // handshake_failure
	42:  certificateRefused, // bad_certificate
	43:  certificateRefused, // unsupported_certificate
	44:  certificateRefused, // certificate_revoked
	45:  certificateRefused, // certificate_expired
	46:  certificateRefused, // certificate_unknown
	48:  certificateRefused, // unknown_ca
	70:  noVersion,          // protocol_version
	71:  noCipher,           // insufficient_security
	80:  serverTLSError,     // internal_error
	112: unknownName,        // unrecognized_name
	116: certificateWanted,  // certificate_required
	120: noProtocol,         // no_application_protocol
}

// shakeHands runs a handshake, and uses how far it came to explain a refusal.
func shakeHands(client *tls.Conn) error {
	err := client.Handshake()
	// TLS 1.2 has one alert for a missing cipher and for a missing client certificate.
	if err != nil && classify(err) == noCipher && client.ConnectionState().CipherSuite != 0 {
		return certificateWanted
	}
	return err
}

// handshakeFailure classifies an error during a TLS handshake. It counts as a TLS
// fault unless something more specific is known.
func handshakeFailure(err error) *Failure {
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return notTLS
	}
	switch f := classify(err); f.Fault {
	case FaultClosed:
		return closedInHandshake
	case FaultOther:
		return quoteFailure(FaultTLS, "TLS failure: ", strings.TrimPrefix(f.Reason, "tls: "), "")
	default:
		return f
	}
}

// alertFailure classifies a TLS alert that was sent or received.
func alertFailure(alert *net.OpError) *Failure {
	// crypto/tls exports the type of an alert only for QUIC, so the messages are compared.
	is := func(code tls.AlertError) bool { return alert.Err.Error() == code.Error() }
	const noRenegotiation = 100
	if is(noRenegotiation) {
		return renegotiation
	}
	for code, failure := range alertFailures {
		if alert.Op == "remote error" && is(code) {
			return failure
		}
	}
	return quoteFailure(FaultTLS, "TLS failure: ", alert.Error(), "")
}

// certificateFailure says why the server's certificate was not accepted.
func certificateFailure(err error) *Failure {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return newFailure(FaultTLS, "the TLS certificate is not trusted (set ca_file or insecure in the tls block)")
	}
	if wrong, ok := errors.AsType[x509.HostnameError](err); ok {
		// No server_name matches a certificate that has only a common name.
		if len(wrong.Certificate.DNSNames)+len(wrong.Certificate.IPAddresses) == 0 {
			return newFailure(FaultTLS, "the TLS certificate has no subject alternative name (add one, or "+setInsecure+")")
		}
		return quoteFailure(FaultTLS, "the TLS certificate is not for ", wrong.Host, " (set server_name in the tls block)")
	}
	// The library's message holds the current time, so equal errors would not add up.
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return newFailure(FaultTLS, "the TLS certificate has expired or is not valid yet (renew it, or "+setInsecure+")")
	}
	return quoteFailure(FaultTLS, "the TLS certificate is not valid: ", err.Error(), " (replace it, or "+setInsecure+")")
}
