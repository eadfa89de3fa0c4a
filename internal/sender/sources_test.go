package sender

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"testing"

	"benchmatrix/internal/testbed"
)

// Inspect sends nothing.
func TestWhichSourcesAMachineUses(t *testing.T) {
	testbed.NeedIPv6(t)
	own, lacking, v6 := netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("192.0.2.77"), netip.IPv6Loopback()
	both := func(context.Context, string) ([]netip.AddrPort, error) {
		return []netip.AddrPort{netip.AddrPortFrom(v6, 0), netip.AddrPortFrom(own, 0)}, nil
	}
	for _, c := range []struct {
		local   Local
		sources []netip.Addr
		refusal string
	}{
		{Local{}, []netip.Addr{own, v6}, ""},
		{Local{}, []netip.Addr{own, lacking}, "192.0.2.77, which is no address of this machine"},
		{Local{}, []netip.Addr{v6}, "no IPv4 address"},
		{Local{Lookup: both}, []netip.Addr{own}, ""},
		{Local{SharesSources: true}, []netip.Addr{lacking, own}, ""},
		{Local{SharesSources: true}, []netip.Addr{lacking}, "no address of this machine"},
	} {
		clients, err := c.local.Inspect(t.Context(), "127.0.0.1:0", 1, c.sources...)
		if c.refusal == "" && (err != nil || clients[0].Sources != 1) || c.refusal != "" && (!errors.Is(err, ErrSources) || !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%v: got %v, %v", c.sources, clients, err)
		}
	}
}
