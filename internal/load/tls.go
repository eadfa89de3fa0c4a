package load

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
)

func (t TLS) config(alpn []string) (*tls.Config, error) {
	config := &tls.Config{
		ServerName:         t.ServerName,
		InsecureSkipVerify: t.Insecure,
		NextProtos:         alpn,
	}
	if t.Resume {
		config.ClientSessionCache = tls.NewLRUClientSessionCache(0)
	}
	if t.CAPEM != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(t.CAPEM)) {
			return nil, errors.New("ca_file holds no PEM certificate")
		}
	}
	if t.CertPEM != "" {
		pair, err := tls.X509KeyPair([]byte(t.CertPEM), []byte(t.KeyPEM))
		if err != nil {
			return nil, fmt.Errorf("cert_file and key_file: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

var noProtocol = newFailure(FaultTLS, "the server does not offer the cell's protocol")

// handshakeFailure classifies an error during a TLS handshake. It counts as a TLS
// fault unless something more specific is known.
func handshakeFailure(err error) *Failure {
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return newFailure(FaultTLS, "the server does not speak TLS on this port")
	}
	switch f := classify(err); f.Fault {
	case FaultClosed:
		return newFailure(FaultClosed, "connection closed during the TLS handshake")
	case FaultOther:
		return quoteFailure(FaultTLS, "TLS failure: ", strings.TrimPrefix(f.Reason, "tls: "), "")
	default:
		return f
	}
}

// alertFailure classifies a TLS alert that was sent or received.
func alertFailure(alert *net.OpError) *Failure {
	// crypto/tls exports the type of an alert only for QUIC, so the messages are compared.
	const noApplicationProtocol = tls.AlertError(120)
	if alert.Err.Error() == noApplicationProtocol.Error() {
		return noProtocol
	}
	return quoteFailure(FaultTLS, "TLS failure: ", alert.Error(), "")
}

func certificateFailure(err error) *Failure {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return newFailure(FaultTLS, "the TLS certificate is not trusted (set ca_file or insecure in the tls block)")
	}
	if wrong, ok := errors.AsType[x509.HostnameError](err); ok {
		return quoteFailure(FaultTLS, "the TLS certificate is not for ", wrong.Host, " (set server_name in the tls block)")
	}
	// The library's message holds the current time, so equal errors would not add up.
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return newFailure(FaultTLS, "the TLS certificate has expired or is not valid yet")
	}
	return quoteFailure(FaultTLS, "the TLS certificate is not valid: ", err.Error(), "")
}
