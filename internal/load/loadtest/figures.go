package loadtest

import (
	"net/http"
	"sync/atomic"
	"time"

	"benchmatrix/internal/load"
)

var figureTests = []test{
	{"a lost request does not stretch the time", lostRequest},
	{"failing does not shorten the time", manyLostRequests},
	{"a few paced requests read as their pace", fewPacedRequests},
	{"errors improve no latency", over(allWires, errorLatencies)},
}

// latency returns a percentile as a row shows it.
func latency(sample *load.Sample, p float64) time.Duration {
	total, _, _ := sample.Latencies()
	return total.Percentile(p)
}

// losing answers all requests but those that lose picks by their number.
func losing(lose func(int64) bool) script {
	return func(p *peer) {
		for p.next() {
			if !lose(p.number) {
				p.send(hello)
			}
		}
	}
}

func lostRequest(c *check) {
	const duration, timeout = 400 * time.Millisecond, 4 * time.Second
	shapes := map[string]func(*load.Job){
		"count":    func(j *load.Job) { j.Requests = 40 },
		"duration": func(j *load.Job) { j.Duration, j.Interval = duration, duration/2 },
		"rate":     func(j *load.Job) { j.Duration, j.Rate = duration, 100 },
		"think":    func(j *load.Job) { j.Duration, j.Think = duration, duration/10 },
	}
	var wires []wire
	for name := range shapes {
		wires = append(wires, wire{name: name})
	}
	over(wires, func(c *check, w wire) {
		job := get(c.serve(losing(func(n int64) bool { return n == 2 })).url, 0, 4)
		job.Timeout = timeout
		shapes[w.name](&job)
		var windows time.Duration
		sample := c.watch(job, load.Watch{Window: func(w load.Window) { windows += w.Length }})
		c.equal("timeouts", sample.Timeouts, 1)
		c.between("elapsed", sample.Delay+sample.Elapsed, job.Duration, timeout*3/4)
		c.between("the windows", windows, 0, timeout*3/4)
		c.between("the time in flight", time.Duration(sample.BusySeconds*float64(time.Second)), 1, 4*sample.Elapsed+time.Millisecond)
		c.between("the maximum latency", latency(sample, 100), timeout, testTimeout)
	})(c)
}

func manyLostRequests(c *check) {
	job := get(c.serve(losing(func(n int64) bool { return n > 5 })).url, 10, 10)
	job.Timeout = time.Second
	sample := c.measure(job)
	c.ended(sample, ended{ok: 5, timeouts: 5})
	c.between("elapsed", sample.Elapsed, job.Timeout, testTimeout)
}

func fewPacedRequests(c *check) {
	const gap = 100 * time.Second
	s := c.serve(answer(hello))
	for name, change := range map[string]func(*load.Job){
		"rate and duration":  func(j *load.Job) { j.Rate, j.Duration = 0.01, 100*time.Millisecond },
		"rate and count":     func(j *load.Job) { j.Rate, j.Requests = 0.01, 1 },
		"think and duration": func(j *load.Job) { j.Think, j.Duration = 2*gap, 100*time.Millisecond },
		"think and count":    func(j *load.Job) { j.Think, j.Requests = 2*gap, 1 },
	} {
		job := get(s.url, 0, 2)
		job.Interval = time.Minute
		change(&job)
		var windows time.Duration
		sample := c.watch(job, load.Watch{Window: func(w load.Window) { windows += w.Length }})
		c.ended(sample, ended{ok: 1})
		c.between(name+": elapsed", sample.Elapsed, gap, gap+testTimeout)
		c.between(name+": the windows", windows, gap, gap+testTimeout)
		if sample.CPU > 0.1 {
			c.Errorf("%s: one request in %s took %.0f%% of the CPU", name, gap, 100*sample.CPU)
		}
	}
}

// Of ten requests, two are good, one is a slow error and seven are quick ones.
func errorLatencies(c *check, w wire) {
	const good, slow = 50 * time.Millisecond, 400 * time.Millisecond
	var requests atomic.Int64
	_, job := w.handle(c, 10, 1, func(_ *server, w http.ResponseWriter, _ *http.Request) {
		switch requests.Add(1) {
		case 1, 2:
			c.pause(good)
		case 3:
			c.pause(slow)
			w.WriteHeader(http.StatusGatewayTimeout)
		default:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	sample := c.measure(job)
	c.ended(sample, ended{ok: 2, badStatus: 8})
	c.between("the minimum", latency(sample, 0), good, testTimeout)
	c.between("the median", latency(sample, 50), good, testTimeout)
	c.between("p99", latency(sample, 99), slow, testTimeout)
}
