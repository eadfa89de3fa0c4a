package loadtest

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"benchmatrix/internal/load"
)

var replyTests = []test{
	{"framings", over(http1Wires, framings)},
	{"broken replies", over(http1Wires, brokenReplies)},
	{"replies split at any byte", over(http1Wires, splitReplies)},
	{"a reply with a slow tail", slowTail},
	{"early hints", earlyHints},
	{"HEAD", over(allWires, head)},
	{"large bodies", over(allWires, largeBodies)},
	{"sizes", over(allWires, sizes)},
	{"expected text", over(allWires, expectedText)},
}

const (
	chunkedHead  = okLine + "Transfer-Encoding: chunked\r\n\r\n"
	chunkedHello = chunkedHead + "2;x=y\r\nhe\r\n3\r\nllo\r\n0\r\nDigest: z\r\n\r\n"
)

func framings(c *check, w wire) {
	large := strings.Repeat("x", 700_000)
	for name, want := range map[string]struct {
		play              script
		size, connections int64
	}{
		"sized, socket left open":  {answer(hello), 5, 1},
		"empty":                    {answer(sized(200, "")), 0, 1},
		"204":                      {answer("HTTP/1.1 204 No Content\r\n\r\n"), 0, 1},
		"chunked":                  {answer(chunkedHello), 5, 1},
		"one large chunk":          {answer(chunkedHead + "aae60\r\n" + large + "\r\n0\r\n\r\n"), 700_000, 1},
		"bare LF":                  {answer("HTTP/1.1 200\ncontent-length:5\n\nhello"), 5, 1},
		"200 kB of headers":        {answer(okLine + "X: " + large[:200_000] + "\r\nContent-Length: 0\r\n\r\n"), 0, 1},
		"ends with the connection": {answerOnce(okLine + "\r\nhello"), 5, 3},
		"large, until the close":   {answerOnce(okLine + "\r\n" + large), 700_000, 3},
		"HTTP/1.0":                 {answer("HTTP/1.0 200 OK\r\nContent-Length: 5\r\n\r\nhello"), 5, 3},
		"says close, stays open":   {answer(okLine + "Connection: close\r\nContent-Length: 5\r\n\r\nhello"), 5, 3},
	} {
		c.sub(name, func(c *check) {
			s, job := w.play(c, 3, 1, want.play)
			sample := c.measure(job)
			c.ended(sample, ended{ok: 3})
			c.saw(s, 3, want.connections)
			c.equal("bytes", sample.Bytes, 3*want.size)
			c.equal("retries", sample.Retries, 0)
			c.between("elapsed", sample.Elapsed, 1, testTimeout/2)
		})
	}
}

func brokenReplies(c *check, w wire) {
	large := sized(200, strings.Repeat("x", 700_000))
	for name, want := range map[string]struct {
		play  script
		fault load.Fault
	}{
		"no reply":              {answerOnce(""), load.FaultClosed},
		"cut in the header":     {answerOnce(okLine), load.FaultClosed},
		"cut in the body":       {answerOnce(hello[:len(hello)-1]), load.FaultClosed},
		"cut in a large body":   {answerOnce(large[:len(large)/2]), load.FaultClosed},
		"no last chunk":         {answerOnce(chunkedHead + "5\r\nhello\r\n"), load.FaultClosed},
		"only an interim reply": {answerOnce("HTTP/1.1 100 Continue\r\n\r\n"), load.FaultClosed},
		"not HTTP":              {answer("SSH-2.0-"), load.FaultMalformed},
		"two lengths":           {answer(okLine + "Content-Length: 1, 2\r\n\r\nab"), load.FaultMalformed},
		"bad chunk":             {answer(chunkedHead + "xyz\r\n"), load.FaultMalformed},
		"300 kB of headers":     {answer(okLine + strings.Repeat("X: 1234567\r\n", 25_000)), load.FaultMalformed},
	} {
		c.sub(name, func(c *check) {
			s, job := w.play(c, 3, 1, want.play)
			sample := c.measure(job)
			c.ended(sample, ended{connErrors: 3})
			c.failedWith(sample, want.fault, "")
			c.saw(s, 3, 3)
			c.equal("bytes", sample.Bytes, 0)
		})
	}
	if !w.secure {
		c.sub("reset in a body without a length", resetInOpenBody)
	}
}

func resetInOpenBody(c *check) {
	s := c.serve(func(p *peer) {
		answerOnce(okLine + "\r\nhel")(p)
		p.reset()
	})
	sample := c.measure(get(s.url, 5, 1))
	c.ended(sample, ended{connErrors: 5})
	c.failedWith(sample, load.FaultClosed, "")
}

// Each request gets its reply cut at another byte.
func splitReplies(c *check, w wire) {
	for _, reply := range []string{hello, "HTTP/1.1 103 Early Hints\r\n\r\n" + chunkedHello} {
		requests := int64(len(reply) - 1)
		s, job := w.play(c, requests, 8, func(p *peer) {
			for p.next() && p.number <= requests {
				p.send(reply[:p.number])
				c.pause(2 * time.Millisecond)
				p.send(reply[p.number:])
			}
		})
		for _, text := range []string{"", "hello"} {
			s.requests.Store(0)
			s.connections.Store(0)
			job.Target.ExpectBody = []byte(text)
			sample := c.measure(job)
			c.ended(sample, ended{ok: requests})
			c.saw(s, requests, 8)
			c.equal("bytes", sample.Bytes, 5*requests)
		}
	}
}

// An engine that asks to be woken only for large reads must still see a last
// byte that comes alone, and the small reply after it.
func slowTail(c *check) {
	const delay = 20 * time.Millisecond
	large := sized(200, strings.Repeat("x", 500_000))
	s := c.serve(func(p *peer) {
		for p.next() {
			if p.number%2 == 0 {
				p.send(hello)
				continue
			}
			for _, piece := range []string{large[:1000], large[1000 : len(large)-1], "x"} {
				c.pause(delay)
				p.send(piece)
			}
		}
	})
	sample := c.measure(get(s.url, 4, 1))
	c.ended(sample, ended{ok: 4})
	c.saw(s, 4, 1)
	c.equal("bytes", sample.Bytes, 1_000_010)
	c.between("the most latency", sample.Total.Max, 3*delay, testTimeout/2)
}

func earlyHints(c *check) {
	const delay = 30 * time.Millisecond
	s := c.serve(func(p *peer) {
		for p.next() {
			p.send("HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n")
			c.pause(delay)
			p.send(hello)
		}
	})
	sample := c.measure(get(s.url, 3, 1))
	c.ended(sample, ended{ok: 3})
	c.saw(s, 3, 1)
	c.equal("kinds of status", int64(len(sample.Statuses)), 1)
	c.between("the least latency", sample.Total.Min, delay, testTimeout)
}

func head(c *check, w wire) {
	s, job := w.handle(c, 3, 1, func(_ *server, w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "1500")
	})
	job.Target.Method = http.MethodHead
	sample := c.measure(job)
	c.ended(sample, ended{ok: 3})
	c.saw(s, 3, 1)
	c.equal("bytes", sample.Bytes, 0)

	job.Target.Size = new(int64(1500))
	c.ended(c.measure(job), ended{ok: 3})
	job.Target.Size = new(int64(1501))
	c.ended(c.measure(job), ended{badBody: 3})
}

func largeBodies(c *check, w wire) {
	body := strings.Repeat("x", 2_100_001)
	s, job := w.handle(c, 2, 1, func(s *server, w http.ResponseWriter, _ *http.Request) {
		if s.requests.Load() > 1 {
			w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		}
		_, _ = io.WriteString(w, body)
	})
	job.Target.Size = new(int64(len(body)))
	sample := c.measure(job)
	c.ended(sample, ended{ok: 2})
	c.saw(s, 2, 1)
	c.equal("bytes", sample.Bytes, 2*int64(len(body)))
}

func sizes(c *check, w wire) {
	_, job := w.handle(c, 6, 1, func(s *server, w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "ab"[:s.requests.Load()%3])
	})
	sample := c.measure(job)
	c.ended(sample, ended{ok: 6})
	c.equal("bytes", sample.Bytes, 6)
	for size := range int64(3) {
		job.Target.Size = &size
		sample = c.measure(job)
		c.ended(sample, ended{ok: 2, badBody: 4})
		c.failedWith(sample, load.FaultBody, "")
		c.equal("bytes", sample.Bytes, 2*size)
	}
}

func expectedText(c *check, w wire) {
	padding := strings.Repeat("n", 200_000)
	s, job := w.handle(c, 4, 1, func(s *server, w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Decoy", "needle")
		// A body without the text ends as the text starts, and the next starts as it ends.
		for _, piece := range []string{"dle" + padding + "nee", []string{"dle", "d1e"}[s.requests.Load()%2], padding + "nee"} {
			_, _ = io.WriteString(w, piece)
			flush(w)
			c.pause(2 * time.Millisecond)
		}
	})
	job.Target.ExpectBody = []byte("needle")
	sample := c.measure(job)
	c.ended(sample, ended{ok: 2, badBody: 2})
	c.failedWith(sample, load.FaultContent, "text")
	c.saw(s, 4, 1)
	c.equal("bytes", sample.Bytes, 2*400_012)
}
