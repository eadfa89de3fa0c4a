//go:build linux

package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
)

const (
	subject    = "benchmatrix"
	wrk        = "wrk"
	ab         = "ab"
	h2load     = "h2load"
	h1load     = "h1load"
	bombardier = "bombardier"
)

// load is what a client is asked to do.
type load struct {
	url, caFile string
	connections int
	keepalive   bool
	// protocol is empty for HTTP/1.1. It and streams are for benchmatrix and h2load.
	protocol matrix.Protocol
	streams  int
	// requests replaces seconds, for benchmatrix and ab.
	seconds, requests int
	// latency asks for percentiles, which cost some clients extra.
	latency bool
	// log is a file for h2load's latencies. Reading them from a pipe would take the server's core.
	log string
	// target replaces the body of benchmatrix's target block, and lua is a script for wrk.
	target, lua string
}

// client is a load generator: how to call it, and how to read what it prints.
type client struct {
	name, path string
	arguments  func(*trial, load) []string
	parse      func(stdout string) (report, error)
}

var clients = []client{
	{name: subject, arguments: benchmatrixArguments, parse: parseBenchmatrix},
	{name: wrk, arguments: wrkArguments, parse: parseWrk},
	{name: ab, arguments: abArguments, parse: parseAb},
	{name: h2load, arguments: h2loadArguments, parse: parseH2load},
	{name: h1load, arguments: h1loadArguments, parse: parseH1load},
	{name: bombardier, arguments: bombardierArguments, parse: parseBombardier},
}

func clientNames() (names []string) {
	for _, c := range clients {
		names = append(names, c.name)
	}
	return names
}

func benchmatrixArguments(t *trial, l load) []string {
	length, trust, streams := fmt.Sprintf(`duration = "%ds"`, l.seconds), "", "null"
	if l.streams > 0 {
		streams = strconv.Itoa(l.streams)
	}
	if l.requests > 0 {
		length = fmt.Sprintf("requests = %d", l.requests)
	}
	if l.caFile != "" {
		trust = fmt.Sprintf("tls { ca_file = %q }", l.caFile)
	}
	return runArguments(t, fmt.Appendf(nil, `
target "reply" {
  %s
  %s
}
matrix "bench" {
  %s
  concurrency = %d
  keepalive   = %t
  protocol    = %q
  streams     = %s
}
`, cmp.Or(l.target, fmt.Sprintf("url = %q", l.url)), trust, length, l.connections, l.keepalive, cmp.Or(l.protocol, matrix.HTTP11), streams))
}

func runArguments(t *trial, matrixFile []byte) []string {
	dir := testbed.Dir(t)
	file := filepath.Join(dir, "bench.hcl")
	testbed.Must(t, os.WriteFile(file, matrixFile, 0o644))
	return []string{"run", file, "--out", filepath.Join(dir, "run"), "--format", "csv"}
}

func wrkArguments(t *trial, l load) []string {
	arguments := []string{"-t", "1", "-d", strconv.Itoa(l.seconds), "--timeout", "30s", "--latency"}
	if l.lua != "" {
		file := filepath.Join(testbed.Dir(t), "script.lua")
		testbed.Must(t, os.WriteFile(file, []byte(l.lua), 0o644))
		arguments = append(arguments, "-s", file)
	}
	return l.finish(arguments...)
}

func h2loadArguments(_ *trial, l load) []string {
	arguments := []string{"-t", "1", "-m", strconv.Itoa(max(l.streams, 1))}
	if l.protocol == "" {
		arguments = append(arguments, "--h1")
	}
	if l.log != "" {
		arguments = append(arguments, "--log-file", l.log)
	}
	if !l.keepalive {
		// With -D, h2load 1.52 never stops if the server closes its connections.
		return l.finish(append(arguments, "-n", strconv.Itoa(l.seconds*4000))...)
	}
	return l.finish(append(arguments, "-D", strconv.Itoa(l.seconds))...)
}

func h1loadArguments(_ *trial, l load) []string {
	return l.finish("-t", "1", "-S", "-d", strconv.Itoa(l.seconds))
}

func bombardierArguments(_ *trial, l load) []string {
	arguments := []string{"-d", strconv.Itoa(l.seconds) + "s", "--timeout", "30s", "--insecure", "--print", "result", "--format", "json"}
	if l.latency {
		arguments = append(arguments, "--latencies")
	}
	return l.finish(arguments...)
}

// finish adds what all peers but ab spell alike.
func (l load) finish(arguments ...string) []string {
	if !l.keepalive {
		arguments = append(arguments, "-H", "Connection: close")
	}
	return append(arguments, "-c", strconv.Itoa(l.connections), l.url)
}

func abArguments(_ *trial, l load) []string {
	arguments := []string{"-q", "-n", strconv.Itoa(l.requests)}
	if l.requests == 0 {
		// Unless -n follows it, -t stops at 50,000 requests.
		arguments = []string{"-q", "-t", strconv.Itoa(l.seconds), "-n", strconv.Itoa(l.seconds * 1_000_000)}
	}
	if l.latency {
		arguments = append(arguments, "-e", "/dev/stdout")
	}
	if l.keepalive {
		arguments = append(arguments, "-k")
	}
	return append(arguments, "-c", strconv.Itoa(l.connections), l.url)
}
