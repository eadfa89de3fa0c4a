package starter

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"benchmatrix/internal/lazy"
	"benchmatrix/internal/tlsname"
	"benchmatrix/internal/weburl"
	"benchmatrix/matrix"
)

const hostPattern = `(\[[^\]]*\]|[^:,]*)`

var (
	resolveRule   = lazy.Regexp(`^\+?` + hostPattern + `:(\d+):([^,]+)()`)
	connectToRule = lazy.Regexp(`^` + hostPattern + `:(\d*):` + hostPattern + `:(\d*)$`)
)

// addRoute carries over where curl connects. Without that, the load would reach another server.
func (c *curlCommand) addRoute() error {
	host, port := splitHost(c.url)
	toHost, toPort := host, port
	// Of each kind, curl follows the first rule that fits. It resolves the host that it connects to.
	for _, kind := range []struct {
		name string
		rule *regexp.Regexp
	}{{"connect-to", connectToRule()}, {"resolve", resolveRule()}} {
		for _, f := range c.flags.named(kind.name) {
			rule := kind.rule.FindStringSubmatch(f.value)
			if rule == nil {
				return fmt.Errorf("curl's %s is not in its usual form", f.typed)
			}
			if (rule[1] == "" || rule[1] == "*" || strings.EqualFold(rule[1], toHost)) && cmp.Or(rule[2], toPort) == toPort {
				toHost, toPort = cmp.Or(rule[3], toHost), cmp.Or(rule[4], toPort)
				break
			}
		}
	}
	if strings.Contains(toHost, ":") && !strings.HasPrefix(toHost, "[") {
		toHost = "[" + toHost + "]"
	}
	socket, hasSocket := c.flags.last("unix-socket")
	if source, given := c.flags.last("interface"); given && !hasSocket {
		c.addSource(source.typed, strings.TrimPrefix(source.value, "host!"))
	}
	proxy, _ := c.flags.last("proxy")
	switch isRerouted := toHost != host || toPort != port; {
	case proxy.value != "" && (hasSocket || isRerouted || c.flags.has("noproxy")):
		return errors.New("curl's -x cannot be carried over together with --noproxy, --resolve, --connect-to or --unix-socket")
	case proxy.value != "":
		return c.addProxy(proxy.value)
	case hasSocket:
		c.set("connect_to", quote(weburl.UnixPrefix+filepath.Clean(socket.value)))
	case isRerouted:
		address, err := weburl.ParseHost(toHost + ":" + toPort)
		if err != nil {
			return fmt.Errorf("the address of curl's --resolve or --connect-to is not valid: %w", err)
		}
		c.set("connect_to", quote(address))
	}
	return nil
}

func splitHost(u weburl.URL) (host, port string) {
	port = (&url.URL{Host: u.Host}).Port()
	return strings.TrimSuffix(u.Host, ":"+port), cmp.Or(port, map[string]string{"http": "80", "https": "443"}[u.Scheme])
}

func (c *curlCommand) addProxy(address string) error {
	proxy, err := weburl.Parse(withScheme(address))
	if err != nil || proxy.Scheme != "http" {
		return errors.New("curl's -x can be carried over only for a proxy at http://HOST:PORT")
	}
	if (&url.URL{Host: proxy.Host}).Port() == "" {
		proxy.Host += ":1080" // curl's default
	}
	var user text
	if login, given := c.login("proxy-user", proxy); given {
		user = join(expression(escapeLogin(c.refer(variable{"proxy_auth", "the proxy's USER:PASSWORD", login}))), literal("@"))
	}
	c.set("proxy", join(literal("http://"), user, literal(proxy.Host)).hcl())
	return nil
}

func (c *curlCommand) maxTLS() string {
	limit, _ := c.flags.last("tls-max")
	return tlsname.ParseVersion(limit.value)
}

// addTLSOffer reads --tlsv1.2 as curl does: as the lowest version, which it is anyway.
func (c *curlCommand) addTLSOffer(protocol matrix.Protocol) {
	var version string
	if lowest, _ := c.flags.last("tlsv1", "tlsv1.0", "tlsv1.1", "tlsv1.2", "tlsv1.3"); c.maxTLS() == tlsname.V12 {
		version = tlsname.V12
	} else if lowest.name == "tlsv1.3" || protocol == matrix.H3 {
		version = tlsname.V13
	}
	if limit, given := c.flags.last("tls-max"); given && c.maxTLS() == "" && limit.value != "default" {
		c.leaveOut(limit.typed, "the TLS version is 1.2 or 1.3")
	}
	ciphers, _ := c.flags.last("ciphers")
	version = c.addOffer(version, ciphers.typed, ciphers.value, protocol == matrix.H2)
	if curves, given := c.flags.last("curves"); given {
		switch groups, err := tlsname.ParseGroups(curves.value); {
		case err != nil:
			c.leaveOut(curves.typed, err.Error())
		case version == tlsname.V12 && tlsname.NeedTLS13(groups):
			c.leaveOut(curves.typed, "these groups need TLS 1.3")
		default:
			c.set("groups", quote(tlsname.Join(groups)))
		}
	}
}

func (c *curlCommand) addTLS(protocol matrix.Protocol) {
	if c.url.Scheme != "https" {
		return
	}
	before := len(c.target)
	c.add("", "tls {")
	c.addTLSOffer(protocol)
	setFile := func(name string, f curlFlag) {
		c.needFile(f.typed, f.value)
		c.set(name, quote(f.value))
	}
	if c.flags.has("insecure") {
		c.set("insecure", "true")
	} else if authority, given := c.flags.last("cacert"); given {
		setFile("ca_file", authority)
	}
	if certificate, given := c.flags.last("cert"); given {
		var hasPassword bool
		if certificate.value, _, hasPassword = strings.Cut(certificate.value, ":"); hasPassword {
			c.leaveOut("The password of "+certificate.typed, "the key must be a PEM file without one")
		}
		key, _ := c.flags.last("key")
		setFile("cert_file", certificate)
		setFile("key_file", cmp.Or(key, certificate))
	}
	if c.add("}"); len(c.target) == before+3 {
		c.target = c.target[:before] // The block is empty.
	}
}
