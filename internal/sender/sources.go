package sender

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"benchmatrix/internal/host"
	"benchmatrix/internal/limit"
)

// ErrSources is what an error matches if this machine cannot send from a target's source addresses.
var ErrSources = errors.New("source_addresses")

// ownSources returns those of the addresses that this machine has.
func (l *Local) ownSources(sources []netip.Addr) ([]netip.Addr, error) {
	if len(sources) > limit.MaxSourceAddresses {
		return nil, fmt.Errorf("%w has more than %d addresses", ErrSources, limit.MaxSourceAddresses)
	}
	var own []netip.Addr
	for _, source := range sources {
		if host.CanBind(source) {
			own = append(own, source)
		} else if !l.SharesSources {
			return nil, fmt.Errorf("%w has %s, which is no address of this machine. Add it to an interface, or remove it from the list", ErrSources, source)
		}
	}
	if len(own) == 0 && len(sources) > 0 {
		return nil, fmt.Errorf("%w has no address of this machine. List some of each worker's", ErrSources)
	}
	return own, nil
}

// sourcesFor returns those of the machine's own sources from which it would connect to an address.
func sourcesFor(destination netip.Addr, own []netip.Addr) ([]netip.Addr, error) {
	usable := slices.DeleteFunc(slices.Clone(own), func(source netip.Addr) bool { return source.Is4() != destination.Is4() })
	if len(usable) == 0 && len(own) > 0 {
		family := map[bool]string{true: "IPv4", false: "IPv6"}[destination.Is4()]
		return nil, fmt.Errorf("%w has no %s address of this machine, and the server is at %s. Add one, or name another address of the server in connect_to", ErrSources, family, destination)
	}
	if i := slices.IndexFunc(usable, netip.Addr.IsLoopback); i >= 0 && !host.IsLocal(destination) {
		return nil, fmt.Errorf("%w has the loopback address %s, from which %s cannot be reached", ErrSources, usable[i], destination)
	}
	return usable, nil
}
