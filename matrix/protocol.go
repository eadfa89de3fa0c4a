package matrix

import (
	"slices"
	"strings"

	"benchmatrix/internal/tlsname"
	"benchmatrix/internal/weburl"
)

// canMultiplex reports whether the cell's connections can carry several requests at once.
func (id Identity) canMultiplex() bool {
	return id.Keepalive && (id.Protocol == H2 || id.Protocol == H3)
}

func (m Matrix) setsStreams() bool {
	return slices.ContainsFunc(m.Cells, func(c Cell) bool { return c.ID.Streams > 0 })
}

// fitStreams gives one stream to a cell that can have no more, so that it stays as a baseline.
func (x *expansion) fitStreams(id *Identity) {
	switch {
	case id.Streams <= 1:
	case id.canMultiplex():
		x.multiplexed = true
	default:
		id.Streams = 1
		x.matrix.Collapsed++
	}
}

func (x *expansion) checkStreams() {
	if x.matrix.Collapsed > 0 && !x.multiplexed {
		x.fail(x.placeOf("streams"), "No cell can have streams", `Only a kept-alive connection of HTTP/2 or HTTP/3 carries several requests at once. Set protocol = "h2" and leave keepalive on, or remove streams.`)
	}
}

// checkHTTP3 refuses what QUIC cannot do.
func (x *expansion) checkHTTP3(cell *Cell) {
	t := cell.Target
	isPlain := func(url string) bool { return !strings.HasPrefix(url, "https:") }
	var reason string
	switch _, unix := weburl.UnixPath(t.ConnectTo); {
	case t.BuiltIn:
		reason = "is on the built-in server, which speaks only plain HTTP. Set base_url to an https:// URL"
	case slices.ContainsFunc(t.URLs, isPlain) || slices.ContainsFunc(t.Assets, isPlain):
		reason = "has an http:// URL, and HTTP/3 is always encrypted. Use https://"
	case t.Proxy != "":
		reason = "has a proxy, whose tunnel does not carry UDP. Remove proxy"
	case unix:
		reason = "connects to a Unix socket, and HTTP/3 runs over UDP. Give connect_to a host and a port"
	case t.TLS.Version == tlsname.V12:
		reason = "asks for TLS 1.2, and HTTP/3 needs 1.3. Remove version and ciphers from its tls block"
	default:
		return
	}
	x.fail(x.placeOf("protocol"), "HTTP/3 is not possible", "Target %q %s, or exclude its h3 cells.", cell.ID.Target, reason)
}
