//go:build linux

package main

import (
	"strings"

	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
)

// agreementScenarios show that the server sees the same load from benchmatrix as from its peers. In
// each the server is the limit, so a saving that kept it waiting would show as a lower rate.
func agreementScenarios() []scenario {
	// nginx hashes 200 kB for each request.
	hashing := `split_clients "` + strings.Repeat("$filler", 100) + `" $hashed { * 1; }`
	useHash := `set $filler "` + strings.Repeat("x", 2000) + `"; add_header X-Hashed $hashed;`
	return []scenario{
		agreementScenario("nginx", "A busy nginx, keep-alive", []string{wrk, ab, h2load}, func(t *trial) load {
			return load{url: startHTTP2(t, false, hashing, useHash).URL, keepalive: true}
		}),
		agreementScenario("nginx-h2", "A busy nginx, HTTP/2", []string{h2load}, func(t *trial) load {
			return load{url: startHTTP2(t, false, hashing, useHash).H2CURL, keepalive: true, protocol: matrix.H2}
		}),
		agreementScenario("apache", "Apache with 2 workers, new connections", []string{wrk, ab, h2load}, func(t *trial) load {
			return load{url: testbed.StartApache(t, testbed.ApacheOptions{Files: replySizes, Workers: 2}).URL}
		}),
	}
}

func agreementScenario(name, title string, peers []string, start func(*trial) load) scenario {
	s := scenario{name: "agree-" + name, title: title, clients: append([]string{subject}, peers...), metrics: []metric{requestRate, medianLatency}}
	for _, peer := range peers {
		s.compared = append(s.compared, ratio{requestRate, []string{peer}}, ratio{medianLatency, []string{peer}})
	}
	s.measure = func(t *trial, h *harness, c client) figures {
		l := start(t)
		l.url, l.connections, l.latency = l.url+"/small", connections, true
		_, reported := h.runClient(t, c, l)
		return figures{requestRate: reported.rps, medianLatency: reported.p50.Seconds() * 1000}
	}
	return s
}
