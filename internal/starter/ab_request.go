package starter

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"benchmatrix/internal/lazy"
	"benchmatrix/internal/weburl"
	"benchmatrix/matrix"
)

// The environment variables that hold what -A and -P had.
const (
	authVariable      = "BENCHMATRIX_AUTH"
	proxyAuthVariable = "BENCHMATRIX_PROXY_AUTH"
)

var notInVariable = lazy.Regexp(`[^A-Z0-9]`)

// body returns the flag that names the body's file, or 0.
func (t *translation) body() (letter byte, path string) {
	for _, letter := range []byte("pu") {
		if path, given := t.last(letter); given {
			return letter, path
		}
	}
	return 0, ""
}

func (t *translation) addMethod() error {
	letter, path := t.body()
	if t.has('p') && t.has('u') || letter != 0 && t.has('i') {
		return errors.New("ab takes only one of -p, -u and -i")
	}
	method := map[byte]string{'p': http.MethodPost, 'u': http.MethodPut}[letter]
	if t.has('i') {
		method = http.MethodHead
	}
	if custom, given := t.last('m'); given {
		if method = strings.ToUpper(custom); !httpguts.ValidHeaderFieldName(method) || method == http.MethodConnect {
			return errors.New("-m needs a method such as DELETE, and CONNECT has no reply to measure")
		} else if method != custom {
			t.notice("-m %s is sent as %s.", custom, method)
		}
	}
	if method != "" {
		t.set("method", quote(method))
	}
	if letter != 0 {
		t.needFile("-"+string(rune(letter)), path)
		t.set("body", "file("+quote(path)+")")
	} else if t.has('T') {
		t.leaveOut("-T", "ab sends it only with the body of -p or -u")
	}
	return nil
}

func (t *translation) addProxy() error {
	address, given := t.last('X')
	if !given {
		return nil
	}
	proxy, err := weburl.Parse("http://" + strings.TrimPrefix(address, "http://"))
	if err != nil {
		return fmt.Errorf("-X needs a proxy as HOST:PORT: %w", err)
	}
	user := ""
	if t.has('P') || proxy.User != nil {
		t.needVariable(proxyAuthVariable, "the proxy's USER:PASSWORD (-P)")
		user = "${" + escapeLogin(`env("`+proxyAuthVariable+`")`) + "}@"
	}
	t.set("proxy", `"http://`+user+strings.TrimPrefix(quote(proxy.Host), `"`))
	if t.url.Scheme == "https" {
		t.notice("With -X, ab speaks TLS to the proxy itself. This file asks the proxy for a tunnel.")
	}
	return nil
}

// escapeLogin returns an expression that writes USER:PASSWORD for a URL. urlencode writes a
// space as +, which in this part of a URL is a plus.
func escapeLogin(expression string) string {
	return `replace(replace(urlencode(` + expression + `), "+", "%20"), "%3A", ":")`
}

func (t *translation) needVariable(name, content string) {
	t.notice("Set %s to %s before a run: credentials stay out of the file.", name, content)
}

type header struct {
	name   string
	values []string
}

// headers gathers the values of -H and -C by name, since a target has each name once.
func (t *translation) headers() (headers []header) {
	for _, flag := range t.Flags {
		if flag.Letter == 'C' {
			flag.Value = "Cookie: " + flag.Value
		} else if flag.Letter != 'H' {
			continue
		}
		name, value, found := strings.Cut(flag.Value, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		same := slices.IndexFunc(headers, func(h header) bool { return strings.EqualFold(h.name, name) })
		switch lower := strings.ToLower(name); {
		case !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value),
			lower == "host" && (value == "" || !httpguts.ValidHostHeader(value)):
			t.leaveOut("One -"+string(rune(flag.Letter)), `it is no valid header of the form "Name: value"`)
		case lower == "connection":
			t.leaveOut("-H "+name, "keepalive sets that header")
		case lower == "content-length" || lower == "transfer-encoding":
			t.leaveOut("-H "+name, "the body's length is sent for you")
		case same < 0:
			headers = append(headers, header{name, []string{value}})
		case lower == "host":
			t.leaveOut("A second -H "+name, "a request has one host")
		default:
			headers[same].values = append(headers[same].values, value)
		}
	}
	return headers
}

// addHeaders returns the value of the Host header, if there is one.
func (t *translation) addHeaders() (host string) {
	var lines []string
	set := map[string]bool{}
	add := func(flag, name, expression string) bool {
		if set[strings.ToLower(name)] {
			t.leaveOut(flag, "-H sets "+name+" too")
			return false
		}
		set[strings.ToLower(name)], lines = true, append(lines, quote(name)+" = "+expression)
		return true
	}
	for _, h := range t.headers() {
		add("-H", h.name, t.headerValue(h))
		if strings.EqualFold(h.name, "Host") {
			host = h.values[0]
		}
	}
	if letter, _ := t.body(); letter != 0 && (t.has('T') || !set["content-type"]) {
		contentType, _ := t.last('T')
		if httpguts.ValidHeaderFieldValue(contentType) {
			add("-T", "Content-Type", quote(cmp.Or(contentType, "text/plain")))
		} else {
			t.leaveOut("-T", "it holds a control character")
		}
	}
	basic := func(variable string) string { return `"Basic ${base64encode(env("` + variable + `"))}"` }
	source := "-A"
	if !t.has('A') {
		source = "the URL's login"
	}
	if (t.has('A') || t.url.User != nil) && add(source, "Authorization", basic(authVariable)) {
		t.needVariable(authVariable, "the USER:PASSWORD of "+source)
	}
	if t.has('P') && !t.has('X') && add("-P", "Proxy-Authorization", basic(proxyAuthVariable)) {
		t.needVariable(proxyAuthVariable, "the USER:PASSWORD of -P")
	}
	if len(lines) > 0 {
		t.target = slices.Concat(t.target, []string{"", "headers = {"}, lines, []string{"}"})
	}
	return host
}

func (t *translation) headerValue(h header) string {
	if !slices.ContainsFunc(h.values, func(value string) bool { return isCredential(h.name, value) }) {
		return quote(strings.Join(h.values, ", "))
	}
	variable := "BENCHMATRIX_" + notInVariable().ReplaceAllString(strings.ToUpper(h.name), "_")
	if variable == authVariable || variable == proxyAuthVariable || strings.HasPrefix(variable, matrix.VariablePrefix) {
		variable = strings.Replace(variable, "_", "_HEADER_", 1)
	}
	t.needVariable(variable, "the value of the header "+h.name)
	if strings.EqualFold(h.name, "Cookie") && len(h.values) > 1 {
		t.notice(`Of several -C, ab sends only the last. To send all, join them with "; " in %s.`, variable)
	}
	return `env("` + variable + `")`
}

// serverName is what ab sends in the TLS handshake when it has a Host header.
func serverName(host string) string {
	name := (&url.URL{Host: host}).Hostname()
	if _, err := netip.ParseAddr(name); err == nil {
		return ""
	}
	return name
}
