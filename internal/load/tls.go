package load

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"benchmatrix/internal/tlsname"
)

// TLS configures https URLs.
type TLS struct {
	CAPEM, CertPEM, KeyPEM string
	ServerName             string
	Insecure, Resume       bool
	// Version, Ciphers and Groups narrow what is offered. They are in the forms of package tlsname.
	Version, Ciphers, Groups string
}

func (t TLS) config(alpn []string) (*tls.Config, error) {
	config := &tls.Config{
		ServerName:         t.ServerName,
		InsecureSkipVerify: t.Insecure,
		NextProtos:         alpn,
	}
	multiplexed := slices.Contains(alpn, string(H2)) || slices.Contains(alpn, string(H3))
	if err := t.offer(config, multiplexed); err != nil {
		return nil, err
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
		// That is how a server asks for a certificate for one path. HTTP/2 and HTTP/3 forbid it.
		if !multiplexed {
			config.Renegotiation = tls.RenegotiateFreelyAsClient
		}
	}
	return config, nil
}

// offer sets the versions, cipher suites and groups. Go puts the best first, whatever their order here.
func (t TLS) offer(config *tls.Config, multiplexed bool) (err error) {
	var ciphers []tlsname.Cipher
	switch {
	case t.Ciphers != "":
		if ciphers, err = tlsname.ParseCiphers(t.Ciphers); err != nil {
			return fmt.Errorf("ciphers: %w", err)
		}
	case !multiplexed:
		// HTTP/2 forbids the older suites that this adds to Go's own. An RSA key exchange would bypass the groups.
		ciphers = slices.DeleteFunc(slices.Clone(tlsname.Ciphers), func(c tlsname.Cipher) bool { return c.IsBroken() || t.Groups != "" && !c.UsesGroup() })
	}
	for _, cipher := range ciphers {
		config.CipherSuites = append(config.CipherSuites, cipher.ID)
	}
	if t.Version == tlsname.V13 {
		config.MinVersion = tls.VersionTLS13
	} else if t.Version == tlsname.V12 || t.Ciphers != "" {
		config.MaxVersion = tls.VersionTLS12
	}
	if t.Groups == "" {
		return nil
	}
	groups, err := tlsname.ParseGroups(t.Groups)
	if err != nil {
		return fmt.Errorf("groups: %w", err)
	}
	for _, group := range groups {
		config.CurvePreferences = append(config.CurvePreferences, group.ID)
	}
	return nil
}
