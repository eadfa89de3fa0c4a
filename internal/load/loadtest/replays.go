package loadtest

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"benchmatrix/internal/accesslog"
	"benchmatrix/internal/load"
)

var replayTests = []test{
	{"a replay", over(allWires, replay)},
	{"a replay that is cut short", shortReplay},
	{"a replay's latency counts from the schedule", lateReplay},
}

// logged is a request in the given second of a log.
func logged(second int, request string, status int) string {
	return fmt.Sprintf("10.0.0.1 - - [03/Feb/2026:10:00:%02d +0100] \"%s HTTP/1.1\" %d 5 \"-\" \"agent\"\n", second, request, status)
}

func (c *check) replaying(job load.Job, speed float64, lines ...string) load.Job {
	log := strings.Join(lines, "")
	r := &load.Replay{File: filepath.Join(c.TempDir(), "access.log"), Size: int64(len(log)), Speed: speed, Methods: []string{"GET", "HEAD", "DELETE"}}
	// A server may go on writing to its log.
	c.must(os.WriteFile(r.File, []byte(log+logged(59, "GET /later", 200)), 0o600))
	var err error
	r.Summary, err = accesslog.Scan(strings.NewReader(log), r.Methods, load.MaxPaths)
	c.must(err)
	job.Target.Replay, job.Requests = r, r.Requests
	return job
}

// arrivals is a server's record of when each request came.
type arrivals struct {
	mutex sync.Mutex
	times []time.Time
	names []string
}

func (a *arrivals) add(name string) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.times, a.names = append(a.times, time.Now()), append(a.names, name)
}

func (a *arrivals) all() (times []time.Time, names []string) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.times, a.names
}

func replay(c *check, w wire) {
	var seen arrivals
	s, job := w.handle(c, 0, 1, func(_ *server, w http.ResponseWriter, r *http.Request) {
		if seen.add(r.Method + " " + r.RequestURI); strings.Contains(r.URL.Path, "gone") {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	job.Target.URLs[0] += "site/"
	job = c.replaying(job, 20, logged(0, "GET /a?q=1", 200), logged(0, "POST /form", 200), logged(0, "HEAD /a", 304),
		logged(3, "GET /gone", 404), logged(3, "GET /gone", 200), logged(3, "DELETE //b%2Fc", 204), logged(3, "GET /"+eachID, 200))
	start := time.Now()
	sample := c.measure(job)
	c.ended(sample, ended{ok: 5, badStatus: 1})
	c.saw(s, 6, 1)
	times, names := seen.all()
	c.same("requests", strings.Join(names, ", "), "GET /site/a?q=1, HEAD /site/a, GET /site/gone, GET /site/gone, DELETE /site//b%2Fc, GET /site/"+eachID)
	for i, due := range []int64{0, 500, 3000, 3250, 3500, 3750} {
		c.between("the time of a request", times[i].Sub(start), time.Duration(due)*time.Millisecond/20, testTimeout)
	}
	c.between("elapsed", sample.Elapsed, 4*time.Second/20, testTimeout)
	c.same("tallies", tallies(sample)[:17], "/a 2/0, /gone 1/1")
}

func shortReplay(c *check) {
	s := c.serve(notePath)
	job := c.replaying(get(s.url, 0, 2), 20, logged(0, "GET /a", 200), logged(1, "GET /b", 200), logged(2, "GET /c", 200), logged(50, "GET /d", 200))
	job.Duration = 150 * time.Millisecond
	sample := c.measure(job)
	c.ended(sample, ended{ok: 3})
	job.Requests, job.Duration = 2, 0
	c.ended(c.measure(job), ended{ok: 2})
	c.noted(s, map[string]int64{"/a": 2, "/b": 2, "/c": 1})
}

func lateReplay(c *check) {
	const stall = 100 * time.Millisecond
	s := c.serve(func(p *peer) {
		for p.next() {
			if p.number == 1 {
				c.pause(stall)
			}
			p.send(hello)
		}
	})
	sample := c.measure(c.replaying(get(s.url, 0, 1), 100, strings.Repeat(logged(0, "GET /", 200), 5)))
	c.ended(sample, ended{ok: 5})
	c.between("the least latency", sample.Total.Min, stall-10*time.Millisecond, testTimeout)
}
