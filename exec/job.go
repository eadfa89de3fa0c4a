package exec

import (
	"cmp"
	"strings"

	"benchmatrix/internal/load"
	"benchmatrix/internal/xslices"
	"benchmatrix/matrix"
)

// newJob turns a cell into the engine's terms.
func newJob(c *matrix.Cell, target load.Target) load.Job {
	job := load.Job{
		Target:   target,
		Requests: c.ID.Requests, Duration: c.ID.Duration, Concurrency: c.ID.Concurrency, Streams: c.ID.Streams,
		Keepalive: c.ID.Keepalive, Protocol: load.Protocol(c.ID.Protocol), Rate: c.ID.Rate, Think: c.ID.Think,
		Poisson: c.Poisson, Ramp: c.Ramp, Timeout: c.Timeout, Deadline: c.Deadline, Interval: c.Interval,
		ConnectionsPerUser: c.ConnectionsPerUser, Seed: c.Seed,
	}
	if replay := target.Replay; replay != nil {
		job.Requests = min(cmp.Or(job.Requests, replay.Requests), replay.Requests)
	}
	return job
}

// newTarget turns a target into the engine's terms. Without the logs, it will do for all but sending.
func newTarget(t *matrix.Target, builtInOrigin string, logs logs) load.Target {
	absolute := func(url string) string {
		if t.BuiltIn && strings.HasPrefix(url, "/") {
			return builtInOrigin + url
		}
		return url
	}
	target := load.Target{
		URLs: t.URLs, Assets: t.Assets, Method: t.Method, Headers: newHeaders(t.Headers), Body: []byte(t.Body),
		Size: sizeOf(t.Size), ExpectStatus: t.ExpectStatus, ExpectBody: []byte(t.ExpectBody),
		InOrder: t.InOrder, Replay: logs.replayOf(t), Data: load.Table(t.Data),
		Cookies: t.Cookies, FollowRedirects: t.FollowRedirects, Origins: t.Origins,
		ConnectTo: t.ConnectTo, Proxy: t.Proxy, TLS: load.TLS(t.TLS), Sources: t.SourceAddresses,
	}
	if t.BuiltIn {
		target.URLs, target.Assets = xslices.Map(t.URLs, absolute), xslices.Map(t.Assets, absolute)
	}
	target.Requests = xslices.Map(t.Requests, func(r matrix.Request) load.Request {
		return load.Request{
			Name: r.Name, Weight: r.Weight, Once: r.Once, URL: absolute(r.URL), Method: r.Method, Headers: newHeaders(r.Headers), Body: []byte(r.Body),
			Size: sizeOf(r.Size), ExpectStatus: r.ExpectStatus, ExpectBody: []byte(r.ExpectBody),
			Captures: xslices.Map(r.Captures, func(c matrix.Capture) load.Capture { return load.Capture(c) }),
		}
	})
	return target
}

func newHeaders(headers []matrix.Header) []load.Header {
	return xslices.Map(headers, func(h matrix.Header) load.Header { return load.Header(h) })
}

func sizeOf(size matrix.Measured[int64]) *int64 {
	if !size.Known {
		return nil
	}
	return &size.Value
}

// dialOf returns where a cell's load goes, with port 0 for a server that has yet to choose one.
func dialOf(c *matrix.Cell) string {
	target := newTarget(c.Target.At(0), new(builtIn).origin(), nil)
	dials, err := target.Dials()
	if err != nil {
		return "" // The forecast refuses such a target.
	}
	return dials[0]
}
