package load

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
)

func (t TLS) config(protocol Protocol) (*tls.Config, error) {
	config := &tls.Config{
		ServerName:         t.ServerName,
		InsecureSkipVerify: t.Insecure,
		NextProtos:         []string{string(HTTP11)},
	}
	switch protocol {
	case H2:
		config.NextProtos = []string{string(H2)}
	case HTTP10:
		// Servers that know ALPN refuse a list without a protocol that they know.
		config.NextProtos = nil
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

var (
	noHTTP2    = problem{FaultTLS, "the server does not offer HTTP/2"}
	noProtocol = problem{FaultTLS, "the server does not offer the cell's protocol"}
)

// handshakeProblem blames a failed handshake on TLS, unless the client is at a limit.
func handshakeProblem(err error) problem {
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return problem{FaultTLS, "the server does not speak TLS on this port"}
	}
	switch p := classify(err); {
	case strings.HasSuffix(p.reason, "no application protocol"):
		return noProtocol
	case p.fault == FaultClosed:
		return problem{FaultClosed, "connection closed during the TLS handshake"}
	case p.fault == FaultOther:
		return problem{FaultTLS, "TLS failure: " + strings.TrimPrefix(p.reason, "tls: ")}
	default:
		return p
	}
}

func tunnelProblem(status int) problem {
	if status/100 == 2 {
		return problem{}
	}
	return problem{FaultProxy, fmt.Sprintf("the proxy answered CONNECT with status %d", status)}
}
