package matrix

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"benchmatrix/internal/tlsname"
)

// Handshake is what a TLS handshake agreed on, by the names that servers log.
type Handshake struct {
	// Group is empty after an RSA key exchange, and may be for a resumed session.
	Version, Cipher, Group string
}

// String reads as "TLSv1.3 TLS_AES_128_GCM_SHA256 x25519".
func (h Handshake) String() string {
	return strings.TrimSpace(h.Version + " " + h.Cipher + " " + h.Group)
}

func handshakeColumn() Column {
	return Column{
		Name: "tls", Kind: KindText,
		text: func(r *Row) string { return r.TLS.String() },
		// A table may have had a column of this name from its user, so any text is taken.
		set: func(r *Row, text string) error {
			version, rest, _ := strings.Cut(strings.Join(strings.Fields(text), " "), " ")
			cipher, group, _ := strings.Cut(rest, " ")
			r.TLS = Handshake{version, cipher, group}
			return nil
		},
	}
}

// readOffer reads what the handshake may agree on.
func (s *scope) readOffer(b *block, t *TLS) {
	version, ciphers, groups := s.get(b, "version").public(), s.get(b, "ciphers").public(), s.get(b, "groups").public()
	if version.isSet() {
		if t.Version = tlsname.ParseVersion(version.transientText()); t.Version == "" && !s.failed() {
			version.need(`"1.2" or "1.3"`)
		}
	}
	if t.Ciphers = tlsname.Join(readNames(ciphers, tlsname.ParseCiphers)); t.Ciphers != "" {
		if t.Version == tlsname.V13 {
			ciphers.fail(`ciphers are those of TLS 1.2, and would have no effect with version 1.3. Remove one of the two, or use a condition, as in axis.tls == "1.2" ? ["NAME"] : null.`)
		}
		t.Version = tlsname.V12
	}
	named := readNames(groups, tlsname.ParseGroups)
	t.Groups = tlsname.Join(named)
	if t.Version == tlsname.V12 && named != nil && tlsname.NeedTLS13(named) {
		groups.fail("%s needs TLS 1.3, and version or ciphers ask for 1.2. Add a group such as x25519, or exclude the combination.", named[0])
	}
}

func readNames[T fmt.Stringer](v value, parse func(string) ([]T, error)) []T {
	var texts []string
	for _, element := range v.nonEmptyList() {
		texts = append(texts, element.transientText())
	}
	if texts == nil || v.scope.failed() {
		return nil
	}
	items, err := parse(strings.Join(texts, ":"))
	if wrong, ok := errors.AsType[*tlsname.NameError](err); ok {
		// It is quoted as any other value is, which keeps a secret hidden.
		v.fail("%s %s.", v.with(cty.StringVal(wrong.Name)).describe(), wrong.Reason)
	} else if err != nil {
		v.fail("%s holds no name. To offer the usual ones, leave it out.", v.from.name)
	}
	return items
}

// checkCiphers refuses a cell that could only break the rules of HTTP/2.
func (x *expansion) checkCiphers(cell *Cell) {
	if cell.ID.Protocol != H2 || cell.Target.TLS.Ciphers == "" {
		return
	}
	if ciphers, _ := tlsname.ParseCiphers(cell.Target.TLS.Ciphers); !slices.ContainsFunc(ciphers, tlsname.Cipher.SuitsHTTP2) {
		x.fail(x.placeOf("protocol"), "HTTP/2 is not possible", "Target %q has only ciphers that HTTP/2 forbids. Add one with ECDHE and GCM or CHACHA20, or exclude its h2 cells.", cell.ID.Target)
	}
}

func (t TLS) withoutOffer() TLS {
	t.Version, t.Ciphers, t.Groups = "", "", ""
	return t
}
