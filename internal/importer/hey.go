package importer

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// heyMaxReplies is the number of replies past which hey keeps no status or time.
const heyMaxReplies = 1_000_000

var (
	heyElapsed    = labelled(hey, 0, "total", `N secs`)
	heySlowest    = labelled(hey, 0, "slowest", `N secs`)
	heyFastest    = labelled(hey, 0, "fastest", `N secs`)
	heyAverage    = labelled(hey, 0, "average", `N secs`)
	heyBodies     = labelled(hey, continuing, "total data", `N bytes`)
	heySize       = labelled(hey, continuing, "size/request", `N bytes`)
	heyPercentile = newField(hey, continuing, "% in", `N%+ in N secs`)
	heyConnect    = labelled(hey, continuing, "dns+dialup", `N secs`)
	heyWait       = labelled(hey, continuing, "resp wait", `N secs`)
	heyStatuses   = labelled(hey, 1, "status code distribution", ``)
	heyStatus     = newField(hey, continuing, "responses", `\[(\d{3})\] N responses`)
	heyErrors     = labelled(hey, 2, "error distribution", ``)
	heyError      = newField(hey, continuing, "]", `\[(\d+)\] ((?-i:[A-Z][a-z]+) "?https?://.*|(?:dial|read|write|net/http|unexpected|context)\b.*)`)

	timedOut = regexp.MustCompile(`(?i)timeout|timed out|deadline exceeded`)
)

// heyCounts are hey's two distributions, summed up.
type heyCounts struct {
	good, badStatus, timeouts, connErrors int64
	statuses                              []string
}

func (p *runOutput) countHey() (c heyCounts) {
	for _, m := range p.matches[heyStatus] {
		if code, n := m.values[0], p.parseCount(m.values[1]); code[0] == '2' {
			c.good += n
		} else {
			c.badStatus, c.statuses = c.badStatus+n, append(c.statuses, fmt.Sprintf("%s (%s)", code, human.Count(n)))
		}
	}
	for _, m := range p.after(heyError, heyErrors) {
		// The reason follows the URL, which may have any word in it.
		text := m.values[1]
		if n := p.parseCount(m.values[0]); timedOut.MatchString(text[strings.Index(text, ": ")+1:]) {
			c.timeouts += n
		} else {
			c.connErrors += n
		}
	}
	return c
}

func (p *runOutput) readHey() (*run, error) {
	r := &run{id: matrix.Identity{Matrix: string(hey), Keepalive: true, Protocol: matrix.HTTP11}, elapsed: p.figure(heyElapsed)}
	c, rate := p.countHey(), p.figure(ratePerSec)
	replies, errs := c.good+c.badStatus, c.timeouts+c.connErrors
	sent, expected := replies+errs, rate.Value*r.elapsed.Value
	// The total has four decimals.
	missing := expected - float64(sent) - (rate.Value*0.0001 + 0.5)
	switch {
	case !rate.Known:
		return nil, errors.New(`it has no line "Requests/sec"`)
	case !p.has(heyStatuses) && sent == 0:
		return nil, errors.New(`it has no "Status code distribution", and hey's rate counts errors too`)
	case !r.elapsed.Known:
		return nil, errors.New(`it has no line "Total", so nothing shows that all of its errors are listed`)
	case missing > 0 && replies != heyMaxReplies:
		return nil, fmt.Errorf("its status codes and errors account for %s of about %s", human.Count(sent), human.Plural(int64(expected+0.5), "request"))
	}
	r.setCounts(c.good, c.badStatus, c.timeouts, c.connErrors)
	r.setRate(rate.Value, sent, c.good)
	if r.timed = replies; c.badStatus == 0 {
		r.bytes = p.count(heyBodies)
		if size := p.count(heySize).Value; size > 0 && replies < heyMaxReplies {
			r.traits = append(r.traits, sizeTrait("length", size, 1, size*replies != r.bytes.Value))
		}
	} else {
		r.note("Status %s.", strings.Join(c.statuses, ", "))
	}
	if missing > 0 {
		sent = int64(min(expected+0.5, maxValue))
		r.setRate(rate.Value, sent, int64(float64(sent-errs)*float64(c.good)/heyMaxReplies))
		r.ok, r.bytes = count{}, count{}
		r.note("hey keeps the statuses and times of the first %s replies only.", human.Count(heyMaxReplies))
	}
	p.identifyHey(r, sent, missing > 0)
	p.timeHey(r)
	if missing > 0 {
		// hey divides the sum of all times by the number that it kept.
		r.mean, r.wait, r.connect = figure{}, figure{}, figure{}
	}
	return r, nil
}

func (p *runOutput) identifyHey(r *run, sent int64, roughly bool) {
	r.id.Requests = sent
	if c := p.command; c != nil {
		// Each worker sends the same whole number of requests.
		planned, limit := c.id.Requests-c.id.Requests%int64(c.id.Concurrency), c.id.Duration.Seconds()
		if limit > 0 && r.elapsed.Value >= limit-0.01 ||
			limit == 0 && (sent == planned || sent == c.id.Requests || roughly && near(float64(sent), float64(planned), 1000)) {
			c.applyTo(r)
			return
		}
	}
	p.noteStrayCommand(r)
	r.note("Without a command line, keep-alive, HTTP/1.1 and a fixed number of requests are assumed.")
}

func (p *runOutput) timeHey(r *run) {
	ms := func(f *field) figure {
		if !p.has(f) {
			return figure{}
		}
		return p.milliseconds(p.text(f), "secs")
	}
	r.mean, r.min, r.max, r.wait = ms(heyAverage), ms(heyFastest), ms(heySlowest), ms(heyWait)
	if !r.id.Keepalive {
		r.connect = ms(heyConnect)
	}
	for _, m := range p.matches[heyPercentile] {
		r.addPercentile(p.parseFigure(m.values[0]), p.milliseconds(m.values[1], "secs").Value)
	}
	if r.timeouts.Value > 0 && r.rps > 0 {
		r.note("hey's times leave timeouts out.")
	}
}
