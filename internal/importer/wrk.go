package importer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// wrk2 is the matrix of wrk's fork, which sends at a fixed rate.
const wrk2 = "wrk2"

const wrkTime = `N ?(us|ms|s|m|h)\b`

var (
	wrkRefused     = newField(wrk, 0, "unable to ", `unable to (?:connect to|resolve) \S+:\w+ ([\w ,-]{1,80}\w)`)
	wrkStart       = newField(wrk, 1, " test @", `running `+wrkTime+` test @ (\S+)`)
	wrkConnections = newField(wrk, 2, "threads and", `N threads and N connections`)
	wrkColumns     = newField(wrk, continuing, "thread stats", `thread stats`)
	// wrk2 samples its rate only after 10 s, and prints nan until then.
	wrkThreadRate  = newField(wrk, continuing, "req/sec", `req/sec (-?nan)?`)
	wrkCalibration = newField(wrk, continuing, "thread calibration", `thread calibration:`)
	wrkLatency     = newField(wrk, 3, "latency", `\blatency `+wrkTime+` `+wrkTime+` `+wrkTime)
	wrkHeading     = newField(wrk, continuing, "latency distribution", `latency distribution( \(hdr)?`)
	wrkUncorrected = newField(wrk, continuing, "uncorrected", `uncorrected latency`)
	wrkPercentile  = newField(wrk, continuing, "%", `N% `+wrkTime)
	wrkSpectrum    = newField(wrk, continuing, "0000 ", `(\d+\.\d{3}) (0\.000000|0\.950000) \d+ \d`)
	wrkTotals      = newField(wrk, 4, "requests in", `N requests in `+wrkTime+`, N([KMGT]?)B read`)
	wrkErrors      = labelled(wrk, 4, "socket errors", `connect N, read N, write N, timeout N`)
	wrkPages       = labelled(wrk, 4, "non-2xx or 3xx responses", `N`)
	// hey prints this line too.
	ratePerSec = labelled(wrk, 5, "requests/sec", completeRate)
)

func (p *runOutput) readWrk() (*run, error) {
	r := &run{id: matrix.Identity{Matrix: string(wrk), Keepalive: true, Protocol: matrix.HTTP11}}
	if v := p.values(wrkConnections); v != nil {
		threads, connections := max(1, p.parseCount(v[0])), p.parseCount(v[1])
		r.id.Concurrency = int(connections)
		r.describe("threads", v[0])
		if spare := connections % threads; spare > 0 {
			r.note("wrk opened only %s, the same number for each thread.", human.Plural(connections-spare, "connection"))
		}
	}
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
	case p.isFiltered() && (!p.wouldShow(wrkPages) || !p.has(wrkPages) && !p.wouldShow(wrkErrors)):
		return nil, errors.New(`lines were removed from it, so a line "Socket errors" or "Non-2xx or 3xx responses" may be missing. Save the whole output`)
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
	if r.id.Matrix == wrk2 && r.id.Rate == 0 {
		r.traits = append(r.traits, sizeTrait("rate", int64(rate), 1, true))
	}
	if complete > 0 && !p.has(wrkPages) && !p.has(wrkErrors) {
		read := p.parseFigure(totals[3]) * math.Pow(1024, float64(strings.Index("KMGT", strings.ToUpper(cmp.Or(totals[4], "-")))+1))
		r.traits = append(r.traits, sizeTrait("length", int64(min(read, 1e18)), complete, true))
	}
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
		r.note("Without a command line, keep-alive is assumed.")
		if !near(elapsed, asked, 1) && near(elapsed, asked, slack) {
			asked = math.Floor(elapsed + 0.3)
		}
		r.id.Duration = time.Duration(min(asked, 1e9)) * time.Second
	}
	if elapsed < 0.99*r.id.Duration.Seconds()-0.5 {
		r.failWith("wrk was stopped after %s.", seconds(elapsed))
	}
	if p.has(wrkCalibration) || p.text(wrkHeading) != "" || p.text(wrkThreadRate) != "" {
		if r.id.Matrix = wrk2; r.id.Rate == 0 {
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
	if p.isFiltered() && !p.wouldShow(wrkErrors) {
		r.timeouts, r.connErrors = count{}, count{}
	}
	if r.timed = complete; timeouts > 0 {
		r.ok = count{}
		r.note("wrk leaves timeouts out of its times, and also counts a late reply as a good one.")
	}
	if r.rps > 0 {
		r.note("wrk counts a redirect as a good reply.")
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
	if r.timeouts.Value > 0 {
		r.mean, r.sd, r.max = figure{}, figure{}, figure{}
		return
	}
	if r.id.Matrix != wrk2 && mayHaveAddedSamples(r) {
		if r.mean, r.sd = (figure{}), (figure{}); r.rps > 0 {
			r.note("wrk adds made-up samples after a slow reply, so of its times only the maximum is kept.")
		}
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

// mayHaveAddedSamples follows stats_correct in wrk 4, which adds samples for each
// reply that took over twice the mean interval between a connection's requests.
func mayHaveAddedSamples(r *run) bool {
	if !r.max.Known || r.id.Concurrency == 0 {
		return true
	}
	perConnection := r.timed / int64(r.id.Concurrency)
	return perConnection > 0 && r.max.Value > 2*1000*r.span/float64(perConnection)
}
