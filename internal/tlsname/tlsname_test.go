package tlsname_test

import (
	"crypto/tls"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"benchmatrix/internal/testbed"
	"benchmatrix/internal/tlsname"
)

func TestCipherNamesAreOpenSSLs(t *testing.T) {
	listing, err := exec.Command(testbed.Need(t, "openssl"), "ciphers", "-stdname", "ALL:COMPLEMENTOFALL:@SECLEVEL=0").Output()
	testbed.Must(t, err)
	known := 0
	for line := range strings.Lines(string(listing)) {
		fields := strings.Fields(line)
		iana, openSSL := fields[0], fields[2]
		byIANA, ianaErr := tlsname.ParseCiphers(strings.ToLower(iana))
		byOpenSSL, err := tlsname.ParseCiphers(openSSL)
		inGo := slices.ContainsFunc(slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()), func(s *tls.CipherSuite) bool { return s.Name == iana })
		want := "Go's TLS library"
		switch {
		case inGo && fields[3] != "TLSv1.3":
			if known++; tlsname.Join(byIANA) != openSSL || tlsname.Join(byOpenSSL) != openSSL {
				t.Errorf("%s: got %v and %v", openSSL, byIANA, byOpenSSL)
			}
		case err == nil || ianaErr == nil || !strings.Contains(err.Error(), want) || !strings.Contains(ianaErr.Error(), want):
			t.Errorf("%s: got %v and %v", openSSL, err, ianaErr)
		}
	}
	if known == 0 {
		t.Errorf("no suite in %s", listing)
	}
}

func FuzzListsReadBack(f *testing.F) {
	f.Add("aes128-sha:TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256")
	f.Add("P-256, x25519")
	f.Fuzz(func(t *testing.T, list string) {
		if ciphers, err := tlsname.ParseCiphers(list); err == nil {
			if again, _ := tlsname.ParseCiphers(tlsname.Join(ciphers)); !slices.Equal(again, ciphers) {
				t.Errorf("%v became %v", ciphers, again)
			}
		}
		if groups, err := tlsname.ParseGroups(list); err == nil {
			if again, _ := tlsname.ParseGroups(tlsname.Join(groups)); tlsname.Join(again) != tlsname.Join(groups) {
				t.Errorf("%v became %v", groups, again)
			}
		}
	})
}
