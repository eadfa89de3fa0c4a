package testbed

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Certificates are a fresh authority's, with one for a server and one for a
// client. The server's is good for localhost, example.test, 127.0.0.1 and ::1.
type Certificates struct {
	CAPEM, CAFile string
	// Pool trusts the authority alone.
	Pool           *x509.CertPool
	Server, Client KeyPair
}

// KeyPair is a certificate with its key: as text, as files and for crypto/tls.
type KeyPair struct {
	CertPEM, KeyPEM   string
	CertFile, KeyFile string
	TLS               tls.Certificate
}

// NewCertificates makes certificates that are good for a day.
func NewCertificates(t T) *Certificates {
	t.Helper()
	dir := Dir(t)
	ca := issue(t, dir, "authority", nil, &x509.Certificate{
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	pool := x509.NewCertPool()
	pool.AddCert(ca.TLS.Leaf)
	return &Certificates{
		CAPEM: ca.CertPEM, CAFile: ca.CertFile, Pool: pool,
		Server: issue(t, dir, "server", &ca.TLS, &x509.Certificate{
			DNSNames:    []string{"localhost", "example.test"},
			IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		}),
		Client: issue(t, dir, "client", &ca.TLS, &x509.Certificate{
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		}),
	}
}

// issue has the authority sign the certificate. Without one, it signs itself.
func issue(t T, dir, name string, authority *tls.Certificate, certificate *x509.Certificate) KeyPair {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	certificate.Subject = pkix.Name{CommonName: "benchmatrix test " + name}
	certificate.NotBefore, certificate.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	if authority == nil {
		authority = &tls.Certificate{Leaf: certificate, PrivateKey: key}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, certificate, authority.Leaf, key.Public(), authority.PrivateKey)
	Must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	Must(t, err)

	pair := KeyPair{CertFile: filepath.Join(dir, name+".crt"), KeyFile: filepath.Join(dir, name+".key")}
	pair.CertPEM = writePEM(t, pair.CertFile, "CERTIFICATE", certDER)
	pair.KeyPEM = writePEM(t, pair.KeyFile, "PRIVATE KEY", keyDER)
	pair.TLS, err = tls.LoadX509KeyPair(pair.CertFile, pair.KeyFile)
	Must(t, err)
	return pair
}

func writePEM(t T, path, kind string, der []byte) string {
	t.Helper()
	text := pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
	Must(t, os.WriteFile(path, text, 0o600))
	return string(text)
}
