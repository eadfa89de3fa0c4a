package diagnose

import (
	"strings"
	"testing"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/internal/load"
	"benchmatrix/matrix"
)

func TestAHintDoesNotDependOnTheReasonsWording(t *testing.T) {
	for want, failure := range map[string]load.Failure{
		"Check the URL":             {Fault: load.FaultStatus, Status: 404},
		"limits the rate":           {Fault: load.FaultStatus, Status: 429},
		"expect_body":               {Fault: load.FaultContent},
		"Correct the target's size": {Fault: load.FaultBody},
	} {
		failure.Reason, failure.Count = "status 401, expected text", 1
		if got := Errors(&load.Tally{BadStatus: 1, Failures: []load.Failure{failure}}); !strings.Contains(got, want) {
			t.Errorf("%+v gives %q, want %q in it", failure, got, want)
		}
	}
}

func inStep(step string, failure load.Failure) load.Failure {
	failure.Step = step
	return failure
}

func TestFailuresOfStepsAndRedirects(t *testing.T) {
	moved := load.Failure{Fault: load.FaultStatus, Status: 302, Reason: "status 302", Count: 2}
	denied := load.Failure{Fault: load.FaultStatus, Status: 401, Reason: "status 401", Count: 3}
	looped := load.Failure{Fault: load.FaultRedirect, Status: 302, Reason: "more than 10 redirects", Count: 2}
	const advice = ": use that URL, set follow_redirects = true, or put the status in expect_status."
	for _, c := range []struct {
		sample         *load.Sample
		location, want string
	}{
		{sample(9, "", inStep("item", denied)), "", `3 of 12 requests failed: 3 status 401 in step "item"`},
		{sample(0, "", looped), "", "2 of 2 requests failed: 2 more than 10 redirects"},
		{sample(0, "", inStep("login", failed(1, load.FaultContent, `no value for capture "token"`))), "",
			`1 of 1 request failed: 1 no value for capture "token" in step "login". Check what the server sends, and what the step expects or captures.`},
		{sample(0, "", moved), "/new?a=1\x1b", "2 of 2 requests failed: 2 status 302. The replies redirect to /new?a=1 " + advice},
		{sample(5, "", denied, moved), "/new", "5 of 10 requests failed: 3 status 401, 2 status 302. The replies redirect to /new" + advice},
		{sample(0, "", inStep("item", moved)), "/login?...",
			`2 of 2 requests failed: 2 status 302 in step "item". The replies redirect to /login?...` + advice},
	} {
		c.sample.Location = c.location
		findings := Explain(Evidence{Sample: c.sample})
		if len(findings) != 1 || findings[0].Cause != matrix.CauseErrorResponses || findings[0].Note != c.want {
			t.Errorf("got  %v\nwant %q", findings, c.want)
		}
	}
}

func TestAFailedSetupHasOnlyTheCausesThatItsFailuresProve(t *testing.T) {
	paused := host.ClientUse{Elapsed: time.Second, Pauses: 1, Paused: time.Second / 2}
	for _, c := range []struct {
		fault load.Fault
		want  int
	}{{load.FaultRefused, 0}, {load.FaultStatus, 0}, {load.FaultTimeout, 0}, {load.FaultOpenFiles, 1}} {
		s := busy(sample(0, load.StopSetup, inStep("login", failed(3, c.fault, "trouble"))), 0)
		if findings := Explain(Evidence{Sample: s, Use: paused}); len(findings) != c.want {
			t.Errorf("%s: got %v", c.fault, findings)
		}
	}
}

func TestAReplaysIdleConnectionsAreNoSignOfAStarvedClient(t *testing.T) {
	e := Evidence{Sample: sample(1000, ""), Users: 50, Paced: true}
	e.Use.Elapsed, e.Use.Waited, e.Use.Busy = 2*time.Second, time.Second, 2*time.Second
	if findings := Explain(e); len(findings) != 0 {
		t.Errorf("on schedule: got %v", findings)
	}
	e.Sample.Lag = load.Distribution{Count: 1000, Min: time.Second, Max: time.Second}
	if delayed, _ := ClientDelay(Explain(e)); !delayed {
		t.Errorf("behind schedule: got %v", Explain(e))
	}
}
