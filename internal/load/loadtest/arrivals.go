package loadtest

import (
	"net/http"
	"strconv"
	"time"

	"benchmatrix/internal/load"
)

var arrivalTests = []test{
	{"a ramp of users", over(allWires, rampOfUsers)},
	{"a ramp of a rate", rampOfRate},
	{"a ramp against a dead server", over([]wire{{protocol: load.HTTP11}, {protocol: load.H2}}, deadRamp)},
	{"random arrivals keep the count", randomArrivals},
}

func rampOfUsers(c *check, w wire) {
	const users, requests, ramp = 4, 20, 200 * time.Millisecond
	var seen arrivals
	s, job := w.handle(c, requests, users, func(s *server, w http.ResponseWriter, r *http.Request) {
		seen.add(r.FormValue("user"))
		s.note(r.FormValue("n"))
		c.pause(20 * time.Millisecond)
		sayHello(s, w, r)
	})
	job.Target.URLs[0] += "?user=" + eachUser + "&n=" + eachN
	job.Ramp = ramp
	var started time.Time
	start := time.Now()
	sample := c.watch(job, load.Watch{Started: func() { started = time.Now() }})
	c.ended(sample, ended{ok: requests})
	c.equal("replies by status", sample.Statuses[200], requests)
	c.equal("connections at the server", s.connections.Load(), users)
	c.equal("distinct numbers", int64(len(s.noted())), s.requests.Load())
	c.between("the start of the measurement", started.Sub(start), ramp, testTimeout)
	c.between("elapsed", sample.Elapsed, time.Duration(0.99*sample.Total.Sum/users), time.Since(start)-ramp+sample.Total.Max)
	times, names := seen.all()
	for i, name := range names {
		user, _ := strconv.Atoi(name)
		c.between("the time of a request of user "+name, times[i].Sub(start), time.Duration(user)*ramp/users, testTimeout)
	}
}

func rampOfRate(c *check) {
	var seen arrivals
	s := c.serve(func(p *peer) {
		for p.next() {
			seen.add("")
			p.send(hello)
		}
	})
	job := get(s.url, 10, 4)
	job.Rate, job.Ramp = 200, 200*time.Millisecond
	start := time.Now()
	sample := c.measure(job)
	c.ended(sample, ended{ok: 10})
	c.equal("replies by status", sample.Statuses[200], 10)
	c.equal("requests at the server", s.requests.Load(), 20+10)
	times, _ := seen.all()
	// A quarter of a ramp's requests fall in its first half.
	c.between("the time of the 6th request", times[5].Sub(start), job.Ramp/2, testTimeout)
	c.between("the time of the 21st request", times[20].Sub(start), job.Ramp, testTimeout)
}

func deadRamp(c *check, w wire) {
	job := get("http://"+c.deadAddress()+"/", 10, 2)
	job.Protocol, job.Ramp, job.Timeout = w.protocol, testTimeout/2, testTimeout/3
	sample := c.measure(job)
	c.stopped(sample, load.StopNoAnswer)
	c.failedWith(sample, load.FaultRefused, "refused")
}

func randomArrivals(c *check) {
	for name, set := range map[string]func(*load.Job){
		"rate":           func(j *load.Job) { j.Rate = 1000 },
		"rate, duration": func(j *load.Job) { j.Rate, j.Requests, j.Duration = 1000, 0, 50*time.Millisecond },
		"think":          func(j *load.Job) { j.Think = 5 * time.Millisecond },
		"think, ramp":    func(j *load.Job) { j.Think, j.Ramp = 5*time.Millisecond, 20*time.Millisecond },
	} {
		s := c.serve(answer(hello))
		job := get(s.url, 50, 5)
		job.Poisson = true
		set(&job)
		c.sub(name, func(c *check) {
			c.ended(c.measure(job), ended{ok: 50})
			if job.Ramp == 0 {
				c.equal("requests at the server", s.requests.Load(), 50)
			}
		})
	}
}
