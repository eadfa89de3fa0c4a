package load

import (
	"bytes"
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"benchmatrix/internal/placeholder"
)

// maxFilledBody bounds a body with placeholders, of which each connection holds a copy.
const maxFilledBody = 2 << 20

// form is a request that is ready to be filled in.
type form struct {
	request
	// proxied is what comes before the target in a request to a proxy.
	proxied      string
	target, text placeholder.Template
	fields       []formField
	varies       bool
	// foreign is the endpoint of a redirect to another origin, which gets only the cookies that it has set.
	foreign *endpoint
}

type formField struct {
	name  string
	value placeholder.Template
	// isLength and isCookie say that the body or the user's jar has a part in the value.
	isLength, isCookie bool
}

// message is one request, filled in, before it takes the form of a protocol.
type message struct {
	method string
	// origin gives the scheme and the host.
	origin  *url.URL
	proxied string
	target  []byte
	fields  []field
	body    []byte
	// maxJoined is the size of the largest body that is worth a copy, to be written with the header.
	maxJoined int

	// host is the value of Host, and buffer holds all that was filled in.
	host, buffer []byte
}

type field struct {
	name  string
	value []byte
}

// newForm parses a request's placeholders. A URL that is not the target's own has none, whatever it looks like.
func (s *script) newForm(job *Job, r request, ownURL bool) (f *form, err error) {
	f = &form{request: r, target: placeholder.Literal(r.url.RequestURI())}
	parse := func(text string) placeholder.Template {
		t, parseErr := placeholder.Parse(text, s.indexOf)
		f.varies, err = f.varies || t.Varies(), cmp.Or(err, parseErr)
		return t
	}
	if ownURL {
		f.target = parse(placeholder.InURL(r.url.RequestURI()))
	}
	if len(r.body) <= maxFilledBody && placeholder.InBytes(r.body) {
		f.text = parse(placeholder.InBody(string(r.body), r.header("Content-Type")))
	}
	if r.proxy != nil {
		f.proxied = r.url.Scheme + "://" + authority(r.url)
	}
	var extra []Header
	if framing := s.protocol.framing; framing != nil {
		extra = framing(job, &r)
	}
	if s.target.Cookies {
		extra = append(extra, Header{Name: "Cookie"})
	}
	for _, h := range r.fields(extra...) {
		f.fields = append(f.fields, formField{
			name: h.Name, value: parse(placeholder.Escaped(h.Value, placeholder.Header)),
			isLength: strings.EqualFold(h.Name, "Content-Length"), isCookie: s.target.Cookies && strings.EqualFold(h.Name, "Cookie"),
		})
	}
	return f, err
}

// indexOf numbers a column or a capture.
func (s *script) indexOf(v placeholder.Value) (index int, err error) {
	switch data := &s.target.Data; v.Source {
	case placeholder.Row:
		if index = slices.Index(data.Columns, v.Name); len(data.Rows) == 0 {
			index = -1
		}
	case placeholder.Captured:
		index = slices.Index(s.captures, v.Name)
	default:
	}
	if index < 0 {
		return 0, fmt.Errorf("the target has no %s", v)
	}
	return index, nil
}

// fill writes the request into m, and allocates only to grow its memory. A form that does
// not vary needs no values. logged, if not nil, is a target to put below the form's own.
func (f *form) fill(m *message, values *values, logged *string) {
	m.method, m.origin, m.proxied, m.body, m.fields = f.method, f.url, f.proxied, f.body, m.fields[:0]
	// Each part is a slice of the buffer, and stays valid if that moves.
	buffer := f.target.Append(m.buffer[:0], values)
	if logged != nil {
		buffer = append(buffer[:len(buffer)-1], *logged...)
	}
	m.target = buffer
	if start := len(buffer); f.text.Varies() {
		buffer = f.text.Append(buffer, values)
		m.body = buffer[start:]
	}
	for i := range f.fields {
		from, start := &f.fields[i], len(buffer)
		if from.isLength {
			buffer = strconv.AppendInt(buffer, int64(len(m.body)), 10)
		} else {
			buffer = from.value.Append(buffer, values)
		}
		if i == 0 {
			m.host = buffer[start:]
		}
		if from.isCookie {
			if buffer = addCookies(buffer, start, values.session().jars[f.foreign], m); len(buffer) == start {
				continue
			}
		}
		// HTTP/2 forbids space around a value.
		m.fields = append(m.fields, field{from.name, bytes.Trim(buffer[start:], " \t")})
	}
	m.buffer = buffer
}

// url returns the URL that the server sees, whose host is that of the Host header.
func (m *message) url() *url.URL {
	u, err := url.ParseRequestURI(string(m.target))
	if err != nil { // A logged path may hold a stray %.
		u = &url.URL{Path: "/"}
	}
	u.Scheme, u.Host = m.origin.Scheme, string(m.host)
	return u
}

// draft is a request that was filled in for one exchange.
type draft struct {
	resource
	message
	// first is the script's resource, which redirects have led on from in so many hops.
	first *resource
	hops  int
	// began is when the first hop started, and bytes sums the bodies of those before this one.
	began instant
	bytes int64
	// captured has a bit for each of the captures that a hop has had a value for.
	captured uint64
}

// maxJoinedDraft is the largest body of which each connection keeps a copy, to save a write.
const maxJoinedDraft = 4 << 10

// fill makes the slot's request from a resource with a form.
func (l *loop) fill(s *slot, r *resource, logged *string) *draft {
	d := s.draft
	if d == nil {
		d = &draft{message: message{maxJoined: maxJoinedDraft}}
		if l.reusesDrafts {
			s.draft = d
		}
	}
	head, fields := d.head, d.resource.fields
	d.resource = *r
	d.head, d.resource.fields, d.draft = head, fields, d
	d.first, d.hops, d.bytes, d.captured = r, 0, 0, 0
	l.values.user = s.user
	r.form.fill(&d.message, &l.values, logged)
	l.script.protocol.encode(l.job, &d.message, &d.resource)
	return d
}
