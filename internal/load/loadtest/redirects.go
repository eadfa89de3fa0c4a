package loadtest

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"benchmatrix/internal/load"
)

var redirectTests = []test{
	{"redirects", over(allWires, redirects)},
	{"a loop of redirects", redirectLoop},
	{"a redirect to another origin", foreignRedirect},
	{"a redirect to the name in Host", redirectToHost},
	{"a redirect that is not followed", over(allWires, unfollowedRedirect)},
}

func redirectTo(status int, location string) string {
	return fmt.Sprintf("HTTP/1.1 %d X\r\nLocation: %s\r\nSet-Cookie: session=secret-1\r\nContent-Length: 0\r\n\r\n", status, location)
}

func redirects(c *check, w wire) {
	s, job := w.handle(c, 2, 1, func(s *server, w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.note(strings.Join([]string{r.Method, r.RequestURI, string(body), r.Header.Get("Content-Type"), r.Header.Get("X-Key")}, " "))
		next, redirected := map[string]string{"/a/307": "302?q=a b#part", "/a/302": "../end"}[r.URL.Path]
		if redirected {
			status, _ := strconv.Atoi(r.URL.Path[3:])
			w.Header().Set("Location", next)
			w.Header().Set("X-Token", "from-"+r.URL.Path[3:])
			w.WriteHeader(status)
		}
		sayHello(s, w, r)
	})
	job = withSteps(job, load.Request{
		Name: "post", Method: http.MethodPost, URL: "a/307", Body: []byte("form"), Size: new(int64(5)), Captures: []load.Capture{{Name: "t", Header: "X-Token"}},
		Headers: []load.Header{{Name: "Content-Type", Value: "text/plain"}, {Name: "X-Key", Value: "k"}},
	}, load.Request{Name: "stay", URL: "a/302?" + captured("t"), ExpectStatus: []int{302}})
	job.Target.FollowRedirects = true
	sample := c.measure(job)
	c.ended(sample, ended{ok: 2})
	c.noted(s, map[string]int64{"POST /a/307 form text/plain k": 2, "POST /a/302?q=a%20b form text/plain k": 2, "GET /end   k": 2, "GET /a/302?from-302   ": 2})
	c.same("tallies", tallies(sample), "post 2/0, stay 2/0")
	c.equal("bytes", sample.Bytes, 8*5)
	c.equal("bytes of the redirected step", sample.Requests[0].Bytes, 6*5)
	c.equal("connections", sample.Connections, 1)
}

func redirectLoop(c *check) {
	s := c.serve(answer(redirectTo(301, "/again")))
	job := get(s.url, 2, 1)
	job.Target.FollowRedirects = true
	sample := c.measure(job)
	c.ended(sample, ended{badStatus: 2})
	c.failedWith(sample, load.FaultRedirect, "more than 10 redirects")
	c.saw(s, 22, 1)
}

func foreignRedirect(c *check) {
	other := c.serve(func(p *peer) {
		for p.next() {
			p.server.note(strings.Join([]string{p.requestLine(), p.field("Host"), p.field("Authorization"), p.field("X-Key"), p.field("Cookie"), p.field("Accept")}, "|"))
			p.send(okLine + "Set-Cookie: theirs=1\r\nContent-Length: 0\r\n\r\n")
		}
	})
	s := c.serve(answer(redirectTo(307, other.url+"there")))
	job := get(strings.Replace(s.url, "//", "//user:password@", 1), 2, 1)
	t := &job.Target
	t.FollowRedirects, t.Cookies = true, true
	t.Headers = []load.Header{{Name: "X-Key", Value: "k"}, {Name: "Cookie", Value: "own=1"}, {Name: "Accept", Value: "text/html"}}
	c.failedWith(c.measure(job), load.FaultRedirect, "http://"+other.address+", which the file does not name")

	t.Origins, t.Addresses = []string{"http://" + other.address}, map[string]string{other.address: other.address}
	t.Method, t.Body = http.MethodPost, []byte("password=1")
	c.failedWith(c.measure(job), load.FaultRedirect, "to which the body is not sent")
	c.equal("connections to the other origin", other.connections.Load(), 0)

	t.Method, t.Body = "", nil
	c.ended(c.measure(job), ended{ok: 2})
	start := "GET /there HTTP/1.1|" + other.address + "|||"
	c.noted(other, map[string]int64{start + "|text/html": 1, start + "theirs=1|text/html": 1})
}

func redirectToHost(c *check) {
	s := c.serve(func(p *peer) {
		for p.next() {
			p.server.note(p.field("Host") + p.path())
			_, port, _ := strings.Cut(p.server.address, ":")
			reply, ok := map[string]string{"/": redirectTo(301, "http://"+originName+"/a"), "/a": redirectTo(301, "http://"+originName+":"+port+"/b")}[p.path()]
			if !ok {
				reply = hello
			}
			p.send(reply)
		}
	})
	job := get(s.url, 1, 1)
	job.Target.FollowRedirects, job.Target.Headers = true, []load.Header{{Name: "Host", Value: originName}}
	c.ended(c.measure(job), ended{ok: 1})
	c.noted(s, map[string]int64{originName + "/": 1, originName + "/a": 1, originName + "/b": 1})
}

func unfollowedRedirect(c *check, w wire) {
	s, job := w.handle(c, 2, 1, func(_ *server, w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "secret-1"})
		http.Redirect(w, r, "/login/secret-1?token=secret-2", http.StatusFound)
	})
	job.Target.Cookies = true
	sample := c.measure(job)
	c.ended(sample, ended{badStatus: 2})
	c.same("the Location", sample.Location, "/login/(sensitive)?...")
	c.saw(s, 2, 1)
}
