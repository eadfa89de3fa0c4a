package load

import (
	"bytes"
	"sync"

	"benchmatrix/internal/http1"
)

// maxCheckedBody bounds a body that has to be held to be checked, on the wire and decoded.
const maxCheckedBody = 64_000_000

// collector keeps those parts of a reply that its resource's checks need. For most replies that is none.
type collector struct {
	resource *resource
	kept     *kept
}

// kept is what a collector has kept. It goes with the reply to the loop, which releases it.
type kept struct {
	// location is that of a redirect.
	location []byte
	coding   coding
	cookies  []string
	// fields has the values for the resource's captures of headers.
	fields []capturedField
	body   []byte
	// tooLarge says that the body is cut off.
	tooLarge bool
}

type capturedField struct {
	// capture is an index into the resource's captures.
	capture int
	value   string
}

var spareKept = sync.Pool{New: func() any { return new(kept) }}

// expect prepares for the reply to a request.
func (c *collector) expect(r *resource) http1.Expect {
	c.take().release()
	c.resource = r
	return http1.Expect{Head: r.isHead, Text: r.text, Observer: c, AllFields: r.readsFields}
}

// expect is that of the collector, for the loop's goroutine. It also asks for the server's name until that is known.
func (l *loop) expect(s *slot, c *collector) http1.Expect {
	expect := c.expect(s.resource)
	if l.software == "" && !s.user.pastFirst {
		expect.Server = &l.software
	}
	return expect
}

func (c *collector) keep() *kept {
	if c.kept == nil {
		c.kept = spareKept.Get().(*kept)
	}
	return c.kept
}

func (c *collector) take() *kept {
	k := c.kept
	c.kept = nil
	return k
}

// Field implements http1.Observer.
func (c *collector) Field(status int, name, value []byte) {
	r := c.resource
	is := func(wanted string) bool { return len(name) == len(wanted) && bytes.EqualFold(name, []byte(wanted)) }
	switch {
	case isRedirect(status) && is("location"):
		c.keep().location = append(c.keep().location[:0], value...)
	case (r.size != nil || r.text != nil || r.readsBody) && is("content-encoding"):
		c.keep().coding = codingOf(value)
	case r.readsFields && is("set-cookie"):
		c.keep().cookies = append(c.keep().cookies, string(value))
	}
	for i := range r.captures {
		if header := r.captures[i].header; header != "" && len(value) > 0 && is(header) {
			c.keep().fields = append(c.keep().fields, capturedField{i, string(value)})
		}
	}
}

// WantsBody implements http1.Observer.
func (c *collector) WantsBody(length int64) bool {
	r := c.resource
	return r.readsBody || c.kept != nil && c.kept.coding != uncoded && (r.text != nil || length != *r.size)
}

// Body implements http1.Observer.
func (c *collector) Body(piece []byte) {
	k := c.keep()
	if k.tooLarge = k.tooLarge || len(k.body)+len(piece) > maxCheckedBody; !k.tooLarge {
		k.body = append(k.body, piece...)
	}
}

func (k *kept) hasBody() bool { return k != nil && len(k.body) > 0 }

func (k *kept) release() {
	if k != nil {
		*k = kept{location: k.location[:0], cookies: k.cookies[:0], fields: k.fields[:0], body: k.body[:0]}
		spareKept.Put(k)
	}
}
