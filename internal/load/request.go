package load

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const userAgent = "benchmatrix"

// request is a request before it takes the form of one protocol.
type request struct {
	method     string
	url        *url.URL
	headers    []Header
	bodyLength int
	// proxy is set if the request goes to a proxy that forwards it.
	proxy *url.URL
}

// validate guards the wire against jobs that did not come from a matrix file.
func (r *request) validate() error {
	if !httpguts.ValidHeaderFieldName(r.method) {
		return fmt.Errorf("%q is not an HTTP method", r.method)
	}
	for _, header := range r.headers {
		if !httpguts.ValidHeaderFieldName(header.Name) || !httpguts.ValidHeaderFieldValue(header.Value) {
			return fmt.Errorf("the header %q holds a character that HTTP does not allow", header.Name)
		}
	}
	return nil
}

// fields returns Host, the defaults that the user did not replace, and the user's own.
func (r *request) fields(extra ...Header) []Header {
	defaults := []Header{{"Host", authority(r.url)}, {"User-Agent", userAgent}, {"Accept", "*/*"}}
	if r.url.User != nil {
		defaults = append(defaults, Header{"Authorization", basicAuth(r.url.User)})
	}
	fields := append(defaults, extra...)
	for _, header := range r.headers {
		if i := indexOfHeader(fields, header.Name); i >= 0 {
			fields[i].Value = header.Value
		} else {
			fields = append(fields, header)
		}
	}
	return fields
}

func (r *request) http1(protocol Protocol, keepalive bool) []byte {
	var extra []Header
	switch {
	case protocol == HTTP10 && keepalive:
		extra = append(extra, Header{"Connection", "keep-alive"})
	case protocol != HTTP10 && !keepalive:
		extra = append(extra, Header{"Connection", "close"})
	}
	expectsBody := r.bodyLength > 0 || slices.Contains([]string{"POST", "PUT", "PATCH"}, r.method)
	if expectsBody && indexOfHeader(r.headers, "Transfer-Encoding") < 0 {
		extra = append(extra, Header{"Content-Length", strconv.Itoa(r.bodyLength)})
	}
	target := r.url.RequestURI()
	if r.proxy != nil {
		target = r.url.Scheme + "://" + authority(r.url) + target
		extra = append(extra, proxyAuthorization(r.proxy)...)
	}
	version := "HTTP/1.1"
	if protocol == HTTP10 {
		version = "HTTP/1.0"
	}
	return writeHead(r.method+" "+target+" "+version, r.fields(extra...))
}

func (r *request) http2() *http.Request {
	location := *r.url
	location.User = nil
	request := &http.Request{Method: r.method, URL: &location, Header: http.Header{}, ContentLength: int64(r.bodyLength)}
	for _, field := range r.fields() {
		switch strings.ToLower(field.Name) {
		case "host":
			request.Host = field.Value
		case "connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade":
			// HTTP/2 forbids these, and one target may be measured in both protocols.
		default:
			request.Header.Set(field.Name, field.Value)
		}
	}
	return request
}

// framedBody returns the body as it is sent: in one chunk, if a header says chunked.
func (j *Job) framedBody() []byte {
	body, i := j.Target.Body, indexOfHeader(j.Target.Headers, "Transfer-Encoding")
	if j.Protocol == H2 || i < 0 || !httpguts.HeaderValuesContainsToken([]string{j.Target.Headers[i].Value}, "chunked") {
		return body
	}
	if len(body) > 0 {
		body = fmt.Appendf(nil, "%x\r\n%s\r\n", len(body), body)
	}
	return slices.Concat(body, []byte("0\r\n\r\n"))
}

func tunnelRequest(server string, proxy *url.URL) []byte {
	fields := append([]Header{{"Host", server}, {"User-Agent", userAgent}}, proxyAuthorization(proxy)...)
	return writeHead("CONNECT "+server+" HTTP/1.1", fields)
}

func writeHead(line string, fields []Header) []byte {
	head := []byte(line + "\r\n")
	for _, field := range fields {
		head = append(head, field.Name+": "+field.Value+"\r\n"...)
	}
	return append(head, "\r\n"...)
}

func indexOfHeader(headers []Header, name string) int {
	return slices.IndexFunc(headers, func(h Header) bool { return strings.EqualFold(h.Name, name) })
}

func proxyAuthorization(proxy *url.URL) []Header {
	if proxy.User == nil {
		return nil
	}
	return []Header{{"Proxy-Authorization", basicAuth(proxy.User)}}
}

func basicAuth(user *url.Userinfo) string {
	password, _ := user.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
}

// authority is the URL's host and port without an IPv6 zone, which only this machine knows.
func authority(u *url.URL) string {
	before, zone, found := strings.Cut(u.Host, "%")
	if _, after, isIPv6 := strings.Cut(zone, "]"); found && isIPv6 {
		return before + "]" + after
	}
	return u.Host
}
