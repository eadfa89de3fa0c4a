package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"benchmatrix/internal/load"
)

// Allowed is the addresses that a worker may connect to.
type Allowed []netip.Prefix

// ParseAllowed takes CIDR blocks and single addresses.
func ParseAllowed(texts []string) (Allowed, error) {
	var allowed Allowed
	for _, text := range texts {
		text = strings.TrimSpace(text)
		prefix, err := netip.ParsePrefix(text)
		if address, single := netip.ParseAddr(text); single == nil {
			prefix, err = address.Unmap().Prefix(address.Unmap().BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("--allow %q is neither an address nor a block such as 10.0.0.0/24", text)
		}
		if prefix != prefix.Masked() {
			return nil, fmt.Errorf("--allow %s is ambiguous: write %s for the whole block, or %s for the one address", text, prefix.Masked(), prefix.Addr())
		}
		allowed = append(allowed, prefix)
	}
	if len(allowed) == 0 {
		return nil, errors.New("a worker needs --allow, with the addresses that it may send load to, such as 10.0.0.0/24")
	}
	return allowed, nil
}

func (a Allowed) String() string {
	texts := make([]string, len(a))
	for i, prefix := range a {
		texts[i] = prefix.String()
	}
	return strings.Join(texts, ", ")
}

// contains is false for the unspecified address, which the kernel would turn into another.
func (a Allowed) contains(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	return !address.IsUnspecified() && slices.ContainsFunc(a, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}

// forbidden is a refusal by the worker's own rules.
type forbidden struct{ error }

// lookup is the only source of the addresses that a worker dials, so a name
// cannot point elsewhere between the check and the load.
func (a Allowed) lookup(ctx context.Context, dial string) ([]netip.AddrPort, error) {
	if strings.HasPrefix(dial, "unix:") {
		return nil, forbidden{errors.New("a worker dials no Unix socket")}
	}
	found, err := load.Lookup(ctx, dial)
	if err != nil {
		return nil, err
	}
	allowed := slices.DeleteFunc(slices.Clone(found), func(address netip.AddrPort) bool { return !a.contains(address.Addr()) })
	if len(allowed) == 0 {
		return nil, forbidden{fmt.Errorf("%s is outside its --allow %s", found[0].Addr(), a)}
	}
	return allowed, nil
}
