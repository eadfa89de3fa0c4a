package load

import (
	"net/netip"
	"slices"
)

// Target is what a job asks for and what it takes as a good reply. Its URLs, the
// values of its headers and its bodies may hold placeholders.
type Target struct {
	// URLs are absolute and escaped. Each request draws one.
	URLs []string
	// Assets are fetched after the URL, and count as one request with it.
	Assets []string

	// Method is GET if empty.
	Method  string
	Headers []Header
	Body    []byte

	// Size, if not nil, is the length of a good body.
	Size *int64
	// ExpectStatus is empty for "any 2xx".
	ExpectStatus []int
	ExpectBody   []byte

	// Requests take the place of all the above. Each request draws one by its weight, or
	// if InOrder is set, a pass through those without Once counts as one request.
	Requests []Request
	InOrder  bool
	// Replay, if not nil, sends a log's requests below the first of URLs.
	Replay *Replay
	Data   Table

	Cookies, FollowRedirects bool
	// Origins are where a redirect may lead, besides the origins of the target's own URLs.
	Origins []string

	// ConnectTo is "HOST:PORT" or "unix:PATH", dialled in place of the URL's host.
	ConnectTo string
	// Proxy is the URL of an HTTP proxy.
	Proxy string
	TLS   TLS
	// Sources, if set, are the local addresses to connect from, in turn.
	Sources []netip.Addr

	// Addresses maps each "HOST:PORT" to dial to its "IP:PORT". An engine looks up no names, so
	// only a host that is an IP address may be left out. One of Origins that is left out is not dialled.
	Addresses map[string]string
}

// Request is one request of a mix, or one step. Its other fields are as in a Target.
type Request struct {
	Name   string
	Weight float64
	// Once says that each user sends the step before the measurement.
	Once bool

	URL          string
	Method       string
	Headers      []Header
	Body         []byte
	Size         *int64
	ExpectStatus []int
	ExpectBody   []byte
	Captures     []Capture
}

// Capture takes a value from a step's reply, by a gjson path, a header's name or a regular expression.
type Capture struct {
	Name                string
	JSON, Header, Regex string
}

// Table has the values of each.row.
type Table struct {
	Columns []string
	Rows    [][]string
}

// Header is one header field of a request.
type Header struct {
	Name, Value string
}

// Exchanges returns how many exchanges count as one request, without redirects.
func (t *Target) Exchanges() int { return max(t.countSteps(false), 1+len(t.Assets)) }

// HasSessions reports whether users keep cookies or captured values.
func (t *Target) HasSessions() bool {
	return t.Cookies || slices.ContainsFunc(t.Requests, func(r Request) bool { return len(r.Captures) > 0 })
}

func (t *Target) countSteps(once bool) (n int) {
	for i := range t.Requests {
		if t.InOrder && t.Requests[i].Once == once {
			n++
		}
	}
	return n
}

// urls returns the URLs, or those of the Requests in the order of requests.
func (t *Target) urls() []string {
	if len(t.Requests) == 0 {
		return t.URLs
	}
	var urls []string
	for _, r := range t.requests() {
		urls = append(urls, r.URL)
	}
	return urls
}

// requests returns the Requests with those that are sent once last, as the first URL stands for the target.
func (t *Target) requests() []Request {
	only := func(once bool) []Request {
		return slices.DeleteFunc(slices.Clone(t.Requests), func(r Request) bool { return r.Once != once })
	}
	return append(only(false), only(true)...)
}

// own returns the request that the target makes of each of its URLs.
func (t *Target) own() Request {
	return Request{Method: t.Method, Headers: t.Headers, Body: t.Body, Size: t.Size, ExpectStatus: t.ExpectStatus, ExpectBody: t.ExpectBody}
}
