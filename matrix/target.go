package matrix

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"golang.org/x/net/http/httpguts"

	"benchmatrix/internal/human"
	"benchmatrix/internal/placeholder"
	"benchmatrix/internal/weburl"
)

type targetBlock struct {
	*block
	memo memo[*Target]
	// These are costly, and often the same when the rest is not.
	urls memo[targetURLs]
	tls  memo[TLS]
	data memo[*dataset]
	// origins is the Origins of its targets, once all cells are known.
	origins []string
}

// targetURLs are a target's URLs, joined to the base.
type targetURLs struct {
	urls, assets []string
	// base is that of its assets and blocks.
	base weburl.URL
}

func (d *decoder) newTargetBlock(b *block) *targetBlock {
	target := &targetBlock{
		block: b,
		memo:  newMemo[*Target](d, append(b.expressions(), d.baseURL)...),
		urls:  newMemo[targetURLs](d, d.baseURL, b.attributes["url"], b.attributes["urls"], b.attributes["assets"], b.attributes["data"]),
		tls:   newMemo[TLS](d, b.child("tls").expressions()...),
		data:  newMemo[*dataset](d, b.attributes["data"]),
	}
	d.checkBlocks(target)
	return target
}

func (b *targetBlock) forCell(s *scope) *Target {
	return b.memo.get(s, func() *Target {
		data := b.data.get(s, func() *dataset { return or(s.get(b.block, "data"), nil, value.dataset) })
		if data != nil {
			// A local may use each.row, so this scope has locals of its own.
			return b.read(&scope{decoder: s.decoder, row: s.row, rules: s.rules, data: data})
		} else if b.attributes["data"] != nil && s.failed() {
			return &Target{}
		}
		return b.read(s)
	})
}

func (b *targetBlock) read(s *scope) *Target {
	where := b.urls.get(s, func() targetURLs { return b.readURLs(s) })
	own := draft{Request: Request{Method: http.MethodGet}}.with(s, b.block)
	t := &Target{
		URLs: where.urls, Assets: where.assets, Method: own.Method,
		Cookies:         or(s.get(b.block, "cookies"), false, value.cookies),
		FollowRedirects: or(s.get(b.block, "follow_redirects"), false, value.boolean),
		ConnectTo:       or(s.get(b.block, "connect_to"), "", value.dialAddress),
		Proxy:           or(s.get(b.block, "proxy"), "", value.proxy),
		SourceAddresses: or(s.get(b.block, "source_addresses").public(), nil, value.sourceAddresses),
		TLS:             b.tls.get(s, func() TLS { return s.readTLS(b.child("tls")) }),
	}
	if len(b.requestBlocks()) > 0 {
		b.readBlocks(s, t, own, where.base)
	} else {
		r := own.finish(nil)
		t.Headers, t.Body, t.Size, t.ExpectStatus, t.ExpectBody = r.Headers, r.Body, r.Size, r.ExpectStatus, r.ExpectBody
	}
	if b.child("replay") != nil {
		b.readReplay(s, t, where.base)
	}
	if t.FollowRedirects {
		t.Origins = b.origins
	}
	if s.data != nil && !s.failed() {
		t.Data = s.data.tableFor(t)
	}
	t.BuiltIn = slices.ContainsFunc(t.URLs, isBuiltIn)
	b.checkContradictions(s, t)
	b.notePort(s, t)
	return t
}

func isBuiltIn(url string) bool { return strings.HasPrefix(url, "/") }

// labelURL is the URL of a block that has none.
func labelURL(label string) weburl.URL {
	return weburl.URL{Rest: weburl.Escape(strings.NewReplacer("%", "%25", "?", "%3F", "#", "%23").Replace(label))}
}

func (b *targetBlock) readURLs(s *scope) targetURLs {
	base, single, several, assets := s.base(), s.get(b.block, "url"), s.get(b.block, "urls"), s.get(b.block, "assets")
	s.baseOrigins.add(base)
	p, page, hasBlocks := targetURLs{base: base}, labelURL(b.label), len(b.requestBlocks()) > 0
	switch {
	case several.isSet() && hasBlocks:
		several.fail("A target has either urls, or request or step blocks with a url each.")
	case assets.isSet() && hasBlocks:
		assets.fail("assets belong to one page, so they do not go with request or step blocks. Make each asset a block.")
	case single.isSet() && several.isSet():
		several.fail("A target has either url or urls, not both.")
	case several.isSet() && assets.isSet():
		assets.fail("assets belong to one page, so they go with url, not with urls.")
	case several.isSet():
		if p.urls = several.urls(base); len(p.urls) == 0 {
			several.fail("urls holds no URL. Blank lines and lines that start with # don't count.")
		}
		several.checkURLs(nil, p.urls...)
	case single.isSet():
		page = single.url()
	}
	if !several.isSet() && !hasBlocks {
		p.urls = []string{base.Join(page)}
		single.checkURLs(nil, p.urls...)
	}
	if !base.IsAbsolute() {
		// A page on a real server does not have its assets or steps on the built-in one.
		p.base = weburl.URL{Scheme: page.Scheme, User: page.User, Host: page.Host}
	}
	p.assets = assets.urls(p.base)
	assets.checkURLs(nil, p.assets...)
	return p
}

// cookies does not quote a wrong value, which is likely to be a cookie.
func (v value) cookies() bool {
	if !v.is(cty.Bool) && v.word() != "true" && v.word() != "false" {
		v.fail("cookies must be true or false: it keeps those that the server sets. To send one of your own, put Cookie in headers.")
	}
	return v.boolean()
}

func (v value) method() string {
	method := strings.ToUpper(strings.TrimSpace(v.text()))
	if !httpguts.ValidHeaderFieldName(method) {
		v.need(`one word, such as "GET" or "POST"`)
	} else if method == http.MethodConnect {
		v.fail("CONNECT opens a tunnel, which has no reply to measure. To go through a proxy, set proxy.")
	}
	return method
}

func (v value) statusCode() int {
	code, ok := v.asNumber()
	if !ok || code < 200 || code > 999 || code != float64(int(code)) {
		v.need("the code of a final reply, from 200 to 999")
	}
	return int(code)
}

func (v value) proxy() string {
	if v.text() == "" {
		return ""
	}
	proxy := v.absoluteURL()
	if !strings.HasPrefix(proxy, "http://") {
		v.fail("A proxy's URL starts with http://, also for an https target, which is reached through a tunnel.")
	}
	return strings.TrimSuffix(proxy, "/")
}

func readHeaders(fields []entry, body string) []Header {
	var headers []Header
	seen := map[string]bool{}
	for _, field := range fields {
		header := Header{Name: field.key, Value: strings.Trim(field.text(), " \t")}
		field.scope.secrets.addHeader(header)
		switch name := strings.ToLower(header.Name); {
		case !httpguts.ValidHeaderFieldName(name):
			field.fail("A header's name has only letters, digits and marks such as -, with no colon, space or line break.")
		case seen[name]:
			field.fail("The header %s is given twice, in different letter case. Keep one.", header.Name)
		case !httpguts.ValidHeaderFieldValue(header.Value):
			field.fail("The value of %s holds a line break or another control character. If it comes from a file, use trimspace().", header.Name)
		case name == "host" && (header.Value == "" || !httpguts.ValidHostHeader(header.Value)):
			field.fail("The value of Host must be a host name in ASCII, with a port or without.")
		case name == "content-length" && placeholder.In(body):
			field.fail("The body's length differs in each request. Leave Content-Length out: it is set for you.")
		case name == "content-length" && holdsPort(body):
			field.fail("The body's length depends on server.port. Leave Content-Length out: it is set for you.")
		case name == "content-length" && header.Value != strconv.Itoa(len(body)):
			field.fail("Content-Length contradicts the body, which has %s. Leave the header out: it is set for you.", human.Plural(len(body), "byte"))
		case name == "transfer-encoding":
			field.fail("A body is sent with a Content-Length, so Transfer-Encoding would contradict it. Leave the header out.")
		default:
			seen[name] = true
		}
		headers = append(headers, header)
	}
	slices.SortFunc(headers, func(a, b Header) int { return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) })
	return headers
}

func (s *scope) readTLS(b *block) TLS {
	if b == nil {
		return TLS{}
	}
	authority, certificate, key := s.get(b, "ca_file"), s.get(b, "cert_file"), s.get(b, "key_file")
	t := TLS{
		CAPEM:      or(authority, "", value.fileContent),
		CertPEM:    or(certificate, "", value.fileContent),
		KeyPEM:     or(key, "", value.fileContent),
		ServerName: strings.TrimSpace(s.get(b, "server_name").optionalText()),
		Insecure:   or(s.get(b, "insecure"), false, value.boolean),
		Resume:     or(s.get(b, "resume"), false, value.boolean),
	}
	s.readOffer(b, &t)
	if authority.isSet() && !x509.NewCertPool().AppendCertsFromPEM([]byte(t.CAPEM)) {
		authority.fail("The file holds no certificate in PEM form.")
	}
	if certificate.isSet() != key.isSet() {
		s.fail(b.at, "Incomplete client certificate", "cert_file and key_file go together. They may name the same file.")
	} else if _, err := tls.X509KeyPair([]byte(t.CertPEM), []byte(t.KeyPEM)); key.isSet() && err != nil && !s.failed() {
		certificate.fail("cert_file and key_file are not a certificate and its key in PEM form: %v.", err)
	}
	return t
}

func (v value) fileContent() string {
	content, err := v.scope.evaluator.Read(v.text())
	if err != nil {
		v.fail("%s", human.Sentence(err.Error()))
	}
	return content
}

func (b *targetBlock) checkContradictions(s *scope, t *Target) {
	const needsBase = "Without base_url, this target is on the built-in server, which %s. Set base_url or an absolute url."
	switch {
	case t.BuiltIn && b.child("tls") != nil:
		s.fail(b.child("tls").at, "No TLS on the built-in server", needsBase, "speaks only plain HTTP")
	case t.BuiltIn && t.ConnectTo != "":
		s.get(b.block, "connect_to").fail(needsBase, "has an address of its own")
	case t.SourceAddresses != nil && strings.HasPrefix(t.ConnectTo, weburl.UnixPrefix):
		s.get(b.block, "source_addresses").fail("A Unix socket has no IP address to connect from. Set either source_addresses or this connect_to.")
	case t.ConnectTo != "" && t.Proxy != "":
		s.get(b.block, "connect_to").fail("With a proxy, the proxy is what is dialled. Set either connect_to or proxy.")
	}
}

// checkConnectionHeader refuses a Connection header that contradicts the keepalive column.
func (b *targetBlock) checkConnectionHeader(s *scope, t *Target) {
	opposite := map[bool]string{true: "close", false: "keep-alive"}[s.row.Keepalive]
	contradicts := func(header Header) bool {
		return strings.EqualFold(header.Name, "Connection") && httpguts.HeaderValuesContainsToken([]string{header.Value}, opposite)
	}
	for _, r := range t.requests() {
		if !slices.ContainsFunc(r.Headers, contradicts) {
			continue
		}
		from := b.block
		for _, own := range b.requestBlocks() {
			if own.label == r.Name && own.attributes["headers"] != nil {
				from = own
			}
		}
		value{scope: s, from: from.attributes["headers"], at: from.attributes["headers"].syntax.Range()}.
			fail("The Connection header contradicts keepalive = %t in matrix %q. Leave it out: keepalive sets it.", s.row.Keepalive, s.row.Matrix)
	}
}
