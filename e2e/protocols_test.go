package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"benchmatrix/internal/testbed"
)

var onePage = map[string]int64{"/page": 20_000}

// fetchPage sends 20 requests over 2 connections, and returns the only row.
func fetchPage(t *testing.T, status int, baseURL, inTarget, inMatrix string) row {
	t.Helper()
	return benchWorkspace(t, baseURL, fmt.Sprintf(`
		target "page" {
		  size = 20000
		  %s
		}
		matrix "m" {
		  requests    = 20
		  concurrency = 2
		  %s
		}`, inTarget, inMatrix)).measure(status)[0]
}

func tlsBlock(lines ...string) string { return "tls {\n" + strings.Join(lines, "\n") + "\n}" }

func trusting(nginx *testbed.Nginx) string {
	return fmt.Sprintf("ca_file = %q", nginx.Certificates.CAFile)
}

// wantEach checks that nginx served the row's 20 requests, each as described, and clears its log.
func wantEach(t *testing.T, nginx *testbed.Nginx, r row, holds func(testbed.Request) bool) testbed.Log {
	t.Helper()
	log := wantLogged(t, nginx.Server, r.want("ok=20"))
	if i := slices.IndexFunc(log, func(request testbed.Request) bool { return !holds(request) }); i >= 0 {
		t.Errorf("nginx logged %+v for %v", log[i], r.values)
	}
	if log.Connections() != r.count("connections") {
		t.Errorf("nginx saw %d connections for %v", log.Connections(), r.values)
	}
	nginx.ClearAccessLog(t)
	return log
}

func served(request testbed.Request) bool { return request.Status == http.StatusOK }

func TestCertificatesAreVerified(t *testing.T) {
	t.Parallel()
	nginx := testbed.StartNginx(t, testbed.NginxOptions{Files: onePage, TLS: true})
	fetchPage(t, 1, nginx.TLSURL, "", "").want("ok=0", "conn_errors=20").wantNote("not trusted", "ca_file")
	fetchPage(t, 1, nginx.TLSURL, tlsBlock(trusting(nginx), `server_name = "other.test"`), "").want("ok=0").wantNote("not for other.test")
	wantEach(t, nginx, fetchPage(t, 0, nginx.TLSURL, tlsBlock(trusting(nginx)), ""), served)
	wantEach(t, nginx, fetchPage(t, 0, nginx.TLSURL, tlsBlock("insecure = true"), ""), served)
	wantEach(t, nginx, fetchPage(t, 0, nginx.TLSURL, tlsBlock(trusting(nginx), `server_name = "example.test"`), ""),
		func(r testbed.Request) bool { return r.ServerName == "example.test" })
}

func TestClientCertificate(t *testing.T) {
	t.Parallel()
	nginx := testbed.StartNginx(t, testbed.NginxOptions{Files: onePage, TLS: true, ClientCert: true})
	client := nginx.Certificates.Client
	identity := fmt.Sprintf("cert_file = %q\nkey_file = %q", client.CertFile, client.KeyFile)
	wantEach(t, nginx, fetchPage(t, 0, nginx.TLSURL, tlsBlock(trusting(nginx), identity), ""), served)
	fetchPage(t, 1, nginx.TLSURL, tlsBlock(trusting(nginx)), "").want("ok=0", "bad_status=20")
}

func TestHandshakesAreFullUnlessResumeIsSet(t *testing.T) {
	t.Parallel()
	nginx := testbed.StartNginx(t, testbed.NginxOptions{Files: onePage, TLS: true})
	for _, protocol := range []string{"http/1.1", "h2"} {
		closing := fmt.Sprintf("keepalive = false\nprotocol = %q", protocol)
		full := fetchPage(t, 0, nginx.TLSURL, tlsBlock(trusting(nginx)), closing).want("connections=20")
		wantEach(t, nginx, full, func(r testbed.Request) bool { return !r.Resumed })
		log := wantEach(t, nginx, fetchPage(t, 0, nginx.TLSURL, tlsBlock(trusting(nginx), "resume = true"), closing), served)
		if log = slices.DeleteFunc(log, func(r testbed.Request) bool { return !r.Resumed }); len(log) < 10 {
			t.Errorf("%s resumed %d of 20 sessions", protocol, len(log))
		}
	}
}

func TestEachProtocolIsSpoken(t *testing.T) {
	t.Parallel()
	nginx := testbed.StartNginx(t, testbed.NginxOptions{Files: onePage, TLS: true, H2C: true})
	for _, c := range []struct{ url, protocol, logged string }{
		{nginx.URL, "http/1.0", "HTTP/1.0"}, {nginx.TLSURL, "http/1.0", "HTTP/1.0"},
		{nginx.URL, "http/1.1", "HTTP/1.1"}, {nginx.TLSURL, "http/1.1", "HTTP/1.1"},
		{nginx.H2CURL, "h2", "HTTP/2.0"}, {nginx.TLSURL, "h2", "HTTP/2.0"},
	} {
		trust := ""
		if c.url == nginx.TLSURL {
			trust = tlsBlock(trusting(nginx))
		}
		r := fetchPage(t, 0, c.url, trust, fmt.Sprintf("protocol = %q", c.protocol)).want("protocol="+c.protocol, "connections=2")
		wantEach(t, nginx, r, func(r testbed.Request) bool { return r.Protocol == c.logged })
	}
}

func TestHTTP2NeverFallsBack(t *testing.T) {
	t.Parallel()
	nginx := testbed.StartNginx(t, testbed.NginxOptions{Files: onePage, TLS: true, NoH2: true})
	fetchPage(t, 1, nginx.TLSURL, tlsBlock(trusting(nginx)), `protocol = "h2"`).want("ok=0").wantNote("HTTP/2")
	fetchPage(t, 1, nginx.URL, "", `protocol = "h2"`).want("ok=0").wantNote("HTTP/2")
	if log := nginx.AccessLog(t, 0); slices.ContainsFunc(log, served) {
		t.Errorf("nginx served %+v", log)
	}
}

func TestConnectToKeepsTheName(t *testing.T) {
	t.Parallel()
	nginx := testbed.StartNginx(t, testbed.NginxOptions{Files: onePage, TLS: true, Unix: true})
	for _, dial := range []string{nginx.Address, "unix:" + nginx.Socket} {
		r := fetchPage(t, 0, "http://localhost:1", fmt.Sprintf("connect_to = %q", dial), "")
		wantEach(t, nginx, r, func(r testbed.Request) bool { return r.Host == "localhost:1" })
	}
	secure := fmt.Sprintf("connect_to = %q\n%s", strings.TrimPrefix(nginx.TLSURL, "https://"), tlsBlock(trusting(nginx)))
	wantEach(t, nginx, fetchPage(t, 0, "https://localhost:1", secure, ""), func(r testbed.Request) bool { return r.ServerName == "localhost" })
	fetchPage(t, 1, "http://localhost:1", fmt.Sprintf("connect_to = %q", "unix:"+nginx.Socket+".gone"), "").want("cause=server_down")
}

func TestProxy(t *testing.T) {
	t.Parallel()
	nginx := testbed.StartNginx(t, testbed.NginxOptions{Files: onePage, TLS: true})
	t.Run("forwards plain requests", func(t *testing.T) {
		proxy := testbed.StartNginx(t, testbed.NginxOptions{Server: "location / { proxy_pass " + nginx.URL + "; }"})
		r := fetchPage(t, 0, nginx.URL, fmt.Sprintf("proxy = %q", proxy.URL), "")
		wantEach(t, proxy, r, func(r testbed.Request) bool { return r.Host == nginx.Address })
		wantLogged(t, nginx.Server, r)
		nginx.ClearAccessLog(t)
	})
	t.Run("tunnels HTTPS", func(t *testing.T) {
		proxy := startRecorder(t, tunnelTo(strings.TrimPrefix(nginx.TLSURL, "https://")))
		r := fetchPage(t, 0, nginx.TLSURL, fmt.Sprintf("proxy = %q\n%s", proxy.URL, tlsBlock(trusting(nginx))), "")
		wantEach(t, nginx, r, served)
		proxy.wantCounts(t, map[string]int{"": 2})
	})
	t.Run("is not taken from the environment", func(t *testing.T) {
		proxy := startRecorder(t, nil)
		benchWorkspace(t, "http://example.test", fmt.Sprintf(`
			target "page" { connect_to = %q }
			matrix "m" {
			  requests    = 2
			  concurrency = 1
			}`, nginx.Address)).withEnv("http_proxy="+proxy.URL, "HTTP_PROXY="+proxy.URL).measure(0)[0].want("bytes=40000")
		proxy.wantCounts(t, nil)
	})
}

// tunnelTo answers CONNECT, which nginx does not, for one address.
func tunnelTo(address string) func(http.ResponseWriter, *http.Request, int) {
	return func(w http.ResponseWriter, r *http.Request, _ int) {
		if r.Method != http.MethodConnect || r.Host != address {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		server, err := net.Dial("tcp", address)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer server.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		defer client.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, server) }()
		_, _ = io.Copy(server, client)
	}
}
