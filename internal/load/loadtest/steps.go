package loadtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"benchmatrix/internal/load"
)

var stepTests = []test{
	{"each user logs in once", over(allWires, logins)},
	{"a failed capture ends the pass", failedCapture},
	{"a failed login stops the job", failedLogin},
	{"cookies follow their rules", cookieRules},
	{"users take turns under a rate", sessionsUnderRate},
}

func withSteps(job load.Job, steps ...load.Request) load.Job {
	for i := range steps {
		steps[i].URL = job.Target.URLs[0] + steps[i].URL
	}
	job.Target.Requests, job.Target.InOrder = steps, true
	return job
}

func logins(c *check, w wire) {
	const users, passes, delay = 3, 12, 5 * time.Millisecond
	s, job := w.handle(c, passes, users, func(s *server, w http.ResponseWriter, r *http.Request) {
		name := r.FormValue("name")
		switch s.note(r.URL.Path); r.URL.Path {
		case "/login":
			s.note("login " + name)
			http.SetCookie(w, &http.Cookie{Name: "session", Value: "of-" + name})
			w.Header().Set("X-Shard", "shard-"+name)
			fmt.Fprintf(w, `{"auth": {"token": "t\"%s", "id": 12345678901234567890}}`, name)
		case "/form":
			c.pause(delay)
			fmt.Fprintf(w, `<input name="csrf" value="for-%s">`, r.FormValue("id"))
		default:
			got := strings.Join([]string{r.Header.Get("Cookie"), r.Header.Get("Authorization"), r.FormValue("shard"), r.FormValue("account"), r.FormValue("csrf")}, " ")
			c.same("what a user sent", got, fmt.Sprintf(`session=of-%s Bearer t"%[1]s shard-%[1]s 12345678901234567890 for-%s`, name, r.FormValue("id")))
		}
	})
	job = withSteps(job,
		load.Request{Name: "login", Once: true, URL: "login?name=" + column("name"), Captures: []load.Capture{
			{Name: "token", JSON: "auth.token"}, {Name: "account", JSON: "auth.id"}, {Name: "shard", Header: "x-shard"},
		}},
		load.Request{Name: "form", URL: "form?id=" + eachID, Captures: []load.Capture{{Name: "csrf", Regex: `name="csrf" value="([^"]+)"`}}},
		load.Request{
			Name: "buy", Method: http.MethodPost, URL: "buy?id=" + eachID + "&shard=" + captured("shard") + "&account=" + captured("account"),
			Body:    []byte("name=" + column("name") + "&csrf=" + captured("csrf")),
			Headers: []load.Header{{Name: "Authorization", Value: "Bearer " + captured("token")}, {Name: "Content-Type", Value: "application/x-www-form-urlencoded"}},
		})
	job.Target.Cookies, job.Target.Data = true, load.Table{Columns: []string{"name"}, Rows: [][]string{{"ann"}, {"bob"}, {"cy"}, {"unused"}}}
	var atStart map[string]int64
	sample := c.watch(job, load.Watch{Started: func() { atStart = s.noted() }})
	c.ended(sample, ended{ok: passes})
	c.noted(s, map[string]int64{"/login": users, "login ann": 1, "login bob": 1, "login cy": 1, "/form": passes, "/buy": passes})
	c.same("logins and forms before the start", fmt.Sprint(atStart["/login"], atStart["/form"]), fmt.Sprint(users, 0))
	c.same("tallies", tallies(sample), "login 3/0, form 12/0, buy 12/0")
	c.equal("connections", sample.Connections, users)
	c.between("the least latency", sample.Total.Min, delay, testTimeout)
	c.between("the least latency of the slow step", sample.Requests[1].Total.Min, delay, sample.Total.Min)
	if stored, _ := json.Marshal(sample); strings.Contains(string(stored), "ann") {
		c.Errorf("the sample holds a user's value: %s", stored)
	}
}

func failedCapture(c *check) {
	for name, capture := range map[string]load.Capture{"json": {JSON: "a"}, "header": {Header: "X-A"}, "regex": {Regex: `b=(\d+)`}} {
		s := c.serve(func(p *peer) {
			for p.next() {
				p.server.note(p.path())
				p.send(sized(200, `<p>{"a": 1}</p>`))
			}
		})
		capture.Name = name
		sample := c.measure(withSteps(get(s.url, 4, 2), load.Request{Name: "first", URL: "1", Captures: []load.Capture{capture}}, load.Request{Name: "second", URL: "2"}))
		c.ended(sample, ended{badBody: 4})
		c.failedWith(sample, load.FaultContent, fmt.Sprintf("no value for capture %q", name))
		c.same("the step", sample.Failures[0].Step, "first")
		c.noted(s, map[string]int64{"/1": 4})
	}
}

func failedLogin(c *check) {
	s := c.serve(notePath)
	sample := c.measure(withSteps(get(s.url, 1000, 500), load.Request{Name: "login", Once: true, URL: "bad"}, load.Request{Name: "item", URL: "item"}))
	c.stopped(sample, load.StopSetup)
	c.ended(sample, ended{badStatus: s.requests.Load()})
	c.noted(s, map[string]int64{"/bad": sample.BadStatus})
	c.within("logins tried", sample.BadStatus, 1, 100)
	c.same("the step", sample.Failures[0].Step, "login")

	job := withSteps(get(c.serve(silence).url, 2, 2), load.Request{Name: "login", Once: true}, load.Request{Name: "item"})
	job.Deadline = 50 * time.Millisecond
	sample = c.measure(job)
	c.stopped(sample, load.StopSetup)
	c.failedWith(sample, load.FaultTimeout, "deadline")
}

func cookieRules(c *check) {
	s := c.serve(func(p *peer) {
		for p.next() {
			p.server.note(p.path() + " " + p.field("Cookie"))
			set := map[string]string{
				"/set":  "Set-Cookie: a=new; Domain=" + originName + "\r\nset-cookie: b=\"2\"; Path=/shop\r\nSet-Cookie: c=3; Domain=other.test\r\n",
				"/drop": "Set-Cookie: a=; Domain=" + originName + "; Max-Age=0\r\n",
			}[p.path()]
			p.send(okLine + set + "Content-Length: 0\r\n\r\n")
		}
	})
	job := get(s.url, 1, 1)
	var steps []load.Request
	for _, path := range []string{"set", "shop/a", "drop", "end"} {
		steps = append(steps, load.Request{Name: path, URL: path, Headers: []load.Header{{Name: "Host", Value: "www." + originName}, {Name: "Cookie", Value: "a=own; z=9"}}})
	}
	job = withSteps(job, steps...)
	job.Target.Cookies = true
	c.ended(c.measure(job), ended{ok: 1})
	c.noted(s, map[string]int64{"/set a=own; z=9": 1, `/shop/a z=9; b="2"; a=new`: 1, "/drop z=9; a=new": 1, "/end a=own; z=9": 1})
}

func sessionsUnderRate(c *check) {
	s := c.serve(notePath)
	job := withSteps(get(s.url, 40, 4), load.Request{Name: "only", URL: eachUser})
	job.Rate = 200
	c.ended(c.measure(job), ended{ok: 40})
	// One loop may take most requests, but it gives them to each of its users.
	c.within("users who sent requests", int64(len(s.noted())), 2, 4)
}
