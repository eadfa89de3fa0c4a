package load

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const userAgent = "benchmatrix"

// request is a request as the target describes it, with any placeholders.
type request struct {
	method  string
	url     *url.URL
	headers []Header
	body    []byte
	// proxy is set if the request goes to a proxy that forwards it.
	proxy *url.URL
}

// validate refuses what would break the framing of HTTP. A worker's job has not passed
// the checks of a matrix file.
func (r *request) validate() error {
	if !httpguts.ValidHeaderFieldName(r.method) {
		return fmt.Errorf("%q is not an HTTP method", r.method)
	}
	if indexOfHeader(r.headers, "Transfer-Encoding") >= 0 {
		return errors.New("a body is sent with a Content-Length, so a job cannot set Transfer-Encoding")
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

// header returns the value of one of the user's own headers, or "".
func (r *request) header(name string) string {
	if i := indexOfHeader(r.headers, name); i >= 0 {
		return r.headers[i].Value
	}
	return ""
}

// contentLength returns that field, if the request needs it, with its value left to be filled in.
func (r *request) contentLength() []Header {
	if len(r.body) > 0 || slices.Contains([]string{"POST", "PUT", "PATCH"}, r.method) {
		return []Header{{Name: "Content-Length"}}
	}
	return nil
}

func http1Framing(job *Job, r *request) (extra []Header) {
	switch {
	case job.Protocol == HTTP10 && job.Keepalive:
		extra = append(extra, Header{"Connection", "keep-alive"})
	case job.Protocol != HTTP10 && !job.Keepalive:
		extra = append(extra, Header{"Connection", "close"})
	}
	extra = append(extra, r.contentLength()...)
	if r.proxy != nil {
		extra = append(extra, proxyAuthorization(r.proxy)...)
	}
	return extra
}

// encodeHTTP1 builds the bytes of an HTTP/1 request, in the memory that the resource has for them.
func encodeHTTP1(job *Job, m *message, into *resource) {
	head := append(append(into.head[:0], m.method...), ' ')
	head = append(append(head, m.proxied...), m.target...)
	if job.Protocol == HTTP10 {
		head = append(head, " HTTP/1.0\r\n"...)
	} else {
		head = append(head, " HTTP/1.1\r\n"...)
	}
	for i := range m.fields {
		head = append(append(head, m.fields[i].name...), ": "...)
		head = append(append(head, m.fields[i].value...), "\r\n"...)
	}
	into.head, into.body = append(head, "\r\n"...), m.body
	if len(m.body) <= m.maxJoined {
		into.head, into.body = append(into.head, m.body...), nil
	}
}

func tunnelRequest(server string, proxy *url.URL) []byte {
	head := []byte("CONNECT " + server + " HTTP/1.1\r\n")
	for _, field := range append([]Header{{"Host", server}, {"User-Agent", userAgent}}, proxyAuthorization(proxy)...) {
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
