package load

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"

	"benchmatrix/internal/placeholder"
)

// route says where the request for one URL goes.
type route struct {
	url *url.URL
	// server is the URL's "HOST:PORT", or what ConnectTo puts in its place.
	// dial is the same, or the proxy's.
	server, dial string
	// own is false for an asset or a redirect at another origin.
	own bool
}

type routes struct {
	// documents are those of the target's URLs or Requests, and elsewhere those of its Origins.
	documents, assets, elsewhere []route
	proxy                        *url.URL
}

func (t *Target) routes() (routes, error) {
	var r routes
	urls := t.urls()
	if len(urls) == 0 {
		return r, errors.New("the target has no URL")
	}
	var err error
	if t.Proxy != "" {
		if r.proxy, err = parseURL(t.Proxy); err != nil || r.proxy.Scheme != "http" {
			return r, errors.New("the proxy's URL must start with http://")
		}
	}
	users := map[string]*url.Userinfo{}
	for i, text := range slices.Concat(urls, t.Assets, t.Origins) {
		u, err := parseURL(text)
		if err != nil {
			return r, err
		}
		next := route{url: u, server: hostPort(u), own: true}
		list := &r.documents
		if i < len(urls) {
			users[originOf(u)] = u.User
		} else {
			var user *url.Userinfo
			user, next.own = users[originOf(u)]
			if u.User, list = cmp.Or(u.User, user), &r.assets; i >= len(urls)+len(t.Assets) {
				list = &r.elsewhere
			}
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

func countOrigins(urls ...[]string) int {
	origins := map[string]bool{}
	for _, text := range slices.Concat(urls...) {
		if u, err := parseURL(text); err == nil {
			origins[originOf(u)] = true
		}
	}
	return len(origins)
}

// Dials lists what the target connects to, each "HOST:PORT" or "unix:PATH"
// once, that of the first URL first.
func (t *Target) Dials() ([]string, error) {
	routes, err := t.routes()
	return dialsOf(slices.Concat(routes.documents, routes.assets)), err
}

// RedirectDials lists what the target connects to only if a redirect leads there.
// A redirect fails its request if the dial is not in Addresses.
func (t *Target) RedirectDials() []string {
	routes, _ := t.routes() // Dials reports the error.
	return dialsOf(routes.elsewhere)
}

func dialsOf(routes []route) (dials []string) {
	seen := map[string]bool{}
	for _, route := range routes {
		if !seen[route.dial] {
			seen[route.dial], dials = true, append(dials, route.dial)
		}
	}
	return dials
}

// parseURL accepts an http or https URL. It drops url.Parse's error, which quotes the password.
func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.Contains(u.RawQuery, " ") {
		return nil, errors.New("a URL of the target is not an absolute, escaped http or https URL")
	}
	return u, nil
}

func portOf(u *url.URL) string {
	if u.Scheme == "https" {
		return cmp.Or(u.Port(), "443")
	}
	return cmp.Or(u.Port(), "80")
}

func hostPort(u *url.URL) string { return net.JoinHostPort(u.Hostname(), portOf(u)) }

func originOf(u *url.URL) string { return u.Scheme + "://" + strings.ToLower(hostPort(u)) }

func withoutUser(u *url.URL) string {
	return u.Scheme + "://" + u.Host + placeholder.Show(u.RequestURI())
}
