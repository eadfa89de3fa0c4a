package load

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// TLS configures https URLs.
type TLS struct {
	CAPEM, CertPEM, KeyPEM string
	ServerName             string
	Insecure, Resume       bool
}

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
