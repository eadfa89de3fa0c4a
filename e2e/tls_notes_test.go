package e2e

import (
	"fmt"
	"strings"
	"testing"

	"benchmatrix/internal/testbed"
)

func TestResumeSaysWhenItResumedNothing(t *testing.T) {
	t.Parallel()
	willing := testbed.StartNginx(t, testbed.NginxOptions{TLS: true, Server: "return 200;"})
	unwilling := testbed.StartNginx(t, testbed.NginxOptions{TLS: true, Server: "return 200; ssl_session_tickets off; ssl_session_cache off;"})
	for _, protocol := range []string{"http/1.1", "h2"} {
		measure := func(nginx *testbed.Nginx, requests int) row {
			return benchWorkspace(t, nginx.TLSURL, fmt.Sprintf(`
				target "page" {
				  %s
				}
				matrix "m" {
				  protocol    = %q
				  requests    = %d
				  concurrency = 1
				  keepalive   = false
				}`, tlsBlock(trusting(nginx), "resume = true"), protocol, requests)).measure(0)[0]
		}
		measure(unwilling, 20).wantNote("resumed none of 20 TLS handshakes", "ssl_session_tickets")
		measure(willing, 1).wantNote("resumed none of 1 TLS handshake", "more requests")
		if note := measure(willing, 20).text("note"); strings.Contains(note, "resumed none") {
			t.Errorf("%s: %s", protocol, note)
		}
	}
}

func TestAClientCertificateThatIsRefusedWithAStatus(t *testing.T) {
	t.Parallel()
	nginx := testbed.StartNginx(t, testbed.NginxOptions{TLS: true, ClientCert: true})
	fetchPage(t, 1, nginx.TLSURL, tlsBlock(trusting(nginx)), "").wantNote("status 400", "cert_file")
	fetchPage(t, 1, strings.Replace(nginx.TLSURL, "https:", "http:", 1), "", "").wantNote("status 400", "http://")

	pair := nginx.Certificates.Server
	apache := testbed.StartApache(t, testbed.ApacheOptions{Modules: []string{"ssl"}, Directives: fmt.Sprintf(
		"SSLEngine on\nSSLCertificateFile %s\nSSLCertificateKeyFile %s\nSSLCACertificateFile %s\n<Location />\nSSLVerifyClient require\n</Location>",
		pair.CertFile, pair.KeyFile, nginx.Certificates.CAFile)})
	fetchPage(t, 1, "https://"+apache.Address, tlsBlock(trusting(nginx)), "").wantNote("status 403", "SSLVerifyClient")
}
