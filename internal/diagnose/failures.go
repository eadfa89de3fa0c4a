package diagnose

import (
	"fmt"
	"net/http"
	"strings"

	"benchmatrix/internal/human"
	"benchmatrix/internal/load"
)

// Errors says how many requests failed and how, or returns "" if none did.
func Errors(tally *load.Tally) string {
	const listed = 3
	if tally.Failed() == 0 {
		return ""
	}
	text := fmt.Sprintf("%s of %s failed", human.Count(tally.Failed()), human.Plural(tally.Sent(), "request"))
	if len(tally.Failures) == 0 {
		return text
	}
	var kinds []string
	rest := tally.Failed()
	for _, failure := range tally.Failures[:min(listed, len(tally.Failures))] {
		kinds = append(kinds, human.Count(failure.Count)+" "+human.OneLine(failure.Reason))
		rest -= failure.Count
	}
	if rest > 0 {
		kinds = append(kinds, human.Count(rest)+" in other ways")
	}
	text += ": " + strings.Join(kinds, ", ")
	if advice := hint(tally, tally.Failures[0]); advice != "" {
		text += ". " + advice
	}
	return text
}

// hint suggests a fix for the most frequent failure. It blames the matrix file only
// if no request succeeded.
func hint(tally *load.Tally, failure load.Failure) string {
	switch {
	case failure.Status == http.StatusTooManyRequests:
		return "The server limits the rate of requests."
	case tally.OK > 0:
		return ""
	case failure.Fault == load.FaultContent:
		return "Check the target's expect_body."
	case failure.Fault == load.FaultBody:
		return "Correct the target's size, or write files of that size with `benchmatrix fixtures`."
	}
	switch failure.Status {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return "Redirects are not followed: use the final URL, or set expect_status."
	case http.StatusBadRequest:
		return "Check the URL and the headers. A TLS port may also answer so to http://, or when it wants a client certificate (cert_file and key_file in the tls block)."
	case http.StatusMisdirectedRequest:
		return "Make server_name in the tls block agree with the Host header."
	case http.StatusUnauthorized:
		return "Give credentials in the URL or in an Authorization header."
	case http.StatusForbidden:
		return "Check the credentials, and that the server may read the file."
	case http.StatusNotFound:
		return "Check the URL, or write the files with `benchmatrix fixtures`."
	case http.StatusMethodNotAllowed:
		return "Check the target's method."
	case http.StatusProxyAuthRequired:
		return "Give credentials in the proxy's URL."
	}
	return ""
}

// EarlyReplies says how many uploads the server did not wait for, or returns "" if it waited for all.
func EarlyReplies(tally *load.Tally) string {
	if tally.EarlyReplies == 0 {
		return ""
	}
	return fmt.Sprintf("the server answered %s of %s before the body was sent in full, so the figures do not cover the whole upload",
		human.Count(tally.EarlyReplies), human.Plural(tally.Sent(), "request"))
}

// Stopped says why a measurement ended early, or returns "" if it did not.
func Stopped(sample *load.Sample) string {
	progress := fmt.Sprintf("after %s and %s", human.Duration(sample.Elapsed), human.Plural(sample.Sent(), "request"))
	switch sample.Stop {
	case "":
		return ""
	case load.StopDeadline:
		return "stopped at the deadline, " + progress + ". Raise deadline, or ask for fewer requests."
	case load.StopNoAnswer:
		if replies(&sample.Tally) == 0 {
			return "gave up " + progress + " without a reply"
		}
		return "gave up " + progress + ": the server stopped answering"
	case load.StopClientLimit:
		return "stopped " + progress + " at a limit of the client, not of the server"
	}
	return "stopped " + progress + ": " + human.OneLine(string(sample.Stop))
}

func replies(tally *load.Tally) int64 { return tally.OK + tally.BadStatus + tally.BadBody }
