package load

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"

	"benchmatrix/internal/weburl"
)

// endpoint is one way to make a connection.
type endpoint struct {
	// origin is a URL that is reached through it.
	origin *url.URL
	// Either address or unixPath is set.
	address  netip.AddrPort
	unixPath string
	// sources are those of the target's that are of the address's family.
	sources []netip.Addr
	// tunnel is the CONNECT request to send first, if there is one. Otherwise proxy may forward the requests.
	tunnel []byte
	proxy  *url.URL
	tls    *tls.Config
}

func (e *endpoint) String() string {
	if e.unixPath != "" {
		return weburl.UnixPrefix + e.unixPath
	}
	return e.address.String()
}

func (b *scriptBuilder) endpoint(route route) (*endpoint, error) {
	origin := originOf(route.url)
	if known := b.byOrigin[origin]; known != nil {
		return known, nil
	}
	e := &endpoint{origin: route.url, proxy: b.proxy}
	if path, isUnix := weburl.UnixPath(route.dial); isUnix {
		e.unixPath = path
	} else {
		address, err := netip.ParseAddrPort(cmp.Or(b.job.Target.Addresses[route.dial], route.dial))
		if err != nil {
			return nil, fmt.Errorf("the address of %s: %w", route.dial, err)
		}
		e.address = netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
		sources := b.job.Target.Sources
		e.sources = slices.DeleteFunc(slices.Clone(sources), func(source netip.Addr) bool { return source.Is4() != e.address.Addr().Is4() })
		if len(sources) > 0 && len(e.sources) == 0 {
			return nil, fmt.Errorf("none of source_addresses is of the family of %s", e.address.Addr())
		}
	}
	secure := route.url.Scheme == "https"
	if secure {
		e.tls = b.tls.Clone()
		if !route.own || e.tls.ServerName == "" {
			e.tls.ServerName = route.url.Hostname()
		}
	}
	if b.proxy != nil && (secure || b.protocol.needsTunnel || route.server != hostPort(route.url)) {
		if _, isUnix := weburl.UnixPath(route.server); isUnix {
			return nil, errors.New("a proxy cannot reach a Unix socket")
		}
		e.tunnel, e.proxy = tunnelRequest(route.server, b.proxy), nil
	}
	b.byOrigin[origin] = e
	b.endpoints = append(b.endpoints, e)
	return e, nil
}

// addElsewhere adds the origins that only a redirect leads to. One without an address gets no endpoint.
func (b *scriptBuilder) addElsewhere(routes []route) error {
	for _, route := range routes {
		if origin := originOf(route.url); b.byOrigin[origin] != nil {
			continue
		} else if b.job.Target.Addresses[route.dial] == "" {
			b.byOrigin[origin] = nil
			continue
		}
		e, err := b.endpoint(route)
		if err != nil {
			return err
		}
		if e.tls != nil {
			e.tls.Certificates = nil // A client certificate is a credential.
		}
	}
	return nil
}
