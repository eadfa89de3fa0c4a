package starter

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"benchmatrix/internal/lazy"
	"benchmatrix/internal/tlsname"
	"benchmatrix/internal/weburl"
	"benchmatrix/matrix"
)

var (
	curlProgram = lazy.Regexp(`(?i)^curl(\.exe)?$`)
	// Browsers escape the brackets that curl would read as a list or a range of URLs.
	escapedBracket = lazy.Regexp(`\\([\[\]{}])`)
	curlGlob       = lazy.Regexp(`[^\\](\{[^{}]*[^\\]\}|\[\w+-\w+(:\d+)?\])`)
)

// IsCurl reports whether a word names the program curl.
func IsCurl(word string) bool {
	return !strings.Contains(word, "://") && curlProgram().MatchString(filepath.Base(word))
}

// curlCommand turns a curl command line into a matrix file.
type curlCommand struct {
	draft
	flags   curlFlags
	url     weburl.URL
	headers headerList
	// removed has the names, in small letters, of the headers that -H takes out.
	removed map[string]bool
	load    []string
	// err is a body's flag that cannot be carried over.
	err error
}

// FromCurl returns a matrix file that sends the request that curl sends with these
// arguments, and notices of what differs or has to be set.
func FromCurl(args []string) (file []byte, notices []string, err error) {
	c := &curlCommand{removed: map[string]bool{}, load: modestLoad(200, "in total")}
	if c.flags, err = parseCurl(args); err != nil {
		return nil, nil, err
	}
	if err := c.readURL(); err != nil {
		return nil, nil, err
	}
	r, err := c.request()
	if err == nil {
		err = c.finish([]*request{r}, nameOf)
	}
	if err != nil {
		return nil, nil, err
	}
	if c.flags.has("location") {
		r.settings = append(r.settings, "follow_redirects = true # only to an origin that this file names")
	}
	if r.method == http.MethodGet && c.headers.get("If-None-Match")+c.headers.get("If-Modified-Since") != "" {
		r.settings = append(r.settings, "expect_status = [200, 304]")
		c.notice("The request is conditional, so the server may answer 304 with no body. To measure whole replies, remove the If- headers.")
	}
	c.addRequest(r)
	if err := c.addRoute(); err != nil {
		return nil, nil, err
	}
	c.addTLS(c.addProtocol())
	c.addLoad()
	if typed := c.flags.leftOut(); len(typed) > 0 {
		c.leaveOut(strings.Join(typed, ", "), "a matrix file has nothing of the kind")
	}
	c.warnOfWrites([]*request{r})
	return c.render(outline{
		source: "a curl command", baseURL: c.url.Scheme + "://" + c.url.Host, target: r.name, matrix: "main", load: c.load,
		aboutTarget: "Measure only a server that you may put under load. --base-url names another.",
	})
}

func withScheme(address string) string {
	if weburl.HasScheme(address) {
		return address
	}
	return "http://" + address
}

func (c *curlCommand) readURL() (err error) {
	urls := c.flags.named("url")
	if len(urls) == 0 {
		return errors.New("curl's URL is missing")
	} else if len(urls) > 1 {
		return fmt.Errorf("the curl command has %d words that are read as URLs, and init takes one. Quote a value that holds a space", len(urls))
	}
	address := urls[0].value
	if !c.flags.has("globoff") {
		if curlGlob().MatchString(address) {
			c.notice("curl reads {a,b} and [1-9] as several URLs. This file sends them as they are: for several, use urls.")
		}
		address = escapedBracket().ReplaceAllString(address, "$1")
	}
	if c.url, err = weburl.Parse(withScheme(address)); err != nil {
		return fmt.Errorf("curl's URL is not valid: %w", err)
	}
	if reference, err := url.ParseRequestURI(c.url.Rest); err == nil && strings.Contains(reference.Path, "/.") && !c.flags.has("path-as-is") {
		c.url.Rest = new(url.URL).ResolveReference(reference).RequestURI()
	}
	return nil
}

func (c *curlCommand) request() (*request, error) {
	c.readHeaders()
	dataFlags, formFlags := c.flags.named("data", "data-ascii", "data-binary", "data-raw", "data-urlencode", "json"), c.flags.named("form", "form-string")
	upload, hasUpload := c.flags.last("upload-file")
	method, query := http.MethodGet, c.data(c.flags.named("url-query"))
	if c.flags.has("get") && len(dataFlags) > 0 {
		query, dataFlags = c.data(dataFlags), nil
	}
	var body text
	switch kinds := []bool{len(dataFlags) > 0, len(formFlags) > 0, hasUpload, c.flags.has("head")}; {
	case len(slices.DeleteFunc(kinds, func(given bool) bool { return !given })) > 1:
		return nil, errors.New("curl takes only one of -d, -F, -T and -I")
	case len(dataFlags) > 0:
		method, body = http.MethodPost, c.data(dataFlags)
		if c.flags.has("json") {
			c.defaultHeader("Content-Type", "application/json")
			c.defaultHeader("Accept", "application/json")
		}
		c.defaultHeader("Content-Type", "application/x-www-form-urlencoded")
	case len(formFlags) > 0:
		method, body = http.MethodPost, c.form(formFlags)
		c.defaultHeader("Content-Type", "multipart/form-data")
		if i := c.headers.index("Content-Type"); i >= 0 {
			c.headers[i].Value += "; boundary=" + formBoundary
		}
	case hasUpload:
		method, body = http.MethodPut, c.fileText(upload, upload.value, asIs)
		if strings.HasSuffix(c.url.Rest, "/") {
			c.url.Rest += url.PathEscape(filepath.Base(upload.value))
		}
	case c.flags.has("head"):
		method = http.MethodHead
	}
	if custom, given := c.flags.last("request"); given {
		if method = strings.ToUpper(custom.value); !isMethod(method) {
			return nil, errors.New("curl's -X needs a method such as DELETE, and CONNECT has no reply to measure")
		} else if method != custom.value {
			c.notice("The method is sent in capitals, as %s.", shown(method))
		}
	}
	target := literal(c.url.Rest)
	if separator := "?"; len(query) > 0 {
		if strings.Contains(c.url.Rest, "?") {
			separator = "&"
		}
		target = join(target, literal(separator), query.mapLiterals(func(s string) text { return literal(weburl.Escape(s)) }))
	}
	r := c.newRequest(method, target, c.headers, body)
	if login, given := c.login("user", c.url); given && c.headers.index("Authorization") < 0 {
		if c.flags.has("digest", "ntlm", "negotiate", "aws-sigv4") {
			c.leaveOut("The login", "only basic authentication can be sent")
		} else {
			encoded := "base64encode(" + c.refer(variable{"auth", "the USER:PASSWORD of -u or the URL", login}) + ")"
			r.headers = append(r.headers, requestHeader{"Authorization", join(literal("Basic "), expression(encoded))})
		}
	}
	return r, c.err
}

// login returns USER:PASSWORD, from a flag or else from a URL.
func (c *curlCommand) login(flag string, address weburl.URL) (login string, given bool) {
	f, given := c.flags.last(flag)
	if login = f.value; !given {
		password, _ := address.User.Password()
		login = address.User.Username() + ":" + password
	}
	_, password, _ := strings.Cut(login, ":")
	c.remember(variable{"password", "the password of the login", password})
	return login, given || address.User != nil
}

func (c *curlCommand) readHeaders() {
	for _, f := range c.flags.named("header") {
		name, value, hasColon := strings.Cut(f.value, ":")
		isEmpty := false
		if !hasColon {
			name, isEmpty = strings.CutSuffix(name, ";")
		}
		switch lower := strings.ToLower(name); {
		case lower == "connection" && strings.EqualFold(strings.TrimSpace(value), "close"):
			c.removed["connection"] = true
		case lower == "connection" || lower == "content-length":
			// Both are sent for the user where they are needed.
		case lower == "transfer-encoding" || lower == "upgrade" || lower == "expect" && value != "":
			c.leaveOut(f.typed+" "+name, "a request is sent whole, with its length, and gets one reply")
		case hasColon && strings.TrimSpace(value) == "":
			if c.removed[lower] = true; lower == "accept" || lower == "user-agent" || lower == "host" {
				c.leaveOut(f.typed+" "+name+":", "that header is always sent")
			}
		case !hasColon && !isEmpty || !c.headers.add(name, value):
			c.leaveOut("One "+f.typed, `it is no valid header of the form "Name: value"`)
		}
	}
	var cookies []string
	for _, f := range c.flags.named("cookie") {
		if strings.Contains(f.value, "=") {
			cookies = append(cookies, f.value)
		} else {
			c.leaveOut("The file of "+f.typed, "write its cookies as NAME=VALUE")
		}
	}
	c.defaultHeader("Cookie", strings.Join(cookies, "; "))
	for _, h := range [][3]string{{"user-agent", "User-Agent"}, {"referer", "Referer"}, {"range", "Range", "bytes="}, {"oauth2-bearer", "Authorization", "Bearer "}} {
		if f, given := c.flags.last(h[0]); given {
			c.defaultHeader(h[1], h[2]+strings.TrimSuffix(f.value, ";auto"))
		}
	}
	if c.flags.has("compressed") {
		c.defaultHeader("Accept-Encoding", "deflate, gzip, br, zstd")
	}
}

// defaultHeader adds a header that -H neither sets nor removes.
func (c *curlCommand) defaultHeader(name, value string) {
	if value != "" && c.headers.index(name) < 0 && !c.removed[strings.ToLower(name)] && !c.headers.add(name, value) {
		c.leaveOut("The header "+name, "it holds a control character")
	}
}

// addProtocol returns the protocol that it chose.
func (c *curlCommand) addProtocol() matrix.Protocol {
	if c.removed["connection"] {
		c.load = append(c.load, "keepalive = false")
	}
	choose := func(protocol matrix.Protocol) matrix.Protocol {
		c.load = append(c.load, fmt.Sprintf("protocol = %q", protocol))
		return protocol
	}
	proxy, _ := c.flags.last("proxy")
	switch version, _ := c.flags.last("http1.0", "http1.1", "http2", "http2-prior-knowledge", "http3", "http3-only"); {
	case version.name == "http1.0":
		return choose(matrix.HTTP10)
	case strings.HasPrefix(version.name, "http3"):
		if c.url.Scheme == "https" && proxy.value == "" && !c.flags.has("unix-socket") && c.maxTLS() != tlsname.V12 {
			return choose(matrix.H3)
		}
		c.leaveOut(version.typed, "HTTP/3 needs https with TLS 1.3, and no proxy or Unix socket")
	case version.name == "http2" && c.url.Scheme == "http":
		c.leaveOut("--http2", `without TLS it asks for an upgrade. If the server speaks HTTP/2 at once, set protocol = "h2"`)
	case strings.HasPrefix(version.name, "http2"):
		return choose(matrix.H2)
	case version.name == "" && c.url.Scheme == "https":
		c.load = append(c.load, `protocol = "http/1.1" # curl and browsers prefer "h2" where the server has it`)
	}
	return matrix.HTTP11
}

func (c *curlCommand) addLoad() {
	if f, given := c.flags.last("max-time"); given {
		if limit, err := time.ParseDuration(f.value + "s"); err == nil && limit >= time.Millisecond && limit <= 24*time.Hour {
			c.load = append(c.load, fmt.Sprintf("timeout = %q", limit))
		} else {
			c.leaveOut(f.typed, "it needs a number of seconds, from 0.001 to a day")
		}
	}
}
