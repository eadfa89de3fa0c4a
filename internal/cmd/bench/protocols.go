//go:build linux

package main

import (
	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
)

func protocolScenarios() []scenario {
	return []scenario{
		http2Scenario("small", "1.5 kB", false, load{url: "/small"}),
		http2Scenario("small-tls", "1.5 kB, TLS", true, load{url: "/small"}),
		http2Scenario("medium", "140 kB", false, load{url: "/medium"}),
		http2Scenario("medium-tls", "140 kB, TLS", true, load{url: "/medium"}),
		http2Scenario("streams", "1.5 kB, 10 streams", false, load{url: "/small", streams: 10}),
		http2Scenario("streams-tls", "1.5 kB, 10 streams, TLS", true, load{url: "/small", streams: 10}),
		http2Scenario("connections", "1.5 kB, 5,000 connections", false, load{url: "/small", connections: 5000}),
		http2Scenario("connections-tls", "1.5 kB, 5,000 connections, TLS", true, load{url: "/small", connections: 5000}),
		{
			name: "h3", title: "HTTP/3, 1.5 kB, against Caddy", clients: []string{subject}, needs: "caddy",
			measure: measureHTTP3, metrics: []metric{cpuPerRequest, cpuOverHTTP2},
		},
	}
}

func measureHTTP3(t *trial, h *harness, c client) figures {
	cpu := func(protocol matrix.Protocol) float64 {
		caddy := testbed.StartCaddy(t, testbed.CaddyOptions{Files: replySizes, NoAccessLog: true})
		l := load{url: caddy.URL + "/small", caFile: caddy.Certificates.CAFile, connections: connections, keepalive: true, protocol: protocol}
		return cost(h.runClient(t, c, l))[cpuPerRequest]
	}
	h2, h3 := cpu(matrix.H2), cpu(matrix.H3)
	return figures{cpuPerRequest: h3, cpuOverHTTP2: h3 / h2}
}

// http2Scenario takes a load whose url is a path.
func http2Scenario(name, title string, secure bool, l load) scenario {
	s := scenario{name: "h2-" + name, title: "HTTP/2, " + title, clients: []string{subject, h2load}, metrics: []metric{cpuPerRequest}}
	if l.protocol, l.keepalive = matrix.H2, true; l.connections == 0 {
		l.connections = connections
	} else {
		s.metrics = append(s.metrics, memory, requestRate)
	}
	for _, m := range s.metrics {
		s.compared = append(s.compared, ratio{m, []string{h2load}})
	}
	s.measure = func(t *trial, h *harness, c client) figures {
		nginx, l := startHTTP2(t, secure, "", ""), l
		if secure {
			l.url, l.caFile = nginx.TLSURL+l.url, nginx.Certificates.CAFile
		} else {
			l.url = nginx.H2CURL + l.url
		}
		return cost(h.runClient(t, c, l))
	}
	return s
}

// startHTTP2 turns sendfile off, with which nginx leaves each reply without TLS waiting for an acknowledgement.
func startHTTP2(t *trial, secure bool, inHTTP, inServer string) *testbed.Nginx {
	return testbed.StartNginx(t, testbed.NginxOptions{Files: replySizes, TLS: secure, H2C: true, NoAccessLog: true, HTTP: inHTTP, Server: "sendfile off; " + inServer})
}
