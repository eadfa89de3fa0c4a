// Package tlsname has the names of TLS versions, cipher suites and key exchange groups.
package tlsname

import (
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// The versions that can be asked for.
const (
	V12 = "1.2"
	V13 = "1.3"
)

var versionText = regexp.MustCompile(`(?i)^\s*(?:tls)?[ _]?v?1[._]([23])\s*$`)

// ParseVersion returns V12 or V13 for text such as "1.2" or "TLSv1.2", and "" for any other.
func ParseVersion(text string) string {
	if match := versionText.FindStringSubmatch(text); match != nil {
		return "1." + match[1]
	}
	return ""
}

// VersionName spells a version as servers' logs do: "TLSv1.3".
func VersionName(version uint16) string {
	return strings.Replace(tls.VersionName(version), " ", "v", 1)
}

// Cipher is a cipher suite of TLS 1.2 that Go has.
type Cipher struct {
	ID uint16
	// Name is OpenSSL's.
	Name string
}

// Ciphers lists them all.
var Ciphers = []Cipher{
	{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, "ECDHE-ECDSA-AES128-GCM-SHA256"},
	{tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, "ECDHE-RSA-AES128-GCM-SHA256"},
	{tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, "ECDHE-ECDSA-AES256-GCM-SHA384"},
	{tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384, "ECDHE-RSA-AES256-GCM-SHA384"},
	{tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-ECDSA-CHACHA20-POLY1305"},
	{tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-RSA-CHACHA20-POLY1305"},
	{tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA, "ECDHE-ECDSA-AES128-SHA"},
	{tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA, "ECDHE-RSA-AES128-SHA"},
	{tls.TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA, "ECDHE-ECDSA-AES256-SHA"},
	{tls.TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA, "ECDHE-RSA-AES256-SHA"},
	{tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256, "ECDHE-ECDSA-AES128-SHA256"},
	{tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256, "ECDHE-RSA-AES128-SHA256"},
	{tls.TLS_RSA_WITH_AES_128_GCM_SHA256, "AES128-GCM-SHA256"},
	{tls.TLS_RSA_WITH_AES_256_GCM_SHA384, "AES256-GCM-SHA384"},
	{tls.TLS_RSA_WITH_AES_128_CBC_SHA, "AES128-SHA"},
	{tls.TLS_RSA_WITH_AES_256_CBC_SHA, "AES256-SHA"},
	{tls.TLS_RSA_WITH_AES_128_CBC_SHA256, "AES128-SHA256"},
	{tls.TLS_ECDHE_RSA_WITH_3DES_EDE_CBC_SHA, "ECDHE-RSA-DES-CBC3-SHA"},
	{tls.TLS_RSA_WITH_3DES_EDE_CBC_SHA, "DES-CBC3-SHA"},
	{tls.TLS_ECDHE_ECDSA_WITH_RC4_128_SHA, "ECDHE-ECDSA-RC4-SHA"},
	{tls.TLS_ECDHE_RSA_WITH_RC4_128_SHA, "ECDHE-RSA-RC4-SHA"},
	{tls.TLS_RSA_WITH_RC4_128_SHA, "RC4-SHA"},
}

func (c Cipher) String() string { return c.Name }

// UsesGroup reports whether its key exchange is ECDHE, and not RSA.
func (c Cipher) UsesGroup() bool { return strings.HasPrefix(c.Name, "ECDHE") }

// IsBroken reports whether it is RC4 or 3DES.
func (c Cipher) IsBroken() bool {
	return strings.Contains(c.Name, "RC4") || strings.Contains(c.Name, "DES")
}

// SuitsHTTP2 reports whether RFC 9113, 9.2.2 permits it.
func (c Cipher) SuitsHTTP2() bool {
	return c.UsesGroup() && (strings.Contains(c.Name, "GCM") || strings.Contains(c.Name, "POLY1305"))
}

// CipherName returns OpenSSL's name, which for a suite of TLS 1.3 is also IANA's.
func CipherName(id uint16) string {
	if i := slices.IndexFunc(Ciphers, func(c Cipher) bool { return c.ID == id }); i >= 0 {
		return Ciphers[i].Name
	}
	return tls.CipherSuiteName(id)
}

// Group is a key exchange group that Go has.
type Group struct {
	ID tls.CurveID
	// Names starts with IANA's.
	Names  []string
	hybrid bool
}

var groups = []Group{
	{tls.X25519MLKEM768, []string{"X25519MLKEM768"}, true},
	{tls.SecP256r1MLKEM768, []string{"SecP256r1MLKEM768"}, true},
	{tls.SecP384r1MLKEM1024, []string{"SecP384r1MLKEM1024"}, true},
	{tls.X25519, []string{"x25519"}, false},
	{tls.CurveP256, []string{"secp256r1", "prime256v1", "P-256"}, false},
	{tls.CurveP384, []string{"secp384r1", "P-384"}, false},
	{tls.CurveP521, []string{"secp521r1", "P-521"}, false},
}

func (g Group) String() string { return g.Names[0] }

// NeedTLS13 reports whether TLS 1.2 has none of the groups.
func NeedTLS13(groups []Group) bool {
	return !slices.ContainsFunc(groups, func(g Group) bool { return !g.hybrid })
}

// GroupName returns IANA's name, or "" for 0.
func GroupName(id tls.CurveID) string {
	if i := slices.IndexFunc(groups, func(g Group) bool { return g.ID == id }); i >= 0 {
		return groups[i].String()
	} else if id == 0 {
		return ""
	}
	return id.String()
}

var (
	tls13Cipher = regexp.MustCompile(`(?i)^TLS(13)?[-_](AES|CHACHA20)`)
	// otherCipher matches the form of the suites that OpenSSL has besides.
	otherCipher = regexp.MustCompile(`(?i)^(TLS_\w+_WITH_\w+|((EC)?DHE?-((RSA|ECDSA|DSS|PSK)-)?|(RSA-)?PSK-|ADH-|AECDH-|SRP-(RSA-|DSS-)?)?` +
		`((AES|ARIA|CAMELLIA)-?(128|256)(-GCM|-CBC)?-(SHA(256|384)?|CCM8?)|CHACHA20-POLY1305|(NULL|SEED|RC4)-(SHA(256|384)?|MD5)))$`)
	cipherRule = regexp.MustCompile(`(?i)^[!+@-]|\+|^(ALL|DEFAULT|HIGH|MEDIUM|LOW|[ak]?(RSA|ECDSA|E?ECDHE?|E?DHE?)|AES(GCM|128|256)?|CHACHA20)$`)
	otherGroup = regexp.MustCompile(`(?i)^(x448|ffdhe\d+|brainpoolP\w+|sec[pt]\d+[kr]\d|MLKEM\d+|X448MLKEM1024|X25519Kyber768\w*)$`)
)

// ParseCiphers reads a list in OpenSSL's form. Each name may be OpenSSL's or IANA's.
func ParseCiphers(list string) ([]Cipher, error) {
	names := func(c Cipher) []string { return []string{c.Name, tls.CipherSuiteName(c.ID)} }
	return parse(list, Ciphers, names, func(name string) string {
		switch {
		case tls13Cipher.MatchString(name):
			return `is a suite of TLS 1.3, among which Go's TLS library cannot choose. Set version = "1.3", and choose the suite on the server`
		case otherCipher.MatchString(name):
			return "is a suite that OpenSSL may have, but Go's TLS library does not. It has no DHE, PSK, CCM, ARIA or Camellia, and no AES-256 in CBC mode with SHA-2"
		case cipherRule.MatchString(name):
			return "is one of OpenSSL's rules, not a suite. Name each suite, as \"openssl ciphers\" prints them"
		}
		return "is no cipher suite. Write a name such as " + Ciphers[1].Name + " or " + tls.CipherSuiteName(Ciphers[1].ID)
	})
}

// ParseGroups is ParseCiphers for groups.
func ParseGroups(list string) ([]Group, error) {
	return parse(list, groups, func(g Group) []string { return g.Names }, func(name string) string {
		choices := ". Choose from " + strings.ReplaceAll(Join(groups), ":", ", ")
		if otherGroup.MatchString(name) {
			return "is a group that OpenSSL may have, but Go's TLS library does not" + choices
		}
		return "is no key exchange group" + choices
	})
}

// NameError says why a name cannot be used.
type NameError struct{ Name, Reason string }

func (e *NameError) Error() string { return fmt.Sprintf("%.60q %s", e.Name, e.Reason) }

// parse returns the named items in the order of the table, as Go keeps to an order of its own.
func parse[T any](list string, table []T, names func(T) []string, whyNot func(string) string) ([]T, error) {
	named := make([]bool, len(table))
	for name := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ':' || r == ',' || unicode.IsSpace(r) }) {
		i := slices.IndexFunc(table, func(item T) bool {
			return slices.ContainsFunc(names(item), func(known string) bool { return strings.EqualFold(known, name) })
		})
		if i < 0 {
			return nil, &NameError{name, whyNot(name)}
		}
		named[i] = true
	}
	var items []T
	for i, item := range table {
		if named[i] {
			items = append(items, item)
		}
	}
	if items == nil {
		return nil, errors.New("the list is empty")
	}
	return items, nil
}

// Join writes a list in OpenSSL's form.
func Join[T fmt.Stringer](items []T) string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = item.String()
	}
	return strings.Join(names, ":")
}
