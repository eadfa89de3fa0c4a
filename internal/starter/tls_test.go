package starter

import (
	"fmt"
	"strings"
	"testing"
)

func TestTLSFlagsCarryOver(t *testing.T) {
	inFolder(t)
	for line, want := range map[string]struct{ cell, notice string }{
		"ab -f TLS1.3 -B 127.0.0.2": {"http/1.0|1.3|||[127.0.0.2]", ""},
		"ab -Z AES128-SHA":          {"http/1.0|1.2|AES128-SHA||[]", "keeps to that version"},
		"ab -f TLS1 -Z HIGH":        {"http/1.0||||[]", "OpenSSL's rules"},
		"curl --tlsv1.2":            {"http/1.1||||[]", ""},
		"curl --tlsv1.2 --tls-max 1.2 --ciphers AES128-SHA --curves P-256": {"http/1.1|1.2|AES128-SHA|secp256r1|[]", ""},
		"curl --http3 --interface 127.0.0.2 --ciphers AES128-SHA":          {"h3|1.3|||[127.0.0.2]", "no effect on TLS 1.3"},
		"curl --http3 --tls-max 1.2 --interface eth0":                      {"http/1.1|1.2|||[]", "HTTP/3 needs"},
	} {
		words, from := strings.Fields(line+" https://127.0.0.1/"), FromCurl
		if words[0] == "ab" {
			from = FromAB
		}
		file, notices, err := from(words[1:])
		if err != nil {
			t.Fatal(err)
		}
		c := load(t, file)
		got := fmt.Sprintf("%s|%s|%s|%s|%v", c.ID.Protocol, c.Target.TLS.Version, c.Target.TLS.Ciphers, c.Target.TLS.Groups, c.Target.SourceAddresses)
		if got != want.cell || (want.notice == "") != (len(notices) == 0) || !strings.Contains(strings.Join(notices, "\n"), want.notice) {
			t.Errorf("%s: got %s and %q, want %v", line, got, notices, want)
		}
	}
}
