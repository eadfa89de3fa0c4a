package loadtest

import (
	"errors"
	"net/http"
	"os"
	"strings"
	"time"

	"benchmatrix/internal/load"
)

var reuseTests = []test{
	{"the server says close", over(tcpWires, serverSaysClose)},
	{"a GET is sent again", over(http1Wires, getIsRetried)},
	{"a GET is sent again only once", retriedOnce},
	{"a POST is never sent again", over(http1Wires, postIsNotRetried)},
	{"a reply that has begun is not asked for again", begunIsNotRetried},
	{"the server closes without saying so", over(http1Wires, silentClose)},
	{"the server closes during a pause", over(http1Wires, closeDuringPause)},
	{"bytes after a reply", over(http1Wires, extraBytes)},
	{"a large body that is longer than declared", longerThanDeclared},
	{"the server closes first", serverClosesFirst},
}

func serverSaysClose(c *check, w wire) {
	s, job := w.handle(c, 9, 1, func(s *server, w http.ResponseWriter, r *http.Request) {
		if s.requests.Load()%3 == 0 {
			w.Header().Set("Connection", "close")
		}
		sayHello(s, w, r)
	})
	sample := c.measure(job)
	c.ended(sample, ended{ok: 9})
	c.saw(s, 9, sample.Connections)
	if w.protocol == load.H2 {
		// GOAWAY may follow the reply, and so cross the next request.
		c.within("connections", sample.Connections, 2, 3)
		return
	}
	c.equal("connections", sample.Connections, 3)
	c.equal("retries", sample.Retries, 0)
}

// dropSecond answers one request, and closes after reading the next.
func dropSecond(p *peer) {
	answerOnce(hello)(p)
	if p.next() && p.number%4 == 0 {
		p.reset()
	}
}

func getIsRetried(c *check, w wire) {
	s, job := w.play(c, 4, 1, dropSecond)
	sample := c.measure(job)
	c.ended(sample, ended{ok: 4})
	c.saw(s, 7, 4)
	c.equal("retries", sample.Retries, 3)
	c.equal("connections", sample.Connections, 4)
}

func retriedOnce(c *check) {
	s := c.serve(func(p *peer) {
		for p.next() && p.number == 1 {
			p.send(hello)
		}
	})
	sample := c.measure(get(s.url, 2, 1))
	c.ended(sample, ended{ok: 1, connErrors: 1})
	c.saw(s, 3, 2)
	c.equal("retries", sample.Retries, 1)
}

func postIsNotRetried(c *check, w wire) {
	s, job := w.play(c, 4, 1, dropSecond)
	job.Target.Method, job.Target.Body = http.MethodPost, []byte("pay")
	sample := c.measure(job)
	c.ended(sample, ended{ok: 2, connErrors: 2})
	c.failedWith(sample, load.FaultClosed, "")
	c.saw(s, 4, 2)
	c.equal("retries", sample.Retries, 0)
}

func begunIsNotRetried(c *check) {
	s := c.serve(func(p *peer) {
		answerOnce(hello)(p)
		answerOnce("H")(p)
	})
	sample := c.measure(get(s.url, 2, 1))
	c.ended(sample, ended{ok: 1, connErrors: 1})
	c.saw(s, 2, 1)
	c.equal("retries", sample.Retries, 0)
}

func silentClose(c *check, w wire) {
	s, job := w.play(c, 40, 4, answerOnce(hello))
	sample := c.measure(job)
	c.ended(sample, ended{ok: 40})
	c.saw(s, 40, 40)
	c.within("retries", sample.Retries, 0, 36)
}

// A keep-alive timeout shorter than the think time must not cost a POST.
func closeDuringPause(c *check, w wire) {
	for name, farewell := range map[string]string{"silently": "", "with a 408": sized(408, "")} {
		c.sub(name, func(c *check) {
			s, job := w.play(c, 2, 1, func(p *peer) {
				answerOnce(hello)(p)
				c.pause(5 * time.Millisecond)
				p.send(farewell)
			})
			job.Target.Method, job.Think = http.MethodPost, 500*time.Millisecond
			sample := c.measure(job)
			c.ended(sample, ended{ok: 2})
			c.saw(s, 2, 2)
			c.equal("retries", sample.Retries, 0)
		})
	}
}

// What follows a reply must never be taken for the next one.
func extraBytes(c *check, w wire) {
	for name, extra := range map[string]string{"a line end": "\r\n", "junk": "junk", "a second reply": sized(500, "")} {
		c.sub(name, func(c *check) {
			s, job := w.play(c, 5, 1, answer(hello+extra))
			sample := c.measure(job)
			c.ended(sample, ended{ok: 5})
			c.equal("requests at the server", s.requests.Load(), 5)
			c.equal("bytes", sample.Bytes, 25)
		})
	}
}

// The body is large enough to be dropped unseen, and small enough to arrive in one piece.
func longerThanDeclared(c *check) {
	s := c.serve(func(p *peer) {
		for p.next() {
			p.send(okLine + "Content-Length: 20000\r\n\r\n")
			c.pause(5 * time.Millisecond)
			p.send(strings.Repeat("x", 20_003))
		}
	})
	sample := c.measure(get(s.url, 4, 1))
	c.ended(sample, ended{ok: 4})
	c.equal("bytes", sample.Bytes, 80_000)
}

// Whoever closes first keeps the TIME_WAIT socket, and the wait for that is no part of latency.
func serverClosesFirst(c *check) {
	s := c.serve(func(p *peer) {
		answerOnce(okLine + "Connection: close\r\nContent-Length: 5\r\n\r\nhello")(p)
		_ = p.conn.SetReadDeadline(time.Now().Add(time.Millisecond))
		if _, err := p.in.ReadByte(); errors.Is(err, os.ErrDeadlineExceeded) {
			p.server.note("first")
		}
	})
	job := get(s.url, 40, 2)
	job.Keepalive = false
	c.ended(c.measure(job), ended{ok: 40})
	c.within("connections that the server closed first", s.noted()["first"], 20, 40)
}
