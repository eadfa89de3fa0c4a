package loadtest

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"benchmatrix/internal/load"
)

var requestTests = []test{
	{"request bytes", requestBytes},
	{"headers", over(allWires, headers)},
	{"basic authentication", over(allWires, basicAuthentication)},
	{"large uploads", over(allWires, largeUploads)},
	{"an early reply to a large upload", over(http1Wires, earlyReply)},
	{"a good reply to an upload that was not sent", over(allWires, goodEarlyReply)},
	{"bad jobs", badJobs},
}

func requestBytes(c *check) {
	for name, want := range map[string]struct {
		change func(*load.Job)
		// seen is the request line, Connection, Content-Length and the body.
		seen string
	}{
		"1.1":       {func(*load.Job) {}, "GET / HTTP/1.1,,,"},
		"1.1 close": {func(j *load.Job) { j.Keepalive = false }, "GET / HTTP/1.1,close,,"},
		"1.0":       {func(j *load.Job) { j.Protocol, j.Keepalive = load.HTTP10, false }, "GET / HTTP/1.0,,,"},
		"1.0 keep-alive": {
			func(j *load.Job) { j.Protocol = load.HTTP10 }, "GET / HTTP/1.0,keep-alive,,",
		},
		"no path": {
			func(j *load.Job) { j.Target.URLs[0] = strings.TrimSuffix(j.Target.URLs[0], "/") + "?a" }, "GET /?a HTTP/1.1,,,",
		},
		"escapes": {
			func(j *load.Job) { j.Target.URLs[0] += "a%2Fb/../%C3%A9%20?q=%26+x#part" }, "GET /a%2Fb/../%C3%A9%20?q=%26+x HTTP/1.1,,,",
		},
		"body": {
			func(j *load.Job) { j.Target.Method, j.Target.Body = "PUT", []byte("a\r\n\x00") }, "PUT / HTTP/1.1,,4,a\r\n\x00",
		},
		"empty POST": {func(j *load.Job) { j.Target.Method = "POST" }, "POST / HTTP/1.1,,0,"},
	} {
		c.sub(name, func(c *check) {
			s := c.serve(func(p *peer) {
				for p.next() {
					p.server.note(strings.Join([]string{p.requestLine(), strings.ToLower(p.field("Connection")), p.field("Content-Length"), p.body}, ","))
					p.server.note("Host: " + p.field("Host"))
					p.send(hello)
				}
			})
			job := get(s.url, 2, 1)
			want.change(&job)
			c.ended(c.measure(job), ended{ok: 2})
			c.noted(s, map[string]int64{want.seen: 2, "Host: " + s.address: 2})
		})
	}
}

// net/http refuses a request with two Host headers.
func headers(c *check, w wire) {
	s, job := w.handle(c, 2, 1, func(s *server, _ http.ResponseWriter, r *http.Request) {
		s.note(fmt.Sprint(r.Host, r.Header["User-Agent"], r.Header["X-Token"], r.Header["Accept-Encoding"]))
	})
	job.Target.Headers = []load.Header{
		{Name: "host", Value: originName}, {Name: "user-AGENT", Value: "mine"}, {Name: "X-Token", Value: "a, b"},
	}
	c.ended(c.measure(job), ended{ok: 2})
	c.noted(s, map[string]int64{originName + "[mine] [a, b] []": 2})
}

func basic(credentials string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(credentials))
}

func basicAuthentication(c *check, w wire) {
	s, job := w.handle(c, 1, 1, func(s *server, _ http.ResponseWriter, r *http.Request) {
		s.note(r.Host + " " + strings.Join(r.Header["Authorization"], "|"))
	})
	job.Target.URLs[0] = strings.Replace(s.url, "://", "://ann:p%40ss@", 1)
	c.ended(c.measure(job), ended{ok: 1})
	job.Target.Headers = []load.Header{{Name: "authorization", Value: "Bearer x"}}
	c.ended(c.measure(job), ended{ok: 1})
	c.noted(s, map[string]int64{s.address + " " + basic("ann:p@ss"): 1, s.address + " Bearer x": 1})
}

// upload is more than the socket buffers of both ends hold.
var upload = sync.OnceValue(func() []byte { return bytes.Repeat([]byte("0123456789a"), 1_000_000) })

func largeUploads(c *check, w wire) {
	s, job := w.handle(c, 2, 1, func(s *server, _ http.ResponseWriter, r *http.Request) {
		hash := sha256.New()
		_, _ = io.Copy(hash, r.Body)
		s.note(fmt.Sprintf("%d %x", r.ContentLength, hash.Sum(nil)))
	})
	job.Target.Method, job.Target.Body = http.MethodPost, upload()[:1_500_000]
	sample := c.measure(job)
	c.ended(sample, ended{ok: 2})
	c.equal("early replies", sample.EarlyReplies, 0)
	c.saw(s, 2, 1)
	c.noted(s, map[string]int64{fmt.Sprintf("%d %x", len(job.Target.Body), sha256.Sum256(job.Target.Body)): 2})
}

func earlyReply(c *check, w wire) {
	body := upload()
	tooLarge := sized(413, "no")
	for name, want := range map[string]struct {
		then  func(*check, *peer)
		first string
		ended ended
	}{
		"then reads no more": {func(c *check, _ *peer) { c.pause(testTimeout) }, tooLarge, ended{badStatus: 2}},
		"then closes":        {func(*check, *peer) {}, tooLarge, ended{badStatus: 2}},
		"100 Continue": {func(_ *check, p *peer) {
			if p.readBody() && p.body == string(body) {
				p.send(okLine + "Connection: close\r\nContent-Length: 0\r\n\r\n")
			}
		}, "HTTP/1.1 100 Continue\r\n\r\n", ended{ok: 2}},
	} {
		c.sub(name, func(c *check) {
			s, job := w.play(c, 2, 1, func(p *peer) {
				if p.nextHead() {
					p.send(want.first)
					want.then(c, p)
				}
			})
			job.Target.Method, job.Target.Body = http.MethodPost, body
			sample := c.measure(job)
			c.ended(sample, want.ended)
			c.equal("early replies", sample.EarlyReplies, want.ended.badStatus)
			c.saw(s, 2, 2)
			c.between("elapsed", sample.Elapsed, 1, testTimeout/2)
		})
	}
}

// The smaller body fits the client's socket, and so is written but not sent.
func goodEarlyReply(c *check, w wire) {
	for _, size := range []int{1_500_000, len(upload())} {
		_, job := w.handle(c, 2, 2, func(*server, http.ResponseWriter, *http.Request) {})
		if !w.multiplexed() {
			_, job = w.play(c, 2, 2, func(p *peer) {
				if p.nextHead() {
					c.pause(50 * time.Millisecond)
					p.send(hello)
					c.pause(testTimeout)
				}
			})
		}
		job.Target.Method, job.Target.Body = http.MethodPost, upload()[:size]
		sample := c.measure(job)
		c.ended(sample, ended{ok: 2})
		c.equal(fmt.Sprint("early replies to ", size, " bytes"), sample.EarlyReplies, 2)
	}
}

func badJobs(c *check) {
	s := c.serve(answer(hello))
	secure := "https://" + s.address
	for name, change := range map[string]func(*load.Job){
		"no URL":         func(j *load.Job) { j.Target.URLs = nil },
		"chunked":        func(j *load.Job) { j.Target.Headers = []load.Header{{Name: "transfer-encoding", Value: "chunked"}} },
		"not HTTP":       func(j *load.Job) { j.Target.URLs[0] = "ftp://" + s.address },
		"not a URL":      func(j *load.Job) { j.Target.URLs[0] = "http://ann:secret@" + s.address + "/%zz" },
		"no users":       func(j *load.Job) { j.Concurrency = 0 },
		"no end":         func(j *load.Job) { j.Requests = 0 },
		"a split header": func(j *load.Job) { j.Target.Headers = []load.Header{{Name: "X", Value: "secret\r\nY: z"}} },
		"a bad method":   func(j *load.Job) { j.Target.Method = "GET /other" },
		"a bad CA":       func(j *load.Job) { j.Target.URLs[0], j.Target.TLS.CAPEM = secure, "junk" },
		"a bad key": func(j *load.Job) {
			j.Target.URLs[0], j.Target.TLS = secure, load.TLS{CertPEM: "junk", KeyPEM: "secret"}
		},
	} {
		job := get(s.url, 1, 1)
		change(&job)
		if _, err := c.engine.Run(c.Context(), job, load.Watch{}); err == nil || strings.Contains(err.Error(), "secret") {
			c.Errorf("%s: got the error %v, want one that keeps secrets", name, err)
		}
	}
	c.saw(s, 0, 0)
}
