package sender

import (
	"context"
	"net/netip"
	"strings"
	"testing"
	"time"

	"benchmatrix/internal/load"
)

func twoRequests() load.Job {
	return load.Job{Target: load.Target{URLs: []string{"http://example.test/"}}, Requests: 2, Concurrency: 1, Protocol: load.HTTP11, Timeout: time.Minute}
}

func localWith(addresses ...netip.AddrPort) *Local {
	return &Local{Engine: load.Default(), Lookup: func(context.Context, string) ([]netip.AddrPort, error) { return addresses, nil }}
}

func TestTheMeterLeavesOutTheTimeBetweenSlices(t *testing.T) {
	const away = 500 * time.Millisecond
	live, _ := startServer(t)
	began := time.Now()
	result, err := localWith(live).Send(t.Context(), twoRequests(), load.Watch{Slice: func(load.SoFar) time.Duration {
		time.Sleep(away)
		return time.Minute
	}})
	if err != nil {
		t.Fatal(err)
	}
	if use := result.Workers[0].Use; use.Elapsed <= 0 || use.Elapsed > time.Since(began)-away {
		t.Errorf("got %+v of %s", use, time.Since(began))
	}
}

func TestAddressesWithoutLoadAreNamed(t *testing.T) {
	live, _ := startServer(t)
	at := func(ip string) netip.AddrPort { return netip.AddrPortFrom(netip.MustParseAddr(ip), live.Port()) }
	for other, want := range map[string]string{"127.0.0.2": "went to 127.0.0.1, and none to the name's other addresses: 127.0.0.2.", "::1": ""} {
		result, err := localWith(live, at(other)).Send(t.Context(), twoRequests(), load.Watch{})
		if err != nil {
			t.Fatal(err)
		}
		var got strings.Builder
		for _, choice := range result.Workers[0].Choices {
			got.WriteString(choice.Warning())
		}
		if !strings.Contains(got.String(), want) || want == "" && got.String() != "" {
			t.Errorf("with %s: got %q, want %q", other, got.String(), want)
		}
	}
}
