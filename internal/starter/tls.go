package starter

import (
	"net/netip"
	"slices"

	"benchmatrix/internal/tlsname"
)

// addOffer writes the version and the ciphers of a tls block. flag is the one that names the ciphers, or "".
func (d *draft) addOffer(version, flag, list string, http2 bool) (chosen string) {
	var ciphers []tlsname.Cipher
	if flag != "" {
		var err error
		switch ciphers, err = tlsname.ParseCiphers(list); {
		case err != nil:
			d.leaveOut(flag, err.Error())
		case version == tlsname.V13:
			ciphers = nil
			d.leaveOut(flag, "it has no effect on TLS 1.3")
		case http2 && !slices.ContainsFunc(ciphers, tlsname.Cipher.SuitsHTTP2):
			ciphers = nil
			d.leaveOut(flag, "HTTP/2 forbids these ciphers")
		case version == "":
			version = tlsname.V12
			d.notice("%s names ciphers of TLS 1.2, so this file keeps to that version. The command uses TLS 1.3 where the server has it.", flag)
		}
	}
	if version != "" {
		d.set("version", quote(version))
	}
	if ciphers != nil {
		d.set("ciphers", quote(tlsname.Join(ciphers)))
	}
	return version
}

func (d *draft) addSource(flag, text string) {
	switch address, err := netip.ParseAddr(text); {
	case err != nil || !address.IsGlobalUnicast() && !address.IsLoopback() || address.Zone() != "":
		d.leaveOut(flag, "source_addresses takes one of the machine's IP addresses, not a name")
	default:
		d.set("source_addresses", "["+quote(address.String())+"]")
	}
}
