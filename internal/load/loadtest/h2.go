package loadtest

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/http2"

	"benchmatrix/internal/load"
)

var h2Tests = []test{
	{"the protocol asked for is the one spoken", over(allWires, protocolSpoken)},
	{"h2 never falls back", over(h2Wires, noFallback)},
	{"a reset h2 stream is not retried", over(h2Wires, resetStream)},
	{"h2 streams that break", over(h2Wires, brokenStreams)},
	{"a reset in a large body is noticed", over(h2Wires, resetInLargeBody)},
	{"streams that GOAWAY cuts off are sent again", cutOffStreams},
	{"refused streams are sent again", refusedStreams},
	{"the server's limit of streams", streamLimit},
	{"a stream that hangs leaves the others", hangingStream},
	{"a stream that the server took is not sent again", takenStreams},
	{"a retired h2 connection closes with its last stream", retiredConnection},
	{"an h2 connect is timed from its own start", slowConnect},
	{"h2 settings that come with a proxy's reply", settingsBehindTunnel},
}

func protocolSpoken(c *check, w wire) {
	s, job := w.handle(c, 3, 1, func(s *server, _ http.ResponseWriter, r *http.Request) { s.note(r.Proto) })
	c.ended(c.measure(job), ended{ok: 3})
	c.noted(s, map[string]int64{map[load.Protocol]string{load.HTTP11: "HTTP/1.1", load.H2: "HTTP/2.0", load.H3: "HTTP/3.0"}[w.protocol]: 3})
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

func resetInLargeBody(c *check, w wire) {
	_, job := w.handle(c, 3, 1, func(_ *server, w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "500000")
		_, _ = w.Write(make([]byte, 1000))
		flush(w)
		c.pause(5 * time.Millisecond)
		panic(http.ErrAbortHandler)
	})
	job.Timeout = testTimeout / 3
	sample := c.measure(job)
	c.ended(sample, ended{connErrors: 3})
	c.failedWith(sample, load.FaultClosed, "INTERNAL_ERROR")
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

// framed is a scripted HTTP/2 server. answer gets each request's stream, and its number on the connection from 1.
func framed(answer func(p *peer, frames *http2.Framer, stream uint32, number int), settings ...http2.Setting) script {
	return func(p *peer) {
		_, _ = p.in.Discard(len(http2.ClientPreface))
		frames := http2.NewFramer(p.conn, p.in)
		_ = frames.WriteSettings(settings...)
		for number := 1; ; {
			frame, err := frames.ReadFrame()
			if err != nil {
				return
			} else if headers, ok := frame.(*http2.HeadersFrame); ok {
				p.number = p.server.requests.Add(1)
				answer(p, frames, headers.StreamID, number)
				number++
			}
		}
	}
}

func sayOK(frames *http2.Framer, stream uint32) {
	const status200 = 0x88
	_ = frames.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: []byte{status200}, EndHeaders: true, EndStream: true})
}

func posting(url string, requests int64, concurrency, streams int) load.Job {
	job := get(url, requests, concurrency)
	job.Protocol, job.Streams, job.Target.Method, job.Target.Body = load.H2, streams, http.MethodPost, []byte("pay")
	return job
}

func cutOffStreams(c *check) {
	const perConnection = 3
	s := c.serve(framed(func(p *peer, frames *http2.Framer, stream uint32, number int) {
		if number == perConnection {
			_ = frames.WriteGoAway(stream, http2.ErrCodeNo, nil)
		}
		if number <= perConnection {
			p.server.note("processed")
			sayOK(frames, stream)
		}
	}))
	sample := c.measure(posting(s.url, 60, 1, 20))
	c.ended(sample, ended{ok: 60})
	c.noted(s, map[string]int64{"processed": 60})
	c.equal("connections", sample.Connections, 60/perConnection)
	c.within("retries", sample.Retries, s.requests.Load()-60, 60*20)
}

func refusedStreams(c *check) {
	refuse := func(isRefused func(*peer) bool) *server {
		return c.serve(framed(func(p *peer, frames *http2.Framer, stream uint32, _ int) {
			if isRefused(p) {
				_ = frames.WriteRSTStream(stream, http2.ErrCodeRefusedStream)
			} else {
				sayOK(frames, stream)
			}
		}))
	}
	s := refuse(func(p *peer) bool { return p.number%3 != 0 })
	sample := c.measure(posting(s.url, 4, 1, 1))
	c.ended(sample, ended{ok: 4})
	c.equal("retries", sample.Retries, 8)
	c.saw(s, 12, 1)

	sample = c.measure(posting(refuse(func(*peer) bool { return true }).url, 2, 1, 1))
	c.ended(sample, ended{connErrors: 2})
	c.failedWith(sample, load.FaultClosed, "refused")
}

func streamLimit(c *check) {
	var held []uint32
	s := c.serve(framed(func(_ *peer, frames *http2.Framer, stream uint32, _ int) {
		if held = append(held, stream); len(held) == 2 {
			sayOK(frames, held[1])
			sayOK(frames, held[0])
			held = nil
		}
	}, http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: 2}))
	sample := c.measure(posting(s.url, 20, 1, 5))
	c.ended(sample, ended{ok: 20})
	c.equal("the limit of streams", sample.StreamLimit, 2)
	c.saw(s, 20, 1)
}

func hangingStream(c *check) {
	s := c.serve(framed(func(p *peer, frames *http2.Framer, stream uint32, _ int) {
		if p.number != 2 {
			sayOK(frames, stream)
		}
	}))
	job := posting(s.url, 12, 1, 3)
	job.Timeout = time.Second
	sample := c.measure(job)
	c.ended(sample, ended{ok: 11, timeouts: 1})
	c.saw(s, 12, 1)
}

// takenStreams has a server die with a GET in hand, which the race with an idle close cannot explain.
func takenStreams(c *check) {
	for name, prove := range map[string]func(*http2.Framer, uint32){
		"GOAWAY": func(frames *http2.Framer, last uint32) {
			sayOK(frames, last-2)
			_ = frames.WriteGoAway(last, http2.ErrCodeInternal, nil)
		},
		"a later reply": sayOK,
	} {
		s := c.serve(framed(func(p *peer, frames *http2.Framer, stream uint32, number int) {
			if p.number <= 2 || p.number > 4 {
				sayOK(frames, stream)
			} else if number == 4 {
				prove(frames, stream)
				_ = p.conn.(*net.TCPConn).CloseWrite()
			}
		}))
		job := get(s.url, 4, 1)
		job.Protocol, job.Streams = load.H2, 2
		c.sub(name, func(c *check) {
			c.ended(c.measure(job), ended{ok: 3, connErrors: 1})
			c.saw(s, 4, 1)
		})
	}
}

// retiredConnection gives a reply only once the connection before is closed, whose users are idle.
func retiredConnection(c *check) {
	s := c.serve(func(p *peer) {
		framed(func(p *peer, frames *http2.Framer, stream uint32, _ int) {
			if p.number == 2 {
				c.await(func() bool { return p.server.noted()["closed"] > 0 })
			}
			if sayOK(frames, stream); p.number == 1 {
				c.pause(20 * time.Millisecond)
				_ = frames.WriteGoAway(stream, http2.ErrCodeNo, nil)
			}
		})(p)
		p.server.note("closed")
	})
	// The second user starts half a pause after the first, and times out before that goes on.
	job := posting(s.url, 3, 1, 2)
	job.Think, job.Timeout = 1200*time.Millisecond, 500*time.Millisecond
	c.ended(c.measure(job), ended{ok: 3})
}

// slowConnect opens a connection only after the request that dialled it has timed out and been followed by another.
func slowConnect(c *check) {
	const timeout = 400 * time.Millisecond
	origin := framed(func(_ *peer, frames *http2.Framer, stream uint32, _ int) { sayOK(frames, stream) })
	proxy := c.serve(func(p *peer) {
		if !p.next() {
			return
		} else if p.number > 1 {
			_, _ = io.Copy(io.Discard, p.in)
			return
		}
		c.await(func() bool { return p.server.connections.Load() > 1 })
		p.send("HTTP/1.1 200 OK\r\n\r\n")
		origin(p)
	})
	job := posting("http://"+originName, 3, 1, 2)
	job.Target.Proxy, job.Timeout, job.Rate = proxy.url, timeout, 4
	// A machine that stalls lets both requests time out, and then nothing connects.
	if sample := c.measure(job); sample.Connections > 0 {
		c.between("the connect", sample.Connect.Max, timeout/2, testTimeout)
	}
}

func settingsBehindTunnel(c *check) {
	proxy := c.serve(func(p *peer) {
		if !p.next() {
			return
		}
		opening := bytes.NewBufferString("HTTP/1.1 200 OK\r\n\r\n")
		_ = http2.NewFramer(opening, nil).WriteSettings()
		p.send(opening.String())
		_, _ = p.in.Discard(len(http2.ClientPreface))
		frames := http2.NewFramer(p.conn, p.in)
		for frame, err := frames.ReadFrame(); err == nil; frame, err = frames.ReadFrame() {
			if header := frame.Header(); header.Type == http2.FrameHeaders {
				sayOK(frames, header.StreamID)
			}
		}
	})
	job := posting("http://"+originName, 3, 1, 1)
	job.Target.Proxy = proxy.url
	c.ended(c.measure(job), ended{ok: 3})
}
