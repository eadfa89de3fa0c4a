package observe

import (
	"net/netip"
	"testing"

	"benchmatrix/internal/testbed"
)

func TestServerIsFoundByItsUDPPort(t *testing.T) {
	caddy := testbed.StartCaddy(t, testbed.CaddyOptions{})
	var observer Observer
	server := observer.Inspect(t.Context(), Location{Destination: netip.MustParseAddrPort(caddy.Address), UDP: true, Local: true})
	// Its TCP socket has a backlog.
	if server.Software != "caddy" || !server.Listener.Listening() || server.Listener.Backlog != 0 {
		t.Errorf("found %+v, with the listener %+v", server, server.Listener)
	}
}
