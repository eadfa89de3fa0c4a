package matrix

import (
	"net/netip"
	"strings"
	"unicode"

	"benchmatrix/internal/human"
	"benchmatrix/internal/limit"
)

// sourceAddresses reads addresses and CIDR blocks, and returns each address once.
func (v value) sourceAddresses() []netip.Addr {
	var addresses []netip.Addr
	seen := map[netip.Addr]bool{}
	for _, element := range v.nonEmptyList() {
		for word := range strings.FieldsFuncSeq(element.transientText(), func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
			block, ok := element.sourceBlock(word)
			if !ok {
				return nil
			}
			for address := block.Addr(); block.Contains(address); address = address.Next() {
				if seen[address] || !isHost(block, address) {
					continue
				}
				if seen[address], addresses = true, append(addresses, address); len(addresses) > limit.MaxSourceAddresses {
					element.fail("source_addresses is past the limit of %s addresses. Name a smaller block.", human.Count(limit.MaxSourceAddresses))
					return nil
				}
			}
		}
	}
	if len(addresses) == 0 && !v.scope.failed() {
		v.fail("source_addresses holds no address. To let the kernel choose, leave it out.")
	}
	v.scope.keep(24*len(addresses), v.at)
	return addresses
}

func (v value) sourceBlock(word string) (block netip.Prefix, ok bool) {
	block, err := netip.ParsePrefix(word)
	if address, single := netip.ParseAddr(strings.Trim(word, "[]")); single == nil && address.Zone() == "" {
		block, err = address.Unmap().Prefix(address.Unmap().BitLen())
	}
	switch first := block.Addr(); {
	case err != nil || first.Is4In6():
		v.need(`IP addresses such as "10.0.0.2", or blocks such as "10.0.0.0/29"`, " Names, ports and zones are not taken.")
	case block != block.Masked():
		v.need("a whole block or one address", " For the block, write its first address before the slash. For the one address, leave out the slash.")
	case !first.IsGlobalUnicast() && !first.IsLoopback() && (first.Is6() || !first.IsLinkLocalUnicast()):
		v.need("addresses that a connection can come from")
	default:
		return block, true
	}
	return block, false
}

// isHost leaves out the address of a block's network, and that of its broadcasts.
func isHost(block netip.Prefix, address netip.Addr) bool {
	if address.BitLen()-block.Bits() < 2 {
		return true
	}
	return address != block.Addr() && (address.Is6() || block.Contains(address.Next()))
}
