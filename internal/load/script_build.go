package load

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"benchmatrix/internal/http1"
	"benchmatrix/internal/placeholder"
)

// MaxPaths is the number of paths that get a tally of their own, each with its histograms.
const MaxPaths = 20

type scriptBuilder struct {
	script
	job   *Job
	proxy *url.URL
	tls   *tls.Config
	// documents is the number of the target's URLs.
	documents int
}

// newScript prepares a job's requests, or with isSetup those that come before them.
func newScript(job *Job, isSetup bool) (*script, error) {
	t := &job.Target
	routes, err := t.routes()
	if err != nil {
		return nil, err
	}
	b := scriptBuilder{job: job, proxy: routes.proxy, documents: len(routes.documents)}
	b.script = script{target: t, protocol: protocols[job.Protocol], isSetup: isSetup, byOrigin: map[string]*endpoint{}, hasSeveralURLs: b.documents+len(t.Assets) > 1}
	if b.tls, err = t.TLS.config(b.protocol.alpn); err != nil {
		return nil, err
	}
	for _, route := range routes.documents {
		if _, err := b.endpoint(route); err != nil {
			return nil, err
		}
	}
	switch {
	case len(t.Requests) > 0 && (t.Replay != nil || len(t.Assets) > 0):
		err = errors.New("a target with requests or steps can have no replay and no assets")
	case len(t.Requests) > 0:
		err = b.addRequests(routes.documents)
	case t.Replay != nil:
		err = b.addReplay(routes.documents[0])
	default:
		err = b.addURLs(routes.documents, routes.assets)
	}
	if err == nil && (len(b.stages) == 0 || len(b.stages[0].resources) == 0) {
		err = errors.New("the target has nothing to send")
	}
	return &b.script, cmp.Or(err, b.addElsewhere(routes.elsewhere))
}

// addRequests adds a stage for each step, or one for a mix.
func (b *scriptBuilder) addRequests(routes []route) error {
	requests := b.target.requests()
	for _, spec := range requests {
		for _, c := range spec.Captures {
			if !slices.Contains(b.captures, c.Name) {
				b.captures = append(b.captures, c.Name)
			}
		}
	}
	var mixed stage
	var sum float64
	for i, spec := range requests {
		if spec.Once != b.isSetup || !b.target.InOrder && !(spec.Weight > 0) {
			continue
		}
		r, err := b.resource(routes[i], &spec, newNeedle(spec.ExpectBody))
		if err != nil {
			return fmt.Errorf("%q: %w", spec.Name, err)
		}
		r.kind, b.kinds = len(b.kinds), append(b.kinds, spec.Name)
		if b.target.InOrder {
			r.step, b.stages = spec.Name, append(b.stages, stage{resources: []*resource{r}})
		} else {
			sum += spec.Weight
			mixed.resources, mixed.weights = append(mixed.resources, r), append(mixed.weights, sum)
		}
	}
	if !b.target.InOrder {
		b.stages = []stage{mixed}
	}
	return nil
}

// addReplay adds a resource for each of the replay's methods.
func (b *scriptBuilder) addReplay(base route) error {
	b.countByPath(b.target.Replay.Busiest)
	b.stages = make([]stage, 1)
	for _, method := range b.target.Replay.Methods {
		r, err := b.resource(base, &Request{Method: method, Headers: b.target.Headers}, nil)
		if err != nil {
			return err
		}
		b.stages[0].resources = append(b.stages[0].resources, r)
	}
	return nil
}

func (b *scriptBuilder) addURLs(documents, assets []route) error {
	if b.hasSeveralURLs {
		b.countByPath(busiestPaths(slices.Concat(documents, assets)))
	}
	spec, text := b.target.own(), newNeedle(b.target.ExpectBody)
	b.stages = []stage{{}, {together: true}}
	for i, route := range slices.Concat(documents, assets) {
		into := &b.stages[0]
		if i >= len(documents) {
			into, spec, text = &b.stages[1], Request{Headers: forwardedHeaders(b.target.Headers, route.own, false)}, nil
		}
		r, err := b.resource(route, &spec, text)
		if err != nil {
			return err
		}
		if into.resources = append(into.resources, r); b.hasSeveralURLs {
			r.kind = b.kindOfPath(pathOf(route.url))
		}
	}
	// Assets are grouped by origin, as each change of origin costs a new connection.
	slices.SortStableFunc(b.stages[1].resources, func(x, y *resource) int {
		return cmp.Compare(slices.Index(b.endpoints, x.endpoint), slices.Index(b.endpoints, y.endpoint))
	})
	if len(assets) == 0 {
		b.stages = b.stages[:1]
	}
	return nil
}

func pathOf(u *url.URL) string { return placeholder.Show(cmp.Or(u.EscapedPath(), "/")) }

// busiestPaths returns the paths that are listed most often, and of equals the first.
func busiestPaths(routes []route) (paths []string) {
	counts := map[string]int{}
	for _, route := range routes {
		path := pathOf(route.url)
		if counts[path]++; counts[path] == 1 {
			paths = append(paths, path)
		}
	}
	slices.SortStableFunc(paths, func(a, b string) int { return counts[b] - counts[a] })
	return paths
}

// countByPath gives the first paths a kind each, and one more to all others.
func (s *script) countByPath(paths []string) {
	s.byPath = map[string]int{}
	for i, path := range paths[:min(len(paths), MaxPaths)] {
		s.byPath[path], s.kinds = i, append(s.kinds, path)
	}
	s.kinds = append(s.kinds, "")
}

func (s *script) kindOfPath(path string) int {
	if kind, ok := s.byPath[path]; ok {
		return kind
	}
	return len(s.kinds) - 1
}

func newNeedle(text []byte) *http1.Needle {
	if len(text) == 0 {
		return nil
	}
	return http1.NewNeedle(text)
}

// forwardedHeaders returns the headers for an asset or a redirect. It leaves out those that describe a
// body which is not sent, and for another origin any that could be a credential.
func forwardedHeaders(headers []Header, ownOrigin, withBody bool) []Header {
	return slices.DeleteFunc(slices.Clone(headers), func(h Header) bool {
		name := strings.ToLower(h.Name)
		if strings.HasPrefix(name, "content-") || name == "expect" {
			return !withBody
		}
		return !ownOrigin && name != "user-agent" && !strings.HasPrefix(name, "accept")
	})
}

func (b *scriptBuilder) resource(route route, spec *Request, text *http1.Needle) (*resource, error) {
	endpoint, err := b.endpoint(route)
	if err != nil {
		return nil, err
	}
	request := request{method: cmp.Or(spec.Method, http.MethodGet), url: route.url, headers: spec.Headers, body: spec.Body, proxy: endpoint.proxy}
	if err := request.validate(); err != nil {
		return nil, err
	}
	r := &resource{endpoint: endpoint, name: withoutUser(route.url), size: spec.Size, statuses: spec.ExpectStatus, text: text, readsFields: b.target.Cookies}
	r.setMethod(request.method)
	if err := b.addCaptures(r, spec.Captures); err != nil {
		return nil, err
	}
	form, err := b.newForm(b.job, request, true)
	if err != nil {
		return nil, err
	}
	if form.varies || len(r.captures) > 0 || b.target.Cookies || b.target.FollowRedirects || b.target.Replay != nil {
		r.form = form
		return r, nil
	}
	// One write is cheaper than two, unless each of many URLs would hold a copy.
	m := message{maxJoined: min(64<<10, 16<<20/b.documents)}
	form.fill(&m, nil, nil)
	b.protocol.encode(b.job, &m, r)
	return r, nil
}

func (r *resource) setMethod(method string) {
	r.isHead = method == http.MethodHead
	r.idempotent = slices.Contains([]string{"GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE"}, method)
}
