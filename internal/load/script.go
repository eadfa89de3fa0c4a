package load

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"benchmatrix/internal/http1"
	"benchmatrix/internal/weburl"
)

// script is a job's target, prepared so that sending a request builds nothing.
type script struct {
	documents []*resource
	assets    []*resource
	endpoints []*endpoint
}

// resource is one URL: the request for it, and what a good reply looks like.
type resource struct {
	endpoint *endpoint
	// name is the URL without its password.
	name string

	// An HTTP/1 request is head and then body. A small body is part of head.
	head, body []byte
	// request takes the place of head for a transport that is built on net/http.
	request *http.Request

	isHead, idempotent bool
	size               *int64
	statuses           []int
	text               *http1.Needle
}

// endpoint is one way to make a connection.
type endpoint struct {
	// Either address or unixPath is set.
	address  netip.AddrPort
	unixPath string
	// tunnel is the CONNECT request to send first, if there is one.
	tunnel []byte
	tls    *tls.Config
}

func (e *endpoint) String() string {
	if e.unixPath != "" {
		return weburl.UnixPrefix + e.unixPath
	}
	return e.address.String()
}

type scriptBuilder struct {
	script
	job      *Job
	protocol protocolSpec
	proxy    *url.URL
	tls      *tls.Config
	byOrigin map[string]*endpoint
}

func newScript(job *Job) (*script, error) {
	routes, err := job.Target.routes()
	if err != nil {
		return nil, err
	}
	b := scriptBuilder{job: job, protocol: protocols[job.Protocol], proxy: routes.proxy, byOrigin: map[string]*endpoint{}}
	if b.tls, err = job.Target.TLS.config(b.protocol.alpn); err != nil {
		return nil, err
	}
	var text *http1.Needle
	if len(job.Target.ExpectBody) > 0 {
		text = http1.NewNeedle(job.Target.ExpectBody)
	}
	for _, route := range routes.documents {
		r, err := b.resource(route, cmp.Or(job.Target.Method, http.MethodGet), job.Target.Headers, job.Target.Body)
		if err != nil {
			return nil, err
		}
		r.size, r.statuses, r.text = job.Target.Size, job.Target.ExpectStatus, text
		b.documents = append(b.documents, r)
	}
	for _, route := range routes.assets {
		r, err := b.resource(route, http.MethodGet, assetHeaders(job.Target.Headers, route.own), nil)
		if err != nil {
			return nil, err
		}
		b.assets = append(b.assets, r)
	}
	// Assets are grouped by origin, as each change of origin costs a new connection.
	slices.SortStableFunc(b.assets, func(x, y *resource) int {
		return cmp.Compare(slices.Index(b.endpoints, x.endpoint), slices.Index(b.endpoints, y.endpoint))
	})
	return &b.script, nil
}

// assetHeaders returns the headers for an asset's request. It leaves out those that
// describe the document's body, and for another origin any that could be a credential.
func assetHeaders(headers []Header, ownOrigin bool) []Header {
	return slices.DeleteFunc(slices.Clone(headers), func(h Header) bool {
		name := strings.ToLower(h.Name)
		if strings.HasPrefix(name, "content-") || name == "expect" {
			return true
		}
		return !ownOrigin && name != "user-agent" && !strings.HasPrefix(name, "accept")
	})
}

func (b *scriptBuilder) resource(route route, method string, headers []Header, body []byte) (*resource, error) {
	endpoint, err := b.endpoint(route)
	if err != nil {
		return nil, err
	}
	r := &resource{
		endpoint:   endpoint,
		name:       withoutUser(route.url),
		isHead:     method == http.MethodHead,
		idempotent: slices.Contains([]string{"GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE"}, method),
		body:       body,
	}
	request := request{method: method, url: route.url, headers: headers}
	if err := request.validate(); err != nil {
		return nil, err
	}
	if endpoint.tunnel == nil {
		request.proxy = b.proxy
	}
	b.protocol.encode(b.job, &request, r)
	return r, nil
}

func (b *scriptBuilder) endpoint(route route) (*endpoint, error) {
	origin := originOf(route.url)
	if known := b.byOrigin[origin]; known != nil {
		return known, nil
	}
	e := &endpoint{}
	if path, isUnix := weburl.UnixPath(route.dial); isUnix {
		e.unixPath = path
	} else {
		address, err := netip.ParseAddrPort(cmp.Or(b.job.Target.Addresses[route.dial], route.dial))
		if err != nil {
			return nil, fmt.Errorf("the address of %s: %w", route.dial, err)
		}
		e.address = netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
	}
	secure := route.url.Scheme == "https"
	if secure {
		e.tls = b.tls.Clone()
		if !route.own || e.tls.ServerName == "" {
			e.tls.ServerName = route.url.Hostname()
		}
	}
	if b.proxy != nil && (secure || b.protocol.needsTunnel || route.server != hostPort(route.url)) {
		if _, isUnix := weburl.UnixPath(route.server); isUnix {
			return nil, errors.New("a proxy cannot reach a Unix socket")
		}
		e.tunnel = tunnelRequest(route.server, b.proxy)
	}
	b.byOrigin[origin] = e
	b.endpoints = append(b.endpoints, e)
	return e, nil
}

// document draws the URL of the job's nth request. The draw depends on nothing
// but the seed and n, so any number of loops and machines send the same mix.
func (s *script) document(seed, n int64) *resource {
	if len(s.documents) == 1 {
		return s.documents[0]
	}
	return s.documents[mix(mix(uint64(seed))+uint64(n))%uint64(len(s.documents))]
}

// mix is the SplitMix64 hash.
func mix(x uint64) uint64 {
	x *= 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
