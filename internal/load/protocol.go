package load

// Protocol is an HTTP version.
type Protocol string

// The protocols.
const (
	HTTP10 Protocol = "http/1.0"
	HTTP11 Protocol = "http/1.1"
	H2     Protocol = "h2"
	H3     Protocol = "h3"
)

// protocolSpec is all that the rest of the engine knows about a protocol.
type protocolSpec struct {
	// encode puts a message into the resource, in the form that the transport sends.
	encode func(*Job, *message, *resource)
	// framing, if set, returns the header fields that the protocol adds to a request.
	framing func(*Job, *request) []Header
	// newTransport makes the transport of the Portable engine.
	newTransport func(*loop) (transport, error)
	// alpn is what the TLS handshake offers.
	alpn []string
	// multiplexed is set if one connection carries several requests at once.
	multiplexed bool
	// needsTunnel is set if a proxy cannot forward a request, even without TLS.
	needsTunnel bool
}

var protocols = map[Protocol]protocolSpec{
	// HTTP/1.0 offers no ALPN, as servers refuse a list without a protocol that they know.
	HTTP10: {encode: encodeHTTP1, framing: http1Framing, newTransport: newHTTP1Transport},
	HTTP11: {encode: encodeHTTP1, framing: http1Framing, newTransport: newHTTP1Transport, alpn: []string{"http/1.1"}},
	H2:     {encode: encodeHTTP2, framing: http2Framing, newTransport: newPortableHTTP2, alpn: []string{"h2"}, multiplexed: true, needsTunnel: true},
	H3:     {encode: encodeHTTP3, newTransport: newHTTP3Transport, alpn: []string{"h3"}, multiplexed: true, needsTunnel: true},
}
