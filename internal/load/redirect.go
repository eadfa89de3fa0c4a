package load

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"benchmatrix/internal/weburl"
)

const maxHops = 10

var (
	tooManyHops = newFailure(FaultRedirect, fmt.Sprintf("more than %d redirects", maxHops))
	badLocation = newFailure(FaultRedirect, "a redirect to no valid http or https URL")
)

func isRedirect(status int) bool {
	return status >= 301 && status <= 303 || status == 307 || status == 308
}

// redirect returns the resource that a redirect leads to.
func (l *loop) redirect(from *draft, status int, location string) (*resource, *Failure) {
	if from.hops == maxHops {
		return nil, tooManyHops
	}
	seen := from.url()
	location, _, _ = strings.Cut(location, "#")
	to, err := seen.Parse(weburl.Escape(location))
	if err != nil || to.Scheme != "http" && to.Scheme != "https" || to.Hostname() == "" {
		return nil, badLocation
	}
	refuse := func(why string) (*resource, *Failure) {
		return nil, quoteFailure(FaultRedirect, "a redirect to ", l.hideSecrets(&from.resource, to.Scheme+"://"+to.Host), why)
	}
	endpoint, isNamed := l.script.byOrigin[originOf(to)]
	// With a Host header, the server knows itself by that name, and may add the port that it listens on.
	atOwnPort := seen.Scheme + "://" + strings.ToLower(net.JoinHostPort(seen.Hostname(), portOf(from.origin)))
	if origin := originOf(to); origin == originOf(seen) || origin == atOwnPort {
		endpoint, isNamed = from.endpoint, true
	}
	switch {
	case !isNamed:
		return refuse(", which the file does not name")
	case endpoint == nil:
		return refuse(", which has no address that may get load")
	}

	// The method changes as in the Fetch standard.
	first, r := from.first, request{method: from.method, body: from.form.body, proxy: endpoint.proxy}
	if status == http.StatusSeeOther && !from.isHead || status < http.StatusSeeOther && r.method == http.MethodPost {
		r.method, r.body = http.MethodGet, nil
	}
	isOwn := endpoint == first.endpoint
	if !isOwn && len(r.body) > 0 {
		return refuse(", to which the body is not sent")
	}
	r.headers = forwardedHeaders(first.form.headers, isOwn, len(r.body) > 0)
	r.url = to
	if to.Host, to.User = endpoint.origin.Host, nil; isOwn {
		to.User = first.form.url.User
	}
	next := *first
	next.endpoint = endpoint
	next.setMethod(r.method)
	next.form, _ = l.script.newForm(l.job, r, false) // The first form had the same placeholders.
	if !isOwn {
		next.form.foreign = endpoint
	}
	return &next, nil
}

// follow sends the next hop of an exchange whose reply had so many bytes.
func (l *loop) follow(u *user, from *draft, next *resource, bytes int64) {
	// The slot may use the same draft again.
	first, hops, began, captured := from.first, from.hops+1, from.began, from.captured
	bytes += from.bytes
	s := u.freeSlot(next.endpoint)
	d := l.fill(s, next, nil)
	d.first, d.hops, d.began, d.bytes, d.captured = first, hops, began, bytes, captured
	l.fetch(s, &d.resource, l.now())
}

// showLocation makes a Location fit for a note. Its query may hold a token that no one knows as one.
func (l *loop) showLocation(fetched *resource, location string) string {
	if u, err := url.Parse(location); err == nil && u.User != nil {
		u.User = nil
		location = u.String()
	}
	if end := strings.IndexAny(location, "?;#"); end >= 0 {
		location = location[:end+1] + "..."
	}
	return l.hideSecrets(fetched, location)
}

// hideSecrets takes out of a server's text what only the engine knows: the user's
// captured values, cookies and row.
func (l *loop) hideSecrets(fetched *resource, text string) string {
	const minSecret = 4
	secrets := slices.Clone(l.values.row())
	if l.sessions != nil {
		s := l.values.session()
		for _, value := range s.captured {
			secrets = append(secrets, string(value))
		}
		if jar := s.jars[nil]; jar != nil {
			for _, c := range jar.Cookies(fetched.draft.url()) {
				secrets = append(secrets, c.Value)
			}
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, secret := range secrets {
		if len(secret) >= minSecret {
			for _, form := range []string{secret, url.QueryEscape(secret), url.PathEscape(secret), weburl.Escape(secret)} {
				text = strings.ReplaceAll(text, form, "(sensitive)")
			}
		}
	}
	return printable(text)
}
