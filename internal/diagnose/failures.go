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
	if tally.Failed() == 0 {
		return ""
	}
	return fmt.Sprintf("%s of %s failed", human.Count(tally.Failed()), human.Plural(tally.Sent(), "request")) + breakdown(tally)
}

// Reason words a failure, with its step if it has one.
func Reason(failure load.Failure) string {
	if failure.Step == "" {
		return failure.Reason
	}
	return fmt.Sprintf("%s in step %q", failure.Reason, failure.Step)
}

// breakdown continues a clause with the most frequent failures, and what to do about them.
func breakdown(tally *load.Tally) string {
	const listed = 3
	if len(tally.Failures) == 0 {
		return ""
	}
	var kinds []string
	rest := tally.Failed()
	for _, failure := range tally.Failures[:min(listed, len(tally.Failures))] {
		kinds = append(kinds, human.Count(failure.Count)+" "+human.OneLine(Reason(failure)))
		rest -= failure.Count
	}
	if rest > 0 {
		kinds = append(kinds, human.Count(rest)+" in other ways")
	}
	text := ": " + strings.Join(kinds, ", ")
	for _, advice := range []string{hint(tally, tally.Failures[0]), redirectHint(tally)} {
		if advice != "" {
			text = human.WithStop(text) + " " + advice
		}
	}
	return text
}

func redirectHint(tally *load.Tally) string {
	const maxBytes = 200
	location := tally.Location
	if location == "" {
		return ""
	}
	return "The replies redirect to " + human.Shorten(human.OneLine(location), maxBytes) +
		": use that URL, set follow_redirects = true, or put the status in expect_status."
}

// hint suggests a fix for the most frequent failure. It blames the matrix file only
// if no request succeeded.
func hint(tally *load.Tally, failure load.Failure) string {
	inStep := failure.Step != ""
	switch {
	case failure.Status == http.StatusTooManyRequests:
		return "The server limits the rate of requests."
	case tally.OK > 0:
		return ""
	// The reply may also be the one at fault, as when it cannot be decoded.
	case failure.Fault == load.FaultContent && inStep:
		return "Check what the server sends, and what the step expects or captures."
	case failure.Fault == load.FaultContent:
		return "Check what the server sends, and what expect_body asks for."
	case failure.Fault == load.FaultBody && inStep:
		return "Correct the step's size."
	case failure.Fault == load.FaultBody:
		return "Correct the target's size, or write files of that size with `benchmatrix fixtures`."
	case inStep && stepHints[failure.Status] != "":
		return stepHints[failure.Status]
	}
	switch failure.Status {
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

// stepHints differ from a plain target's, as a step gets its credentials from data and earlier steps.
var stepHints = map[int]string{
	http.StatusBadRequest:       "Check the step's URL, headers and body.",
	http.StatusUnauthorized:     "Check the credentials, the captured values and the cookies that the step sends.",
	http.StatusForbidden:        "Check the credentials, the captured values and the cookies that the step sends.",
	http.StatusNotFound:         "Check the step's URL.",
	http.StatusMethodNotAllowed: "Check the step's method.",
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
	case load.StopSetup:
		return "a step before the measurement failed, so nothing was measured" + breakdown(&sample.Tally)
	case load.StopClientLimit:
		return "stopped " + progress + " at a limit of the client, not of the server"
	}
	return "stopped " + progress + ": " + human.OneLine(string(sample.Stop))
}

func replies(tally *load.Tally) int64 { return tally.OK + tally.BadStatus + tally.BadBody }
