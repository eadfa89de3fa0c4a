package diagnose

import (
	"net/http"

	"benchmatrix/internal/human"
)

// resumedNothing notes that a cell measured full handshakes although it asked for resumed ones.
func (e *Evidence) resumedNothing() string {
	if !e.TLS || !e.Resume || e.Sample.Connections == 0 || e.Sample.Resumed > 0 {
		return ""
	}
	note := "resume = true resumed none of " + human.Plural(e.Sample.Connections, "TLS handshake")
	if e.Sample.Connections <= e.connections() {
		return note + ", as no connection followed an earlier one. Set keepalive = false, and send more requests than there are connections."
	}
	return note + ". It needs session tickets: turn on " +
		advice{apache: "SSLSessionTickets", nginx: "ssl_session_tickets", otherSoftware: "the server's"}.of(e.software()) + "."
}

// lateCertificateRequest notes the one TLS failure that Apache reports as a status.
func (e *Evidence) lateCertificateRequest() string {
	if !e.TLS || e.software() != apache || e.Sample.OK > 0 || e.Sample.Statuses[http.StatusForbidden] == 0 {
		return ""
	}
	return "Apache also answers 403 if it asks for a client certificate for one path only, which works with TLS 1.2 and HTTP/1 alone. " +
		`If so, set version = "1.2" in the tls block, or move SSLVerifyClient to the virtual host.`
}
