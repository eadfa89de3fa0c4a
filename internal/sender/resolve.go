package sender

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/internal/weburl"
)

const (
	lookupTimeout = 10 * time.Second
	// dialTimeout bounds the trial of one of a name's addresses.
	dialTimeout = time.Second
)

// resolve picks one address for each "HOST:PORT" among the dials. It may
// connect to the addresses of a name that has several.
func (l *Local) resolve(ctx context.Context, dials []string, sources ...netip.Addr) (map[string]string, error) {
	addresses := map[string]string{}
	for _, dial := range dials {
		if _, isUnix := weburl.UnixPath(dial); isUnix {
			continue
		}
		candidates, err := l.lookup(ctx, dial, sources...)
		if err != nil {
			return nil, err
		}
		chosen := choose(ctx, candidates)
		l.candidates[dial], addresses[dial] = []netip.AddrPort{chosen}, chosen.String()
	}
	return addresses, nil
}

// lookup returns a name's addresses, and caches them. If the kernel knows a listener at
// one, it returns only that, so that "localhost" needs no trial connection. It prefers the family of the sources.
func (l *Local) lookup(ctx context.Context, dial string, sources ...netip.Addr) ([]netip.AddrPort, error) {
	candidates, known := l.candidates[dial]
	if !known {
		lookup := l.Lookup
		if lookup == nil {
			lookup = Lookup
		}
		var err error
		if candidates, err = lookup(ctx, dial); err != nil {
			return nil, err
		}
		if l.found == nil {
			l.found, l.candidates = map[string][]netip.AddrPort{}, map[string][]netip.AddrPort{}
		}
		l.found[dial] = candidates
	}
	if len(candidates) > 1 {
		unreachable := func(candidate netip.AddrPort) bool {
			_, err := sourcesFor(candidate.Addr(), sources)
			return err != nil
		}
		if reachable := slices.DeleteFunc(slices.Clone(candidates), unreachable); len(reachable) > 0 {
			candidates = reachable
		}
		if i := slices.IndexFunc(candidates, hasLocalListener); i >= 0 {
			candidates = candidates[i : i+1]
		}
	}
	l.candidates[dial] = candidates
	return candidates, nil
}

// Choice is a name with several addresses, of which one got all the load.
type Choice struct {
	Dial   string       `json:"dial"`
	Used   netip.Addr   `json:"used"`
	Unused []netip.Addr `json:"unused"`
}

// choices lists those of the resolved dials that have further addresses.
func (l *Local) choices(dials []string) []Choice {
	var choices []Choice
	for _, dial := range dials {
		choice := Choice{Dial: dial}
		for _, address := range l.found[dial] {
			choice.Used = l.candidates[dial][0].Addr()
			// The two addresses of "localhost" are one machine.
			isTwin := address.Addr().IsLoopback() && choice.Used.IsLoopback() && address.Addr().Is4() != choice.Used.Is4()
			if address.Addr() != choice.Used && !isTwin {
				choice.Unused = append(choice.Unused, address.Addr())
			}
		}
		if choice.Unused != nil {
			slices.SortFunc(choice.Unused, netip.Addr.Compare)
			choices = append(choices, choice)
		}
	}
	return choices
}

// Warning says which addresses got no load.
func (c Choice) Warning() string {
	unused := make([]string, len(c.Unused))
	for i, address := range c.Unused {
		unused[i] = address.String()
	}
	return fmt.Sprintf("The load for %s went to %s, and none to the name's other addresses: %s. To measure another, set connect_to.",
		c.Dial, c.Used, strings.Join(unused, ", "))
}

func hasLocalListener(address netip.AddrPort) bool {
	return host.ReadLimitsFor(address, 0).Listener.Listening()
}

// Lookup returns the addresses of a "HOST:PORT", at least one. It connects to none.
func Lookup(ctx context.Context, hostPort string) ([]netip.AddrPort, error) {
	if literal, err := netip.ParseAddrPort(hostPort); err == nil {
		return []netip.AddrPort{netip.AddrPortFrom(literal.Addr().Unmap(), literal.Port())}, nil
	}
	host, service, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	port, err := net.DefaultResolver.LookupPort(ctx, "tcp", service)
	if err != nil {
		return nil, err
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return nil, fmt.Errorf("cannot resolve %s: %s", host, dns.Err)
	} else if err != nil {
		return nil, err
	}
	var addresses []netip.AddrPort
	for _, ip := range ips {
		if address := netip.AddrPortFrom(ip.Unmap(), uint16(port)); !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses, nil
}

// choose returns the first candidate that takes a connection, or else the first.
// It connects only if there is a choice, and sends nothing.
func choose(ctx context.Context, candidates []netip.AddrPort) netip.AddrPort {
	if len(candidates) > 1 {
		dialer := net.Dialer{Timeout: dialTimeout}
		for _, address := range candidates {
			if conn, err := dialer.DialContext(ctx, "tcp", address.String()); err == nil {
				_ = conn.Close()
				return address
			}
		}
	}
	return candidates[0]
}
