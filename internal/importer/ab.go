package importer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"time"

	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

var (
	_            = newField(ab, 0, "apachebench", `this is apachebench,? version`)
	abStart      = newField(ab, 1, "be patient", `benchmarking .*\(be patient\)`)
	abDone       = newField(ab, continuing, "..done", `\.\.done`)
	abProgress   = newField(ab, continuing, "completed", `completed N requests`)
	abFinished   = newField(ab, continuing, "finished", `finished N requests`)
	abAbort      = newField(ab, continuing, "apr_", `\bapr_\w+(?:\(\))?(?: for \S+)?: ([\w ,-]{1,80}\w)`)
	abGaveUp     = newField(ab, continuing, "test aborted", `(test aborted after \d+ failures)`)
	abNoSocket   = newField(ab, continuing, "socket:", `\bsocket: ([\w ,-]{1,80}\w)`)
	abAbortedAt  = newField(ab, 2, "total of", `total of N requests completed`)
	abHandshakes = newField(ab, continuing, "ssl", `ssl (?:handshake|read|write) failed`)

	abSoftware = labelled(ab, 2, "server software", `([!-~]+)`)
	abHost     = labelled(ab, 2, "server hostname", `([\w.:\[\]-]+)(?: |$)`)
	abPort     = labelled(ab, 2, "server port", `N`)
	abTLS      = labelled(ab, 2, "ssl/tls protocol", `([\w.,/-]*)`)
	abPath     = labelled(ab, 2, "document path", `(/\S*)`)
	abLength   = labelled(ab, 2, "document length", `(?:N ?bytes|variable)`)

	abConcurrency  = labelled(ab, 3, "concurrency level", `N`)
	abElapsed      = labelled(ab, 3, "time taken for tests", `N ?s`)
	abComplete     = labelled(ab, 3, "complete requests", `N`)
	abFailed       = labelled(ab, 3, "failed requests", `N`)
	abFailures     = newField(ab, continuing, "exceptions", `\(connect: ?N,(?: receive: ?N,)? length: ?N, exceptions: ?N\)`)
	abWriteErrors  = newField(ab, 3, " errors", `(?:write|broken pipe) errors ?: ?N`)
	abNon2xx       = labelled(ab, 3, "non-2xx responses", `N`)
	abKeptAlive    = labelled(ab, 3, "keep-alive requests", `N`)
	abTransferred  = labelled(ab, 3, "total transferred", `N ?bytes`)
	abUploaded     = newField(ab, 3, "total ", `total (?:body sent|posted|put) ?: ?N`)
	abBodies       = labelled(ab, 3, "html transferred", `N ?bytes`)
	abRate         = labelled(ab, 4, "requests per second", completeRate)
	abPerRequest   = labelled(ab, continuing, "time per request", ``)
	abTransferRate = labelled(ab, continuing, "transfer rate", ``)

	// With -S, -w and in early versions the rows are only min, mean and max.
	abConnect     = labelled(ab, continuing, "connect", abTimes)
	abWaiting     = labelled(ab, continuing, "waiting", abTimes)
	abTotal       = labelled(ab, continuing, "total", abTimes)
	abShortRows   = newField(ab, continuing, "avg", `min avg max`)
	abPercentiles = newField(ab, continuing, "percentage of", `percentage of the requests`)
	abPercentile  = newField(ab, continuing, "%", `(?:^|[^\d.])(\d+)% (\d+)(?: |$)`)
)

const abTimes = `N N N(?: N N)?(?: |$)`

func (p *runOutput) readAB() (*run, error) {
	r := &run{id: ABCommand{}.Identity(), path: TargetName(p.text(abPath)), software: p.text(abSoftware), elapsed: p.figure(abElapsed)}
	r.id.Concurrency, r.id.Keepalive = int(p.count(abConcurrency).Value), p.has(abKeptAlive)
	r.statesConcurrency = r.id.Concurrency > 0
	if p.has(abHost) && p.has(abPort) {
		scheme := "http://"
		if p.has(abTLS) || p.text(abPort) == "443" {
			scheme = "https://"
		}
		r.origin, _ = splitURL(scheme + net.JoinHostPort(strings.Trim(p.text(abHost), "[]"), p.text(abPort)))
	}
	complete, rate := cmp.Or(p.count(abComplete), p.count(abFinished)), p.figure(abRate)
	if !complete.Known && !rate.Known && (p.abortReason() != "" || p.has(abAbortedAt)) {
		return p.abortedAB(r)
	}
	if c := p.command; !complete.Known && c != nil && c.id.Requests > 0 && c.agreesWith(r) {
		complete = matrix.Known(c.id.Requests)
	}
	// The count of error pages comes just before the bytes.
	if !rate.Known && p.has(abTransferred) && r.elapsed.Value > 0 {
		rate = matrix.Known(float64(complete.Value) / r.elapsed.Value)
	}
	switch {
	case !complete.Known:
		return nil, errors.New(`it has no line "Complete requests"`)
	case !p.has(abFailed):
		return nil, errors.New(`it has no line "Failed requests", so its errors are not known`)
	case !rate.Known && complete.Value > 0:
		return nil, errors.New(`it ends before "Requests per second"`)
	case p.isFiltered() && !p.wouldShow(abNon2xx):
		return nil, errors.New(`lines were removed from it, so a line "Non-2xx responses" may be missing. Save the whole output`)
	}
	p.describeAB(r, complete.Value)
	p.identifyAB(r, complete.Value)
	p.countAB(r, complete.Value, rate.Value)
	return r, nil
}

// abortedAB makes a failed repeat of a run that printed an error and no summary.
func (p *runOutput) abortedAB(r *run) (*run, error) {
	summary := "ab gave up"
	if p.has(abAbortedAt) {
		summary += " after " + human.Plural(p.count(abAbortedAt).Value, "request")
	}
	if reason := p.abortReason(); reason != "" {
		summary += " (" + reason + ")"
	}
	if p.command == nil {
		return nil, fmt.Errorf("%s, and no command line above it says which cell that was", summary)
	}
	p.command.applyTo(r)
	r.aborted = true
	r.failWith("%s.", summary)
	return r, nil
}

// identifyAB finds what was asked for: ab prints only what it reached.
func (p *runOutput) identifyAB(r *run, complete int64) {
	r.id.Requests = complete
	elapsed, ended := r.elapsed.Value, p.has(abFinished) || p.has(abDone)
	if c := p.command; c != nil && c.agreesWith(r) && complete <= c.ab.Requests+int64(c.ab.Concurrency) {
		capped, limit := complete >= c.ab.Requests, c.ab.Limit.Seconds()
		timedOut := limit > 0 && (elapsed >= limit-0.001 || !r.elapsed.Known)
		if interrupted := !capped && !timedOut; !interrupted || !ended {
			c.applyTo(r)
			switch {
			case interrupted:
				r.failWith("ab was stopped after %s.", human.Plural(complete, "request"))
			case capped && r.id.Duration > 0:
				r.note("ab stopped at %s, before its time was up.", human.Plural(c.ab.Requests, "request"))
			case !capped && r.id.Requests > 0:
				r.note("ab stopped at its time limit of %s.", seconds(limit))
			}
			return
		}
	}
	p.noteStrayCommand(r)
	limit := math.Floor(elapsed)
	if limit < 1 || limit > 1e6 || elapsed-limit > 0.1 || complete%50 == 0 {
		return
	}
	// Progress comes at each tenth of the request limit, so its step shows that -t was given.
	if step := p.count(abProgress).Value; p.has(abFinished) && p.has(abStart) && complete < ABTimedRequests &&
		(step == ABTimedRequests/10 || step == 0 && complete < ABTimedRequests/10) {
		r.id.Requests, r.id.Duration = 0, time.Duration(limit)*time.Second
	} else if elapsed-limit < 0.01 {
		r.note("If this was ab -t %.0f, put the command line above the output to make it a cell of that duration.", limit)
	}
}

func (p *runOutput) countAB(r *run, complete int64, rate float64) {
	var connect, receive, length, exceptions int64
	if v := p.values(abFailures); v != nil {
		connect, receive, length, exceptions = p.parseCount(v[0]), p.parseCount(cmp.Or(v[1], "0")), p.parseCount(v[2]), p.parseCount(v[3])
	}
	// Old versions count an error page for each packet of it.
	badStatus := min(p.count(abNon2xx).Value, complete)
	// One reset can count as each of these, and as a complete request too.
	reset := max(receive, exceptions, p.count(abWriteErrors).Value)
	unanswered, certain := p.unansweredAB(r, complete, min(length, complete), badStatus, reset)
	lost := min(max(reset, unanswered), complete-badStatus)
	good := complete - badStatus - lost
	r.ok, r.badStatus, r.connErrors = matrix.Known(good), matrix.Known(badStatus), matrix.Known(lost+connect)
	r.setRate(rate, complete, good)
	if r.timed = complete; good == complete {
		r.bytes = p.count(abBodies)
	}
	if !certain {
		r.ok, r.bytes, r.connErrors.Known = count{}, count{}, lost+connect > 0
	}
	if failed := p.count(abFailed).Value; failed > 0 && !p.has(abFailures) {
		r.ok, r.connErrors, r.bytes = count{}, count{}, count{}
		r.failWith("ab counted %s, and the line with their kinds is missing.", human.Plural(failed, "failed request"))
	}
	if lost == 0 {
		p.timeAB(r)
	} else if good > 0 {
		r.note("ab's times include the requests that got no reply, and are left out.")
	}
	if n := len(p.matches[abHandshakes]); n > 0 {
		r.note("ab printed %s.", human.Plural(n, "TLS error"))
	}
	if p.count(abKeptAlive) == matrix.Known[int64](0) && good > 0 {
		r.note("The server kept no connection alive.")
	}
}

// unansweredAB counts the connections that closed with no reply. ab calls them
// complete, and only its byte counts tell them from replies of another length.
func (p *runOutput) unansweredAB(r *run, complete, otherLength, badStatus, reset int64) (unanswered int64, certain bool) {
	const doubt = "ab counts a connection that closed unanswered as a complete request, "
	total, bodies := p.count(abTransferred), p.count(abBodies)
	if total == matrix.Known[int64](0) && complete > 0 {
		r.note("ab received no byte, though it calls the requests complete.")
		return complete, true
	}
	// A request that kept its connection alive got a whole reply.
	open := complete - p.count(abKeptAlive).Value
	size, failures := p.documentLength(), human.Plural(otherLength, "Length failure")
	switch hidden := p.has(abLength) && !size.Known; {
	case open > 0 && hidden:
		r.note(doubt + "and with -l nothing shows how many did.")
		return 0, false
	case open > 0 && bodies == matrix.Known[int64](0) && total.Value%complete != 0:
		r.note(doubt + "and without bodies nothing shows how many did.")
		return 0, false
	case otherLength == 0:
		return 0, true
	case open > 0 && (!size.Known || !bodies.Known):
		r.note(doubt+"and the lines that would tell that from its %s are missing.", failures)
		return 0, false
	}
	sameLength := complete - otherLength
	otherBytes := float64(bodies.Value) - float64(sameLength)*float64(size.Value)
	withBody, empty := sameLength, otherLength
	if size.Value == 0 {
		withBody, empty = otherLength, sameLength
	}
	// Error pages explain as many odd lengths, unless they are the replies with a body.
	if badStatus < withBody || badStatus == empty {
		empty -= badStatus
	}
	// Replies without a body still have a head, whose size is mostly the same.
	heads := total.Value - bodies.Value
	allHadHeads := withBody > 0 && heads%complete == 0 && heads%withBody != 0
	missing := float64(otherLength-badStatus-reset)*float64(size.Value) - otherBytes
	switch {
	case open <= 0:
	case (size.Value == 0 || otherBytes == 0) && !allHadHeads && empty > 0:
		unanswered = min(empty, open)
		r.note("ab calls %s complete that got no body, unlike the others: they count as dropped connections.", human.Plural(unanswered, "request"))
		return unanswered, true
	case size.Value > 0 && missing >= float64(size.Value) && (otherBytes > 0 || !allHadHeads):
		r.note("ab counted %s, with %s too few in all: these replies were dropped, cut off or just shorter.", failures, human.Bytes(int64(min(missing, maxValue))))
		r.failed = r.failed || missing > otherBytes
		return 0, false
	}
	r.note("ab counted %s: a size unlike the first reply's, which is no error here.", failures)
	return 0, true
}

// documentLength is the size of the first reply's body, which ab -l does not print.
func (p *runOutput) documentLength() count {
	if p.text(abLength) == "" {
		return count{}
	}
	return p.count(abLength)
}

func (p *runOutput) describeAB(r *run, complete int64) {
	r.describe("server", r.software)
	r.describe("tls", p.text(abTLS))
	if size := p.documentLength().Value; size > 0 {
		r.traits = append(r.traits, sizeTrait("length", size, 1, p.count(abFailed).Value > 0))
	}
	if complete > 0 && p.has(abBodies) {
		// It includes the requests that were under way at the end.
		uploaded := p.count(abUploaded).Value
		r.traits = append(r.traits, sizeTrait("upload", uploaded, complete, uploaded%complete != 0))
	}
}

func (p *runOutput) timeAB(r *run) {
	row := func(f *field) (minMS, mean, sd, median, maxMS figure) {
		ms := func(i int) figure { return matrix.Known(p.parseFigure(p.values(f)[i])) }
		switch {
		case !p.has(f):
		case p.values(f)[3] != "":
			minMS, mean, sd, median, maxMS = ms(0), ms(1), ms(2), ms(3), ms(4)
		case p.has(abShortRows):
			minMS, mean, maxMS = ms(0), ms(1), ms(2)
		}
		if maxMS.Value < max(mean.Value, median.Value) {
			maxMS = figure{} // Its last digits were cut off.
		}
		return minMS, mean, sd, median, maxMS
	}
	var median figure
	r.min, r.mean, r.sd, median, r.max = row(abTotal)
	_, r.wait, _, _, _ = row(abWaiting)
	// With keep-alive, ab averages in a 0 for each request that needed no connection.
	if !r.id.Keepalive {
		_, r.connect, _, _, _ = row(abConnect)
	}
	last := 0.0
	for _, m := range p.after(abPercentile, abPercentiles) {
		percent, ms := p.parseFigure(m.values[0]), p.parseFigure(m.values[1])
		if ms < last || ms < r.min.Value {
			break
		}
		last = ms
		r.addPercentile(percent, ms)
		if percent == 100 {
			r.max = cmp.Or(r.max, matrix.Known(ms))
			break
		}
	}
	if median.Known {
		r.addPercentile(50, median.Value)
	}
	if r.mean.Known && r.mean.Value < 10 && r.rps > 0 {
		r.note("ab rounds times to whole milliseconds.")
	}
}

func (p *runOutput) abortReason() string {
	return cmp.Or(p.text(abAbort), p.text(abNoSocket), p.text(abGaveUp))
}
