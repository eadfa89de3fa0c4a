package load

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const userAgent = "benchmatrix"

// request is a request before it takes the form of one protocol.
type request struct {
	method  string
	url     *url.URL
	headers []Header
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

// encodeHTTP1 builds the bytes of an HTTP/1 request.
func encodeHTTP1(job *Job, r *request, into *resource) {
	var extra []Header
	switch {
	case job.Protocol == HTTP10 && job.Keepalive:
		extra = append(extra, Header{"Connection", "keep-alive"})
	case job.Protocol != HTTP10 && !job.Keepalive:
		extra = append(extra, Header{"Connection", "close"})
	}
	size := len(into.body)
	if size > 0 || slices.Contains([]string{"POST", "PUT", "PATCH"}, r.method) {
		extra = append(extra, Header{"Content-Length", strconv.Itoa(size)})
	}
	target := r.url.RequestURI()
	if r.proxy != nil {
		target = r.url.Scheme + "://" + authority(r.url) + target
		extra = append(extra, proxyAuthorization(r.proxy)...)
	}
	into.head = writeHead(r.method+" "+target+" "+strings.ToUpper(string(job.Protocol)), r.fields(extra...))
	// One write is cheaper than two, unless each of many URLs would hold a copy.
	if size <= 64<<10 && size*len(job.Target.URLs) <= 16<<20 {
		into.head, into.body = append(into.head, into.body...), nil
	}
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
