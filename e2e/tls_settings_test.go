package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"benchmatrix/internal/testbed"
)

const fewRequests = "requests = 6\nconcurrency = 2\nkeepalive = false\n"

func TestTLSSettingsReachTheServerAndTheResults(t *testing.T) {
	t.Parallel()
	// nginx answers with what it negotiated, which expect_body holds against what was asked for.
	nginx := testbed.StartNginx(t, testbed.NginxOptions{TLS: true, Server: `ssl_protocols TLSv1.2 TLSv1.3; return 200 "$ssl_protocol $ssl_cipher $ssl_curve";`})
	w := newWorkspace(t, nil)
	write := func(cipher string) {
		w.write("bench.hcl", oneCell{
			url: nginx.TLSURL,
			target: fmt.Sprintf(`expect_body = axis.tls == 1.2 ? "TLSv1.2 %s prime256v1" : "secp384r1"`, cipher) + "\n" + tlsBlock(trusting(nginx),
				"version = axis.tls", fmt.Sprintf("ciphers = axis.tls == 1.2 ? %q : null", cipher), `groups = axis.tls == 1.2 ? "P-256" : "P-384"`),
			load: fewRequests + "protocol = [\"http/1.1\", \"h2\"]\naxis \"tls\" { values = [1.2, 1.3] }",
		}.text())
	}
	const aes, chacha = "ECDHE-ECDSA-AES256-GCM-SHA384", "ECDHE-ECDSA-CHACHA20-POLY1305"
	write(aes)
	for i, r := range w.measure(0) {
		if r.want("ok=6"); i < 2 {
			r.want("tls=TLSv1.2 " + aes + " secp256r1")
		} else if got := r.text("tls"); !strings.HasPrefix(got, "TLSv1.3 TLS_") || !strings.HasSuffix(got, " secp384r1") {
			t.Errorf("got %q", got)
		}
	}
	w.run("report", "out", "--view", "detail").wantStdout("TLS: TLSv1.2, " + aes + ", secp256r1")
	write(chacha)
	w.run("run", "bench.hcl", "--out", "next").wantStatus(0)
	w.run("diff", "out/results.csv", "next", "--format", "markdown").wantStdout("negotiated TLS in 2 of 4 cells: TLSv1.2 "+aes, chacha)
}

func TestAServerWithOnlyAnOlderCipher(t *testing.T) {
	t.Parallel()
	const cipher = "ECDHE-ECDSA-AES128-SHA256"
	nginx := testbed.StartNginx(t, testbed.NginxOptions{TLS: true, Server: "ssl_protocols TLSv1.2; ssl_ciphers " + cipher + "; return 200;"})
	diagnosed(t, oneCell{url: nginx.TLSURL, target: tlsBlock(trusting(nginx)), load: fewRequests}).want("ok=6", "tls=TLSv1.2 "+cipher+" x25519")
}

func TestAClientCertificateForOnePath(t *testing.T) {
	t.Parallel()
	c := testbed.NewCertificates(t)
	apache := testbed.StartApache(t, testbed.ApacheOptions{Files: smallPage, Modules: []string{"ssl"}, Directives: fmt.Sprintf(
		"SSLEngine on\nSSLCertificateFile %s\nSSLCertificateKeyFile %s\nSSLCACertificateFile %s\n<Location /page>\nSSLVerifyClient require\n</Location>",
		c.Server.CertFile, c.Server.KeyFile, c.CAFile)})
	rows, _ := newWorkspace(t, nil).diagnose(oneCell{
		url:    "https://" + apache.Address + "/page",
		target: tlsBlock("insecure = true", `version = "1.2"`, fmt.Sprintf("cert_file = %q\nkey_file = %q", c.Client.CertFile, c.Client.KeyFile)),
		load:   "requests = 6\nconcurrency = 2\nkeepalive = [true, false]",
	})
	rows[0].want("ok=6", "connections=2")
	rows[1].want("ok=6", "connections=6")
}

func TestStreamsShareConnectionsUpToTheServersLimit(t *testing.T) {
	t.Parallel()
	nginx := testbed.StartNginx(t, testbed.NginxOptions{H2C: true, Server: "http2_max_concurrent_streams 4; return 200;"})
	w := newWorkspace(t, nil)
	cell := oneCell{url: nginx.H2CURL + "/page", load: "requests = 200\nconcurrency = 2\nprotocol = \"h2\"\n"}
	w.write("old.hcl", cell.text())
	cell.load += "streams = [1, 10]"
	w.write("bench.hcl", cell.text())
	rows := w.measure(0)
	rows[0].want("streams=1", "ok=200", "connections=2")
	rows[1].want("streams=10", "ok=200", "connections=2").wantNote("allows 4 streams on a connection", "latencies include that wait")
	if got := nginx.AccessLog(t, 400).Connections(); got != 4 {
		t.Errorf("nginx saw %d connections, want 4", got)
	}
	w.run("run", "old.hcl", "--out", "old").wantStatus(0)
	var added []string
	for _, change := range w.run("diff", "old", "out/results.csv", "--format", "csv").rows() {
		if change.matches("verdict=added") {
			added = append(added, change.text("streams"))
		}
	}
	if diff := cmp.Diff([]string{"10"}, added); diff != "" {
		t.Error(diff)
	}
}

func TestConnectionsComeFromTheSourceAddresses(t *testing.T) {
	t.Parallel()
	testbed.NeedLinux(t)
	var mutex sync.Mutex
	peers := map[string]int{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		peer, _, _ := net.SplitHostPort(r.RemoteAddr)
		mutex.Lock()
		defer mutex.Unlock()
		peers[peer]++
		_, _ = io.WriteString(w, "ok")
	}))
	defer server.Close()
	w := newWorkspace(t, nil)
	write := func(sources string) {
		w.write("bench.hcl", oneCell{url: server.URL, target: "source_addresses = " + sources, load: "requests = 6\nconcurrency = 1\nkeepalive = false"}.text())
	}
	write(`["127.0.0.4/30", "192.0.2.77"]`)
	w.run("run", "bench.hcl").wantStatus(2).wantStderr("192.0.2.77, which is no address of this machine")

	// A worker leaves out the address that it lacks.
	hub := w.startHub()
	w.startWorker(hub)
	w.measure(0, "--hub", hub, "--workers", "1")[0].want("ok=6")
	write(`"192.0.2.77"`)
	w.run("run", "bench.hcl", "--hub", hub, "--workers", "1").wantStderr("source_addresses has no address of this machine")

	mutex.Lock()
	defer mutex.Unlock()
	if diff := cmp.Diff(map[string]int{"127.0.0.5": 3, "127.0.0.6": 3}, peers); diff != "" {
		t.Error(diff)
	}
}

func TestSourceAddressesLiftTheLimitOfPorts(t *testing.T) {
	n := newNetwork(t)
	n.set("ipv4/ip_local_port_range", "40000 40019")
	nginx := quietNginx(t, testbed.NginxOptions{Wrap: n.enter()})
	rows, _ := n.workspace().diagnose(oneCell{
		url: nginx.URL + "/page", target: "source_addresses = [for i in range(axis.addresses) : \"127.0.1.${i + 1}\"]",
		load: lasting("100ms", 50, true) + `axis "addresses" { values = [2, 4] }`,
	})
	rows[0].want("status=skipped").wantRoot("client_ports", "needs 25 ports on each of 2 source addresses", "more addresses in source_addresses")
	rows[1].want("status=ok", "connections=50", "conn_errors=0")
}
