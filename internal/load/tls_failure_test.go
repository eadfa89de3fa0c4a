package load_test

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"benchmatrix/internal/load"
	"benchmatrix/internal/testbed"
)

// reissue writes the server's certificate again, changed and signed by itself.
func reissue(t *testing.T, pair testbed.KeyPair, change func(*x509.Certificate)) (file, text string) {
	t.Helper()
	template := *pair.TLS.Leaf
	change(&template)
	der, err := x509.CreateCertificate(rand.Reader, &template, &template, template.PublicKey, pair.TLS.PrivateKey)
	testbed.Must(t, err)
	file, text = filepath.Join(testbed.Dir(t), "server.crt"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	testbed.Must(t, os.WriteFile(file, []byte(text), 0o600))
	return file, text
}

func TestATLSFailureNamesItsReasonAndItsFix(t *testing.T) {
	ours := testbed.NewCertificates(t)
	expiredFile, expiredPEM := reissue(t, ours.Server, func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) })
	namelessFile, namelessPEM := reissue(t, ours.Server, func(c *x509.Certificate) { c.DNSNames, c.IPAddresses = nil, nil })

	var nginxHosts, apacheHosts strings.Builder
	onNginx := func(certificate, directives string) string {
		port := testbed.FreePort(t)
		fmt.Fprintf(&nginxHosts, "server { listen 127.0.0.1:%d ssl; ssl_certificate %s; ssl_certificate_key %s; %s }\n", port, certificate, ours.Server.KeyFile, directives)
		return fmt.Sprintf("https://127.0.0.1:%d/", port)
	}
	onApache := func(directives string) string {
		port := testbed.FreePort(t)
		fmt.Fprintf(&apacheHosts, "Listen 127.0.0.1:%d\n<VirtualHost 127.0.0.1:%[1]d>\nSSLEngine on\nSSLCertificateFile %s\nSSLCertificateKeyFile %s\nSSLCACertificateFile %s\n%s\n</VirtualHost>\n",
			port, ours.Server.CertFile, ours.Server.KeyFile, ours.CAFile, directives)
		return fmt.Sprintf("https://127.0.0.1:%d/", port)
	}
	withCertificate := func(pair testbed.KeyPair) load.TLS {
		return load.TLS{Insecure: true, CertPEM: pair.CertPEM, KeyPEM: pair.KeyPEM}
	}
	good, insecure := ours.Server.CertFile, load.TLS{Insecure: true}
	ordinary, verifying := onNginx(good, ""), onApache("SSLVerifyClient require")
	verifying12 := onApache("SSLProtocol TLSv1.2\nSSLVerifyClient require")
	resetting, err := net.Listen("tcp", "127.0.0.1:0")
	testbed.Must(t, err)
	defer resetting.Close()
	go func() {
		for conn, err := resetting.Accept(); err == nil; conn, err = resetting.Accept() {
			_, _ = conn.Read(make([]byte, 1)) // A close with unread data is a reset.
			conn.Close()
		}
	}()
	cases := map[string]struct {
		url         string
		tls         load.TLS
		reason, fix string
	}{
		"plain HTTP":    {onApache("SSLEngine off"), insecure, "does not speak TLS", "http://"},
		"reset":         {"https://" + resetting.Addr().String(), insecure, "closed during the TLS handshake", "server_name"},
		"other cipher":  {onNginx(good, "ssl_protocols TLSv1.2; ssl_ciphers ECDHE-ECDSA-AES128-CCM;"), insecure, "shared cipher", "ChaCha20"},
		"other group":   {onNginx(good, "ssl_protocols TLSv1.3; ssl_ecdh_curve prime256v1;"), load.TLS{Insecure: true, Groups: "x25519"}, "shared cipher or group", "groups"},
		"other version": {verifying12, load.TLS{Insecure: true, Version: "1.3"}, "no shared TLS version", "tls block"},
		"old version":   {onApache("SSLProtocol TLSv1.1"), insecure, "no shared TLS version", "1.2"},
		"unknown name":  {onNginx(good, "ssl_reject_handshake on;"), insecure, "does not know the TLS server name", "server_name"},

		"untrusted": {ordinary, load.TLS{}, "not trusted", "ca_file"},
		"misnamed":  {ordinary, load.TLS{CAPEM: ours.CAPEM, ServerName: "other.test"}, "not for other.test", "server_name"},
		"expired":   {onNginx(expiredFile, ""), load.TLS{CAPEM: expiredPEM}, "expired", "insecure"},
		"nameless":  {onNginx(namelessFile, ""), load.TLS{CAPEM: namelessPEM}, "no subject alternative name", "insecure"},

		"no client certificate":           {verifying, insecure, "wants a client certificate", "cert_file"},
		"no client certificate, TLS 1.2":  {verifying12, insecure, "wants a client certificate", "cert_file"},
		"a server's certificate":          {verifying, withCertificate(ours.Server), "refused the client certificate", "cert_file"},
		"a server's certificate, TLS 1.2": {verifying12, withCertificate(ours.Server), "refused the client certificate", "cert_file"},
		"another authority's certificate": {verifying, withCertificate(testbed.NewCertificates(t).Client), "client certificate", "cert_file"},
		"renegotiation": {
			onApache("SSLProtocol TLSv1.2\n<Location />\nSSLVerifyClient require\n</Location>"), insecure, "renegotiation", "cert_file",
		},
	}
	testbed.StartNginx(t, testbed.NginxOptions{HTTP: nginxHosts.String()})
	testbed.StartApache(t, testbed.ApacheOptions{Modules: []string{"ssl"}, Directives: apacheHosts.String()})

	for engineName, engine := range engines {
		check := func(name string, job load.Job, reason, fix string) {
			failures := measure(t, engine, job).Failures
			if len(failures) != 1 || !strings.Contains(failures[0].Reason, reason) || !strings.Contains(failures[0].Reason, fix) {
				t.Errorf("%s, %s: got %+v, want %q and %q", engineName, name, failures, reason, fix)
			}
		}
		for name, c := range cases {
			job := get(c.url, 2, 1)
			job.Target.TLS = c.tls
			check(name, job, c.reason, c.fix)
		}
		job := get(ordinary, 2, 1)
		job.Target.TLS, job.Protocol = insecure, load.H2
		check("ALPN", job, "does not offer HTTP/2", "protocol")
	}
}
