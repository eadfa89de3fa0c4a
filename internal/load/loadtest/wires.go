package loadtest

import (
	"crypto/tls"
	"slices"
	"strings"
	"sync"

	"benchmatrix/internal/load"
	"benchmatrix/internal/testbed"
)

// originName is in the test certificates. It is reserved and never resolves, so
// a job reaches it only by the route under test.
const originName = "example.test"

// wire is a protocol, with or without TLS.
type wire struct {
	name     string
	protocol load.Protocol
	secure   bool
}

var (
	plain = wire{"http", load.HTTP11, false}
	https = wire{"https", load.HTTP11, true}
	h2c   = wire{"h2c", load.H2, false}
	h2    = wire{"h2", load.H2, true}
	h3    = wire{"h3", load.H3, true}

	http1Wires = []wire{plain, https}
	h2Wires    = []wire{h2c, h2}
	tlsWires   = []wire{https, h2}
	tcpWires   = []wire{plain, https, h2c, h2}
	allWires   = []wire{plain, https, h2c, h2, h3}
)

// over makes a test that runs on all the wires at once. They mostly wait, so
// they share one of the few places that t.Parallel has.
func over(wires []wire, run func(*check, wire)) func(*check) {
	return func(c *check) {
		var running sync.WaitGroup
		for _, w := range wires {
			if !slices.Contains(c.except, w.name) {
				running.Go(func() { c.sub(w.name, func(c *check) { run(c, w) }) })
			}
		}
		running.Wait()
	}
}

// handle starts a net/http server on the wire, and returns a job that trusts it.
func (w wire) handle(c *check, requests int64, concurrency int, handle handler) (*server, load.Job) {
	c.Helper()
	config, trust := w.configs(c)
	s := c.serveHTTP(w.protocol, config, handle)
	job := get(s.url, requests, concurrency)
	job.Protocol, job.Target.TLS = w.protocol, trust
	return s, job
}

// play is handle for a scripted server.
func (w wire) play(c *check, requests int64, concurrency int, play script) (*server, load.Job) {
	c.Helper()
	config, trust := w.configs(c)
	listener := c.listen()
	if w.secure {
		listener = tls.NewListener(listener, config)
	}
	s := c.serveOn(listener, play)
	if w.secure {
		s.url = strings.Replace(s.url, "http:", "https:", 1)
	}
	job := get(s.url, requests, concurrency)
	job.Protocol, job.Target.TLS = w.protocol, trust
	return s, job
}

func (w wire) configs(c *check) (*tls.Config, load.TLS) {
	c.Helper()
	if !w.secure {
		return nil, load.TLS{}
	}
	certificates := testbed.NewCertificates(c.T)
	config := serverConfig(certificates.Server.TLS)
	if w.protocol == load.H2 {
		config.NextProtos = []string{"h2"}
	}
	return config, load.TLS{CAPEM: certificates.CAPEM}
}

func serverConfig(certificate tls.Certificate) *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{certificate}}
}

func (w wire) multiplexed() bool { return w.protocol == load.H2 || w.protocol == load.H3 }

func (w wire) scheme() string {
	if w.secure {
		return "https"
	}
	return "http"
}
