package loadtest

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"benchmatrix/internal/load"
	"benchmatrix/internal/testbed"
)

var routeTests = []test{
	{"IPv6", ipv6},
	{"localhost on one address family", localhost},
	{"resolved addresses", resolvedAddresses},
	{"connect_to", over(allWires, connectTo)},
	{"Unix socket", unixSocket},
	{"proxy in absolute form", proxyAbsoluteForm},
	{"proxy tunnel", over(tlsWires, proxyTunnel)},
	{"proxy refuses a tunnel", over(tlsWires, proxyRefuses)},
}

func noteHost(p *peer) {
	for p.next() {
		p.server.note(p.field("Host"))
		p.send(hello)
	}
}

func ipv6(c *check) {
	listener, err := new(net.ListenConfig).Listen(c.Context(), "tcp", "[::1]:0")
	if err != nil {
		testbed.Missing(c.T, "this machine has no IPv6 loopback: "+err.Error())
	}
	s := c.serveOn(listener, noteHost)
	sample := c.measure(get(s.url, 4, 2))
	c.ended(sample, ended{ok: 4})
	c.noted(s, map[string]int64{s.address: 4})
	c.same("address", sample.Address, s.address)
}

func localhost(c *check) {
	addresses, err := net.DefaultResolver.LookupHost(c.Context(), "localhost")
	c.must(err)
	for _, ip := range addresses {
		listener, err := new(net.ListenConfig).Listen(c.Context(), "tcp", net.JoinHostPort(ip, "0"))
		if err != nil {
			continue // Containers often name ::1 without having it.
		}
		s := c.serveOn(listener, noteHost)
		_, port, _ := net.SplitHostPort(s.address)
		sample := c.measure(get("http://localhost:"+port, 4, 2))
		c.ended(sample, ended{ok: 4})
		c.noted(s, map[string]int64{"localhost:" + port: 4})
		c.same("address", sample.Address, s.address)
	}
}

func resolvedAddresses(c *check) {
	s := c.serve(noteHost)
	job := get("http://"+originName, 2, 1)
	job.Target.Addresses = map[string]string{originName + ":80": s.address}
	c.ended(c.measure(job), ended{ok: 2})
	c.noted(s, map[string]int64{originName: 2})
}

func connectTo(c *check, w wire) {
	s, job := w.handle(c, 4, 2, func(s *server, _ http.ResponseWriter, r *http.Request) { s.note(r.Host) })
	job.Target.URLs[0], job.Target.ConnectTo = w.scheme()+"://"+originName+":8443/", s.address
	sample := c.measure(job)
	c.ended(sample, ended{ok: 4})
	c.noted(s, map[string]int64{originName + ":8443": 4})
	c.same("address", sample.Address, s.address)
}

func unixSocket(c *check) {
	// A test's own folder may have a longer name than a socket's path can hold.
	dir, err := os.MkdirTemp("", "unix")
	c.must(err)
	c.Cleanup(func() { _ = os.RemoveAll(dir) })
	job := get("http://"+originName+"/", 6, 2)
	job.Target.ConnectTo = "unix:" + filepath.Join(dir, "s")
	sample := c.measure(job)
	c.ended(sample, ended{connErrors: 6})
	c.failedWith(sample, load.FaultRefused, "socket")

	listener, err := new(net.ListenConfig).Listen(c.Context(), "unix", filepath.Join(dir, "s"))
	c.must(err)
	s := c.serveOn(listener, answer(sized(200, strings.Repeat("x", 700_000))))
	sample = c.measure(job)
	c.ended(sample, ended{ok: 6})
	c.saw(s, 6, 2)
	c.equal("bytes", sample.Bytes, 6*700_000)
}

func proxyAbsoluteForm(c *check) {
	proxy := c.serve(func(p *peer) {
		for p.next() {
			p.server.note(strings.Join([]string{p.requestLine(), p.field("Host"), p.field("Proxy-Authorization"), p.field("Authorization")}, ","))
			p.send(hello)
		}
	})
	job := get("http://ann:a@"+originName+"/a?b#c", 4, 2)
	job.Target.Proxy = "http://bob:b%21@" + proxy.address
	c.ended(c.measure(job), ended{ok: 4})
	c.saw(proxy, 4, 2)
	c.noted(proxy, map[string]int64{
		"GET http://" + originName + "/a?b HTTP/1.1," + originName + "," + basic("bob:b!") + "," + basic("ann:a"): 4,
	})
}

func proxyTunnel(c *check, w wire) {
	origin, job := w.handle(c, 6, 2, func(s *server, _ http.ResponseWriter, r *http.Request) {
		s.note(r.RequestURI + r.Header.Get("Proxy-Authorization"))
	})
	proxy := c.serve(func(p *peer) {
		if !p.next() {
			return
		}
		p.server.note(p.requestLine() + "," + p.field("Proxy-Authorization") + "," + p.field("X-Token"))
		conn, err := new(net.Dialer).DialContext(c.Context(), "tcp", origin.address)
		if err != nil {
			return
		}
		defer closeWithTest(c, conn)()
		p.send("HTTP/1.0 200 Connection established\r\n\r\n")
		go func() { _, _ = io.Copy(p.conn, conn) }()
		_, _ = io.Copy(conn, p.in)
	})
	job.Target.URLs[0], job.Target.Proxy = "https://"+originName+"/a", "http://bob:b@"+proxy.address
	job.Target.Headers = []load.Header{{Name: "X-Token", Value: "for the origin alone"}}
	c.ended(c.measure(job), ended{ok: 6})
	c.saw(origin, 6, 2)
	c.noted(origin, map[string]int64{"/a": 6})
	c.noted(proxy, map[string]int64{"CONNECT " + originName + ":443 HTTP/1.1," + basic("bob:b") + ",": 2})
}

func proxyRefuses(c *check, w wire) {
	proxy := c.serve(answer(sized(407, "who?")))
	job := get("https://"+originName+"/", 3, 1)
	job.Protocol, job.Target.Proxy = w.protocol, proxy.url
	sample := c.measure(job)
	c.ended(sample, ended{connErrors: 3})
	c.failedWith(sample, load.FaultProxy, "407")
}
