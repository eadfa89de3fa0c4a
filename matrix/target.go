package matrix

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/human"
	"benchmatrix/internal/weburl"
)

type targetBlock struct {
	*block
	memo memo[*Target]
	// These two are costly, and often the same when the rest is not.
	urls memo[targetURLs]
	tls  memo[TLS]
}

// targetURLs are a target's URLs, joined to the base.
type targetURLs struct {
	urls, assets []string
	builtIn      bool
}

func (d *decoder) newTargetBlock(b *block) *targetBlock {
	return &targetBlock{
		block: b,
		memo:  newMemo[*Target](d, append(b.expressions(), d.baseURL)...),
		urls:  newMemo[targetURLs](d, d.baseURL, b.attributes["url"], b.attributes["urls"], b.attributes["assets"]),
		tls:   newMemo[TLS](d, b.child("tls").expressions()...),
	}
}

func (b *targetBlock) forCell(s *scope) *Target {
	return b.memo.get(s, func() *Target {
		where := b.urls.get(s, func() targetURLs { return b.readURLs(s) })
		t := &Target{
			URLs: where.urls, Assets: where.assets, BuiltIn: where.builtIn,
			Method:     or(s.get(b.block, "method"), http.MethodGet, value.method),
			Body:       s.valueOf(b.attributes["body"], hclsafe.Exact).optionalText(),
			ExpectBody: s.get(b.block, "expect_body").optionalText(),
			ConnectTo:  or(s.get(b.block, "connect_to"), "", value.dialAddress),
			Proxy:      or(s.get(b.block, "proxy"), "", value.proxy),
			TLS:        b.tls.get(s, func() TLS { return s.readTLS(b.child("tls")) }),
		}
		if size := s.get(b.block, "size"); size.isSet() {
			t.Size = Known(size.size())
		}
		for _, status := range s.get(b.block, "expect_status").nonEmptyList() {
			t.ExpectStatus = append(t.ExpectStatus, status.statusCode())
		}
		t.Headers = s.get(b.block, "headers").headers(t.Body)
		s.secrets.addSent(t.Body)
		b.checkContradictions(s, t)
		b.notePort(s, t)
		return t
	})
}

func (b *targetBlock) readURLs(s *scope) targetURLs {
	base, single, several, assets := s.base(), s.get(b.block, "url"), s.get(b.block, "urls"), s.get(b.block, "assets")
	var p targetURLs
	page := weburl.URL{Rest: weburl.Escape(strings.NewReplacer("%", "%25", "?", "%3F", "#", "%23").Replace(b.label))}
	switch {
	case single.isSet() && several.isSet():
		several.fail("A target has either url or urls, not both.")
	case several.isSet() && assets.isSet():
		assets.fail("assets belong to one page, so they go with url, not with urls.")
	case several.isSet():
		if p.urls = several.urls(base); len(p.urls) == 0 {
			several.fail("urls holds no URL. Blank lines and lines that start with # don't count.")
		}
	case single.isSet():
		page = single.url()
	}
	if !several.isSet() {
		p.urls = []string{base.Join(page)}
	}
	if !base.IsAbsolute() {
		// A page on a real server does not have its assets on the built-in one.
		base = weburl.URL{Scheme: page.Scheme, User: page.User, Host: page.Host}
	}
	p.assets = assets.urls(base)
	p.builtIn = slices.ContainsFunc(p.urls, func(url string) bool { return strings.HasPrefix(url, "/") })
	return p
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

func (v value) headers(body string) []Header {
	var headers []Header
	seen := map[string]bool{}
	for _, field := range v.entries() {
		header := Header{Name: field.key, Value: strings.Trim(field.text(), " \t")}
		v.scope.secrets.addHeader(header)
		switch name := strings.ToLower(header.Name); {
		case !httpguts.ValidHeaderFieldName(name):
			field.fail("A header's name has only letters, digits and marks such as -, with no colon, space or line break.")
		case seen[name]:
			field.fail("The header %s is given twice, in different letter case. Keep one.", header.Name)
		case !httpguts.ValidHeaderFieldValue(header.Value):
			field.fail("The value of %s holds a line break or another control character. If it comes from a file, use trimspace().", header.Name)
		case name == "host" && (header.Value == "" || !httpguts.ValidHostHeader(header.Value)):
			field.fail("The value of Host must be a host name in ASCII, with a port or without.")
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
	case t.ConnectTo != "" && t.Proxy != "":
		s.get(b.block, "connect_to").fail("With a proxy, the proxy is what is dialled. Set either connect_to or proxy.")
	case t.Method == http.MethodHead && t.ExpectBody != "":
		s.get(b.block, "expect_body").fail("The reply to HEAD has no body, so no reply could be good.")
	}
}

// checkConnectionHeader refuses a Connection header that contradicts the keepalive column.
func (b *targetBlock) checkConnectionHeader(s *scope, t *Target) {
	opposite := map[bool]string{true: "close", false: "keep-alive"}[s.row.Keepalive]
	for _, header := range t.Headers {
		if strings.EqualFold(header.Name, "Connection") && httpguts.HeaderValuesContainsToken([]string{header.Value}, opposite) {
			s.get(b.block, "headers").fail("The Connection header contradicts keepalive = %t in matrix %q. Leave it out: keepalive sets it.", s.row.Keepalive, s.row.Matrix)
		}
	}
}
