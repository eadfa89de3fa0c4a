package loadtest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"benchmatrix/internal/load"
	"benchmatrix/internal/placeholder"
)

var valueTests = []test{
	{"ids never repeat", over(allWires, freshIDs)},
	{"a value stays in its place", over(allWires, escapedValues)},
	{"a mix", over(allWires, weightedMix)},
	{"the busiest paths", busiestPaths},
}

var (
	eachID   = placeholder.Value{Source: placeholder.ID}.Placeholder()
	eachN    = placeholder.Value{Source: placeholder.Number}.Placeholder()
	eachUser = placeholder.Value{Source: placeholder.User}.Placeholder()
)

func column(name string) string {
	return placeholder.Value{Source: placeholder.Row, Name: name}.Placeholder()
}

func captured(name string) string {
	return placeholder.Value{Source: placeholder.Captured, Name: name}.Placeholder()
}

// tallies lists the name, the good and the failed requests of each kind.
func tallies(sample *load.Sample) string {
	var list []string
	for _, r := range sample.Requests {
		list = append(list, fmt.Sprintf("%s %d/%d", r.Name, r.OK, r.Failed()))
	}
	return strings.Join(list, ", ")
}

func freshIDs(c *check, w wire) {
	const requests, users = 40, 4
	s, job := w.handle(c, requests, users, func(s *server, w http.ResponseWriter, r *http.Request) {
		c.same("the id in the header", r.Header.Get("X-Id"), r.FormValue("id"))
		s.note("id " + r.FormValue("id"))
		s.note("n " + r.FormValue("n"))
		s.note("user " + r.FormValue("user"))
		sayHello(s, w, r)
	})
	job.Target.URLs[0] += "?id=" + eachID + "&n=" + eachN + "&user=" + eachUser
	job.Target.Headers = []load.Header{{Name: "X-Id", Value: eachID}}
	for range 2 {
		c.ended(c.measure(job), ended{ok: requests})
	}
	noted := s.noted()
	c.equal("distinct values", int64(len(noted)), 2*requests+requests+users)
	for n := range requests {
		c.equal("requests with one number", noted["n "+strconv.Itoa(n)], 2)
	}
	for user := range users {
		c.within("requests of a user", noted["user "+strconv.Itoa(user)], 2, 2*requests)
	}
}

func escapedValues(c *check, w wire) {
	rows := [][]string{{`a&b=c#d?e/f %41+é`}, {`","admin":true,"x":"\`}, {"line\r\nX-Smuggled: 1"}, {strings.Repeat("long ", 2000) + "end"}}
	s, job := w.handle(c, int64(2*len(rows)), 2, func(s *server, w http.ResponseWriter, r *http.Request) {
		var body map[string]string
		content, _ := io.ReadAll(r.Body)
		if err := json.Unmarshal(content, &body); err != nil || len(body) != 1 || len(r.URL.Query()) != 1 || r.Header.Get("X-Smuggled") != "" {
			c.Errorf("a value broke out: %v, in %q with %q", err, r.URL, content)
		}
		value := body["v"]
		c.same("the path", r.URL.Path, "/"+value+"/end")
		c.same("the query", r.URL.Query().Get("q"), value)
		c.same("the header", r.Header.Get("X-Value"), strings.ReplaceAll(value, "\r\n", "%0D%0A"))
		s.note(value)
		sayHello(s, w, r)
	})
	t := &job.Target
	t.URLs[0] += column("v") + "/end?q=" + column("v")
	t.Method, t.Body, t.Headers = http.MethodPost, []byte(`{"v":"`+column("v")+`"}`), []load.Header{{Name: "X-Value", Value: column("v")}}
	t.Data = load.Table{Columns: []string{"v"}, Rows: rows}
	c.ended(c.measure(job), ended{ok: job.Requests})
	c.noted(s, map[string]int64{rows[0][0]: 2, rows[1][0]: 2, rows[2][0]: 2, rows[3][0]: 2})
}

func weightedMix(c *check, w wire) {
	s, job := w.handle(c, 300, 3, func(s *server, w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if s.note(r.Method + r.URL.Path + string(body)); r.Method == http.MethodPost {
			w.WriteHeader(http.StatusConflict)
		}
		sayHello(s, w, r)
	})
	job.Target.Requests = []load.Request{
		{Name: "home", Weight: 7, URL: s.url, ExpectBody: []byte("hello")},
		{Name: "order", Weight: 2, URL: s.url + "order", Method: http.MethodPost, Body: []byte(" one"), ExpectStatus: []int{409}},
		{Name: "wrong", Weight: 1, URL: s.url + "wrong", Size: new(int64(6))},
	}
	sample, noted := c.measure(job), s.noted()
	home, order, wrong := noted["GET/"], noted["POST/order one"], noted["GET/wrong"]
	c.ended(sample, ended{ok: home + order, badBody: wrong})
	c.same("tallies", tallies(sample), fmt.Sprintf("home %d/0, order %d/0, wrong 0/%d", home, order, wrong))
	c.within("requests with 70% of the weight", home, 180, 240)
	c.within("requests with 10% of the weight", wrong, 12, 48)
}

func busiestPaths(c *check) {
	s := c.serve(notePath)
	job := get(s.url, 200, 2)
	job.Target.URLs = nil
	for i := range 100 {
		job.Target.URLs = append(job.Target.URLs, s.url+strconv.Itoa(i), s.url+"hot?"+strconv.Itoa(i))
	}
	sample := c.measure(job)
	var hot, all int64
	for path, n := range s.noted() {
		if strings.HasPrefix(path, "/hot?") {
			hot += n
		}
	}
	for _, r := range sample.Requests {
		all += r.OK
	}
	c.within("tallies", int64(len(sample.Requests)), 2, load.MaxPaths+1)
	c.same("the first tally", fmt.Sprint(sample.Requests[0].Name, " ", sample.Requests[0].OK), fmt.Sprint("/hot ", hot))
	c.equal("requests in all tallies", all, 200)
}
