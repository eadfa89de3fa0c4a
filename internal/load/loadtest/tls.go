package loadtest

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"benchmatrix/internal/load"
	"benchmatrix/internal/testbed"
)

var tlsTests = []test{
	{"certificates are verified", over(tlsWires, verification)},
	{"server names", over(tlsWires, serverNames)},
	{"client certificates", over(tlsWires, clientCertificates)},
	{"full handshakes unless resumed", over(tlsWires, resumption)},
	{"TLS to a plain server", over(tlsWires, tlsToPlainServer)},
	{"a handshake that stalls", over(tlsWires, stalledHandshake)},
}

// expire returns the certificate as it would be had it ended a minute ago, signed by itself.
func (c *check) expire(certificate tls.Certificate) (expired tls.Certificate, certPEM string) {
	template := *certificate.Leaf
	template.NotAfter = time.Now().Add(-time.Minute)
	der, err := x509.CreateCertificate(rand.Reader, &template, &template, template.PublicKey, certificate.PrivateKey)
	c.must(err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: certificate.PrivateKey},
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func verification(c *check, w wire) {
	ours, others := testbed.NewCertificates(c.T), testbed.NewCertificates(c.T)
	good := ours.Server.TLS
	expired, expiredPEM := c.expire(good)
	for name, want := range map[string]struct {
		server  tls.Certificate
		client  load.TLS
		failure string
	}{
		"by default":        {good, load.TLS{}, "not trusted"},
		"another authority": {good, load.TLS{CAPEM: others.CAPEM}, "not trusted"},
		"another name":      {good, load.TLS{CAPEM: ours.CAPEM, ServerName: "other.test"}, "not for other.test"},
		"expired":           {expired, load.TLS{CAPEM: expiredPEM}, "expired"},
		"trusted":           {good, load.TLS{CAPEM: others.CAPEM + ours.CAPEM}, ""},
		"insecure":          {expired, load.TLS{Insecure: true}, ""},
	} {
		c.sub(name, func(c *check) {
			s := c.serveHTTP(w.protocol, serverConfig(want.server), sayHello)
			job := get(s.url, 2, 1)
			job.Protocol, job.Target.TLS = w.protocol, want.client
			sample := c.measure(job)
			if want.failure == "" {
				c.ended(sample, ended{ok: 2})
				return
			}
			c.ended(sample, ended{connErrors: 2})
			c.failedWith(sample, load.FaultTLS, want.failure)
			c.saw(s, 0, 2)
		})
	}
}

func serverNames(c *check, w wire) {
	s, job := w.handle(c, 1, 1, func(s *server, _ http.ResponseWriter, r *http.Request) { s.note(r.TLS.ServerName) })
	c.ended(c.measure(job), ended{ok: 1})
	job.Target.URLs[0], job.Target.ConnectTo = "https://"+originName+":8443/", s.address
	c.ended(c.measure(job), ended{ok: 1})
	job.Target.TLS.ServerName = "localhost"
	c.ended(c.measure(job), ended{ok: 1})
	c.noted(s, map[string]int64{"": 1, originName: 1, "localhost": 1})
}

func clientCertificates(c *check, w wire) {
	clients := testbed.NewCertificates(c.T)
	config, trust := w.configs(c)
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, clients.Pool
	s := c.serveHTTP(w.protocol, config, sayHello)
	job := get(s.url, 2, 1)
	job.Protocol, job.Target.TLS = w.protocol, trust
	c.ended(c.measure(job), ended{connErrors: 2})
	job.Target.TLS.CertPEM, job.Target.TLS.KeyPEM = clients.Client.CertPEM, clients.Client.KeyPEM
	c.ended(c.measure(job), ended{ok: 2})
	c.saw(s, 2, 3)
}

func resumption(c *check, w wire) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		for resume, want := range map[bool]map[string]int64{false: {"false": 4}, true: {"false": 1, "true": 3}} {
			config, trust := w.configs(c)
			config.MaxVersion, trust.Resume = version, resume
			s := c.serveHTTP(w.protocol, config, func(s *server, _ http.ResponseWriter, r *http.Request) {
				s.note(fmt.Sprint(r.TLS.DidResume))
			})
			job := get(s.url, 4, 1)
			job.Protocol, job.Keepalive, job.Target.TLS = w.protocol, false, trust
			c.ended(c.measure(job), ended{ok: 4})
			c.noted(s, want)
		}
	}
}

func tlsToPlainServer(c *check, w wire) {
	s := c.serve(func(p *peer) {
		p.send(sized(400, "this port is not for TLS"))
		_, _ = io.Copy(io.Discard, p.in)
	})
	job := get(strings.Replace(s.url, "http:", "https:", 1), 2, 1)
	job.Protocol = w.protocol
	sample := c.measure(job)
	c.ended(sample, ended{connErrors: 2})
	c.failedWith(sample, load.FaultTLS, "")
}

func stalledHandshake(c *check, w wire) {
	s := c.serve(func(p *peer) { _, _ = io.Copy(io.Discard, p.in) })
	job := get("https://"+s.address, 2, 2)
	job.Protocol, job.Timeout = w.protocol, 100*time.Millisecond
	sample := c.measure(job)
	c.ended(sample, ended{timeouts: 2})
	c.failedWith(sample, load.FaultTimeout, "connecting")
	c.equal("connections", sample.Connections, 0)
}
