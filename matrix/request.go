package matrix

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/human"
	"benchmatrix/internal/placeholder"
	"benchmatrix/internal/weburl"
)

const (
	maxRequestBlocks = 200
	maxWeight        = 1e12
	// maxVaryingBody is low because each connection holds a copy of such a body.
	maxVaryingBody = 1_000_000
	// These are about the bytes that a Request and a Header take beside their texts.
	requestSize, headerSize = 256, 32
)

// requests returns the target's blocks, or else its own request, without a name or a URL.
func (t *Target) requests() []Request {
	if len(t.Requests) > 0 {
		return t.Requests
	}
	return []Request{{Method: t.Method, Headers: t.Headers, Body: t.Body, Size: t.Size, ExpectStatus: t.ExpectStatus, ExpectBody: t.ExpectBody}}
}

// measuredURLs leaves out those of the steps with once.
func (t *Target) measuredURLs() []string {
	once := max(slices.IndexFunc(t.Requests, func(r Request) bool { return !r.Once }), 0)
	return t.URLs[:len(t.URLs)-once]
}

// requestBlocks returns the request blocks or the steps.
func (b *targetBlock) requestBlocks() []*block {
	return slices.Concat(b.children["request"], b.children["step"])
}

// checkBlocks finds the mistakes that need no evaluation.
func (d *decoder) checkBlocks(b *targetBlock) {
	switch blocks := b.requestBlocks(); {
	case b.child("request") != nil && b.child("step") != nil:
		d.fail(b.child("step").at, "Both request and step", "A target draws request blocks at random, or sends its steps in order. Give each kind a target of its own.")
	case len(blocks) > 0 && b.child("replay") != nil:
		d.fail(blocks[0].at, "Block beside replay", "The log says what a replay sends. Give this block a target of its own.")
	case len(blocks) > maxRequestBlocks:
		d.fail(blocks[maxRequestBlocks].at, "Too many blocks", "The limit is %d request or step blocks in a target. For more URLs, use urls or data.", maxRequestBlocks)
	}
	for _, step := range b.children["step"] {
		if captures := step.children["capture"]; len(captures) > maxCaptures {
			d.fail(captures[maxCaptures].at, "Too many captures", "The limit is %d in a step.", maxCaptures)
		}
	}
}

// draft is a request as far as it is read: first from the target, then from a block.
type draft struct {
	Request
	// headers are checked last, when the body is known.
	headers []entry
	// values has the attributes that hold, for the places of errors.
	values map[string]value
}

// with returns the draft with a block's attributes. One that is null takes back what was inherited.
func (d draft) with(s *scope, b *block) draft {
	values := map[string]value{}
	maps.Copy(values, d.values)
	d.values = values
	for _, e := range b.ordered {
		get := func(mode hclsafe.Mode) value {
			values[e.name] = s.valueOf(e, mode)
			return values[e.name]
		}
		switch e.name {
		case "method":
			d.Method = or(get(hclsafe.Text), http.MethodGet, value.method)
		case "headers":
			d.headers = mergeHeaders(d.headers, get(hclsafe.Text))
		case "body":
			d.Body = get(hclsafe.Exact).optionalText()
			s.secrets.addSent(d.Body)
		case "size":
			d.Size = or(get(hclsafe.Text), Measured[int64]{}, func(v value) Measured[int64] { return Known(v.size()) })
		case "expect_body":
			d.ExpectBody = get(hclsafe.Text).optionalText()
		case "expect_status":
			d.ExpectStatus = nil
			for _, status := range get(hclsafe.Text).nonEmptyList() {
				d.ExpectStatus = append(d.ExpectStatus, status.statusCode())
			}
		}
	}
	return d
}

// mergeHeaders lets own replace the inherited headers by name, also with null.
func mergeHeaders(inherited []entry, own value) []entry {
	if !isObject(own.cty) {
		return own.entries()
	}
	replaced := map[string]bool{}
	for name := range own.cty.AsValueMap() {
		replaced[strings.ToLower(name)] = true
	}
	kept := slices.DeleteFunc(slices.Clone(inherited), func(header entry) bool { return replaced[strings.ToLower(header.key)] })
	return append(kept, own.entries()...)
}

// finish checks the draft as a whole. captured lists what the steps before it capture.
func (d draft) finish(captured []string) Request {
	d.Headers = readHeaders(d.headers, d.Body)
	for _, header := range d.headers {
		header.checkCaptured(header.transientText(), captured)
	}
	switch body := d.values["body"]; {
	case d.Method == http.MethodHead && d.ExpectBody != "":
		d.values["expect_body"].fail("The reply to HEAD has no body, so no reply could be good.")
	case len(d.Body) > maxVaryingBody && placeholder.In(d.Body):
		body.fail("The limit is %s for a body that differs in each request, as each connection holds a copy. Put the value in the URL or a header.", human.Bytes(maxVaryingBody))
	default:
		body.checkCaptured(d.Body, captured)
	}
	return d.Request
}

// readBlocks sets a target's Requests and URLs.
func (b *targetBlock) readBlocks(s *scope, t *Target, inherited draft, base weburl.URL) {
	blocks := b.requestBlocks()
	t.InOrder, t.URLs = b.child("step") != nil, nil
	var captured, usable, onceURLs []string
	for _, step := range blocks[:len(blocks)-1] {
		usable = append(usable, step.labels("capture")...)
	}
	for _, own := range blocks {
		d := inherited
		// The login itself cannot send the token that it is about to get.
		d.headers = slices.DeleteFunc(slices.Clone(d.headers), func(header entry) bool {
			text := header.transientText()
			return firstMissing(text, captured) != "" && firstMissing(text, usable) == ""
		})
		d = d.with(s, own)
		d.Name, d.Once = own.label, or(s.get(own, "once"), false, value.boolean)
		if !t.InOrder {
			d.Weight = or(s.get(own, "weight"), 1, between(0, maxWeight))
		}
		url := s.valueOf(cmp.Or(own.attributes["url"], b.attributes["url"]), hclsafe.Text)
		d.URL = base.Join(or(url, labelURL(own.label), value.url))
		url.checkURLs(captured, d.URL)
		for _, capture := range own.children["capture"] {
			d.Captures = append(d.Captures, s.readCapture(capture, d.Method))
		}
		r := d.finish(captured)
		captured = append(captured, own.labels("capture")...)
		switch {
		case !t.InOrder && r.Weight == 0:
			continue
		case !r.Once:
			t.URLs = append(t.URLs, r.URL)
		case len(t.URLs) > 0:
			s.get(own, "once").fail("A step with once is sent before the measurement, so it comes before those without. Move it up.")
		default:
			onceURLs = append(onceURLs, r.URL)
		}
		t.Requests = append(t.Requests, r)
		s.keep(requestSize+len(r.URL)+headerSize*len(r.Headers), own.at)
	}
	switch {
	case len(t.URLs) > 0 || s.failed():
	case t.InOrder:
		s.fail(b.at, "Nothing to measure", "Every step has once, and is sent before the measurement. Add a step without it.")
	default:
		s.fail(b.at, "Nothing to measure", "Every request has weight 0. Give one a higher weight.")
	}
	t.URLs = append(t.URLs, onceURLs...)
}
