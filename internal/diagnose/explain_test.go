package diagnose

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/internal/load"
	"benchmatrix/internal/observe"
)

func failed(count int64, fault load.Fault, reason string) load.Failure {
	return load.Failure{Fault: fault, Reason: reason, Count: count}
}

// sample lasts two seconds, and has a connection if anything but connecting came about.
func sample(ok int64, stop load.Stop, failures ...load.Failure) *load.Sample {
	s := &load.Sample{Elapsed: 2 * time.Second, Stop: stop, Address: "127.0.0.1:80", CPU: 0.5}
	s.OK, s.Connections, s.Failures = ok, ok, failures
	for _, failure := range failures {
		switch failure.Fault {
		case load.FaultStatus, load.FaultRedirect:
			s.BadStatus += failure.Count
		case load.FaultBody, load.FaultContent:
			s.BadBody += failure.Count
		case load.FaultTimeout:
			s.Timeouts += failure.Count
		default:
			s.ConnErrors += failure.Count
		}
	}
	s.Connections += s.BadStatus + s.BadBody + s.Timeouts + s.Faults(load.FaultClosed)
	return s
}

func busy(s *load.Sample, elapsed time.Duration) *load.Sample {
	s.CPU, s.Elapsed = 0.97, elapsed
	return s
}

func TestExplain(t *testing.T) {
	refused, reset := failed(1000, load.FaultRefused, "connection refused"), failed(1000, load.FaultClosed, "connection reset")
	timeouts := failed(100, load.FaultTimeout, "timed out connecting")
	limit := func(fault load.Fault) *load.Sample { return sample(10, load.StopClientLimit, failed(1, fault, "")) }
	unseen := func(l *host.Limits) { l.Listener = nil }
	gone := func(l *host.Limits) { l.Listener = &host.Listener{} }
	drops := func(l *host.Limits) { l.Listener.Drops = known(45) }
	overflows := func(l *host.Limits) { l.Counters.ListenOverflows = known(109) }
	restarted := func(l *host.Limits) { l.Listener.Inodes = []uint32{8} }
	pressure := func(l *host.Limits) { l.Counters.MemoryPressures = known(4) }
	aborts := func(l *host.Limits) { l.Counters.MemoryAborts = known(3) }
	tableFull := func(l *host.Limits) { l.Conntrack = quota(4096, 4096) }
	tableDrops := func(l *host.Limits) { l.Counters.ConntrackDrops = known(12) }

	for name, c := range map[string]struct {
		sample       *load.Sample
		after        []change
		causes, note string
	}{
		"healthy":      {sample(1000, ""), nil, "", ""},
		"no sample":    {nil, nil, "", ""},
		"nothing read": {sample(1000, ""), []change{func(l *host.Limits) { *l = host.Limits{} }}, "", ""},

		"open files": {limit(load.FaultOpenFiles), nil, "client_nofile", "the hard limit is 524,288. Raise it"},
		"file table": {limit(load.FaultFileTable), nil, "file_table", "was full. Raise fs.file-max."},
		"memory":     {limit(load.FaultMemory), nil, "client_memory", "net.ipv4.tcp_mem"},
		"ports":      {limit(load.FaultPorts), nil, "client_ports", "it has 28,232. Widen the range"},
		"TIME_WAIT": {limit(load.FaultPorts), []change{func(l *host.Limits) { l.Ports.Closing = known(28000) }},
			"client_ports", "28,000 in TIME_WAIT. Reuse them"},
		"no source address": {sample(0, load.StopClientLimit, failed(1, load.FaultPorts, "")), nil, "client_ports", "no address"},

		"never up":          {sample(0, "", refused), []change{gone}, "server_down", "nothing accepts connections at 127.0.0.1:80."},
		"no route":          {sample(0, "", failed(9, load.FaultUnreachable, "")), []change{unseen}, "server_down", "no route"},
		"died here":         {sample(50, load.StopNoAnswer, reset), []change{gone}, "server_down", "went away after 50 good requests"},
		"died elsewhere":    {sample(50, load.StopNoAnswer, refused, timeouts), []change{unseen}, "server_down", "went away"},
		"stopped after":     {sample(50, ""), []change{gone}, "", ""},
		"only slow":         {sample(0, load.StopNoAnswer, timeouts), []change{unseen}, "", ""},
		"overloaded":        {sample(0, load.StopNoAnswer, timeouts, failed(3, load.FaultRefused, "")), []change{unseen}, "", ""},
		"refusing some":     {sample(5000, "", refused), []change{unseen}, "", ""},
		"still listening":   {sample(50, load.StopNoAnswer, refused), nil, "", ""},
		"resets everything": {sample(0, load.StopNoAnswer, reset), nil, "", ""},

		"error pages": {busy(sample(0, "", failed(9, load.FaultStatus, "status 404")), time.Second), nil, "error_responses", "9 status 404"},

		"overflow":           {sample(1000, ""), []change{drops, overflows}, "listen_overflow", "queue of 511 overflowed 40 times"},
		"another's overflow": {sample(1000, ""), []change{overflows}, "", ""},
		"other drops":        {sample(1000, ""), []change{drops}, "", ""},
		"a new listener":     {sample(1000, ""), []change{drops, overflows, restarted}, "", ""},

		"root first": {busy(sample(1000, ""), time.Second), []change{drops, overflows, pressure, aborts},
			"socket_memory listen_overflow client_cpu", "(1.57 GB) 3 times and aborted 2 connections"},
		"orphans": {sample(1000, ""), []change{aborts}, "", ""},

		"conntrack":       {sample(1000, ""), []change{tableFull, tableDrops}, "conntrack", "dropped 12 packets"},
		"only evictions":  {sample(1000, "", timeouts), []change{tableFull}, "", ""},
		"drops with room": {sample(1000, ""), []change{tableDrops}, "", ""},
		"conntrack without a counter": {sample(1000, "", timeouts), []change{tableFull, func(l *host.Limits) { l.Counters = host.Counters{} }},
			"conntrack", "was full (4,096 of 4,096)."},

		"busy client":  {busy(sample(1000, ""), 500*time.Millisecond), nil, "client_cpu", "97% of its CPU, so the rate is a lower bound"},
		"briefly busy": {busy(sample(1000, ""), 499*time.Millisecond), nil, "", ""},
	} {
		findings := Explain(Evidence{Demand: Demand{Connections: 600}, Sample: c.sample, Before: machine(), After: machine(c.after...)})
		var causes []string
		for _, finding := range findings {
			causes = append(causes, string(finding.Cause))
		}
		if strings.Join(causes, " ") != c.causes || !strings.Contains(fmt.Sprint(findings), c.note) {
			t.Errorf("%s: %v, want %q with %q", name, findings, c.causes, c.note)
		}
	}
}

func TestTheOtherSidesTurnsGiveNoCause(t *testing.T) {
	before, after := machine(), machine(func(l *host.Limits) {
		l.Listener.Drops, l.Counters.ListenOverflows, l.Counters.MemoryPressures = known(45), known(109), known(4)
	})
	server := observe.Observation{Before: before, After: after}
	evidence := Evidence{Demand: Demand{Connections: 600, Local: true}, Sample: sample(1000, ""), Before: before, After: after, Server: &server}
	if findings := Explain(evidence); len(findings) != 2 {
		t.Errorf("without pauses, findings = %v", findings)
	}
	server.PausedCounters = after.Counters.Since(before.Counters)
	if findings := Explain(evidence); len(findings) != 0 {
		t.Errorf("findings = %v", findings)
	}
}

func TestAPacedRateIsNoLowerBound(t *testing.T) {
	findings := Explain(Evidence{Sample: busy(sample(1000, ""), time.Second), Paced: true})
	if len(findings) != 1 || !strings.Contains(findings[0].Note, "latencies include its own delays") {
		t.Errorf("findings = %v", findings)
	}
}

func TestErrors(t *testing.T) {
	status := func(count int64, code int) load.Failure {
		return load.Failure{Fault: load.FaultStatus, Status: code, Reason: fmt.Sprint("status ", code), Count: count}
	}
	for want, s := range map[string]*load.Sample{
		"": sample(10, ""),
		"312 of 1,000 requests failed: 300 status 503, 12 connection reset": sample(688, "", status(300, 503), failed(12, load.FaultClosed, "connection reset")),

		"15 of 15 requests failed: 5 status 500, 4 status 502, 3 status 503, 3 in other ways": sample(0, "",
			status(5, 500), status(4, 502), status(3, 503), status(2, 504), status(1, 505)),

		"1 of 1 request failed: 1 status 404. Check the URL, or write the files with `benchmatrix fixtures`.": sample(0, "", status(1, 404)),
		"1 of 1 request failed: 1 status 401. Give credentials in the URL or in an Authorization header.":     sample(0, "", status(1, 401)),

		"1 of 10 requests failed: 1 status 404": sample(9, "", status(1, 404)),
		"1 of 1 request failed: 1 a  [2J":       sample(0, "", failed(1, load.FaultMalformed, "a\n\x1b[2J")),

		"1 of 1 request failed: 1 body without the expected text. Check what the server sends, and what expect_body asks for.": sample(0, "",
			failed(1, load.FaultContent, "body without the expected text")),
		"1 of 1 request failed: 1 wrong size. Correct the target's size, or write files of that size with `benchmatrix fixtures`.": sample(0, "",
			failed(1, load.FaultBody, "wrong size")),
	} {
		if got := Errors(&s.Tally); got != want {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}

func TestStopped(t *testing.T) {
	timeouts := failed(5, load.FaultTimeout, "")
	for want, s := range map[string]*load.Sample{
		"": sample(10, ""),
		"stopped at the deadline, after 2 s and 10 requests. Raise deadline, or ask for fewer requests.": sample(10, load.StopDeadline),

		"gave up after 2 s and 5 requests without a reply":                             sample(0, load.StopNoAnswer, timeouts),
		"gave up after 2 s and 6 requests: the server stopped answering":               sample(1, load.StopNoAnswer, timeouts),
		"stopped after 2 s and 3 requests at a limit of the client, not of the server": sample(3, load.StopClientLimit),
	} {
		if got := Stopped(s); got != want {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}
