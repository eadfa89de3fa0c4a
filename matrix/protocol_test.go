package matrix

import (
	"fmt"
	"testing"
)

func TestCellsThatCannotMultiplexGetOneStream(t *testing.T) {
	plan := mustLoad(t, inMatrix(someLoad+`protocol = ["http/1.1", "h2"]
		streams = [5, 10, 11]
		exclude = cell.streams == 5`), Options{})
	wantEqual(t, []string{"a, 100 requests, 10 connections", "a, 100 requests, 10 connections, 10 streams, h2"}, namesOf(plan))
	wantEqual(t, [2]int{3, 1}, [2]int{plan.Matrices[0].Collapsed, plan.Matrices[0].Dropped})

	released := mustLoad(t, inMatrix(someLoad), Options{})
	wantEqual(t, cellsOf(released)[0].ID.Key(), cellsOf(plan)[0].ID.Key())
	wantEqual(t, append(columnNames(IdentityColumns(released.Axes)), "streams"), columnNames(IdentityColumns(plan.Axes)))
}

func TestAnAxisMayBeNamedStreams(t *testing.T) {
	const axis = someLoad + "protocol = \"h2\"\naxis \"streams\" { values = [2, 4] }\n"
	for source, want := range map[string][]string{
		axis:                      {"a, 100 requests, 10 connections, h2, streams=4"},
		axis + "streams = [1, 4]": {"a, 100 requests, 10 connections, 4 streams, h2, streams=2", "a, 100 requests, 10 connections, 4 streams, h2, streams=4"},
	} {
		plan, err := mustLoad(t, inMatrix(source), Options{}).Filter([]string{"streams=4"})
		if err != nil {
			t.Fatal(err)
		}
		wantEqual(t, want, namesOf(plan))
	}
}

const secureURL = "url = \"https://127.0.0.1/\"\n"

func inTLS(body string) string { return secureURL + "tls {\n" + body + "\n}" }

func TestTLSSettingsAsPeopleTypeThem(t *testing.T) {
	for body, want := range map[string]TLS{
		`version = 1.2`:                      {Version: "1.2"},
		`version = " tlsV1.3"`:               {Version: "1.3"},
		`groups = "prime256v1:X25519:p-256"`: {Groups: "x25519:secp256r1"},
		`ciphers = ["aes128-sha", "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"]`: {Version: "1.2", Ciphers: "ECDHE-RSA-AES128-GCM-SHA256:AES128-SHA"},
	} {
		wantEqual(t, want, onlyTarget(t, inTLS(body)).TLS)
	}
}

func TestSourceAddresses(t *testing.T) {
	for list, want := range map[string]string{
		`"127.0.0.0/30"`:                "[127.0.0.1 127.0.0.2]",
		`["127.0.0.2/31", "127.0.0.3"]`: "[127.0.0.2 127.0.0.3]",
		`"[::1], ::ffff:127.0.0.9\r\n"`: "[::1 127.0.0.9]",
		`["fd00::/126"]`:                "[fd00::1 fd00::2 fd00::3]",
	} {
		wantEqual(t, want, fmt.Sprint(onlyTarget(t, "source_addresses = "+list).SourceAddresses))
	}
}

func TestProtocolMistakes(t *testing.T) {
	const h2, h3 = someLoad + "protocol = \"h2\"\n", someLoad + "protocol = \"h3\"\n"
	for _, c := range []struct{ target, load, want string }{
		{"", someLoad + "streams = 2", "No cell can have streams"},
		{"", h2 + "streams = 2\nkeepalive = false", "No cell can have streams"},
		{"", h2 + "streams = 1001", "limit of 1,000"},
		{"", "protocol = \"h2\"\nduration = \"1s\"\nconcurrency = 1001\nstreams = 1000", "1,001 connections with 1,000 streams each"},
		{"", someLoad + "protocol = [\"http/1.1\", \"h2\"]\nstreams = 2\ncompare = \"protocol\"", "Add 1 to streams"},
		{"", h3, "built-in server"},
		{secureURL + `assets = ["http://127.0.0.1/a"]`, h3, "http:// URL"},
		{secureURL + `proxy = "http://127.0.0.1:3128"`, h3, "has a proxy"},
		{secureURL + `connect_to = "unix:/s"`, h3, "Unix socket"},
		{inTLS(`version = "1.2"`), h3, "needs 1.3"},
		{inTLS(`ciphers = "AES128-SHA"`), h2, "HTTP/2 forbids"},
		{inTLS(`version = "1.1"`), h2, `"1.2" or "1.3"`},
		{inTLS(`ciphers = "TLS_AES_128_GCM_SHA256"`), h2, "suite of TLS 1.3"},
		{inTLS(`ciphers = "DHE-RSA-AES128-SHA"`), h2, `"DHE-RSA-AES128-SHA" is a suite that OpenSSL may have`},
		{inTLS(`ciphers = "HIGH:!aNULL"`), h2, "OpenSSL's rules"},
		{inTLS(`ciphers = ""`), h2, "holds no name"},
		{inTLS("version = 1.3\nciphers = \"AES128-SHA\""), someLoad, "no effect with version 1.3"},
		{inTLS("version = 1.2\ngroups = \"X25519MLKEM768\""), h2, "needs TLS 1.3"},
		{inTLS(`groups = ["X448"]`), h2, "Go's TLS library does not"},
		{`source_addresses = "eth0"`, h2, "IP addresses such as"},
		{`source_addresses = "127.0.0.5/29"`, h2, "a whole block or one address"},
		{`source_addresses = "0.0.0.0"`, h2, "can come from"},
		{`source_addresses = "fd00::/8"`, h2, "limit of 1,024"},
		{`source_addresses = ""`, h2, "holds no address"},
		{secureURL + "source_addresses = \"127.0.0.2\"\nconnect_to = \"unix:/s\"", h2, "no IP address"},
	} {
		_, err := loadText(t, fmt.Sprintf("target \"a\" {\n%s\n}\nmatrix \"m\" {\n%s\n}\n", c.target, c.load), Options{})
		wantIn(t, c.want, fmt.Sprint(err))
	}
}
