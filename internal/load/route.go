package load

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"
)

// route says where the request for one URL goes.
type route struct {
	url *url.URL
	// server is the URL's "HOST:PORT", or what ConnectTo puts in its place.
	// dial is the same, or the proxy's.
	server, dial string
	// own is false for an asset of another origin.
	own bool
}

type routes struct {
	documents, assets []route
	proxy             *url.URL
}

func (t *Target) routes() (routes, error) {
	var r routes
	if len(t.URLs) == 0 {
		return r, errors.New("the target has no URL")
	}
	var err error
	if t.Proxy != "" {
		if r.proxy, err = parseURL(t.Proxy); err != nil || r.proxy.Scheme != "http" {
			return r, errors.New("the proxy's URL must start with http://")
		}
	}
	users := map[string]*url.Userinfo{}
	for i, text := range slices.Concat(t.URLs, t.Assets) {
		u, err := parseURL(text)
		if err != nil {
			return r, err
		}
		next := route{url: u, server: hostPort(u), own: true}
		list := &r.documents
		if i < len(t.URLs) {
			users[originOf(u)] = u.User
		} else {
			var user *url.Userinfo
			user, next.own = users[originOf(u)]
			u.User, list = cmp.Or(u.User, user), &r.assets
		}
		if next.own && t.ConnectTo != "" {
			next.server = t.ConnectTo
		}
		if next.dial = next.server; r.proxy != nil {
			next.dial = hostPort(r.proxy)
		}
		*list = append(*list, next)
	}
	return r, nil
}

// Dials lists what the target connects to, each "HOST:PORT" or "unix:PATH"
// once, that of the first URL first.
func (t *Target) Dials() ([]string, error) {
	routes, err := t.routes()
	var dials []string
	seen := map[string]bool{}
	for _, route := range slices.Concat(routes.documents, routes.assets) {
		if !seen[route.dial] {
			seen[route.dial], dials = true, append(dials, route.dial)
		}
	}
	return dials, err
}

// parseURL accepts an http or https URL. It drops url.Parse's error, which quotes the password.
func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.Contains(u.RawQuery, " ") {
		return nil, errors.New("a URL of the target is not an absolute, escaped http or https URL")
	}
	return u, nil
}

func hostPort(u *url.URL) string {
	port := "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
}

func originOf(u *url.URL) string { return u.Scheme + "://" + strings.ToLower(hostPort(u)) }

func withoutUser(u *url.URL) string { return u.Scheme + "://" + u.Host + u.RequestURI() }
