package loadtest

import (
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"benchmatrix/internal/load"
)

var shapeTests = []test{
	{"rate with a stall", rateWithStall},
	{"rate keeps its schedule", rateSchedule},
	{"rate with overdue requests", rateOverdue},
	{"a slow rate is no silence", slowRate},
	{"think", think},
	{"think staggers the starts", thinkStaggers},
	{"think ends with the duration", thinkEndsWithDuration},
	{"urls by seed", urlsBySeed},
	{"urls on several servers", urlsOnSeveralServers},
	{"failed urls", failedURLs},
	{"intervals", intervals},
	{"parts", parts},
	{"the count ends before the duration", countEndsFirst},
	{"the duration ends before the count", durationEndsFirst},
}

// A closed loop would send few requests during the stall, and so hide it.
func rateWithStall(c *check) {
	const stall = 500 * time.Millisecond
	sample := measureStall(c, stall)
	// If this process was held up too, the engine rightly leaves that time out.
	for try := 0; try < 3 && sample.Other.Total.Count > 0; try++ {
		sample = measureStall(c, stall)
	}
	c.between("p90", sample.Total.Percentile(90), stall*6/10, testTimeout)
	c.within("requests that waited for a user", sample.Queued, 80, 300)
}

func measureStall(c *check, stall time.Duration) *load.Sample {
	var stalled sync.Once
	s := c.serve(func(p *peer) {
		for p.next() {
			if p.number >= 100 {
				stalled.Do(func() { c.pause(stall) })
			}
			p.send(hello)
		}
	})
	job := get(s.url, 0, 5)
	job.Rate, job.Duration = 200, 3*stall
	sample := c.measure(job)
	c.ended(sample, ended{ok: 300})
	c.equal("requests at the server", s.requests.Load(), 300)
	return sample
}

func rateSchedule(c *check) {
	start := time.Now()
	s := c.serve(func(p *peer) {
		for p.next() {
			if time.Since(start) < time.Duration(p.number-1)*10*time.Millisecond {
				p.server.note("early")
			}
			p.send(hello)
		}
	})
	job := get(s.url, 31, 4)
	job.Rate = 100
	sample := c.measure(job)
	c.ended(sample, ended{ok: 31})
	c.noted(s, nil)
	c.between("elapsed", sample.Elapsed, 300*time.Millisecond, testTimeout)
}

// The server answers 20 a second of the 1,000 that fall due.
func rateOverdue(c *check) {
	s := c.serve(func(p *peer) {
		for p.next() {
			c.pause(50 * time.Millisecond)
			p.send(hello)
		}
	})
	job := get(s.url, 0, 1)
	job.Rate, job.Duration, job.Timeout = 1000, 600*time.Millisecond, 400*time.Millisecond
	sample := c.measure(job)
	c.equal("requests", sample.Sent(), 600)
	c.within("timeouts", sample.Timeouts, 570, 600)
	c.between("the median", latency(sample, 50), job.Timeout*99/100, testTimeout)
}

// Two timeouts' time passes between requests that are all answered.
func slowRate(c *check) {
	job := get(c.serve(answer(hello)).url, 2, 1)
	job.Rate, job.Timeout = 0.8, 600*time.Millisecond
	sample := c.measure(job)
	c.stopped(sample, "")
	c.equal("requests", sample.Sent(), 2)
}

func think(c *check) {
	const pause = 300 * time.Millisecond
	s := c.serve(func(p *peer) {
		for replied := (time.Time{}); p.next(); p.send(hello) {
			if time.Since(replied) < pause {
				p.server.note("no pause")
			}
			replied = time.Now()
		}
	})
	job := get(s.url, 12, 4)
	job.Think = pause
	sample := c.measure(job)
	c.ended(sample, ended{ok: 12})
	c.saw(s, 12, 4)
	c.noted(s, nil)
	c.between("elapsed", sample.Elapsed, 2*pause, testTimeout)
	c.between("the median", sample.Total.Percentile(50), 1, pause)
}

func thinkStaggers(c *check) {
	s := c.serve(answer(hello))
	job := get(s.url, 20, 20)
	job.Think = 400 * time.Millisecond
	start := time.Now()
	c.ended(c.measure(job), ended{ok: 20})
	c.between("the time to start all users", time.Since(start), job.Think/2, testTimeout)
	c.saw(s, 20, 20)
}

func thinkEndsWithDuration(c *check) {
	job := get(c.serve(answer(hello)).url, 0, 2)
	job.Think, job.Duration = time.Hour, 200*time.Millisecond
	c.ended(c.measure(job), ended{ok: 1})
}

// notePath answers 404 to paths with "bad" in them.
func notePath(p *peer) {
	for p.next() {
		p.server.note(p.path())
		if strings.Contains(p.path(), "bad") {
			p.send(sized(404, ""))
		} else {
			p.send(hello)
		}
	}
}

// drawn returns how often the server was asked for each of ten URLs, by all the parts together.
func (c *check) drawn(seed int64, concurrency, parts int) map[string]int64 {
	c.Helper()
	s := c.serve(notePath)
	job := get(s.url, 401, concurrency)
	job.Seed, job.Target.URLs = seed, nil
	for i := range 10 {
		job.Target.URLs = append(job.Target.URLs, fmt.Sprint(s.url, i))
	}
	var sum load.Sample
	for i := range parts {
		job.Part = load.Part{Index: i, Count: parts}
		sum.Add(&c.measure(job).Tally)
	}
	c.ended(&sum, ended{ok: 401})
	c.saw(s, 401, int64(concurrency))
	return s.noted()
}

func urlsBySeed(c *check) {
	first := c.drawn(7, 4, 1)
	for i := range 10 {
		c.within("draws of one URL in ten", first[fmt.Sprint("/", i)], 15, 70)
	}
	if again := c.drawn(7, 9, 1); !maps.Equal(again, first) {
		c.Errorf("one seed drew %v and then %v", first, again)
	}
	if other := c.drawn(8, 4, 1); maps.Equal(other, first) {
		c.Errorf("two seeds both drew %v", first)
	}
}

func urlsOnSeveralServers(c *check) {
	a, b := c.serve(notePath), c.serve(notePath)
	job := get(a.url+"a", 100, 2)
	job.Target.URLs = append(job.Target.URLs, b.url+"b")
	c.ended(c.measure(job), ended{ok: 100})
	c.noted(a, map[string]int64{"/a": a.requests.Load()})
	c.noted(b, map[string]int64{"/b": 100 - a.requests.Load()})
}

func failedURLs(c *check) {
	s := c.serve(notePath)
	job := get(s.url, 100, 2)
	job.Target.URLs = append(job.Target.URLs, "http://ann:secret@"+s.address+"/bad")
	sample := c.measure(job)
	bad := s.noted()["/bad"]
	c.ended(sample, ended{ok: 100 - bad, badStatus: bad})
	c.equal("failed URLs", int64(len(sample.FailedURLs)), 1)
	for url, count := range sample.FailedURLs {
		if !strings.HasSuffix(url, "/bad") || strings.Contains(url, "secret") || count != bad {
			c.Errorf("%s failed %d times; want /bad, without its password, %d times", url, count, bad)
		}
	}
}

// measureWindows checks that a job's windows follow each other and add up to its sample.
func (c *check) measureWindows(job load.Job) (*load.Sample, []load.Window) {
	c.Helper()
	var windows []load.Window
	sample := c.watch(job, load.Watch{Window: func(w load.Window) { windows = append(windows, w) }})
	var sum load.Tally
	for i, window := range windows {
		start := time.Duration(i) * job.Interval
		c.between("the start of a window", window.Start, start, start)
		c.between("the length of a window", window.Length, 1, testTimeout)
		c.consistent(&window.Tally)
		sum.Add(&window.Tally)
	}
	exact := func(t *load.Tally) string {
		return fmt.Sprint(t.OK, t.Bytes, t.Connections, t.Retries, t.Statuses, t.Failures, t.Total.Max, t.Total.Buckets)
	}
	c.same("the sum of the windows", exact(&sum), exact(&sample.Tally))
	return sample, windows
}

func intervals(c *check) {
	s := c.serve(notePath)
	job := get(s.url, 0, 4)
	job.Target.URLs = append(job.Target.URLs, s.url+"bad")
	job.Duration, job.Interval = 500*time.Millisecond, 100*time.Millisecond
	sample, windows := c.measureWindows(job)
	c.equal("requests", sample.Sent(), s.requests.Load())
	c.within("windows", int64(len(windows)), 5, 100)

	// Windows must arrive as they end, empty or not: this reply waits for three of them.
	var seen atomic.Int64
	job = get(c.serve(func(p *peer) {
		if p.next() && c.await(func() bool { return seen.Load() >= 3 }) {
			p.send(hello)
		}
	}).url, 1, 1)
	job.Interval = 30 * time.Millisecond
	c.ended(c.watch(job, load.Watch{Window: func(load.Window) { seen.Add(1) }}), ended{ok: 1})
}

func countEndsFirst(c *check) {
	for _, rate := range []float64{0, 1000} {
		s := c.serve(answer(hello))
		job := get(s.url, 40, 4)
		job.Rate, job.Duration, job.Interval = rate, time.Hour, time.Minute
		sample, _ := c.measureWindows(job)
		c.ended(sample, ended{ok: 40})
		c.stopped(sample, "")
		c.equal("requests at the server", s.requests.Load(), 40)
	}
}

func durationEndsFirst(c *check) {
	for _, rate := range []float64{0, 400} {
		s := c.serve(answer(hello))
		job := get(s.url, 1e12, 4)
		job.Rate, job.Duration = rate, 100*time.Millisecond
		sample := c.measure(job)
		c.ended(sample, ended{ok: s.requests.Load()})
		c.stopped(sample, "")
		if rate > 0 {
			c.equal("requests", sample.Sent(), 40)
		}
	}
}

func parts(c *check) {
	if whole, shared := c.drawn(7, 8, 1), c.drawn(7, 8, 3); !maps.Equal(whole, shared) {
		c.Errorf("the whole job drew %v, and its parts %v", whole, shared)
	}
	if whole, shared := c.drawn(7, 2, 1), c.drawn(7, 2, 3); !maps.Equal(whole, shared) {
		c.Errorf("the whole job drew %v, and more parts than users %v", whole, shared)
	}

	s := c.serve(answer(hello))
	job := get(s.url, 0, 5)
	job.Rate, job.Duration = 500, 100*time.Millisecond
	var sum load.Sample
	for i := range 3 {
		job.Part = load.Part{Index: i, Count: 3}
		sum.Add(&c.measure(job).Tally)
	}
	c.ended(&sum, ended{ok: 50})
	c.equal("requests at the server", s.requests.Load(), 50)
}
