package importer

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"benchmatrix/matrix"
)

const wrkTime = `N ?(us|ms|s|m|h)\b`

var (
	wrkRefused     = newField(wrk, 0, "unable to ", `unable to (?:connect to|resolve) \S+:\w+ ([\w ,-]{1,80}\w)`)
	wrkStart       = newField(wrk, 1, " test @", `running `+wrkTime+` test @ (\S+)`)
	wrkConnections = newField(wrk, 2, "threads and", `\d+ threads and N connections`)
	wrkCalibration = newField(wrk, continuing, "thread calibration", `thread calibration:`)
	wrkLatency     = newField(wrk, 3, "latency", `\blatency `+wrkTime+` `+wrkTime+` `+wrkTime)
	wrkHeading     = newField(wrk, continuing, "latency distribution", `latency distribution( \(hdr)?`)
	wrkUncorrected = newField(wrk, continuing, "uncorrected", `uncorrected latency`)
	wrkPercentile  = newField(wrk, continuing, "%", `N% `+wrkTime)
	wrkSpectrum    = newField(wrk, continuing, "0000 ", `(\d+\.\d{3}) (0\.000000|0\.950000) \d+ \d`)
	wrkTotals      = newField(wrk, 4, "requests in", `N requests in `+wrkTime+`, \S+ read`)
	wrkErrors      = labelled(wrk, 4, "socket errors", `connect N, read N, write N, timeout N`)
	wrkPages       = labelled(wrk, 4, "non-2xx or 3xx responses", `N`)
	// hey prints this line too.
	ratePerSec = labelled(wrk, 5, "requests/sec", completeRate)
)

func (p *runOutput) readWrk() (*run, error) {
	r := &run{id: matrix.Identity{Matrix: string(wrk), Keepalive: true, Protocol: matrix.HTTP11}}
	r.id.Concurrency = int(p.count(wrkConnections).Value)
	r.statesConcurrency = r.id.Concurrency > 0
	if v := p.values(wrkStart); v != nil {
		r.origin, r.path = splitURL(v[2])
	}
	totals := p.values(wrkTotals)
	switch {
	case p.has(wrkRefused) && p.command == nil:
		return nil, fmt.Errorf("wrk could not connect (%s), and no command line above it says which cell that was", p.text(wrkRefused))
	case p.has(wrkRefused):
		p.command.applyTo(r)
		r.aborted = true
		r.failWith("wrk could not connect (%s).", p.text(wrkRefused))
		return r, nil
	case totals == nil:
		return nil, errors.New(`it has no line "… requests in …"`)
	case !p.has(ratePerSec):
		return nil, errors.New(`it ends before "Requests/sec", so its errors are not known`)
	}
	complete, rate := p.parseCount(totals[0]), p.figure(ratePerSec).Value
	r.elapsed = matrix.Known(p.milliseconds(totals[1], totals[2]).Value / 1000)
	// Hundredths of a minute or an hour are coarse, and the rate has more digits.
	if step := millisecondsIn[strings.ToLower(totals[2])] / 1000 / 100; step > 0.01 && rate > 0 && near(float64(complete)/rate, r.elapsed.Value, step/2) {
		r.elapsed.Value = float64(complete) / rate
	}
	p.identifyWrk(r)
	p.countWrk(r, complete, rate)
	p.timeWrk(r)
	return r, nil
}

func (p *runOutput) identifyWrk(r *run) {
	elapsed := r.elapsed.Value
	asked, slack := math.Round(elapsed), 0.0
	// wrk rounds the duration that it announces: 90 s is "2m".
	if v := p.values(wrkStart); v != nil {
		asked = p.milliseconds(v[0], v[1]).Value / 1000
		if unit := millisecondsIn[strings.ToLower(v[1])] / 1000; unit > 1 {
			slack = unit/2 + 1
		}
	}
	if c := p.command; c != nil && c.agreesWith(r) && (!p.has(wrkStart) || near(c.id.Duration.Seconds(), asked, slack)) {
		c.applyTo(r)
	} else {
		p.noteStrayCommand(r)
		if !near(elapsed, asked, 1) && near(elapsed, asked, slack) {
			asked = math.Floor(elapsed + 0.3)
		}
		r.id.Duration = time.Duration(min(asked, 1e9)) * time.Second
	}
	if elapsed < 0.99*r.id.Duration.Seconds()-0.5 {
		r.failWith("wrk was stopped after %s.", seconds(elapsed))
	}
	if p.has(wrkCalibration) || p.text(wrkHeading) != "" {
		if r.id.Matrix = "wrk2"; r.id.Rate == 0 {
			r.note("wrk2 does not print the rate that it was given: put the command line above the output.")
		}
	}
}

func (p *runOutput) countWrk(r *run, complete int64, rate float64) {
	var connErrors, timeouts int64
	if v := p.values(wrkErrors); v != nil {
		connErrors, timeouts = p.parseCount(v[0])+p.parseCount(v[1])+p.parseCount(v[2]), p.parseCount(v[3])
	}
	badStatus := min(p.count(wrkPages).Value, complete)
	r.setCounts(complete-badStatus, badStatus, timeouts, connErrors)
	r.setRate(rate, complete, complete-badStatus)
	if r.timed = complete; timeouts > 0 {
		r.note("wrk's times can leave timeouts out, and it also counts a late reply as a good one.")
	}
}

func (p *runOutput) timeWrk(r *run) {
	v := p.values(wrkLatency)
	if v != nil {
		r.mean, r.sd, r.max = p.milliseconds(v[0], v[1]), p.milliseconds(v[2], v[3]), p.milliseconds(v[4], v[5])
	}
	if v != nil && r.max.Value == 0 {
		r.mean, r.sd, r.max = figure{}, figure{}, figure{} // It timed no request.
		return
	}
	for _, m := range p.before(wrkPercentile, wrkUncorrected) {
		r.addPercentile(p.parseFigure(m.values[0]), p.milliseconds(m.values[1], m.values[2]).Value)
	}
	for _, m := range p.before(wrkSpectrum, wrkUncorrected) {
		if ms := p.milliseconds(m.values[0], "ms"); m.values[1] == "0.000000" {
			r.min = ms
		} else {
			r.addPercentile(95, ms.Value)
		}
	}
}
