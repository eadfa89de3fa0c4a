package loadtest

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"benchmatrix/internal/load"
)

var pageTests = []test{
	{"pages", over(allWires, pages)},
	{"one bad asset fails the page", badAsset},
	{"a bad document fetches no assets", badDocument},
	{"expectations are for the document", documentExpectations},
	{"an asset that hangs", hangingAsset},
	{"the timeout is for the whole page", over(allWires, slowPage)},
}

func withAssets(job load.Job, names ...string) load.Job {
	for _, name := range names {
		job.Target.Assets = append(job.Target.Assets, job.Target.URLs[0]+name)
	}
	return job
}

func pages(c *check, w wire) {
	const delay, assets, perUser = 10 * time.Millisecond, 6, 3
	var documents, asked atomic.Int64
	s, job := w.handle(c, 2, 1, func(s *server, w http.ResponseWriter, r *http.Request) {
		s.note(r.URL.Path)
		if r.URL.Path == "/" {
			c.pause(delay)
			c.equal("assets asked for before the document came", asked.Load(), assets*(documents.Add(1)-1))
		} else {
			asked.Add(1)
			if !c.await(func() bool { return asked.Load() >= perUser }) {
				c.Error("the assets were not fetched side by side")
			}
			c.pause(delay)
		}
		sayHello(s, w, r)
	})
	job = withAssets(job, strings.Split("abcdef", "")...)
	job.ConnectionsPerUser = perUser
	sample := c.measure(job)
	c.ended(sample, ended{ok: 2})
	c.noted(s, map[string]int64{"/": 2, "/a": 2, "/b": 2, "/c": 2, "/d": 2, "/e": 2, "/f": 2})
	connections, low := int64(perUser), 3*delay
	if w.multiplexed() {
		connections, low = 1, 2*delay
	}
	c.saw(s, 14, connections)
	c.equal("connections", sample.Connections, int64(job.Connections()))
	c.equal("bytes", sample.Bytes, 14*5)
	c.between("the least latency", sample.Total.Min, low, testTimeout)
}

func badAsset(c *check) {
	s := c.serve(notePath)
	sample := c.measure(withAssets(get(s.url, 6, 2), "a", "bad", "c"))
	c.ended(sample, ended{badStatus: 6})
	c.equal("bytes", sample.Bytes, 0)
	c.same("failed URLs", fmt.Sprint(sample.FailedURLs), fmt.Sprint(map[string]int64{s.url + "bad": 6}))
}

func badDocument(c *check) {
	s := c.serve(notePath)
	c.ended(c.measure(withAssets(get(s.url+"bad", 3, 1), "a", "b")), ended{badStatus: 3})
	c.noted(s, map[string]int64{"/bad": 3})
}

func documentExpectations(c *check) {
	s := c.serve(func(p *peer) {
		for p.next() {
			p.server.note(p.requestLine() + p.body)
			p.send(sized(200, "at "+p.path()+"."))
		}
	})
	job := withAssets(get(s.url, 2, 1), "a")
	job.Target.Method, job.Target.Body = http.MethodPost, []byte(" form")
	job.Target.Size, job.Target.ExpectBody = new(int64(5)), []byte("/.")
	c.ended(c.measure(job), ended{ok: 2})
	c.noted(s, map[string]int64{"POST / HTTP/1.1 form": 2, "GET /a HTTP/1.1": 2})
}

func hangingAsset(c *check) {
	s := c.serve(func(p *peer) {
		for p.next() {
			if p.path() != "/hang" {
				p.send(hello)
			}
		}
	})
	job := withAssets(get(s.url, 2, 2), "a", "hang", "c")
	job.Timeout = 200 * time.Millisecond
	sample := c.measure(job)
	c.ended(sample, ended{timeouts: 2})
	c.between("the least latency", latency(sample, 0), job.Timeout, testTimeout)
	c.failedWith(sample, load.FaultTimeout, "timed out")
}

// Each reply comes within the timeout, and the document and an asset together do not.
func slowPage(c *check, w wire) {
	const delay = 150 * time.Millisecond
	_, job := w.handle(c, 1, 1, func(s *server, w http.ResponseWriter, r *http.Request) {
		c.pause(delay)
		sayHello(s, w, r)
	})
	job = withAssets(job, "a", "b")
	job.Timeout = 2*delay - time.Millisecond
	c.ended(c.measure(job), ended{timeouts: 1})
}
