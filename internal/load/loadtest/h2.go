package loadtest

import (
	"net/http"
	"strings"

	"benchmatrix/internal/load"
)

var h2Tests = []test{
	{"the protocol asked for is the one spoken", over(allWires, protocolSpoken)},
	{"h2 never falls back", over(h2Wires, noFallback)},
	{"a reset h2 stream is not retried", over(h2Wires, resetStream)},
	{"h2 streams that break", over(h2Wires, brokenStreams)},
}

func protocolSpoken(c *check, w wire) {
	s, job := w.handle(c, 3, 1, func(s *server, _ http.ResponseWriter, r *http.Request) { s.note(r.Proto) })
	c.ended(c.measure(job), ended{ok: 3})
	c.noted(s, map[string]int64{map[load.Protocol]string{load.HTTP11: "HTTP/1.1", load.H2: "HTTP/2.0"}[w.protocol]: 3})
}

func noFallback(c *check, w wire) {
	older := wire{protocol: load.HTTP11, secure: w.secure}
	// The scripted server offers no protocol in its handshake, and net/http only HTTP/1.1.
	_, scripted := older.play(c, 3, 1, answer(hello))
	_, standard := older.handle(c, 3, 1, sayHello)
	for _, job := range []load.Job{scripted, standard} {
		job.Protocol = load.H2
		sample := c.measure(job)
		c.ended(sample, ended{connErrors: 3})
		for _, failure := range sample.Failures {
			if !strings.Contains(failure.Reason, "HTTP/2") {
				c.Errorf("the reason %q does not name HTTP/2", failure.Reason)
			}
		}
	}
}

func brokenStreams(c *check, w wire) {
	s, job := w.handle(c, 9, 1, func(s *server, w http.ResponseWriter, r *http.Request) {
		switch s.requests.Load() % 3 {
		case 1:
			w.Header().Set("Content-Length", "6")
		case 2:
			flush(w)
			panic(http.ErrAbortHandler)
		}
		sayHello(s, w, r)
	})
	sample := c.measure(job)
	c.ended(sample, ended{ok: 3, connErrors: 6})
	c.equal("requests at the server", s.requests.Load(), 9)
	c.within("reasons, which must not differ by stream", int64(len(sample.Failures)), 1, 2)
}

func resetStream(c *check, w wire) {
	s, job := w.handle(c, 4, 1, func(s *server, _ http.ResponseWriter, _ *http.Request) {
		if s.requests.Load() == 2 {
			panic(http.ErrAbortHandler)
		}
	})
	sample := c.measure(job)
	c.ended(sample, ended{ok: 3, connErrors: 1})
	c.failedWith(sample, load.FaultClosed, "INTERNAL_ERROR")
	c.equal("requests at the server", s.requests.Load(), 4)
}
