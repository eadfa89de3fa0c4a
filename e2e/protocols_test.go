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

// wantSpoken checks that the server's log agrees with the row, and has only that protocol.
func wantSpoken(t *testing.T, server *testbed.Server, r row, protocol string, requests int) testbed.Log {
	t.Helper()
	log := server.AccessLog(t, requests)
	other := slices.ContainsFunc(log, func(r testbed.Request) bool { return r.Protocol != protocol || !served(r) })
	if len(log) != requests || other || log.Bytes() != int64(r.count("bytes")) {
		t.Errorf("the server logged %d requests and %d bytes, want %d good ones in %s for %v", len(log), log.Bytes(), requests, protocol, r.values)
	}
	return log
}

// heavyPage returns the files of a page with 80 assets, and its target's attributes.
func heavyPage() (files map[string]int64, target string) {
	files = map[string]int64{"/page": 20_000}
	var assets []string
	for i := range 80 {
		files[fmt.Sprint("/asset", i)], assets = 3000, append(assets, fmt.Sprintf(`"/asset%d"`, i))
	}
	return files, "assets = [" + strings.Join(assets, ", ") + "]\n"
}

func multiplexed(t *testing.T, baseURL, inTarget, protocol string, requests, streams int) row {
	t.Helper()
	return benchWorkspace(t, baseURL, fmt.Sprintf(`
		target "page" {
		  %s
		}
		matrix "m" {
		  protocol    = %q
		  requests    = %d
		  concurrency = 2
		  streams     = %d
		}`, inTarget, protocol, requests, streams)).measure(0)[0].want(fmt.Sprint("ok=", requests), "protocol="+protocol)
}

func TestStreamsAndPagesEqualTheServersLog(t *testing.T) {
	t.Parallel()
	files, page := heavyPage()
	caddy := func(t *testing.T) (*testbed.Server, string, string) {
		caddy := testbed.StartCaddy(t, testbed.CaddyOptions{Files: files})
		return caddy.Server, caddy.URL, tlsBlock(fmt.Sprintf("ca_file = %q", caddy.Certificates.CAFile))
	}
	for name, c := range map[string]struct {
		protocol, logged string
		start            func(*testing.T) (server *testbed.Server, url, trust string)
	}{
		"Caddy over h3": {"h3", "HTTP/3.0", caddy},
		"Caddy":         {"h2", "HTTP/2.0", caddy},
		"Apache": {"h2", "HTTP/2.0", func(t *testing.T) (*testbed.Server, string, string) {
			apache := testbed.StartApache(t, testbed.ApacheOptions{Files: files, H2C: true})
			return apache, apache.URL, ""
		}},
		"nginx with 4 streams at most": {"h2", "HTTP/2.0", func(t *testing.T) (*testbed.Server, string, string) {
			nginx := testbed.StartNginx(t, testbed.NginxOptions{Files: files, TLS: true, Server: "http2_max_concurrent_streams 4;"})
			return nginx.Server, nginx.TLSURL, tlsBlock(trusting(nginx))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, url, trust := c.start(t)
			streams := multiplexed(t, url, trust, c.protocol, 100, 10).want("connections=2", "bytes=2000000")
			if log := wantSpoken(t, server, streams, c.logged, 100); log.Connections() != 2 {
				t.Errorf("the server saw %d connections", log.Connections())
			}
			server.ClearAccessLog(t)
			wantSpoken(t, server, multiplexed(t, url, page+trust, c.protocol, 4, 1).want("connections=2"), c.logged, 4*81)
		})
	}
}

func TestRequestsPastAGoAwayAreSentAgain(t *testing.T) {
	t.Parallel()
	files, page := heavyPage()
	nginx := testbed.StartNginx(t, testbed.NginxOptions{
		Files: files, TLS: true, Server: `keepalive_requests 30; location /form { return 200 "taken"; }`,
	})
	trust := tlsBlock(trusting(nginx))
	wantSpoken(t, nginx.Server, multiplexed(t, nginx.TLSURL, page+trust, "h2", 4, 1).wantAtLeast("retries", 4*50), "HTTP/2.0", 4*81)
	nginx.ClearAccessLog(t)

	posts := multiplexed(t, nginx.TLSURL, "url = \"/form?n=${each.n}\"\nmethod = \"POST\"\nbody = \"a=1\"\n"+trust, "h2", 200, 40)
	distinct := map[string]bool{}
	for _, request := range wantSpoken(t, nginx.Server, posts.wantAtLeast("retries", 2*10), "HTTP/2.0", 200) {
		distinct[request.Method+request.URI] = true
	}
	if len(distinct) != 200 {
		t.Errorf("nginx logged %d different POSTs, want each of 200 once", len(distinct))
	}
}

func TestHTTP3NeverFallsBack(t *testing.T) {
	t.Parallel()
	nginx := testbed.StartNginx(t, testbed.NginxOptions{Files: onePage, TLS: true})
	fetchPage(t, 1, nginx.TLSURL, tlsBlock(trusting(nginx)), `protocol = "h3"`).want("ok=0", "conn_errors=20").wantRoot("server_down", "HTTP/3", "UDP")
	if log := nginx.AccessLog(t, 0); len(log) > 0 {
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
