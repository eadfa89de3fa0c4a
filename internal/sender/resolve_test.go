package sender

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	"benchmatrix/internal/load"
)

// startServer returns the address of a server, and one that refuses connections.
func startServer(t *testing.T) (live, dead netip.AddrPort) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(server.Close)
	// A connected socket holds its port, so nothing else can listen there.
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return netip.MustParseAddrPort(conn.RemoteAddr().String()), netip.MustParseAddrPort(conn.LocalAddr().String())
}

func TestChooseTakesTheAddressThatAccepts(t *testing.T) {
	live, dead := startServer(t)
	if got := choose(t.Context(), []netip.AddrPort{dead, live}); got != live {
		t.Errorf("got %s, want %s", got, live)
	}
}

func TestANameIsLookedUpOnce(t *testing.T) {
	live, dead := startServer(t)
	lookups := 0
	local := Local{Engine: load.Default(), Lookup: func(context.Context, string) ([]netip.AddrPort, error) {
		lookups++
		return []netip.AddrPort{dead, live}, nil
	}}
	job := load.Job{
		Target:   load.Target{URLs: []string{"http://example.test/"}},
		Requests: 2, Concurrency: 1, Protocol: load.HTTP11, Timeout: time.Minute,
	}
	for range 2 {
		result, err := local.Send(t.Context(), job, load.Watch{})
		if err != nil || result.Sample.OK != 2 || lookups != 1 {
			t.Fatalf("%d good replies after %d lookups, and the error %v", result.Sample.OK, lookups, err)
		}
	}
}
