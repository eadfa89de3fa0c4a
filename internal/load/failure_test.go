package load_test

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"benchmatrix/internal/load"
	"benchmatrix/internal/testbed"
)

func hideAll(string) string { return "***" }

func TestRedactHidesOnlyOutsideText(t *testing.T) {
	certificates := testbed.NewCertificates(t)
	secure := httptest.NewUnstartedServer(http.NotFoundHandler())
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.TLS = &tls.Config{Certificates: []tls.Certificate{certificates.Server.TLS}}
	secure.StartTLS()
	defer secure.Close()
	wrongName := get(secure.URL, 1, 1)
	wrongName.Target.TLS = load.TLS{CAPEM: certificates.CAPEM, ServerName: "secret.test"}

	for want, job := range map[string]load.Job{
		"connection closed before any reply": get(serve(t, func(conn net.Conn) { conn.Close() }), 1, 1),
		"status 503":                         get(serve(t, send("HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n")), 1, 1),

		"the TLS certificate is not for *** (set server_name in the tls block)": wrongName,
	} {
		for name, engine := range engines {
			sample := measure(t, engine, job)
			// A worker's tally arrives as JSON.
			var received load.Tally
			data, err := json.Marshal(sample.Tally)
			if err = errors.Join(err, json.Unmarshal(data, &received)); err != nil || !slices.Equal(received.Failures, sample.Failures) {
				t.Fatalf("%s: %+v came back as %+v: %v", name, sample.Failures, received.Failures, err)
			}
			redacted := received
			redacted.Redact(hideAll)
			redacted.Redact(hideAll)
			if len(redacted.Failures) != 1 || redacted.Failures[0].Reason != want {
				t.Errorf("%s: got %+v, want %q", name, redacted.Failures, want)
			}
			if !slices.Equal(received.Failures, sample.Failures) {
				t.Errorf("%s: a copy of the tally changed to %+v", name, received.Failures)
			}
		}
	}
}

func TestFailuresOfRelease1(t *testing.T) {
	var tally load.Tally
	err := json.Unmarshal([]byte(`{"failed_urls": {"http://a/": 1, "http://b/": 2}, "failures": [
		{"fault": "status", "reason": "status 429", "count": 30},
		{"fault": "body", "reason": "body without the expected text", "count": 20},
		{"fault": "body", "reason": "body of 1 byte, not 2", "count": 19},
		{"fault": "tls", "reason": "the TLS certificate is not for secret.test (set server_name in the tls block)", "count": 18},
		{"fault": "tls", "reason": "TLS failure: secret", "count": 17},
		{"fault": "tls", "reason": "the server does not offer HTTP/2", "count": 16},
		{"fault": "other", "reason": "for other reasons", "count": 15},
		{"fault": "other", "reason": "one secret", "count": 2},
		{"fault": "other", "reason": "another secret", "count": 1}]}`), &tally)
	if err != nil {
		t.Fatal(err)
	}
	tally.Redact(hideAll)
	want := []load.Failure{
		{Fault: load.FaultStatus, Status: 429, Reason: "status 429", Count: 30},
		{Fault: load.FaultContent, Reason: "body without the expected text", Count: 20},
		{Fault: load.FaultBody, Reason: "body of 1 byte, not 2", Count: 19},
		{Fault: load.FaultTLS, Reason: "the TLS certificate is not for *** (set server_name in the tls block)", Quote: [2]int{31, 34}, Count: 18},
		{Fault: load.FaultTLS, Reason: "TLS failure: ***", Quote: [2]int{13, 16}, Count: 17},
		{Fault: load.FaultTLS, Reason: "the server does not offer HTTP/2", Count: 16},
		{Fault: load.FaultOther, Reason: "for other reasons", Count: 15},
		{Fault: load.FaultOther, Reason: "***", Quote: [2]int{0, 3}, Count: 3},
	}
	if !slices.Equal(tally.Failures, want) || tally.FailedURLs["***"] != 3 {
		t.Errorf("got  %+v and the URLs %v\nwant %+v", tally.Failures, tally.FailedURLs, want)
	}
}

func TestAQuoteOutsideItsReasonIsRefused(t *testing.T) {
	for _, quote := range []string{"[-1, 1]", "[0, 3]"} {
		if json.Unmarshal([]byte(`{"reason": "ab", "quote": `+quote+`}`), new(load.Failure)) == nil {
			t.Errorf("the quote %s was accepted", quote)
		}
	}
}
