package starter

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// request is one request of a log, a HAR file or a curl command.
type request struct {
	name, method string
	url, body    text
	headers      []requestHeader
	// settings are further lines of its block.
	settings []string
}

type requestHeader struct {
	name  string
	value text
}

type nameValue struct{ Name, Value string }

// splitCookies is laxer than net/http, which drops what browsers do send.
func splitCookies(header string) (cookies []nameValue) {
	for pair := range strings.SplitSeq(header, ";") {
		if name, value, hasName := strings.Cut(strings.TrimSpace(pair), "="); hasName {
			cookies = append(cookies, nameValue{name, value})
		} else if name != "" {
			cookies = append(cookies, nameValue{Value: name})
		}
	}
	return cookies
}

// headerList has each name once, as a matrix file does.
type headerList []nameValue

func (list headerList) index(name string) int {
	return slices.IndexFunc(list, func(h nameValue) bool { return strings.EqualFold(h.Name, name) })
}

func (list headerList) get(name string) string {
	if i := list.index(name); i >= 0 {
		return list[i].Value
	}
	return ""
}

// add joins the values of one name, and reports whether the header can be sent.
func (list *headerList) add(name, value string) bool {
	const maxHeaders = 200
	value = strings.Trim(value, " \t")
	switch i := list.index(name); {
	case !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) || len(*list) == maxHeaders,
		strings.EqualFold(name, "Host") && (i >= 0 || value == "" || !httpguts.ValidHostHeader(value)):
		return false
	case i < 0:
		*list = append(*list, nameValue{name, value})
	case strings.EqualFold(name, "Cookie"):
		(*list)[i].Value += "; " + value
	default:
		(*list)[i].Value += ", " + value
	}
	return true
}

func isMethod(method string) bool {
	return httpguts.ValidHeaderFieldName(method) && method != http.MethodConnect
}

// newRequest replaces the credentials that their names give away.
func (d *draft) newRequest(method string, url text, headers headerList, body text) *request {
	r := &request{method: method, url: d.hideFields(url, "the URL")}
	for _, h := range headers {
		r.headers = append(r.headers, requestHeader{h.Name, d.hideHeader(h.Name, h.Value)})
	}
	r.body = d.hideFields(body, "the body")
	return r
}

// finish replaces the credentials that only another request or field gave away. It then names each
// request after what its path has before the first credential.
func (d *draft) finish(requests []*request, nameOf func(path string) string) error {
	taken := map[string]bool{}
	for _, r := range requests {
		r.url, r.body = d.hideStrays(r.url), d.hideStrays(r.body)
		for i, h := range r.headers {
			r.headers[i].value = d.hideStrays(h.value)
		}
		path, _, _ := strings.Cut(r.url[0].literal, "?")
		name := nameOf(path)
		if r.method != http.MethodGet {
			name = strings.ToLower(shown(r.method)) + "-" + name
		}
		r.name = unique(strings.Trim(notInName().ReplaceAllString(name, "-"), "-"), "-", func(name string) bool { return taken[name] })
		taken[r.name] = true
	}
	if len(d.variables) > maxVariables {
		return errTooManySecrets
	}
	return nil
}

// addRequest writes a request's attributes.
func (d *draft) addRequest(r *request) {
	if r.method != http.MethodGet {
		d.set("method", quote(r.method))
	}
	d.set("url", r.url.hcl())
	if len(r.body) > 0 {
		d.set("body", r.body.hcl())
	}
	d.add(r.settings...)
	d.addHeaderMap(r.headers)
}

func (d *draft) addHeaderMap(headers []requestHeader) {
	if len(headers) == 0 {
		return
	}
	d.add("", "headers = {")
	for _, h := range headers {
		d.set(quote(h.name), h.value.hcl())
	}
	d.add("}")
}

// addBlocks writes each request as a block of that kind.
func (d *draft) addBlocks(kind string, requests []*request) {
	for _, r := range requests {
		d.add("", fmt.Sprintf("%s %s {", kind, quote(r.name)))
		d.addRequest(r)
		d.add("}")
	}
}

// warnOfWrites says so if a run repeats a request that may change something.
func (d *draft) warnOfWrites(requests []*request) {
	for _, r := range requests {
		if !slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, r.method) {
			d.notice("A run sends each request many times, also a %s, which may change the server's data.", shown(r.method))
			return
		}
	}
}
