package exec

import (
	"strings"

	"benchmatrix/internal/load"
	"benchmatrix/matrix"
)

// newJob turns a cell into the engine's terms.
func newJob(c *matrix.Cell, target load.Target) load.Job {
	return load.Job{
		Target:   target,
		Requests: c.ID.Requests, Duration: c.ID.Duration, Concurrency: c.ID.Concurrency,
		Keepalive: c.ID.Keepalive, Protocol: load.Protocol(c.ID.Protocol), Rate: c.ID.Rate, Think: c.ID.Think,
		Timeout: c.Timeout, Deadline: c.Deadline, Interval: c.Interval,
		ConnectionsPerUser: c.ConnectionsPerUser, Seed: c.Seed,
	}
}

// newTarget also returns what it dials, that of its first URL first.
func newTarget(t *matrix.Target, builtInOrigin string) (target load.Target, dials []string, err error) {
	absolute := func(urls []string) []string {
		if !t.BuiltIn {
			return urls
		}
		joined := make([]string, len(urls))
		for i, u := range urls {
			if joined[i] = u; strings.HasPrefix(u, "/") {
				joined[i] = builtInOrigin + u
			}
		}
		return joined
	}
	target = load.Target{
		URLs: absolute(t.URLs), Assets: absolute(t.Assets), Method: t.Method, Body: []byte(t.Body),
		ExpectStatus: t.ExpectStatus, ExpectBody: []byte(t.ExpectBody),
		ConnectTo: t.ConnectTo, Proxy: t.Proxy, TLS: load.TLS(t.TLS),
	}
	for _, header := range t.Headers {
		target.Headers = append(target.Headers, load.Header(header))
	}
	if t.Size.Known {
		target.Size = &t.Size.Value
	}
	dials, err = target.Dials()
	return target, dials, err
}

// dialOf returns where a cell's load goes, with port 0 for a server that has yet to choose one.
func dialOf(c *matrix.Cell) string {
	_, dials, err := newTarget(c.Target.At(0), new(builtIn).origin())
	if err != nil {
		return "" // The forecast refuses such a target.
	}
	return dials[0]
}
